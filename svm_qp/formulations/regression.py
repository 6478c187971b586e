"""What the regressions share: targets, and a pair of multipliers (αᵢ, α*ᵢ) for each row."""

from typing import Any

import numpy as np

from svm_qp.backends import QPSolution
from svm_qp.base.arrays import Array, as_positive, as_vector, as_weights, median, typical
from svm_qp.base.display import cell
from svm_qp.base.errors import InfeasibleError, UnboundedError
from svm_qp.formulations.formulation import FixedMargin, Formulation, caps_of
from svm_qp.formulations.space import FeatureMap, Space

ABOVE, BELOW = "yᵢ − f(xᵢ) ≤ ε + ξᵢ", "f(xᵢ) − yᵢ ≤ ε + ξ*ᵢ"
MEDIAN_TO_DEVIATION = 1.5  # a normal distribution's standard deviation over its median deviation
LEAST_SPREAD = 1e-6  # of a peak that C lets f reach, if the other targets are its faint tails


class Regression(Formulation):
    """min ½‖w‖² + Σ Cᵢ max(0, |yᵢ − f(xᵢ)| − ε)."""

    def __init__(
        self,
        X: Any,
        y: Any,
        kernel: Any,
        C: float,
        sample_weight: Any,
        feature_map: FeatureMap | None = None,
    ) -> None:
        epsilon = getattr(self, "epsilon", None)  # only a tube of given width can be hard
        self.C = as_positive(C, "C", infinite=epsilon is not None)
        self._space = Space(X, kernel, feature_map, lambda n: as_weights(sample_weight, n))
        self.y = as_vector(y, "y", self._space.n)
        self.sample_weight = as_weights(sample_weight, self._space.n)
        self._spread = spread_of(self.y[self.sample_weight > 0], epsilon or 0.0, self.C)

    @property
    def caps(self) -> Array:
        """Cᵢ = C · weightᵢ."""
        return caps_of(self.C, self.sample_weight)

    def _solve(self, backend: Any, options: dict[str, Any]) -> QPSolution:
        try:
            return super()._solve(backend, options)
        except (InfeasibleError, UnboundedError) as error:
            proof, vectors = error.certificate, self._view.vectors
            weights = vectors.collect(vectors.signs * (proof.x if proof.z is None else proof.z))
            raise InfeasibleError(
                f"No f keeps every row within ε of its target, as C = inf demands: rows "
                f"{cell(np.flatnonzero(weights))} contradict each other. Raise epsilon, or use a "
                "finite C.",
                weights,
            ) from None

    @property
    def _unit(self) -> FixedMargin:
        return FixedMargin(self._spread)

    def _predict(self, f: Array) -> Array:
        return f

    def _multipliers(self, alpha: Array) -> Array:
        return np.maximum(self._view.vectors.signs * super()._multipliers(alpha), 0)


def spread_of(targets: Array, epsilon: float, C: float) -> float:
    """What counts as one margin: the targets' standard deviation, as told by their median.

    Detail finer than the tube is no part of the fit, so it is at least ε, up to their whole range.
    """
    middle = median(targets)
    deviations = np.abs(targets - middle)
    if not (widest := float(deviations.max())):
        return abs(middle) or 1.0
    robust = MEDIAN_TO_DEVIATION * typical(deviations)
    return max(robust, min(epsilon, widest), LEAST_SPREAD * min(widest, C, 1.0))


def both_sides(rows: Array) -> tuple[Array, Array]:
    """The signs and the rows of (α, α*)."""
    return np.repeat([1.0, -1.0], len(rows)), np.tile(rows, 2)
