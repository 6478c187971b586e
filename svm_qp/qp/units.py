"""The unit of each residual: what `tol` is a share of.

A unit comes from the equation's own terms, or from a median or a minimum over the data. None comes
from a maximum or a mean, through which one huge entry would loosen the test on all the others.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from svm_qp.base.arrays import ROUNDING, TINY, Array, typical
from svm_qp.qp.point import Point
from svm_qp.qp.residuals import Residuals
from svm_qp.qp.view import DualView

if TYPE_CHECKING:
    from svm_qp.qp.program import QP

ABSOLUTE = 1e-3  # LIBSVM's default tolerance, in the user's units; we allow no more than it does
DATUM_DIGITS = 1e-9  # a margin is at least this share of its own constants, whose digits end


class Unit(NamedTuple):
    """A residual is held to tol · `fine`, and its rounding is compared with `natural`."""

    fine: Any
    natural: Any = np.inf


@dataclass(frozen=True)
class Units:
    """One for each of the `Residuals`. `x` serves both bounds, and `stationarity` serves z_box."""

    x: Unit
    z: Unit
    inequality: Unit
    equality: Unit
    stationarity: Unit
    factor: Unit
    gap: Unit


def units_at(qp: "QP", point: Point, r: Residuals, tol: float) -> Units:
    """The units at one point: in margins if the QP says what one is, else in its own terms."""
    if qp.margin_unit is not None and qp.has_view:
        return _in_margins(DualView(qp), point, r.quadratic, tol)
    return _in_own_terms(qp, point, r, tol)


def largest_unit(tol: float) -> float:
    """The unit at which `tol` allows an error of `ABSOLUTE`, or of `tol` if that is more."""
    return max(1.0, ABSOLUTE / (tol + TINY))


def score_unit(margin: float, reach: float, tol: float) -> float:
    """One margin, or the `reach` of a typical score if that is less.

    With a tiny C every score is a sliver of one margin, and it is the slivers that decide w.
    """
    return min(margin, reach or margin, largest_unit(tol))


def gap_unit(objective: float, square: float, work: float, tol: float) -> float:
    """|objective|, between the `work` of the multipliers over one margin and a share `tol` of it.

    Above that range it is swollen by outliers, and below it the objective is as good as zero. If
    the `square` ‖w‖² is negative, the QP is not convex and the gap bounds no objective at all.
    """
    return (
        work if square < -ROUNDING * work else min(max(abs(objective), tol * work), work)
    ) + TINY


class MarginUnits(NamedTuple):
    """An SVM's units."""

    score: float
    w: float
    alpha: Array
    total: float  # of a sum of the αᵢ
    gap: float


def margin_units(view: DualView, alpha: Array, y: Array, square: float, tol: float) -> MarginUnits:
    """The units at α and the intercepts y, where ‖w‖² is `square`.

    w is held to its own length, or if that is less, to what moves a typical score by its unit.
    αᵢ is held to what moves w by as much, or to its box if that is less.
    """
    margin, length, box = view.margin(y), view.vectors.typical_length, view.ub - view.lb
    score = score_unit(margin, view.reach(alpha), tol)
    w = max(score, min(length * abs(square) ** 0.5, largest_unit(tol))) / length
    multipliers = w * length / np.maximum(view.vectors.lengths, length) ** 2 + TINY
    np.minimum(multipliers, box, out=multipliers, where=box > 0)
    total = typical(multipliers)
    work = margin * (float(np.abs(alpha).sum()) or total)
    gap = gap_unit(square / 2 + view.q @ alpha, square, work, tol)
    return MarginUnits(score, w, multipliers, total, gap)


def _in_margins(view: DualView, point: Point, square: float, tol: float) -> Units:
    """The `margin_units`, each beside its residual."""
    alpha, y, _ = view.read(point)
    score, weights, multipliers, total, gap = margin_units(view, alpha, y, square, tol)
    constants = np.abs(view.q) + np.abs(y).sum()
    scores = Unit(score, np.maximum(view.margin(y), DATUM_DIGITS * constants))
    absent = Unit(1.0)
    if view.width is None:
        return Units(
            x=Unit(multipliers), z=absent, inequality=absent, equality=Unit(total),
            stationarity=scores, factor=Unit(weights), gap=Unit(gap),
        )  # fmt: skip
    # In a primal's (w, b, ξ), stationarity reads w = Σαᵢyᵢxᵢ, Σαᵢyᵢ = 0 and βᵢ = Cᵢ − αᵢ.
    slacks = view.qp.n - view.width - 1
    stationarity = np.concatenate([np.full(view.width, weights), [total], multipliers[:slacks]])
    return Units(
        x=Unit(score), z=Unit(multipliers), inequality=scores, equality=absent,
        stationarity=Unit(stationarity), factor=absent, gap=Unit(gap),
    )  # fmt: skip


def _in_own_terms(qp: "QP", point: Point, r: Residuals, tol: float) -> Units:
    """Any QP's units: each equation's own terms, within limits that the data sets.

    From below, since at the optimum all its terms may be zero. From above, since a huge variable
    must not hide a contradiction among the small ones beside it.
    """
    x, z, inequality, equality, stationarity, smallest_cost, smallest_side = qp.sizes
    cost, side = np.clip([smallest_cost, smallest_side], 1.0, largest_unit(tol))
    gradient = np.maximum(r.stationarity.terms, r.z_box.terms)
    least = float(np.min(x * stationarity)) + TINY  # of the objective
    return Units(
        Unit(np.clip(np.abs(point.x), x, side)),
        Unit(z),
        Unit(np.clip(r.inequality.terms, inequality, side)),
        Unit(np.clip(r.equality.terms, equality, side)),
        Unit(np.clip(gradient, stationarity, cost)),
        Unit(np.clip(r.factor.terms, np.sqrt(least), 1.0)),
        Unit(max(abs(r.objective.value), least), max(r.objective.terms, least)),
    )
