"""Choosing C and gamma by cross-validation."""

from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from svm_qp.base.arrays import Array, as_count, as_positive
from svm_qp.estimators.base import Data, Fit
from svm_qp.estimators.classifiers import SVC
from svm_qp.estimators.fitted import Fitted, draft_of
from svm_qp.estimators.scaling import Scaling
from svm_qp.estimators.workers import spread
from svm_qp.formulations.space import scale_gamma


class SVCCV(ClassifierMixin, BaseEstimator):
    """An `SVC` whose C and gamma are those with the best mean score over folds.

    Cs: the values, or how many to spread over 2⁻³ to 2¹¹.
    gammas: the values, or how many to spread over 2⁻⁷ to 2³ times gamma="scale".
    scale: take each column to [−1, 1], by the ranges of each fold's own training rows.
    n_jobs: workers, through joblib. `None` follows joblib's `parallel_config` if there is one,
        and otherwise uses the package's own threads.

    Each fold's kernel matrix is computed once for each gamma, and each C starts from the one
    before. Ties go to the smallest C, then the smallest gamma. After `fit` it has `C_`, `gamma_`,
    `best_score_`, `cv_results_` as in `GridSearchCV`, and `best_estimator_`, refitted on all rows.
    """

    classes_ = Fitted()

    def __init__(
        self,
        *,
        Cs: Any = 8,
        gammas: Any = 6,
        kernel: Any = "rbf",
        cv: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        scale: bool = False,
        degree: int = 3,
        coef0: float = 0.0,
        class_weight: Any = None,
        tol: float = 1e-3,
    ) -> None:
        self.Cs, self.gammas, self.kernel, self.cv, self.scoring = Cs, gammas, kernel, cv, scoring
        self.n_jobs, self.scale, self.degree, self.coef0 = n_jobs, scale, degree, coef0
        self.class_weight, self.tol = class_weight, tol

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every (C, gamma) on every fold, then refit the best on all the rows."""
        with draft_of(self) as draft:
            draft._fit(X, y, sample_weight, groups)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        shared = ("kernel", "degree", "coef0", "class_weight", "tol")
        model = SVC(**{name: getattr(self, name) for name in shared})
        if self.scale and model.__sklearn_tags__().input_tags.pairwise:
            raise ValueError("scale=True cannot apply to a precomputed kernel.")
        data = model._prepare(X, y, sample_weight)
        labels = np.ravel(np.asarray(y))
        self.Cs_ = _grid(self.Cs, "Cs", -3, 11)
        self.gammas_: Any = [None]
        if isinstance(self.kernel, str) and hasattr(data.kernel, "gamma"):
            self.gammas_ = _grid(self.gammas, "gammas", -7, 3)
            if np.ndim(self.gammas) == 0:
                self.gammas_ *= scale_gamma(
                    Scaling.fit(data.X[data.weights > 0])(data.X) if self.scale else data.X,
                    data.weights,
                )
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError("scoring must be one name or function, since it picks the best model.")
        splits = check_cv(self.cv, labels, classifier=True).split(data.X, labels, groups)
        numbers = np.arange(len(labels))  # a fold may be a mask
        folds = [(np.sort(numbers[train]), numbers[test]) for train, test in splits]
        search = _Search(
            data,
            labels,
            X if hasattr(model, "feature_names_in_") else None,
            self.Cs_,
            self.scale,
            check_scoring(model, self.scoring),
            sample_weight is not None,
        )
        # A kernel function has learnt the container of X, which the folds' rows have lost.
        kernel = self.kernel if isinstance(self.kernel, str) else data.kernel
        tasks = [
            (clone(model).set_params(kernel=kernel, gamma=gamma or "scale"), *fold)
            for gamma in self.gammas_
            for fold in folds
        ]
        scores = spread(search.score_fold, tasks, self.n_jobs)
        table = np.reshape(scores, (len(self.gammas_), len(folds), -1)).transpose(2, 0, 1)
        self._record(table.reshape(-1, len(folds)))

        model.set_params(**self.best_params_)
        self.best_estimator_ = model._fit(model._prepare(X, y, sample_weight, self.scale))
        for name in "classes_", "n_features_in_", "feature_names_in_", "kkt_":
            self.__dict__.pop(name, None)
            if hasattr(model, name):
                self.__dict__[name] = getattr(model, name)

    def decision_function(self, X: Any) -> Array:
        """That of `best_estimator_`."""
        check_is_fitted(self)
        return self.best_estimator_.decision_function(X)

    def predict(self, X: Any) -> Array:
        """That of `best_estimator_`."""
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    def save(self, path: str | PathLike[str], *, format: str = "svm_qp") -> None:
        """Write `best_estimator_`, with its scaling."""
        check_is_fitted(self)
        self.best_estimator_.save(path, format=format)

    def _record(self, scores: Array) -> None:
        """Set the results from the scores, which have one row for each (C, gamma)."""
        means = scores.mean(axis=1)
        if np.isnan(means).all():
            raise ValueError("scoring gave NaN for every C and gamma; a fold may lack a class.")
        params = [
            {"C": float(C)} | ({"gamma": float(gamma)} if gamma else {})
            for C in self.Cs_
            for gamma in self.gammas_
        ]
        ranks = rankdata(-np.nan_to_num(means, nan=-np.inf), method="min").astype(np.int32)
        self.cv_results_ = {
            "params": params,
            **{f"param_{name}": np.array([p[name] for p in params]) for name in params[0]},
            **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": ranks,
        }
        self.best_index_ = int(ranks.argmin())
        self.best_params_, self.best_score_ = (
            params[self.best_index_],
            float(means[self.best_index_]),
        )
        self.C_, self.gamma_ = self.best_params_["C"], self.best_params_.get("gamma")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = SVC(kernel=self.kernel).__sklearn_tags__().input_tags
        return tags


def _grid(values: Any, name: str, low: float, high: float) -> Array:
    if np.ndim(values) == 0:
        count = as_count(values, f"{name} (a list of values, or their number)")
        return np.logspace(low, high, count, base=2) if count > 1 else np.ones(1)
    if not len(values):
        raise ValueError(f"{name} is empty.")
    return np.unique([as_positive(value, f"each of {name}") for value in values])


@dataclass(frozen=True, eq=False)
class _Search:
    """What all the folds share. `frame` is X as it came, if that has column names."""

    whole: Data
    labels: Array
    frame: Any
    Cs: Array
    scale: bool
    scorer: Any
    weighted: bool

    def score_fold(self, model: SVC, train: Array, test: Array) -> list[float]:
        """The held-out score of each C. Only the training rows reach the scaling and the solves."""
        whole, Cs = self.whole, self.Cs.tolist()
        X_train, X_test = whole.X[train], whole.X[test]
        if model.__sklearn_tags__().input_tags.pairwise:
            X_train, X_test = X_train[:, train], X_test[:, train]
        elif self.frame is not None:
            X_train, X_test = (_safe_indexing(self.frame, rows) for rows in (train, test))
        data = model._prepare(X_train, self.labels[train], whole.weights[train], self.scale)
        fits: list[dict[str, Fit]] = [{} for _ in Cs]
        for name, rows in model._tasks(data).items():
            problem, solution = model._formulation(data, rows)._with_stored_kernel(), None
            for C, fitted in zip(Cs, fits, strict=True):
                solution = model._solve(problem._as(type(problem), C=C), solution)
                fitted[name] = model._summary(solution, rows)
        scores, options = [], {"sample_weight": whole.weights[test]} if self.weighted else {}
        for C, fitted in zip(Cs, fits, strict=True):
            model.C = C
            model._adopt(data, fitted)
            scores.append(self.scorer(model, X_test, self.labels[test], **options))
        return scores
