"""The dual of ε-SVR."""

from typing import Any

import numpy as np

from svm_qp.base.arrays import Array, as_number
from svm_qp.formulations import wording
from svm_qp.formulations.regression import ABOVE, BELOW, Regression, both_sides
from svm_qp.formulations.solution import Solution
from svm_qp.kernels import Embedding
from svm_qp.proofs import Loss
from svm_qp.qp import QP, Gram


class EpsilonRegression(Regression):
    """A regression whose tube has the given half-width `epsilon`."""

    epsilon: float

    def _loss(self, f: Array, b: float, rho: float) -> tuple[Array, Array, float]:
        return np.abs(self.y - f) - self.epsilon, self.caps, 0.0

    def _stated_loss(self) -> Loss:
        signs = np.outer([1.0, -1.0], np.ones(len(self.y)))
        return Loss(signs, margin=-self.epsilon, targets=self.y, C=self.C)

    def _half_width(self, solution: Solution) -> float:
        return self.epsilon

    def _settings(self) -> dict[str, Any]:
        return {"C": self.C, "ε": self.epsilon}


class SVRDual(EpsilonRegression):
    """With β = α − α*: maximise yᵀβ − εΣ(αᵢ + α*ᵢ) − ½βᵀKβ subject to Σβᵢ = 0, 0 ≤ α, α* ≤ Cᵢ.

    The variables are (α, α*), and f(x) = ΣβᵢK(xᵢ, x) + b.
    """

    title = "ε-SVR dual"
    mathematics = (
        r"\max_{\alpha,\,\alpha^*}\quad & \sum_i y_i \beta_i"
        r" - \varepsilon \sum_i (\alpha_i + \alpha_i^*)"
        r" - \tfrac12 \sum_{i,j} \beta_i \beta_j K(x_i, x_j) \\ "
        r"\text{subject to}\quad & \beta = \alpha - \alpha^*,\quad \sum_i \beta_i = 0,"
        r"\quad 0 \le \alpha_i, \alpha_i^* \le C_i"
    )

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        kernel: Any = "rbf",
        C: float = 1.0,
        epsilon: float = 0.1,
        sample_weight: Any = None,
    ) -> None:
        self.epsilon = as_number(epsilon, "epsilon", least=0)
        super().__init__(X, y, kernel, C, sample_weight)

    def primal(self) -> Any:
        """The primal, over the kernel's explicit feature map. Only some kernels have one."""
        from svm_qp.formulations.svr_primal import SVRPrimal

        return self._as(SVRPrimal, _space=self._space.explicit())

    def _declare(self, points: Embedding) -> QP:
        n = len(self.y)
        signs, rows = both_sides(np.arange(n))
        return QP(
            Gram(points, signs, rows),
            self.epsilon - signs * self.y[rows],
            A=signs,
            b=0.0,
            lb=0.0,
            ub=self.caps[rows],
            variables=[
                wording.multipliers("alpha", n, ABOVE),
                wording.multipliers("alpha*", n, BELOW, "α*ᵢ"),
            ],
            equalities=[wording.total("balance", "Σ (αᵢ − α*ᵢ) = 0")],
            margin_unit=self._unit,
        )
