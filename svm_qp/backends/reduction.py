"""From a QP with an SVM's structure to the native problem, and back.

A dual, min ½αᵀ(SKS)α + qᵀα over a box and one or two sums, becomes it by β = Sα. A primal goes
through its dual, whose α is the primal's z. Copies of a row merge into one variable.
"""

import weakref

import numpy as np

from svm_qp.base.arrays import ROUNDING, TINY, Array, dense, median
from svm_qp.kernels import Features
from svm_qp.native.problem import Problem, State
from svm_qp.qp import QP, Checker, Gram, Point
from svm_qp.qp.operators import SignedPoints
from svm_qp.qp.view import DualView


def why_irreducible(qp: QP) -> str | None:
    """What keeps the native solvers from this QP, or `None`."""
    if isinstance(qp.P, Gram):
        if len(qp.h) or len(qp.b) > 2:
            return "it has constraints other than bounds and up to two sums"
        if not (qp.lb > -np.inf).all() or not (qp.lb < qp.ub).any():
            return "its variables are not confined to a box"
        A = dense(qp.A.explicit()) * qp.P.signs
        return None if len(A) < 2 or _mixing(A) is not None else "its sums are not over two groups"
    if qp.has_view:
        return None
    return "it has the structure of neither an SVM's dual nor its primal"


class Reduction(DualView):
    """The native `problem`, and the maps between its states and the QP's points."""

    def __init__(self, checker: Checker) -> None:
        super().__init__(checker.qp)
        signs = self.vectors.signs
        sited = self._without_copies()
        self._kept, self._owner = self._merge(sited.rows)
        kept, s = self._kept, signs[self._kept]
        rows = (
            sited.rows
            if isinstance(kept, slice)
            else kept
            if sited.rows is None
            else sited.rows[kept]
        )
        A = self.A[:, kept] * s
        mix = _mixing(A)
        self._mix = np.eye(len(A)) if mix is None else mix
        if mix is not None:
            first = (A[:, :1] == A).all(axis=0)
            A = np.array([first, ~first][: len(A)], float)
        total = np.linalg.solve(self._mix, self.total) if self.total.any() else np.zeros(len(A))
        self._caps = self._gather(self.ub)
        ends = s * self.lb[kept], s * self._caps
        lower, upper, p = np.minimum(*ends) + 0.0, np.maximum(*ends) + 0.0, s * self.q[kept]

        # With a tiny C the intercept cancels p on the larger class, and it always cancels an offset
        # in the targets. Cancelling it here, exactly, leaves the solvers every digit of the scores.
        self._shift = np.zeros(len(A))
        if mix is not None and not total.sum() and np.isfinite(self._caps).all():
            self._shift[:] = -median(p[s * (upper.sum() + lower.sum()) >= 0])
            p += self._shift[0]

        # A point with both labels holds two multipliers near a huge cap, whose small difference
        # is what counts. Measuring them from that cap keeps its digits.
        self._base: Array | float = 0.0
        if rows is not None and self._has_huge_caps() and (A == 1).all():
            up, down = np.bincount(rows, upper), np.bincount(rows, -lower)
            pairs = np.bincount(rows) == 2
            shared = np.where(pairs & (np.bincount(rows, s * p) < 0), np.minimum(up, down), 0)
            self._base = s * shared[rows]
            lower, upper = lower - self._base, upper - self._base

        # A cycle through these closures would hold the solve's memory until the next collection.
        weak = weakref.proxy(self)

        def product(beta: Array) -> Array:
            return s * checker.product(weak._scatter(beta))[kept]

        self.problem = Problem(
            sited.points if rows is None else sited.points.take(rows),
            p,
            lower,
            upper,
            A,
            total,
            None if sited.rows is None else rows,
            product,
            lambda b: weak.margin(weak._multipliers(b)),
            typical_total=self.typical_total,
        )

    def state(self, point: Point | None, active: tuple[Array, Array] | None = None) -> State:
        """The point as a native state, with the `active` variables put on their bounds."""
        problem = self.problem
        if point is None:
            beta = np.clip(0.0, problem.lower, problem.upper)
            return State(beta, -self._shift, problem.lift(beta))
        alpha, y, w = self.read(point)
        given = self.vectors.signs[self._kept] * self._gather(alpha) - self._base
        if active:
            alpha = np.where(active[0], self.lb, np.where(active[1], self.ub, alpha))
        beta = self.vectors.signs[self._kept] * self._gather(alpha) - self._base
        beta = problem.snapped(np.clip(beta, problem.lower, problem.upper))
        if problem.explicit and w is None and not active and not y.any():  # α alone was given
            beta = beta if problem.groups is None else problem.feasible(beta)
            u = problem.lift(beta)
            return State(beta, np.mean(problem.interval(beta, problem.p + problem.scores(u)), 0), u)
        u = w if w is not None and problem.explicit else problem.lift(given if active else beta)
        return State(beta, y @ self._mix - self._shift, u.copy())

    def point(self, state: State) -> Point:
        """The state as a point of the QP, with any intercept that has a choice in its middle."""
        problem, b = self.problem, state.b
        beta = problem.snapped(state.beta, 1e3)  # a solve's own error must not pin b to one end
        w = state.u if problem.explicit else None
        if w is not None and self._is_only_rounding(state):
            w = np.zeros(len(w))
        elif (problem.A @ problem.free(beta)).all():
            return self.write(self._scatter(state.beta), self._multipliers(b), w)
        scores = problem.scores(beta if w is None else w)
        low, high = problem.interval(beta, problem.p + scores)
        b = np.where(low <= high, (low + high) / 2, b)
        return self.write(self._scatter(beta), self._multipliers(b), w)

    def _is_only_rounding(self, state: State) -> bool:
        """Whether w is zero, but for the rounding in Σβᵢxᵢ, and moves no margin."""
        points, alpha = self.problem.points, np.abs(state.beta + self._base)
        if np.linalg.norm(state.u) > 4 * ROUNDING * (points.lengths @ alpha):
            return False
        size, reach = points.combine_size(alpha), np.abs(points.scores(state.u)).max()
        within = np.abs(state.u) <= 4 * ROUNDING * (size + ROUNDING * size.max())
        return bool(within.all() and reach <= 1e-8 * self.problem.unit(alpha, state.b))

    def intercepts(self, state: State) -> tuple[Array, Array]:
        """The multipliers y at the two ends of the range that suits the state best."""
        low, high = self.problem.interval(state.beta, self.problem.p + self.problem.scores(state.u))
        return self._multipliers(low), self._multipliers(high)

    def _multipliers(self, b: Array) -> Array:
        if len(b) == 1:
            return (b + self._shift) / self._mix[0]
        return np.linalg.solve(self._mix.T, np.column_stack([b, self._shift])).sum(axis=1)

    def _has_huge_caps(self) -> bool:
        explicit = isinstance(self.vectors.points, Features)
        return (
            explicit
            and 1e9 < float(self.ub.max()) * float(self.vectors.lengths.max()) ** 2 < np.inf
        )

    def _without_copies(self) -> SignedPoints:
        vectors = self.vectors
        if isinstance(vectors, Gram) and not vectors.factored:
            return vectors.distinct
        if self._has_huge_caps():
            return Gram(vectors.points, vectors.signs, vectors.rows).distinct
        # A linear solve is so cheap that looking for copies pays only where a sample shows many.
        if len(vectors.points) > 20_000 and not vectors.points.sparse:
            sample = vectors.points.take(
                np.arange(0, len(vectors.points), len(vectors.points) // 1000)
            )
            if (first := sample.first_copy) is not None and len(set(first)) < 0.97 * len(first):
                return Gram(vectors.points, vectors.signs, vectors.rows).distinct
        return vectors

    def _merge(self, sites: Array | None) -> tuple[Array | slice, Array | None]:
        """The variables that stay, and for each variable the one it joins (-1 if fixed at zero)."""
        n = len(self.q)
        leader, live = np.arange(n), (self.lb != 0) | (self.ub != 0)
        if sites is not None and not self.lb.any():
            key = 2 * sites + (self.vectors.signs > 0)
            first, alive = np.zeros(key.max() + 1, np.intp), np.flatnonzero(live)[::-1]
            first[key[alive]] = alive
            twin = first[key]
            alike = (self.q == self.q[twin]) & (self.A.take(twin, axis=1) == self.A).all(axis=0)
            leader = np.where(alike & (np.isinf(self.ub) == np.isinf(self.ub[twin])), twin, leader)
        stays = live & (leader == np.arange(n))
        if stays.all():
            return slice(None), None
        return np.flatnonzero(stays), np.where(live, (np.cumsum(stays) - 1)[leader], -1)

    def _gather(self, values: Array) -> Array:
        return values if self._owner is None else np.bincount(self._owner + 1, values)[1:]

    def _scatter(self, beta: Array) -> Array:
        """α, with a merged variable shared in proportion to the caps."""
        merged = self.vectors.signs[self._kept] * (beta + self._base) + 0.0
        if self._owner is None:
            return merged
        if np.isfinite(self._caps).all():
            return (merged / (self._caps + TINY))[self._owner] * self.ub
        shares = np.where(np.isinf(self.ub), 1.0, self.ub)
        return (merged / (self._gather(shares) + TINY))[self._owner] * shares


def _mixing(A: Array) -> Array | None:
    """M with A = M · (indicators of the groups), if A has as many distinct columns as rows."""
    if not len(A):
        return None
    first = (A[:, :1] == A).all(axis=0)
    M = A[:, [0, first.argmin()][: len(A)]]
    grouped = (first | (M[:, -1:] == A).all(axis=0)).all()
    return M if grouped and (M[0, 0] if len(A) == 1 else np.linalg.det(M)) else None
