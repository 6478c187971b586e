"""The rule of scale, which turns residuals into findings.

A residual passes if it is at most `tol` times its own unit, or at most the rounding in its own
terms. Rounding excuses only so much: an equation that it could move by more than `MAX_FLOOR` of
its natural size cannot be judged, and fails. The units are those of `units`.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from svm_qp.base.arrays import ROUNDING, Array
from svm_qp.qp.blocks import Block, laid_out
from svm_qp.qp.report import DUAL, GAP, PRIMAL, SLACKNESS, STATIONARITY, Finding
from svm_qp.qp.residuals import Residuals, Sum
from svm_qp.qp.units import Unit, Units

if TYPE_CHECKING:
    from svm_qp.qp.program import QP

MAX_FLOOR = 1e-3  # an equation with fewer than three digits left says nothing
TIE = 1e-2  # holds each of a tied pair to 1e-5 at tol=1e-8, which an interior point can reach
WORST_ROWS = 5  # that a finding names

# Each test's condition, and its wording where the block has none of its own.
TESTS = {
    "holds": (PRIMAL, "Gx ≤ h"),
    "equals": (PRIMAL, "Ax = b"),
    "lower": (PRIMAL, "x ≥ lb"),
    "upper": (PRIMAL, "x ≤ ub"),
    "sign": (DUAL, "z ≥ 0"),
    "box_sign": (DUAL, "z_box acts only on a finite bound"),
    "tight": (SLACKNESS, "z (h − Gx) = 0"),
    "tight_lower": (SLACKNESS, "z_box (x − lb) = 0"),
    "tight_upper": (SLACKNESS, "z_box (ub − x) = 0"),
    "stationary": (STATIONARITY, "Px + q + Gᵀz + Aᵀy + z_box = 0"),
    "factor": (STATIONARITY, "w = Σ αᵢyᵢφ(xᵢ)"),
    "gap": (GAP, "primal value = dual value"),
}


class Measured(NamedTuple):
    """Values that should be at most zero, each over its unit.

    `floors` holds the rounding in each, in the same units, where that is above `tol`. Elsewhere it
    is zero, and if that is everywhere it is `None`.
    """

    excess: Array
    floors: Array | None = None

    def negated(self) -> "Measured":
        """The same for values that should be at least zero."""
        return Measured(-self.excess, self.floors)

    def only(self, chosen: Array) -> "Measured":
        """With the entries that are not `chosen` out of the test."""
        return Measured(np.where(chosen, self.excess, -np.inf), self.floors)


def judge(qp: "QP", r: Residuals, units: Units, tol: float) -> list[Finding]:
    """One finding for each test of each block."""
    findings: list[Finding] = []

    def test(name: str, blocks: Sequence[Block], measured: Measured) -> None:
        excess, floors = measured
        for block, part in laid_out(blocks):
            own = Measured(excess[part], None if floors is None else floors[part])
            findings.extend(_finding(name, block, own, tol))

    def test_zero(name: str, blocks: Sequence[Block], residual: Sum, unit: Unit) -> None:
        if len(residual.value):
            test(name, blocks, measure(Sum(abs(residual.value), residual.terms), unit, tol))

    if len(qp.h):
        violation, z = measure(r.inequality, units.inequality, tol), measure(r.z, units.z, tol)
        test("holds", qp.inequalities, violation)
        test("sign", qp.inequalities, z.negated())
        test("tight", qp.inequalities, either(z, violation.negated(), tol))
    test_zero("equals", qp.equalities, r.equality, units.equality)
    test_zero("stationary", qp.variables, r.stationarity, units.stationarity)
    test_zero("factor", [Block("w", len(r.factor.value))], r.factor, units.factor)

    z_box = measure(r.z_box, units.stationarity, tol)
    for name, bound, push in ("lower", r.lower, z_box.negated()), ("upper", r.upper, z_box):
        exists = bound.value > -np.inf
        if not exists.all():
            test("box_sign", qp.variables, push.only(~exists & (r.z_box.terms > 0)))
        if exists.any():
            violation = measure(bound, units.x, tol)
            test(name, qp.variables, violation)
            test(f"tight_{name}", qp.variables, either(push, violation.negated(), tol).only(exists))
    test_zero("gap", [Block("objective", 1)], r.gap, units.gap)
    return findings


def measure(residual: Sum, unit: Unit, tol: float) -> Measured:
    """The residual over its unit.

    Where rounding is above `tol` times the unit, the unit grows to make room for it, but not past
    the equation's natural size. What rounding is then left above `tol` is its floor.
    """
    needed = residual.terms * (ROUNDING / tol)
    if not (needed > unit.fine).any():
        return Measured(residual.value / unit.fine)
    most = np.minimum(residual.terms, unit.natural)
    grown = np.maximum(unit.fine, np.minimum(needed, most))
    return Measured(residual.value / grown, np.where(needed > grown, tol * needed / grown, 0.0))


def either(first: Measured, second: Measured, tol: float) -> Measured:
    """Complementary slackness: of two values, the one that is nearer to passing.

    Where both vanish at the optimum, a solver gets each only to the square root of their product.
    So once the larger is below `TIE`, it is the product that counts.
    """
    a, b = first.excess, second.excess
    share = np.minimum(np.abs(np.maximum(a, b)) / TIE, 1)
    if first.floors is None and second.floors is None:
        return Measured(np.minimum(a, b) * share)
    a_floors, b_floors = (0.0 if each.floors is None else each.floors for each in (first, second))
    a_is_nearer = a / np.maximum(a_floors, tol) <= b / np.maximum(b_floors, tol)
    nearer = np.where(a_is_nearer, a, b)
    excess = np.where(nearer > 0, nearer * share, nearer)
    return Measured(excess, np.where(a_is_nearer, a_floors, b_floors))


def rounding_of_input(block: str, statement: str, floor: float, tol: float) -> Finding:
    """A finding that states rounding which the data had before it reached the QP, in margins."""
    ok = floor <= max(MAX_FLOOR, tol)
    return Finding(PRIMAL, block, statement, 0.0, ok, (), floor if floor > tol else 0.0)


def worst_rows(excess: Array, failing: Array) -> Array:
    """The first few of the `failing` rows, worst first."""
    return failing[np.argsort(-excess[failing], kind="stable")[:WORST_ROWS]]


def _finding(test: str, block: Block, measured: Measured, tol: float) -> list[Finding]:
    """The outcome of one test on one block; none if the test applies to none of its entries."""
    excess, floors = measured
    worst = int(excess.argmax())  # the first NaN, if there is one
    if (largest := float(excess[worst])) == -math.inf:
        return []
    residual = math.inf if math.isnan(largest) else max(largest, 0.0) + 0.0
    rows, floor, ok = [worst] if residual else [], 0.0, residual < math.inf
    allowed = tol if floors is None else np.maximum(tol, floors)
    if residual > tol and len(failing := np.flatnonzero(excess > allowed)):
        rows, ok = worst_rows(excess, failing).tolist(), False
    elif floors is not None:  # a value that is clear of zero is settled, whatever its rounding
        floor = float(np.max(floors, where=excess > -floors, initial=0.0))
        ok = ok and floor <= max(MAX_FLOOR, tol)
    if block.rows is not None:
        rows = block.rows[rows].tolist()
    condition, statement = TESTS[test]
    condition, statement = block.conditions.get(test, condition), block.says.get(test, statement)
    named = tuple(rows) if block.size > 1 else ()
    return [Finding(condition, block.name, statement, residual, ok, named, floor)]
