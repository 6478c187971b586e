"""An SVM's solution, in both the primal and the dual view."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from svm_qp.backends import QPSolution
from svm_qp.backends.reduction import Reduction
from svm_qp.base.arrays import Array, read_only
from svm_qp.base.display import Displayed, Table, small
from svm_qp.base.frozen import Frozen, cached
from svm_qp.base.lazy import row_wise
from svm_qp.formulations import proving
from svm_qp.formulations.on_data import findings_on_data
from svm_qp.kernels import Features
from svm_qp.proofs import Proof
from svm_qp.qp import Checker, KKTReport

if TYPE_CHECKING:
    from svm_qp.analysis.leave_one_out import LeaveOneOut
    from svm_qp.formulations.formulation import Formulation


class Solution(Frozen, Displayed):
    """f(x) = wᵀφ(x) + b = Σ coefficientsᵢ K(xᵢ, x) + b, with the proof that it is optimal.

    objective: the SVM's optimal value, with the primal's sign.
    w: the weights, or `None` under a kernel that is not linear.
    alpha, coefficients: one for each row of X. For a classifier, coefficients = yα; for a
        regression both are α − α*.
    rho: ν-SVC's margin ρ, or ν-SVR's tube ε; otherwise `None`.
    kkt, stats: the checker's report, and what the backend did.
    """

    def __init__(self, formulation: "Formulation", answer: QPSolution) -> None:
        self.formulation, self.stats, self._answer = formulation, answer.stats, answer
        space, view = formulation._space, formulation._view
        vectors, n = view.vectors, space.n
        self._multipliers, self._y, w = view.read(answer.kkt.point)
        self._coefficients = vectors.collect(vectors.signs * self._multipliers) + 0.0
        if isinstance(vectors.points, Features):
            self._w: Array | None = vectors.weights(self._multipliers) if w is None else w
            self._scores, self._square = (
                vectors.points.scores(self._w)[:n],
                float(self._w @ self._w),
            )
        else:
            self._w, scores = None, np.zeros(len(vectors.points))
            scores[slice(None) if vectors.rows is None else vectors.rows] = (
                vectors.signs * answer.kkt.product
            )
            self._scores, self._square = scores[:n], float(self._coefficients @ scores)
        self.objective = answer.objective if view.width is not None else 0.0 - answer.objective
        self.w = self._w if space.linear else None
        self.b = float(self._y[0]) - space.offset(self._w) + 0.0
        self.rho = formulation._rho_sign * float(self._y[1]) if len(self._y) > 1 else None
        self.coefficients = self._coefficients[:n]
        self.alpha = formulation._alpha(self.coefficients) + 0.0
        with np.errstate(all="ignore"):
            findings = *answer.kkt.findings, *findings_on_data(self, answer.kkt)
        self.kkt: KKTReport = replace(answer.kkt, findings=findings)

    @property
    def status(self) -> str:
        """Either "optimal", "stationary" (not known to be convex) or "not_converged"."""
        return self._answer.status if self.kkt.ok else "not_converged"

    @property
    def kkt_before_polish(self) -> KKTReport:
        """The report on the backend's own point."""
        return self._answer.kkt_before_polish

    @cached
    def decision_values(self) -> Array:
        """f(xᵢ) on the training rows."""
        return read_only(self._scores + self._y[0])

    @cached
    def slack(self) -> Array:
        """ξ: how far each row falls short of its margin. Zero for a row of weight zero."""
        shortfall, prices, _ = self.formulation._loss(self.decision_values, self.b, self.rho or 0.0)
        slack = np.maximum(shortfall, 0) * ((prices > 0) & np.isfinite(prices))
        if self._answer.on_bounds:  # a row below its cap has none, beyond rounding or `tol`
            slack[(slack < max(1e-12, self.kkt.floor)) & ~self._sets[1]] = 0
        return read_only(slack)

    @property
    def w_norm(self) -> float:
        """‖w‖, under any kernel."""
        return float(np.sqrt(max(self._square, 0)))

    @property
    def margin_width(self) -> float:
        """2/‖w‖, with ν-SVC's ρ or a regression's ε in place of 1; infinite if w = 0."""
        half = self.formulation._half_width(self)
        return 2 * half / self.w_norm if self.w_norm else np.inf

    @property
    def support(self) -> Array:
        """The rows whose multiplier is not zero."""
        return np.flatnonzero(self._sets[0])

    @property
    def free_support(self) -> Array:
        """The support vectors below their cap, which lie on the margin."""
        return np.flatnonzero(self._sets[0] & ~self._sets[1])

    @property
    def bounded_support(self) -> Array:
        """The support vectors at their cap, which lie on or inside the margin."""
        return np.flatnonzero(self._sets[1])

    @cached
    def b_interval(self) -> tuple[float, float]:
        """Every optimal intercept. It is one point if a support vector is free; b is its middle."""
        if len(self.free_support) and len(self._y) == 1:
            return self.b, self.b
        view, point = Reduction(Checker(self._answer.qp, 1.0)), self._answer.kkt.point
        low, high = view.intercepts(view.state(point, view.active(point, self._answer.on_bounds)))
        offset = self.formulation._space.offset(self._w)
        ends = float(low[0]) - offset, float(high[0]) - offset
        return ends if ends[0] < ends[1] else (self.b, self.b)

    @property
    def lagrangian(self) -> float:
        """L = ½‖w‖² + ΣCᵢξᵢ − Σαᵢ[yᵢf(xᵢ) − 1 + ξᵢ] − Σβᵢξᵢ. With β = C − α, ξ cancels."""
        view = self.formulation._view
        margins = self._answer.kkt.product if self._w is None else view.vectors.margins(self._w)
        surplus = view.surplus(self._y, margins)
        return float(self._square / 2 + self._y @ view.total - self._multipliers @ surplus)

    @cached
    def multipliers(self) -> dict[str, Any]:
        """The price of each constraint of `subject_to`: −∂objective/∂bound."""
        return self.formulation._prices(self._multipliers)

    @row_wise
    def decision_function(self, X: Any) -> Array:
        """f(x) for each row."""
        points = self.formulation._view.vectors.points
        rows = self.formulation._space.embed(X, points)
        scores = rows.apply(*self._expansion) if self._w is None else rows.scores(self._w)
        return np.asarray(scores + self._y[0])

    @row_wise
    def predict(self, X: Any) -> Array:
        """The user's own label for each row; f(x) for a regression; ±1 for one class."""
        return self.formulation._predict(self.decision_function(X))

    @row_wise
    def distance(self, X: Any) -> Array:
        """|f(x)|/‖w‖: each row's distance to the boundary, in feature space."""
        f = np.abs(self.decision_function(X))
        return f / self.w_norm if self.w_norm else np.full(len(f), np.inf)

    def prove(self) -> Proof:
        """Certain bounds on the optimal value and, for a rational kernel, the exact optimum."""
        return proving.prove(self.formulation, self._multipliers, self.b, self.rho)

    def leave_one_out(self) -> "LeaveOneOut":
        """Each row's decision value had it been left out of a classifier, exactly."""
        from svm_qp.analysis.leave_one_out import leave_one_out

        return leave_one_out(self)

    def to_frame(self) -> Any:
        """One row for each row of X: its target, f(x), α, ξ and role."""
        import pandas as pd

        roles = np.array(["not support", "free", "bounded"])[np.sum(self._sets, axis=0)]
        target = {"y": self.formulation.y} if hasattr(self.formulation, "y") else {}
        columns = {"f": self.decision_values, "alpha": self.alpha, "slack": self.slack}
        return pd.DataFrame({**target, **columns, "role": roles}).rename_axis("row")

    @cached
    def _sets(self) -> tuple[Array, Array]:
        """For each row, whether it is a support vector, and whether it is at its cap."""
        view, n = self.formulation._view, len(self.alpha)
        low, high = view.active(self._answer.kkt.point, self._answer.on_bounds)
        support = view.vectors.collect(~low)[:n].astype(bool) & (self.coefficients != 0)
        return support, support & view.vectors.collect(high)[:n].astype(bool)

    @cached
    def _expansion(self) -> tuple[Any, Array]:
        """The distinct support points and their coefficients."""
        distinct: Any = self.formulation._view.vectors.distinct  # type: ignore[attr-defined]
        coefficients = distinct.collect(distinct.signs * self._multipliers)
        used = np.flatnonzero(coefficients)
        return distinct.points.take(used), coefficients[used]

    def _tables(self) -> list[Table]:
        low, high = self.b_interval if self.kkt.ok else (self.b, self.b)
        free, bounded = len(self.free_support), len(self.bounded_support)
        rows = [
            ("objective", self.objective),
            *([("w", self.w)] if self.w is not None else []),
            (
                "b",
                self.b if low == high else f"{self.b:.7g}, the middle of [{low:.7g}, {high:.7g}]",
            ),
            ("margin width", self.margin_width),
            (
                "support vectors",
                f"{free + bounded:,} of {len(self.alpha):,}: {free:,} free, {bounded:,} bounded",
            ),
            *((f"price of {name}", price) for name, price in self.multipliers.items()),
            ("gap, residual", f"{small(self.kkt.gap)}, {small(self.kkt.residual)}"),
            ("backend", self.stats),
        ]
        verdict = self.kkt.verdict if self.kkt.ok else "NOT verified."
        caveat = "A KKT point only: the kernel is not known to be positive semidefinite."
        # The test of convexity can take seconds, which a repr must not.
        convex = (
            self._answer.qp.convex
            if len(self.alpha) <= 1000
            else self.formulation._view.vectors.points.is_psd
        )
        return [Table(f"{self.formulation.title}: {verdict}", rows, notes=[caveat] * (not convex))]
