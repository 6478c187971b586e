"""The intercepts that suit an SVM's α or w best. They are the multipliers y of its sums.

Row i has the surplus rᵢ = gradientᵢ + (Aᵀy)ᵢ, which for a classifier is yᵢf(xᵢ) − 1. A positive
surplus wants αᵢ at its lower bound, and a negative one at its upper.
"""

import numpy as np

from svm_qp.base.arrays import EPS, TINY, Array
from svm_qp.qp.units import alpha_units, margin_units
from svm_qp.qp.view import DualView

MAX_BISECTIONS = 200  # enough to cross sixty orders of magnitude
SETTLED = 1e-3  # the share of its error to which an intercept is placed


def least_loss_intercepts(view: DualView, gradient: Array, y: Array, unknown: Array) -> Array:
    """y with its `unknown` entries where the loss is least."""
    for direction in _directions(view, unknown):
        slopes, price = direction @ view.A, float(direction @ view.total)
        y = y + direction * least_loss_shift(gradient + y @ view.A, slopes, view.ub, price)
    return y


def least_loss_shift(surplus: Array, slopes: Array, caps: Array, price: float) -> float:
    """The t that minimises price · t + Σ capᵢ max(0, −surplusᵢ − t · slopeᵢ).

    It is a weighted quantile of the rows' roots, held to where no row of infinite cap falls short.
    """
    rows = np.flatnonzero((slopes != 0) & (caps > 0))
    slopes, caps = slopes[rows], caps[rows]
    roots, hard = -surplus[rows] / slopes, np.isinf(caps)
    low = roots[hard & (slopes > 0)].max(initial=-np.inf)
    high = roots[hard & (slopes < 0)].min(initial=np.inf)
    if hard.all():
        ends = [end for end in (low, high) if np.isfinite(end)]
        return float(np.mean(ends)) if ends else 0.0
    order = np.flatnonzero(~hard)[np.argsort(roots[~hard])]
    pulls = caps[order] * slopes[order]
    rate = price - pulls[pulls > 0].sum() + np.cumsum(np.abs(pulls))
    return float(
        np.clip(roots[order[min(int(np.searchsorted(rate, 0)), len(order) - 1)]], low, high)
    )


def minimax_intercepts(
    view: DualView,
    alpha: Array,
    gradient: Array,
    square: float,
    y: Array,
    max_shift: Array,
    tol: float,
) -> Array:
    """y, moved by at most `max_shift` to where the largest of the residuals and the gap is least.

    Along one direction each row's residual only rises or only falls, and the gap is convex. So the
    largest of them says which way to go, and bisection finds the least.
    """
    units = margin_units(view, alpha, y, square, tol)
    rooms = np.abs([alpha - view.lb, view.ub - alpha])
    ceilings = rooms / alpha_units(
        view, units.w
    )  # past these, moving αᵢ to its bound is the smaller repair
    rooms = np.where(np.isinf(rooms), np.abs(alpha), rooms) / units.gap

    def error_and_trend(y: Array, slopes: Array) -> tuple[float, float]:
        surplus = gradient + y @ view.A
        rows = np.minimum(np.where(surplus > 0, *ceilings), np.abs(surplus) / units.score)
        weights = np.where(surplus > 0, *rooms) * np.sign(surplus)
        worst, gap = int((rows * (slopes != 0)).argmax()), float(weights @ surplus)
        if gap > rows[worst] and (trend := float(weights @ slopes)):
            return gap, trend
        return max(gap, rows[worst]), rows[worst] * surplus[worst] * slopes[worst]

    def best_along(y: Array, direction: Array, limit: float) -> Array:
        slopes = direction @ view.A
        moving = slopes != 0
        high = min(limit, np.abs((gradient + y @ view.A)[moving] / slopes[moving]).max(initial=0))
        low, shift, (least, best) = -high, 0.0, (np.inf, 0.0)
        step = min(
            units.score, 1 / float(rooms.max(axis=0) @ np.abs(slopes) + TINY)
        )  # adds at most 1
        for _ in range(MAX_BISECTIONS):
            error, trend = error_and_trend(y + shift * direction, slopes)
            least, best = min((least, best), (error, shift))
            low, high = (low, shift) if trend > 0 else (shift, high)
            shift = (low + high) / 2
            precision = max(EPS * abs(float(y @ direction)), SETTLED * min(least, 1) * step)
            if not trend or high - low <= precision or error <= EPS:
                break
        return y + best * direction

    unknown = np.isinf(max_shift)
    for k in np.flatnonzero(~unknown & (max_shift > 0)):
        y = best_along(y, np.eye(len(y))[k], max_shift[k])
    directions = _directions(view, unknown)
    for direction in directions * len(directions):  # two share the gap, so each gets a second turn
        y = best_along(y, direction, np.inf)
    return y


def _directions(view: DualView, unknown: Array) -> list[Array]:
    """Ways for the `unknown` intercepts to move. Two sums part the rows in two; each moves one."""
    if np.count_nonzero(unknown) < 2:
        return list(np.eye(len(unknown))[unknown])
    first = view.A[:, 0]
    second = view.A[:, np.abs(first[0] * view.A[1] - first[1] * view.A[0]).argmax()]
    return [np.array([column[1], -column[0]]) for column in (first, second)]
