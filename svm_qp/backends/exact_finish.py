"""Where float64 has too few digits for an answer: get more from exact arithmetic, or refuse."""

from dataclasses import replace

import numpy as np

from svm_qp.backends.backend import Checked, Run
from svm_qp.backends.polish import SOLVED, is_cheap
from svm_qp.backends.sensitivity import NEGLIGIBLE, Errors, estimated_errors, too_few_digits
from svm_qp.backends.source import is_small
from svm_qp.base.threads import serial_blas
from svm_qp.qp import Finding
from svm_qp.qp.checker import DEFAULT_TOL


class ExactFinish:
    """One solve's single attempt at the exact optimum."""

    def __init__(self, run: Run) -> None:
        self._qp, self._run, self._tried = run.checker.qp, run, False

    def with_enough_digits(self, checked: Checked) -> Checked:
        """A point that has passed: as it is, with the digits that it lacks, or failed for them."""
        run, report, errors = self._run, checked.kkt, Errors()
        if run.reduction and self._qp.margin_unit:
            with serial_blas(), np.errstate(all="ignore"):
                errors = estimated_errors(run.reduction, report, run.tol <= SOLVED and run.polish)
        if max(*errors, report.floor) <= max(NEGLIGIBLE, run.tol) and not self._is_inexact(checked):
            return checked
        if (exact := self.attempt(checked)) is not None and exact.kkt.ok:
            return exact
        return self._with_findings(checked, errors.findings(run.tol))

    def attempt(self, near: Checked) -> Checked | None:
        """The exact optimum, rounded and checked; `None` if it is out of reach or was tried."""
        qp, run, tried, self._tried = self._qp, self._run, self._tried, True
        if tried or not run.polish or run.budget.exhausted or not is_small(qp):
            return None
        if not qp.convex or (exact := run.source.exact(qp, near.kkt.point)) is None:
            return None
        run.budget.spend("exact", 0)
        report = run.check(exact.point)
        findings = report.findings
        # What rounding keeps the checker from judging has been judged exactly. That will do for a
        # QP, but an SVM must go on to predict in float64.
        if qp.margin_unit is None:
            findings = tuple(replace(f, ok=f.ok or f.is_undecided) for f in findings)
        report = replace(report, findings=findings, objective=exact.objective)
        return self._with_findings(Checked(report, near.candidate, True), [])

    def _is_inexact(self, checked: Checked) -> bool:
        """Whether the polish fell short, or failed on a linear problem, where it seldom does."""
        run = self._run
        if checked.kkt.residual <= DEFAULT_TOL:
            return False
        is_linear = run.reduction is not None and run.reduction.problem.explicit
        return checked.was_polished or (is_linear and is_cheap(checked.candidate, run))

    def _with_findings(self, checked: Checked, more: list[Finding]) -> Checked:
        """The point with more findings, and one for an SVM whose scores have too few digits."""
        report = checked.kkt
        if self._qp.margin_unit and report.ok:
            more = [*more, *too_few_digits(report)]
        return checked._replace(kkt=replace(report, findings=(*report.findings, *more)))
