"""Rows of data seen through a kernel: the points φ(xᵢ), known only by their inner products."""

import threading
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from svm_qp.base.arrays import Array, Matrix
from svm_qp.base.frozen import cached, constant
from svm_qp.base.threads import parallel_map, spans

TILE_BYTES = 1 << 20  # about one core's L2 cache
PANEL = 512  # a tile's columns

_scratch = threading.local()


class Embedding(ABC):
    """The points φ(xᵢ). A subclass computes one tile; this class cuts the work into tiles."""

    dtype: Any = np.dtype(float)
    is_psd = False  # whether every Gram matrix is known to be positive semidefinite
    value_cost = 20.0  # of one kernel value, in multiply-adds; it steers the solvers' choices

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Array | slice) -> Self:
        """Some of the points."""

    @abstractmethod
    def embed(self, X: Matrix) -> Self:
        """New rows, as points of the same space."""

    @abstractmethod
    def tile(self, rows: slice, other: Self, out: Array) -> None:
        """Write the kernel values between `rows` and all of `other` into `out`."""

    @constant
    def diagonal(self) -> Array:
        """K(xᵢ, xᵢ)."""
        return np.concatenate([self.take(rows).gram().diagonal() for rows in spans(len(self), 64)])

    @constant
    def lengths(self) -> Array:
        """Numbers with |K(xᵢ, xⱼ)| ≤ lengthᵢ · lengthⱼ, from which rounding is estimated."""
        return np.sqrt(np.abs(self.diagonal))

    @property
    def first_copy(self) -> Array | None:
        """For each row, the first that equals it. `None` if there are no copies, or not known."""
        return None

    @property
    def value_error(self) -> float:
        """The rounding in one kernel value, in units of eps · lengthᵢ · lengthⱼ."""
        return 1.0

    def coordinates(self) -> Array | None:
        """Some F with K = FFᵀ, in which to look for a point common to two hulls.

        `None` where a dependence among its rows would be rounding, not a fact about the kernel.
        """
        values, vectors = np.linalg.eigh(self.gram())
        noise = len(self) * np.finfo(float).eps * values[-1]
        keep = values > noise
        return None if values[0] < -100 * noise else vectors[:, keep] * np.sqrt(values[keep])

    def single(self) -> Self:
        """The same points in float32 where that is accurate enough to propose steps."""
        return self

    def gram(self, other: Self | None = None, out: Array | None = None) -> Array:
        """The matrix K(self, other)."""
        right = self if other is None else other
        matrix = np.empty((len(self), len(right)), self.dtype) if out is None else out
        if not matrix.size:
            return matrix
        if len(right) <= 4 * PANEL:
            strips = self._strips(len(right))
            parallel_map(lambda rows: self.tile(rows, right, matrix[rows]), strips)
            return matrix

        def fill(task: tuple[slice, slice, Self]) -> None:
            rows, columns, panel = task
            matrix[rows, columns] = self._scratch_tile(rows, panel)

        strips = spans(len(self), self._height(PANEL))
        parallel_map(fill, [(rows, *panel) for panel in right._panels for rows in strips])
        return matrix

    def apply(self, other: Self, coefficients: Array) -> Array:
        """K(self, other) @ coefficients, a tile at a time, so that K is never stored."""
        out = np.zeros((len(self), *coefficients.shape[1:]))
        if not len(other) or not len(self):
            return out
        coefficients = coefficients.astype(self.dtype, copy=False)
        small = len(other) <= PANEL or len(self) * len(other) * self.dtype.itemsize <= TILE_BYTES
        panels = [(slice(None), other)] if small else other._panels

        def strip(rows: slice) -> None:
            for columns, panel in panels:
                out[rows] += self._scratch_tile(rows, panel) @ coefficients[columns]

        parallel_map(strip, self._strips(len(panels[0][1])))
        return out

    def self_apply(self, coefficients: Array, rows: Array | None = None) -> Array:
        """K[rows] @ coefficients, for K = K(self, self) and ascending rows (by default, all).

        Columns with no coefficient are skipped, and a value that serves twice is found once.
        """
        wanted = np.arange(len(self)) if rows is None else rows
        used, mutual = np.flatnonzero(coefficients), coefficients[wanted] != 0
        count = np.count_nonzero(mutual)
        if count * count * self.value_cost < 1e8 or count < len(wanted) / 8 or count > 50_000:
            return (self if rows is None else self.take(rows)).apply(
                self.take(used), coefficients[used]
            )
        out, both = np.empty(len(wanted)), wanted[mutual]
        others = np.setdiff1d(used, both, assume_unique=True)
        square, weights = self.take(both), coefficients[both]
        columns = self.take(used) if len(others) else square
        out[~mutual] = self.take(wanted[~mutual]).apply(columns, coefficients[used])
        out[mutual] = square.apply(self.take(others), coefficients[others])

        def triangle(at: int) -> Array:
            own, left = square._panels[at]
            sums = np.zeros(count)
            for columns, panel in square._panels[at:]:
                for strip in spans(len(left), self._height(len(panel))):
                    tile = left._scratch_tile(strip, panel)
                    sums[own][strip] += tile @ weights[columns]
                    if panel is not left:
                        sums[columns] += weights[own][strip] @ tile
            return sums

        out[mutual] += sum(parallel_map(triangle, range(len(square._panels))))
        return out

    @cached
    def _panels(self) -> list[tuple[slice, Self]]:
        return [(columns, self.take(columns)) for columns in spans(len(self), PANEL)]

    def _height(self, width: int) -> int:
        # BLAS repacks the panel for each strip, which costly kernels can only afford on tall ones.
        return max(TILE_BYTES // (self.dtype.itemsize * width), int(min(self.value_cost, 1024)))

    def _strips(self, width: int) -> list[slice]:
        """Ranges of rows: at least two, for two threads, where the work repays waking one."""
        shared = len(self) * width * self.value_cost > 2e7
        return spans(len(self), min(self._height(width), -(-len(self) // (1 + shared))))

    def _scratch_tile(self, rows: slice, panel: Self) -> Array:
        """A tile in this thread's own buffer. Fresh memory would cost more than the arithmetic."""
        size = (rows.stop - rows.start) * len(panel) * self.dtype.itemsize
        buffer, _scratch.buffer = getattr(_scratch, "buffer", None), None  # a kernel may nest
        if buffer is None or len(buffer) < size:
            buffer = np.empty(max(size, TILE_BYTES), np.uint8)
        tile = buffer[:size].view(self.dtype).reshape(-1, len(panel))
        self.tile(rows, panel, tile)
        _scratch.buffer = buffer
        return tile

    def __getstate__(self) -> dict[str, Any]:
        caches = ("_panels", "_transposed")
        return {name: value for name, value in self.__dict__.items() if name not in caches}
