"""The kernel dual."""

import math
from typing import Any

import numpy as np

from svm_qp.base.arrays import as_positive
from svm_qp.formulations import wording
from svm_qp.formulations.classification import CSVC
from svm_qp.formulations.formulation import one_margin
from svm_qp.kernels import Embedding
from svm_qp.qp import QP, Gram


class KernelDual(CSVC):
    """maximise Σαᵢ − ½ΣΣαᵢαⱼyᵢyⱼK(xᵢ, xⱼ) subject to Σαᵢyᵢ = 0 and 0 ≤ αᵢ ≤ Cᵢ.

    The QP minimises the negative. The multiplier of the equality is the intercept b, and those of
    the caps are the slacks ξ. C = ∞ is the hard margin. `kernel` is a `Kernel`, a function of two
    blocks of rows, or a name, which takes scikit-learn's default parameters.
    """

    title = "Kernel dual"
    mathematics = (
        r"\max_{\alpha}\quad & \sum_i \alpha_i"
        r" - \tfrac12 \sum_{i,j} \alpha_i \alpha_j y_i y_j K(x_i, x_j) \\ "
        r"\text{subject to}\quad & \sum_i \alpha_i y_i = 0,\quad 0 \le \alpha_i \le C_i"
    )

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        kernel: Any = "rbf",
        C: float = 1.0,
        sample_weight: Any = None,
        class_weight: Any = None,
    ) -> None:
        self.C = as_positive(C, "C", infinite=True)
        super().__init__(X, y, kernel, sample_weight, class_weight)

    def primal(self) -> Any:
        """The primal, over the kernel's explicit feature map. Only some kernels have one."""
        from svm_qp.formulations.hard_margin import HardMarginPrimal
        from svm_qp.formulations.soft_margin import SoftMarginPrimal

        kind = HardMarginPrimal if math.isinf(self.C) else SoftMarginPrimal
        return self._as(kind, _space=self._space.explicit())

    def _declare(self, points: Embedding) -> QP:
        y, n = self.signs, len(self.signs)
        return QP(
            Gram(points, y),
            np.full(n, -1.0),
            A=y,
            b=0.0,
            lb=0.0,
            ub=self.caps,
            variables=[wording.multipliers("alpha", n)],
            equalities=[wording.total()],
            margin_unit=one_margin,
        )
