"""How far from optimal someone's fitted SVM is, judged from the data alone."""

import copy
from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from svm_qp.analysis.matching import support_rows
from svm_qp.base.arrays import Matrix, as_matrix, dense
from svm_qp.base.display import Displayed, Table
from svm_qp.estimators.base import BaseSVM, Data
from svm_qp.estimators.expansion import Expansion
from svm_qp.files import load
from svm_qp.files.conversion import FAMILY, family_name, widened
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
        problem = twin._formulation(self._data, rows)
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
    tol: by default, the model's own.
    parameters: C, nu, epsilon or class_weight. A LIBSVM file does not record them, so give them
        unless they were `svm-train`'s defaults.
    """
    model, X = _unwrapped(model, X)
    twin = _twin(model, parameters)
    data = twin._prepare(X, y, sample_weight)
    twin.shape_fit_ = data.X.shape
    ours = isinstance(model, BaseSVM)
    if ours:  # so that a polished estimator takes the rows that the model takes
        vars(twin).update({name: vars(model)[name] for name in INPUT if name in vars(model)})
    if is_classifier(model) and twin.classes_.tolist() != model.classes_.tolist():
        raise ValueError(
            f"The rows of positive weight have the classes {twin.classes_.tolist()}, "
            f"but the model has {model.classes_.tolist()}."
        )

    coefficients = dense(model.dual_coef_)
    counts = (
        np.asarray(model.n_support_) if is_classifier(model) else np.array([coefficients.shape[1]])
    )
    support = support_rows(model, data, counts, coefficients)
    twin._install(
        Expansion(data.kernel, support, data.X[support], counts, coefficients, model.intercept_)
    )
    starts, tasks, reports = twin._starts(), twin._tasks(data), {}
    sign = 1 if len(tasks) == 1 else -1
    # The weights that the model predicts with are checked too, where it holds them itself.
    held = model._expansion.weights if ours else None
    for at, (name, rows) in enumerate(tasks.items()):
        problem, given = twin._formulation(data, rows), starts[[at]].toarray()[0, rows]
        own = twin._unscaled(problem, given)
        unit = sign * (own @ given / (given @ given) if given.any() else 1.0)
        w = None if held is None or not problem._space.linear else unit * held[at]
        reports[name] = problem.check(
            alpha=problem._alpha(own),
            w=w,
            b=unit * model.intercept_[at],
            tol=model.tol if tol is None else tol,
        ).renumbered(rows)
    return Audit(twin, data, starts, KKTReport.covering(reports))


def _unwrapped(model: Any, X: Any) -> tuple[Any, Matrix]:
    """The SVM itself, and X as it reached the solver."""
    if isinstance(model, str | PathLike):
        model = load(model)
    if hasattr(model, "best_estimator_"):
        return _unwrapped(model.best_estimator_, X)
    if isinstance(model, Pipeline):
        return _unwrapped(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    if family_name(model) is None:
        raise ValueError(f"model must be one of {', '.join(FAMILY)}, not {type(model).__name__}.")
    check_is_fitted(model)
    names = list(getattr(model, "feature_names_in_", ()))
    if names and hasattr(X, "columns"):
        if missing := [name for name in names if name not in X.columns]:
            raise ValueError(f"X has no column {missing[0]!r}, which the model was fitted on.")
        X = X[names]
    X = as_matrix(X, copy=False)
    if not hasattr(model, "shape_fit_"):  # a LIBSVM file does not know its width
        model = widened(model, X.shape[1])
    if X.shape[1] != getattr(model, "n_features_in_", X.shape[1]):
        raise ValueError(f"X has {X.shape[1]} columns, but the model has {model.n_features_in_}.")
    scaling = getattr(model, "scaling_", None)
    return model, scaling(X) if scaling else X


def _twin(model: Any, parameters: dict[str, Any]) -> Any:
    """An unfitted estimator of ours that poses the problem which the model claims to solve."""
    twin = FAMILY[str(family_name(model))]()
    shared = twin.get_params().keys() - {"max_iter", "warm_start", "verbose", "backend"}
    if unknown := parameters.keys() - shared:
        raise ValueError(f"{type(twin).__name__} has no parameter {min(unknown)}.")
    twin.set_params(**{name: getattr(model, name) for name in shared if hasattr(model, name)})
    if isinstance(model, BaseSVM):
        twin.kernel = model.kernel_
    else:
        # scikit-learn's "scale" and "balanced" ignore sample weights, and its NuSVC class weights.
        twin.gamma = float(model._gamma)
        if is_classifier(model):
            factors = dict(zip(model.classes_.tolist(), model.class_weight_, strict=True))
            twin.class_weight = None if family_name(model) == "NuSVC" else factors
    return twin.set_params(**parameters)
