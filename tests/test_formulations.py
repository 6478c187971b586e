"""Inputs, immutability, and what a solution shows."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from pytest import approx
from sklearn import svm
from sklearn.datasets import make_moons

import svm_qp as sq


def test_the_worked_example():
    s = sq.HardMarginPrimal([[0.4, 0.2], [-0.4, -0.2]], [1, -1]).solve()
    assert (s.w, s.b) == (approx([2, 1]), approx(0))
    assert s.distance([[3, 4]]) == approx(2 * 5**0.5)
    assert sq.HardMarginPrimal([[4, 2], [-4, -2]], [1, -1]).solve().margin_width == approx(
        4 * 5**0.5
    )


def test_slack_is_not_a_distance():
    s = sq.SoftMarginPrimal([[1], [3]], [-1, 1], C=0.1).solve()
    assert s.slack == approx([0.8, 0.8])
    assert s.slack / s.w_norm == approx([4, 4])
    assert list(s.to_frame().role) == ["bounded", "bounded"]


def test_large_c_is_what_overfits():
    (X, y), test = (
        make_moons(100, noise=0.35, random_state=0),
        make_moons(2000, noise=0.35, random_state=1),
    )
    small, large = (sq.SVC(C=C, gamma=5).fit(X, y) for C in (1, 1e6))
    assert large.score(X, y) > small.score(X, y)
    assert large.score(*test) < small.score(*test)


def test_rows_without_a_multiplier_can_go(overlap):
    s = sq.WolfeDual(*overlap).solve()
    assert sq.WolfeDual(overlap[0][s.support], overlap[1][s.support]).solve().w == approx(s.w)


def wide_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        np.float32,
        pd.DataFrame,
        sp.coo_matrix,
        sp.csc_array,
        wide_indices,
    ],
)
def test_every_container_gives_the_same_answer(kernel, form):
    rng = np.random.default_rng(0)
    X, y = rng.integers(1, 5, (70, 30)) * (rng.random((70, 30)) < 0.1), rng.integers(2, size=70)
    expected = svm.SVC(kernel=kernel, tol=1e-10).fit(X, y).decision_function(X)
    s = sq.KernelDual(form(X), y, kernel=kernel).solve()
    for new in form(X), X, sp.csr_array(X):
        assert s.decision_function(new) == approx(expected, abs=1e-5)
    assert s.decision_function(X[:1]) == approx(expected[:1], abs=1e-5)


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (2.5, 7.0), (-3, 0)])
def test_the_later_label_is_positive(labels):
    y = pd.Series([labels[1], labels[0]], index=[5, 9])
    s = sq.HardMarginPrimal([[1], [-1]], y).solve()
    assert s.w == approx([1])
    assert s.predict([[-2], [2]]).tolist() == list(labels)


def test_columns_are_matched_by_name(overlap):
    frame = pd.DataFrame(overlap[0], columns=["a", "b", "c"])
    s = sq.WolfeDual(frame, overlap[1]).solve()
    assert s.decision_function(frame[["c", "a", "b"]]) == approx(s.decision_values)
    with pytest.raises(ValueError, match="columns"):
        s.predict(frame.rename(columns={"a": "z"}))


@pytest.mark.parametrize("class_weight", ["balanced", {1: 3.0}])
def test_class_weights_match_scikit_learn(overlap, class_weight):
    peer = svm.SVC(kernel="linear", class_weight=class_weight, tol=1e-10).fit(*overlap)
    assert sq.SoftMarginPrimal(*overlap, class_weight=class_weight).solve().w == approx(
        peer.coef_[0], abs=1e-5
    )


@pytest.mark.parametrize("backend", ["auto", "cvxopt", "cvxpy"])
def test_a_hard_margin_ignores_a_row_of_weight_zero(backend):
    primal = sq.HardMarginPrimal(
        [[1e12], [1], [3], [3]], [-1, -1, -1, 1], sample_weight=[0, 1, 0, 1]
    )
    for s in primal.solve(backend), primal.dual().solve(backend):
        assert (s.w, list(s.support), list(s.slack)) == (approx([1]), [1, 3], [0] * 4)


def test_w_can_be_zero():
    s = sq.SoftMarginPrimal([[-1], [0], [1]], [0, 1, 0]).solve()
    assert (s.w, s.b, s.objective, s.margin_width) == (0, approx(-1), approx(2), np.inf)


def test_nothing_changes_after_construction(overlap):
    X, y = (part.copy() for part in overlap)
    problem = sq.WolfeDual(X, y)
    X[:], y[:] = 0, 0
    s = problem.solve()
    assert s.objective == sq.WolfeDual(*overlap).solve().objective
    for array in problem.X, problem.qp.ub, s.alpha, s.w, s.slack:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    for thing, name in (
        (problem, "C"),
        (problem, "qp"),
        (s, "b"),
        (problem.qp, "q"),
        (sq.RBF(gamma=1), "gamma"),
    ):
        with pytest.raises(AttributeError):
            setattr(thing, name, 2)


def test_solutions_and_errors_survive_pickling(moons):
    s = sq.KernelDual(*moons).solve()
    assert (
        pickle.loads(pickle.dumps(s)).decision_function(moons[0]) == s.decision_function(moons[0])
    ).all()
    with pytest.raises(sq.NotSeparableError) as caught:
        sq.HardMarginPrimal(*moons).solve()
    assert pickle.loads(pickle.dumps(caught.value)).witness.weights.sum() == approx(2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[0, 1], [np.nan, 1], [2, 2]]}, "X has NaN at row 1, column 0"),
        ({"X": sp.csr_array([[0, 1], [0, 0], [0, np.inf]])}, "X has infinity at row 2, column 1"),
        ({"X": pd.DataFrame({"a": [1, 2, 3], "b": [1, "x", 3]})}, "'x' at row 1, column 'b'"),
        ({"X": [[1e200], [0], [1]]}, "too large"),
        ({"X": np.empty((0, 2)), "y": []}, "X is empty"),
        ({"X": [1, 2, 3]}, "two-dimensional"),
        ({"X": [[1], [2, 3], [4]]}, "different lengths"),
        ({"X": [[1j], [2], [3]]}, "real numbers"),
        ({"y": [1, 1, 1]}, "only one class"),
        ({"y": [0, 1, 2]}, "3 classes"),
        ({"y": [0, 1]}, "y has 2 entries"),
        ({"y": [0, np.nan, 0]}, "y has NaN.*row 1"),
        ({"y": ["a", None, "b"]}, "y has NaN.*row 1"),
        ({"C": 0}, "C must be a positive"),
        ({"C": np.nan}, "C must be a positive"),
        ({"sample_weight": [1, -1, 1]}, "negative at row 1"),
        ({"sample_weight": [1, 0, 0]}, "one class"),
        ({"class_weight": {5: 1}}, "class_weight names 5"),
        (
            {"X": np.triu(np.ones((3, 3))), "kernel": sq.Precomputed()},
            "not symmetric.*row 0, column 1",
        ),
        ({"kernel": sq.Precomputed()}, "square"),
        ({"kernel": lambda A, B: 1.0}, "each pair of rows"),
        ({"kernel": lambda A, B: A @ B.T + A[:, :1]}, "not symmetric"),
        ({"kernel": "gauss"}, "kernel must be one of"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        sq.KernelDual(**{"X": [[0, 1], [1, 1], [2, 2]], "y": [0, 1, 1]} | arguments)


def test_nu_out_of_reach_is_explained(overlap):
    with pytest.raises(ValueError, match=r"must lie in \(0, 0.5\]"):
        sq.NuSVCDual([[0], [1], [2], [3]], [0, 1, 1, 1], nu=0.6)
    with pytest.raises(sq.NotConvergedError, match="Raise nu"):
        sq.NuSVCDual(*overlap, kernel="linear", nu=0.05).solve()
