"""Kernel matrices K, computed again from the rows and the parameters.

The linear and polynomial kernels and a given matrix are rational, and exact. The Gaussian is not:
its values are either balls that hold the truth, or rationals very near it.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from flint import arb, arb_mat, fmpq, fmpz_mat

from svm_qp.base.arrays import Array, Matrix, dense
from svm_qp.base.errors import NonConvexError, UnsupportedError
from svm_qp.kernels import RBF, Kernel, Linear, Polynomial, Precomputed, Sigmoid
from svm_qp.proofs.matrix import Exact, scaled_product, times
from svm_qp.proofs.numbers import Reading, binary, decimal, exactly, precision, support, vector
from svm_qp.proofs.work import CALL, ENTRY, spend

BALL_BITS = 128  # far finer than the gap between a float's two readings
ROUNDED_BITS = 256  # leaves 40 digits in a sum whose terms are 1e36 times as large
GUARD_BITS = 16  # for the few roundings in an exponent and its exponential
EXPONENTIAL = 1500.0  # nanoseconds


class Values(ABC):
    """K = `scale` times a matrix of integers of up to `bits` bits, or of balls."""

    scale: fmpq
    bits: int
    is_psd = True  # known to be, whatever the rows

    @abstractmethod
    def __matmul__(self, coefficients: Array) -> Array: ...

    @abstractmethod
    def block(self, points: Array) -> Any:
        """The integers or balls among some of the points."""


class Given(Values):
    """(K + Kᵀ)/2 for a matrix K of floats, which has the same quadratic form."""

    def __init__(self, K: Matrix, read: Reading) -> None:
        self.matrix = Exact.read(K, read)
        if (K != K.T).sum():
            self.matrix = self.matrix.symmetric()
        self.scale, self.bits = self.matrix.scale, self.matrix.bits
        self.is_psd = self.matrix.is_dominant()

    def __matmul__(self, coefficients: Array) -> Array:
        return self.matrix @ coefficients

    def block(self, points: Array) -> fmpz_mat:
        return self.matrix.block(points, points)


class Products(Values):
    """K = XXᵀ."""

    def __init__(self, X: Matrix, read: Reading) -> None:
        self.X = Exact.read(X, read)
        self.scale, self.bits = self.X.scale**2, 2 * self.X.bits

    def __matmul__(self, coefficients: Array) -> Array:
        return self.X @ (self.X.T @ coefficients)

    def block(self, points: Array) -> fmpz_mat:
        rows = self.X.block(points, self.X.touched(points))
        spend(len(points) ** 2 * rows.ncols(), 0, self.X.bits, self.X.bits)
        return rows * rows.transpose()


class Columns(Values):
    """A kernel whose columns are computed when first needed, and kept."""

    kind: Any = fmpz_mat

    def __init__(self, size: int) -> None:
        self.size = size
        self._columns: dict[int, Array] = {}
        self._batches: list[tuple[Array, Any]] = []

    @abstractmethod
    def compute(self, points: Array) -> Array:
        """The values between every point and these, row by row."""

    def __matmul__(self, coefficients: Array) -> Array:
        self._keep(support(coefficients))
        return scaled_product(self._times, self.scale, coefficients)

    def block(self, points: Array) -> Any:
        self._keep(points)
        spend(len(points) ** 2, CALL)
        return self.kind([self._columns[j][points].tolist() for j in points.tolist()])

    def _times(self, coefficients: Array) -> Array:
        total = fmpz_mat(self.size, 1)
        for points, batch in self._batches:
            total = times(batch, self.bits, coefficients[points]) + total
        return vector(total.entries())

    def _keep(self, points: Array) -> None:
        new = np.array([j for j in points.tolist() if j not in self._columns])
        if not len(new):
            return
        values = self.compute(new).reshape(self.size, -1)
        self._columns |= zip(new.tolist(), values.T, strict=True)
        while self._batches and len(self._batches[-1][0]) <= 2 * len(new):  # keeps them few
            new = np.append(self._batches.pop()[0], new)
        spend(self.size * len(new), ENTRY)
        values = np.column_stack([self._columns[j] for j in new.tolist()])
        self._batches.append((new, self.kind(*values.shape, values.ravel().tolist())))


class Powers(Columns):
    """(γ⟨x, z⟩ + coef0)^degree, which is positive semidefinite if coef0 ≥ 0."""

    def __init__(self, kernel: Polynomial, X: Matrix, read: Reading) -> None:
        super().__init__(X.shape[0])
        self.X, self.degree = Exact.read(_occupied(X), read), kernel.degree
        # With n the product of two rows' integers, γ⟨x, z⟩ + coef0 = unit · (qn + p)/q.
        unit = read(kernel.gamma) * self.X.scale**2
        self.shift = read(kernel.coef0) / unit
        self.bits = self.degree * (2 * self.X.bits + self.shift.height_bits())
        spend(1, CALL, self.bits, self.bits)
        self.scale, self.is_psd = (unit / self.shift.q) ** self.degree, kernel.coef0 >= 0

    def compute(self, points: Array) -> Array:
        count, width = self.size * len(points), self.X.shape[1]
        spend(count * width, 0, self.X.bits, self.X.bits)
        spend(count, 2 * CALL, self.bits, self.bits)
        products = self.X.whole * self.X.block(points, np.arange(width)).transpose()
        return (vector((products * self.shift.q).entries()) + self.shift.p) ** self.degree


class Gaussian(Columns):
    """exp(−γ‖x − z‖²), in balls that hold its value under any of the `readings` of each float.

    The exponent is the product of (2γx, −γ‖x‖², 1) and (z, 1, −γ‖z‖²).
    """

    kind: Any = arb_mat
    scale, bits = fmpq(1), BALL_BITS

    def __init__(
        self,
        kernel: RBF,
        X: Matrix,
        readings: Sequence[Reading] = (binary, decimal),
        origin: Array | None = None,
    ) -> None:
        super().__init__(X.shape[0])
        X = dense(X if origin is not None else _occupied(X))
        # The terms of the exponent cancel, and the bits that they lose must be there to lose.
        lost = np.log2(kernel.gamma) + 2 * np.log2(1 + np.abs(X).max())
        self.working = self.bits + max(int(lost), 0) + X.size.bit_length() + GUARD_BITS
        with precision(self.working):
            gamma = _balls(kernel.gamma, readings)[0]
            x = _balls(X, readings).reshape(X.shape) - exactly(np.median(X, axis=0), binary)
            if origin is not None:  # hold the user's rows too, which were rounded on the way here
                errors = np.spacing(np.abs(X) + np.abs(origin))
                x += vector(arb(0, error) for error in errors.ravel().tolist()).reshape(X.shape)
            squares, ones = -gamma * (x * x).sum(axis=1), np.ones(self.size, object)
            self.left = arb_mat(np.column_stack([x * (2 * gamma), squares, ones]).tolist())
            self.right = np.column_stack([x, ones, squares])

    def compute(self, points: Array) -> Array:
        count = self.size * len(points)
        spend(count * self.left.ncols(), ENTRY / 3, self.working, self.working)
        spend(count, EXPONENTIAL)
        with precision(self.working):
            exponents = self.left * arb_mat(self.right[points].T.tolist())
            values = vector(map(arb.exp, exponents.entries()))
        values.reshape(self.size, -1)[points, np.arange(len(points))] = arb(1)
        return values


class RoundedGaussian(Gaussian):
    """The Gaussian's values rounded to multiples of 2⁻²⁵⁶, on points that are all different.

    Each is off by less than two such units, so 2n more on the diagonal keep K positive definite.
    """

    kind = fmpz_mat
    scale, bits = fmpq(1, 2**ROUNDED_BITS), ROUNDED_BITS

    def compute(self, points: Array) -> Array:
        balls = super().compute(points)
        spend(len(balls), 3 * CALL)
        with precision(self.working):
            units = vector(x.mid().floor().unique_fmpz() for x in balls * arb(self.scale.q))
        grid, among = units.reshape(self.size, -1), np.arange(len(points))
        grid[points, among] += 2 * self.size
        # K(x, z) and K(z, x) are computed differently, and may round differently. Keep the first.
        grid[points] = np.where(among[:, None] < among, grid[points], grid[points].T)
        for j, column in self._columns.items():
            grid[j] = column[points]
        return units


def check_provable(kernel: Kernel) -> None:
    """Refuse a kernel whose values or convexity cannot be certain. A subclass may change both."""
    if type(kernel) is Sigmoid:
        raise NonConvexError(
            "The sigmoid kernel is not positive semidefinite, so a KKT point cannot be proved "
            "optimal."
        )
    if type(kernel) not in (Linear, Polynomial, Precomputed, RBF):
        raise UnsupportedError(
            f"The kernel {kernel!r} is Python code, whose rounding cannot be bounded. To prove the "
            "problem on its rounded values, pass their matrix with kernel=Precomputed()."
        )


def values_of(
    kernel: Kernel, X: Matrix, read: Reading, *, rounded: bool, origin: Array | None = None
) -> tuple[Values, Array]:
    """The kernel's matrix, and each row's point in it. Under the Gaussian, copies are one point."""
    check_provable(kernel)
    if isinstance(kernel, RBF):
        occupied = dense(X if origin is not None else _occupied(X)) + 0.0
        distinct, points = np.unique(occupied, axis=0, return_inverse=True)
        if rounded:
            return RoundedGaussian(kernel, distinct, [read]), points.ravel()
        return Gaussian(kernel, distinct, origin=origin), points.ravel()
    if isinstance(kernel, Polynomial):
        return Powers(kernel, X, read), np.arange(X.shape[0])
    return (Products if isinstance(kernel, Linear) else Given)(X, read), np.arange(X.shape[0])


def _occupied(X: Matrix) -> Matrix:
    """A sparse matrix without its empty columns, bar the first, so that there is one."""
    return X[:, np.union1d(X.indices, [0])] if sp.issparse(X) else X


def _balls(values: Any, readings: Sequence[Reading]) -> Array:
    first, last = exactly(values, readings[0]), exactly(values, readings[-1])
    return vector(arb(a).union(b) for a, b in zip(first, last, strict=True))
