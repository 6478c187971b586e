"""How far from optimal someone's fitted SVM is, judged from the data alone."""

import copy
from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from svm_qp import estimators
from svm_qp.analysis.matching import support_rows
from svm_qp.base.arrays import Matrix, as_matrix, dense
from svm_qp.base.display import Displayed, Table
from svm_qp.estimators.base import BaseSVM, Data
from svm_qp.estimators.expansion import Expansion
from svm_qp.files import load
from svm_qp.qp import KKTReport

FAMILY = "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"


class Audit(Displayed):
    """`kkt` is the checker's report on the model's own numbers, over every pair of classes."""

    def __init__(
        self, name: str, twin: BaseSVM, data: Data, starts: Matrix, kkt: KKTReport
    ) -> None:
        self.kkt, self._name, self._twin, self._data, self._starts = kkt, name, twin, data, starts

    def polish(self, *, tol: float = 1e-8) -> Any:
        """The true optimum, from the model's point: a `Solution`, or an estimator for 3+ classes."""
        twin, (rows, *others) = self._twin, self._twin._tasks(self._data).values()
        if others:
            return copy.copy(twin).set_params(tol=tol)._fit(self._data, self._starts)
        problem = twin._formulation(self._data, rows)
        start = problem._alpha(twin._unscaled(problem, self._starts.toarray()[0, rows]))
        return problem.solve(tol=tol, warm_start=start)

    def _tables(self) -> list[Table]:
        verdict = "optimal" if self.kkt.ok else "NOT optimal"
        rows = [
            ("relative duality gap", f"{self.kkt.gap:.2g}"),
            ("worst KKT residual", f"{self.kkt.residual:.2g}"),
        ]
        notes = [] if self.kkt.ok else [".polish() finds the true optimum from here."]
        title = f"Audit of {self._name}: {verdict} at tol={self.kkt.tol:g}."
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
    if isinstance(model, str | PathLike):
        model = load(model)
    model = getattr(model, "best_estimator_", model)
    while isinstance(model, Pipeline):
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    kind = next((c.__name__ for c in type(model).__mro__ if c.__name__ in FAMILY), None)
    if kind is None:
        raise ValueError(f"model must be one of {', '.join(FAMILY)}, not {type(model).__name__}.")
    check_is_fitted(model)
    ours = isinstance(model, BaseSVM)
    if (names := getattr(model, "feature_names_in_", None)) is not None and set(names) == set(
        getattr(X, "columns", ())
    ):
        X = X[list(names)]
    X = as_matrix(X, copy=False)
    if X.shape[1] != getattr(model, "n_features_in_", X.shape[1]):
        raise ValueError(f"X has {X.shape[1]} columns, but the model has {model.n_features_in_}.")
    if ours and model.scaling_:
        X = model.scaling_(X)

    twin = getattr(estimators, kind)()
    twin.set_params(
        **{
            name: value
            for name, value in model.get_params(deep=False).items()
            if name in twin.get_params()
        }
    )
    twin.set_params(max_iter=-1, warm_start=False, verbose=False, backend="auto", **parameters)
    if ours:
        twin.kernel = model.kernel_
    else:
        twin.gamma = float(
            model._gamma
        )  # scikit-learn's "scale" ignores weights, and ours does not
        if is_classifier(model):  # and its NuSVC ignores class weights
            factors = dict(zip(model.classes_.tolist(), model.class_weight_, strict=True))
            twin.class_weight = None if kind == "NuSVC" else factors
    data = twin._prepare(X, y, sample_weight)
    twin.scaling_ = model.scaling_ if ours else None
    if is_classifier(model) and twin.classes_.tolist() != model.classes_.tolist():
        raise ValueError(
            f"y has the classes {twin.classes_.tolist()}, but the model has {model.classes_.tolist()}."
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
        unit = sign * (np.abs(own).sum() / np.abs(given).sum() if given.any() else 1.0)
        w = None if held is None or not problem._space.linear else unit * held[at]
        reports[name] = problem.check(
            alpha=problem._alpha(own), w=w, b=unit * model.intercept_[at], tol=tol or model.tol
        )
    return Audit(kind, twin, data, starts, KKTReport.covering(reports, list(tasks.values())))
