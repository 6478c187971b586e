"""Diagonal scalings that bring the entries of a QP near one."""

from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array

if TYPE_CHECKING:
    from svm_qp.qp.program import QP


def equilibrate(qp: "QP", cost: float = 1.0) -> tuple[Array, Array]:
    """Ruiz's scaling of [cost · P, Cᵀ; C, 0], with C = [G; A]: one factor per column and row of C.

    P enters by its diagonal alone, which bounds the rest of a semidefinite matrix.
    """
    C = sp.vstack([sp.csr_array(M.explicit()) for M in (qp.G, qp.A)], format="coo")
    values, curvature = np.abs(C.data), cost * np.abs(qp.P.diagonal())
    columns, rows = np.ones(qp.n), np.ones(C.shape[0])
    for _ in range(10):
        scaled = values * rows[C.row] * columns[C.col]
        column_size, row_size = curvature * columns**2, np.zeros(len(rows))
        np.maximum.at(column_size, C.col, scaled)
        np.maximum.at(row_size, C.row, scaled)
        columns /= np.sqrt(np.where(column_size > 0, column_size, 1))
        rows /= np.sqrt(np.where(row_size > 0, row_size, 1))
    return columns, rows
