"""A kernel given as its matrix of values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from svm_qp.base.arrays import Array, Matrix, dense, read_only
from svm_qp.base.frozen import constant
from svm_qp.base.threads import parallel_map, spans
from svm_qp.kernels.embedding import Embedding
from svm_qp.kernels.kernel import Kernel

ASYMMETRY = 1e-6  # relative; this much comes from computing the values in float32


@dataclass(frozen=True)
class Precomputed(Kernel):
    """X is the n × n matrix K(xᵢ, xⱼ) itself. To predict, pass K(new rows, all training rows)."""

    name = "precomputed"

    def embed(self, X: Matrix) -> "Stored":
        """The matrix, once it has proved square and symmetric."""
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"X must be square for a precomputed kernel, but is {X.shape}.")
        K = dense(X)
        blocks = spans(len(K), 128)

        def asymmetry(at: int) -> float:
            rows = blocks[at]
            return max(np.abs(K[rows, part] - K[part, rows].T).max() for part in blocks[at:])

        worst = max(parallel_map(asymmetry, range(len(blocks))))
        if worst > 1e-14 * np.abs(K.diagonal()).max():
            if worst > ASYMMETRY * np.abs(K).max():
                i, j = np.unravel_index(np.abs(K - K.T).argmax(), K.shape)
                raise ValueError(
                    f"X is not symmetric, as a precomputed kernel must be: row {i}, column {j} "
                    f"is {K[i, j]:.8g}, but row {j}, column {i} is {K[j, i]:.8g}."
                )
            K = (K + K.T) / 2
        return Stored(K)


class Stored(Embedding):
    """Some `rows` of a matrix of kernel values, whose columns are the training points.

    `halved` is the same matrix in float32, where it is worth keeping for many solves.
    """

    _first_copy: Array | None = None

    def __init__(
        self,
        values: Array,
        rows: Array | None = None,
        *,
        square: bool = True,
        halved: Array | None = None,
    ) -> None:
        self.values, self.square, self.dtype = read_only(values), square, values.dtype
        self.rows, self._halved = (
            read_only(np.arange(len(values)) if rows is None else rows),
            halved,
        )

    @classmethod
    def of(cls, points: Embedding) -> Self:
        """The Gram matrix of other points, with what is known about them."""
        values, safe = points.gram(), points.single() is not points
        stored = cls(values, halved=values.astype(np.float32) if safe else None)
        stored.is_psd, stored._first_copy = points.is_psd, points.first_copy
        return stored

    @property
    def first_copy(self) -> Array | None:
        return self._first_copy

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(
            self.values, self.rows[rows].copy(), square=self.square, halved=self._halved
        )

    def single(self) -> Self:
        return self if self._halved is None else type(self)(self._halved, self.rows)

    def embed(self, X: Matrix) -> Self:
        return type(self)(dense(X), square=False)

    @constant
    def diagonal(self) -> Array:
        return self.values[self.rows, self.rows]

    def tile(self, rows: slice, other: Self, out: Array) -> None:
        from svm_qp.kernels import loops

        loops.gather(self.values, self.rows[rows], other.rows, out)

    def self_apply(self, coefficients: Array, rows: Array | None = None) -> Array:
        used = np.flatnonzero(coefficients)
        return (self if rows is None else self.take(rows)).apply(
            self.take(used), coefficients[used]
        )

    def apply(self, other: Self, coefficients: Array) -> Array:
        if not self.square or coefficients.ndim > 1 or 8 * len(self) < len(self.values):
            return super().apply(other, coefficients)
        from svm_qp.kernels import loops

        # By symmetry the columns we need are rows, which can be read where they lie.
        return loops.sum_rows(self.values, other.rows, coefficients)[self.rows]
