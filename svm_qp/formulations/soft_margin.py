"""The soft-margin primal."""

import math
from typing import Any

import numpy as np

from svm_qp.base.arrays import as_positive
from svm_qp.formulations import wording
from svm_qp.formulations.classification import CSVC
from svm_qp.formulations.formulation import one_margin
from svm_qp.formulations.space import FeatureMap
from svm_qp.formulations.wolfe_dual import WolfeDual
from svm_qp.kernels import Features, Linear
from svm_qp.qp import QP, Margins
from svm_qp.qp.operators import Diagonal


class SoftMarginPrimal(CSVC):
    """minimise ½‖w‖² + ΣCᵢξᵢ subject to yᵢ(wᵀφ(xᵢ) + b) ≥ 1 − ξᵢ and ξ ≥ 0.

    The variables are (w, b, ξ). Cᵢ is C times the row's sample and class weights; a row of
    weight zero has no constraint. φ is the identity, or `feature_map`, a function of the rows.
    """

    title = "Soft-margin primal"
    mathematics = (
        r"\min_{w,\,b,\,\xi}\quad & \tfrac12 \lVert w \rVert^2 + \sum_i C_i \xi_i \\ "
        r"\text{subject to}\quad & y_i \left(w^\top \varphi(x_i) + b\right) \ge 1 - \xi_i,"
        r"\quad \xi_i \ge 0"
    )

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
        if math.isinf(C):
            raise ValueError("C must be finite here. C = inf is HardMarginPrimal.")
        super().__init__(X, y, Linear(), sample_weight, class_weight, feature_map)

    def dual(self) -> WolfeDual:
        """The Wolfe dual."""
        return self._as(WolfeDual)

    def _declare(self, points: Features) -> QP:
        rows = self._weighted_rows()
        y, C = (self.signs, self.caps) if rows is None else (self.signs[rows], self.caps[rows])
        n, d = len(y), points.width
        return QP(
            Diagonal(np.repeat([1.0, 0.0], [d, 1 + n])),
            np.concatenate([np.zeros(d + 1), C]),
            G=Margins(points, y, rows, intercept=y, slacks=n),
            h=np.full(n, -1.0),
            lb=np.repeat([-np.inf, 0.0], [d + 1, n]),
            variables=[*wording.hyperplane(d), wording.slacks("slack", n, rows)],
            inequalities=[wording.margins("margin", n, rows)],
            margin_unit=one_margin,
        )
