"""How far an SVM's b, w and objective may lie from the optimum's, at a point that has passed.

Small residuals show that the point solves a problem very near the user's. Where the problem is
ill-conditioned, that is not enough. The rows on the margin, F, satisfy

    [ P_FF  A_Fᵀ ] [ δα ]     [ r ]
    [ A_F    0   ] [ δy ]  =  [ 0 ],

where r is their residuals and the rounding in them. The inverse of that matrix carries r to b, and
to w, since ‖δw‖² = δαᵀPδα.
"""

from typing import NamedTuple

import numpy as np

from svm_qp.base.arrays import EPS, TINY, Array
from svm_qp.kernels import Features
from svm_qp.qp import Finding, KKTReport
from svm_qp.qp.report import GAP, PRIMAL
from svm_qp.qp.view import DualView

SURE = 1e-7  # a doubt above this is worth exact arithmetic
MAX_DOUBT = 3e-6  # and one above this, a refusal
MAX_FACE = 200  # rows on the margin; the inverse for more would show in the time of a solve
QUIET = 1e-14  # in margins: no float64 matrix magnifies a noise this low to a millionth


class Doubt(NamedTuple):
    """Estimated relative errors. That of w is also relative to each score that it moves."""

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
            if error > max(MAX_DOUBT, tol)
        ]


def doubt(view: DualView, report: KKTReport, exact: bool) -> Doubt:
    """The estimates at the report's point. Those of b and w are made only if it is `exact`."""
    if not exact and isinstance(view.vectors.points, Features):
        return Doubt()
    (alpha, y, w), vectors = view.read(report.point), view.vectors
    explicit, lengths, margin = (
        isinstance(vectors.points, Features),
        vectors.lengths,
        view.margin(y),
    )
    if explicit:
        w = vectors.weights(alpha) if w is None else w
        scores = vectors.margins(w)
        noise = EPS * np.abs(scores)
    else:  # the errors in kernel values are independent, so they add up as squares do
        scores, terms = report.product, float(np.linalg.norm(lengths * alpha))
        noise = EPS * vectors.points.value_error * terms * lengths
    surplus = view.q + y @ view.A + scores
    noise += EPS * (np.abs(view.q) + np.abs(y).sum())
    can_fall, can_rise = alpha > view.lb, alpha < view.ub
    face = np.flatnonzero((can_fall & (surplus >= -noise)) | (can_rise & (surplus <= noise)))
    noise = noise[face] + np.abs(surplus[face])

    b_error = w_error = 0.0
    if exact and 0 < len(face) <= MAX_FACE and (explicit or noise.max() > QUIET * margin):
        b_error, w_error = _carried(view, face, noise)
    b = b_error / max(margin, abs(y[0])) if len(y) else 0.0
    if w is None:
        work = EPS * terms**2  # what rounding the kernel values does to αᵀPα
        return Doubt(
            work / max(abs(report.objective), QUIET * margin * np.abs(alpha).sum(), TINY), b
        )
    w_error += np.linalg.norm(w - vectors.weights(alpha)) + EPS * (lengths @ np.abs(alpha))
    farthest = np.max(lengths / np.maximum(margin, np.abs(scores)))
    return Doubt(0.0, b, w_error * max(1 / (np.linalg.norm(w) + TINY**0.5), farthest))


def _carried(view: DualView, face: Array, noise: Array) -> tuple[float, float]:
    """The errors in the intercepts and in w that this noise in the face's residuals gives."""
    vectors, k = view.vectors, len(view.A)
    rows = face if vectors.rows is None else vectors.rows[face]
    scale = 1 / np.maximum(vectors.lengths[face], view.vectors.typical_length)
    signed, A = vectors.signs[face] * scale, view.A[:, face] * scale * view.vectors.typical_length
    P = vectors.points.take(rows).gram() * signed * signed[:, None]
    values, basis = np.linalg.eigh(np.block([[P, A.T], [A, np.zeros((k, k))]]))
    values = np.where(np.abs(values) > EPS, values, EPS)  # ties leave α a choice, but not w or b
    inverse, r = (basis / values) @ basis[: len(face)].T, noise * scale
    intercepts = view.vectors.typical_length * np.linalg.norm(inverse[len(face) :] * r)
    return float(intercepts), float(np.sqrt(np.abs(inverse.diagonal()) @ r**2))
