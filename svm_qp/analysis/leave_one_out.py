"""Exact leave-one-out for a classifier.

A row with α = 0 can be removed without changing the optimum, so only the support vectors need a
new solve, and each of those starts from the full solution.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from svm_qp.analysis.plain import plain_problem, plain_state
from svm_qp.backends.nearby import NearbyStart
from svm_qp.base.arrays import Array, read_only
from svm_qp.base.display import Displayed, Table
from svm_qp.base.errors import NonConvexError
from svm_qp.base.threads import serial_blas
from svm_qp.formulations import KernelDual, Solution
from svm_qp.formulations.classification import CSVC
from svm_qp.native.problem import State
from svm_qp.native.removal import removals
from svm_qp.qp import Checker, Point


@dataclass(frozen=True, repr=False, eq=False)
class LeaveOneOut(Displayed):
    """`decision_values[i]` is f(xᵢ) under the model fitted without row i.

    The kernel and the other rows' weights stay as they are. A row that is alone in its class
    gets an infinite value, on the side of the other class.
    """

    solution: Solution
    decision_values: Array

    @property
    def errors(self) -> Array:
        """The rows that are misclassified when left out."""
        problem: Any = self.solution.formulation
        wrong = (self.decision_values > 0) != (problem.signs > 0)
        return np.flatnonzero(wrong & (problem.sample_weight > 0))

    @property
    def error_rate(self) -> float:
        """The errors' share of the total weight."""
        weights = self.solution.formulation.sample_weight
        return float(weights[self.errors].sum() / weights.sum())

    @property
    def influence(self) -> Array:
        """How much of its own margin yᵢf(xᵢ) each row owes to its own presence."""
        problem: Any = self.solution.formulation
        return np.asarray(problem.signs * (self.solution.decision_values - self.decision_values))

    def most_influential(self, count: int = 10) -> Array:
        """The rows that matter most, by `influence`."""
        order = np.argsort(-self.influence, kind="stable")[:count]
        return order[self.influence[order] > 0]

    def to_frame(self) -> Any:
        """The solution's rows, with the value when left out, the influence and whether it errs."""
        frame = self.solution.to_frame()
        return frame.assign(
            f_left_out=self.decision_values,
            influence=self.influence,
            error=frame.index.isin(self.errors),
        )

    def _tables(self) -> list[Table]:
        f, labels = self.solution.decision_values, self.solution.formulation.y  # type: ignore[attr-defined]
        rows = [
            (i, labels[i], f"{f[i]:.4g}", f"{self.decision_values[i]:.4g}")
            for i in self.most_influential(5)
        ]
        title = f"Leave-one-out: {len(self.errors):,} of {len(f):,} wrong ({self.error_rate:.2%})."
        return [Table(title, rows, ("most influential row", "class", "f", "f when left out"))]


def leave_one_out(solution: Solution) -> LeaveOneOut:
    """Re-solve without each row that could matter. Every solve is verified, to 1e-8 or better."""
    problem = solution.formulation
    if not isinstance(problem, CSVC):
        raise ValueError(f"leave_one_out needs a hard or soft margin, not a {problem.title}.")
    dual = problem._as(KernelDual)._with_stored_kernel()
    if dual.qp.convex is False:
        raise NonConvexError("The kernel is indefinite, so a refit has no single answer.")
    tol = min(solution.kkt.tol, 1e-8)
    full = dual.solve(tol=tol, warm_start=solution)
    y, weights, values = problem.signs, problem.sample_weight, np.array(full.decision_values)
    rows = full.support
    if not len(full.free_support):  # then the nearest other rows set the interval that b halves
        margins = np.where((full.alpha == 0) & (weights > 0), y * values, np.inf)
        rows = np.union1d(rows, [np.where(y == side, margins, np.inf).argmin() for side in (-1, 1)])
    rows, kept = rows[weights[rows] > 0], np.flatnonzero(weights)
    proposals: Iterable[State | None] = repeat(None)
    if not problem.constraints:
        native = plain_problem(dual, kept), plain_state(full, kept), np.searchsorted(kept, rows)
        proposals = removals(*native)
    with serial_blas():
        for row, proposal in zip(rows, proposals, strict=False):
            values[row] = _left_out(full, row, proposal, kept)
    return LeaveOneOut(solution, read_only(values))


def _left_out(full: Solution, row: int, proposal: State | None, kept: Array) -> float:
    """f(x_row) without the row: from the proposal if the checker passes it, else from a solve."""
    dual: Any = full.formulation
    y, tol, alpha = dual.signs, full.kkt.tol, np.array(full.alpha)
    if proposal is not None:
        alpha[kept] = y[kept] * proposal.beta
        qp, w = dual._view.qp, None if full._w is None else proposal.u
        caps = np.where(np.arange(len(y)) == row, 0, qp.ub)
        report = Checker(qp.with_upper_bounds(caps), tol)(Point(alpha, y=proposal.b, w=w))
        if report.ok and (np.minimum(alpha, caps - alpha) > 1e-9 * alpha.max()).any():
            return float(y[row] * report.product[row] + proposal.b[0])
    others = np.where(np.arange(len(y)) == row, 0, dual.sample_weight)
    if not others[y == y[row]].any():
        return float(-y[row] * np.inf)
    without = dual._as(KernelDual, sample_weight=others)
    return float(without.solve(NearbyStart(), tol=tol, warm_start=alpha).decision_values[row])
