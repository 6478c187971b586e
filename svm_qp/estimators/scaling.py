"""Column scaling that a model carries with it."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix, dense

MAX_DENSE = 50_000_000  # entries; larger or wider sparse data is scaled without being shifted


@dataclass(frozen=True, eq=False)
class Scaling:
    """x ↦ (x − shift) · factor, which takes each training column's range to [−1, 1]."""

    shift: Array
    factor: Array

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
        if sp.issparse(X) and not self.shift.any():
            return sp.csr_array(X @ sp.diags_array(self.factor))
        return (dense(X) - self.shift) * self.factor
