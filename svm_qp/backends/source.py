"""What a QP was made from, which knows more than the QP's own float64 numbers do."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from svm_qp.backends import certificates, proving
from svm_qp.base.arrays import ROUNDING, Array
from svm_qp.qp import QP, Checker, Point

MAX_EXACT = 256  # variables or constraints; on more, the search rarely ends within its limit
CLEAR = 1e3 * ROUNDING  # of its terms: a contradiction below this may be only the data's rounding


@dataclass(frozen=True, eq=False)
class Exact:
    """An optimum that was found in exact arithmetic, and then rounded."""

    point: Point
    objective: float


class Source:
    """A QP that is all there is to know. A formulation overrides this with its own data."""

    def amended(self, point: Point, checker: Checker) -> Point:
        """A candidate as it will be returned, if it passes."""
        return point

    def exact(self, qp: QP, near: Point) -> Exact | None:
        """The exact optimum, or `None` if that is too dear. Raises if there proves to be none."""
        digits = proving.more_digits(qp, near)
        if digits is None:
            return None
        x, z, y, z_box = map(rounded, (digits.x, digits.z, digits.y, digits.z_box))
        if digits.status == "optimal":
            dual_terms = dot(qp.h, digits.z) + dot(qp.b, digits.y) + digits.z_box @ digits.x
            return Exact(Point(x, z, y, z_box), float((dot(qp.q, digits.x) - dual_terms) / 2))
        if digits.status == "unbounded" and _is_clearly_negative(qp.q, x):
            raise certificates.unbounded(qp, x)
        bounds = np.where(z_box < 0, qp.lb, np.where(z_box > 0, qp.ub, 0.0))
        sides, multipliers = np.concatenate([qp.h, qp.b, bounds]), np.concatenate([z, y, z_box])
        if digits.status == "infeasible" and _is_clearly_negative(sides, multipliers):
            raise certificates.infeasible(qp, Point(np.zeros(qp.n), z, y, z_box))
        return None


def is_small(qp: QP) -> bool:
    """Whether exact arithmetic is worth a try."""
    return max(len(qp.h), len(qp.b), qp.n - len(qp.h)) <= MAX_EXACT


def rounded(fractions: Array) -> Array:
    """The nearest floats."""
    return np.array([float(value) for value in fractions])


def dot(floats: Array, fractions: Array) -> Any:
    """The exact dot product."""
    return sum(Fraction(a) * b for a, b in zip(floats.tolist(), fractions, strict=True))


def _is_clearly_negative(a: Array, b: Array) -> bool:
    return bool(a @ b < -CLEAR * (np.abs(a) @ np.abs(b)))
