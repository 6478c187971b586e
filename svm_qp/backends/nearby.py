"""The backend behind paths and leave-one-out, which solve many nearly equal problems."""

from collections.abc import Iterator
from dataclasses import dataclass

from svm_qp.backends.auto import choose
from svm_qp.backends.backend import Candidate, Run
from svm_qp.base.threads import serial_blas
from svm_qp.native.polish import polish
from svm_qp.qp import QP


@dataclass(frozen=True)
class NearbyStart:
    """For a warm start that is a few changes of active set from the optimum: polish it first."""

    name = "auto"
    convex_only = False

    def solve(self, qp: QP, run: Run) -> Iterator[Candidate]:
        """Yield the polished start, then whatever the usual solver finds from there."""
        reduction = run.reduction
        assert reduction is not None
        with serial_blas():
            start = reduction.state(run.warm_start)
            state = polish(reduction.problem, start, run.budget, reduction.problem.free(start.beta))
        if state is not None:
            yield Candidate(reduction.point(state), "finished", on_bounds=True, polished=True)
        for solver, _ in choose("auto", qp):
            yield from solver.solve(qp, run)
