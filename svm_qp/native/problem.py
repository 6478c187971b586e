"""The one problem that every native solver takes.

    minimise ½βᵀKβ + pᵀβ   subject to   Aβ = total,   lower ≤ β ≤ upper

For a classifier βᵢ = yᵢαᵢ, p = −y, and A is a row of ones. With multipliers b (the intercept),
the residual r = Kβ + p + Aᵀb is f(xᵢ) − yᵢ. At the optimum rᵢ ≥ 0 wherever βᵢ could rise and
rᵢ ≤ 0 wherever it could fall.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from svm_qp.base.arrays import EPS, ROUNDING, Array, typical
from svm_qp.base.frozen import cached
from svm_qp.kernels import Features
from svm_qp.qp.intercepts import least_loss_shift
from svm_qp.qp.judge import MAX_FLOOR
from svm_qp.qp.units import gap_unit, largest_unit, score_unit
from svm_qp.qp.view import reach_of


@dataclass(frozen=True, eq=False)
class State:
    """β, the intercepts b, and the weight vector u that scores the rows.

    For explicit points u is w; otherwise it holds coefficients, with w = Σuᵢφ(xᵢ). At the
    optimum it is the one that β gives, but a Newton iterate keeps the two apart.
    """

    beta: Array
    b: Array
    u: Array


@dataclass(frozen=True, eq=False)
class Problem:
    """K is the Gram matrix of `points`. No variable appears in more than one row of A.

    `sites` numbers the distinct points, where several variables share one. `product` returns the
    exact Kβ, and `margin` the size of one margin at intercepts b.
    """

    points: Any
    p: Array
    lower: Array
    upper: Array
    A: Array
    total: Array
    sites: Array | None
    product: Callable[[Array], Array]
    margin: Callable[[Array], float]
    least_unit: float = 0.0
    typical_total: float = math.inf  # as in `DualView`

    @cached
    def explicit(self) -> bool:
        """Whether the points have coordinates."""
        return isinstance(self.points, Features)

    @cached
    def groups(self) -> Array | None:
        """Each variable's row of A, if A is made of plain sums, as the first-order solvers need."""
        if len(self.A) == 0 or (self.A.sum(axis=0) != 1).any():
            return None
        return (self.A[-1] * (len(self.A) - 1)).astype(np.intp)

    @cached
    def curvature(self) -> float:
        """The mean Kᵢᵢ, which sizes the solvers' steps."""
        return float(np.mean(self.points.lengths**2)) or 1.0

    @cached
    def typical_length(self) -> float:
        """A typical √Kᵢᵢ, which no far-off row can move."""
        return typical(self.points.lengths)

    def lift(self, beta: Array, *, exactly: bool = False) -> Array:
        """The weight vector that β gives."""
        if not self.explicit:
            return beta.copy()
        if not (exactly or self._cancels(beta)):
            return self.points.combine(beta)
        from svm_qp.native.loops import combine_exactly

        return combine_exactly(self.points.data, beta)

    def miss(self, beta: Array, *, exactly: bool = False) -> Array:
        """Aβ − total."""
        if not (exactly or self._cancels(beta)):
            return self.A @ beta - self.total
        used = np.flatnonzero(beta)
        return np.array([math.fsum(a[used] * beta[used]) for a in self.A]) - self.total

    def drifted(self, state: State) -> bool:
        """Whether w and β disagree by more than rounding. At a huge σ, a long step does that."""
        if not self.explicit:
            return False
        rounding = 16 * EPS * (self.points.lengths @ np.abs(state.beta))
        return bool(
            np.abs(state.u - self.lift(state.beta)).max() > rounding + 1e-10 * np.abs(state.u).max()
        )

    def _cancels(self, beta: Array) -> bool:
        """Whether the terms of sums over β dwarf the sums, which must then be formed exactly."""
        return bool(1e7 < np.abs(beta).max() * self.curvature < 1e100)

    def scores(self, u: Array) -> Array:
        """wᵀφ(xᵢ) for every variable."""
        return self.points.scores(u) if self.explicit else self.product(u)

    def residual(self, state: State, scores: Array) -> Array:
        """r. Scores come last, so that tiny ones survive where the intercept cancels p."""
        return self.p + np.dot(state.b, self.A) + scores

    def free(self, beta: Array) -> Array:
        """Which variables are strictly inside their bounds."""
        return (beta > self.lower) & (beta < self.upper)

    def unit(self, beta: Array, b: Array) -> float:
        """What a violation is measured against: one margin, or all that the scores can reach."""
        reach = reach_of(beta, self.points.lengths, self.typical_length, self.typical_total)
        return score_unit(self.margin(b), max(reach, self.least_unit))

    def relative_gap(self, gap: float, beta: Array, b: Array, value: float, tol: float) -> float:
        """A `duality_gap` over the unit that the checker will give it at the objective `value`."""
        size = self.margin(b) * min(float(np.abs(beta).sum()), self.typical_total)
        return gap / gap_unit(value, 2 * (value - float(self.p @ beta)), size, tol)

    def largest_sigma(self, beta: Array, unit: float, noise: float) -> float:
        """The weakest proximal term that still holds β steady against `noise` in the residuals."""
        if not self.explicit:
            return 1e14 / self.curvature
        return 1e-5 * max(float(np.abs(beta).max()), 1e-3 * unit / self.curvature) / noise

    def noise(self, state: State, scores: Array, unit: float) -> float:
        """The rounding in the residuals of the free variables."""
        free, lengths = self.free(state.beta), self.points.lengths
        size = np.abs(state.b).sum() + np.abs(self.p[free]).max(initial=0)
        if self.explicit:
            return float(4 * EPS * (size + np.abs(scores[free]).max(initial=1e-8 * unit)))
        return float(EPS * (size + lengths[free].max(initial=0) * (lengths @ np.abs(state.beta))))

    def is_swamped(self, beta: Array, b: Array) -> bool:
        """Whether the rounding in kernel scores is too large a share of a margin to verify."""
        terms = self.typical_length * float(self.points.lengths @ np.abs(beta)) / 2
        return not self.explicit and ROUNDING * terms > MAX_FLOOR * self.margin(b)

    def value(self, beta: Array, scores: Array) -> float:
        """The objective, given Kβ."""
        return float(beta @ (scores / 2 + self.p))

    def interval(self, beta: Array, gradient: Array) -> tuple[Array, Array]:
        """For each intercept, the least and greatest values that leave no residual in the wrong.

        The two cross unless β is optimal. Where one is infinite it is set to the other.
        """
        low, high = np.zeros(len(self.A)), np.zeros(len(self.A))
        can_rise, can_fall = beta < self.upper, beta > self.lower
        for k, a in enumerate(self.A):
            root = -gradient / np.where(a == 0, 1, a)
            least = np.where(can_rise & (a > 0) | can_fall & (a < 0), root, -np.inf).max()
            most = np.where(can_fall & (a > 0) | can_rise & (a < 0), root, np.inf).min()
            if ends := [end for end in (least, most) if np.isfinite(end)]:
                low[k], high[k] = ends[0], ends[-1]
        return low, high

    def least_gap_intercepts(self, gradient: Array) -> Array:
        """The intercepts at which the primal value is least. The box must be finite."""
        caps, prices = self.upper - self.lower, self.total - self.A @ self.lower
        return np.array(
            [
                least_loss_shift(gradient, a, caps, price)
                for a, price in zip(self.A, prices, strict=True)
            ]
        )

    def feasible(self, beta: Array) -> Array:
        """β moved into the box and onto the sums, disturbing as few bounded variables as it can."""
        beta = np.clip(beta, self.lower, self.upper)
        for a, total in zip(self.A, self.total, strict=True):
            if not (missing := total - a @ beta):
                continue
            bound = self.upper if missing > 0 else self.lower
            room = np.minimum(np.abs(bound - beta), abs(missing)) * (a == 1)
            free_room = room * self.free(beta)
            if free_room.sum() >= abs(missing):
                beta += missing * free_room / free_room.sum()
            elif abs(missing) > 4 * EPS * np.abs(beta).sum():
                order = np.argsort(beta == 0, kind="stable")
                share = np.clip(abs(missing) - np.cumsum(room[order]) + room[order], 0, room[order])
                beta[order] += np.sign(missing) * share
        return self.snapped(beta)

    def snapped(self, beta: Array, errors: float = 2) -> Array:
        """β with each entry that is a few rounding errors away from a bound put on it."""
        near = np.minimum(errors * EPS * np.abs(beta).sum(), 1e-9 * (self.upper - self.lower))
        # On a far-off row, even a tiny βᵢ moves the scores.
        near *= self.typical_length / np.maximum(self.points.lengths, self.typical_length)
        beta = np.where(beta - self.lower <= near, self.lower, beta)
        return np.where(self.upper - beta <= near, self.upper, beta)


def violations(beta: Array, r: Array, lower: Array, upper: Array) -> Array:
    """How far each residual is on the wrong side; negative at a bound that holds it firmly."""
    return np.maximum(np.where(beta < upper, -r, -np.inf), np.where(beta > lower, r, -np.inf))


def duality_gap(beta: Array, r: Array, lower: Array, upper: Array) -> float:
    """The duality gap: each residual times the distance to the bound that it pushes towards."""
    room = np.where(r > 0, beta - lower, upper - beta)
    return float(np.abs(r) @ np.where(np.isinf(room), np.abs(beta), room))


def tightened(tol: float, unit: float, asked: float) -> float:
    """A tolerance on violation / unit, tightened as the checker's is where the unit is large."""
    return tol * min(1.0, largest_unit(asked) / unit)
