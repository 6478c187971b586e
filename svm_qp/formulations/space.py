"""The feature space of one training set: how its rows, and later new ones, become points."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix, as_matrix, by_name, column_names, read_only
from svm_qp.base.frozen import cached
from svm_qp.kernels import Embedding, Features, Function, Kernel, Linear
from svm_qp.kernels.precomputed import Stored
from svm_qp.kernels.vetting import vet_feature_map

FeatureMap = Callable[[Any], Any]
MAX_STORED = 6_000  # rows of a Gram matrix that is kept whole: 432 MB with its float32 copy


class Space:
    """X with its kernel, or with an explicit feature map under the linear kernel.

    `declared` are the points as the user stated them. `solved` are those that a solve uses: the
    same up to rounding and, if `centre`, a shift of explicit points, which moves only b.
    """

    def __init__(
        self,
        X: Any,
        kernel: Any,
        feature_map: FeatureMap | None = None,
        weights: Callable[[int], Array] | None = None,
        *,
        centre: bool = True,
    ) -> None:
        if feature_map is not None and not callable(feature_map):
            raise ValueError(f"feature_map must be a function of X, not {feature_map!r}.")
        self.names, self.X = column_names(X), as_matrix(X)
        self.n, self.width = self.X.shape
        self.kernel = as_kernel(kernel, self.X, weights).trained_on(self.X, X)
        self.feature_map = feature_map
        self.declared: Any = self.kernel.embed(vetted_features(self.X, feature_map))
        self._map, self._centre = feature_map, centre
        if self.kernel.prefers_feature_map(self.X):
            self._map = self.kernel.feature_map

    @property
    def linear(self) -> bool:
        """Whether w is a vector that the user can make sense of."""
        return isinstance(self.declared, Features)

    @cached
    def solved(self) -> Any:
        """The points, conditioned."""
        points = self.declared
        if self._map is not self.feature_map:
            points = Linear().embed(mapped(self.X, self._map))
        if not np.isfinite(points.lengths @ points.lengths):
            raise ValueError("kernel overflows on X: lower its degree or gamma, or scale X.")
        return points.centred() if self._centre and isinstance(points, Features) else points

    def explicit(self) -> "Space":
        """The same space, with the kernel's feature map in place of the kernel."""
        if self.linear:
            return self
        space = Space(self.X, Linear(), self.kernel.feature_map)
        space.names = self.names
        return space

    def stored(self) -> "Space":
        """The same space with its Gram matrix in memory, if that helps and fits.

        It can be solved on, but it can no longer embed new rows.
        """
        points = self.solved
        if isinstance(points, Features | Stored) or self.n > MAX_STORED:
            return self
        space = copy.copy(self)
        space.declared = space.solved = Stored.of(points)
        return space

    def offset(self, w: Array | None) -> float:
        """The intercept on the solved points, less the user's."""
        return 0.0 if w is None or self.solved.origin is None else float(w @ self.solved.origin)

    def offset_size(self, w: Array | None) -> float:
        """The size of the terms in `offset`."""
        shifted = w is not None and self.solved.origin is not None
        return float(np.abs(w) @ np.abs(self.solved.origin)) if w is not None and shifted else 0.0

    def like_w(self, values: Any, name: str) -> Any:
        """A Series, or a data frame's columns, in the order of w's entries."""
        if hasattr(values, "iloc") and values.shape[1:] == (1,) and len(values) == self.width > 1:
            values = values.iloc[:, 0]  # w as a column, with the names down the side
        if self.feature_map is None:
            return by_name(values, self.names, name)
        labels = tuple(values.keys()) if hasattr(values, "iloc") else ()
        if self.names and labels != self.names and set(labels) == set(self.names):
            raise ValueError(
                f"{name} is named by X's columns, but w has an entry for each feature of the "
                "feature_map. Pass an array in the order of those."
            )
        return values

    def embed(self, X: Any, points: Embedding, name: str = "X") -> Any:
        """New rows in the space of `points`. A data frame's columns are matched by name."""
        X = as_matrix(by_name(X, self.names, name), name, copy=False)
        if X.shape[1] != self.width:
            raise ValueError(f"{name} has {X.shape[1]} columns, but needs {self.width}.")
        return points.embed(mapped(X, self.feature_map if points is self.declared else self._map))


def as_kernel(kernel: Any, X: Matrix, weights: Callable[[int], Array] | None) -> Kernel:
    """A kernel from an object, a function, or a name, which gets scikit-learn's defaults."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, str):
        return Kernel.from_name(kernel, gamma=scale_gamma(X, weights and weights(X.shape[0])))
    if callable(kernel) and not isinstance(kernel, type):
        return Function(kernel)
    raise ValueError(f"kernel must be like RBF(gamma=1), a name or a function, not {kernel!r}.")


def scale_gamma(X: Matrix, weights: Array | None) -> float:
    """1 / (columns × the variance of all X's entries), counting each row by its weight."""
    return gamma_from(*moments(X, weights), X.shape[1])


def gamma_from(mean: float, spread: float, width: int) -> float:
    """gamma="scale" from the `moments`; 1 where X is constant."""
    return 1 / spread if spread > (1e-15 * mean) ** 2 * width else 1.0


def moments(X: Matrix, weights: Array | None) -> tuple[float, float]:
    """The mean of all X's entries, and a row's mean sum of squares about it."""
    n, d = X.shape
    share = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    mean = float(share @ (X @ np.ones(d))) / d
    if sp.issparse(X):
        squares = sp.csr_array(((X.data - mean) ** 2, X.indices, X.indptr), X.shape) @ np.ones(d)
        squares += (d - np.diff(X.indptr)) * mean**2
    else:
        parts = np.array_split(X, -(-X.size // 100_000))
        squares = np.concatenate([np.square(part - mean).sum(axis=1) for part in parts])
    return mean, float(share @ squares)


def vetted_features(X: Matrix, feature_map: FeatureMap | None) -> Matrix:
    """φ of the training rows, once a user's φ has proved to treat each row alone."""
    features = mapped(X, feature_map)
    if feature_map and not isinstance(getattr(feature_map, "__self__", None), Kernel):
        vet_feature_map(feature_map, X, features)
    return features


def mapped(X: Matrix, feature_map: FeatureMap | None) -> Matrix:
    """φ(X), checked."""
    if feature_map is None:
        return X
    features = as_matrix(feature_map(read_only(X)), "feature_map(X)")
    if features.shape[0] != X.shape[0]:
        raise ValueError(f"feature_map returned {features.shape[0]} rows for {X.shape[0]}.")
    return features
