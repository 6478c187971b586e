"""What the regressions share: targets, and a pair of multipliers (αᵢ, α*ᵢ) for each row."""

from typing import Any

import numpy as np

from svm_qp.base.arrays import Array, as_positive, as_vector, as_weights
from svm_qp.formulations.formulation import FixedMargin, Formulation
from svm_qp.formulations.space import FeatureMap, Space

ABOVE, BELOW = "yᵢ − f(xᵢ) ≤ ε + ξᵢ", "f(xᵢ) − yᵢ ≤ ε + ξ*ᵢ"


class Regression(Formulation):
    """min ½‖w‖² + Σ Cᵢ max(0, |yᵢ − f(xᵢ)| − ε). Residuals count in standard deviations of y."""

    def __init__(
        self,
        X: Any,
        y: Any,
        kernel: Any,
        C: float,
        sample_weight: Any,
        feature_map: FeatureMap | None = None,
    ) -> None:
        self.C = as_positive(C, "C")
        self._space = Space(X, kernel, feature_map, lambda n: as_weights(sample_weight, n))
        self.y = as_vector(y, "y", self._space.n)
        self.sample_weight = as_weights(sample_weight, self._space.n)
        counted = self.y[self.sample_weight > 0]
        size = float(np.abs(counted).max()) or 1.0
        self._spread = max(float(counted.std()), 1e-9 * size) if np.ptp(counted) else size

    @property
    def caps(self) -> Array:
        """Cᵢ = C · weightᵢ."""
        return self.C * self.sample_weight

    @property
    def _unit(self) -> FixedMargin:
        return FixedMargin(self._spread)

    def _predict(self, f: Array) -> Array:
        return f

    def _multipliers(self, alpha: Array) -> Array:
        return np.maximum(self._view.vectors.signs * super()._multipliers(alpha), 0)


def both_sides(rows: Array) -> tuple[Array, Array]:
    """The signs and the rows of (α, α*)."""
    return np.repeat([1.0, -1.0], len(rows)), np.tile(rows, 2)
