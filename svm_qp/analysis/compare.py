"""Several formulations and backends, side by side."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from svm_qp.backends.auto import look_up, name_of
from svm_qp.base.arrays import TINY
from svm_qp.base.display import Displayed, Table, small
from svm_qp.base.errors import SVMQPError
from svm_qp.formulations import Formulation, KernelDual, Solution


@dataclass(frozen=True)
class Row:
    """One formulation on one backend. Differences are from the first row that was solved.

    That in w is relative. Those in b and in the decision values leave out what is only a
    different choice among optimal intercepts.
    """

    formulation: str
    backend: str
    status: str
    objective: float | None = None
    gap: float | None = None
    residual: float | None = None
    residual_before_polish: float | None = None
    w_difference: float | None = None
    b_difference: float | None = None
    decision_difference: float | None = None
    support: int | None = None
    free_support: int | None = None
    bounded_support: int | None = None
    seconds: float | None = None
    agrees: bool = False
    error: str = ""


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Displayed):
    """`rows`, and beside each its solution, or `None` where the backend failed."""

    rows: tuple[Row, ...]
    solutions: tuple[Solution | None, ...]

    @property
    def agree(self) -> bool:
        """Whether every row was solved, and to the same optimum. α need not be the same."""
        return all(row.agrees for row in self.rows)

    @property
    def differ(self) -> bool:
        """Whether two rows that were both solved have different optima."""
        return any(not row.agrees and not row.error for row in self.rows)

    def to_frame(self) -> Any:
        """The table, as a pandas data frame."""
        import pandas as pd

        return pd.DataFrame([asdict(row) for row in self.rows])

    def _tables(self) -> list[Table]:
        header = "formulation", "backend", "objective", "gap", "residual", "unpolished"
        lines = [
            (
                row.formulation,
                row.backend,
                row.status if row.error else f"{row.objective:.10g}",
                *map(small, (row.gap, row.residual, row.residual_before_polish)),
                *map(small, (row.w_difference, row.b_difference, row.decision_difference)),
                None if row.error else f"{row.free_support}+{row.bounded_support}",
                f"{row.seconds:.3f}",
            )
            for row in self.rows
        ]
        failed = [row for row in self.rows if row.error]
        verdict = "the optima DIFFER" if self.differ else "the optima agree"
        if failed:
            solved = f"{verdict}, but " if len(self.rows) - len(failed) > 1 else ""
            verdict = f"{solved}{len(failed)} of {len(self.rows)} solves failed"
        notes = list(dict.fromkeys(f"{row.status}: {row.error}" for row in failed))
        return [
            Table(
                f"Comparison: {verdict}.",
                lines,
                (*header, "Δw", "Δb", "Δf", "free+bounded", "seconds"),
                notes,
            )
        ]


def compare(
    *formulations: Formulation,
    backends: Sequence[Any] = ("cvxopt", "cvxpy", "auto"),
    **options: Any,
) -> Comparison:
    """Solve each formulation on each backend. `options` go to `solve`; a failure becomes a row."""
    if not formulations or not all(isinstance(f, Formulation) for f in formulations):
        raise ValueError("compare takes formulations on data in memory, then backends=[...].")
    if len({len(f.sample_weight) for f in formulations}) > 1:
        raise ValueError("The formulations have different numbers of rows, so cannot be compared.")
    backends = [backends] if isinstance(backends, str) else list(backends)
    if not backends:
        raise ValueError("backends is empty.")
    for backend in backends:
        look_up(backend)  # a mistyped name is an error now, not a row later
    solutions: list[Solution | None] = []
    rows, first = [], None
    for formulation in formulations:
        for backend in backends:
            _warm_up(formulation, backend)
            names, start = (formulation.title, name_of(backend)), time.perf_counter()
            try:
                solution = formulation.solve(backend, **options)
            except SVMQPError as error:
                seconds = time.perf_counter() - start
                rows.append(Row(*names, type(error).__name__, seconds=seconds, error=str(error)))
                solutions.append(None)
                continue
            seconds, first = time.perf_counter() - start, first or solution
            rows.append(Row(*names, solution.status, seconds=seconds, **_measure(solution, first)))
            solutions.append(solution)
    return Comparison(tuple(rows), tuple(solutions))


def _warm_up(formulation: Formulation, backend: Any) -> None:
    """Keep imports and compilation out of the times."""
    if isinstance(backend, str):
        kernel = "linear" if formulation._space.linear else "rbf"
        with contextlib.suppress(SVMQPError):
            KernelDual([[0.0], [1.0], [2.0], [4.0]], [0, 1, 0, 1], kernel=kernel).solve(backend)


def _measure(s: Solution, first: Solution) -> dict[str, Any]:
    (low, high), (first_low, first_high) = s.b_interval, first.b_interval
    b_difference = max(low - first_high, first_low - high, 0.0)
    shift = s.b - first.b
    choice = np.sign(shift) * (abs(shift) - b_difference)
    counted = (s.formulation.sample_weight > 0) & (first.formulation.sample_weight > 0)
    difference = float(np.abs(s.decision_values - first.decision_values - choice)[counted].max())
    w_difference = None
    if s.w is not None and first.w is not None and len(s.w) == len(first.w):
        w_difference = float(np.linalg.norm(s.w - first.w) / (max(s.w_norm, first.w_norm) + TINY))
    # A gap of tol leaves w, and so f, free by about its square root.
    tol = max(s.kkt.tol, s.kkt.floor, first.kkt.floor)
    same_value = abs(s.objective - first.objective) <= 4 * tol * abs(first.objective)
    same_function = difference <= 10 * tol**0.5 * max(
        1, np.abs(first.decision_values[counted]).max()
    )
    return {
        "objective": s.objective,
        "gap": s.kkt.gap,
        "residual": s.kkt.residual,
        "residual_before_polish": s.kkt_before_polish.residual,
        "w_difference": w_difference,
        "b_difference": b_difference,
        "decision_difference": difference,
        "support": len(s.support),
        "free_support": len(s.free_support),
        "bounded_support": len(s.bounded_support),
        "agrees": bool(same_value and same_function),
    }
