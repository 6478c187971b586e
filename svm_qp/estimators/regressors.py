"""SVR and NuSVR."""

from typing import Any

from sklearn.base import RegressorMixin

from svm_qp.base.arrays import Array
from svm_qp.base.lazy import row_wise
from svm_qp.estimators.base import BaseSVM, Data
from svm_qp.formulations import NuSVRDual, SVRDual


class BaseRegressor(RegressorMixin, BaseSVM):
    """A model whose decision value is its prediction."""

    @row_wise
    def predict(self, X: Any) -> Array:
        """f(x)."""
        return self._scores(X)[:, 0]


class SVR(BaseRegressor):
    """scikit-learn's `SVR`, solved as an `SVRDual` and verified. Otherwise as `SVC`.

    It minimises ½‖w‖² + C Σ weightᵢ max(0, |yᵢ − f(xᵢ)| − epsilon).
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        max_iter: int = -1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        backend: Any = "auto",
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())

    def _formulation(self, data: Data, rows: Array) -> SVRDual:
        return SVRDual(
            data.X,
            data.y,
            kernel=data.kernel,
            C=self.C,
            epsilon=self.epsilon,
            sample_weight=data.weights,
        )


class NuSVR(BaseRegressor):
    """scikit-learn's `NuSVR`, solved as a `NuSVRDual` and verified. Otherwise as `SVC`.

    The tube is as wide as leaves at most a share `nu` of the rows outside it.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        max_iter: int = -1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        backend: Any = "auto",
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())

    def _formulation(self, data: Data, rows: Array) -> NuSVRDual:
        return NuSVRDual(
            data.X, data.y, kernel=data.kernel, C=self.C, nu=self.nu, sample_weight=data.weights
        )
