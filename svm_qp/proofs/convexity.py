"""Whether a given matrix H is positive semidefinite, and what can be said if it is only nearly so.

A Gram matrix computed in floats usually has eigenvalues just below zero, so its QP is not convex.
For any matrix L, though, H = LLᵀ + R, and R + diag(δ) is diagonally dominant for some δ ≥ 0. So
H + diag(δ) is positive semidefinite. Floats propose L, and R is exact. δ is H's deficit.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from flint import fmpq, fmpz, fmpz_mat

from svm_qp.base.arrays import Array
from svm_qp.base.errors import NonConvexError, UnsupportedError
from svm_qp.proofs.numbers import length, support, vector, zeros
from svm_qp.proofs.program import Program
from svm_qp.proofs.work import CALL, ENTRY, OutOfWork, allowance, spend

MAX_DEFICIT = fmpq(1, 100)  # of the diagonal: float32's errors, summed along a row, stay below it
FACTOR_BITS = 56  # L's entries are below 2, so this holds their floats' digits in an int64
MAX_POINTS = 1_000  # L and R take seconds at this size, and grow as its cube
ELIMINATION_SECONDS = 1.0  # short, since it is wasted on a matrix that rounding made indefinite


def deficit(program: Program) -> Array:
    """δ, for the variables that can move. It raises if that is more than rounding explains."""
    H, deficits = program.H, zeros(program.n)
    if H.K.is_psd or not len(curved := np.flatnonzero(_movable(program) & ~H.flat)):
        return deficits
    if (size := len(H.V.touched(curved))) > MAX_POINTS:
        raise UnsupportedError(
            f"The problem is too large to prove: the matrix whose convexity must be tested has "
            f"{size:,} rows, past the limit of {MAX_POINTS:,}."
        )
    block = H.block(curved)
    shortfall = _shortfall(block)
    if shortfall is None or (shortfall > _diagonal(block) * MAX_DEFICIT).any():
        raise NonConvexError(
            "The Hessian (P, or the kernel's matrix) has a negative eigenvalue, beyond what "
            "rounding explains, so a KKT point cannot be proved optimal."
        )
    if len(support(shortfall)) and not _eliminates(block):
        deficits[curved] = shortfall * H.scale
    return deficits


def is_global(program: Program, v: Array) -> bool:
    """Whether a KKT point is certainly the minimum, though H has a deficit.

    A feasible step d changes f by at least gᵀd + ½dᵀHd. It has Ad = 0 for the equalities A, and
    gⱼdⱼ ≥ |gⱼ|dⱼ²/widthⱼ for a variable with two bounds. So f cannot fall if, for some ρ,
    H + ρAᵀA + diag(2|g|/width) is positive semidefinite.
    """
    H, box, n = program.H, program.box, program.n
    movable = np.flatnonzero(_movable(program) & ~H.flat)
    if not len(movable):
        return True
    g, denominator = program.scaled_gradient(v)
    # An equality with a flat variable in it says nothing about the step in the curved ones.
    loose = program.C.T.touched(np.flatnonzero(_movable(program) & H.flat))
    A = program.C.block(np.setdiff1d(np.flatnonzero(~box.has_lower[n:]), loose), movable)
    # In integers, with bits to spare, since the last term is rounded down.
    block, sums = H.block(movable) * 2**FACTOR_BITS, A.transpose() * A
    unit = H.scale / 2**FACTOR_BITS
    rho = max(_diagonal(block)) // max(1, *_diagonal(sums))  # as large as H
    block += sums * rho
    for at, j in enumerate(movable.tolist()):
        if box.closed[j]:
            curvature = 2 * abs(g[j]) / (box.upper[j] - box.lower[j])
            block[at, at] += (curvature / unit).floor() // denominator
    shortfall = _shortfall(block)
    return shortfall is not None and not len(support(shortfall))


def with_implied_bounds(program: Program) -> Program:
    """The same feasible set, with the bounds that a row implies, as Σx = 1 does for x ≥ 0.

    If each term of Σaⱼxⱼ ≤ r is least at a bound, none can exceed that by more than is left of r.
    """
    C, n, old = program.C, program.n, program.box
    box = old.copy()
    spend(len(C.rows), 8 * CALL, C.bits, C.bits)
    for sign, holds in (1, np.ones(C.shape[0], bool)), (-1, ~old.has_lower[n:]):  # = is ≤ and ≥
        slopes = C.integers * (sign * C.scale)
        rising = slopes > 0
        ends = np.where(rising, old.lower[C.columns], old.upper[C.columns])
        holds[C.rows[~np.where(rising, old.has_lower[C.columns], old.has_upper[C.columns])]] = False
        left = sign * program.c[n:]
        np.subtract.at(left, C.rows, slopes * ends)
        for at in np.flatnonzero(holds[C.rows] & ~old.closed[C.columns]):
            box.narrow(C.columns[at], ends[at] + left[C.rows[at]] / slopes[at], above=rising[at])
    return replace(program, box=box)


def with_caps(program: Program, v: Array, deficits: Array) -> Program:
    """A hard margin's dual with caps that leave its minimum as it is; any other program unchanged.

    Let x ≥ 0 and r = 0, and let v = (x₀, y) be within its bounds, with the margins (Mv)ⱼ ≥ m > 0.
    Write H′ = H + diag(δ) and S = Σx. A feasible x has yᵀCx ≤ 0, so x₀ᵀH′x ≥ mS. By Cauchy and
    Schwarz, f(x) ≥ ½(m²/x₀ᵀH′x₀ − max δ)S² − S·max|q|, which exceeds f(0) once S is large enough.
    """
    n, box, movable = program.n, program.box, _movable(program)
    x = v[:n]
    cone = box.has_lower[:n].all() and (box.lower == 0).all() and (x[~movable] == 0).all()
    if not cone or len(support(program.c[n:])) or not movable.any():
        return program
    margin, square = min((program @ v)[:n][movable]), x @ (program.H @ x + deficits * x)
    if not margin > 0 or not margin**2 > max(deficits) * square > 0:
        return program
    cap = 2 * max(abs(program.c)) / (margin**2 / square - max(deficits))
    capped = box.has_upper | (np.arange(len(v)) < n)
    upper = np.where(capped & ~box.has_upper, cap, box.upper)
    return replace(program, box=replace(box, upper=upper, has_upper=capped))


def _movable(program: Program) -> Array:
    return ~program.box.fixed[: program.n]


def _diagonal(block: fmpz_mat) -> Array:
    return vector(block[i, i] for i in range(block.nrows()))


def _shortfall(block: fmpz_mat) -> Array | None:
    """The deficit of a matrix of integers; `None` if an entry is too large for its diagonal."""
    size, diagonal = block.nrows(), _diagonal(block)
    spend(size**2, 4 * CALL + 4 * size)
    # Scale by powers of two, until the diagonal is near one in units of 2^(-2·bits).
    halves = [entry.bit_length() // 2 for entry in diagonal]
    bits = max(halves) + FACTOR_BITS
    scales = vector(fmpz(2) ** (bits - half) for half in halves)
    scaled = vector(block.entries()).reshape(size, size) * scales * scales[:, None]
    if (diagonal < 0).any() or length(scaled.ravel()) > 2 * bits + 2:
        return None
    floats = (scaled >> (2 * bits - FACTOR_BITS)).astype(float) / 2.0**FACTOR_BITS
    values, vectors = np.linalg.eigh(floats)
    spared = max(values[0], 0) / 2  # left in R's diagonal, to dominate the errors of L
    factor = np.clip(vectors * np.sqrt(np.maximum(values - spared, 0)), -2, 2)
    L = fmpz_mat((factor * 2.0**FACTOR_BITS).astype(np.int64).tolist())
    square = L * L.transpose() * fmpz(4) ** (bits - FACTOR_BITS)
    R = scaled - vector(square.entries()).reshape(size, size)
    excess = abs(R).sum(axis=1) - abs(R.diagonal()) - R.diagonal()
    return vector(fmpq(max(e, 0), s * s) for e, s in zip(excess, scales, strict=True))


def _eliminates(block: fmpz_mat) -> bool:
    """Whether exact elimination shows, within its allowance, that no eigenvalue is negative.

    This settles the singular matrices, which have no diagonal to spare. By Sylvester's identity,
    each step's division is exact.
    """
    size, previous = block.nrows(), fmpz(1)
    with allowance(ELIMINATION_SECONDS), suppress(OutOfWork):
        while min(diagonal := _diagonal(block)) >= 0 and (pivot := max(diagonal)) > 0:
            spend(3 * size**2, ENTRY, pivot.bit_length(), pivot.bit_length())
            j = int(np.argmax(diagonal))
            column = fmpz_mat(size, 1, [block[i, j] for i in range(size)])
            block, previous = (block * pivot - column * column.transpose()) / previous, pivot
    return bool(block.is_zero())
