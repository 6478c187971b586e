"""A kernel that the user writes as a function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svm_qp.base.arrays import Array, Matrix, dense, read_only, take_rows
from svm_qp.kernels.embedding import Embedding
from svm_qp.kernels.kernel import Kernel
from svm_qp.kernels.precomputed import ASYMMETRY
from svm_qp.kernels.rows import sample_rows


@dataclass(frozen=True)
class Function(Kernel):
    """K = function(A, B), the matrix of values between two blocks of rows.

    It is called on one tile at a time, from several threads at once.
    """

    function: Callable[[Any, Any], Any]

    def embed(self, X: Matrix) -> "Called":
        """The rows as they are, once the function has proved symmetric on a sample of them."""
        sample = Called(self.function, sample_rows(X)).gram()
        if np.abs(sample - sample.T).max() > ASYMMETRY * np.abs(sample).max():
            raise ValueError("kernel is not symmetric: K(x, z) and K(z, x) differ on rows of X.")
        return Called(self.function, X)

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)


class Called(Embedding):
    """Rows whose tiles come from the user's function."""

    def __init__(self, function: Callable[[Any, Any], Any], data: Matrix) -> None:
        self.function, self.data = function, data
        self.value_cost = 200.0

    def __len__(self) -> int:
        return int(self.data.shape[0])

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.function, take_rows(self.data, rows))

    def embed(self, X: Matrix) -> Self:
        return type(self)(self.function, X)

    def tile(self, rows: slice, other: Self, out: Array) -> None:
        values = np.asarray(dense(self.function(read_only(self.data[rows]), read_only(other.data))))
        if values.shape != out.shape:
            raise ValueError(
                f"kernel(A, B) must return one value for each pair of rows, shape {out.shape}, "
                f"but returned shape {values.shape}."
            )
        if not np.isfinite(values).all():
            raise ValueError("kernel(A, B) returned NaN or infinity.")
        out[:] = values
