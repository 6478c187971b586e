"""What each residual is divided by, so that it has no units."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from svm_qp.base.arrays import EPS, TINY, Array
from svm_qp.qp.operators import Gram, Margins
from svm_qp.qp.scaling import equilibrate

if TYPE_CHECKING:
    from svm_qp.qp.program import QP

ROUNDING = 4 * EPS  # of a sum, relative to the size of its terms


@dataclass(frozen=True)
class Units:
    """The natural size of each vector's entries, as an array or one number for all.

    `resolution` sharpens the tolerance on margins. With a tiny C every score is a sliver of one
    margin, and it is the slivers that decide w.
    """

    variable: Any
    gradient: Any
    inequality: Any
    multiplier: Any
    equality: Any
    resolution: float = 1.0
    least_objective: float = TINY


def units_at(qp: "QP", x: Array, z: Array, y: Array, gradient_terms: Array) -> Units:
    """The units at one point. `gradient_terms` is |P||x| + |q| + |G|ᵀ|z| + |A|ᵀ|y|."""
    if qp.margin_unit is not None and isinstance(qp.P, Gram):
        margin = qp.margin_unit(y)
        alpha = multiplier_size(x, qp.ub - qp.lb)
        balance = qp.A.size(x) + np.abs(qp.b) + TINY
        return Units(alpha, margin, 1.0, 1.0, balance, resolution(qp.P.lengths, x, margin))
    if qp.margin_unit is not None and isinstance(qp.G, Margins):
        margin, d = qp.margin_unit(y), qp.G.width
        gradient = gradient_terms + TINY
        gradient[:d] += np.abs(x[:d]).max() + ROUNDING * gradient[:d].max()
        caps = np.full(len(z), np.inf)
        caps[: qp.G.slacks] = qp.q[d + 1 :]
        alpha = multiplier_size(z, caps)
        return Units(margin, gradient, margin, alpha, 1.0, resolution(qp.G.lengths, z, margin))

    # Any other QP: each entry counts relative to its own terms. Those may all be zero, so a
    # thousandth of the largest of its kind, after equilibration, is added.
    columns, rows = equilibrate(qp)
    natural = _natural_size(qp, columns, rows)
    rows = rows[: len(z)]
    variable = np.abs(x) + 1e-3 * columns * max(np.abs(x / columns).max(), 1e-3 * natural) + TINY
    slope = (
        float((columns * (np.abs(qp.q) + natural * columns * np.abs(qp.P.diagonal()))).max()) or 1.0
    )
    pull = 1e-3 * max((gradient_terms * columns).max(), 1e-3 * slope)
    return Units(
        variable,
        gradient_terms + pull / columns + TINY,
        qp.G.size(variable) + np.abs(qp.h) + TINY,
        np.abs(z) + pull * rows + TINY,
        qp.A.size(variable) + np.abs(qp.b) + TINY,
        least_objective=1e-6 * natural * slope + TINY,
    )


def _natural_size(qp: "QP", columns: Array, rows: Array) -> float:
    """The least size that the data suggests for an equilibrated x, to go by when x is zero."""
    curvature = qp.P.diagonal()
    hints = np.abs(
        np.concatenate(
            [
                qp.q / np.where(curvature > 0, curvature, np.inf) / columns,
                rows * np.concatenate([qp.h, qp.b]),
                qp.lb / columns,
                qp.ub / columns,
            ]
        )
    )
    hints = hints[(hints > 0) & (hints < np.inf)]
    return float(hints.min()) if len(hints) else 1.0


def multiplier_size(alpha: Array, caps: Array) -> Array:
    """min(Cᵢ, max |α|): a multiplier is small only beside both its own cap and the others."""
    largest = max(float(np.abs(alpha).max()), TINY)
    return np.where(caps > 0, np.minimum(caps, largest), largest)


def resolution(lengths: Array, alpha: Array, margin: float) -> float:
    """The largest score that multipliers of this size could give, in margins, if below one."""
    return min(1.0, float(lengths.max() * (lengths @ np.abs(alpha))) / margin) or 1.0
