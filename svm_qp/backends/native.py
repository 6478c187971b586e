"""The native solvers, as backends."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from svm_qp.backends.backend import Candidate, Run
from svm_qp.backends.reduction import why_irreducible
from svm_qp.base.arrays import dense
from svm_qp.base.threads import serial_blas
from svm_qp.kernels import Features
from svm_qp.native.faces import MAX_ORDER
from svm_qp.native.problem import State
from svm_qp.qp import QP, Margins
from svm_qp.qp.view import vectors_of


@dataclass(frozen=True)
class Native:
    """`smo` for any kernel, `newton` for few features, `coordinate` for wide sparse data."""

    name: str

    @property
    def convex_only(self) -> bool:
        """SMO descends to a KKT point whatever the kernel; Newton steps need convexity."""
        return self.name != "smo"

    def refuses(self, qp: QP) -> str | None:
        """Why this solver cannot take the QP, or `None`."""
        if reason := why_irreducible(qp):
            return reason
        vectors = vectors_of(qp)
        explicit = isinstance(vectors.points, Features)
        if self.name == "newton":
            order = min(len(vectors.signs), vectors.points.width if explicit else MAX_ORDER + 1)
            return (
                f"it would factor a matrix of over {MAX_ORDER:,} rows"
                if order > MAX_ORDER
                else None
            )
        if self.name == "coordinate" and not explicit:
            return "its kernel is not linear"
        A = qp.G.intercept[None] if isinstance(qp.G, Margins) else dense(qp.A.explicit())
        if len(A) == 2 or (
            len(A) == 1 and A[0, 0] and (A * vectors.signs == A[0, 0] * vectors.signs[0]).all()
        ):
            return None
        return "its equality constraint is not a plain signed sum"

    def solve(self, qp: QP, run: Run) -> Iterator[Candidate]:
        """Yield the solver's iterates that are worth checking."""
        from svm_qp.native import coordinate, newton, smo, staged  # these import Numba

        with serial_blas(), np.errstate(all="ignore"):  # an iterate that overflows fails its check
            reduction, budget = run.reduction, run.budget
            assert reduction is not None
            problem, start = reduction.problem, reduction.state(run.warm_start)
            states: Iterator[State]
            if self.name == "newton":
                extra = 10 if run.polish and run.tol < 1e-6 else 0
                states = newton.newton(problem, start, run.tol, budget, extra)
            else:
                descend = smo.descend if self.name == "smo" else coordinate.descend
                states = staged.staged(descend, problem, start, run.tol, run.polish, budget)
            for state in states:
                verdict = "stopped" if budget.exhausted else "finished"
                yield Candidate(reduction.point(state), verdict, on_bounds=True)
