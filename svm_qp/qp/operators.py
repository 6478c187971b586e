"""The matrices P, G and A, held as what they are made of until someone needs their entries."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix, read_only, typical
from svm_qp.base.frozen import Frozen, cached, constant
from svm_qp.kernels import Embedding, Features


class Operator(Frozen, ABC):
    """A matrix M that can multiply a vector, and say how large the terms of the product are."""

    shape: tuple[int, int]

    @abstractmethod
    def __matmul__(self, x: Array) -> Array: ...

    @abstractmethod
    def size(self, x: Array) -> Array:
        """|M||x|, or an estimate of it: the rounding in Mx is a few eps times this."""

    def transposed(self, z: Array) -> Array:
        """Mᵀz. The default suits a symmetric M."""
        return self @ z

    def transposed_size(self, z: Array) -> Array:
        """|M|ᵀ|z|."""
        return self.size(z)

    @property
    @abstractmethod
    def entries(self) -> int:
        """How many numbers `explicit` stores."""

    @abstractmethod
    def explicit(self) -> Matrix:
        """M as an array or a CSR array, whichever is natural."""

    def diagonal(self) -> Array:
        """Mᵢᵢ."""
        return self.explicit().diagonal()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.shape[0]:,} × {self.shape[1]:,})"


class Explicit(Operator):
    """A matrix given by its entries."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix, self.shape = matrix, matrix.shape

    def __matmul__(self, x: Array) -> Array:
        return self._matrix @ x

    def size(self, x: Array) -> Array:
        return abs(self._matrix) @ np.abs(x)

    def transposed(self, z: Array) -> Array:
        return np.dot(z, self._matrix) if isinstance(self._matrix, np.ndarray) else z @ self._matrix

    def transposed_size(self, z: Array) -> Array:
        return np.abs(z) @ abs(self._matrix)

    @property
    def entries(self) -> int:
        return int(self._matrix.size)

    def explicit(self) -> Matrix:
        return read_only(self._matrix)


class Diagonal(Operator):
    """diag(values)."""

    def __init__(self, values: Array) -> None:
        self._values, self.shape = read_only(values), (len(values), len(values))

    def __matmul__(self, x: Array) -> Array:
        return self._values * x

    def size(self, x: Array) -> Array:
        return np.abs(self @ x)

    @property
    def entries(self) -> int:
        return len(self._values)

    def explicit(self) -> Matrix:
        return sp.diags_array(self._values, format="csr")

    def diagonal(self) -> Array:
        return self._values


class SignedPoints(Frozen):
    """The vectors sᵢ φ(x_rowᵢ), one for each multiplier. `rows=None` means rowᵢ = i."""

    def __init__(self, points: Any, signs: Array, rows: Array | None = None) -> None:
        self.points, self.signs, self.rows = points, signs, rows

    def spread(self, values: Array) -> Array:
        """One value for each multiplier, from one for each point."""
        return values if self.rows is None else values[self.rows]

    def collect(self, values: Array) -> Array:
        """One sum for each point, from one value for each multiplier."""
        return values if self.rows is None else np.bincount(self.rows, values, len(self.points))

    def weights(self, x: Array) -> Array:
        """w = Σ xᵢ sᵢ φ(x_rowᵢ), for explicit points."""
        return self.points.combine(self.collect(self.signs * x))

    def weights_size(self, x: Array) -> Array:
        """The size of the terms in `weights`."""
        return self.points.combine_size(self.collect(np.abs(x)))

    def margins(self, w: Array) -> Array:
        """sᵢ wᵀφ(x_rowᵢ), for explicit points."""
        return self.signs * self.spread(self.points.scores(w))

    def margins_size(self, w: Array) -> Array:
        """The size of the terms in `margins`."""
        return self.spread(self.points.scores_size(w))

    def factor(self, chosen: Array | slice = slice(None)) -> Matrix:
        """The vectors, or some of them, as the rows of a matrix; for explicit points."""
        data = self.points.data[chosen if self.rows is None else self.rows[chosen]]
        return sp.diags_array(self.signs[chosen]) @ data

    @constant
    def lengths(self) -> Array:
        """The length of each vector."""
        return self.spread(self.points.lengths)

    @cached
    def typical_length(self) -> float:
        """Their median length, which no far-off row can move."""
        return typical(self.lengths)


class Gram(SignedPoints, Operator):
    """Pᵢⱼ = sᵢ sⱼ K(x_rowᵢ, x_rowⱼ): the Hessian of a dual."""

    def __init__(self, points: Embedding, signs: Array, rows: Array | None = None) -> None:
        super().__init__(points, signs, rows)
        self.shape = (len(signs), len(signs))
        self.factored = isinstance(points, Features)

    @cached
    def distinct(self) -> SignedPoints:
        """The same vectors over points without copies, so that no kernel value is found twice."""
        first = self.points.first_copy
        if first is None:
            return SignedPoints(self.points, self.signs, self.rows)
        original = first == np.arange(len(first))
        number = (np.cumsum(original) - 1)[first]
        points = self.points.take(np.flatnonzero(original))
        return SignedPoints(points, self.signs, self.spread(number))

    def __matmul__(self, x: Array) -> Array:
        if self.factored:
            return self.margins(self.weights(x))
        distinct = self.distinct
        scores = distinct.points.self_apply(distinct.collect(self.signs * x))
        return self.signs * distinct.spread(scores)

    def size(self, x: Array) -> Array:
        if self.factored:
            return self.margins_size(self.weights_size(x))
        # Errors in summing can add up; those in the kernel values are independent of each other.
        terms = self.distinct.collect(self.lengths * self.signs * x)
        values = self.points.value_error * np.linalg.norm(terms)
        return self.lengths * (self.lengths @ np.abs(x) + values) / 2

    @property
    def entries(self) -> int:
        return self.shape[0] ** 2

    def explicit(self) -> Array:
        P = (self.points if self.rows is None else self.points.take(self.rows)).gram()
        P *= self.signs
        P *= self.signs[:, None] / 2
        return P + P.T  # symmetric to the last bit

    def diagonal(self) -> Array:
        return self.spread(self.points.diagonal)


class Margins(SignedPoints, Operator):
    """The constraints of a primal in x = (w, b, ξ): row i is −sᵢ wᵀφ(x_rowᵢ) − aᵢb − ξᵢ.

    `intercept` holds the aᵢ. Only the first `slacks` rows have a ξ.
    """

    def __init__(
        self, points: Features, signs: Array, rows: Array | None, intercept: Array, slacks: int
    ) -> None:
        super().__init__(points, signs, rows)
        self.intercept, self.slacks, self.width = intercept, slacks, points.width
        self.shape = (len(signs), self.width + 1 + slacks)

    def __matmul__(self, x: Array) -> Array:
        d = self.width
        out = -x[d] * self.intercept - self.margins(x[:d])
        out[: self.slacks] -= x[d + 1 :]
        return out

    def size(self, x: Array) -> Array:
        d = self.width
        out = self.margins_size(x[:d]) + np.abs(x[d] * self.intercept)
        out[: self.slacks] += np.abs(x[d + 1 :])
        return out

    def transposed(self, z: Array) -> Array:
        return -np.concatenate([self.weights(z), [self.intercept @ z], z[: self.slacks]])

    def transposed_size(self, z: Array) -> Array:
        z = np.abs(z)
        return np.concatenate([self.weights_size(z), [abs(self.intercept) @ z], z[: self.slacks]])

    @property
    def entries(self) -> int:
        m = self.shape[0]
        return int(self.points.data.size * m / len(self.points)) + m + self.slacks

    def explicit(self) -> Matrix:
        parts = self.factor(), self.intercept[:, None], sp.eye_array(self.shape[0], self.slacks)
        return -sp.hstack([sp.csr_array(part) for part in parts], format="csr")
