"""Exact matrices, held as integers times one rational scale, and their products with vectors."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from flint import arb, arb_mat, ctx, fmpq, fmpz_mat

from svm_qp.base.arrays import Array, Matrix
from svm_qp.base.frozen import cached
from svm_qp.proofs.numbers import (
    Reading,
    exactly,
    has_balls,
    length,
    over_one_denominator,
    support,
    vector,
)
from svm_qp.proofs.work import CALL, ENTRY, OutOfWork, spend

MAX_BLOCK = 8_000_000  # entries in a dense block: 200 MB while it is built


class Exact:
    """A sparse matrix: `scale` times the `integers`, at the places (`rows`, `columns`)."""

    def __init__(
        self, shape: tuple[int, int], rows: Array, columns: Array, integers: Array, scale: fmpq
    ) -> None:
        self.shape, self.rows, self.columns = shape, rows, columns
        self.integers, self.scale, self.bits = integers, scale, length(integers)

    @classmethod
    def of(cls, shape: tuple[int, int], rows: Array, columns: Array, values: Array) -> Self:
        """The matrix with these rationals. Those at one place add up."""
        spend(len(values), 2 * CALL)
        terms, denominator = over_one_denominator(values)
        keys = rows.astype(np.int64) * shape[1] + columns
        places, which = np.unique(keys, return_inverse=True)
        np.add.at(integers := np.zeros(len(places), object), which, terms)
        kept = support(integers)
        rows, columns = np.divmod(places[kept], shape[1])
        return cls(shape, rows, columns, integers[kept], fmpq(1, denominator))

    @classmethod
    def read(cls, matrix: Matrix, read: Reading) -> Self:
        """A dense or sparse matrix of floats."""
        entries = sp.coo_array(matrix)
        return cls.of(entries.shape, entries.row, entries.col, exactly(entries.data, read))

    @cached
    def T(self) -> "Exact":
        """The transpose."""
        return Exact(self.shape[::-1], self.columns, self.rows, self.integers, self.scale)

    def is_dominant(self) -> bool:
        """Whether each diagonal entry is at least the sum of the sizes of the rest of its row."""
        spare = np.zeros(self.shape[0], object)
        terms = np.where(self.rows == self.columns, self.integers, -abs(self.integers))
        np.add.at(spare, self.rows, terms)
        return bool((spare >= 0).all())

    def symmetric(self) -> "Exact":
        """The mean of the matrix and its transpose."""
        places = np.append(self.rows, self.columns), np.append(self.columns, self.rows)
        total = Exact.of(self.shape, *places, np.tile(self.integers, 2))
        return Exact(self.shape, total.rows, total.columns, total.integers, self.scale / 2)

    def block(self, rows: Array, columns: Array) -> fmpz_mat:
        """The integers in some rows and columns, dense."""
        if len(rows) * len(columns) > MAX_BLOCK:
            raise OutOfWork
        spend(len(rows) * len(columns), ENTRY)
        i = _positions(rows, self.shape[0])[self.rows]
        j = _positions(columns, self.shape[1])[self.columns]
        inside = (i >= 0) & (j >= 0)
        entries = np.zeros((len(rows), len(columns)), object)
        entries[i[inside], j[inside]] = self.integers[inside]
        return fmpz_mat(*entries.shape, entries.ravel().tolist())

    def touched(self, rows: Array) -> Array:
        """The columns in which these rows have an entry."""
        return np.unique(self.columns[np.isin(self.rows, rows)])

    @cached
    def whole(self) -> fmpz_mat:
        """All the integers, dense."""
        return self.block(np.arange(self.shape[0]), np.arange(self.shape[1]))

    def __matmul__(self, values: Array) -> Array:
        return scaled_product(self._times, self.scale, values)

    def _times(self, values: Array) -> Array:
        used = np.flatnonzero(~(values == 0)[self.columns])
        if len(used) * CALL > self.shape[0] * self.shape[1] * ENTRY:
            return vector(times(self.whole, self.bits, values).entries())
        spend(len(used), CALL, self.bits, _bits(values))
        sums = np.zeros(self.shape[0], object)
        np.add.at(sums, self.rows[used], self.integers[used] * values[self.columns[used]])
        return sums


def scaled_product(product: Callable[[Array], Array], scale: fmpq, values: Array) -> Array:
    """scale · product(values), for a linear map that is given either balls or integers."""
    if has_balls(values):
        factor: Any = arb(scale)
    else:
        values, denominator = over_one_denominator(values)
        factor = scale / denominator
    sums = product(values)
    spend(len(values) + len(sums), CALL)
    if isinstance(factor, fmpq):  # each entry is brought to its lowest terms
        spend(len(sums), 0, factor.height_bits(), _bits(values))
    return sums * factor


def times(matrix: Any, bits: int, values: Array) -> Any:
    """A dense matrix of integers or balls, this long, times a vector of either: one column."""
    spend(matrix.nrows() * matrix.ncols(), ENTRY, bits, _bits(values))
    if isinstance(matrix, arb_mat) or has_balls(values):
        return arb_mat(matrix) * arb_mat(len(values), 1, values.tolist())
    return matrix * fmpz_mat(len(values), 1, values.tolist())


def _bits(values: Array) -> int:
    return ctx.prec if has_balls(values) else length(values)


def _positions(chosen: Array, size: int) -> Array:
    """Each index's place among the chosen, or −1."""
    positions = np.full(size, -1)
    positions[chosen] = np.arange(len(chosen))
    return positions
