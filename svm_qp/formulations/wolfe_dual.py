"""The Wolfe dual: the kernel dual of the plain dot product."""

from typing import Any

from svm_qp.base.arrays import as_positive
from svm_qp.formulations.classification import CSVC
from svm_qp.formulations.kernel_dual import KernelDual
from svm_qp.formulations.space import FeatureMap
from svm_qp.kernels import Linear


class WolfeDual(KernelDual):
    """maximise Σαᵢ − ½ΣΣαᵢαⱼyᵢyⱼ xᵢᵀxⱼ subject to Σαᵢyᵢ = 0 and 0 ≤ αᵢ ≤ Cᵢ.

    Then w = Σαᵢyᵢxᵢ. C = ∞ is the hard margin. With `feature_map`, read φ(xᵢ) for xᵢ.
    """

    title = "Wolfe dual"
    mathematics = KernelDual.mathematics.replace("K(x_i, x_j)", r"\, x_i^\top x_j")

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        C: float = 1.0,
        sample_weight: Any = None,
        class_weight: Any = None,
        feature_map: FeatureMap | None = None,
    ) -> None:
        self.C = as_positive(C, "C", infinite=True)
        CSVC.__init__(self, X, y, Linear(), sample_weight, class_weight, feature_map)
