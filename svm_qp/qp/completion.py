"""Filling in what a partial answer leaves out, as favourably as it can be.

The best completion has the least of the largest residual and the gap. It does not depend on the
tolerance that it will be held to.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import ROUNDING, Array, dense
from svm_qp.kernels import Features
from svm_qp.qp.checker import Checker
from svm_qp.qp.fitting import MAX_DENSE, at_best_level, nearest_solution
from svm_qp.qp.intercepts import fairest_intercepts, least_loss_intercepts
from svm_qp.qp.point import Point
from svm_qp.qp.report import KKTReport
from svm_qp.qp.residuals import residuals
from svm_qp.qp.units import units_at
from svm_qp.qp.view import DualView

if TYPE_CHECKING:
    from svm_qp.qp.program import QP

MAX_NUDGE = 16  # times its rounding, by which a w derived from α may be moved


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
        w = weights_of(view, alpha)
        return replace(
            completed_svm(checker, alpha, w, y, np.full(len(y), np.inf)), z_box=point.z_box
        )
    found = completed_svm(checker, None, w, y, np.zeros(1), point.x[view.width + 1 :])
    return replace(point, z=found.z)


def completed_svm(
    checker: Checker,
    alpha: Array | None,
    w: Array | None,
    y: Array,
    play: Array,
    slack: Array | None = None,
) -> Point:
    """A point of an SVM's QP from α, w or both. Each intercept may move by `play` from `y`."""
    checker, view = checker.with_default_tol(), DualView(checker.qp)
    scores = checker.product(np.asarray(alpha)) if w is None else view.vectors.margins(w)
    gradient = view.q + scores
    y = least_loss_intercepts(view, gradient, y, np.isinf(play))

    def finish(alpha: Array) -> Point:
        square = alpha @ scores if w is None else w @ w
        fairest = fairest_intercepts(view, alpha, gradient, square, y, play, checker.tol)
        return view.write(alpha, fairest, w, slack)

    if alpha is not None:
        return finish(alpha)
    assert w is not None
    surplus = gradient + y @ view.A
    rounding = ROUNDING * (
        np.abs(view.q) + np.abs(y) @ np.abs(view.A) + view.vectors.margins_size(w)
    )
    inside = np.where((surplus < 0) & (view.ub < np.inf), view.ub, 0.0)
    unit = min(
        view.margin(y), view.reach(inside) + view.typical_length * np.linalg.norm(w) or np.inf
    )
    distances = (np.abs(surplus) - rounding - np.nan_to_num(play, posinf=0) @ np.abs(view.A)) / unit

    def attempt(level: float) -> KKTReport:
        """α at its cap inside the margin, zero outside, and on it whatever best gives w."""
        on = np.flatnonzero((distances <= level) & (view.ub > 0))
        alpha = inside.copy()
        alpha[on] = 0
        M = sp.vstack(
            [sp.csr_array(view.vectors.factor(on).T / view.typical_length), view.A[:, on]]
        )
        missing = (w - view.vectors.weights(alpha)) / view.typical_length
        target = np.append(missing, view.total - view.A @ alpha)
        alpha[on] = nearest_solution(M, target, view.lb[on], view.ub[on])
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
    if not 0 < len(free) * len(w) <= MAX_DENSE / 10:
        return w
    V, A = dense(vectors.factor(free)), view.A[:, free].T
    equations = np.column_stack([V * rounding, -view.q[free] - V @ w])
    equations -= A @ np.linalg.lstsq(A, equations)[0]  # the intercepts absorb this part
    nudge = np.linalg.lstsq(equations[:, :-1], equations[:, -1], rcond=1e-12)[0]
    return w + rounding * nudge if np.abs(nudge).max() <= MAX_NUDGE else w


def _with_multipliers(checker: Checker, point: Point) -> Point:
    """Any QP's missing multipliers, fitted to stationarity."""
    qp: QP = checker.qp
    m, k, identity = len(qp.h), len(qp.b), sp.eye_array(qp.n, format="csr")
    given = Point(
        point.x,
        np.zeros(m) if point.z is None else point.z,
        np.zeros(k) if point.y is None else point.y,
        np.zeros(qp.n) if point.z_box is None else point.z_box,
    )
    r = residuals(qp, given, checker.product)
    units = units_at(qp, given, r, checker.tol)
    kinds = (  # each with its rows, its slacks, and whether its multipliers are given already
        (qp.G.explicit(), r.inequality, units.inequality, point.z),
        (qp.A.explicit(), None, None, point.y),
        (-identity, r.lower, units.x, point.z_box),
        (identity, r.upper, units.x, point.z_box),
    )
    slacks = np.concatenate(
        [
            np.full(rows.shape[0], 0.0 if known is None else np.inf)
            - (0 if each is None else (each.value + ROUNDING * each.terms) / unit.fine)
            for rows, each, unit, known in kinds
        ]
    )
    weights = 1 / units.stationarity.fine
    C = sp.vstack([sp.csr_array(rows) for rows, *_ in kinds], "csr") @ sp.diags_array(weights)
    least = np.repeat([0, -np.inf, 0], [m, k, 2 * qp.n])

    def attempt(level: float) -> KKTReport:
        on, found = np.flatnonzero(slacks <= level), np.zeros(len(slacks))
        target, most = -weights * r.stationarity.value, np.full(len(on), np.inf)
        found[on] = nearest_solution(C[on].T, target, least[on], most)
        z, y, lower, upper = np.split(found, [m, m + k, m + k + qp.n])
        return checker(Point(point.x, given.z + z, given.y + y, given.z_box + upper - lower))

    return at_best_level(slacks, attempt)
