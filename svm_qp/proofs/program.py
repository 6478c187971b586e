"""The one problem that is proved, and its KKT conditions.

    minimise f(x) = ½xᵀHx + qᵀx subject to Cx ≤ r or Cx = r, row by row, and bounds on x

Give row i the multiplier yᵢ, which is at least zero for an inequality, and write v = (x, y) and

    g = Mv + c,    M = [H Cᵀ; −C 0],    c = (q, r).

Then the KKT conditions treat variables and multipliers alike: v is within its bounds, gⱼ ≥ 0 if vⱼ
can rise, and gⱼ ≤ 0 if it can fall. If H is positive semidefinite, so is M: vᵀMv = xᵀHx.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix
from svm_qp.base.frozen import cached
from svm_qp.proofs.kernels import Given, Products, Values
from svm_qp.proofs.matrix import Exact
from svm_qp.proofs.numbers import Reading, binary, exactly, over_one_denominator, zeros
from svm_qp.proofs.work import ENTRY, spend


@dataclass(frozen=True, eq=False)
class Hessian:
    """H = VKVᵀ. Row j of V says which sum of the kernel's points variable j stands for."""

    K: Values
    V: Exact

    @classmethod
    def zero(cls, n: int) -> Self:
        """That of a linear program."""
        return cls(Products(np.zeros((1, 1)), binary), Exact.read(sp.csr_array((n, 1)), binary))

    def __matmul__(self, x: Array) -> Array:
        return self.V @ (self.K @ (self.V.T @ x))

    @property
    def scale(self) -> Any:
        """The factor that `block` leaves out."""
        return self.K.scale * self.V.scale**2

    def block(self, variables: Array, convert: Any = lambda values: values) -> Any:
        """H among some variables, over `scale`. `convert` is applied to K's part first."""
        points = self.V.touched(variables)
        V = self.V.block(variables, points)
        spend(len(variables) * len(points) * (len(variables) + len(points)), ENTRY / 20)
        return V * convert(self.K.block(points)) * V.transpose()

    @cached
    def flat(self) -> Array:
        """Marks variables whose rows of H are known to be zero."""
        curved = np.ones(self.V.shape[1], bool)
        if isinstance(self.K, Given):
            curved = np.isin(np.arange(len(curved)), self.K.matrix.rows)
        return ~np.isin(np.arange(self.V.shape[0]), self.V.rows[curved[self.V.columns]])


@dataclass(frozen=True, eq=False)
class Box:
    """lower ≤ v ≤ upper. A bound that the masks call absent is held as zero."""

    lower: Array
    upper: Array
    has_lower: Array
    has_upper: Array

    @classmethod
    def read(cls, lower: Array, upper: Array, read: Reading) -> Self:
        """From floats, with infinities for absent bounds."""
        return cls(exactly(lower, read), exactly(upper, read), lower > -np.inf, upper < np.inf)

    def with_multipliers(self, inequalities: Array) -> "Box":
        """The bounds on x, followed by those on y, given a mark for each row that is a ≤."""
        m = len(inequalities)
        return Box(
            np.append(self.lower, zeros(m)),
            np.append(self.upper, zeros(m)),
            np.append(self.has_lower, inequalities),
            np.append(self.has_upper, np.zeros(m, bool)),
        )

    def copy(self) -> "Box":
        """A box to `narrow`, before any of its cached marks is read."""
        return Box(
            self.lower.copy(), self.upper.copy(), self.has_lower.copy(), self.has_upper.copy()
        )

    def narrow(self, j: int, bound: Any, *, above: bool) -> None:
        """Bound vⱼ from above, or from below, unless it has a tighter bound there."""
        if above and not (self.has_upper[j] and self.upper[j] < bound):
            self.upper[j], self.has_upper[j] = bound, True
        if not above and not (self.has_lower[j] and self.lower[j] > bound):
            self.lower[j], self.has_lower[j] = bound, True

    def clip(self, v: Array) -> Array:
        """The nearest point inside."""
        v = np.where(self.has_lower & (v < self.lower), self.lower, v)
        return np.where(self.has_upper & (v > self.upper), self.upper, v)

    def nearer_lower(self, v: Array) -> Array:
        """Marks the entries whose nearest bound is a lower one."""
        return self.has_lower & (~self.has_upper | (2 * v <= self.lower + self.upper))

    @cached
    def closed(self) -> Array:
        """Marks the entries with both bounds."""
        return self.has_lower & self.has_upper

    @property
    def is_empty(self) -> bool:
        """Whether some lower bound is above its upper one."""
        return bool((self.closed & (self.lower > self.upper)).any())

    @cached
    def fixed(self) -> Array:
        """Marks the entries whose bounds are equal."""
        return self.closed & (self.lower == self.upper)


@dataclass(frozen=True, eq=False)
class Program:
    """H, C, c = (q, r), and the bounds on v = (x, y)."""

    H: Hessian
    C: Exact
    c: Array
    box: Box

    @property
    def n(self) -> int:
        """The length of x."""
        return self.C.shape[1]

    def __matmul__(self, v: Array) -> Array:
        """Mv."""
        x, y = v[: self.n], v[self.n :]
        return np.append(self.H @ x + self.C.T @ y, -(self.C @ x))

    def start(self, x: Array, y: Array) -> Array:
        """The v nearest to some floats that is within the bounds."""
        return self.box.clip(exactly(np.nan_to_num(np.append(x, y)), binary))

    def gradient(self, v: Array) -> Array:
        """g."""
        return self @ v + self.c

    def scaled_gradient(self, v: Array) -> tuple[Array, Any]:
        """d·g and d, the common denominator of a rational v. It spares reducing long fractions."""
        whole, denominator = over_one_denominator(v)
        return self @ whole + self.c * denominator, denominator

    def objective(self, v: Array, g: Array, c: Array) -> Any:
        """f(x), from g = Mv + c: since vᵀMv = xᵀHx, no product with H is needed."""
        return v @ (g - c) / 2 + c[: self.n] @ v[: self.n]


def combinations(vectors: Matrix, points: Array, read: Reading) -> Exact:
    """V, from float weights on the rows and each row's point. Weights on one point add up."""
    entries = sp.coo_array(vectors)
    shape = entries.shape[0], int(points.max()) + 1
    return Exact.of(shape, entries.row, points[entries.col], exactly(entries.data, read))
