"""SMO's gradient on the variables not yet shrunk away, and the kernel values that update it."""

import numpy as np

from svm_qp.base.arrays import Array, median, typical
from svm_qp.kernels import Embedding
from svm_qp.kernels import loops as tiles
from svm_qp.native.problem import Problem

CACHE_BYTES = 400_000_000  # of kernel rows, for each solve
LARGEST_SINGLE = 1e36  # sums of a few such values still fit float32
WORTH_CACHING = 70  # below this cost of a value, in multiply-adds, recomputing beats memory


class ActiveGradient:
    """Kβ + p on `variables`. Variables that share a point share its kernel values."""

    def __init__(self, problem: Problem, gradient: Array, precise: bool) -> None:
        assert problem.groups is not None
        self.gradient, self.variables = gradient, np.arange(len(gradient))
        self.lower, self.upper, self.groups = problem.lower, problem.upper, problem.groups
        self._problem, self._precise = problem, precise
        self._rows: KernelRows | None = None
        self._sites = self.variables  # each variable's place among the points of `_rows`

    def shrink(self, keep: Array) -> None:
        """Forget the variables not marked `keep`."""
        keep = np.flatnonzero(keep)
        for name in "gradient", "variables", "lower", "upper", "groups", "_sites":
            setattr(self, name, getattr(self, name)[keep])
        if self._rows:
            kept, self._sites = _renumber(self._sites)
            self._rows.keep(kept)

    @property
    def rows(self) -> "KernelRows":
        """The kernel among the active points. Built late, since a restart shrinks at once."""
        if self._rows is None:
            problem, chosen = self._problem, self.variables
            self._sites = np.arange(len(chosen))
            if problem.sites is not None:
                kept, self._sites = _renumber(problem.sites[chosen])
                chosen = np.empty(len(kept), np.intp)
                chosen[self._sites] = self.variables
            whole = problem.sites is None and len(chosen) == len(problem.points)
            points = problem.points if whole else problem.points.take(chosen)
            self._rows = KernelRows(points if self._precise else points.single(), problem.explicit)
        return self._rows

    def block(self, chosen: Array) -> tuple[Array, float]:
        """K on the chosen variables as float32, and the factor that it was divided by."""
        return as_single(self.rows.block(self._sites[chosen]))

    def refresh(self, beta: Array) -> None:
        """Compute the gradient afresh in float64, shedding the rounding that updates have left."""
        problem, at = self._problem, self.variables
        self.gradient = problem.p[at] + problem.points.self_apply(beta, at)

    def update(self, moved: Array, delta: Array) -> None:
        """Account for the variables `moved` having changed by `delta`."""
        self.gradient += self.rows.combine(self._sites[moved], delta)[self._sites]


class KernelRows:
    """Rows of the Gram matrix of `points`, kept within `CACHE_BYTES` where they are dear."""

    def __init__(self, points: Embedding, explicit: bool) -> None:
        self.points, m = points, len(points)
        worth = points.value_cost >= WORTH_CACHING and not explicit
        self._memory = np.empty(
            worth * min(m * m, CACHE_BYTES // points.dtype.itemsize), points.dtype
        )
        self._owners = np.empty(0, np.intp)  # the point whose row each slot holds
        self._slots = np.full(m, -1)
        self._last_use, self._turn = np.zeros(m, np.intp), 0

    @property
    def value_time(self) -> float:
        """Nanoseconds to use one value a second time."""
        cost = 15 if len(self._memory) > len(self.points) ** 2 / 4 else self.points.value_cost
        return cost * self.points.dtype.itemsize / 240

    def keep(self, kept: Array) -> None:
        """Narrow to some of the points."""
        place = np.full(len(self.points), -1)
        place[kept] = np.arange(len(kept))
        self._pack(place[self._owners] >= 0, kept, place)
        self.points, self._last_use = self.points.take(kept), self._last_use[kept]

    def block(self, chosen: Array) -> Array:
        """K[chosen][:, chosen]."""
        slots, points = self._slots[chosen], self.points.take(chosen)
        if np.count_nonzero(slots >= 0) < len(chosen) / 4:
            return points.gram()
        block, new = np.empty((len(chosen), len(chosen)), points.dtype), np.flatnonzero(slots < 0)
        tiles.gather(self._table(), np.maximum(slots, 0), chosen, block)
        block[new] = points.take(new).gram(points)
        return block

    def combine(self, rows: Array, weights: Array) -> Array:
        """weights @ K[rows]."""
        points, m = self.points, len(self.points)
        capacity = len(self._memory) // m
        if capacity < min(m, 4 * len(rows)):
            return points.apply(points.take(rows), weights)
        self._turn += 1
        self._last_use[rows] = self._turn
        if len(new := np.unique(rows[self._slots[rows] < 0])):
            if len(self._owners) + len(new) > capacity:  # drop the half least recently used
                use = self._last_use[self._owners]
                self._pack((use > np.median(use)) | (use == self._turn), np.arange(m), np.arange(m))
                new = np.unique(rows[self._slots[rows] < 0])
            first = len(self._owners)
            self._owners = np.append(self._owners, new)
            self._slots[new] = np.arange(first, len(self._owners))
            points.take(new).gram(points, self._table()[first:])
        return tiles.sum_rows(self._table(), self._slots[rows], weights)

    def _table(self) -> Array:
        shape = len(self._owners), len(self.points)
        return self._memory[: shape[0] * shape[1]].reshape(shape)

    def _pack(self, stays: Array, columns: Array, place: Array) -> None:
        """Move the rows that stay to the front, in place: no entry moves to a later address."""
        table, slots = self._table(), np.flatnonzero(stays)
        if len(slots):
            packed = self._memory[: len(slots) * len(columns)].reshape(len(slots), len(columns))
            tiles.gather(table, slots, columns, packed)
        self._owners, self._slots = place[self._owners[slots]], np.full(len(columns), -1)
        self._slots[self._owners] = np.arange(len(slots))


def as_single(block: Array) -> tuple[Array, float]:
    """A block of K as SMO's inner loop takes it: in float32, divided by the factor returned."""
    if block.dtype == np.float32:
        return block, 1.0
    # SMO sees only Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ and differences of rows, so a constant can go.
    block -= median(block.diagonal())
    scale = typical(block[:: len(block) // 8 + 1].ravel())
    block *= 1 / scale
    return np.clip(block, -LARGEST_SINGLE, LARGEST_SINGLE, out=block).astype(np.float32), scale


def _renumber(sites: Array) -> tuple[Array, Array]:
    """`np.unique(sites, return_inverse=True)`, without a sort."""
    used = np.bincount(sites) > 0
    return np.flatnonzero(used), (np.cumsum(used) - 1)[sites]
