"""The KKT conditions of min ½xᵀPx + qᵀx subject to Gx ≤ h, Ax = b, lb ≤ x ≤ ub, as numbers.

    primal feasibility        Gx − h ≤ 0,   Ax − b = 0,   lb − x ≤ 0,   x − ub ≤ 0
    dual feasibility          z ≥ 0,   and z_box pushes only against a bound that exists
    complementary slackness   of each constraint's slack and its multiplier, one is zero
    stationarity              Px + q + Gᵀz + Aᵀy + z_box = 0
    duality gap               the sum of each |residual| times the size of what it multiplies

Where P = FFᵀ and the point has w, Px is computed as Fw, and w − Fᵀx = 0 is one more equation.

Everything here is in the user's units. What counts as small is decided in `judge`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from svm_qp.base.arrays import ROUNDING, Array
from svm_qp.qp.point import Point

if TYPE_CHECKING:
    from svm_qp.qp.program import QP


class Sum(NamedTuple):
    """A computed value, and the total size of the terms that were added up to give it."""

    value: Array
    terms: Array


@dataclass(frozen=True, eq=False)
class Residuals:
    """The left-hand sides above, at one point. `product` is Px."""

    objective: Sum
    quadratic: float  # xᵀPx
    product: Array
    inequality: Sum
    equality: Sum
    lower: Sum
    upper: Sum
    z: Sum
    z_box: Sum
    stationarity: Sum
    factor: Sum
    gap: Sum


def residuals(qp: "QP", point: Point, times_P: Callable[[Array], Array]) -> Residuals:
    """The residuals at a point whose z and y are given."""
    P: Any = qp.P
    q, G, h, A, b, lb, ub = qp.q, qp.G, qp.h, qp.A, qp.b, qp.lb, qp.ub
    x, z, y, w = point.x, np.asarray(point.z), np.asarray(point.y), point.w

    if w is None:
        Px, factor = Sum(times_P(x), P.size(x)), Sum(np.empty(0), np.empty(0))
        quadratic = x @ Px.value
    else:
        Px = Sum(P.margins(w), P.margins_size(w))
        factor = Sum(w - P.weights(x), abs(w) + P.weights_size(x))
        quadratic = w @ w

    inequality = Sum(G @ x - h, G.size(x) + abs(h))
    equality = Sum(A @ x - b, A.size(x) + abs(b))
    lower, upper = Sum(lb - x, size := abs(x)), Sum(x - ub, size)
    gradient = Sum(  # Px comes last, so that it keeps its digits where the others cancel
        q + G.transposed(z) + A.transposed(y) + Px.value,
        abs(q) + G.transposed_size(z) + A.transposed_size(y) + Px.terms,
    )
    if point.z_box is None:  # stationarity defines it, for each variable that has a bound
        unbounded = (lb == -np.inf) & (ub == np.inf)
        stationarity = Sum(gradient.value * unbounded, gradient.terms * unbounded)
        z_box = Sum(stationarity.value - gradient.value, gradient.terms - stationarity.terms)
    else:
        stationarity = Sum(gradient.value + point.z_box, gradient.terms + abs(point.z_box))
        z_box = Sum(point.z_box, abs(point.z_box))

    # A push that is only rounding, or that meets no bound, counts as a miss in stationarity.
    room = abs(np.where(z_box.value < 0, lower.value, upper.value))
    pushes = (abs(z_box.value) > ROUNDING * z_box.terms) & (room < np.inf)
    room = np.where(pushes, room, size)
    products = (abs(z), inequality), (abs(y), equality), (size, stationarity), (room, z_box)
    gap = Sum(
        np.array([sum(weight @ abs(each.value) for weight, each in products)]),
        np.array([sum(weight @ each.terms for weight, each in products)]),
    )
    objective = Sum(quadratic / 2 + q @ x, abs(quadratic) / 2 + abs(q) @ size)
    return Residuals(
        objective, float(quadratic), Px.value, inequality, equality, lower, upper, Sum(z, abs(z)),
        z_box, stationarity, factor, gap,
    )  # fmt: skip
