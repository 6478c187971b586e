"""The intercepts that suit an SVM's α or w best. They are the multipliers y of its sums.

Row i has the surplus rᵢ = gradientᵢ + (Aᵀy)ᵢ, which for a classifier is yᵢf(xᵢ) − 1. A positive
surplus wants αᵢ at its lower bound, and a negative one at its upper.
"""

import numpy as np

from svm_qp.base.arrays import EPS, TINY, Array
from svm_qp.qp.units import margin_units
from svm_qp.qp.view import DualView

MAX_BISECTIONS = 200  # enough to cross sixty orders of magnitude
SETTLED = 1e-3  # the share of its error to which an intercept is placed


def least_loss_intercepts(view: DualView, gradient: Array, y: Array, free: Array) -> Array:
    """y with its `free` entries where the loss is least."""
    for direction in _directions(view, free):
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


def fairest_intercepts(
    view: DualView, alpha: Array, gradient: Array, square: float, y: Array, play: Array, tol: float
) -> Array:
    """y, moved by at most `play` to where the worst residual and the gap are least."""
    score, _, multiplier, _, gap = margin_units(view, alpha, y, square, tol)
    rooms = np.abs([alpha - view.lb, view.ub - alpha])
    doubts = rooms / multiplier  # a row's error stops here, where α itself is the lesser fault
    rooms = np.where(np.isinf(rooms), np.abs(alpha), rooms) / gap

    def errors(y: Array, slopes: Array) -> tuple[float, float]:
        """The error at y, and a number whose sign says whether it grows along `slopes`."""
        surplus = gradient + y @ view.A
        rows = np.minimum(np.where(surplus > 0, *doubts), np.abs(surplus) / score) * (slopes != 0)
        weights = np.where(surplus > 0, *rooms) * np.sign(surplus)
        worst, total = int(rows.argmax()), float(weights @ surplus)
        if total > rows[worst] and (rate := float(weights @ slopes)):
            return total, rate
        return max(total, rows[worst]), rows[worst] * surplus[worst] * slopes[worst]

    free = np.isinf(play)
    limited = [(np.eye(len(y))[k], play[k]) for k in np.flatnonzero(~free & (play > 0))]
    for direction, span in [*limited, *((each, np.inf) for each in _directions(view, free) * 2)]:
        slopes = direction @ view.A
        if not slopes.any():
            continue
        span = min(span, np.abs((gradient + y @ view.A)[slopes != 0] / slopes[slopes != 0]).max())
        gap_step = 1 / (rooms.max(axis=0) @ np.abs(slopes) + TINY)  # moves the gap by at most one
        low, high, shift, best = -span, span, 0.0, (np.inf, 0.0)
        for _ in range(MAX_BISECTIONS):
            error, rate = errors(y + shift * direction, slopes)
            best = min(best, (error, shift))
            low, high = (low, shift) if rate > 0 else (shift, high)
            shift = (low + high) / 2
            precision = max(
                EPS * abs(y @ direction), SETTLED * min(best[0], 1) * min(score, gap_step)
            )
            if not rate or high - low <= precision or error <= EPS:
                break
        y = y + best[1] * direction
    return y


def _directions(view: DualView, free: Array) -> list[Array]:
    """Ways for the `free` intercepts to move. Two sums part the rows in two; each moves one."""
    if np.count_nonzero(free) < 2:
        return list(np.eye(len(free))[free])
    first = view.A[:, 0]
    second = view.A[:, np.abs(first[0] * view.A[1] - first[1] * view.A[0]).argmax()]
    return [np.array([column[1], -column[0]]) for column in (first, second)]
