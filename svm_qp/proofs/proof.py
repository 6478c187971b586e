"""What the prover returns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.base.display import Displayed, Table, cell

SHOWN_DIGITS = 12  # a fraction with a longer numerator or denominator is shown rounded


@dataclass(frozen=True, repr=False, eq=False)
class Proof(Displayed):
    """lower ≤ the optimal value ≤ upper, for certain.

    If `exact`, the other fields that apply hold `Fraction`s, which are exactly optimal when each
    float of the problem stands for the shortest decimal that prints as it. If not, they are
    `None`, and `note` says why.

    objective: the optimal value.
    w, b, alpha, rho, multipliers: as on an SVM's solution.
    x, z, y, z_box: as on a QP's solution.
    weights, point: as on a witness. The optimal value of a hard margin that has one is infinite.
    """

    lower: float
    upper: float
    exact: bool = False
    note: str = ""
    objective: Fraction | None = None
    w: Array | None = None
    b: Fraction | None = None
    alpha: Array | None = None
    rho: Fraction | None = None
    multipliers: Mapping[str, Any] | None = None
    x: Array | None = None
    z: Array | None = None
    y: Array | None = None
    z_box: Array | None = None
    weights: Array | None = None
    point: Array | None = None

    def _tables(self) -> list[Table]:
        names = "objective", "w", "b", "rho", "alpha", "x", "z", "y", "weights", "point"
        values = {name: getattr(self, name) for name in names}
        values |= {f"price of {name}": price for name, price in (self.multipliers or {}).items()}
        rows = [("lower", repr(self.lower)), ("upper", repr(self.upper))]
        rows += [(name, _shown(v)) for name, v in values.items() if v is not None and np.size(v)]
        if not self.exact:
            title = "the optimal value lies between these bounds."
        elif self.weights is None:
            title = "exactly optimal, in rational arithmetic."
        else:
            title = "the two weighted class means coincide exactly, so there is no hard margin."
        return [Table(f"Proof: {title}", rows, notes=[self.note] * bool(self.note))]


@dataclass(frozen=True, eq=False)
class Digits:
    """The exact outcome of a problem whose floats stand for their binary values, as `Fraction`s.

    "optimal": x, z, y and z_box meet the KKT conditions, with Px + q + Gᵀz + Aᵀy + z_box = 0.
    "unbounded": the problem is feasible, and no constraint stops the ray x: Px = 0 and qᵀx < 0.
    "infeasible": z ≥ 0, y and z_box add the constraints up to 0 ≤ a negative number.

    What the status does not name is zero. For an SVM the problem is its dual: x holds the
    multipliers, y those of the sums, and `w` the weights if the points are explicit.
    """

    status: Literal["optimal", "unbounded", "infeasible"]
    x: Array
    z: Array
    y: Array
    z_box: Array
    w: Array | None = None


def _shown(value: Fraction | Array) -> str:
    if isinstance(value, np.ndarray):
        return cell(tuple(map(_shown, value[:7])))  # one more than `cell` shows, for its "…"
    bits = max(abs(value.numerator), value.denominator).bit_length()
    if bits * math.log10(2) <= SHOWN_DIGITS:
        return str(value)
    rounding = Context(prec=7, Emax=MAX_EMAX, Emin=MIN_EMIN)
    return f"≈{rounding.divide(value.numerator, value.denominator):g}"
