"""A kernel that the user writes as a function."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

from svm_qp.base.arrays import Array, Matrix
from svm_qp.base.containers import Container
from svm_qp.kernels.embedding import Embedding
from svm_qp.kernels.kernel import Kernel
from svm_qp.kernels.vetting import VettedKernel


@dataclass(frozen=True)
class Function(Kernel):
    """K = function(A, B), the matrix of values between two blocks of rows.

    It is called on one tile at a time, from several threads at once. The blocks are copies, in the
    container that the training rows came in.
    """

    function: Callable[[Any, Any], Any]
    vetted: VettedKernel | None = field(default=None, compare=False)

    def trained_on(self, X: Matrix, given: Any) -> "Function":
        if self.vetted:
            return self
        return Function(self.function, VettedKernel(self.function, Container(given), X))

    def embed(self, X: Matrix) -> "Called":
        """The rows as they are."""
        vetted = self.vetted or VettedKernel(self.function, Container(X), X)
        return Called(vetted, vetted.container.holding(X))

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)


class Called(Embedding):
    """Rows whose tiles come from the user's function."""

    def __init__(self, function: VettedKernel, data: Any) -> None:
        self.function, self.data = function, data
        self.value_cost = 200.0

    def __len__(self) -> int:
        return int(self.data.shape[0])

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.function, self.function.container.take(self.data, rows))

    def embed(self, X: Matrix) -> Self:
        return type(self)(self.function, self.function.container.holding(X))

    def tile(self, rows: slice, other: Self, out: Array) -> None:
        out[:] = self.function(self.take(rows).data, other.data)
