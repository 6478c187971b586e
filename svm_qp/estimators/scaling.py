"""Column scaling that a model carries with it."""

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix, as_matrix, dense
from svm_qp.base.frozen import Frozen

MAX_DENSE = 50_000_000  # entries; larger or wider sparse data is scaled without being shifted


class Scaling(Frozen):
    """x ↦ (x − shift) · factor, which takes each training column's range to [−1, 1]."""

    def __init__(self, shift: Array, factor: Array) -> None:
        self.shift, self.factor = shift, factor

    @classmethod
    def fit(cls, X: Matrix) -> "Scaling":
        """The scaling of X. A constant column goes to zero.

        Large sparse data stays unshifted and so sparse. No linear or Gaussian SVM can tell.
        """
        low, high = (np.ravel(dense(end)) for end in (X.min(axis=0), X.max(axis=0)))
        n, d = X.shape
        shift = (
            np.zeros(d) if sp.issparse(X) and (d > 1000 or n * d > MAX_DENSE) else (low + high) / 2
        )
        return cls(shift, 2 / np.where(high > low, high - low, np.inf))

    def __call__(self, X: Matrix) -> Matrix:
        """X, scaled."""
        with np.errstate(over="ignore"):  # the check says where
            if sp.issparse(X) and not self.shift.any():
                scaled = X @ sp.diags_array(self.factor)
            else:
                scaled = (dense(X) - self.shift) * self.factor
        return as_matrix(scaled, "X, once scaled,", copy=False)
