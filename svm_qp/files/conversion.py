"""Estimators made from solutions and from other estimators."""

import copy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from svm_qp.base.arrays import Matrix
from svm_qp.estimators import SVC, SVCCV, SVR, NuSVC, NuSVR, OneClassSVM
from svm_qp.estimators.base import BaseSVM
from svm_qp.estimators.expansion import Expansion
from svm_qp.formulations import NuSVCDual, NuSVRDual, OneClassDual, Solution, SVRDual, SVRPrimal
from svm_qp.formulations.classification import CSVC
from svm_qp.kernels import Linear

FAMILY: dict[str, Any] = {kind.__name__: kind for kind in (SVC, NuSVC, SVR, NuSVR, OneClassSVM)}
ESTIMATORS: dict[type, Any] = {
    CSVC: SVC,
    NuSVCDual: NuSVC,
    SVRDual: SVR,
    SVRPrimal: SVR,
    NuSVRDual: NuSVR,
    OneClassDual: OneClassSVM,
}


def family_name(model: Any) -> str | None:
    """Which of the five estimators a model is, ours or scikit-learn's."""
    return next((c.__name__ for c in type(model).__mro__ if c.__name__ in FAMILY), None)


def as_estimator(model: Any) -> BaseSVM:
    """The fitted estimator that predicts as `model` does."""
    if isinstance(model, Solution):
        return _from_solution(model)
    if not isinstance(model, BaseSVM | SVCCV):
        kind = f"{type(model).__module__}.{type(model).__name__}"
        raise ValueError(f"model must be an estimator or a Solution of svm_qp, not {kind}.")
    check_is_fitted(model, "best_estimator_" if isinstance(model, SVCCV) else "_expansion")
    return model.best_estimator_ if isinstance(model, SVCCV) else model


def widened(model: Any, width: int) -> Any:
    """The model on more columns, in which every training row was zero."""
    if width == model.n_features_in_:
        return model
    if width < model.n_features_in_ or model.scaling_ or hasattr(model, "feature_names_in_"):
        raise ValueError(f"The data has {width} columns, but the model has {model.n_features_in_}.")
    old, wide = model._expansion, copy.copy(model)
    wide.n_features_in_ = width
    weights = resized(old.weights, width) if isinstance(old.kernel, Linear) else None
    rest = old.counts, old.coefficients, old.intercepts, weights
    wide._install(Expansion(old.kernel, old.support, resized(old.vectors, width), *rest))
    return wide


def resized(X: Matrix, width: int) -> Matrix:
    """X cut, or padded with zeros, to `width` columns."""
    if width <= X.shape[1]:
        return X if width == X.shape[1] else X[:, :width]
    if sp.issparse(X):
        return sp.csr_array((X.data, X.indices, X.indptr), shape=(X.shape[0], width))
    return np.pad(X, ((0, 0), (0, width - X.shape[1])))


def _from_solution(solution: Solution) -> BaseSVM:
    problem = solution.formulation
    kind = next((ESTIMATORS[c] for c in type(problem).__mro__ if c in ESTIMATORS), None)
    if kind is None:
        raise ValueError(f"No estimator matches a {type(problem).__name__}, so it cannot be saved.")
    if problem._space.feature_map:
        raise ValueError("A feature map is code, which a model file cannot hold. Use a kernel.")
    if getattr(problem, "constraints", None) and not problem._space.linear:
        raise ValueError(
            "A kernel solution with constraints cannot be saved: its f has terms that are not "
            "support vectors."
        )
    own = {name: vars(problem)[name] for name in ("C", "nu", "epsilon") if name in vars(problem)}
    model: BaseSVM = kind(kernel=problem.kernel, tol=solution.kkt.tol, **own)
    data = model._prepare(problem.X, getattr(problem, "y", None), problem.sample_weight)
    model._adopt(data, {"": model._summary(solution, np.arange(data.X.shape[0]))})
    if problem.feature_names:
        model.feature_names_in_ = np.array(problem.feature_names, object)
    return model
