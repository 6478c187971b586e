"""What every formulation shares: declare a QP, solve it, check anyone's answer to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from svm_qp import backends
from svm_qp.base.arrays import Array, Matrix, as_positive, as_vector, read_only
from svm_qp.base.budget import Progress
from svm_qp.base.display import Displayed, Table, cell
from svm_qp.base.errors import NotConvergedError
from svm_qp.base.frozen import Frozen, cached
from svm_qp.formulations.completion import check_partial
from svm_qp.formulations.solution import Solution
from svm_qp.formulations.source import FormulationSource
from svm_qp.formulations.space import Space
from svm_qp.kernels import Kernel
from svm_qp.qp import QP, Checker, KKTReport, Point
from svm_qp.qp.view import DualView


class Formulation(Frozen, Displayed, ABC):
    """An SVM on one data set.

    A subclass sets `_space` and `sample_weight`, and states its problem twice: as a QP in
    `_declare`, and as a loss on the data in `_loss`. Each solution must agree with both.
    """

    title: ClassVar[str]
    mathematics: ClassVar[str]  # in LaTeX
    _rho_sign: ClassVar[float] = 1.0  # ρ over the multiplier of the second sum
    _space: Space
    sample_weight: Array

    @abstractmethod
    def _declare(self, points: Any) -> QP:
        """The QP over these points."""

    @abstractmethod
    def _loss(self, f: Array, b: float, rho: float) -> tuple[Array, Array, float]:
        """Shortfalls s, prices c and a constant: the primal value is ½‖w‖² + Σcᵢ max(sᵢ, 0) + it.

        f holds the training rows' decision values, and `b` and `rho` are the solution's.
        """

    @abstractmethod
    def _predict(self, f: Array) -> Array:
        """Predictions from decision values."""

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """The parameters, for display."""

    @property
    def X(self) -> Matrix:
        """The training rows, read-only."""
        return read_only(self._space.X)

    @property
    def kernel(self) -> Kernel:
        """The kernel; `Linear()` for a primal or a Wolfe dual."""
        return self._space.kernel

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The column names, if X was a data frame."""
        return self._space.names

    @cached
    def qp(self) -> QP:
        """The QP, in the user's units. No matrix is built until `qp.matrices()`."""
        return self._declare(self._space.declared)

    @cached
    def _view(self) -> DualView:
        """The QP that is solved and checked: `qp` over the conditioned points."""
        space = self._space
        return DualView(self.qp if space.solved is space.declared else self._declare(space.solved))

    def solve(
        self,
        backend: Any = "auto",
        *,
        tol: float = 1e-8,
        polish: bool = True,
        warm_start: Solution | Array | Point | None = None,
        max_iter: int | None = None,
        time_limit: float | None = None,
        progress: bool | Callable[[Progress], None] | None = None,
    ) -> Solution:
        """The verified solution, or an exception.

        backend: "auto", "smo", "newton", "coordinate", "cvxopt", "cvxpy", "cvxpy:SOLVER", or
            an object with a method `solve(qp, run)`.
        tol: a bound on every KKT residual and on the relative duality gap.
        polish: finish on the active set, when `tol` needs it or it costs little.
        warm_start: a solution on the same rows, or its α, from which a native backend resumes.
        max_iter, time_limit: on reaching one, raise `NotConvergedError` with the best point.
        progress: `None` shows long solves in a terminal or notebook; or a bool, or a function.
        """
        start = None if warm_start is None else self._start(warm_start)
        options = {"tol": tol, "polish": polish, "warm_start": start, "progress": progress}
        try:
            answer = self._solve(
                backend, options | {"max_iter": max_iter, "time_limit": time_limit}
            )
        except NotConvergedError as error:
            error.solution = Solution(self, error.solution)
            raise
        solution = Solution(self, answer)
        if not solution.kkt.ok:
            raise NotConvergedError(
                f"The QP was solved, but on the data {solution.kkt.verdict}", solution
            )
        return solution

    def check(
        self,
        *,
        alpha: Any = None,
        w: Any = None,
        b: Any = None,
        slack: Any = None,
        tol: float = 1e-8,
    ) -> KKTReport:
        """Test anyone's numbers against the KKT conditions.

        Give `alpha`, `w` or both. Whatever is left out is filled in as favourably as it can be:
        w = Σαᵢyᵢxᵢ, the best b, ξ from the margins, and the α that best explains w.
        """
        n, space = self._space.n, self._space
        if alpha is None and w is None:
            raise ValueError("check needs alpha, w or both.")
        if w is not None and not space.linear:
            raise ValueError("w has no meaning under this kernel: pass alpha.")
        if slack is not None and self._view.width is None:
            raise ValueError("slack is not a variable of a dual: check it on .primal().")
        if alpha is not None:
            alpha = self._multipliers(as_vector(alpha, "alpha", n))
        w = (
            None
            if w is None
            else as_vector(np.ravel(space.like_w(w, "w")), "w", space.solved.width)
        )
        b = None if b is None else float(as_vector(np.ravel(b), "b", 1)[0])
        if slack is not None:
            slack = as_vector(slack, "slack", n)
        return check_partial(self, alpha, w, b, slack, as_positive(tol, "tol"))

    def _start(self, given: Solution | Array | Point) -> Point:
        """A starting point for the QP. The solvers move it into the box and onto the sums."""
        if isinstance(given, Point):
            return given
        if hasattr(given, "kkt") and not isinstance(given, Solution):
            raise ValueError(
                f"warm_start must be a Solution or its α, not a {type(given).__name__}."
            )
        view, w, y = self._view, None, np.zeros(len(self._view.A))
        alpha = given.alpha if isinstance(given, Solution) else given
        alpha = as_vector(alpha, "warm_start", self._space.n) * (self.sample_weight > 0)
        if isinstance(given, Solution):
            source = given.formulation
            if source is self:
                return given._answer.kkt.point
            if source._space is self._space:
                w, y = given._w, np.resize(given._y, len(y))
            ratio = getattr(self, "C", 1.0) / getattr(source, "C", 1.0)
            if 0 < ratio < np.inf and (
                ratio < 1 or len(given.bounded_support) > len(given.free_support) / 4
            ):
                alpha *= ratio  # rows at their cap stay at it
        return view.write(self._multipliers(alpha), y, w)

    def _with_stored_kernel(self) -> Self:
        """The same problem with its kernel matrix kept, for solving many variants of it."""
        stored: Self = self._as(type(self), _space=self._space.stored())
        return self if getattr(self, "constraints", None) else stored

    def _solve(self, backend: Any, options: dict[str, Any]) -> backends.QPSolution:
        """Solve the QP. A subclass puts its failures in its own words."""
        return backends.solve(self._view.qp, backend, FormulationSource(self), **options)

    def _amended(self, point: Point, checker: Checker) -> Point:
        """A candidate as it should be checked and returned."""
        return point

    def _multipliers(self, alpha: Array) -> Array:
        """The QP's multipliers from one α for each row of X."""
        rows = self._view.vectors.rows
        if rows is None:
            return alpha
        if len(stray := np.setdiff1d(np.flatnonzero(alpha), rows)):
            raise ValueError(f"alpha is not zero at row {stray[0]}, whose weight is zero.")
        return np.pad(alpha, (0, len(self._view.vectors.points) - len(alpha)))[rows]

    def _weighted_rows(self) -> Array | None:
        """The rows that a primal constrains; `None` if that is all of them."""
        return None if self.sample_weight.all() else np.flatnonzero(self.sample_weight)

    def _alpha(self, coefficients: Array) -> Array:
        """The user's α from each row's coefficient in f."""
        return coefficients

    def _half_width(self, solution: Solution) -> float:
        """The value of |f| on the margin."""
        return 1.0 if solution.rho is None else abs(solution.rho)

    def _prices(self, multipliers: Array) -> dict[str, Any]:
        """The prices of the user's own constraints."""
        return {}

    def _as(self, kind: Any, **changes: Any) -> Any:
        """Another formulation on the same data, which is shared and not checked again."""
        other = object.__new__(kind)
        state = {name: value for name, value in vars(self).items() if not hasattr(type(self), name)}
        vars(other).update(state | changes)
        return other

    def _tables(self) -> list[Table]:
        space, qp = self._space, self.qp
        rows = {"data": f"{space.n:,} rows × {space.width:,} columns"}
        if space.feature_map:
            rows["feature map"] = f"{space.declared.width:,} features"
        if not space.linear:
            rows["kernel"] = repr(self.kernel)
        rows |= {name: cell(value) for name, value in self._settings().items()}
        rows["QP"] = f"variables: {qp.n:,}; inequalities: {len(qp.h):,}; equalities: {len(qp.b):,}"
        return [Table(self.title, list(rows.items()))]

    def _repr_markdown_(self) -> str:
        maths = self.mathematics
        if "K(" in maths and self.kernel.formula:
            maths += rf" \\ \text{{where}}\quad & K(x, z) = {self.kernel.formula}"
        return f"{self._tables()[0].html()}\n\n$$\\begin{{aligned}}{maths}\\end{{aligned}}$$"

    _repr_html_ = None  # type: ignore[assignment]  # HTML would win over Markdown, and lose the LaTeX


def caps_of(C: float, weights: Array) -> Array:
    """Cᵢ = C · weightᵢ, which is zero for a row of weight zero even when C is infinite."""
    return np.where(weights > 0, np.inf, 0.0) if np.inf == C else C * weights


@dataclass(frozen=True)
class FixedMargin:
    """A `margin_unit` that does not depend on the multipliers."""

    size: float

    def __call__(self, _: Array) -> float:
        """The size."""
        return self.size


one_margin = FixedMargin(1.0)
