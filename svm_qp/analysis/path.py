"""The exact solution of a classifier for every C in a range."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svm_qp.analysis.plain import plain_problem, plain_state
from svm_qp.backends.nearby import NearbyStart
from svm_qp.base.arrays import Array, as_positive
from svm_qp.base.display import Displayed, Table
from svm_qp.base.errors import (
    NonConvexError,
    NotConvergedError,
    NotSeparableError,
    UnsupportedError,
)
from svm_qp.base.frozen import Frozen, cached
from svm_qp.base.threads import serial_blas
from svm_qp.formulations import HardMarginPrimal, KernelDual, SoftMarginPrimal, Solution
from svm_qp.formulations.classification import CSVC
from svm_qp.native.homotopy import Segment, follow
from svm_qp.native.problem import State

MAX_ROWS = 6_000


@dataclass(frozen=True)
class Event:
    """At `C`, the rows that `enter` the margin (α comes off a bound) and those that `leave` it."""

    C: float
    enter: tuple[int, ...]
    leave: tuple[int, ...]


class Path(Frozen, Displayed):
    """α is piecewise linear in C, with a kink wherever a row enters or leaves the margin.

    breakpoints, events: those values of C, in ascending order, and what happens at each.
    """

    def __init__(self, formulation: CSVC, C_min: float, C_max: float) -> None:
        self.C_min, self.C_max = as_positive(C_min, "C_min"), as_positive(C_max, "C_max")
        if C_min >= C_max:
            raise ValueError(f"C_min must be below C_max, but they are {C_min:g} and {C_max:g}.")
        if formulation.constraints:
            raise UnsupportedError("path does not follow constraints; solve for each C instead.")
        if len(formulation.signs) > MAX_ROWS:
            raise UnsupportedError(
                f"path is limited to {MAX_ROWS:,} rows, since each adds several kinks. Use SVCCV."
            )
        if not formulation._as(KernelDual).qp.convex:
            raise NonConvexError("The kernel is indefinite, so there is no single path to follow.")
        self.formulation = formulation
        self._rows = rows = np.flatnonzero(formulation.sample_weight)
        dual = formulation._as(KernelDual, C=1.0)._with_stored_kernel()
        problem = plain_problem(dual, rows)

        def solve(C: float, near: Array | None) -> State:
            start = None if near is None else self._alpha(near)
            return plain_state(dual._as(KernelDual, C=C).solve(tol=1e-10, warm_start=start), rows)

        with serial_blas():
            self._segments = list(follow(problem, self.C_min, self.C_max, solve))
        self._caps = problem.lower + problem.upper
        self._starts = np.array([segment.C for segment in self._segments])
        events = []
        for before, after in zip(self._segments, self._segments[1:], strict=False):
            enter, leave = (
                rows[np.setdiff1d(a.free, b.free, True)]
                for a, b in ((after, before), (before, after))
            )
            if len(enter) or len(leave) or (before.capped != after.capped).any():
                events.append(Event(after.C, tuple(enter.tolist()), tuple(leave.tolist())))
        self.events, self.breakpoints = tuple(events), np.array([event.C for event in events])

    def alpha(self, C: float) -> Array:
        """α at C, read off the path and not verified. It is cheap enough to plot with."""
        if not self.C_min <= as_positive(C, "C") <= self.C_max:
            raise ValueError(f"C={C:g} is outside the path, [{self.C_min:g}, {self.C_max:g}].")
        segment: Segment = self._segments[int(np.searchsorted(self._starts, C, "right")) - 1]
        return self._alpha(segment.at(C, self._caps))

    def at(self, C: float) -> Solution:
        """The verified solution at C."""
        kind = type(self.formulation)
        problem: CSVC = self.formulation._as(
            SoftMarginPrimal if kind is HardMarginPrimal else kind, C=float(C)
        )
        return problem.solve(NearbyStart(), warm_start=self.alpha(C))

    @cached
    def hard_margin_C(self) -> float | None:
        """The C from which the soft margin is the hard one, in range or not.

        `None` if the classes cannot be separated, or by no margin that float64 can verify.
        """
        last = self._segments[-1]
        if not last.capped.any():
            capped = [at for at, segment in enumerate(self._segments) if segment.capped.any()]
            if capped:
                return self._segments[capped[-1] + 1].C
        try:
            hard = self.formulation._as(KernelDual, C=np.inf).solve(
                warm_start=self.alpha(self.C_max)
            )
        except (NotSeparableError, NotConvergedError):
            return None
        return float(np.max(hard.alpha[self._rows] / np.abs(self._caps)))

    def to_frame(self) -> Any:
        """The events, as a pandas data frame."""
        import pandas as pd

        return pd.DataFrame(self.events, columns=["C", "enter", "leave"])

    def _alpha(self, beta: Array) -> Array:
        alpha = np.zeros(len(self.formulation.signs))
        alpha[self._rows] = np.abs(beta)
        return alpha

    def _tables(self) -> list[Table]:
        title = f"Path for C in [{self.C_min:g}, {self.C_max:g}]: {len(self.events):,} breakpoints."
        rows: list[Any] = [(event.C, event.enter, event.leave) for event in self.events]
        rows = rows if len(rows) <= 9 else [*rows[:4], ("…", "", ""), *rows[-4:]]
        return [Table(title, rows, ("C", "enter the margin", "leave the margin"))]
