"""Filling in what a partial answer leaves out, as favourably as it can be.

The best completion has the least of the largest residual and the gap. It does not depend on the
tolerance that it will be held to.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import ROUNDING, Array, dense
from svm_qp.kernels import Features
from svm_qp.qp.checker import Checker
from svm_qp.qp.fitting import at_best_level, nearest_solution
from svm_qp.qp.intercepts import least_loss_intercepts, minimax_intercepts
from svm_qp.qp.point import Point
from svm_qp.qp.report import KKTReport
from svm_qp.qp.residuals import Sum, residuals
from svm_qp.qp.units import Unit, margin_units, units_at
from svm_qp.qp.view import DualView

MAX_NUDGE = 16  # times its rounding, by which a w derived from α may be moved
MAX_NUDGED = 4_000_000  # entries in the free rows, up to which that takes under a second
RANK_CUTOFF = 1e-12  # so that copies of a row count once


@np.errstate(all="ignore")  # a wild point fails; it does not warn
def completed(checker: Checker, point: Point) -> Point:
    """The point with the multipliers that it lacks."""
    qp = checker.qp
    lacks_z_or_y = (point.z is None and len(qp.h)) or (point.y is None and len(qp.b))
    if qp.margin_unit is None or not qp.has_view or len(qp.b) > 2:
        whole = not lacks_z_or_y and point.z_box is not None
        return point if whole else _with_multipliers(checker.with_default_tol(), point)
    if not lacks_z_or_y:
        return point
    view = DualView(qp)
    alpha, y, w = view.read(point)
    if view.width is None:
        found = completed_svm(checker, alpha, weights_of(view, alpha), y, np.full(len(y), np.inf))
        return replace(found, z_box=point.z_box)
    found = completed_svm(checker, None, w, y, np.zeros(1), point.x[view.width + 1 :])
    return replace(point, z=found.z)


def completed_svm(
    checker: Checker,
    alpha: Array | None,
    w: Array | None,
    y: Array,
    max_shift: Array,
    slack: Array | None = None,
) -> Point:
    """A point of an SVM's QP from α, w or both. Each intercept may move by `max_shift` from `y`."""
    checker, view = checker.with_default_tol(), DualView(checker.qp)
    scores = checker.product(np.asarray(alpha)) if w is None else view.vectors.margins(w)
    gradient = view.q + scores
    y = least_loss_intercepts(view, gradient, y, np.isinf(max_shift))

    def finish(alpha: Array) -> Point:
        square = float(alpha @ scores if w is None else w @ w)
        best = minimax_intercepts(view, alpha, gradient, square, y, max_shift, checker.tol)
        return view.write(alpha, best, w, slack)

    if alpha is not None:
        return finish(alpha)
    assert w is not None
    surplus, vectors = gradient + y @ view.A, view.vectors
    capped = np.where((surplus < 0) & (view.ub < np.inf), view.ub, 0.0)
    units = margin_units(view, capped, y, float(w @ w), checker.tol)
    terms = np.abs(view.q) + np.abs(y).sum() + vectors.margins_size(w)
    leeway = ROUNDING * terms + np.where(np.isinf(max_shift), 0, max_shift) @ np.abs(view.A)
    distances = (np.abs(surplus) - leeway) / units.score

    def attempt(level: float) -> KKTReport:
        """α at its cap inside the margin, zero outside, and on it whatever best gives w."""
        on, alpha = np.flatnonzero((distances <= level) & (view.ub > 0)), capped.copy()
        alpha[on] = 0
        M = sp.vstack([sp.csr_array(vectors.factor(on).T / units.w), view.A[:, on] / units.total])
        missing = (
            (w - vectors.weights(alpha)) / units.w,
            (view.total - view.A @ alpha) / units.total,
        )
        alpha[on] = nearest_solution(M, np.concatenate(missing), view.lb[on], view.ub[on])
        return checker(finish(alpha))

    return replace(at_best_level(distances, attempt), z_box=None)


def weights_of(view: DualView, alpha: Array) -> Array | None:
    """w = Σαᵢvᵢ, if the points are explicit.

    At a large C, α holds too few digits to fix the margins. Of all the w within its rounding,
    this is the one that puts the free rows nearest the margin.
    """
    vectors = view.vectors
    if not isinstance(vectors.points, Features):
        return None
    w, rounding = vectors.weights(alpha), ROUNDING * vectors.weights_size(alpha)
    free = np.flatnonzero((alpha > view.lb) & (alpha < view.ub))
    if not 0 < len(free) * len(w) <= MAX_NUDGED or not np.isfinite(w @ w):
        return w
    V, A = dense(vectors.factor(free)), view.A[:, free].T
    equations = np.column_stack([V * rounding, -view.q[free] - V @ w])
    equations -= A @ np.linalg.lstsq(A, equations)[0]  # the intercepts absorb this part
    nudge = np.linalg.lstsq(equations[:, :-1], equations[:, -1], rcond=RANK_CUTOFF)[0]
    return w + rounding * nudge if np.abs(nudge).max() <= MAX_NUDGE else w


def _with_multipliers(checker: Checker, point: Point) -> Point:
    """Any QP's missing multipliers, fitted to stationarity."""
    qp = checker.qp
    n, m, k = qp.n, len(qp.h), len(qp.b)
    z, y, z_box = (
        np.zeros(size) if given is None else given
        for given, size in ((point.z, m), (point.y, k), (point.z_box, n))
    )
    start = Point(point.x, z, y, z_box)
    r = residuals(qp, start, checker.product)
    units = units_at(qp, start, r, checker.tol)

    def slack(violation: Sum, unit: Unit) -> Array:
        return -(violation.value + ROUNDING * violation.terms) / unit.fine

    # Every constraint is a row of C: those of G and of A, then the lower and the upper bounds.
    rows = qp.G.explicit(), qp.A.explicit(), -sp.eye_array(n), sp.eye_array(n)
    rounding = ROUNDING * r.stationarity.terms
    weights, counts = 1 / np.maximum(units.stationarity.fine, rounding / checker.tol), [m, k, 2 * n]
    C = sp.vstack(list(map(sp.csr_array, rows)), "csr") @ sp.diags_array(weights)
    bounds = slack(r.lower, units.x), slack(r.upper, units.x)
    slacks = np.concatenate([slack(r.inequality, units.inequality), np.zeros(k), *bounds])
    is_given = [part is not None for part in (point.z, point.y, point.z_box)]
    slacks[np.repeat(is_given, counts)] = np.inf
    least = np.repeat([0, -np.inf, 0], counts)

    def attempt(level: float) -> KKTReport:
        on, found = np.flatnonzero(slacks <= level), np.zeros(len(slacks))
        target, most = -weights * r.stationarity.value, np.full(len(on), np.inf)
        found[on] = nearest_solution(C[on].T, target, least[on], most)
        more_z, more_y, lower, upper = np.split(found, [m, m + k, m + k + n])
        return checker(Point(point.x, z + more_z, y + more_y, z_box + upper - lower))

    return at_best_level(slacks, attempt)
