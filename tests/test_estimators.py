import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from pytest import approx
from sklearn import svm
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_diabetes, load_wine, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, scale
from sklearn.utils.estimator_checks import parametrize_with_checks

import svm_qp as sq

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


@pytest.mark.filterwarnings("default")
@parametrize_with_checks([getattr(sq, name)() for name in NAMES] + [sq.SVC(kernel="linear")])
def test_scikit_learns_own_checks(estimator, check):
    if isinstance(estimator, sq.NuSVC) and "sample_weight_equivalence" in check.func.__name__:
        estimator = sq.NuSVC(nu=0.3)  # the default is infeasible on their data
    check(estimator)


@pytest.mark.parametrize("name", NAMES)
def test_the_parameters_are_scikit_learns(name):
    theirs = getattr(svm, name)().get_params()
    theirs.pop("probability", None)
    assert getattr(sq, name)().get_params() == theirs | {"backend": "auto", "warm_start": False}


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "precomputed"])
@pytest.mark.parametrize(
    ("name", "classes"), [(name, 2) for name in NAMES] + [("SVC", 4), ("NuSVC", 4)]
)
def test_fitted_attributes_are_scikit_learns(name, classes, kernel):
    X, y = make_blobs(101, 4, centers=classes, cluster_std=6, random_state=1)
    X = X / 8 + 1
    y = np.sin(X[:, 0]) + y if "SVR" in name else np.array(list("dbca"))[y]
    X = sq.RBF(gamma=0.5)(X) if kernel == "precomputed" else X
    extra = {"decision_function_shape": "ovo"} if "SVC" in name else {}
    ours, theirs = (
        getattr(module, name)(kernel=kernel, tol=1e-9, **extra).fit(X, y) for module in (sq, svm)
    )
    assert ours.kkt_.ok
    assert list(ours.support_) == list(theirs.support_)
    assert list(ours.n_support_) == list(theirs.n_support_)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    for attribute in (
        "support_vectors_",
        "dual_coef_",
        "intercept_",
        "coef_",
        "offset_",
        "class_weight_",
    ):
        assert hasattr(ours, attribute) == hasattr(theirs, attribute)
        if hasattr(theirs, attribute):
            expected = getattr(theirs, attribute)
            assert getattr(ours, attribute) == approx(
                expected, abs=2e-3 * np.abs(expected).max(initial=1)
            )
    method = "predict" if "SVR" in name else "decision_function"
    for rows in X, X[:2]:
        assert getattr(ours, method)(rows) == approx(
            getattr(theirs, method)(rows), rel=1e-3, abs=1e-3
        )


@pytest.mark.parametrize("break_ties", [False, True])
def test_votes_are_scikit_learns(break_ties):
    X, y = make_blobs(100, 2, centers=5, cluster_std=3, random_state=27)
    new = np.random.default_rng(0).uniform(-10, 10, (3000, 2))
    ours, theirs = (
        m.SVC(kernel="linear", tol=1e-9, break_ties=break_ties).fit(X, y) for m in (sq, svm)
    )
    assert np.mean(ours.predict(new) == theirs.predict(new)) > 0.999
    assert (
        np.mean(np.abs(ours.decision_function(new) - theirs.decision_function(new)) < 1e-3) > 0.999
    )


def test_it_works_inside_scikit_learn():
    X, y = load_wine(return_X_y=True, as_frame=True)
    searches = [
        GridSearchCV(make_pipeline(StandardScaler(), m.SVC()), {"svc__C": [0.1, 10]}).fit(X, y)
        for m in (sq, svm)
    ]
    assert searches[0].cv_results_["mean_test_score"] == approx(
        searches[1].cv_results_["mean_test_score"]
    )
    assert (pickle.loads(pickle.dumps(searches[0])).predict(X) == searches[1].predict(X)).all()
    assert CalibratedClassifierCV(sq.SVC(), ensemble=False).fit(X, y).predict_proba(X).sum(
        axis=1
    ) == approx(1)
    with pytest.raises(ValueError, match="feature names"):
        sq.SVC().fit(X, y).predict(pd.DataFrame(X.values, columns=X.columns[::-1]))


def test_sparse_in_gives_sparse_attributes(cancer):
    model = sq.SVC().fit(sp.csr_matrix(cancer[0]), cancer[1])
    assert sp.issparse(model.dual_coef_) and sp.issparse(model.support_vectors_)
    assert model.decision_function(cancer[0]) == approx(
        sq.SVC().fit(*cancer).decision_function(cancer[0])
    )


def test_hard_margin_backend_and_max_iter(cancer):
    hard = sq.SVC(kernel="linear", C=np.inf, backend="cvxpy").fit(*cancer)
    assert hard.intercept_ == approx([-73.5872], rel=1e-6)
    with pytest.warns(ConvergenceWarning):
        stopped = sq.SVC(max_iter=5).fit(*cancer)
    assert stopped.fit_status_ == 1 and not stopped.kkt_.ok


@pytest.mark.parametrize("name", NAMES)
def test_warm_start_saves_iterations(name):
    X, y = load_diabetes(return_X_y=True)
    y = scale(y) if "SVR" in name else np.digitize(y, [100, 190])
    model = getattr(sq, name)(warm_start=True).fit(X, y)
    cold = np.sum(model.n_iter_)
    assert np.sum(model.fit(X, y).n_iter_) < cold / 4
    assert model.fit(X[:300], y[:300]).kkt_.ok


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_cross_validation_gives_grid_searchs_scores(kernel, n_jobs):
    X, y = load_wine(return_X_y=True)
    X[0, 0] = 100  # would change every fold's scaling if it leaked
    Cs, gammas = [0.1, 1, 100], [0.05, 1]
    ours = sq.SVCCV(
        Cs=Cs, gammas=gammas, kernel=kernel, cv=3, scale=True, n_jobs=n_jobs, scoring="f1_macro"
    ).fit(X, y)
    grid = {"svc__C": Cs} | ({"svc__gamma": gammas} if kernel == "rbf" else {})
    pipeline = make_pipeline(MinMaxScaler((-1, 1)), svm.SVC(kernel=kernel, tol=1e-8))
    theirs = GridSearchCV(pipeline, grid, cv=3, scoring="f1_macro").fit(X, y)
    for key in "mean_test_score", "split1_test_score", "rank_test_score":
        assert ours.cv_results_[key] == approx(theirs.cv_results_[key])
    assert (ours.C_, ours.gamma_) == (
        theirs.best_params_["svc__C"],
        theirs.best_params_.get("svc__gamma"),
    )
    assert (ours.predict(X) == theirs.predict(X)).all()


def test_cross_validation_with_default_grids_and_a_precomputed_kernel(moons):
    X, y = moons
    assert sq.SVCCV().fit(X * 1e4, y).best_score_ == sq.SVCCV().fit(X, y).best_score_ > 0.85
    stored = sq.SVCCV(Cs=3, kernel="precomputed").fit(sq.RBF(gamma=2)(X), y)
    assert stored.best_score_ == sq.SVCCV(Cs=3, gammas=[2]).fit(X, y).best_score_


def test_folds_given_as_masks_and_a_scorer_that_needs_the_frame():
    X, y = load_wine(return_X_y=True, as_frame=True)
    mask = np.arange(len(y)) % 3 > 0

    def scorer(model, X, y):
        return np.average(model.predict(X) == y, weights=X["ash"]) - model.C / 1e3

    options = {"cv": [(mask, ~mask)], "scoring": scorer}
    ours = sq.SVCCV(Cs=[1, 10], gammas=[1e-3], **options).fit(X, y)
    theirs = GridSearchCV(svm.SVC(gamma=1e-3), {"C": [1, 10]}, **options).fit(X, y)
    assert ours.cv_results_["mean_test_score"] == approx(theirs.cv_results_["mean_test_score"])


def test_a_negative_rho_keeps_scikit_learns_signs(raw_cancer):
    ours, theirs = (m.NuSVC(kernel="sigmoid").fit(*raw_cancer) for m in (sq, svm))
    assert ours.score(*raw_cancer) == approx(theirs.score(*raw_cancer), abs=0.02)
    assert sq.audit(ours, *raw_cancer).kkt.ok


def test_a_linear_nu_svc_resumes(cancer):
    model = sq.NuSVC(kernel="linear", warm_start=True, tol=1e-8).fit(*cancer)
    cold = sq.NuSVC(kernel="linear", nu=0.4, tol=1e-8).fit(*cancer)
    assert model.set_params(nu=0.4).fit(*cancer).coef_ == approx(cold.coef_)


def scribble(owner):
    """Overwrite every public array that lets us."""
    for name in dir(owner):
        value = None if name.startswith("_") else getattr(owner, name, None)
        for array in (value.data, value.indices) if sp.issparse(value) else (value,):
            if isinstance(array, np.ndarray) and array.flags.writeable:
                array[...] = 0


def through_a_file(model, path):
    sq.save(model, path)
    return sq.load(path)


COPIES = {
    "itself": lambda model, _: model,
    "pickled": lambda model, _: pickle.loads(pickle.dumps(model)),
    "deep copy": lambda model, _: copy.deepcopy(model),
    "file": through_a_file,
}


@pytest.mark.parametrize("way", COPIES)
@pytest.mark.parametrize("storage", [np.array, sp.csr_matrix])
@pytest.mark.parametrize(
    "model",
    [
        sq.SVC(kernel="linear"),
        sq.NuSVC(),
        sq.SVR(),
        sq.OneClassSVM(),
        sq.SVCCV(Cs=1, gammas=1, scale=True),
    ],
    ids=lambda model: type(model).__name__,
)
def test_no_edit_reaches_the_model(model, storage, way, tmp_path):
    rows, labels = make_blobs(45, 3, random_state=0)
    X, y, weights = storage(rows), labels + 1, 1.0 + labels
    model = COPIES[way](model.fit(X, y, weights), tmp_path / "model")
    inner = getattr(model, "best_estimator_", model)
    before = model.predict(rows), inner._scores(rows)
    for given in X.data if sp.issparse(X) else X, y, weights:
        given[...] = 0
    for owner in model, inner, inner.scaling_:
        scribble(owner)
    for name in "coef_", "support_vectors_", "support_", "scaling_", "kernel_":
        with pytest.raises(AttributeError):
            setattr(inner, name, None)
    if is_classifier(model):
        with pytest.raises(AttributeError, match="read-only"):
            model.classes_ = np.zeros(3)
    assert (model.predict(rows) == before[0]).all() and (inner._scores(rows) == before[1]).all()
    assert sq.audit(model, rows, labels + 1).kkt.ok
    inner.dual_coef_, inner.intercept_ = 2 * inner.dual_coef_, inner.intercept_ + 1
    assert (inner._scores(rows) == before[1]).all()


@pytest.mark.parametrize("way", ["itself", "pickled", "deep copy"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_no_edit_reaches_a_solution(moons, kernel, way):
    X, y = (part.copy() for part in moons)
    solution = sq.KernelDual(X, y, kernel=kernel).solve()
    before = solution.predict(X), solution.decision_values.copy(), solution.to_frame()
    solution = COPIES[way](solution, None)
    X[...], y[...] = 0, 0
    scribble(solution), scribble(solution.formulation)
    assert (solution.predict(moons[0]) == before[0]).all()
    assert solution.decision_function(moons[0]) == approx(before[1])
    assert solution.to_frame().equals(before[2])


class Interrupted:
    """A backend, or a scorer, during which the user presses Ctrl-C."""

    def solve(self, *arguments):
        raise KeyboardInterrupt

    __call__ = solve


@pytest.mark.parametrize(
    ("model", "fault", "error"),
    [
        *((getattr(sq, name)(), {"backend": Interrupted()}, KeyboardInterrupt) for name in NAMES),
        (sq.NuSVC(), {"nu": 0.99}, ValueError),
        (sq.SVC(), {"max_iter": 1}, ConvergenceWarning),
        (sq.SVCCV(Cs=2, gammas=1), {"scoring": Interrupted(), "Cs": 3}, KeyboardInterrupt),
    ],
)
def test_a_failed_fit_changes_nothing(model, fault, error, moons):
    other = load_wine(return_X_y=True, as_frame=True)
    for start in copy.deepcopy(model), copy.deepcopy(model).fit(*moons):
        before = dict(vars(start.set_params(**fault)))
        with pytest.raises(error):
            start.fit(*other)
        assert vars(start).keys() == before.keys()
        assert all(value is before[name] for name, value in vars(start).items())


def test_an_assigned_intercept_does_not_reach_score_samples(overlap):
    X = overlap[0]
    model = sq.OneClassSVM().fit(X)
    before = model.score_samples(X)
    model.intercept_ = model.intercept_ + 5
    assert (model.score_samples(X) == before).all()


def test_a_failed_refit_s_parameters_reach_neither_an_audit_nor_a_file(moons, tmp_path):
    model = sq.NuSVC(nu=0.4).fit(moons[0][:70], moons[1][:70])
    with pytest.raises(ValueError):
        model.set_params(nu=0.999).fit(moons[0][:71], moons[1][:71])
    model.save(tmp_path / "model")
    assert sq.load(tmp_path / "model").nu == 0.4
    assert sq.audit(model, moons[0][:70], moons[1][:70]).kkt.ok
