"""ν-SVR."""

from typing import Any

import numpy as np

from svm_qp.base.arrays import Array, as_share
from svm_qp.formulations import wording
from svm_qp.formulations.regression import ABOVE, BELOW, Regression, both_sides
from svm_qp.kernels import Embedding
from svm_qp.proofs import Loss
from svm_qp.qp import QP, Gram


class NuSVRDual(Regression):
    """With β = α − α*: maximise yᵀβ − ½βᵀKβ subject to Σβᵢ = 0, Σ(α + α*) = νΣCᵢ, 0 ≤ α, α* ≤ Cᵢ.

    The tube's half-width ε is the multiplier of the second sum, and is the solution's `rho`. At
    most a share ν of the rows fall outside the tube.
    """

    title = "ν-SVR dual"
    mathematics = (
        r"\max_{\alpha,\,\alpha^*}\quad & \sum_i y_i \beta_i"
        r" - \tfrac12 \sum_{i,j} \beta_i \beta_j K(x_i, x_j) \\ "
        r"\text{subject to}\quad & \beta = \alpha - \alpha^*,\quad \sum_i \beta_i = 0,"
        r"\quad \sum_i (\alpha_i + \alpha_i^*) = \nu \sum_i C_i,"
        r"\quad 0 \le \alpha_i, \alpha_i^* \le C_i"
    )

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        kernel: Any = "rbf",
        C: float = 1.0,
        nu: float = 0.5,
        sample_weight: Any = None,
    ) -> None:
        self.nu = as_share(nu, "nu")
        super().__init__(X, y, kernel, C, sample_weight)

    def _declare(self, points: Embedding) -> QP:
        n = len(self.y)
        signs, rows = both_sides(np.arange(n))
        return QP(
            Gram(points, signs, rows),
            -signs * self.y[rows],
            A=[signs, np.ones(2 * n)],
            b=[0.0, self.nu * self.caps.sum()],
            lb=0.0,
            ub=self.caps[rows],
            variables=[
                wording.multipliers("alpha", n, ABOVE),
                wording.multipliers("alpha*", n, BELOW, "α*ᵢ"),
            ],
            equalities=[
                wording.total("balance", "Σ (αᵢ − α*ᵢ) = 0"),
                wording.total("nu", "Σ (αᵢ + α*ᵢ) = ν Σ Cᵢ"),
            ],
            margin_unit=self._unit,
        )

    def _multipliers(self, alpha: Array) -> Array:
        # When the tube closes to ε = 0, α and α* share what β leaves of the second sum.
        pairs = super()._multipliers(alpha)
        room = np.maximum(self.caps - np.abs(alpha), 0)
        missing = self.nu * self.caps.sum() - pairs.sum()
        if missing > 1e-9 * pairs.sum() and room.any():
            pairs += np.tile(room * min(1, missing / 2 / room.sum()), 2)
        return pairs

    def _loss(self, f: Array, b: float, rho: float) -> tuple[Array, Array, float]:
        return np.abs(self.y - f) - rho, self.caps, self.nu * self.caps.sum() * rho

    def _stated_loss(self) -> Loss:
        signs = np.outer([1.0, -1.0], np.ones(len(self.y)))
        return Loss(signs, targets=self.y, C=self.C, nu=self.nu)

    def _settings(self) -> dict[str, Any]:
        return {"C": self.C, "ν": self.nu}
