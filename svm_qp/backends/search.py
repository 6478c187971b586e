"""One solve's search: check each candidate, as it is and polished, until one passes."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from svm_qp.backends import certificates
from svm_qp.backends.auto import name_of
from svm_qp.backends.backend import Candidate, Checked, Run
from svm_qp.backends.exact_finish import ExactFinish
from svm_qp.backends.polish import is_cheap, leaves_w_loose, polished
from svm_qp.backends.result import QPSolution, Stats
from svm_qp.base.errors import NonConvexError, NotConvergedError
from svm_qp.base.threads import serial_blas
from svm_qp.qp import QP, KKTReport, Point


class Search:
    """Runs backends on one QP, and remembers the best point that failed."""

    def __init__(self, qp: QP, run: Run) -> None:
        self._qp, self._run = qp, run
        self._finish, self._sought_certificate = ExactFinish(run), False
        self._name = self._reason = self._verdict = ""
        self._best: Checked | None = None

    def run(self, solver: Any, reason: str) -> QPSolution | None:
        """The first of the backend's points that passes. Raises if there proves to be none."""
        qp, run = self._qp, self._run
        self._name, self._reason = name_of(solver), reason
        if getattr(solver, "convex_only", True) and qp.convex is False:
            raise NonConvexError(
                f"P has a negative eigenvalue, so the QP is not convex and {self._name} cannot "
                'solve it. For an SVM, choose a positive semidefinite kernel, or backend="smo" to '
                "find a KKT point."
            )
        if run.reduction:
            certificates.raise_if_clashing(run.reduction)
        with closing(_candidates(solver, qp, run)) as candidates:
            for candidate in candidates:
                self._verdict = candidate.verdict
                for report, was_polished in _reports(candidate, run):
                    checked = Checked(report, candidate, was_polished)
                    if report.ok:
                        self._best = checked = self._finish.with_enough_digits(checked)
                        return self._solution(checked) if checked.kkt.ok else None
                    if self._best is None or report.error < self._best.kkt.error:
                        self._best = checked
                if not candidate.on_bounds:  # before it spends more attempts on the impossible
                    self._raise_if_no_optimum(candidate.point)
        self._raise_if_no_optimum(self._best.kkt.point if self._best else None)
        return None

    def run_exactly(self) -> QPSolution | None:
        """The exact optimum, if the problem is small enough to find it and it passes."""
        if (checked := self._finish.attempt(self._best or self._origin())) is None:
            return None
        self._best = checked
        return self._solution(checked) if checked.kkt.ok else None

    @property
    def is_beyond_float64(self) -> bool:
        """Whether only rounding fails the best point, which no other backend could mend."""
        return self._best is not None and all(f.is_undecided for f in self._best.kkt.failures)

    def failure(self) -> NotConvergedError:
        """The error that carries the best point, or the origin if there was none."""
        run, limit, best = self._run, self._run.budget.exhausted, self._best or self._origin()
        cause = limit or f"it could go no further (its own verdict: {self._verdict or 'none'})"
        if limit:
            advice = "Raise the limit, or pass `error.solution` as warm_start to resume."
        elif self.is_beyond_float64:
            advice = "No backend can mend that. Try a larger tol, a smaller C or standardised data."
        else:
            advice = (
                "That decides nothing about the problem. Try another backend, a larger tol, "
                "a smaller C or standardised features."
            )
        return NotConvergedError(
            f"{self._name} did not converge to tol={run.tol:g}: {cause}. "
            f"At its best point, {best.kkt.verdict} {advice}",
            self._solution(best),
        )

    def _origin(self) -> Checked:
        origin = Point(np.clip(0.0, self._qp.lb, self._qp.ub))
        return Checked(self._run.checker(origin), Candidate(origin, self._verdict), False)

    def _raise_if_no_optimum(self, hint: Point | None) -> None:
        if not self._sought_certificate and not self._run.budget.exhausted:
            self._sought_certificate = True
            certificates.raise_if_no_optimum(self._qp, self._run.reduction, hint, self._run.budget)

    def _solution(self, checked: Checked) -> QPSolution:
        report, candidate, was_polished = checked
        budget, checking = self._run.budget, self._run.checker.seconds
        stats = Stats(
            self._name, self._reason, candidate.verdict, tuple(budget.stages), budget.iterations,
            was_polished, budget.seconds - checking, checking,
        )  # fmt: skip
        assert candidate.point is not None
        on_bounds = was_polished or candidate.on_bounds
        return QPSolution(self._qp, report, stats, candidate.point, on_bounds)


def _candidates(solver: Any, qp: QP, run: Run) -> Generator[Candidate]:
    """Whatever the backend gives, as candidates of the right shape."""
    answers = solver.solve(qp, run)
    for answer in answers if isinstance(answers, Iterator | list) else [answers]:
        candidate = answer if isinstance(answer, Candidate) else Candidate(answer)
        point = candidate.point
        if point is not None:
            point = as_point(qp, point, f"The answer of {name_of(solver)}")
            parts = (part for part in vars(point).values() if part is not None)
            point = point if all(np.isfinite(part).all() for part in parts) else None
        yield replace(candidate, point=point)


def _reports(candidate: Candidate, run: Run) -> Iterator[tuple[KKTReport, bool]]:
    """The reports on a candidate as it is and as polished, the more promising first."""
    if candidate.point is None:
        return
    may_polish = run.polish and not candidate.polished and not run.budget.exhausted
    polish_first = may_polish and is_cheap(candidate, run)
    if not polish_first:
        yield run.check(candidate.point), False
    if may_polish:
        with serial_blas():
            point = polished(candidate.point, candidate.on_bounds, run)
        if point is not None:
            yield run.check(point), True
    if polish_first:
        report = run.check(candidate.point)
        if not report.ok or candidate.on_bounds or not leaves_w_loose(report, run):
            yield report, False


def as_point(qp: QP, point: Any, what: str) -> Point:
    """A copy of the point, with float vectors of the right lengths."""
    if not isinstance(point, Point):
        raise ValueError(f"{what} must be a solution or a Point, not {type(point).__name__}.")
    parts = {}
    for name, size in ("x", qp.n), ("z", len(qp.h)), ("y", len(qp.b)), ("z_box", qp.n), ("w", 0):
        if (part := getattr(point, name)) is not None:
            parts[name] = np.array(part, float).ravel()
            if name != "w" and len(parts[name]) != size:
                raise ValueError(f"{what} has {len(parts[name])} entries in {name}, not {size}.")
    return Point(**parts)
