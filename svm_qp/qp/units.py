"""The unit of each residual: what `tol` is a share of.

No unit may grow with one huge entry elsewhere. So each comes from the equation's own terms, from
a median or a minimum over the data, or from a sum that such a median caps.

An SVM's QP says what one margin is, and its units follow from that:

    a score, ξ      one margin, or the most that the multipliers could add to a score, if less
    w               ‖w‖, or the change in w that moves a typical score by its unit, if more
    αᵢ              the change in αᵢ that moves w by its unit, or the cap Cᵢ, if less
    a sum of α      that of a typical αᵢ
    the gap         |objective|, but between tol · Σ|α| · margin and Σ|α| · margin

Any other QP has only its data to go by:

    an equation     the size of its terms, but at least its entry in `qp.sizes`, and at most the
                    larger of 1 and the QP's smallest constant of that kind
    x, z            likewise for x, and its entry in `qp.sizes` for z
    the gap         |objective|, but at least the smallest term that the objective could have

In both, the unit of a score or of an equation is at most `largest_unit`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from svm_qp.base.arrays import ROUNDING, TINY, Array
from svm_qp.qp.point import Point
from svm_qp.qp.residuals import Residuals, Sum
from svm_qp.qp.view import DualView

if TYPE_CHECKING:
    from svm_qp.qp.program import QP

ABSOLUTE = 1e-3  # LIBSVM's default tolerance, in the user's units; we allow no more than it does
DATUM_DIGITS = 1e-9  # a margin is at least this share of its own constants, whose digits end


class Unit(NamedTuple):
    """A residual is held to tol · `fine`, and its rounding is compared with `natural`."""

    fine: Any
    natural: Any = np.inf


UNUSED = Unit(1.0)  # of a residual that has no entries


@dataclass(frozen=True)
class Units:
    """One for each of the `Residuals`. `x` serves both bounds, and `stationarity` serves z_box."""

    x: Unit
    stationarity: Unit
    gap: Unit
    z: Unit = UNUSED
    inequality: Unit = UNUSED
    equality: Unit = UNUSED
    factor: Unit = UNUSED


class MarginUnits(NamedTuple):
    """An SVM's units, as in the first table. `total` is that of a sum of α."""

    score: float
    w: float
    total: float
    gap: float


def units_at(qp: "QP", point: Point, r: Residuals, tol: float) -> Units:
    """The units at one point: in margins if the QP says what one is, else in its own terms."""
    if qp.margin_unit is not None and qp.has_view:
        return _in_margins(DualView(qp), point, r.quadratic, tol)
    return _in_own_terms(qp, point, r, tol)


def largest_unit(tol: float) -> float:
    """The unit at which `tol` allows an error of `ABSOLUTE`, or of `tol` if that is more."""
    return max(1.0, ABSOLUTE / tol)


def score_unit(margin: float, reach: float) -> float:
    """One margin, or the `reach` of the multipliers if that is less.

    With a tiny C every score is a sliver of one margin, and it is the slivers that decide w.
    """
    return min(margin, reach or margin)


def gap_unit(objective: float, square: float, size: float, tol: float) -> float:
    """|objective|, held between tol · size and size, where `size` is Σ|α| · margin.

    Above that range it is swollen by outliers, and below it the objective is as good as zero. If
    the `square` ‖w‖² is negative, the QP is not convex and the gap bounds no objective at all.
    """
    if square < -ROUNDING * size:
        return size + TINY
    return min(max(abs(objective), tol * size), size) + TINY


def margin_units(view: DualView, alpha: Array, y: Array, square: float, tol: float) -> MarginUnits:
    """The units at α and the intercepts y, where ‖w‖² is `square`."""
    margin, length = view.margin(y), view.vectors.typical_length
    score = min(score_unit(margin, view.reach(alpha)), largest_unit(tol))
    w = max(score, min(length * abs(square) ** 0.5, largest_unit(tol))) / length
    total = min(w / length, view.typical_cap)
    size = margin * min(float(np.abs(alpha).sum()) or total, view.typical_total)
    return MarginUnits(score, w, total, gap_unit(square / 2 + view.q @ alpha, square, size, tol))


def alpha_units(view: DualView, w_unit: float) -> Array:
    """The unit of each αᵢ. On a row longer than most, it is what moves the row's own score."""
    lengths, length = view.vectors.lengths, view.vectors.typical_length
    units = w_unit * length / np.maximum(lengths, length) ** 2 + TINY
    return np.minimum(units, view.caps, out=units, where=view.caps > 0)


def _in_margins(view: DualView, point: Point, square: float, tol: float) -> Units:
    """The `margin_units`, each beside its residual."""
    alpha, y, _ = view.read(point)
    of = margin_units(view, alpha, y, square, tol)
    multipliers, constants = alpha_units(view, of.w), np.abs(view.q) + np.abs(y).sum()
    scores, gap = Unit(of.score, np.maximum(view.margin(y), DATUM_DIGITS * constants)), Unit(of.gap)
    if view.width is None:  # a dual's x is α, and its stationarity is the primal's margins
        return Units(Unit(multipliers), scores, gap, equality=Unit(of.total), factor=Unit(of.w))
    # In a primal's (w, b, ξ), stationarity reads w = Σαᵢyᵢxᵢ, Σαᵢyᵢ = 0 and βᵢ = Cᵢ − αᵢ.
    slacks = view.qp.n - view.width - 1
    stationarity = np.concatenate([np.full(view.width, of.w), [of.total], multipliers[:slacks]])
    return Units(Unit(of.score), Unit(stationarity), gap, z=Unit(multipliers), inequality=scores)


def _in_own_terms(qp: "QP", point: Point, r: Residuals, tol: float) -> Units:
    """Any QP's units: each equation's own terms, within limits that the data sets.

    From below, since at the optimum all its terms may be zero. From above, since a huge variable
    must not hide a contradiction among the small ones beside it.
    """
    least = qp.sizes
    cost, side = np.clip([least.smallest_cost, least.smallest_side], 1.0, largest_unit(tol))
    gradient = np.maximum(r.stationarity.terms, r.z_box.terms)
    least_objective = float(np.min(least.x * least.stationarity)) + TINY

    def of_rows(rows: Sum, at_least: Array, constants: Array) -> Unit:
        natural = np.maximum(np.abs(constants), max(1.0, least.smallest_side))
        return Unit(np.clip(rows.terms, at_least, side), natural)

    return Units(
        x=Unit(np.clip(np.abs(point.x), least.x, side)),
        stationarity=Unit(np.clip(gradient, least.stationarity, cost)),
        gap=Unit(*(max(abs(size), least_objective) for size in r.objective)),
        z=Unit(least.z),
        inequality=of_rows(r.inequality, least.inequality, qp.h),
        equality=of_rows(r.equality, least.equality, qp.b),
        factor=Unit(np.clip(r.factor.terms, np.sqrt(least_objective), 1.0)),
    )
