"""Solve, polish, check. Only a point that passes the checker is ever returned."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from svm_qp.backends.auto import choose, look_up
from svm_qp.backends.backend import Run
from svm_qp.backends.result import QPSolution
from svm_qp.backends.search import Search, as_point
from svm_qp.backends.source import Source
from svm_qp.base.arrays import as_positive
from svm_qp.base.budget import Budget, Progress
from svm_qp.qp import QP, Checker, Point


def solve(
    qp: QP,
    backend: Any = "auto",
    source: Source | None = None,
    /,
    *,
    tol: float = 1e-8,
    polish: bool = True,
    warm_start: QPSolution | Point | None = None,
    max_iter: int | None = None,
    time_limit: float | None = None,
    progress: bool | Callable[[Progress], None] | None = None,
) -> QPSolution:
    """The verified solution of a QP. `Formulation.solve` describes the options."""
    if not as_positive(tol, "tol") < 1:
        raise ValueError(f"tol is a relative error, and must be below 1, not {tol!r}.")
    if not isinstance(polish, bool | np.bool_):
        raise ValueError(f"polish must be True or False, not {polish!r}.")
    start = warm_start.kkt.point if isinstance(warm_start, QPSolution) else warm_start
    start = None if start is None else as_point(qp, start, "warm_start")
    budget = Budget(max_iter, time_limit, progress)
    run = Run(Checker(qp, float(tol)), polish, start, budget, source or Source())
    search = Search(qp, run)
    with closing(budget):
        for solver, reason in choose(backend, qp):
            if (solution := search.run(solver, reason)) is not None:
                return solution
            # A backend that was asked for by name is never replaced, by exact arithmetic either.
            if look_up(backend) is None and (solution := search.run_exactly()) is not None:
                return solution
            if budget.exhausted or search.is_beyond_float64:
                break
    raise search.failure()
