"""Small convex QPs solved exactly, in rationals, by code that shares nothing with the package.

Every float stands for its exact binary value. There is no tolerance anywhere.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

exact = np.vectorize(Fraction, otypes=[object])


@dataclass(frozen=True)
class QPTruth:
    """The verdict, "optimal", "infeasible" or "unbounded", and one optimum rounded to floats.

    `unique` marks the components that all optima share, and `binding` the rows of `case.rows()`
    that a positive multiplier shows to be tight at all of them.
    """

    verdict: str
    objective: float | None = None
    x: np.ndarray | None = None
    unique: np.ndarray | None = None
    binding: np.ndarray | None = None


def solve(case):
    """The `QPTruth` of a `QPCase`."""
    P, q, M, r = map(exact, (case.P, case.q, *case.rows()[:2]))
    if (point := _kkt_point(P, q, M, r)) is None:
        return QPTruth("infeasible" if _feasible_point(M, r) is None else "unbounded")
    x, z = point
    binding = z > 0
    unique = _unique(np.vstack([P, M[binding]]), M[(M @ x == r) & ~binding])
    return QPTruth("optimal", float(x @ (P @ x / 2 + q)), x.astype(float), unique, binding)


def _unique(level, active):
    """The components that no direction d moves, among those with level·d = 0 and active·d ≤ 0."""
    basis = _null_space(level)
    unique = np.ones(len(basis), bool)
    for j in np.flatnonzero((basis != 0).any(axis=1)):
        for sign in (1, -1):
            if unique[j]:
                rows = np.vstack([active @ basis, sign * basis[j]])
                d = _feasible_point(rows, exact([0] * len(active) + [-1]))
                unique &= True if d is None else basis @ d == 0
    return unique


def _null_space(M):
    """A basis, in columns: each row in turn eliminates one of the vectors that it does not kill."""
    basis = exact(np.eye(M.shape[1]))
    for row in M:
        values = row @ basis
        if len(moved := np.flatnonzero(values)):
            k = moved[0]
            basis = np.delete(basis - np.outer(basis[:, k], values / values[k]), k, axis=1)
    return basis


def _feasible_point(M, r):
    n = M.shape[1]
    point = _kkt_point(np.zeros((n, n), object), np.zeros(n, object), M, r)
    return None if point is None else point[0]


def _kkt_point(P, q, M, r):
    """x and z ≥ 0 with Px + q + Mᵀz = 0, Mx ≤ r and zᵀ(r − Mx) = 0; or None if there are none."""
    n, m = len(q), len(r)
    # x is the difference of two non-negative vectors.
    matrix = np.block([[P, -P, M.T], [-P, P, -M.T], [-M, M, np.zeros((m, m), object)]])
    v = _lemke(matrix, np.concatenate([q, -q, r]))
    return None if v is None else (v[:n] - v[n : 2 * n], v[2 * n :])


def _lemke(matrix, offset):
    """v ≥ 0 with s = matrix·v + offset ≥ 0 and sᵀv = 0, by Lemke's method; or None.

    For a semidefinite matrix, ending on a ray proves that there is no solution. Ties are broken
    lexicographically, so it cannot cycle. The tableau's columns are the values, s, v and the
    artificial variable, and each row is kept as integers with no common factor.
    """
    n = len(offset)
    v = exact(np.zeros(n))
    if min(offset) >= 0:
        return v
    T = np.column_stack([offset, np.eye(n, dtype=object), -matrix, np.full(n, -1, object)])
    for row in T:
        common = math.lcm(*(entry.denominator for entry in row))
        row[:] = [entry.numerator * (common // entry.denominator) for entry in row]
    artificial = entering = 2 * n + 1
    basis, rows = list(range(1, n + 1)), list(range(n))
    while rows:
        at = _least_ratio(T, rows, entering)
        T[at] *= 1 if T[at, entering] > 0 else -1
        for i in np.flatnonzero(T[:, entering]):
            if i != at:
                T[i] = T[i] * T[at, entering] - T[at] * T[i, entering]
                T[i] //= math.gcd(*T[i])
        leaving, basis[at] = basis[at], entering
        if leaving == artificial:
            for row, column in zip(T, basis, strict=True):
                if column > n:
                    v[column - n - 1] = Fraction(row[0], row[column])
            return v
        entering = leaving + n if leaving <= n else leaving - n
        rows = np.flatnonzero(T[:, entering] > 0).tolist()
    return None


def _least_ratio(T, rows, entering):
    """The row that is lexicographically least, once divided by the size of its entering entry."""
    column = 0
    while len(rows) > 1:
        ratios = [Fraction(T[i, column], abs(T[i, entering])) for i in rows]
        least = min(ratios)
        rows = [i for i, ratio in zip(rows, ratios, strict=True) if ratio == least]
        column += 1
    return rows[0]
