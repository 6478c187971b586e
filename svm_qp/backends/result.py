"""A QP's solution, and how it was reached."""

from dataclasses import dataclass

import numpy as np

from svm_qp.backends import proving
from svm_qp.base.arrays import Array
from svm_qp.base.display import Displayed, Table, small
from svm_qp.base.frozen import Frozen, cached
from svm_qp.proofs import Proof
from svm_qp.qp import QP, Checker, KKTReport, Point
from svm_qp.qp.blocks import laid_out


@dataclass(frozen=True)
class Stats:
    """Which backend ran and why, its own verdict, and what it cost. Times are in seconds.

    `stages` lists the algorithms that took part, in order. `solve_time` includes the polish, and
    `check_time` the exact kernel products, from which a solver may also have resumed.
    """

    backend: str
    reason: str
    verdict: str
    stages: tuple[str, ...]
    iterations: int
    polished: bool
    solve_time: float
    check_time: float

    @property
    def time(self) -> float:
        """Solving and checking together."""
        return self.solve_time + self.check_time

    def __str__(self) -> str:
        return (
            f"{self.backend} ({self.reason}): {self.iterations:,} iterations"
            f"{', polished' if self.polished else ''}; {self.solve_time:.3g} s to solve, "
            f"{self.check_time:.2g} s to check"
        )


class QPSolution(Frozen, Displayed):
    """x, the multipliers z, y and z_box, and the report that verifies them.

    `solution[name]` is a block of variables, or the multipliers of a block of constraints.
    """

    def __init__(self, qp: QP, kkt: KKTReport, stats: Stats, own: Point, on_bounds: bool) -> None:
        self.qp, self.kkt, self.stats, self.objective = qp, kkt, stats, kkt.objective
        self._own, self.on_bounds = own, on_bounds
        point = kkt.point
        self.x, self.z, self.y, self.z_box = (
            point.x,
            np.asarray(point.z),
            np.asarray(point.y),
            np.asarray(point.z_box),
        )

    @property
    def status(self) -> str:
        """Either "optimal", "stationary" (not known to be convex) or "not_converged"."""
        if not self.kkt.ok:
            return "not_converged"
        return "optimal" if self.qp.convex else "stationary"

    @cached
    def kkt_before_polish(self) -> KKTReport:
        """The report on the backend's own point."""
        return Checker(self.qp, self.kkt.tol)(self._own) if self.stats.polished else self.kkt

    def prove(self) -> Proof:
        """Certain bounds on the optimal value and, for a rational QP, the exact optimum."""
        return proving.prove(self.qp, self.x, self.z, self.y)

    def __getitem__(self, name: str) -> Array:
        qp = self.qp
        kinds = (qp.variables, self.x), (qp.inequalities, self.z), (qp.equalities, self.y)
        parts = {
            block.name: values[at] for blocks, values in kinds for block, at in laid_out(blocks)
        }
        if name not in parts:
            raise KeyError(f"The blocks are {', '.join(parts)}; there is no {name!r}.")
        return parts[name]

    def _tables(self) -> list[Table]:
        qp = self.qp
        blocks = [block for block, _ in laid_out(qp.variables + qp.inequalities + qp.equalities)]
        rows = [
            ("objective", self.objective),
            *(
                (b.name if b in qp.variables else f"multipliers of {b.name}", self[b.name])
                for b in blocks
            ),
            ("gap, residual", f"{small(self.kkt.gap)}, {small(self.kkt.residual)}"),
            ("backend", self.stats),
        ]
        return [Table(f"QP solution: {self.kkt.verdict}", rows)]
