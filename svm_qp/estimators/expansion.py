"""Decision values from support vectors in LIBSVM's layout, finding each kernel value once."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix
from svm_qp.base.frozen import cached
from svm_qp.kernels import Kernel, Linear, Precomputed
from svm_qp.kernels.precomputed import Stored

FEW_ROWS = 8


class Expansion:
    """One function Σ coefficient · K(vector, x) + intercept for each pair of classes.

    The `vectors` are grouped by class, `counts` in each. In the pair (i, j), the coefficients of
    class i are in row j − 1 and those of class j in row i. A regression is one pair with one
    group. `weights`, one row a pair, stand in for the sum where the kernel has explicit features.

    `libsvm_order` marks a model from a LIBSVM file, whose ties fall by LIBSVM's rules. It lists the
    groups in that file's order.
    """

    def __init__(
        self,
        kernel: Kernel,
        support: Array,
        vectors: Matrix,
        counts: Array,
        coefficients: Array,
        intercepts: Array,
        weights: Array | None = None,
        libsvm_order: Array | None = None,
    ) -> None:
        self.kernel, self.support, self.vectors, self.counts = kernel, support, vectors, counts
        self.coefficients, self.intercepts, self.weights = coefficients, intercepts, weights
        self.libsvm_order = libsvm_order
        if weights is None and isinstance(kernel, Linear):
            product = self.by_pair @ vectors
            self.weights = product.toarray() if sp.issparse(product) else product

    @cached
    def by_pair(self) -> Matrix:
        """The coefficients as a sparse matrix, one row for each pair."""
        if len(self.coefficients) == 1:
            return sp.csr_array(self.coefficients)
        k = len(self.counts)
        pair = np.zeros((k, k), np.intp)
        pair[np.triu_indices(k, 1)] = np.arange(len(self.intercepts))
        row, column = np.nonzero(self.coefficients)
        own = np.repeat(np.arange(k), self.counts)[column]
        entries = (pair + pair.T)[own, row + (row >= own)], column
        shape = len(self.intercepts), len(self.support)
        return sp.csr_array((self.coefficients[row, column], entries), shape=shape)

    @cached
    def precedence(self) -> Array:
        """The classes, in the order in which they win a tied vote. At f = 0 the later one wins."""
        if self.libsvm_order is not None:
            return self.libsvm_order
        return np.array([1, 0]) if len(self.counts) == 2 else np.arange(len(self.counts))

    def __call__(self, X: Matrix) -> Array:
        """The decision values, one column for each pair."""
        if self.weights is not None:
            features = X if isinstance(self.kernel, Linear) else self.kernel.feature_map(X)
            return np.asarray(features @ self.weights.T + self.intercepts)
        if not len(self.support):
            return np.tile(self.intercepts, (X.shape[0], 1))
        rows = self._points.embed(X)
        if len(self.coefficients) == 1:
            return np.asarray(
                rows.apply(self._points, self.coefficients[0])[:, None] + self.intercepts
            )
        if len(rows) <= FEW_ROWS:
            return np.asarray((self.by_pair @ rows.gram(self._points).T).T + self.intercepts)
        sums = np.stack([rows.apply(*part).T for part in self._classes])
        i, j = np.triu_indices(len(sums), 1)
        return np.asarray((sums[i, j - 1] + sums[j, i]).T + self.intercepts)

    @cached
    def _points(self) -> Any:
        if isinstance(self.kernel, Precomputed):
            return Stored(np.empty((0, 0)), self.support.astype(np.intp))
        return self.kernel.embed(self.vectors)

    @cached
    def _classes(self) -> list[tuple[Any, Array]]:
        ends = np.cumsum([0, *self.counts])
        parts = map(slice, ends, ends[1:])
        return [(self._points.take(part), self.coefficients[:, part].T.copy()) for part in parts]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not hasattr(Expansion, name)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"libsvm_order": None} | state)  # which a pickle of 0.1.0 lacks
