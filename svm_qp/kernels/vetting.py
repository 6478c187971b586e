"""Refusing a user's kernel function or feature map unless each value depends on its own rows alone.

Both are called on whatever blocks suit a solver or a prediction. One that looked at the rest of its
block would pose one problem to the solver, another to the checker and a third to the user.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from svm_qp.base.arrays import EPS, Array, Matrix, dense, spread_rows, take_rows
from svm_qp.base.containers import Container
from svm_qp.kernels.rows import SAMPLE, sample_rows

SINGLE_EPS = float(np.finfo(np.float32).eps)

SUMMED = 100  # eps of its terms by which a sum varies with their order, as it may on a GPU

# The relative differences between blocks that rounding explains.
MOVED = 1e-4  # float32 inside the function, as in an expanded square
MOVED_SINGLE = 3e-3  # float32 values, where the root of that square keeps only √eps

GROWTH = 1.5  # a block this much taller, wider or larger than any that was tried is tried too

ALL, FIRST, LAST, EVEN = slice(None), slice(0, 1), slice(-1, None), slice(None, None, 2)
HALF, FEW = slice(None, None, -2), slice(None, -33, -1)  # both backwards, to change the order too


class VettedKernel:
    """The user's `function`, tried on a sample of X now and later as its blocks grow."""

    def __init__(
        self, function: Callable[[Any, Any], Any], container: Container, X: Matrix
    ) -> None:
        self.function, self.container = function, container
        sample = container.holding(sample_rows(X))
        K = _finite(self._values(sample, sample))
        self._typical = float(np.median(np.abs(K).max(axis=1)))
        self._rounding = MOVED_SINGLE if _eps(K) == SINGLE_EPS else MOVED
        if self._difference(K, self._values(sample, sample)) > SUMMED * _eps(K):
            raise ValueError("kernel is random: two calls on the same rows gave different values.")
        self._try(sample, sample, K, [(FIRST, ALL), (ALL, LAST), (HALF, EVEN)])
        if self._difference(K, K.T) > self._rounding:
            raise ValueError("kernel is not symmetric: K(x, z) and K(z, x) differ on rows of X.")
        self._largest_tried: tuple[int, ...] = (*K.shape, K.size)

    def __call__(self, A: Any, B: Any) -> Array:
        """K(A, B), for rows that the container holds."""
        K = _finite(self._values(A, B))
        sizes = list(zip((*K.shape, K.size), self._largest_tried, strict=True))
        if any(size > GROWTH * tried for size, tried in sizes):
            self._try(A, B, K, [(FEW, FEW)])
            self._largest_tried = tuple(map(max, sizes))
        return K

    def _try(self, A: Any, B: Any, K: Array, parts: Iterable[tuple[slice, slice]]) -> None:
        """Raise unless these parts of K = K(A, B) are the same when computed alone."""
        take = self.container.take
        for rows, columns in parts:
            with np.errstate(all="ignore"):  # a statistic of one row may be 0 / 0
                alone = self._values(take(A, rows), take(B, columns))
            if not self._difference(K[rows, columns], alone) <= self._rounding:
                raise ValueError(
                    "kernel(A, B) gives values that depend on the other rows in A or B, by more "
                    "than rounding explains. It is called on blocks of any size and order, so "
                    "compute a mean, a variance or a width once, outside it."
                )

    def _difference(self, K: Array, other: Array) -> float:
        """The largest relative difference. Values near zero count against a typical one."""
        gaps = np.abs(K - other)
        return float((gaps / (np.abs(K) + (self._typical or 1.0))).max())

    def _values(self, A: Any, B: Any) -> Array:
        copy, shape = self.container.copy, (A.shape[0], B.shape[0])
        values = np.asarray(dense(self.function(copy(A), copy(B))), float)
        if values.shape != shape:
            raise ValueError(
                f"kernel(A, B) must return one value for each pair of rows, shape {shape}, "
                f"but returned shape {values.shape}."
            )
        return values


def vet_feature_map(feature_map: Callable[[Matrix], Any], X: Matrix, features: Matrix) -> None:
    """Raise unless some rows of X, mapped without the others, get the same `features`."""
    sample = spread_rows(X.shape[0], SAMPLE)
    for rows in sample[FIRST], sample[LAST], sample[HALF]:
        with np.errstate(all="ignore"):  # a statistic of one row may be 0 / 0
            alone = feature_map(take_rows(X, rows))
        if not _same_features(take_rows(features, rows), alone):
            raise ValueError(
                "feature_map gives a row features that depend on the other rows, or on chance, so "
                "new rows would land in another space. Fit any scaler or sampler once, outside it."
            )


def _same_features(together: Matrix, alone: Any) -> bool:
    alone = alone.tocsr() if hasattr(alone, "tocsr") else np.asarray(alone, float)
    if alone.shape != together.shape:
        return False
    used = np.union1d(together.nonzero()[1], alone.nonzero()[1])  # sparse features may be wide
    together, alone = dense(together[:, used]), dense(alone[:, used])
    sizes = np.abs(together)
    allowed = MOVED * sizes.max(axis=0) + SUMMED * _eps(together) * sizes.max(initial=0)
    return bool((np.abs(together - alone) <= allowed).all())


def _eps(values: Array) -> float:
    """The precision in which the values seem to have been computed."""
    with np.errstate(over="ignore"):
        return SINGLE_EPS if np.array_equal(values.astype(np.float32), values) else EPS


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise ValueError(
            "kernel(A, B) returned NaN or infinity. It may overflow, or divide by a statistic of "
            "the other rows in its block."
        )
    return values
