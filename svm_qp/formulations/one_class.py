"""The one-class SVM."""

from dataclasses import replace
from typing import Any

import numpy as np

from svm_qp.base.arrays import ROUNDING, Array, as_share, as_weights, typical
from svm_qp.base.frozen import cached
from svm_qp.formulations import wording
from svm_qp.formulations.formulation import FixedMargin, Formulation
from svm_qp.formulations.solution import Solution
from svm_qp.formulations.space import Space
from svm_qp.kernels import Embedding, Features
from svm_qp.proofs import Loss
from svm_qp.qp import QP, Checker, Gram, Point

SUMMED_AFRESH = 16 * ROUNDING  # of f's terms, which may be many equal ones, added in turn
CLEARANCE = 0.25  # of the bound on rounding: more than its usual size, and well within what passes


class OneClassDual(Formulation):
    """maximise −½ΣΣαᵢαⱼK(xᵢ, xⱼ) subject to Σαᵢ = νN and 0 ≤ αᵢ ≤ weightᵢ.

    N is the total weight. f(x) = ΣαᵢK(xᵢ, x) + b is the plane that parts the rows from the origin
    by the widest margin; it is negative on at most a share ν of them, the outliers.
    """

    title = "One-class dual"
    mathematics = (
        r"\max_{\alpha}\quad & -\tfrac12 \sum_{i,j} \alpha_i \alpha_j K(x_i, x_j) \\ "
        r"\text{subject to}\quad & \sum_i \alpha_i = \nu N,"
        r"\quad 0 \le \alpha_i \le \mathrm{weight}_i"
    )

    def __init__(
        self, X: Any, *, kernel: Any = "rbf", nu: float = 0.5, sample_weight: Any = None
    ) -> None:
        self.nu = as_share(nu, "nu")
        # The origin is part of this problem, so it must stay where it is.
        self._space = Space(X, kernel, None, lambda n: as_weights(sample_weight, n), centre=False)
        self.sample_weight = as_weights(sample_weight, self._space.n)

    def _declare(self, points: Embedding) -> QP:
        n = len(points)
        return QP(
            Gram(points, np.ones(n)),
            np.zeros(n),
            A=np.ones(n),
            b=self.nu * self.sample_weight.sum(),
            lb=0.0,
            ub=self.sample_weight,
            variables=[wording.multipliers("alpha", n, "f(xᵢ) ≥ 0 − ξᵢ")],
            equalities=[wording.total("nu", "Σ αᵢ = νN")],
            margin_unit=FixedMargin(self._unit()),
        )

    def _unit(self) -> float:
        """What one typical row adds to its own score."""
        return typical(self.sample_weight * self._space.solved.lengths**2)

    @cached
    def boundary_width(self) -> float:
        """How far below zero a row on the boundary may come out, when its f is summed afresh."""
        if isinstance(self._space.solved, Features):  # through w, it is summed as it was checked
            return 0.0
        total = self.nu * float(self.sample_weight.sum())
        return SUMMED_AFRESH * total * typical(self._space.solved.lengths) ** 2

    def _amended(self, point: Point, checker: Checker) -> Point:
        """The point with b raised, if need be, until f < 0 on at most a share ν of the weight.

        Otherwise the tolerance, or rounding, could put the rows on the boundary just outside it.
        """
        if point.y is None:
            return point
        P: Any = checker.qp.P
        alpha, w, weights = point.x, point.w if P.factored else None, self.sample_weight
        scores = checker.product(alpha) if w is None else P.margins(w)
        terms = np.abs(point.y) + (P.size(alpha) if w is None else P.margins_size(w))
        rounding, allowed = ROUNDING * terms, checker.qp.b[0] * (1 + ROUNDING)
        order = np.argsort(scores)
        outliers = np.searchsorted(np.cumsum(weights[order]), allowed, "right")
        if outliers == len(order):
            return point
        boundary = min(-point.y[0], scores[order[outliers]])
        inside = (scores >= boundary - rounding) & (weights > 0)
        least_b = np.max((CLEARANCE * rounding - scores)[inside])
        return replace(point, y=np.maximum(point.y, least_b))

    def _loss(self, f: Array, b: float, rho: float) -> tuple[Array, Array, float]:
        return -f, self.sample_weight, self.nu * self.sample_weight.sum() * b

    def _stated_loss(self) -> Loss:
        return Loss(np.ones((1, self._space.n)), nu=self.nu, balanced=False)

    def _predict(self, f: Array) -> Array:
        return np.where(f >= -self.boundary_width, 1, -1)

    def _half_width(self, solution: Solution) -> float:
        return abs(solution.b) / 2

    def _settings(self) -> dict[str, Any]:
        return {"ν": self.nu}
