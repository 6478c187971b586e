"""Proofs for an SVM, through its dual, whose minimum is minus the SVM's optimal value:

    minimise ½‖Σαⱼψⱼ‖² + qᵀα subject to one or two sums and 0 ≤ α ≤ caps.

Each term of the loss has ψ = sφ(xᵢ) and q = −margin − s·targetᵢ. Each finite bound of a limit has
ψ = ±Σ weightsₖ φ(pointsₖ), q = ∓bound and no cap. Then w = Σαⱼψⱼ, and the first sum's multiplier
is b.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, count
from svm_qp.base.errors import NonConvexError, UnsupportedError
from svm_qp.proofs import prover
from svm_qp.proofs.kernels import Products, RoundedGaussian, Values, values_of
from svm_qp.proofs.matrix import Exact
from svm_qp.proofs.numbers import (
    Reading,
    binary,
    decimal,
    exactly,
    float_above,
    float_below,
    fraction,
    fractions,
    vector,
    zeros,
)
from svm_qp.proofs.program import Box, Hessian, Program, combinations
from svm_qp.proofs.proof import Digits, Proof
from svm_qp.proofs.qp import digits_of
from svm_qp.proofs.search import search
from svm_qp.proofs.statement import SVM
from svm_qp.proofs.work import OutOfWork, allowance


def prove(svm: SVM, alpha: Array, y: Array) -> Proof:
    """The proof, from the multipliers α and y. Its `x` and `y` are the exact ones."""
    with prover.bounded_work():
        K, points = _kernel(svm, alpha, decimal, rounded=False)
        program = _dual(svm, K, points, decimal)
        restate = partial(_dual, svm, K, points)
        minimum = prover.prove(program, restate, alpha, y, partial(_centred, program))
    bounds, optimum = (0.0 - minimum.upper, 0.0 - minimum.lower), minimum.optimum
    if optimum is None:
        return Proof(*bounds, note=minimum.note)
    x, y = np.split(optimum.v, [program.n])
    return Proof(
        *bounds, exact=True, objective=-fraction(optimum.value),
        w=_weights(program, x), x=fractions(x), y=fractions(y),
    )  # fmt: skip


def more_digits(svm: SVM, alpha: Array) -> Digits | None:
    """The dual's exact outcome, with each float read as its binary value; `None` if too dear."""
    try:
        with allowance(prover.DIGITS_SECONDS):
            program = _dual(svm, *_kernel(svm, alpha, binary, rounded=True), binary)
            outcome = search(program, alpha, None, partial(_centred, program))
    except (OutOfWork, UnsupportedError, NonConvexError):
        return None
    if not prover.is_faithful(program, outcome):
        return None
    return replace(digits_of(program, outcome), w=_weights(program, outcome.v[: program.n]))


def prove_inseparable(svm: SVM, weights: Array) -> Proof:
    """Exact weights at which the two classes' hulls meet, from floats at which they nearly do.

    They minimise ½‖Σ weightᵢ yᵢ φ(xᵢ)‖² over weights ≥ 0 that sum to one in each class. If the
    hulls are apart, that is ½ distance², and the hard margin's optimal value is 2/distance².
    """
    with prover.bounded_work():
        # Rounded or not, the Gaussian's points are independent: hulls meet only at a shared row.
        K, points = _kernel(svm, weights, decimal, rounded=True)
        dual, (signs,) = _dual(svm, K, points, decimal), svm.loss.signs
    n, classes = dual.n, Exact.read(np.array([signs > 0, signs < 0], float), decimal)
    box = Box.read(np.zeros(n), np.where(svm.weights > 0, np.inf, 0), decimal)
    c = np.append(zeros(n), zeros(2) + 1)
    hulls = Program(dual.H, classes, c, box.with_multipliers(np.zeros(2, bool)))
    try:
        with allowance(prover.SEARCH_SECONDS):
            nearest = search(hulls, weights, None)
    except OutOfWork:
        return Proof(0.0, math.inf, note="The search for exact weights passed its limit of work.")
    exact = nearest.v[:n]
    if ((dual.H @ exact)[svm.weights > 0] == 0).all():  # no f tells the two means apart
        point = _weights(dual, np.where(signs > 0, exact, zeros(n)))
        return Proof(math.inf, math.inf, exact=True, weights=fractions(exact), point=point)
    note = "The hulls meet only to within rounding"
    if not K.is_psd:
        return Proof(0.0, math.inf, note=f"{note}: no exact weights were found.")
    note += ": in exact arithmetic the classes are separable."
    if isinstance(K, RoundedGaussian):
        return Proof(0.0, math.inf, note=note)
    return Proof(float_below(1 / nearest.value), float_above(1 / nearest.value), note=note)


def check_size(svm: SVM, support_size: int) -> None:
    """Refuse a kernel or a size that cannot be proved, given the number of support vectors."""
    limits = svm.limits
    others = sum(limit.points.size + limit.weights.size for limit in limits)
    variables = svm.loss.signs.size + sum(2 * len(limit.lower) for limit in limits)
    anchors = sum(limit.points.shape[0] for limit in limits)
    prover.check_size(svm.kernel, svm.X, variables, support_size + anchors, others)


def _kernel(svm: SVM, alpha: Array, read: Reading, *, rounded: bool) -> tuple[Values, Array]:
    """The kernel's matrix on the rows and the limits' points, and the point of each."""
    check_size(svm, count(alpha))
    parts = [svm.X, *(limit.points for limit in svm.limits)]
    X = sp.vstack(list(map(sp.csr_array, parts)), "csr") if svm.limits else svm.X
    return values_of(svm.kernel, X, read, rounded=rounded)


def _dual(svm: SVM, K: Values, points: Array, read: Reading) -> Program:
    loss, sides = svm.loss, len(svm.loss.signs)
    signs, hard = exactly(loss.signs, read), math.isinf(loss.C)
    targets = exactly(np.broadcast_to(loss.targets, loss.signs.shape), read)
    caps = _row_weights(svm, read) * (0 if hard else read(loss.C))
    vectors = [sp.vstack([sp.diags_array(side) for side in loss.signs])]
    q, intercepts = [-read(loss.margin) - signs * targets], [signs]
    for limit in svm.limits:
        bounds = np.column_stack([limit.lower, limit.upper])
        rows, is_upper = np.nonzero(np.isfinite(bounds))
        side = 1.0 - 2 * is_upper
        vectors.append(sp.diags_array(side) @ sp.csr_array(limit.weights)[rows])
        q.append(exactly(-side * bounds[rows, is_upper], read))
        each = zeros(limit.points.shape[0]) + int(limit.intercept)
        intercepts.append(Exact.read(vectors[-1], read) @ each)

    n = sum(map(len, q))
    extra = n - len(signs)
    sums = [(np.concatenate(intercepts), read(0))] if loss.balanced else []
    if loss.nu is not None:
        sums.append((np.append(zeros(len(signs)) + 1, zeros(extra)), read(loss.nu) * caps.sum()))
    coefficients, totals = zip(*sums, strict=True)
    rows, columns = np.divmod(np.arange(len(sums) * n), n)
    capped = np.append(np.tile((svm.weights == 0) | (not hard), sides), np.zeros(extra, bool))
    box = Box(zeros(n), np.append(np.tile(caps, sides), zeros(extra)), np.ones(n, bool), capped)
    return Program(
        Hessian(K, combinations(sp.block_diag(vectors), points, read)),
        Exact.of((len(sums), n), rows, columns, np.concatenate(coefficients)),
        np.concatenate([*q, totals]),
        box.with_multipliers(np.zeros(len(sums), bool)),
    )


def _row_weights(svm: SVM, read: Reading) -> Array:
    """Each row's weight times that of its class."""
    weights = exactly(svm.weights, read)
    if svm.class_weight is None:
        return weights
    classes = (svm.loss.signs[0] > 0).astype(np.intp)
    if isinstance(svm.class_weight, str):
        factors = vector(weights.sum() / 2 / weights[classes == k].sum() for k in range(2))
    else:
        factors = exactly(svm.class_weight, read)
    return weights * factors[classes]


def _centred(program: Program, v: Array) -> Array:
    """The optimum with each intercept in the middle of its interval, or at its only end.

    With two sums, y moves along (1, 1) and along (1, −1), which each shift the g of one sign.
    """
    n, box = program.n, program.box
    can_fall, can_rise = (v != box.lower)[:n], (~box.has_upper | (v != box.upper))[:n]
    for direction in ([1],) if len(v) == n + 1 else ([1, 1], [1, -1]):
        step = zeros(len(direction)) + direction
        rates = program.C.T @ step
        up, down = rates > 0, rates < 0
        if (can_fall & can_rise & (up | down)).any():
            continue  # a free support vector pins it
        roots = -program.gradient(v)[:n] / np.where(up | down, rates, 1)
        floors = roots[(can_rise & up) | (can_fall & down)]
        ceilings = roots[(can_fall & up) | (can_rise & down)]
        ends = [end(values) for end, values in ((max, floors), (min, ceilings)) if len(values)]
        v = np.append(v[:n], v[n:] + step * sum(ends) / max(len(ends), 1))
    return v


def _weights(program: Program, alpha: Array) -> Array | None:
    """w = Σαⱼψⱼ, if the points are explicit."""
    K = program.H.K
    return fractions(K.X.T @ (program.H.V.T @ alpha)) if isinstance(K, Products) else None
