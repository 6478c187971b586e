"""The rule of scale, which turns residuals into findings.

A residual passes if it is at most `tol` times its own unit (see `units`), or at most the rounding
in its own terms. Rounding excuses only so much: an equation that it could move by more than
`MAX_FLOOR` of its natural size cannot be judged, and fails. Nothing is measured against the size
of another row, so no row can loosen the test on another.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from svm_qp.base.arrays import ROUNDING, Array
from svm_qp.qp.blocks import Block, laid_out
from svm_qp.qp.report import DUAL, GAP, PRIMAL, SLACKNESS, STATIONARITY, Finding
from svm_qp.qp.residuals import Residuals
from svm_qp.qp.units import Unit, Units

if TYPE_CHECKING:
    from svm_qp.qp.program import QP

MAX_FLOOR = 1e-3  # an equation with fewer than three digits left says nothing
TIE = 1e-2  # at tol=1e-8, a tied pair may then be 1e-5 each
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
    """Values that should be at most zero, without units, and their rounding where it passes tol."""

    excess: Array
    floor: Any

    def negated(self) -> "Measured":
        """The same for values that should be at least zero."""
        return Measured(-self.excess, self.floor)

    def only(self, chosen: Array) -> "Measured":
        """With the entries that are not `chosen` out of the test."""
        return Measured(np.where(chosen, self.excess, -np.inf), self.floor)


def measure(value: Array, terms: Array, unit: Unit, tol: float) -> Measured:
    """The value over its unit, which is taken no finer than rounding lets `tol` resolve."""
    if ROUNDING * terms.max(initial=0) <= tol * np.min(unit.fine, initial=np.inf):
        return Measured(value / unit.fine, 0.0)
    resolved, size = terms * (ROUNDING / tol), np.minimum(terms, unit.natural)
    scale = np.maximum(unit.fine, np.minimum(resolved, size))
    return Measured(value / scale, np.where(resolved > scale, ROUNDING * terms / scale, 0.0))


def either(first: Measured, second: Measured, tol: float) -> Measured:
    """Complementary slackness: of two values, the one that is nearer to passing.

    Where both vanish at the optimum, a solver gets each only to the square root of their product.
    So once the other is below `TIE`, the product counts.
    """
    a, b = first.excess, second.excess
    other = np.clip(np.maximum(a, b) / TIE, 0, 1)
    if not (np.any(first.floor) or np.any(second.floor)):
        return Measured(np.minimum(a, b) * other, 0.0)
    nearer = a / np.maximum(first.floor, tol) <= b / np.maximum(second.floor, tol)
    excess = np.where(nearer, a, b)
    floor = np.where(nearer, first.floor, second.floor)
    return Measured(np.where(excess > 0, excess * other, excess), floor)


def judge(qp: "QP", r: Residuals, units: Units, tol: float) -> Iterator[Finding]:
    """One finding for each test of each block."""

    def test(name: str, blocks: Sequence[Block], measured: Measured) -> Iterator[Finding]:
        for block, part in laid_out(blocks):
            floor = measured.floor[part] if np.ndim(measured.floor) else measured.floor
            found = finding(name, block, Measured(measured.excess[part], floor), tol)
            if found is not None:
                yield found

    def equation(name: str, blocks: Sequence[Block], each: Any, unit: Unit) -> Iterator[Finding]:
        if len(each.value):
            yield from test(name, blocks, measure(abs(each.value), each.terms, unit, tol))

    if len(qp.h):
        violation = measure(*r.inequality, units.inequality, tol)
        z = measure(*r.z, units.z, tol)
        yield from test("holds", qp.inequalities, violation)
        yield from test("sign", qp.inequalities, z.negated())
        yield from test("tight", qp.inequalities, either(z, violation.negated(), tol))
    yield from equation("equals", qp.equalities, r.equality, units.equality)
    yield from equation("stationary", qp.variables, r.stationarity, units.stationarity)
    yield from equation("factor", [Block("w", len(r.factor.value))], r.factor, units.factor)

    up = measure(*r.z_box, units.stationarity, tol)
    for name, bound, push in ("lower", r.lower, up.negated()), ("upper", r.upper, up):
        exists = bound.value > -np.inf
        if not exists.all():
            yield from test("box_sign", qp.variables, push.only(~exists & (r.z_box.terms > 0)))
        if exists.any():
            violation = measure(*bound, units.x, tol)
            tight = either(push, violation.negated(), tol)
            yield from test(name, qp.variables, violation)
            yield from test(f"tight_{name}", qp.variables, tight.only(exists))
    yield from equation("gap", [Block("objective", 1)], r.gap, units.gap)


def rounding_of_input(block: str, statement: str, floor: float, tol: float) -> Finding:
    """A finding that states rounding which the data had before it reached the QP, in margins."""
    ok = floor <= max(MAX_FLOOR, tol)
    return Finding(PRIMAL, block, statement, 0.0, ok, (), floor if floor > tol else 0.0)


def finding(test: str, block: Block, measured: Measured, tol: float) -> Finding | None:
    """The outcome of one test on one block; `None` if the test applies to none of its entries."""
    excess, floors = measured
    worst = int(excess.argmax())  # the first NaN, if there is one
    if excess[worst] == -np.inf:
        return None
    residual = np.inf if np.isnan(excess[worst]) else max(float(excess[worst]), 0.0) + 0.0
    rows, failing, floor = np.array([worst] * (residual > 0), np.intp), residual == np.inf, 0.0
    if residual > tol and len(over := np.flatnonzero(excess > np.maximum(tol, floors))):
        rows, failing = over[np.argsort(-excess[over], kind="stable")[:WORST_ROWS]], True
    elif np.ndim(floors):  # a value that is clear of zero is settled, whatever its rounding
        floor = float(np.max(floors, where=excess > -floors, initial=0.0))
    condition, statement = TESTS[test]
    return Finding(
        block.conditions.get(test, condition),
        block.name,
        block.says.get(test, statement),
        residual,
        not failing and floor <= max(MAX_FLOOR, tol),
        tuple((rows if block.rows is None else block.rows[rows]).tolist()) * (block.size > 1),
        floor,
    )
