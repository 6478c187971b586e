"""How far an SVM's b, w and objective may lie from the optimum's, at a point that has passed.

Small residuals show that the point solves a problem very near the user's. Where the problem is
ill-conditioned, that is not enough. The rows on the margin, F, satisfy

    [ P_FF  A_Fᵀ ] [ δα ]     [ r ]
    [ A_F    0   ] [ δy ]  =  [ 0 ],

where r is their residuals and the rounding in them. The inverse of that matrix carries r to b, and
to w, since ‖δw‖² = δαᵀPδα.
"""

from typing import Any, NamedTuple

import numpy as np

from svm_qp.backends.reduction import Reduction
from svm_qp.backends.source import is_small
from svm_qp.base.arrays import EPS, TINY, Array
from svm_qp.kernels import Features
from svm_qp.qp import Finding, KKTReport
from svm_qp.qp.report import GAP, PRIMAL
from svm_qp.qp.view import DualView

NEGLIGIBLE = 1e-7  # an error above this is worth exact arithmetic
MAX_ERROR = 3e-6  # and one above this, a refusal
MAX_RESIDUAL = 5e-6  # the same for an error in the scores that is measured, not estimated
MAX_FACE = 200  # rows on the margin; the inverse for more would show in the time of a solve
QUIET = 1e-14  # in margins; b magnifies noise by at most about 1/√eps, which leaves this at 1e-6


class Errors(NamedTuple):
    """Estimated relative errors."""

    objective: float = 0.0
    b: float = 0.0
    w: float = 0.0

    def findings(self, tol: float) -> list[Finding]:
        """A failure for each quantity that float64 has not pinned down.

        The estimate for w is too cautious to refuse by, and `native.refine` gives w more digits.
        """
        return [
            Finding(condition, name, f"the optimal {name}", ok=False, floor=error)
            for condition, name, error in (
                (GAP, "objective", self.objective),
                (PRIMAL, "b", self.b),
            )
            if error > max(MAX_ERROR, tol)
        ]


def estimated_errors(view: Reduction, report: KKTReport, precise: bool) -> Errors:
    """The estimates at the report's point. Those of b and w are made only for a `precise` solve."""
    if not isinstance(view.vectors.points, Features):
        errors = _under_a_kernel(view, report, precise)
    elif precise and is_small(view.qp):
        errors = _with_explicit_points(view, report)
    else:  # only exact arithmetic could help; on a large problem, `native.refine` adds the digits
        return Errors()
    return errors._replace(b=max(errors.b, _play_in_b(view, report))) if precise else errors


def too_few_digits(report: KKTReport) -> list[Finding]:
    """A failure if rounding, which the checker excuses, really has moved the scores too far."""
    if report.residual <= max(MAX_RESIDUAL, report.tol):
        return []
    return [Finding(PRIMAL, "f", "the scores", ok=False, floor=report.residual)]


def _under_a_kernel(view: DualView, report: KKTReport, precise: bool) -> Errors:
    """Each kernel value is rounded. Those errors are independent, so they add as squares do."""
    P: Any = view.vectors
    alpha, y, _ = view.read(report.point)
    terms = float(np.linalg.norm(P.distinct.collect(P.lengths * P.signs * alpha)))
    as_good_as_zero = report.tol * view.margin(y) * np.abs(alpha).sum()
    error = EPS * (terms**2 + _cancelled(view, alpha))
    objective = error / (max(abs(report.objective), as_good_as_zero) + TINY)
    if not precise:
        return Errors(objective)
    rounding = EPS * P.points.value_error * terms * P.lengths
    face, noise = _face(view, alpha, y, report.product, rounding)
    is_quiet = noise.max(initial=0) <= QUIET * view.margin(y)
    return Errors(objective, 0.0 if is_quiet else _carried(view, y, face, noise)[0])


def _with_explicit_points(view: DualView, report: KKTReport) -> Errors:
    """w also has the error of w = Σαᵢvᵢ. It counts against ‖w‖, and against each score."""
    (alpha, y, w), vectors = view.read(report.point), view.vectors
    summed = vectors.weights(alpha)
    w = summed if w is None else w
    scores = vectors.margins(w)
    b, error = _carried(view, y, *_face(view, alpha, y, scores, EPS * np.abs(scores)))
    error += np.linalg.norm(w - summed) + EPS * (vectors.lengths @ np.abs(alpha))
    in_scores = error * np.max(vectors.lengths / np.maximum(view.margin(y), np.abs(scores)))
    return Errors(0.0, b, max(error / (np.linalg.norm(w) + TINY), in_scores))


def _play_in_b(view: Reduction, report: KKTReport) -> float:
    """The relative width of b's interval, if all that closes it is multipliers barely off a bound.

    A free multiplier pins b. One that is nearer to a bound than the sums Aα are right may not be
    free at all.
    """
    alpha, y, _ = view.read(report.point)
    doubt = np.abs(view.A @ alpha - view.total).max(initial=0) + EPS * np.abs(alpha).sum()
    above, below = alpha - view.lb, view.ub - alpha
    if not len(y) or not 0 < np.minimum(above, below).max() <= doubt:
        return 0.0
    problem, state = view.problem, view.state(report.point, (above <= below, above > below))
    # So small a change in its own multiplier is enough to let a far-off row give way.
    give = doubt * problem.points.lengths**2 * np.where(state.beta > problem.lower, -1, 1)
    low, high = problem.interval(state.beta, problem.p + problem.scores(state.u) + give)
    return float((high - low).max(initial=0) / np.abs(y).max(initial=view.margin(y)))


def _cancelled(view: DualView, alpha: Array) -> float:
    """The terms of qᵀα that cancel within a row. At ε = 0, αᵢ and α*ᵢ can both be near C."""
    rows, terms = view.vectors.rows, view.q * alpha
    if rows is None:
        return 0.0
    return float(np.abs(terms).sum() - np.abs(np.bincount(rows, terms)).sum())


def _face(
    view: DualView, alpha: Array, y: Array, scores: Array, rounding: Array
) -> tuple[Array, Array]:
    """The rows that are on the margin or may be, and the noise r in each."""
    surplus = view.surplus(y, scores)
    rounding = rounding + EPS * (np.abs(view.q) + np.abs(y).sum())
    may_fall, may_rise = (
        (alpha > view.lb) & (surplus >= -rounding),
        (alpha < view.ub) & (surplus <= rounding),
    )
    face = np.flatnonzero(may_fall | may_rise)
    return face, rounding[face] + np.abs(surplus[face])


def _carried(view: DualView, y: Array, face: Array, noise: Array) -> tuple[float, float]:
    """The relative error in the intercepts, and the error in w, that this noise gives."""
    if not 0 < len(face) <= MAX_FACE:
        return 0.0, 0.0
    vectors, length = view.vectors, view.vectors.typical_length
    rows = face if vectors.rows is None else vectors.rows[face]
    scale = 1 / np.maximum(vectors.lengths[face], length)  # brings the matrix's entries near one
    signed, A = vectors.signs[face] * scale, view.A[:, face] * scale * length
    if len(A) == 2 and np.linalg.matrix_rank(A) < 2:  # the other sum's intercept has an interval
        A = A[:1]
    k = len(A)
    P = vectors.points.take(rows).gram() * signed * signed[:, None]
    values, basis = np.linalg.eigh(np.block([[P, A.T], [A, np.zeros((k, k))]]))
    values = np.where(np.abs(values) > EPS, values, EPS)  # ties leave α a choice, but not w or b
    inverse, r = (basis / values) @ basis[: len(face)].T, noise * scale
    intercepts = length * np.linalg.norm(inverse[len(face) :] * r)
    w = np.sqrt(np.abs(inverse.diagonal()) @ r**2)
    return float(intercepts / np.abs(y).max(initial=view.margin(y))), float(w)
