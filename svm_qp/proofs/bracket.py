"""Bounds on the minimum from any point, however poor, by weak duality.

A feasible x₀ gives the upper bound f(x₀). For the lower one take any v = (x₀ + e, y), with y
within its bounds, and its gradient g. Every feasible x has f(x) ≥ L(x) = f(x) − yᵀ(r − Cx). This
Lagrangian is quadratic, with the gradient g at x₀ + e. Expand it there, once at x and once at x₀:

    L(x) = L(x₀) − ½eᵀHe + gᵀ(x − x₀) + ½dᵀHd,    d = x − x₀ − e.

If H + diag(δ) is positive semidefinite (δ = 0 for a convex problem), dᵀHd ≥ −Σδⱼdⱼ², and so

    f(x) ≥ f(x₀) − ½eᵀHe − yᵀ(r − Cx₀) + Σⱼ [gⱼ(xⱼ − x₀ⱼ) − ½δⱼ(xⱼ − x₀ⱼ − eⱼ)²].

Each term of the sum is concave, so it is least at one of xⱼ's bounds. Where a bound is absent, gⱼ
must certainly have the right sign, and e is chosen to give it that. For an SVM's dual, this says
that the model of v meets the hard constraints, and the bound is minus its primal value.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from flint import arb, fmpq

from svm_qp.base.arrays import Array, count
from svm_qp.proofs.basis import Basis
from svm_qp.proofs.matrix import Exact
from svm_qp.proofs.numbers import (
    ZERO,
    float_below,
    midpoint,
    precision,
    support,
    vector,
    zeros,
)
from svm_qp.proofs.program import Box, Hessian, Program
from svm_qp.proofs.search import BASIC, guess, search
from svm_qp.proofs.work import OutOfWork

BITS = 256  # so that rounding adds nothing visible, even where 40 digits cancel
TIGHT = 1e-9  # relative: a bracket this narrow is not worth a solve to narrow it
ROUNDS = 8  # of correction; each holds the rows that the last one broke
SPARE = fmpq(9, 8)  # stretch this many times as far as is needed, to clear the balls' radii
FINEST = 1100  # bits after the point: finer than any float


def bracket(program: Program, x: Array, y: Array, deficits: Array) -> tuple[float, float]:
    """Floats below and above the minimum. Both are infinite if no x is feasible."""
    n = program.n
    v = program.start(x, y)
    if program.box.is_empty or (feasible := _nearest_feasible(program, v[:n])) is None:
        return math.inf, math.inf
    v[:n] = feasible
    with precision(BITS):
        g = program.gradient(v)
        value, lower = arb(program.objective(v, g, program.c)), -math.inf
        with suppress(OutOfWork, ZeroDivisionError):
            for step, moved in _steps(program, v, g, x, y):
                fall = _greatest_fall(program, v, g, step, moved, deficits)
                if fall is not None:
                    lower = max(lower, _float_below(value - fall))
                    if fall <= TIGHT * abs(value):
                        break
        return lower, 0.0 - _float_below(-value)


def _greatest_fall(
    program: Program, v: Array, g: Array, step: Array, moved: Array, deficits: Array
) -> Any:
    """How far below f(x₀) the formula at v + step, whose gradient is `moved`, lets f fall.

    It is `None` unless the formula certainly holds and is finite. The multipliers' part of g is
    r − Cx₀.
    """
    n, box = program.n, program.box
    y, e = (v + step)[n:], step[:n]
    unbounded = _wrong_signs(program, moved).any() or not box.closed[support(deficits)].all()
    moves_fixed = box.fixed[support(e)].any()  # convexity was tested without those variables
    if unbounded or moves_fixed or not (y[box.has_lower[n:]] >= 0).all():
        return None
    ends = []
    for bound, exists in (box.lower, box.has_lower), (box.upper, box.has_upper):
        reach = np.where(exists[:n], bound[:n] - v[:n], ZERO)
        ends.append(deficits * (reach - e) * (reach - e) / 2 - moved[:n] * reach)
    falls = sum(arb(low).max(high) for low, high in zip(*ends, strict=True))
    return e @ (program.H @ e) / 2 + (y * g[n:]).sum() + falls


def _wrong_signs(program: Program, g: Array) -> Array:
    """Marks the variables along which gⱼxⱼ might fall without limit."""
    box = program.box
    return ((~box.has_upper & ~(g >= 0)) | (~box.has_lower & ~(g <= 0)))[: program.n]


def _steps(
    program: Program, v: Array, g: Array, x: Array, y: Array
) -> Iterator[tuple[Array, Array]]:
    """Steps from v that may put g's signs right, the cheapest first, each with the new g."""
    n, wrong = program.n, _wrong_signs(program, g)
    if not wrong.any():
        yield zeros(len(v)), g
        return

    # Stretching v by 1 + t turns g into g + tMv, which widens every margin of a hard margin.
    rates = g - program.c
    needs = vector((arb(g[j]) / -rates[j]).upper() for j in np.flatnonzero(wrong))
    if all(need.is_finite() for need in needs):
        t = max(needs) * SPARE
        yield v * t, g + rates * t

    # Or solve for a step: in x alone, and then, since H may be singular, in y too.
    held = (guess(program, x, y)[0].places == BASIC) & ~program.box.closed
    yield from _corrections(program, g, held & (np.arange(len(v)) < n))
    yield from _corrections(program, g, held)


def _corrections(program: Program, g: Array, held: Array) -> Iterator[tuple[Array, Array]]:
    """Steps in the `held` entries that make g exactly zero on the variables among them.

    Whatever the true H is, such a step lies within the balls.
    """
    n, families, wrong = program.n, _families(program), _wrong_signs(program, g)
    for _ in range(ROUNDS):
        held[:n] |= wrong
        basis = Basis(program, np.flatnonzero(held)).independent()
        (step,) = basis.solve(np.append(-g[:n], zeros(len(g) - n)))
        moved = g + program @ step
        # Those zeros come out as balls around zero, which have no sign. Write them exactly, and
        # with them each relative's g, since (Mv)ⱼ = −cⱼ.
        for j in basis.entries[basis.entries < n].tolist():
            sign, family = families[j]
            for k in family:
                moved[k] = program.c[k] - sign * families[k][0] * program.c[j]
        yield step, moved
        wrong = _wrong_signs(program, moved) & ~held[:n]
        # Where the balls are too wide to tell most signs, holding more rows only widens them.
        uncertain = wrong & ~((moved > 0) | (moved < 0))[:n]
        if not wrong.any() or count(uncertain) > count(held):
            return


def _families(program: Program) -> list[tuple[int, list[int]]]:
    """For each variable a sign, and the variables whose rows of M equal its own up to these signs.

    They are copies of a point, or the two sides of an equality. One's g gives the others' exactly.
    """
    terms: list[list[Any]] = [[] for _ in range(program.n)]
    for part, matrix in enumerate((program.H.V, program.C.T)):
        for j, column, value in zip(matrix.rows, matrix.columns, matrix.integers, strict=True):
            terms[j].append((part, column, value))
    members: dict[Any, list[int]] = defaultdict(list)
    families = []
    for j, row in enumerate(map(sorted, terms)):
        sign = -1 if row and row[0][2] < 0 else 1
        family = members[tuple((part, column, sign * value) for part, column, value in row)]
        family.append(j)
        families.append((sign, family))
    return families


def _nearest_feasible(program: Program, x: Array) -> Array | None:
    """The feasible x + rise − fall with the least Σ(rise + fall), for an x within its bounds."""
    n, box, C = program.n, program.box, program.C
    both = Exact(
        (C.shape[0], 2 * n),
        np.tile(C.rows, 2),
        np.append(C.columns, C.columns + n),
        np.append(C.integers, -C.integers),
        C.scale,
    )
    room = np.append(box.upper[:n] - x, x - box.lower[:n])
    limited = np.append(box.has_upper[:n], box.has_lower[:n])
    moves = Box(zeros(2 * n), room, np.ones(2 * n, bool), limited)
    c = np.append(zeros(2 * n) + 1, program.c[n:] - C @ x)
    repair = Program(Hessian.zero(2 * n), both, c, moves.with_multipliers(box.has_lower[n:]))
    outcome = search(repair, np.zeros(2 * n), None)
    return x + outcome.v[:n] - outcome.v[n : 2 * n] if outcome.status == "optimal" else None


def _float_below(ball: arb) -> float:
    """A float below every number in the ball, whose exponents may be too long to write out."""
    if not abs(ball) < 2**FINEST:
        return -math.inf
    return float_below(midpoint((ball * 2**FINEST).floor().lower()) / 2**FINEST)
