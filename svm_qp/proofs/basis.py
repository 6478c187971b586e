"""The linear algebra of an active set: M_BB v = rhs, on a basis B of entries of v.

A leaf is an entry whose row of M_BB has one non-zero, in the column of its partner: a slack
variable and its row, or a bound written as a row and its variable. The leaf's equation gives the
partner, and the partner's gives the leaf. Only the rest, the core, needs a dense solve.
"""

from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx, fmpq_mat, nmod_mat

from svm_qp.base.arrays import Array
from svm_qp.base.frozen import cached
from svm_qp.proofs.numbers import midpoint, vector, zeros
from svm_qp.proofs.program import Program
from svm_qp.proofs.work import CALL, ENTRY, spend

PRIME = 2**61 - 1  # what is independent modulo a prime is independent
LIFTING = 5.0  # an exact solve of k equations costs about this many times k³ products of entries


class Basis:
    """Some `entries` of v, in order of preference."""

    def __init__(self, program: Program, entries: Array) -> None:
        self.program, self.entries = program, entries
        self.leaves, self.partners, self.links = _leaves(program, entries)
        core = entries[~np.isin(entries, [self.leaves, self.partners])]
        self.variables, self.rows = core[core < program.n], core[core >= program.n] - program.n
        self.core = np.append(self.rows + program.n, self.variables)

    def independent(self) -> "Basis":
        """A largest part on which M is not singular, with the multipliers preferred.

        M is symmetric but for the signs of some rows, so independent columns that span the
        others have a non-singular block on the diagonal.
        """
        size = len(self.core)
        spend(size**3, 1)
        echelon, rank = nmod_mat(self._exact.numer_denom()[0], PRIME).rref()
        leading = [next(j for j in range(i, size) if echelon[i, j] != 0) for i in range(rank)]
        entries = np.concatenate([self.leaves, self.partners, self.core[leading]])
        return self if rank == size else Basis(self.program, entries)

    def solve(self, *sides: Array, exact: bool = False) -> list[Array]:
        """For each side, the v that is zero off the basis, and has Mv = side on it.

        In balls, it raises `ZeroDivisionError` unless M_BB is certainly non-singular.
        """
        size, solutions = len(self.core), [zeros(len(side)) for side in sides]
        for v, side in zip(solutions, sides, strict=True):
            v[self.partners] = side[self.leaves] / self.links
        left = [self._left(v, side)[self.core] for v, side in zip(solutions, sides, strict=True)]
        right = size, len(sides), np.transpose(left).ravel().tolist()
        answer: Any
        if exact:
            H = self.program.H
            bits = H.K.bits + 2 * H.V.bits + self.program.C.bits
            spend(size**3, LIFTING * bits / 8, bits, bits / LIFTING)
            answer = self._exact.solve(fmpq_mat(*right))
        else:
            spend(size**2 * (size / 2 + 2 * len(sides)), 2 * ENTRY, ctx.prec, ctx.prec)
            answer = self._balls.solve(arb_mat(*right))
        for at, (v, side) in enumerate(zip(solutions, sides, strict=True)):
            v[self.core] = vector(answer.entries())[at :: len(sides)]
            v[self.leaves] = self._left(v, side)[self.partners] / -self.links
        return solutions

    def _left(self, v: Array, side: Array) -> Array:
        """What v leaves of the side. Without leaves, nothing has been found before it is used."""
        return side - self.program @ v if len(self.leaves) else side

    @cached
    def _exact(self) -> fmpq_mat:
        """M on the core. Where K is in balls, at their midpoints."""
        H = self.program.H
        spend(len(self.core) ** 2, 3 * CALL, 4 * H.K.bits, H.K.bits)
        return self._bordered(fmpq_mat, H.block(self.variables, _midpoints), lambda scale: scale)

    @cached
    def _balls(self) -> arb_mat:
        spend(len(self.core) ** 2, 2 * CALL)
        return self._bordered(arb_mat, self.program.H.block(self.variables), arb)

    def _bordered(self, kind: Any, block: Any, number: Any) -> Any:
        H = kind(block) * number(self.program.H.scale)
        C = kind(self.program.C.block(self.rows, self.variables)) * number(self.program.C.scale)
        above = [[0] * len(self.rows) + row for row in (-C).tolist()]
        below = [a + b for a, b in zip(C.transpose().tolist(), H.tolist(), strict=True)]
        return kind(above + below)


def _midpoints(block: Any) -> Any:
    if not isinstance(block, arb_mat):
        return block
    # A value far below the precision may have an exponent too long to write out.
    grid = 2**ctx.prec
    units = [midpoint((ball * grid).mid().floor()) for ball in block.entries()]
    return fmpq_mat(block.nrows(), block.ncols(), units) / grid


def _leaves(program: Program, entries: Array) -> tuple[Array, Array, Array]:
    """The leaves, their partners, and M[leaf, partner], which is −M[partner, leaf]."""
    C, n = program.C, program.n
    inside = np.flatnonzero(np.isin(C.columns, entries) & np.isin(C.rows + n, entries))
    rows, columns = C.rows[inside] + n, C.columns[inside]
    degree = np.bincount(np.append(rows, columns), minlength=len(program.c))
    slack = (degree[columns] == 1) & program.H.flat[columns]
    chosen = np.flatnonzero(slack | (degree[rows] == 1))
    for ends in rows, columns:  # a second leaf on one partner stays in the core, as a zero row
        chosen = chosen[np.unique(ends[chosen], return_index=True)[1]]
    slack, rows, columns = slack[chosen], rows[chosen], columns[chosen]
    links = C.integers[inside[chosen]] * C.scale
    return (
        np.where(slack, columns, rows),
        np.where(slack, rows, columns),
        np.where(slack, links, -links),
    )
