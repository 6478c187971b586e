"""Whether a Hessian is positive semidefinite, up to the rounding in its entries."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from svm_qp.base.arrays import EPS, Array
from svm_qp.qp.operators import Diagonal, Gram, Operator


def is_convex(P: Operator, movable: Array, max_entries: int) -> bool | None:
    """Test P on the `movable` variables, by factoring it with its rounding added to the diagonal.

    It is first scaled to a unit diagonal, so that the verdict does not depend on units.
    """
    if isinstance(P, Gram) and P.points.is_psd:
        return True
    diagonal = P.diagonal()
    if isinstance(P, Diagonal) or (diagonal[movable] < 0).any():
        return bool((diagonal[movable] >= 0).all())
    if P.entries > max_entries:
        return None
    matrix = P.explicit()
    if (abs(matrix) @ movable)[movable & (diagonal == 0)].any():
        return False
    curved = np.flatnonzero(movable & (diagonal > 0))
    n, matrix = len(curved), matrix[curved][:, curved]
    if not n:
        return True
    # Entries that came through float32 carry its rounding. Short numbers like 1.5 are exact.
    entries = matrix.data if sp.issparse(matrix) else matrix[:8]
    with np.errstate(over="ignore"):
        single = entries.astype(np.float32)
    rounded = (single == entries).all() and (single.view(np.int32) & 0xFF).any()
    allowance = 8 * np.sqrt(n) * float(np.finfo(np.float32).eps) if rounded else 1e3 * n * EPS
    scale = sp.diags_array(diagonal[curved] ** -0.5)
    shifted = scale @ matrix @ scale + allowance * sp.eye_array(n)
    try:
        if not sp.issparse(shifted):
            scipy.linalg.cholesky(shifted, overwrite_a=True, check_finite=False)
            return True
        lu = splu(shifted.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        return bool((lu.U.diagonal() > 0).all())
    except (np.linalg.LinAlgError, RuntimeError):
        return False
