"""Training data in row chunks, and passes over it. Workers keep no state, so any may be lost."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix, as_labels, as_matrix, as_weights
from svm_qp.base.frozen import cached
from svm_qp.base.lazy import is_dask
from svm_qp.formulations.space import gamma_from, moments
from svm_qp.kernels import Function, Kernel
from svm_qp.kernels.rows import sample_rows

MAX_CLASSES = 1_000


@dataclass(frozen=True, eq=False)
class Chunk:
    """One checked chunk, as a worker sees it. `start` is the number of its first row."""

    X: Matrix
    y: Array
    weights: Array
    start: int


class Chunks:
    """X, y and the sample weights as Dask arrays, all cut at the same rows."""

    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        if X.ndim != 2:
            raise ValueError(f"X must be two-dimensional, but has shape {X.shape}.")
        self.X = _sized(X).rechunk({1: -1})
        self.n, self.width = self.X.shape
        if not self.n * self.width:
            raise ValueError(f"X is empty: its shape is {self.X.shape}.")
        if sample_weight is None or isinstance(sample_weight, Real):
            weight = as_weights(sample_weight, 1)[0]
            sample_weight = da.full(self.n, weight, chunks=self.X.chunks[:1])
        self.y, self.weights = self._beside(y, "y"), self._beside(sample_weight, "sample_weight")
        self.passes = 0

    def tasks(self, function: Callable[..., Any], *arguments: Any, rows: bool = True) -> list[Any]:
        """`function(chunk, *arguments)` for each chunk, not yet run. X is read if `rows`."""
        shared = dask.delayed((function, arguments), traverse=False)  # one copy for all the tasks
        X, y, weights = (a.to_delayed(False).ravel() for a in (self.X, self.y, self.weights))
        starts = np.cumsum([0, *self.X.chunks[0]]).tolist()
        return [
            dask.delayed(_on_chunk)(shared, X[at] if rows else None, y[at], weights[at], starts[at])
            for at, size in enumerate(self.X.chunks[0])
            if size
        ]

    def each(self, function: Callable[..., Any], *arguments: Any, rows: bool = True) -> list[Any]:
        """One pass: the results of `tasks`."""
        self.passes += 1
        return list(dask.compute(*self.tasks(function, *arguments, rows=rows)))

    def per_row(self, function: Callable[..., Array], *arguments: Any) -> Any:
        """The lazy vector of which `function` gives each chunk's part."""
        parts = zip(self.tasks(function, *arguments), filter(None, self.X.chunks[0]), strict=True)
        return da.concatenate([da.from_delayed(task, (size,), float) for task, size in parts])

    @cached
    def census(self) -> tuple[Array, Array, Array]:
        """The classes and, for each, its number of rows with any weight and its total weight."""
        labels, counts, totals = map(
            np.concatenate, zip(*self.each(_count, rows=False), strict=True)
        )
        classes, codes = as_labels(labels, len(labels))
        return classes, np.bincount(codes, counts), np.bincount(codes, totals)

    @cached
    def sample(self) -> Any:
        """A few rows of the largest chunk, as the workers hold them, to try a function on."""
        largest = self.X.to_delayed(False).ravel()[np.argmax(self.X.chunks[0])]
        return dask.delayed(_sample)(largest).compute()

    def trained(self, kernel: Kernel) -> Kernel:
        """The kernel for these rows. Only a user's function needs to see any."""
        if not isinstance(kernel, Function):
            return kernel
        return kernel.trained_on(as_matrix(self.sample), self.sample)

    def scale_gamma(self) -> float:
        """gamma="scale", from one pass."""
        totals, means, spreads = np.transpose(self.each(_moments))
        mean = np.average(means, weights=totals)
        spread = np.average(spreads + self.width * (means - mean) ** 2, weights=totals)
        return gamma_from(mean, spread, self.width)

    def _beside(self, values: Any, name: str) -> Any:
        vector: Any = _sized(values) if is_dask(values) else np.array(values)
        vector = vector[:, 0] if vector.shape[1:] == (1,) else vector
        if vector.shape != (self.n,):
            raise ValueError(f"{name} has shape {vector.shape}, but X has {self.n:,} rows.")
        cuts = self.X.chunks[:1]
        return vector.rechunk(cuts) if is_dask(vector) else da.from_array(vector, cuts, name=False)


def _sized(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.size) else array


def _on_chunk(shared: tuple[Any, Any], X: Any, y: Array, weights: Array, start: int) -> Any:
    function, arguments = shared
    try:
        X = None if X is None else as_matrix(X, copy=False)
        weights = as_weights(weights, len(y)) if np.any(weights) else np.zeros(len(y))
        return function(Chunk(X, y, weights, start), *arguments)
    except ValueError as error:  # a chunk counts its rows from zero
        message = re.sub(r"(?<=at row )\d+", lambda row: str(int(row[0]) + start), str(error))
        raise ValueError(message) from None


def _sample(X: Any) -> Any:
    return type(X)(sample_rows(X.tocsr())) if sp.issparse(X) else sample_rows(X)


def _count(chunk: Chunk) -> tuple[Array, Array, Array]:
    classes, codes = as_labels(chunk.y, len(chunk.y))
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has over {MAX_CLASSES:,} classes. Is it a continuous target?")
    return classes, np.bincount(codes, chunk.weights > 0), np.bincount(codes, chunk.weights)


def _moments(chunk: Chunk) -> tuple[float, float, float]:
    total = float(chunk.weights.sum())
    return (total, *moments(chunk.X, chunk.weights)) if total else (0.0, 0.0, 0.0)
