"""The primal of ε-SVR."""

from typing import Any

import numpy as np

from svm_qp.base.arrays import as_number
from svm_qp.formulations import wording
from svm_qp.formulations.regression import ABOVE, BELOW, both_sides
from svm_qp.formulations.space import FeatureMap
from svm_qp.formulations.svr_dual import EpsilonRegression, SVRDual
from svm_qp.kernels import Features, Linear
from svm_qp.qp import QP, Margins
from svm_qp.qp.operators import Diagonal


class SVRPrimal(EpsilonRegression):
    """minimise ½‖w‖² + ΣCᵢ(ξᵢ + ξ*ᵢ) subject to −ε − ξ*ᵢ ≤ yᵢ − f(xᵢ) ≤ ε + ξᵢ and ξ, ξ* ≥ 0.

    The variables are (w, b, ξ, ξ*), and f(x) = wᵀφ(x) + b. C = ∞ is a hard tube, with no ξ.
    """

    title = "ε-SVR primal"
    mathematics = (
        r"\min_{w,\,b,\,\xi,\,\xi^*}\quad & \tfrac12 \lVert w \rVert^2"
        r" + \sum_i C_i (\xi_i + \xi_i^*) \\ "
        r"\text{subject to}\quad & -\varepsilon - \xi_i^* \le y_i - w^\top \varphi(x_i) - b"
        r" \le \varepsilon + \xi_i,\quad \xi_i, \xi_i^* \ge 0"
    )

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        sample_weight: Any = None,
        feature_map: FeatureMap | None = None,
    ) -> None:
        self.epsilon = as_number(epsilon, "epsilon", least=0)
        super().__init__(X, y, Linear(), C, sample_weight, feature_map)

    def dual(self) -> SVRDual:
        """The dual."""
        return self._as(SVRDual)

    def _declare(self, points: Features) -> QP:
        kept = np.flatnonzero(self.sample_weight)
        (signs, rows), n, d = both_sides(kept), len(kept), points.width
        soft = n if np.isfinite(self.C) else 0  # a hard tube has no slack
        return QP(
            Diagonal(np.repeat([1.0, 0.0], [d, 1 + 2 * soft])),
            np.concatenate([np.zeros(d + 1), self.caps[rows[: 2 * soft]]]),
            G=Margins(points, signs, rows, intercept=signs, slacks=2 * soft),
            h=self.epsilon - signs * self.y[rows],
            lb=np.repeat([-np.inf, 0.0], [d + 1, 2 * soft]),
            variables=[
                *wording.hyperplane(d),
                wording.slacks("slack", soft, kept),
                wording.slacks("slack*", soft, kept),
            ],
            inequalities=[
                wording.margins("above", n, kept, ABOVE),
                wording.margins("below", n, kept, BELOW),
            ],
            margin_unit=self._unit,
        )
