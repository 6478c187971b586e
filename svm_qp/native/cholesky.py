"""Cholesky factors, on our own threads and in pieces short enough for Ctrl-C."""

from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from svm_qp.base.arrays import Array
from svm_qp.base.threads import parallel_map, spans

BLOCK = 192


def factor(M: Array) -> bool:
    """Overwrite the lower triangle of C-ordered M with L, where LLᵀ = M. False if there is none."""
    if len(M) <= 6 * BLOCK:
        return not lapack.dpotrf(M.T, overwrite_a=True, clean=False)[1]

    def subtract_done(columns: slice, strip: slice) -> None:
        rows = slice(columns.start + strip.start, columns.start + strip.stop)
        M[rows, columns] -= M[rows, : columns.start] @ M[columns, : columns.start].T

    for columns in spans(len(M), BLOCK):
        below = len(M) - columns.start
        parallel_map(partial(subtract_done, columns), spans(below, min(512, below // 2 + 1)))
        U, failed = lapack.dpotrf(M[columns, columns].T)
        if failed:
            return False
        M[columns, columns] = U.T
        if columns.stop < len(M):
            panel = M[columns.stop :, columns]
            panel[:] = blas.dtrsm(1.0, U, panel, side=1)
    return True


def solve(L: Array, rhs: Array) -> Array:
    """M⁻¹ rhs, from what `factor` left."""
    return np.asarray(blas.dtrsv(L.T, blas.dtrsv(L.T, rhs, trans=1)))
