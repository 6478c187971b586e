"""The linear kernel, and points whose coordinates are explicit."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svm_qp.base.arrays import Array, Matrix, as_matrix, count
from svm_qp.base.frozen import constant
from svm_qp.kernels.rows import ProductKernel, Rows, best_storage, middle, shifted


@dataclass(frozen=True)
class Linear(ProductKernel):
    """K(x, z) = ⟨x, z⟩."""

    name = "linear"
    formula = r"x^\top z"
    is_psd = True

    def transform(self, products: Array) -> None:
        """The products are the kernel values already."""

    def feature_map(self, X: Any) -> Array:
        """φ(X) = X."""
        return as_matrix(X)

    def embed(self, X: Matrix) -> "Features":
        """The rows themselves."""
        return Features(self, best_storage(X, sparsify=False))


class Features(Rows):
    """Explicit points, so that K = XXᵀ and w = Xᵀβ is a vector we can hold."""

    @property
    def width(self) -> int:
        """The number of coordinates."""
        return int(self.data.shape[1])

    @constant
    def lengths(self) -> Array:
        return np.sqrt(self.norms)

    def centred(self) -> Self:
        """The points about an origin amid them. This moves only the intercept of an SVM."""
        origin = middle(self.data)
        return (
            self if origin is None else type(self)(self.kernel, shifted(self.data, origin), origin)
        )

    def scores(self, w: Array) -> Array:
        """Xw."""
        return self.data @ w

    def combine(self, coefficients: Array) -> Array:
        """Xᵀβ."""
        small_or_full = not self.sparse and (
            self.data.size < 200_000 or count(coefficients != 0) > len(self) / 4
        )
        if small_or_full or coefficients.ndim > 1:
            return self.data.T @ coefficients
        return self._sum_rows(coefficients, sizes=False)

    def apply(self, other: Self, coefficients: Array) -> Array:
        w = other.combine(coefficients.astype(self.dtype, copy=False))
        return self.scores(w).astype(float, copy=False)

    def self_apply(self, coefficients: Array, rows: Array | None = None) -> Array:
        return (self if rows is None else self.take(rows)).scores(self.combine(coefficients))

    def scores_size(self, w: Array) -> Array:
        """|X||w|, or a cheaper bound on it while that is too small to matter to rounding."""
        bound = self.lengths * np.linalg.norm(w)
        return bound if bound.max() < 1e3 else abs(self.data) @ np.abs(w)

    def combine_size(self, coefficients: Array) -> Array:
        """|X|ᵀ|β|."""
        if not self.sparse and self.data.size < 200_000:
            return np.abs(coefficients) @ np.abs(self.data)
        return self._sum_rows(coefficients, sizes=True)

    def _sum_rows(self, weights: Array, *, sizes: bool) -> Array:
        from svm_qp.kernels import loops

        X, out = self.data, np.zeros(self.width, self.dtype)
        if self.sparse:
            loops.sum_sparse_rows(X.indptr, X.indices, X.data, weights, sizes, out)
        else:
            loops.sum_dense_rows(X, weights, sizes, out)
        return out
