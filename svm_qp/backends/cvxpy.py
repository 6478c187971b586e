"""The cvxpy backend, with any of its installed solvers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from svm_qp.backends.backend import Candidate, Run
from svm_qp.backends.conditioning import Scaled, attempts, too_large
from svm_qp.base.budget import Budget
from svm_qp.base.errors import NonConvexError, UnsupportedError
from svm_qp.qp import QP, Point


class Dialect(NamedTuple):
    """What one solver calls its options."""

    tolerances: tuple[str, ...] = ()
    finest: float = 0.0
    iterations: str = ""
    most_iterations: int = 0
    seconds: str = ""
    fixed: tuple[tuple[str, Any], ...] = ()


DIALECTS = {
    "CLARABEL": Dialect(
        ("tol_gap_abs", "tol_gap_rel", "tol_feas"), 0, "max_iter", 200, "time_limit"
    ),
    "OSQP": Dialect(
        ("eps_abs", "eps_rel"), 1e-11, "max_iter", 50_000, "time_limit", (("polishing", False),)
    ),
    "SCS": Dialect(("eps_abs", "eps_rel"), 1e-11, "max_iters", 50_000, "time_limit_secs"),
    "HIGHS": Dialect(
        ("primal_feasibility_tolerance", "dual_feasibility_tolerance", "qp_regularization_value"),
        1e-10,
        "qp_iteration_limit",
        100_000,
        "time_limit",
    ),
    "PIQP": Dialect(
        ("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel"), 0, "max_iter", 250
    ),
    "CVXOPT": Dialect(("abstol", "reltol", "feastol"), 1e-10, "max_iters", 100),
}


@dataclass(frozen=True)
class Cvxpy:
    """One of cvxpy's solvers, by cvxpy's name for it."""

    solver: str = "CLARABEL"

    def __post_init__(self) -> None:
        if self.solver != "CLARABEL":  # that one comes with cvxpy, which is slow to import
            import cvxpy as cp

            if self.solver not in (installed := cp.installed_solvers()):
                raise ValueError(f"backend: cvxpy has {', '.join(installed)}, not {self.solver!r}.")

    @property
    def name(self) -> str:
        """The name that `backend=` knows it by."""
        return "cvxpy" if self.solver == "CLARABEL" else f"cvxpy:{self.solver}"

    def refuses(self, qp: QP) -> str | None:
        """Why this solver cannot take the QP, or `None`."""
        if self.solver in ("SCIPY", "GLPK", "GLPK_MI", "CBC", "GLOP", "PDLP"):
            return "it solves linear programs only"
        return too_large(qp, can_factor=True)

    def solve(self, qp: QP, run: Run) -> Iterator[Candidate]:
        """Yield the solver's answer under each scaling."""
        return attempts(qp, run, lambda scaled, accuracy: self._call(scaled, accuracy, run.budget))

    def _call(self, m: Scaled, accuracy: float, budget: Budget) -> Candidate:
        dialect = DIALECTS.get(self.solver, Dialect())
        options: dict[str, Any] = dict.fromkeys(dialect.tolerances, max(accuracy, dialect.finest))
        options |= dict(dialect.fixed)
        if dialect.iterations:
            options[dialect.iterations] = budget.allow(dialect.most_iterations)
        if dialect.seconds and math.isfinite(budget.time_limit):
            options[dialect.seconds] = budget.seconds_left
        problem, x, constraints = _model(m)
        budget.spend(self.name, 0)
        try:
            # These are the steps of `problem.solve`, without its warnings.
            data, chain, inverse = problem.get_problem_data(self.solver, solver_opts=options)
            result = chain.invert(chain.solve_via_data(problem, data, solver_opts=options), inverse)
        except Exception as error:  # each solver has exceptions of its own
            return Candidate(None, f"failed ({error})")
        budget.spend(self.name, int(result.attr.get("num_iters") or 0))
        if x.id not in result.primal_vars or (not result.dual_vars and constraints):
            return Candidate(None, result.status)
        duals = {name: np.ravel(result.dual_vars[c.id]) for name, c in constraints.items()}
        z_box = np.zeros(m.n)
        z_box[m.ub < np.inf] += duals.get("ub", 0.0)
        z_box[m.lb > -np.inf] -= duals.get("lb", 0.0)
        point = Point(np.ravel(result.primal_vars[x.id]), duals.get("G"), duals.get("A"), z_box)
        return Candidate(point, result.status)


def to_cvxpy(qp: QP) -> Any:
    """The QP, in its own units, as a `cvxpy.Problem`."""
    if reason := too_large(qp, can_factor=True):
        raise UnsupportedError(f'cvxpy cannot take this QP: {reason}. Use backend="auto".')
    if qp.convex is False:
        raise NonConvexError("P has a negative eigenvalue, and cvxpy models convex problems only.")
    return _model(Scaled(qp, 1.0, as_given=True))[0]


def _model(m: Scaled) -> tuple[Any, Any, dict[str, Any]]:
    import cvxpy as cp

    x = cp.Variable(m.n, name="x")
    # Convexity is settled already; cvxpy's own test is slow and rejects valid Gram matrices.
    square = (
        cp.quad_form(x, cp.psd_wrap(m.P)) if m.factor is None else cp.sum_squares(m.factor.T @ x)
    )
    lower, upper = np.flatnonzero(m.lb > -np.inf), np.flatnonzero(m.ub < np.inf)
    constraints = {}
    if len(m.h):
        constraints["G"] = m.G @ x <= m.h
    if len(m.b):
        constraints["A"] = m.A @ x == m.b
    if len(lower):
        constraints["lb"] = x[lower] >= m.lb[lower]
    if len(upper):
        constraints["ub"] = x[upper] <= m.ub[upper]
    return cp.Problem(cp.Minimize(square / 2 + m.q @ x), list(constraints.values())), x, constraints
