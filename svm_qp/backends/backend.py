"""What a backend is given, and what it gives back."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from svm_qp.backends.reduction import Reduction, why_irreducible
from svm_qp.backends.source import Source
from svm_qp.base.budget import Budget
from svm_qp.base.frozen import cached
from svm_qp.qp import QP, Checker, KKTReport, Point


@dataclass(frozen=True, eq=False)
class Run:
    """One solve: its options, its limits, and the checker that will judge it."""

    checker: Checker
    polish: bool
    warm_start: Point | None
    budget: Budget
    source: Source

    @property
    def tol(self) -> float:
        """The tolerance that the answer must meet."""
        return self.checker.tol

    def check(self, point: Point) -> KKTReport:
        """The report on a candidate, as it would be returned."""
        return self.checker(self.source.amended(point, self.checker))

    @cached
    def reduction(self) -> Reduction | None:
        """The QP as a native problem, if it has that structure."""
        return None if why_irreducible(self.checker.qp) else Reduction(self.checker)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A point, if the backend has one, and the backend's own word on it, which decides nothing.

    `on_bounds` says that inactive multipliers are exactly on their bounds, not just near them,
    and `polished` that the polish would add nothing.
    """

    point: Point | None
    verdict: str = ""
    on_bounds: bool = False
    polished: bool = False


class Checked(NamedTuple):
    """A candidate, and the report on it or, if it `was_polished`, on what the polish made of it."""

    kkt: KKTReport
    candidate: Candidate
    was_polished: bool


class Backend(Protocol):
    """Anything with this `solve`.

    It may also have a `name`; a method `refuses(qp)` that returns why it cannot take a QP, or
    `None`; and `convex_only = False`, if it can find KKT points of indefinite problems.
    """

    def solve(self, qp: QP, run: Run) -> Point | Candidate | Iterable[Point | Candidate]:
        """Return one answer, or yield better and better ones until the checker accepts one."""
