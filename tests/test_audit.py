import copy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svm_qp as sq

RNG = np.random.default_rng(1)
X = RNG.normal(size=(90, 4))
TARGET = X @ [1.0, -1.0, 0.5, 0.0] + 0.6 * RNG.normal(size=90)
TWO, THREE = TARGET > 0, np.array(["b", "c", "a"])[np.digitize(TARGET, [-0.7, 0.7])]
WEIGHTS = RNG.integers(0, 3, size=90).astype(float)
CASES = [
    ("SVC", TWO),
    ("SVC", THREE),
    ("NuSVC", TWO),
    ("NuSVC", THREE),
    ("SVR", TARGET),
    ("NuSVR", TARGET),
    ("OneClassSVM", None),
]


@pytest.mark.parametrize("package", [svm, sq], ids=["sklearn", "svm_qp"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(("kind", "y"), CASES)
def test_an_optimum_passes_and_a_moved_intercept_fails(package, kind, y, weights, form):
    model = getattr(package, kind)(tol=1e-7).fit(form(X), y, sample_weight=weights)
    assert sq.audit(model, form(X), y, weights, tol=1e-4).kkt.ok
    model.intercept_ = model.intercept_ + 0.1
    assert not sq.audit(model, form(X), y, weights, tol=1e-4).kkt.ok


@pytest.mark.parametrize("y", [TWO, THREE])
@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (svm.SVC(class_weight="balanced", kernel="poly", degree=2), X),
        (svm.NuSVC(class_weight="balanced"), X),
        (svm.SVC(kernel="precomputed"), X @ X.T),
        (svm.SVC(kernel=lambda A, B: A @ B.T), X),
        (sq.SVC(kernel="precomputed"), X @ X.T),
        (sq.SVC(kernel="linear"), X + 100),
        (sq.NuSVC(kernel="linear"), X),
        (sq.SVCCV(Cs=[2], gammas=[1], cv=2, scale=True), 100 * X),
        (make_pipeline(StandardScaler(), svm.SVC()), 100 * X),
    ],
)
def test_other_ways_to_fit(model, rows, y):
    assert sq.audit(model.fit(rows, y), rows, y, tol=5e-3).kkt.ok


def test_columns_are_matched_by_name():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = sq.SVC().fit(frame, TWO)
    assert sq.audit(model, frame[list("dcba")], TWO).kkt.ok
    with pytest.raises(ValueError, match="no column 'a'"):
        sq.audit(model, frame.rename(columns={"a": "e"}), TWO)


def test_raw_breast_cancer_is_not_solved_by_scikit_learn():
    rows, y = load_breast_cancer(return_X_y=True)
    audit = sq.audit(svm.SVC(kernel="linear").fit(rows, y), rows, y)
    assert not audit.kkt.ok
    assert "NOT optimal" in repr(audit)
    optimum = sq.SoftMarginPrimal(rows, y).solve("cvxopt").objective
    assert audit.polish().objective == pytest.approx(optimum, rel=1e-7)


def test_polishing_several_classes_gives_an_estimator():
    audit = sq.audit(svm.SVC(tol=0.5).fit(X, THREE), X, THREE, tol=1e-3)
    assert not audit.kkt.ok
    tight = svm.SVC(tol=1e-9).fit(X, THREE)
    assert_allclose(audit.polish().decision_function(X), tight.decision_function(X), atol=1e-5)


def test_weights_that_are_not_the_sum_of_the_vectors_fail():
    model = sq.SVC(kernel="linear").fit(X, TWO)
    wrong = copy.deepcopy(model)
    wrong._expansion.weights = 1.5 * model.coef_
    assert sq.audit(model, X, TWO).kkt.ok
    assert not sq.audit(wrong, X, TWO).kkt.ok


@pytest.mark.parametrize(("kind", "y"), CASES[1::3])
def test_rows_in_another_order_are_found(kind, y):
    model = getattr(svm, kind)(tol=1e-7).fit(X, y)
    assert sq.audit(model, X[::-1], y[::-1], tol=1e-4).kkt.ok


@pytest.mark.parametrize(
    ("rows", "y", "options", "message"),
    [
        (X + 0.01, TWO, {}, "not all rows of X"),
        (X, ~TWO, {}, "not all rows of X"),
        (X[:, :3], TWO, {}, "3 columns"),
        (X, THREE, {}, "classes"),
        (X, TWO, {"nu": 0.2}, "no parameter nu"),
    ],
)
def test_other_data_is_refused(rows, y, options, message):
    with pytest.raises(ValueError, match=message):
        sq.audit(svm.SVC().fit(X, TWO), rows, y, **options)


def test_other_models_are_refused():
    with pytest.raises(ValueError, match="not LinearSVC"):
        sq.audit(svm.LinearSVC(), X, TWO)


def test_a_pipeline_and_a_polished_model_go_by_names():
    frame = pd.DataFrame(X, columns=list("abcd"))
    turned = frame[list("dcba")]
    assert sq.audit(make_pipeline(StandardScaler(), sq.SVC()).fit(frame, TWO), turned, TWO).kkt.ok
    polished = sq.audit(svm.SVC().fit(frame, TWO), turned, TWO).polish()
    assert_allclose(polished.decision_function(turned), polished.decision_values, atol=1e-9)


def test_a_function_in_scikit_learns_model_gets_the_frame():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = svm.SVC(kernel=lambda A, B: np.outer(A["a"], B["a"]), tol=1e-6).fit(frame, TWO)
    assert sq.audit(model, frame, TWO, tol=1e-3).kkt.ok


APART = X + 3 * np.outer(TWO, [1, -1, 0.5, 0])
BOTH = {"class_weight": {True: 0.3, False: 1.7}}


@pytest.mark.parametrize("weights", [None, 0.7 * WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("kind", "data", "settings"),
    [
        (sq.HardMarginPrimal, (APART, TWO), {}),
        (sq.SoftMarginPrimal, (X + 50, TWO), {"C": 3, "class_weight": "balanced"}),
        (sq.WolfeDual, (APART, TWO), {"C": np.inf, **BOTH}),
        (sq.KernelDual, (X, TWO), BOTH),
        (sq.KernelDual, (X, TWO), {"kernel": sq.Polynomial(degree=2, coef0=1), **BOTH}),
        (sq.KernelDual, (X @ X.T, TWO), {"kernel": "precomputed", **BOTH}),
        (sq.NuSVCDual, (X, TWO), {"nu": 0.15, **BOTH}),
        (sq.NuSVCDual, (X, TWO), {"nu": 0.6, "kernel": "linear", "class_weight": "balanced"}),
        (sq.SVRPrimal, (X, TARGET), {"C": 2, "epsilon": 0.3}),
        (sq.SVRDual, (X, TARGET), {"C": 2, "epsilon": 0.3}),
        (sq.NuSVRDual, (X, TARGET), {"C": 2, "nu": 0.3}),
        (sq.OneClassDual, (X,), {"nu": 0.3}),
    ],
)
def test_a_saved_solution_keeps_what_its_audit_needs(kind, data, settings, weights, tmp_path):
    problem = kind(*data, **settings, sample_weight=weights)
    sq.save(problem.solve(), path := tmp_path / "model")
    for given in None, weights, problem.sample_weight:
        assert sq.audit(path, *data, sample_weight=given).kkt.ok
    if np.isfinite(getattr(problem, "C", 1)):
        other = np.linspace(1, 1.3, 90) * problem.sample_weight
        assert not sq.audit(path, *data, sample_weight=other).kkt.ok


@pytest.mark.parametrize(
    ("model", "y"),
    [
        *((getattr(sq, kind)(), y) for kind, y in CASES),
        (sq.NuSVC(class_weight="balanced"), THREE),
        (sq.SVCCV(Cs=2, gammas=1, cv=2, scale=True, class_weight="balanced"), THREE),
    ],
)
def test_a_saved_estimator_keeps_its_weights(model, y, tmp_path):
    model.fit(X, y, WEIGHTS).save(path := tmp_path / "model")
    assert sq.audit(path, X, y).kkt.ok and sq.audit(path, X, y, WEIGHTS).kkt.ok


def test_kept_weights_need_the_rows_of_the_fit():
    model, weights = sq.SVC().fit(X, TWO, WEIGHTS + 1), WEIGHTS[::-1] + 1
    assert sq.audit(model, X[::-1], TWO[::-1], weights).kkt.ok
    with pytest.raises(ValueError, match="pass their sample_weight"):
        sq.audit(model, X[::-1], TWO[::-1])
    with pytest.raises(ValueError, match="weights of 90"):
        sq.audit(model, X[1:], TWO[1:])


@pytest.mark.parametrize("kind", [sq.SoftMarginPrimal, sq.WolfeDual])
def test_a_saved_solution_keeps_its_constraints(kind, tmp_path):
    frame = pd.DataFrame(X, columns=list("abcd"))
    solution = (
        kind(frame, TWO, **BOTH)
        .subject_to(
            sign=sq.WeightConstraint(pd.Series({"d": 0, "c": 0, "b": 1, "a": 0}), lower=0),
            known=sq.ScoreConstraint(frame[list("dcba")][:1], [1], upper=-2),
        )
        .solve()
    )
    sq.save(solution, path := tmp_path / "model")
    audit = sq.audit(path, frame, TWO)
    assert audit.kkt.ok
    assert_allclose(audit.polish().w, solution.w, atol=1e-7)
    assert not sq.audit(path, frame, TWO, C=0.1).kkt.ok
