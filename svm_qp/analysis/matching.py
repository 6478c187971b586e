"""Which rows of the data a model's support vectors are."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import pairwise_distances_argmin

from svm_qp.base.arrays import Array, Matrix, dense
from svm_qp.estimators.base import BaseSVM, Data
from svm_qp.kernels import Linear, Precomputed
from svm_qp.kernels.rows import middle, shifted

PRINTED = 1e-5  # the relative rounding of a number in a LIBSVM model file, at worst


class UnmatchedError(ValueError):
    """The support vectors are not among the rows."""


def support_rows(model: Any, data: Data, counts: Array, coefficients: Array) -> Array:
    """The row of X behind each support vector, whose classes come in runs of `counts`.

    `support_` is only a hint: scikit-learn counts it after dropping the rows of weight zero, and a
    LIBSVM file has none.
    """
    X, hint, kept = data.X, np.asarray(model.support_), np.flatnonzero(data.weights)
    classes = data.y if hasattr(model, "classes_") else np.zeros(X.shape[0], np.intp)
    own = np.repeat(np.arange(len(counts)), counts)
    precomputed = isinstance(data.kernel, Precomputed)
    vectors = X[hint[:0]] if precomputed or not len(hint) else model.support_vectors_
    if callable(model.kernel) and not isinstance(model, BaseSVM):
        precomputed = True  # scikit-learn keeps no vectors for a kernel function either
    for numbering in (np.arange(X.shape[0]), kept)[:: 1 if isinstance(model, BaseSVM) else -1]:
        if len(hint) and not 0 <= hint.min() <= hint.max() < len(numbering):
            continue
        rows = numbering[hint]
        # scikit-learn-intelex lists two classes in another order, which the signs still tell.
        signed = len(counts) == 2 and (classes[rows] == (coefficients[0] > 0)).all()
        usable = (signed or (classes[rows] == own).all()) and data.weights[rows].all()
        if usable and (precomputed or not len(rows) or not _differ(X[rows], vectors).any()):
            return rows
    if precomputed:
        raise ValueError(
            "The model's support vectors do not fit y and sample_weight; "
            "pass those that it was fitted on."
        )

    rows = np.empty(len(own), np.intp)
    for code in range(len(counts)):
        members, mine = kept[classes[kept] == code], np.flatnonzero(own == code)
        regression = data.y is not None and not hasattr(model, "classes_")
        target = np.asarray(data.y, float) if regression else data.weights
        strength = coefficients[0] if regression else np.abs(coefficients).sum(axis=0)
        if len(mine):
            rows[mine] = members[
                _by_content(X[members], vectors[mine], target[members], strength[mine])
            ]
    return rows


def _by_content(X: Matrix, vectors: Matrix, target: Array, strength: Array) -> Array:
    """The nearest rows. Among equal rows, the optimum gives larger targets larger coefficients."""
    vectors = sp.csr_array(vectors) if sp.issparse(X) else dense(vectors)
    origin = middle(X)
    nearest = pairwise_distances_argmin(shifted(vectors, origin), shifted(X, origin))
    first = Linear().embed(X).first_copy
    first = np.arange(X.shape[0]) if first is None else first
    by_group = np.lexsort((target, first))
    starts, sizes = np.searchsorted(first[by_group], np.arange(len(first))), np.bincount(first)
    rows, group = np.empty(len(nearest), np.intp), first[nearest]
    order = np.lexsort((strength, group))
    ranks = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    spare = sizes[group[order]] - np.bincount(group)[group[order]]
    if (spare < 0).any() or _differ(X[nearest], vectors).any():
        raise UnmatchedError(
            "The model's support vectors are not all rows of X with their class in y; "
            "pass the data that it was fitted on."
        )
    rows[order] = by_group[starts[group[order]] + ranks + spare * (strength[order] > 0)]
    return rows


def _differ(A: Matrix, B: Matrix) -> Array:
    """For each row, whether A and B differ by more than printing explains."""
    A, B = sp.csr_array(A), sp.csr_array(B)
    return np.asarray((abs(A - B) > PRINTED * abs(A)).sum(axis=1)) > 0
