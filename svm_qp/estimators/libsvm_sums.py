"""Decision values in LIBSVM's own order of operations, for the rows whose sign hangs on it.

On symmetric or whole-numbered data, many rows lie exactly on a boundary. Rounding then decides
their class, so a model from LIBSVM must round as `svm-predict` does.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix, dense
from svm_qp.estimators.expansion import Expansion
from svm_qp.kernels import RBF, Linear, Polynomial, Precomputed, Sigmoid

DOUBT = 1e-11  # of the size of f's terms: well above what two orders of summing can differ by


def resummed(expansion: Expansion, X: Matrix, f: Array) -> Array:
    """The decision values f of the rows X, with those near zero summed again."""
    terms, intercepts = expansion.by_pair, expansion.intercepts
    if not terms.nnz:
        return f
    sizes = np.outer(_largest_values(expansion, X), abs(terms).sum(axis=1)) + np.abs(intercepts)
    doubtful = np.abs(f) <= DOUBT * sizes
    for row in np.flatnonzero(doubtful.any(axis=1)):
        places = np.repeat(np.argsort(expansion.precedence), expansion.counts)
        order = np.argsort(places, kind="stable")
        pairs, values = np.flatnonzero(doubtful[row]), _values(expansion, X[[row]])
        f[row, pairs] = _in_turn((dense(terms[pairs]) * values)[:, order]) + intercepts[pairs]
    return f


def _largest_values(expansion: Expansion, X: Matrix) -> Array:
    """For each row, a bound on its kernel values."""
    kernel = expansion.kernel
    if isinstance(kernel, RBF | Sigmoid):
        return np.ones(X.shape[0])
    if isinstance(kernel, Precomputed):
        return np.ravel(dense(abs(X).max(axis=1)))
    products = np.sqrt(Linear().embed(X).norms) * Linear().embed(expansion.vectors).lengths.max()
    if isinstance(kernel, Polynomial):
        return (kernel.gamma * products + abs(kernel.coef0)) ** kernel.degree
    return products


def _values(expansion: Expansion, x: Matrix) -> Array:
    """K(x, each support vector), as LIBSVM's `k_function` computes it, with the C library's exp."""
    kernel: Any = expansion.kernel
    if isinstance(kernel, Precomputed):
        return dense(x)[0, expansion.support]
    vectors, x = sp.csr_array(expansion.vectors), sp.csr_array(x)
    if isinstance(kernel, RBF):
        gaps = (vectors - x[np.zeros(vectors.shape[0], np.intp)]).sorted_indices()
        squares = gaps.multiply(gaps) @ np.ones(x.shape[1])  # SciPy sums each row in turn
        return np.array([math.exp(-kernel.gamma * square) for square in squares.tolist()])
    products = _in_turn(dense(vectors[:, x.indices]) * x.data)
    if isinstance(kernel, Linear):
        return products
    bases = kernel.gamma * products + kernel.coef0
    if isinstance(kernel, Sigmoid):
        return np.array([math.tanh(base) for base in bases.tolist()])
    powers = np.ones(len(bases))
    for bit in range(kernel.degree.bit_length()):  # by repeated squaring
        bases = bases * bases if bit else bases
        powers = powers * bases if kernel.degree >> bit & 1 else powers
    return powers


def _in_turn(terms: Array) -> Array:
    """Each row's sum, from left to right. `sum` would add in pairs."""
    return terms.cumsum(axis=1)[:, -1] if terms.size else np.zeros(len(terms))
