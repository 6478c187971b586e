"""The sizes that a QP's data gives to its KKT equations and to their unknowns.

At the optimum, all the terms of an equation such as x₁ − x₂ ≤ 0 may be zero, and then they give no
scale. These sizes do. Each is the least that the data suggests, and none is above one.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import TINY, Array, read_only

if TYPE_CHECKING:
    from svm_qp.qp.program import QP

PASSES = 4  # in which sizes spread from the data to the equations that have no constant
RESIDUE = 1e-12  # a constant this far below its row and its kind is a zero that was rounded


class Sizes(NamedTuple):
    """A size for each unknown and each equation, and the least cost and the least right side."""

    x: Array
    z: Array
    inequality: Array
    equality: Array
    stationarity: Array
    smallest_cost: float
    smallest_side: float


def sizes_of(qp: "QP") -> Sizes:
    """An equation has the size of its constant, or failing that of its largest term.

    An unknown has the size at which it first matters to one of its equations, or meets a bound.
    P enters by its diagonal alone, which bounds the rest of a semidefinite matrix.
    """
    n, m, k = qp.n, len(qp.h), len(qp.b)
    C = sp.vstack([sp.csr_array(M.explicit()) for M in (qp.G, qp.A)])
    K = sp.block_array([[sp.diags_array(qp.P.diagonal()), C.T], [C, None]], format="coo")
    rows, columns, entries = (part[K.data != 0] for part in (K.row, K.col, np.abs(K.data)))

    def largest_terms(unknowns: Array) -> Array:
        terms = np.zeros(n + m + k)
        np.maximum.at(terms, rows, entries * unknowns[columns])
        return terms

    # An infinite size is one that is not known yet.
    coefficients = largest_terms(np.ones(n + m + k))
    costs = _known(qp.q, coefficients[:n])
    limits = np.concatenate([qp.h, qp.b, qp.lb, qp.ub, qp.ub - qp.lb])
    sides = _known(limits, np.append(coefficients[n:], np.ones(3 * n)))
    equations = np.concatenate([costs, sides[: m + k]])
    to_a_bound = np.append(sides[m + k :].reshape(3, n).min(axis=0), np.full(m + k, np.inf))
    unknowns = np.full(n + m + k, np.inf)
    for _ in range(PASSES):
        to_matter = to_a_bound.copy()
        np.minimum.at(to_matter, columns, equations[rows] / entries)
        unknowns = np.where(unknowns < np.inf, unknowns, to_matter)
        terms = largest_terms(np.where(unknowns < np.inf, np.minimum(unknowns, 1), 0))
        equations = np.where((equations < np.inf) | (terms == 0), equations, terms)

    x, z, _ = np.split(_settled(unknowns), [n, n + m])
    stationarity, inequality, equality = np.split(_settled(equations), [n, n + m])
    return Sizes(x, z, inequality, equality, stationarity, _smallest(costs), _smallest(sides))


def _known(constants: Array, coefficients: Array) -> Array:
    """The constants' sizes. Beside a row's `coefficients`, one that is only rounding gives none."""
    sizes = np.abs(constants)
    largest = np.max(sizes, where=sizes < np.inf, initial=0.0)
    return np.where(sizes > RESIDUE * np.minimum(coefficients, largest), sizes, np.inf)


def _settled(sizes: Array) -> Array:
    """What is still unknown takes the smallest size that is known."""
    return read_only(np.clip(np.where(sizes < np.inf, sizes, _smallest(sizes)), TINY, 1.0))


def _smallest(sizes: Array) -> float:
    least = float(sizes.min(initial=np.inf))
    return least if least < np.inf else 1.0
