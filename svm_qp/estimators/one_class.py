"""OneClassSVM."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import OutlierMixin

from svm_qp.base.arrays import TINY, Array
from svm_qp.base.lazy import row_wise
from svm_qp.estimators.base import BaseSVM, Data, Fit
from svm_qp.formulations import OneClassDual


class OneClassSVM(OutlierMixin, BaseSVM):
    """scikit-learn's `OneClassSVM`, solved as a `OneClassDual` and verified. Otherwise as `SVC`.

    At most a share `nu` of the training rows are outliers.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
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

    @property
    def offset_(self) -> Array:
        """`score_samples` less `decision_function`."""
        return -self._expansion.intercepts

    @row_wise
    def decision_function(self, X: Any) -> Array:
        """f(x): negative for an outlier. Rows on the boundary, to rounding, get exactly zero."""
        f = self._scores(X)[:, 0]
        return np.where(np.abs(f) > self._boundary_width, f, 0.0)

    def score_samples(self, X: Any) -> Array:
        """f(x) without its intercept."""
        return self.decision_function(X) + self.offset_

    @row_wise
    def predict(self, X: Any) -> Array:
        """−1 for an outlier, +1 for a row inside. Only LIBSVM's models put the boundary outside."""
        f = self.decision_function(X)
        return np.where(f >= 0 if self._boundary_width else f > 0, 1, -1)

    @property
    def _boundary_width(self) -> float:
        """How far below zero f may fall for a row inside."""
        if self._expansion.libsvm_order is not None:
            return 0.0
        return float(1e-11 * abs(self._expansion.intercepts[0]) + TINY)

    def _summary(self, solution: Any, rows: Array) -> Fit:
        """The intercept takes in the boundary's width, so that a saved model keeps it."""
        fit = super()._summary(solution, rows)
        return replace(fit, b=fit.b + solution.formulation.boundary_width)

    def _formulation(self, data: Data, rows: Array) -> OneClassDual:
        return OneClassDual(data.X, kernel=data.kernel, nu=self.nu, sample_weight=data.weights)
