"""How far from optimal someone's fitted SVM is, judged from the data alone."""

import copy
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from svm_qp.analysis.matching import UnmatchedError, support_rows
from svm_qp.base.arrays import (
    EPS,
    Array,
    Matrix,
    as_matrix,
    as_weights,
    by_name,
    column_names,
    dense,
)
from svm_qp.base.display import Displayed, Table
from svm_qp.estimators.base import BaseSVM, Data, Posed
from svm_qp.estimators.expansion import Expansion
from svm_qp.files import load
from svm_qp.files.conversion import FAMILY, family_name, from_libsvm, widened, zero_based
from svm_qp.formulations.space import as_kernel
from svm_qp.qp import KKTReport

INPUT = "scaling_", "feature_names_in_", "reading_"


class Audit(Displayed):
    """`kkt` is the checker's report on the model's own numbers, over every pair of classes."""

    def __init__(self, twin: BaseSVM, data: Data, starts: Matrix, kkt: KKTReport) -> None:
        self.kkt, self._twin, self._data, self._starts = kkt, twin, data, starts

    def polish(self, *, tol: float = 1e-8) -> Any:
        """The true optimum: a `Solution`, or an estimator if there are more than two classes."""
        twin, (rows, *others) = self._twin, self._twin._tasks(self._data).values()
        if others:
            return copy.copy(twin).set_params(tol=tol)._fit(self._data, self._starts)
        problem = _problem(twin, self._data, rows)
        start = twin._alpha(problem, self._starts.toarray()[0, rows])
        return problem.solve(tol=tol, warm_start=start)

    def _tables(self) -> list[Table]:
        verdict = "optimal" if self.kkt.ok else "NOT optimal"
        rows = [
            ("relative duality gap", f"{self.kkt.gap:.2g}"),
            ("worst KKT residual", f"{self.kkt.residual:.2g}"),
        ]
        notes = [] if self.kkt.ok else [".polish() finds the true optimum from here."]
        title = f"Audit of {type(self._twin).__name__}: {verdict} at tol={self.kkt.tol:g}."
        return [Table(title, rows, notes=notes), *self.kkt._tables()]


def audit(
    model: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    tol: float | None = None,
    **parameters: Any,
) -> Audit:
    """Check a fitted SVM against the KKT conditions on its training data, with no solver.

    model: an SVC, NuSVC, SVR, NuSVR or OneClassSVM of scikit-learn or of this package, also at the
        end of a Pipeline; or a model file, ours or LIBSVM's.
    sample_weight: that of the fit. A model of this package remembers it.
    tol: by default, the model's own.
    parameters: C, nu, epsilon or class_weight. A LIBSVM file does not record them, so give them
        unless they were `svm-train`'s defaults.
    """
    model, X = _unwrapped(model, X)
    if from_libsvm(model):  # its file may not tell the data's width, nor its first index
        width, moved = as_matrix(X, copy=False).shape[1], zero_based(model)
        model = widened(model, width)
        if moved.reading_ != model.reading_ and moved.n_features_in_ <= width:
            with suppress(UnmatchedError):
                return _audit(model, X, y, sample_weight, tol, parameters)
            model = widened(moved, width)
    return _audit(model, X, y, sample_weight, tol, parameters)


def _audit(
    model: Any, X: Any, y: Any, sample_weight: Any, tol: float | None, parameters: dict[str, Any]
) -> Audit:
    """The audit of a bare SVM."""
    ours, solved = isinstance(model, BaseSVM), _solver_rows(model, X)
    twin, posed = _twin(model, parameters), model._posed if ours else Posed()
    if callable(twin.kernel):
        twin.kernel = as_kernel(twin.kernel, None, None).trained_on(solved, X)
    weights = _weights(posed, sample_weight, solved.shape[0])
    data = twin._prepare(solved, y, weights)
    twin.shape_fit_, twin._posed = solved.shape, replace(twin._posed, constraints=posed.constraints)
    # So that a polished model takes the rows that the model takes.
    vars(twin).update({name: vars(model)[name] for name in INPUT if name in vars(model)})
    if is_classifier(model) and twin.classes_.tolist() != model.classes_.tolist():
        raise ValueError(
            f"The rows of positive weight have the classes {twin.classes_.tolist()}, "
            f"but the model has {model.classes_.tolist()}."
        )

    coefficients, intercepts = dense(model.dual_coef_), model.intercept_
    counts = (
        np.asarray(model.n_support_) if is_classifier(model) else np.array([coefficients.shape[1]])
    )
    support = support_rows(model, data, counts, coefficients)
    remembered = sample_weight is None and weights is not None
    if remembered and not np.array_equal(support, model.support_):
        raise ValueError("The rows are not in the order of the fit, so pass their sample_weight.")
    twin._install(
        Expansion(data.kernel, support, data.X[support], counts, coefficients, intercepts)
    )
    starts, tasks, reports = twin._starts(), twin._tasks(data), {}
    sign = 1 if len(tasks) == 1 else -1
    # The weights that the model predicts with are checked too, where it holds them itself.
    held = model._expansion.weights if ours else None
    for at, (name, rows) in enumerate(tasks.items()):
        problem, given = _problem(twin, data, rows), starts[[at]].toarray()[0, rows]
        own = twin._unscaled(problem, given)
        unit = sign * (own @ given / (given @ given) if given.any() else 1.0)
        w = None if held is None or not problem._space.linear else unit * held[at]
        reports[name] = problem.check(
            alpha=None if posed.constraints else problem._alpha(own),  # it lacks their prices
            w=w,
            b=unit * intercepts[at],
            tol=twin.tol if tol is None else tol,
        ).renumbered(rows)
    return Audit(twin, data, starts, KKTReport.covering(reports))


def _problem(twin: Any, data: Data, rows: Array) -> Any:
    """The formulation on some rows, with the model's column names and constraints."""
    problem = twin._formulation(data, rows)
    problem._space.names = _names(twin)
    constraints = twin._posed.constraints
    return problem.subject_to(**constraints) if constraints else problem


def _weights(posed: Posed, given: Any, n: int) -> Any:
    """The sample weights to audit with."""
    if given is None:
        if posed.sample_weight is not None and (fitted := len(posed.sample_weight)) != n:
            raise ValueError(f"X has {n} rows, but the model has the weights of {fitted}.")
        return posed.sample_weight
    if posed.alias is None or len(posed.alias) != n:
        return given
    same = np.allclose(as_weights(given, n), posed.alias, rtol=4 * EPS, atol=0)
    return posed.sample_weight if same else given


def _names(model: Any) -> tuple[str, ...] | None:
    return tuple(getattr(model, "feature_names_in_", ())) or None


def _unwrapped(model: Any, X: Any) -> tuple[Any, Any]:
    """The SVM itself, and X as it reached the SVM."""
    if isinstance(model, str | PathLike):
        model = load(model)
    if hasattr(model, "best_estimator_"):
        return _unwrapped(model.best_estimator_, X)
    if isinstance(model, Pipeline):
        if set(column_names(X) or ()) == set(_names(model) or ()):  # else its own steps judge them
            X = by_name(X, _names(model), "X")
        return _unwrapped(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    if family_name(model) is None:
        raise ValueError(f"model must be one of {', '.join(FAMILY)}, not {type(model).__name__}.")
    check_is_fitted(model)
    return model, by_name(X, _names(model), "X")


def _solver_rows(model: Any, X: Any) -> Matrix:
    """X as it reached the solver."""
    X = as_matrix(X, copy=False)
    if X.shape[1] != getattr(model, "n_features_in_", X.shape[1]):
        raise ValueError(f"X has {X.shape[1]} columns, but the model has {model.n_features_in_}.")
    scaling = getattr(model, "scaling_", None)
    return scaling(X) if scaling else X


def _twin(model: Any, parameters: dict[str, Any]) -> Any:
    """An unfitted estimator of ours that poses the problem which the model claims to solve."""
    twin = FAMILY[str(family_name(model))]()
    shared = twin.get_params().keys() - {"max_iter", "warm_start", "verbose", "backend"}
    if unknown := parameters.keys() - shared:
        raise ValueError(f"{type(twin).__name__} has no parameter {min(unknown)}.")
    twin.set_params(**{name: getattr(model, name) for name in shared if hasattr(model, name)})
    if isinstance(model, BaseSVM):
        twin.set_params(**{**model._fitted_with, "kernel": model.kernel_})
    else:
        # scikit-learn's "scale" and "balanced" ignore sample weights, and its NuSVC class weights.
        twin.gamma = float(model._gamma)
        if is_classifier(model):
            factors = dict(zip(model.classes_.tolist(), model.class_weight_, strict=True))
            twin.class_weight = None if family_name(model) == "NuSVC" else factors
    return twin.set_params(**parameters)
