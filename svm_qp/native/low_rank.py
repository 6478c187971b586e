"""A smooth kernel on few columns, as a linear problem.

Such a Gram matrix has only a few hundred eigenvalues above rounding. That is what slows SMO, and
it is also the cure: K = FFᵀ to rounding for a narrow F, on which a Newton step costs little.
"""

from dataclasses import replace

import numpy as np

from svm_qp.base.arrays import EPS, Array
from svm_qp.kernels import Embedding, Linear
from svm_qp.native.problem import Problem

MAX_RANK = 512
MAX_ENTRIES = 50_000_000  # of F: 400 MB
ACCURACY = 16 * EPS  # of K − FFᵀ, relative to K's diagonal
GRACE = 100.0  # the factor by which the error may lag behind a steady fall to `ACCURACY`


def linearised(problem: Problem) -> Problem | None:
    """The same problem on explicit points, or `None` if its kernel has too high a rank."""
    factor = _pivoted_cholesky(problem.points, min(MAX_RANK, MAX_ENTRIES // len(problem.p)))
    return None if factor is None else replace(problem, points=Linear().embed(factor))


def _pivoted_cholesky(points: Embedding, most: int) -> Array | None:
    """F, one column at a time, each through the point that is explained worst so far."""
    diagonal = points.diagonal
    left, columns = diagonal.copy(), np.empty((most, len(points)))
    for rank in range(most):
        shares = np.divide(left, diagonal, out=np.zeros(len(left)), where=diagonal > 0)
        pivot = int(shares.argmax())
        if shares[pivot] <= ACCURACY:
            return np.ascontiguousarray(columns[:rank].T) if rank else None
        if shares[pivot] > GRACE * ACCURACY ** (rank / most):
            break
        values = points.take(np.array([pivot])).gram(points)[0]
        columns[rank] = (values - columns[:rank, pivot] @ columns[:rank]) / np.sqrt(left[pivot])
        left -= columns[rank] ** 2
    return None
