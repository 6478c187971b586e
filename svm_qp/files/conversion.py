"""Estimators made from solutions and from other estimators."""

import copy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from svm_qp.base.arrays import Array, Matrix
from svm_qp.estimators import SVC, SVCCV, SVR, NuSVC, NuSVR, OneClassSVM
from svm_qp.estimators.base import BaseSVM, Posed
from svm_qp.estimators.expansion import Expansion
from svm_qp.formulations import NuSVCDual, NuSVRDual, OneClassDual, Solution, SVRDual, SVRPrimal
from svm_qp.formulations.classification import CSVC, Classification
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


def from_libsvm(model: Any) -> bool:
    """Whether a model came from a LIBSVM file, which knows indices but not the data's columns."""
    return isinstance(model, BaseSVM) and not hasattr(model, "shape_fit_")


def zero_based(model: Any) -> Any:
    """A LIBSVM model with a column for index 0, which none of its support vectors need have."""
    if not from_libsvm(model) or model.reading_.get("base", 0) == 0:
        return model
    moved = _on(model, behind_zeros(model._expansion.vectors), None)
    moved.n_features_in_, moved.reading_ = model.n_features_in_ + 1, {"base": 0}
    return moved


def widened(model: Any, width: int) -> Any:
    """The model on more columns, in which every training row was zero."""
    if width == model.n_features_in_:
        return model
    if width < model.n_features_in_ or model.scaling_ or hasattr(model, "feature_names_in_"):
        raise ValueError(f"The data has {width} columns, but the model has {model.n_features_in_}.")
    old = model._expansion
    weights = resized(old.weights, width) if isinstance(old.kernel, Linear) else None
    wide = _on(model, resized(old.vectors, width), weights)
    wide.n_features_in_ = width
    return wide


def resized(X: Matrix, width: int) -> Matrix:
    """X cut, or padded with zeros, to `width` columns."""
    if width <= X.shape[1]:
        return X if width == X.shape[1] else X[:, :width]
    if sp.issparse(X):
        return sp.csr_array((X.data, X.indices, X.indptr), shape=(X.shape[0], width))
    return np.pad(X, ((0, 0), (0, width - X.shape[1])))


def behind_zeros(X: Matrix) -> Matrix:
    """Sparse X with a new first column, of zeros."""
    return sp.csr_array((X.data, X.indices + 1, X.indptr), shape=(X.shape[0], X.shape[1] + 1))


def _on(model: Any, vectors: Matrix, weights: Array | None) -> Any:
    """The model with its support vectors, and its w, in other columns."""
    old, new = model._expansion, copy.copy(model)
    rest = old.counts, old.coefficients, old.intercepts, weights, old.libsvm_order
    new._install(Expansion(old.kernel, old.support, vectors, *rest))
    return new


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
    _keep_problem(model, problem)
    return model


def _keep_problem(model: Any, problem: Any) -> None:
    """Give the estimator the formulation's weights and constraints, for an audit."""
    weights, alias = problem.sample_weight, None
    if isinstance(problem, Classification) and ((factors := problem._class_factors) != 1).any():
        alias = problem._given_weights
        if isinstance(problem, CSVC):  # NuSVC's class weights mean something else than NuSVCDual's
            model.class_weight = dict(zip(problem.classes.tolist(), factors.tolist(), strict=True))
            vars(model).update(class_weight_=factors)
            model._fitted_with["class_weight"] = model.class_weight
            weights, alias = alias, weights
    constraints = {
        name: type(c)(*c._arrays(problem._space), lower=c.lower, upper=c.upper)
        for name, c in getattr(problem, "constraints", {}).items()
    }
    model._posed = Posed(None if (weights == 1).all() else weights, alias, constraints)
