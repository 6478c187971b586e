"""ν-SVC."""

from typing import Any

import numpy as np

from svm_qp.backends import QPSolution
from svm_qp.base.arrays import ROUNDING, TINY, Array, as_positive
from svm_qp.base.errors import NotConvergedError
from svm_qp.formulations import wording
from svm_qp.formulations.classification import Classification
from svm_qp.kernels import Embedding
from svm_qp.proofs import Loss
from svm_qp.qp import QP, Gram

NO_MARGIN = 1e-10  # ρ over the terms of a score: below this, that is why a solve fails


class NuSVCDual(Classification):
    """maximise −½ΣΣαᵢαⱼyᵢyⱼK(xᵢ, xⱼ) subject to Σαᵢyᵢ = 0, Σαᵢ = νN and 0 ≤ αᵢ ≤ weightᵢ.

    N is the total weight. It is the dual of min ½‖w‖² − νNρ + Σ weightᵢ ξᵢ subject to
    yᵢf(xᵢ) ≥ ρ − ξᵢ. At most a share ν of the rows fall inside the margin, and at least that share
    are support vectors. f/ρ is the soft-margin solution for C = 1/ρ.
    """

    title = "ν-SVC dual"
    mathematics = (
        r"\max_{\alpha}\quad & -\tfrac12 \sum_{i,j} \alpha_i \alpha_j y_i y_j K(x_i, x_j) \\ "
        r"\text{subject to}\quad & \sum_i \alpha_i y_i = 0,\quad \sum_i \alpha_i = \nu N,"
        r"\quad 0 \le \alpha_i \le \mathrm{weight}_i"
    )
    _rho_sign = -1.0

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        kernel: Any = "rbf",
        nu: float = 0.5,
        sample_weight: Any = None,
        class_weight: Any = None,
    ) -> None:
        self.nu = as_positive(nu, "nu")
        super().__init__(X, y, kernel, sample_weight, class_weight)
        totals = np.bincount(self.signs > 0, self.sample_weight)
        if nu > (most := 2 * totals.min() / totals.sum()) * (1 + 1e-15):
            raise ValueError(
                f"The specified nu is infeasible: nu={nu:g}, but it must lie in (0, {most:.6g}], "
                "where the end is twice the smaller class's share of the weight."
            )

    def _declare(self, points: Embedding) -> QP:
        y, n = self.signs, len(self.signs)
        return QP(
            Gram(points, y),
            np.zeros(n),
            A=[y, np.ones(n)],
            b=[0.0, self.nu * self.sample_weight.sum()],
            lb=0.0,
            ub=self.sample_weight,
            variables=[wording.multipliers("alpha", n, "yᵢf(xᵢ) ≥ ρ − ξᵢ")],
            equalities=[wording.total(), wording.total("nu", "Σ αᵢ = νN")],
            margin_unit=_rho,
        )

    def _solve(self, backend: Any, options: dict[str, Any]) -> QPSolution:
        """The optimum, unless it has no margin: then f/ρ would be rounding noise, scaled up."""
        view = self._view
        try:
            answer = super()._solve(backend, options)
            if abs(answer.objective) > (ROUNDING * (view.vectors.lengths @ np.abs(answer.x))) ** 2:
                return answer
        except NotConvergedError as error:
            answer = error.solution
            if not 0 < view.margin(answer.y) < NO_MARGIN * view.reach(answer.x):
                raise
        raise NotConvergedError(
            f"nu={self.nu:g} is too small for classes that overlap this much: the optimum is "
            "w = 0 with no margin, to within rounding. Raise nu.",
            answer,
        )

    def _loss(self, f: Array, b: float, rho: float) -> tuple[Array, Array, float]:
        return rho - self.signs * f, self.sample_weight, -self.nu * self.sample_weight.sum() * rho

    def _stated_loss(self) -> Loss:
        return Loss(self.signs[None], nu=self.nu)

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"ν": self.nu}


def _rho(y: Array) -> float:
    return abs(float(y[1])) + TINY**0.5
