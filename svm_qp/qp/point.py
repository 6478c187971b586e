"""A candidate answer to a QP."""

from dataclasses import dataclass

from svm_qp.base.arrays import Array


@dataclass(frozen=True, eq=False)
class Point:
    """x and its multipliers, signed so that Px + q + Gᵀz + Aᵀy + z_box = 0 with z ≥ 0.

    z_box is negative at a lower bound and positive at an upper one. Left out, the checker
    derives it from that equation; z and y may be left out if there are no such constraints.

    Where P = FFᵀ with F explicit, `w` may carry Fᵀx. At a large C the terms of Fᵀx cancel to
    fewer digits than the answer has, so w is a variable of its own and w = Fᵀx is checked.
    """

    x: Array
    z: Array | None = None
    y: Array | None = None
    z_box: Array | None = None
    w: Array | None = None
