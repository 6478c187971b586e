"""Points whose kernel is a function of the dot products ⟨x, z⟩, dense or sparse."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix, dense, read_only, spread_rows, take_rows
from svm_qp.base.frozen import cached, constant
from svm_qp.kernels.embedding import Embedding
from svm_qp.kernels.kernel import Kernel

DENSE_ABOVE = 0.25  # the share of non-zeros from which BLAS beats a sparse loop
SPARSE_BELOW = 0.15
PANEL_DENSE_ABOVE = 0.01
SINGLE_GAMMA = 1e20  # beyond this γ, or its inverse, γ⟨x, z⟩ may leave float32's range
SAMPLE = 63  # rows that stand for the whole, in choosing a storage and an origin


class ProductKernel(Kernel):
    """A kernel g(⟨x, z⟩). A subclass needs only `transform`."""

    @abstractmethod
    def transform(self, products: Array) -> None:
        """Turn dot products into kernel values, in place."""

    @property
    def is_psd(self) -> bool:
        """Whether every Gram matrix is known to be positive semidefinite."""
        return False

    def embed(self, X: Matrix) -> "Rows":
        """The rows of a checked matrix, as points φ(xᵢ)."""
        return Rows(self, best_storage(X))


class Rows(Embedding):
    """The rows xᵢ − origin, with the kernel that acts on them."""

    def __init__(self, kernel: Any, data: Matrix, origin: Array | None = None) -> None:
        self.kernel, self.data, self.origin = kernel, read_only(data), origin
        self.sparse = not isinstance(data, np.ndarray)
        self.dtype = data.dtype
        self.is_psd = kernel.is_psd
        self.value_cost = 20 + (3 * data.nnz / max(len(self), 1) if self.sparse else data.shape[1])

    def __len__(self) -> int:
        return int(self.data.shape[0])

    def take(self, rows: Array | slice) -> Self:
        part = type(self)(self.kernel, take_rows(self.data, rows), self.origin)
        if "norms" in self.__dict__:
            part.norms = read_only(self.norms[rows])
        return part

    def embed(self, X: Matrix) -> Self:
        # New rows take the storage of ours, unless that would make a large sparse matrix dense.
        if self.sparse and X.shape[0] > 8:
            X = X if sp.issparse(X) else sp.csr_array(X)
        elif not self.sparse and X.shape[0] * X.shape[1] < 1 << 24:
            X = dense(X)
        return type(self)(self.kernel, shifted(X, self.origin), self.origin)

    @constant
    def norms(self) -> Array:
        """‖xᵢ − origin‖²."""
        data = self.data
        if not self.sparse:
            return np.einsum("ij,ij->i", data, data)
        from svm_qp.kernels import loops

        loops.sparse_norms(data.indptr, data.data, norms := np.empty(len(self), self.dtype))
        return norms

    @constant
    def diagonal(self) -> Array:
        values = self.norms.copy()
        self.kernel.transform(values)
        return values

    @constant
    def lengths(self) -> Array:
        opposite = -self.norms  # an indefinite kernel can be largest at K(x, −x)
        self.kernel.transform(opposite)
        return np.sqrt(np.maximum(np.abs(self.diagonal), np.abs(opposite)))

    @cached
    def first_copy(self) -> Array | None:
        data, n = self.data, len(self)
        direction = np.sin(np.arange(1.0, data.shape[1] + 1) ** 1.5)
        # Unlike BLAS, these two loops round equal rows alike wherever they stand.
        keys = data @ direction if self.sparse else np.einsum("ij,j->i", data, direction)
        order = np.argsort(keys)
        starts = np.flatnonzero(np.diff(keys[order], prepend=np.nan))
        if len(starts) == n:
            return None
        first = np.empty(n, np.intp)
        first[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=n))
        copies = np.flatnonzero(first != np.arange(n))
        differ = copies[(take_rows(data, copies) != take_rows(data, first[copies])).nonzero()[0]]
        first[differ] = differ  # unequal rows whose keys collided
        return first

    def coordinates(self) -> Array | None:
        try:
            return self.kernel.feature_map(self.data)
        except ValueError:  # there is no finite map; distinct Gaussian points are independent
            return None

    def single(self) -> Self:
        if not 1e-12 < self.norms.max() < 1e12 or not 1e-6 < self.lengths.max() < 1e6:
            return self
        if not 1 / SINGLE_GAMMA < getattr(self.kernel, "gamma", 1.0) < SINGLE_GAMMA:
            return self
        return type(self)(self.kernel, self.data.astype(np.float32), self.origin)

    def tile(self, rows: slice, other: Self, out: Array) -> None:
        self.products(rows, other, out)
        self.kernel.transform(out)

    def products(self, rows: slice, other: Self, out: Array) -> None:
        """Write the dot products between `rows` and all of `other` into `out`."""
        if not self.sparse:
            if other.sparse:
                out[:] = (other.data @ self.data[rows].T).T
            else:
                np.matmul(self.data[rows], other.data.T, out=out)
            return
        from svm_qp.kernels import loops

        left = self.data.indptr[rows.start : rows.stop + 1], self.data.indices, self.data.data
        right = other._transposed
        if isinstance(right, np.ndarray):
            loops.sparse_times_dense(*left, right, out)
        else:
            loops.sparse_times_sparse(*left, right.indptr, right.indices, right.data, out)

    @cached
    def _transposed(self) -> Matrix:
        if not self.sparse:
            return np.ascontiguousarray(self.data.T)
        if self.data.nnz > PANEL_DENSE_ABOVE * len(self) * self.data.shape[1]:
            return self.data.toarray(order="F").T
        return self.data.tocsc()


def sample_rows(X: Matrix) -> Matrix:
    """A few rows spread over X."""
    return X if X.shape[0] <= SAMPLE else take_rows(X, spread_rows(X.shape[0], SAMPLE))


def best_storage(X: Matrix, *, sparsify: bool = True) -> Matrix:
    """X as dense or CSR, whichever multiplies faster. Neither takes thrice the other's memory."""
    n, d = X.shape
    if sp.issparse(X):
        return X.toarray() if X.nnz > DENSE_ABOVE * n * d else X
    if sparsify and n > 1000 and d > 50 and np.mean(sample_rows(X) != 0) < SPARSE_BELOW:
        return sp.csr_array(X)
    return X


def middle(X: Matrix) -> Array | None:
    """An origin amid the rows, or `None` if zero will do.

    Dot products of far-off rows lose the digits that tell the rows apart. Each coordinate is a
    median, so outliers do not move it, subtracting it is exact, and sparse columns stay sparse.
    """
    sample, columns = sample_rows(X), np.arange(X.shape[1])
    if sp.issparse(X):
        filled = np.bincount(sample.indices, minlength=X.shape[1])
        columns = np.flatnonzero(filled > 0.9 * sample.shape[0])
        if not len(columns):
            return None
        sample = sample[:, columns].toarray()
    ordered, n = np.sort(sample, axis=0), len(sample)
    median, spread = ordered[n // 2], ordered[-1 - n // 10] - ordered[n // 10]
    spread = np.where(spread > 0, spread, ordered[-1] - ordered[0])
    if not (np.abs(median) > 2 * spread).any():
        return None
    origin = np.zeros(X.shape[1])
    origin[columns] = median
    return origin


def shifted(X: Matrix, origin: Array | None) -> Matrix:
    """X − origin."""
    if origin is None:
        return X
    if not sp.issparse(X):
        return X - origin
    return (
        X - sp.csr_array(np.ones((X.shape[0], 1))) @ sp.csr_array(origin[None])
    ).sorted_indices()
