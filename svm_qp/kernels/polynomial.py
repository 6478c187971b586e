"""The polynomial kernel and its explicit feature map."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from svm_qp.base.arrays import Array, Matrix, as_count, as_matrix, as_number, as_positive, dense
from svm_qp.kernels.rows import ProductKernel

MAX_MAP_ENTRIES = 200_000_000
MAX_VALUE = 1e250  # leaves room below overflow for sums of values times coefficients
FEW_FEATURES = 256  # up to here, solving on the feature map is both faster and more accurate


@dataclass(frozen=True, kw_only=True)
class Polynomial(ProductKernel):
    """K(x, z) = (γ⟨x, z⟩ + coef0)^degree. With coef0 < 0 it is, in general, indefinite."""

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 0.0

    name = "poly"
    formula = r"(\gamma\, x^\top z + c_0)^p"

    def __post_init__(self) -> None:
        object.__setattr__(self, "degree", as_count(self.degree, "degree", least=0))
        object.__setattr__(self, "gamma", as_positive(self.gamma, "gamma"))
        object.__setattr__(self, "coef0", as_number(self.coef0, "coef0"))

    @property
    def is_psd(self) -> bool:
        """True unless coef0 is negative."""
        return self.coef0 >= 0

    def transform(self, products: Array) -> None:
        """Raise to the power by multiplying, which is many times faster than `pow`."""
        from svm_qp.kernels import loops

        real = products.dtype.type  # float32 is used only on points whose values are moderate
        limit = real(self._largest_base if real is np.float64 else np.inf)
        if loops.power(
            products.reshape(-1), real(self.gamma), real(self.coef0), self.degree, limit
        ):
            raise self._overflow()

    def feature_map(self, X: Any) -> Array:
        """φ(X), with ⟨φ(x), φ(z)⟩ = K(x, z).

        With u = (√γ x, √coef0), φ has one column √(p!/∏kᵢ!) ∏uᵢ^kᵢ for each way to
        write the degree p as Σkᵢ.
        """
        if not self.is_psd:
            raise ValueError("coef0 is negative, so this kernel has no real feature map.")
        X = as_matrix(X, copy=False)
        n, width = X.shape[0], self._width(X)
        if n * width > MAX_MAP_ENTRIES or width > 1_000_000:
            raise ValueError(
                f"The feature map would be {n:,} by {width:,}; the limits are "
                f"{MAX_MAP_ENTRIES:,} entries and 1,000,000 columns. Use KernelDual."
            )
        largest = float(abs(X).max())
        if self.gamma * largest * largest + self.coef0 > self._largest_base:
            raise self._overflow()
        u = [*(math.sqrt(self.gamma) * dense(X).T.copy()), math.sqrt(self.coef0)]
        features = np.empty((width, n))
        for feature, (factor, columns) in zip(features, self.monomials(X.shape[1]), strict=True):
            feature[:] = factor
            for column in columns:
                feature *= u[column]
        return np.ascontiguousarray(features.T)

    def monomials(self, width: int) -> Iterator[tuple[float, list[int]]]:
        """Each feature's factor, and the entries of u = (√γ x, √coef0) that it multiplies."""
        for columns in combinations_with_replacement(range(width + bool(self.coef0)), self.degree):
            repeats = math.prod(map(math.factorial, Counter(columns).values()))
            yield math.sqrt(math.factorial(self.degree) / repeats), list(columns)

    def prefers_feature_map(self, X: Matrix) -> bool:
        """Yes if it is narrow: its condition number is the square root of the Gram matrix's."""
        width = self._width(X)
        return self.is_psd and width <= FEW_FEATURES and X.shape[0] * width <= MAX_MAP_ENTRIES / 10

    @property
    def _largest_base(self) -> float:
        return float(MAX_VALUE ** (1 / max(self.degree, 1)))

    def _overflow(self) -> ValueError:
        return ValueError(
            f"The kernel overflows on X: lower degree={self.degree} or gamma={self.gamma:g}, or "
            "scale X."
        )

    def _width(self, X: Matrix) -> int:
        return math.comb(X.shape[1] + bool(self.coef0) + self.degree - 1, self.degree)
