"""What the checker found."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.base.display import Displayed, Table, cell, small
from svm_qp.qp.point import Point

PRIMAL = "primal feasibility"
DUAL = "dual feasibility"
SLACKNESS = "complementary slackness"
STATIONARITY = "stationarity"
GAP = "duality gap"


@dataclass(frozen=True)
class Finding:
    """One test of one block.

    `residual` is the largest violation, without units, and `worst_rows` says where, worst first.
    `floor` is the rounding that was allowed for where that exceeds the tolerance, else zero.
    """

    condition: str
    block: str
    statement: str
    residual: float = 0.0
    ok: bool = True
    worst_rows: tuple[int, ...] = ()
    floor: float = 0.0

    @property
    def is_undecided(self) -> bool:
        """Whether it fails only because its rounding is too large for a pass to mean anything."""
        return not self.ok and self.residual <= self.floor

    def __str__(self) -> str:
        if self.ok:
            return f"{self.condition} holds (residual {small(self.residual)})"
        if self.is_undecided:
            return (
                f"{self.condition} cannot be judged in float64: rounding in {self.statement} "
                f"reaches {small(self.floor)}"
            )
        rows = "row" if len(self.worst_rows) == 1 else "rows"
        place = f", worst at {rows} {cell(self.worst_rows)}" if self.worst_rows else ""
        return (
            f"{self.condition} fails in block '{self.block}': “{self.statement}” is off by "
            f"{small(self.residual)}{place}"
        )


@dataclass(frozen=True, repr=False, eq=False)
class KKTReport(Displayed):
    """The four KKT conditions and the relative duality gap at one point.

    Each condition is the worst of its `findings`. `point` is the point with every multiplier
    filled in, `product` is Px there, and `objective` is ½xᵀPx + qᵀx.
    """

    findings: tuple[Finding, ...]
    tol: float
    objective: float
    point: Point
    product: Array

    @classmethod
    def covering(cls, reports: Mapping[str, "KKTReport"]) -> "KKTReport":
        """One report on several named problems: each one's worst findings. It holds no point."""
        if len(reports) == 1:
            return next(iter(reports.values()))
        findings = tuple(
            replace(finding, block=f"{finding.block} of {name}")
            for name, report in reports.items()
            for finding in (*report.conditions, *(f for f in report.findings if f.floor))
        )
        tol = max(report.tol for report in reports.values())
        objective = sum(report.objective for report in reports.values())
        return cls(findings, tol, objective, Point(np.empty(0)), np.empty(0))

    def renumbered(self, rows: Array) -> "KKTReport":
        """This report on a part of the data, in the row numbers of the whole. It holds no point.

        A negative number stands for no one row, and is left out.
        """

        def moved(finding: Finding) -> Finding:
            if not finding.worst_rows:
                return finding
            # The entries of w are columns, not rows.
            numbers = [] if finding.block == "w" else rows[[*finding.worst_rows]].tolist()
            return replace(finding, worst_rows=tuple(row for row in numbers if row >= 0))

        findings = tuple(map(moved, self.findings))
        return KKTReport(findings, self.tol, self.objective, Point(np.empty(0)), np.empty(0))

    @property
    def ok(self) -> bool:
        """Whether every residual and the gap are within `tol`, or within the stated `floor`."""
        return all(finding.ok for finding in self.findings)

    def __bool__(self) -> bool:
        return self.ok

    @property
    def primal_feasibility(self) -> Finding:
        """The constraints hold: for an SVM, yᵢf(xᵢ) ≥ 1 − ξᵢ and ξ ≥ 0."""
        return self._worst(PRIMAL)

    @property
    def dual_feasibility(self) -> Finding:
        """The multipliers have their signs: for an SVM, 0 ≤ αᵢ ≤ Cᵢ."""
        return self._worst(DUAL)

    @property
    def complementary_slackness(self) -> Finding:
        """Only tight constraints have multipliers: αᵢ[yᵢf(xᵢ) − 1 + ξᵢ] = 0, (Cᵢ − αᵢ)ξᵢ = 0."""
        return self._worst(SLACKNESS)

    @property
    def stationarity(self) -> Finding:
        """The Lagrangian is flat: for an SVM, w = Σαᵢyᵢφ(xᵢ) and Σαᵢyᵢ = 0."""
        return self._worst(STATIONARITY)

    @property
    def conditions(self) -> tuple[Finding, ...]:
        """The four conditions, then the gap."""
        return tuple(map(self._worst, (PRIMAL, DUAL, SLACKNESS, STATIONARITY, GAP)))

    @property
    def failures(self) -> tuple[Finding, ...]:
        """Those of `conditions` that do not hold."""
        return tuple(finding for finding in self.conditions if not finding.ok)

    @property
    def gap(self) -> float:
        """(primal value − dual value) / |objective|; `units` has the limits on that divisor."""
        return self._worst(GAP).residual

    @property
    def residual(self) -> float:
        """The largest residual of the four conditions."""
        return max((f.residual for f in self.findings if f.condition != GAP), default=0.0)

    @property
    def error(self) -> float:
        """The larger of `residual` and `gap`."""
        return max((finding.residual for finding in self.findings), default=0.0)

    @property
    def floor(self) -> float:
        """The rounding allowed for in place of `tol`; zero if `tol` itself was within reach."""
        return max((finding.floor for finding in self.findings), default=0.0)

    @property
    def verdict(self) -> str:
        """The outcome, in one sentence."""
        if not self.ok:
            return "; ".join(map(str, self.failures)) + "."
        if self.floor:
            return f"verified to the rounding floor {small(self.floor)}, above tol={self.tol:g}."
        return f"verified to tol={self.tol:g}."

    def to_frame(self) -> Any:
        """Every finding, as a pandas data frame."""
        import pandas as pd

        return pd.DataFrame(self.findings)

    def _worst(self, condition: str) -> Finding:
        tests = (finding for finding in self.findings if finding.condition == condition)
        return max(
            tests, key=lambda f: (not f.ok, f.residual), default=Finding(condition, "-", "-")
        )

    def _tables(self) -> list[Table]:
        rows = [
            (f.condition, "ok" if f.ok else "FAILS", small(f.residual), f.statement, f.worst_rows)
            for f in self.conditions
        ]
        header = ("condition", "", "residual", "worst test", "worst rows")
        title = "KKT report: " + (self.verdict if self.ok else f"not optimal at tol={self.tol:g}.")
        return [Table(title, rows, header, [f"{finding}." for finding in self.failures])]
