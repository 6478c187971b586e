"""SVC and NuSVC. Several classes are fitted one against one, as in LIBSVM."""

from itertools import combinations
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from svm_qp.base.arrays import Array, as_labels
from svm_qp.base.lazy import is_dask, row_wise
from svm_qp.estimators.base import BaseSVM, Data, Fit
from svm_qp.estimators.fitted import Fitted, draft_of
from svm_qp.formulations import KernelDual, NuSVCDual, Solution
from svm_qp.formulations.classification import class_factors


class BaseClassifier(ClassifierMixin, BaseSVM):
    """One problem for each pair of classes, and a vote."""

    class_weight: Any
    decision_function_shape: str
    break_ties: bool

    classes_, class_weight_ = Fitted(), Fitted()

    @row_wise
    def decision_function(self, X: Any) -> Array:
        """f(x), positive for `classes_[1]`.

        With several classes: each class's votes plus a tie-break below ⅓, or with
        `decision_function_shape="ovo"` one column for each pair, positive for its first class.
        """
        f = self._scores(X)
        if f.shape[1] == 1:
            return f[:, 0]
        return f if self.decision_function_shape == "ovo" else self._votes(f, soften=True)

    @row_wise
    def predict(self, X: Any) -> Array:
        """The class that wins most pairs."""
        f, order = self._scores(X), self._expansion.precedence
        classes = vars(self)["classes_"]  # a read-only view would show in a short prediction
        if f.shape[1] == 1:
            later = f[:, 0] > 0 if order[0] else f[:, 0] >= 0
            return classes[later.astype(np.intp)]
        votes = self._votes(f, soften=self.break_ties)
        return classes[order[votes.take(order, axis=1).argmax(axis=1)]]

    def _votes(self, f: Array, *, soften: bool) -> Array:
        k = len(self._expansion.counts)
        first, second = np.nonzero(np.less.outer(np.arange(k), np.arange(k)))
        wins = f > 0
        if (order := self._expansion.libsvm_order) is not None:
            places = np.argsort(order)
            wins |= (f == 0) & (places[first] > places[second])
        winners = np.where(wins, first, second) + k * np.arange(len(f))[:, None]
        votes = np.bincount(winners.ravel(), minlength=k * len(f)).reshape(-1, k)
        if not soften:
            return votes
        confidence = f @ (np.eye(k)[first] - np.eye(k)[second])
        return votes + confidence / (3 * (np.abs(confidence) + 1))

    def _targets(self, y: Any, weights: Array) -> Array:
        if self.decision_function_shape not in ("ovr", "ovo"):
            shape = self.decision_function_shape
            raise ValueError(f'decision_function_shape must be "ovr" or "ovo", not {shape!r}.')
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError('break_ties must be False when decision_function_shape is "ovo".')
        classes, codes = as_labels(y, len(weights))
        if y.dtype.kind not in "biuU":  # quicker on the classes; tiled, they look less like targets
            check_classification_targets(np.tile(classes, 2))
        totals = np.bincount(codes, weights)
        factors = class_factors(self.class_weight, classes, totals)
        present = totals * factors > 0  # a class of weight zero is absent
        if present.sum() < 2:
            raise ValueError(
                "y has only one class with any weight; an SVM needs at least two classes."
            )
        self.__dict__.update(classes_=classes[present], class_weight_=factors[present])
        return np.where(present, np.cumsum(present) - 1, -1)[codes]

    def _tasks(self, data: Data) -> dict[str, Array]:
        members = [np.flatnonzero(data.y == code) for code in range(len(self.classes_))]
        return {
            self._pair_name(i, j): np.sort(np.append(members[i], members[j]))
            for i, j in combinations(range(len(members)), 2)
        }

    def _pair_name(self, i: int, j: int) -> str:
        return "{!r} against {!r}".format(*self.classes_[[i, j]].tolist())

    def _pair(self, data: Data, rows: Array) -> dict[str, Any]:
        """The arguments that both formulations take."""
        codes = data.y[rows]
        weights = data.weights[rows] * self.class_weight_[codes]
        return {
            "X": data.part(rows),
            "y": self.classes_[codes],
            "kernel": data.kernel,
            "sample_weight": weights,
        }

    def _layout(self, data: Data, fits: list[Fit]) -> tuple[Array, Array, Array, float]:
        k = len(self.classes_)
        sign = 1.0 if k == 2 else -1.0  # scikit-learn's pairs are positive for their first class
        support = np.unique(np.concatenate([fit.rows for fit in fits]))
        support = support[np.argsort(data.y[support], kind="stable")]
        column = np.zeros(len(data.y), np.intp)
        column[support] = np.arange(len(support))
        coefficients = np.zeros((k - 1, len(support)))
        for (i, j), fit in zip(combinations(range(k), 2), fits, strict=True):
            row = np.where(data.y[fit.rows] == i, j - 1, i)
            coefficients[row, column[fit.rows]] = sign * fit.coefficients
        return support, np.bincount(data.y[support], minlength=k), coefficients, sign


class SVC(BaseClassifier):
    """scikit-learn's `SVC`, solved as a `KernelDual` and verified; the report is `kkt_`.

    It minimises ½‖w‖² + C Σ weightᵢ max(0, 1 − yᵢf(xᵢ)) for each pair of classes. `C=inf` is the
    hard margin. `backend` is that of `Formulation.solve`, and `warm_start=True` resumes from the
    last fit. `shrinking`, `cache_size` and `random_state` are accepted and change nothing.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        max_iter: int = -1,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        backend: Any = "auto",
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Solve and verify. The rows of a Dask array stay on its workers."""
        if not is_dask(X):
            return super().fit(X, y, sample_weight)
        from svm_qp.estimators.chunked import fit_chunked

        with draft_of(self) as draft:
            fit_chunked(draft, X, y, sample_weight)
            draft._warned()
        return self

    def _formulation(self, data: Data, rows: Array) -> KernelDual:
        return KernelDual(**self._pair(data, rows), C=self.C)


class NuSVC(BaseClassifier):
    """scikit-learn's `NuSVC`, solved as a `NuSVCDual` and verified. Otherwise as `SVC`.

    `nu` bounds the share of rows inside the margin from above, and of support vectors from below.
    It amounts to a choice of C = 1/ρ, which `class_weight` then multiplies as it does in `SVC`.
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
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        backend: Any = "auto",
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())

    def _formulation(self, data: Data, rows: Array) -> NuSVCDual | KernelDual:
        pair = self._pair(data, rows)
        plain = NuSVCDual(**pair | {"sample_weight": data.weights[rows]}, nu=self.nu)
        if (self.class_weight_ == 1).all():
            return plain
        return KernelDual(**pair, C=1 / abs(self._unit(self._solve(plain))))

    def _unit(self, solution: Solution) -> float:
        return solution.rho or 1.0  # an indefinite kernel can make it negative, as in LIBSVM

    def _unscaled(self, problem: Any, coefficients: Array) -> Array:
        if not isinstance(problem, NuSVCDual):
            return coefficients
        total = problem.nu * problem.sample_weight.sum()
        return coefficients * total / (problem.signs @ coefficients or 1)
