"""The hard-margin primal."""

import math
from typing import Any

import numpy as np

from svm_qp.formulations import wording
from svm_qp.formulations.classification import CSVC
from svm_qp.formulations.formulation import one_margin
from svm_qp.formulations.space import FeatureMap
from svm_qp.formulations.wolfe_dual import WolfeDual
from svm_qp.kernels import Features, Linear
from svm_qp.qp import QP, Margins
from svm_qp.qp.operators import Diagonal


class HardMarginPrimal(CSVC):
    """minimise ½‖w‖² subject to yᵢ(wᵀφ(xᵢ) + b) ≥ 1.

    The variables are (w, b). Weights matter only where they are zero, which leaves a row out.
    On data that no plane separates, `solve` raises `NotSeparableError`.
    """

    title = "Hard-margin primal"
    mathematics = (
        r"\min_{w,\,b}\quad & \tfrac12 \lVert w \rVert^2 \\ "
        r"\text{subject to}\quad & y_i \left(w^\top \varphi(x_i) + b\right) \ge 1"
    )

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        class_weight: Any = None,
        feature_map: FeatureMap | None = None,
    ) -> None:
        super().__init__(X, y, Linear(), sample_weight, class_weight, feature_map)
        self.C = math.inf

    def dual(self) -> WolfeDual:
        """The Wolfe dual, with C = ∞."""
        return self._as(WolfeDual)

    def _declare(self, points: Features) -> QP:
        rows = self._weighted_rows()
        y, d = self.signs if rows is None else self.signs[rows], points.width
        return QP(
            Diagonal(np.repeat([1.0, 0.0], [d, 1])),
            np.zeros(d + 1),
            G=Margins(points, y, rows, intercept=y, slacks=0),
            h=np.full(len(y), -1.0),
            variables=wording.hyperplane(d),
            inequalities=[wording.margins("margin", len(y), rows, "yᵢf(xᵢ) ≥ 1")],
            margin_unit=one_margin,
        )
