"""The multipliers that best explain a point, for anyone who brings only the point.

Complementary slackness lets a constraint have a multiplier if its slack is within some level.
A higher level is a worse miss in that condition, but leaves more multipliers to fit stationarity
with. The best level is where the two misses cross.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lstsq
from scipy.sparse.linalg import lsmr

from svm_qp.base.arrays import EPS, ROUNDING, TINY, Array, Matrix, dense
from svm_qp.qp.point import Point
from svm_qp.qp.report import KKTReport

TIGHT = 64 * ROUNDING  # a slack up to here costs nothing
MAX_LOOSE = 20_000  # constraints that are not tight and may yet be given a multiplier
MAX_DIRECT = (
    1_500_000  # entries of a least-squares problem that is factored: a fraction of a second
)
MAX_ITERATIONS = 500  # for a larger one
MAX_REFITS = 4  # with more and more unknowns held at their bounds
MAX_LINEAR_PROGRAM = 100_000  # non-zeros, which take about a second


def at_best_level(slacks: Array, attempt: Callable[[float], KKTReport]) -> Point:
    """Bisect for the level of `slacks` whose `attempt` has the least error, to a factor of two."""
    loose = np.sort(slacks[(slacks > TIGHT) & (slacks < 1)])[:MAX_LOOSE]
    octaves = np.ceil(np.log2(loose))
    levels = [TIGHT, *loose[np.diff(octaves, append=np.inf) > 0]]
    reports, low, high, at = [], 0, len(levels), 0
    while low < high:
        reports.append(attempt(levels[at]))
        needs_more = reports[-1].residual > levels[at] + TIGHT
        low, high = (at + 1, high) if needs_more else (low, at)
        if low < high and levels[low] > reports[-1].error:
            break
        at = (low + high) // 2
    return min(reports, key=lambda r: (r.error, sum(f.residual for f in r.findings))).point


def nearest_solution(M: Matrix, target: Array, lower: Array, upper: Array) -> Array:
    """The u between the bounds that brings Mu nearest to `target`. The bounds must admit zero."""
    M = sp.csr_array(M)
    used = np.flatnonzero(abs(M).sum(axis=1))
    if not 0 < np.abs(target[used]).max(initial=0) < np.inf or not np.isfinite(M.data).all():
        return np.zeros(M.shape[1])
    sizes = abs(M).max(axis=0).toarray() + TINY
    M, target = M[used] @ sp.diags_array(1 / sizes), target[used]
    lower, upper = lower * sizes, upper * sizes

    # Least squares is far quicker than a linear program, and as good if the bounds cost it little.
    u, loose, least_miss = np.zeros(len(sizes)), np.ones(len(sizes), bool), np.inf
    for _ in range(MAX_REFITS):
        u[loose] += _least_squares(M[:, loose], target - M @ u)
        least_miss = min(least_miss, np.abs(target - M @ u).max())
        loose &= (lower <= u) & (u <= upper)
        u = np.clip(u, lower, upper)
        if np.abs(target - M @ u).max() <= 2 * least_miss + TIGHT or not loose.any():
            break
    if np.abs(target - M @ u).max() > 2 * least_miss + TIGHT and M.nnz <= MAX_LINEAR_PROGRAM:
        for _ in range(2):  # the second pass removes what the first one's tolerance left
            u = np.clip(u + _least_worst(M, target - M @ u, lower - u, upper - u), lower, upper)
    return u / sizes


def _least_squares(M: Matrix, target: Array) -> Array:
    """The shortest u that minimises ‖Mu − target‖."""
    if np.prod(M.shape) <= MAX_DIRECT:
        M = dense(M)
        return np.asarray(lstsq(M, target, EPS * max(M.shape), lapack_driver="gelsy")[0])
    M = dense(M) if M.nnz > np.prod(M.shape) / 4 else M
    return np.asarray(lsmr(M, target, atol=EPS, btol=EPS, conlim=0, maxiter=MAX_ITERATIONS)[0])


def _least_worst(M: Matrix, target: Array, lower: Array, upper: Array) -> Array:
    """The linear program: minimise t subject to −t ≤ Mu − target ≤ t and the bounds on u."""
    from scipy.optimize import linprog

    size, ones = np.abs(target).max() + TINY, np.ones((len(target), 1))
    with np.errstate(over="ignore"):
        bounds = np.column_stack([np.append(lower / size, 0), np.append(upper / size, np.inf)])
    found = linprog(
        np.append(np.zeros(len(lower)), 1),
        sp.block_array([[M, -ones], [-M, -ones]]),
        np.append(target, -target) / size,
        bounds=bounds,
    ).x
    return np.zeros(len(lower)) if found is None else size * found[:-1]
