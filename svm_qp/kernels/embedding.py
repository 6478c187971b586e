"""Rows of data seen through a kernel: the points φ(xᵢ), known only by their inner products."""

import threading
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np

from svm_qp.base.arrays import Array, Matrix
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

    @cached_property
    def diagonal(self) -> Array:
        """K(xᵢ, xᵢ)."""
        return np.concatenate([self.take(rows).gram().diagonal() for rows in spans(len(self), 64)])

    @cached_property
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

    def gram(self, other: Self | None = None) -> Array:
        """The matrix K(self, other)."""
        right = self if other is None else other
        out = np.empty((len(self), len(right)), self.dtype)
        if out.size:
            strips = spans(len(self), self._height(len(right)))
            parallel_map(lambda rows: self.tile(rows, right, out[rows]), strips)
        return out

    def apply(self, other: Self, coefficients: Array) -> Array:
        """K(self, other) @ coefficients, a tile at a time, so that K is never stored."""
        out = np.zeros((len(self), *coefficients.shape[1:]))
        if not len(other) or not len(self):
            return out
        coefficients = coefficients.astype(self.dtype, copy=False)
        few_rows = len(self) * len(other) * self.dtype.itemsize <= TILE_BYTES
        panels = [(slice(None), other)] if few_rows else other._panels

        def strip(rows: slice) -> None:
            for columns, panel in panels:
                tile = _borrow(rows.stop - rows.start, len(panel), self.dtype)
                self.tile(rows, panel, tile)
                out[rows] += tile @ coefficients[columns]

        parallel_map(strip, spans(len(self), self._height(len(panels[0][1]))))
        return out

    @cached_property
    def _panels(self) -> list[tuple[slice, Self]]:
        if len(self) <= PANEL:
            return [(slice(None), self)]
        return [(columns, self.take(columns)) for columns in spans(len(self), PANEL)]

    def _height(self, width: int) -> int:
        # BLAS repacks the panel for each strip, which costly kernels can only afford on tall ones.
        return max(TILE_BYTES // (self.dtype.itemsize * width), int(min(self.value_cost, 512)))

    def __getstate__(self) -> dict[str, Any]:
        caches = ("_panels", "_transposed")
        return {name: value for name, value in self.__dict__.items() if name not in caches}


def _borrow(height: int, width: int, dtype: Any) -> Array:
    """This thread's tile. Fresh memory would cost more than the arithmetic done in it."""
    size = height * width * dtype.itemsize
    if len(getattr(_scratch, "bytes", ())) < size:
        _scratch.bytes = np.empty(max(size, TILE_BYTES), np.uint8)
    return _scratch.bytes[:size].view(dtype).reshape(height, width)
