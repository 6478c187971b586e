"""The Gaussian kernel."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix, as_positive, take_rows
from svm_qp.base.frozen import cached, constant
from svm_qp.base.threads import spans
from svm_qp.kernels.kernel import Kernel
from svm_qp.kernels.rows import Rows, best_storage, middle, shifted

FAR = 128.0  # from this γ‖x‖² on, the expanded square loses too many digits
NEGLIGIBLE = -40.0  # exp of less than this is below rounding
MAX_EXPONENT = 1e307  # of γ‖x‖², so that the expanded square's terms add up to a finite number


@dataclass(frozen=True, init=False)
class RBF(Kernel):
    """K(x, z) = exp(−γ‖x − z‖²). Give `gamma`, or the width `sigma`, with γ = 1/(2σ²)."""

    gamma: float

    name = "rbf"
    formula = r"\exp(-\gamma \lVert x - z \rVert^2)"
    is_psd = True

    def __init__(self, *, gamma: float | None = None, sigma: float | None = None) -> None:
        if (gamma is None) == (sigma is None):
            raise ValueError("RBF needs exactly one of gamma and sigma; gamma = 1 / (2 sigma²).")
        if sigma is not None:
            gamma = 0.5 / as_positive(sigma, "sigma") / sigma
        object.__setattr__(self, "gamma", as_positive(gamma, "gamma"))

    @property
    def sigma(self) -> float:
        """σ = 1/√(2γ)."""
        return float((2 * self.gamma) ** -0.5)

    def embed(self, X: Matrix) -> "GaussianRows":
        """The rows about their middle, which changes no distance."""
        X = best_storage(X)
        origin = middle(X)
        return GaussianRows(self, shifted(X, origin), origin)


class GaussianRows(Rows):
    """Computes ‖x − z‖² as ‖x‖² + ‖z‖² − 2⟨x, z⟩, and from differences where that cancels."""

    @constant
    def diagonal(self) -> Array:
        return np.ones(len(self))

    @constant
    def lengths(self) -> Array:
        return self.diagonal

    @cached
    def value_error(self) -> float:
        return 1 + 2 * min(FAR, float(self._exponents.max()))

    def single(self) -> Self:
        if not 1e-2 < self._exponents.max() < 1e6:
            return self  # float32 would see a constant kernel, or misplace the far rows
        return super().single()

    @cached
    def _exponents(self) -> Array:
        gamma = self.kernel.gamma
        farthest = float(self.norms.max(initial=1)) if len(self._far) else 1.0
        if not gamma * farthest < MAX_EXPONENT:
            raise ValueError(
                f"The kernel overflows: gamma={gamma:g} times a squared distance of {farthest:g} "
                "is too large for float64. Lower gamma, or scale X."
            )
        return self.norms * gamma

    @cached
    def _far(self) -> Array:
        return np.flatnonzero(self.norms > FAR / self.kernel.gamma)

    def tile(self, rows: slice, other: Self, out: Array) -> None:
        from svm_qp.kernels import loops

        self.products(rows, other, out)
        exact = self._near_pairs(rows, other, out) if len(self._far) else None
        gaussian = loops.gaussian32 if self.dtype == np.float32 else loops.gaussian64
        gaussian(out, 2 * self.kernel.gamma, self._exponents[rows], other._exponents)
        if exact:
            i, j, values = exact
            out[i, j] = values

    def _near_pairs(self, rows: slice, other: Self, products: Array) -> tuple[Array, ...]:
        """The values in this tile, by direct differences, of far rows that lie near each other."""
        gamma = self.kernel.gamma
        far = self._far[slice(*np.searchsorted(self._far, (rows.start, rows.stop)))]
        slop = 1 - 64 * np.finfo(self.dtype).eps
        least = (self._exponents[far] * slop + NEGLIGIBLE) / (2 * gamma)
        closeness = products[far - rows.start]
        closeness -= other.norms * (slop / 2)
        i, j = np.divmod(np.flatnonzero(closeness > least[:, None]), len(other))
        i, squares = far[i], np.empty(len(i))
        for part in spans(len(i), int((1 << 20) / self.value_cost)):
            left, right = take_rows(self.data, i[part]), take_rows(other.data, j[part])
            if self.sparse != other.sparse:
                left, right = sp.csr_array(left), sp.csr_array(right)
            squares[part] = Rows(self.kernel, left - right).norms
        return i - rows.start, j, np.exp(-gamma * squares)
