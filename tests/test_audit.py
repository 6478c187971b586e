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
