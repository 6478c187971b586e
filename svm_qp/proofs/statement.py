"""Problems as plain data: the user's own floats, on which no arithmetic has been done."""

from dataclasses import dataclass
from typing import Literal

from svm_qp.base.arrays import Array, Matrix
from svm_qp.kernels import Kernel


@dataclass(frozen=True, eq=False)
class Loss:
    """Σᵢ Cᵢ max(0, margin + sᵢ(targetᵢ − f(xᵢ))), once for each row s of `signs`.

    Cᵢ = C · weightᵢ, and an infinite C makes each term a constraint. The dual has a multiplier
    0 ≤ α ≤ Cᵢ for each term. It has the sum Σαs = 0 if `balanced`, then Σα = νΣCᵢ if `nu` is given.
    """

    signs: Array
    margin: float = 0.0
    targets: Array | float = 0.0
    C: float = 1.0
    nu: float | None = None
    balanced: bool = True


@dataclass(frozen=True, eq=False)
class Limit:
    """lower ≤ weights @ f(points) ≤ upper. Without `intercept`, read wᵀφ for f."""

    points: Matrix
    weights: Matrix
    lower: Array
    upper: Array
    intercept: bool


@dataclass(frozen=True, eq=False)
class SVM:
    """minimise ½‖w‖² + the loss, within the limits, where f(x) = wᵀφ(x) + b.

    The multipliers are in this order: the loss's, sign by sign; then one for each finite bound of
    the limits, row by row, the lower first.

    A classifier's `class_weight` multiplies the `weights` of the rows of sign −1 and of sign +1.
    "balanced" gives each of the two half of the total weight.
    """

    kernel: Kernel
    X: Matrix
    weights: Array
    loss: Loss
    limits: tuple[Limit, ...] = ()
    class_weight: Array | Literal["balanced"] | None = None


@dataclass(frozen=True, eq=False)
class InnerProducts:
    """The matrix VKVᵀ, where K holds the kernel's values on the rows of X and V is `vectors`.

    If there is an `origin`, X is the user's rows less that, rounded.
    """

    kernel: Kernel
    X: Matrix
    vectors: Matrix
    origin: Array | None = None


@dataclass(frozen=True, eq=False)
class Quadratic:
    """minimise ½xᵀPx + qᵀx subject to Gx ≤ h, Ax = b and lb ≤ x ≤ ub.

    The matrices are dense or sparse, and an absent constraint has no rows.
    """

    P: Matrix | InnerProducts
    q: Array
    G: Matrix
    h: Array
    A: Matrix
    b: Array
    lb: Array
    ub: Array
