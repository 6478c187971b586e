"""An SVM's QP in terms of its multipliers α, whether it is posed as a primal or as a dual."""

from typing import TYPE_CHECKING

import numpy as np

from svm_qp.base.arrays import ROUNDING, Array, dense, typical
from svm_qp.base.frozen import cached, constant
from svm_qp.qp.operators import Diagonal, Gram, Margins, SignedPoints
from svm_qp.qp.point import Point

if TYPE_CHECKING:
    from svm_qp.qp.program import QP


class DualView:
    """The QP as min ½‖Σαᵢvᵢ‖² + qᵀα subject to Aα = total and lb ≤ α ≤ ub.

    `width` is the length of w among a primal's variables, and `None` for a dual.
    """

    def __init__(self, qp: "QP") -> None:
        self.qp, self.vectors = qp, vectors_of(qp)
        if isinstance(qp.G, Margins):
            self.width: int | None = qp.G.width
            self.q, self.lb, self.ub = qp.h, np.zeros(len(qp.h)), np.full(len(qp.h), np.inf)
            self.ub[: qp.G.slacks] = qp.q[qp.G.width + 1 :]
            self.A, self.total = qp.G.intercept[None], qp.q[qp.G.width, None]
        else:
            self.width, self.q, self.lb, self.ub = None, qp.q, qp.lb, qp.ub
            self.A, self.total = dense(qp.A.explicit()), qp.b

    def read(self, point: Point) -> tuple[Array, Array, Array | None]:
        """α, the multipliers y of the sums (the intercept first), and w if the point has one."""
        if (d := self.width) is not None:
            return (
                np.zeros(len(self.q)) if point.z is None else point.z,
                point.x[d, None],
                point.x[:d],
            )
        return point.x, np.zeros(len(self.A)) if point.y is None else point.y, point.w

    def write(self, alpha: Array, y: Array, w: Array | None, slack: Array | None = None) -> Point:
        """The inverse of `read`. A primal's ξ defaults to the hinge, less what is only rounding."""
        if not isinstance(G := self.qp.G, Margins):
            return Point(alpha, y=y, w=w)
        w = G.weights(alpha) if w is None else w
        if slack is None:
            shift = y[0] * G.intercept
            slack = -(self.q + shift + G.margins(w))
            slack *= slack > ROUNDING * (G.margins_size(w) + np.abs(shift) + np.abs(self.q))
        return Point(np.concatenate([w, y, slack[: G.slacks]]), z=alpha)

    def active(self, point: Point, on_bounds: bool) -> tuple[Array, Array]:
        """Which αᵢ are at their lower and upper bounds.

        An interior point is on none. Of each complementary pair, a distance to a bound and that
        bound's multiplier, it is taking one to zero: the smaller.
        """
        alpha, y, _ = self.read(point)
        if on_bounds:
            return alpha <= self.lb, alpha >= self.ub
        if self.width is None:
            assert point.z_box is not None
            surplus = -point.z_box
        else:
            surplus = self.q - self.qp.G @ point.x
            surplus[: self.qp.n - self.width - 1] -= point.x[self.width + 1 :]
        margin = min(self.margin(y), self.reach(alpha) or self.margin(y))
        pull = surplus / margin * np.minimum(self.caps, np.abs(alpha).max())
        low = alpha - self.lb <= np.maximum(pull, 0)
        return low, (self.ub - alpha <= np.maximum(-pull, 0)) & (~low | (self.lb == self.ub))

    def margin(self, y: Array) -> float:
        """The size of one margin."""
        if self.qp.margin_unit is None:
            return typical(self.q)
        return self.qp.margin_unit(y)

    def surplus(self, y: Array, scores: Array) -> Array:
        """By how much each row clears its margin: yᵢf(xᵢ) − 1, for a classifier."""
        return self.q + y @ self.A + scores

    @constant
    def caps(self) -> Array:
        """How far each αᵢ can move."""
        return self.ub - self.lb if self.lb.any() else self.ub

    @cached
    def typical_cap(self) -> float:
        """The median cap, which a few heavy rows cannot raise; infinite if any αᵢ has none."""
        largest = float(self.caps.max())
        return largest if largest in (np.inf, self.caps.min()) else typical(self.caps)

    @property
    def typical_total(self) -> float:
        """Σ|α| with every αᵢ at that cap."""
        return len(self.q) * self.typical_cap

    def reach(self, alpha: Array) -> float:
        """The most that multipliers of this size could add to a typical score."""
        return reach_of(
            alpha, self.vectors.lengths, self.vectors.typical_length, self.typical_total
        )


def reach_of(alpha: Array, lengths: Array, typical_length: float, typical_total: float) -> float:
    """The bound |Σαⱼ⟨vᵢ, vⱼ⟩| ≤ ‖vᵢ‖ Σ|αⱼ|‖vⱼ‖ for a typical vᵢ, which no few rows can swell."""
    return typical_length * min(float(lengths @ np.abs(alpha)), typical_length * typical_total)


def has_view(qp: "QP") -> bool:
    """Whether the QP is an SVM's dual or primal, with nothing added that a view would miss."""
    if isinstance(qp.P, Gram):
        return not len(qp.h)
    if not (isinstance(qp.G, Margins) and isinstance(qp.P, Diagonal)) or len(qp.b):
        return False
    d, curvature = qp.G.width, qp.P.diagonal()
    plain = (curvature[:d] == 1).all() and not curvature[d:].any() and not qp.q[:d].any()
    unbounded = (qp.ub == np.inf).all() and (qp.lb[: d + 1] == -np.inf).all()
    return bool(plain and unbounded and not qp.lb[d + 1 :].any() and (qp.q[d + 1 :] > 0).all())


def vectors_of(qp: "QP") -> SignedPoints:
    """The signed points that an SVM's QP is made of."""
    vectors = qp.G if isinstance(qp.G, Margins) else qp.P
    assert isinstance(vectors, SignedPoints)
    return vectors
