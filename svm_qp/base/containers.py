"""Handing checked rows back in the container that the user gave them in."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix, dense, take_rows

WHOLE_BELOW = 2.0**53  # larger integers were rounded when they became float64


class Container:
    """A data frame's names and dtypes, a sparse class and its dtype, or an array's dtype.

    Values that a dtype cannot hold, such as new or scaled rows in a column of integers, stay
    float64.
    """

    def __init__(self, X: Any) -> None:
        self._sparse = type(X) if sp.issparse(X) else None
        self._columns = X.columns if hasattr(X, "iloc") else None
        self._dtypes = list(X.dtypes) if hasattr(X, "iloc") else [getattr(X, "dtype", None)]

    def holding(self, X: Matrix) -> Any:
        """The rows of a checked matrix, with the user's names and dtypes."""
        if self._columns is not None:
            return self._frame(dense(X))
        values: Any = sp.csr_array(X) if self._sparse else dense(X)
        (dtype,) = self._dtypes
        fits = _holds(dtype, values.data if self._sparse else values)
        return values.astype(dtype, copy=False) if fits else values

    def take(self, held: Any, rows: Array | slice) -> Any:
        """Some of the rows that `holding` gave."""
        return take_rows(held, rows) if self._columns is None else held.iloc[rows]

    def copy(self, held: Any) -> Any:
        """The rows, for the user to keep or overwrite. A frame counts its own rows from 0."""
        if self._sparse:
            return self._sparse(held.copy())
        return held.copy() if self._columns is None else held.reset_index(drop=True).copy()

    def _frame(self, X: Array) -> Any:
        import pandas as pd

        frame = pd.DataFrame(X)  # numbered for now, since names may repeat
        changes = {
            at: dtype
            for at, dtype in enumerate(self._dtypes)
            if dtype != X.dtype and _holds(dtype, X[:, at])
        }
        return (frame.astype(changes) if changes else frame).set_axis(self._columns, axis=1)


def _holds(dtype: Any, values: Array) -> bool:
    """Whether a dtype of NumPy or pandas holds the values exactly."""
    if hasattr(dtype, "categories"):
        return bool(np.isin(values, dtype.categories).all())
    dtype = getattr(dtype, "numpy_dtype", dtype)
    if not isinstance(dtype, np.dtype) or dtype.kind not in "biuf" or dtype == values.dtype:
        return False
    if dtype.kind != "f" and np.abs(values).max(initial=0) >= WHOLE_BELOW:
        return False
    with np.errstate(invalid="ignore", over="ignore"):
        return np.array_equal(values.astype(dtype), values)
