"""The sigmoid kernel."""

from dataclasses import dataclass

import numpy as np

from svm_qp.base.arrays import Array, as_number, as_positive
from svm_qp.kernels.rows import ProductKernel


@dataclass(frozen=True, kw_only=True)
class Sigmoid(ProductKernel):
    """K(x, z) = tanh(γ⟨x, z⟩ + coef0). It is not positive semidefinite in general."""

    gamma: float = 1.0
    coef0: float = 0.0

    name = "sigmoid"
    formula = r"\tanh(\gamma\, x^\top z + c_0)"

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", as_positive(self.gamma, "gamma"))
        object.__setattr__(self, "coef0", as_number(self.coef0, "coef0"))

    def transform(self, products: Array) -> None:
        """tanh(γ · products + coef0)."""
        with np.errstate(over="ignore"):  # tanh(±∞) is right
            products *= self.gamma
            products += self.coef0
        np.tanh(products, out=products)
