"""Fitting an `SVC` to a Dask array."""

from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.cluster import ChunkedProblem, ChunkedSolution, Chunks
from svm_qp.cluster.problem import stand_in
from svm_qp.cluster.summary import Summary, joined
from svm_qp.estimators.base import Data, Fit, Posed
from svm_qp.formulations import KernelDual
from svm_qp.kernels.rows import shifted

if TYPE_CHECKING:
    from svm_qp.estimators.classifiers import SVC


def fit_chunked(model: "SVC", X: Any, y: Any, sample_weight: Any) -> None:
    """Solve each pair of classes, then lay the model out over the summaries' support vectors."""
    chunks = Chunks(X, y, sample_weight)
    classes, _, totals = chunks.census
    codes = model._targets(classes, totals)
    present = np.flatnonzero(codes >= 0)
    kernel = chunks.trained(model._choose_kernel(chunks.width, chunks.scale_gamma))
    form, factors = (
        stand_in(KernelDual, chunks, kernel=kernel, C=model.C),
        model.class_weight_[codes],
    )
    pairs = list(combinations(range(len(present)), 2))
    solutions: list[Any] = [
        model._solve(ChunkedProblem(form, chunks, present[[*pair]], factors, None))
        for pair in pairs
    ]
    parts, coefficients = zip(*map(_support, solutions), strict=True)
    whole = joined(parts)
    labels = np.concatenate([np.take(p, s.signs > 0) for p, s in zip(pairs, parts, strict=True)])

    # A row that several pairs use is stored once. A group belongs to its own pair.
    keys = np.where(whole.keys < 0, -1 - np.arange(len(labels)), whole.keys)
    keys, first, places = np.unique(keys, return_index=True, return_inverse=True)
    rows = np.split(places, np.cumsum([len(c) for c in coefficients])[:-1])
    fits = {
        model._pair_name(*pair): Fit(at, own, s.b, s.w, s.kkt, s.stats.iterations)
        for pair, at, own, s in zip(pairs, rows, coefficients, solutions, strict=True)
    }
    model.__dict__.pop("feature_names_in_", None)
    model.__dict__.update(scaling_=None)
    model.n_features_in_, model._sparse_type, model._posed = chunks.width, None, Posed()
    data = Data(whole.take(first).X, labels[first], whole.weights[first], kernel)
    model._adopt(data, fits, numbers=np.maximum(keys, -1))
    model.shape_fit_ = chunks.X.shape


def _support(solution: ChunkedSolution) -> tuple[Summary, Array]:
    """The summary's support vectors, in the user's coordinates, and their coefficients."""
    outcome = solution._outcome
    local, origin = outcome.solution, outcome.request.origin
    part = outcome.summary.take(local.support)
    X = part.X if origin is None else shifted(part.X, -origin)
    return replace(part, X=X), local.coefficients[local.support]
