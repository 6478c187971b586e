"""Constraints, against the same model written directly in cvxpy and against finite differences."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from pytest import approx

import svm_qp as sq

BACKENDS = ["auto", "cvxopt", "cvxpy"]


def constraints(X, offset=0.0):
    group = (X[:, 0] > np.median(X[:, 0])) - 0.5
    return {
        "signs": sq.WeightConstraint(np.eye(3), lower=[0, -0.1, -np.inf], upper=[np.inf, 1, 5]),
        "fair": sq.ScoreConstraint(X + offset, group / len(X), lower=-0.05, upper=0.05),
        "known": sq.ScoreConstraint(np.ones((1, 3)) + offset, [1], lower=1.5),
    }


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("offset", "storage"), [(0, np.asarray), (1e3, sp.csr_array)])
def test_primal_and_dual_equal_the_model_written_by_hand(overlap, backend, offset, storage):
    X, y = overlap
    w, b = cp.Variable(3), cp.Variable()
    covariance = ((X[:, 0] > np.median(X[:, 0])) - 0.5) @ (X @ w + b) / len(X)
    rules = [
        w[0] >= 0,
        w[1] >= -0.1,
        w[1] <= 1,
        w[2] <= 5,
        cp.abs(covariance) <= 0.05,
        cp.sum(w) + b >= 1.5,
    ]
    model = cp.Problem(
        cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))), rules
    )
    model.solve(cp.CLARABEL)
    primal = sq.SoftMarginPrimal(storage(X + offset), y).subject_to(**constraints(X, offset))
    for s in primal.solve(backend), primal.dual().solve(backend):
        assert s.objective == approx(model.value, rel=1e-6)
        assert s.w == approx(w.value, abs=1e-5)
        assert s.multipliers["known"] == approx(-rules[-1].dual_value, rel=1e-4)
        assert s.multipliers["signs"][1] == approx(-rules[1].dual_value, rel=1e-4)
        assert s.multipliers["fair"] == approx(rules[4].dual_value, rel=1e-4)
        assert s.formulation.check(w=s.w, b=s.b, tol=1e-6).ok
    assert primal.qp.solve("cvxpy").objective == approx(model.value, rel=1e-6)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("side", ["lower", "upper"])
@pytest.mark.parametrize("weights", [[1, 1], [2, -2]])
def test_a_price_is_the_objectives_slope_under_a_kernel(moons, backend, side, weights):
    problem, points = sq.KernelDual(*moons, kernel=sq.RBF(gamma=1)), [[0, 0.5], [1.5, 0]]
    bound = weights @ problem.solve().decision_function(points) + (1 if side == "lower" else -1)

    def solve(bound):
        return problem.subject_to(rule=sq.ScoreConstraint(points, weights, **{side: bound})).solve(
            backend
        )

    s = solve(bound)
    assert weights @ s.decision_function(points) == approx(bound)
    assert (s.multipliers["rule"] > 0) == (side == "upper")
    slope = (solve(bound + 1e-5).objective - solve(bound - 1e-5).objective) / 2e-5
    assert s.multipliers["rule"] == approx(-slope, rel=1e-5)


def test_the_kernel_form_equals_the_primal_over_the_feature_map(moons):
    rule = sq.ScoreConstraint([[0, 0], [1, 0], [2, 0]], [[-1, 1, 0], [0, -1, 1]], lower=1)
    kernel = sq.Polynomial(degree=2, coef0=1)
    written = sq.KernelDual(*moons, kernel=lambda A, B: (A @ B.T + 1) ** 2).subject_to(rising=rule)
    primal = sq.KernelDual(*moons, kernel=kernel).subject_to(rising=rule).primal()
    table = sq.compare(primal, written)
    assert table.agree, table
    assert table.solutions[0].multipliers["rising"] == approx(
        table.solutions[-1].multipliers["rising"]
    )


def test_a_slack_constraint_costs_nothing(overlap):
    problem = sq.WolfeDual(*overlap)
    s = problem.subject_to(loose=sq.WeightConstraint([1, 0, 0], upper=100)).solve()
    assert s.multipliers == {"loose": 0}
    assert s.w == approx(problem.solve().w)


def test_a_sign_constraint_holds_for_features_in_the_billions(overlap):
    s = (
        sq.SoftMarginPrimal(overlap[0] * 1e9, overlap[1], C=1e-18)
        .subject_to(up=sq.WeightConstraint(np.eye(3), lower=0))
        .solve()
    )
    assert s.w[0] > 1e-10
    assert abs(s.w[1]) < 1e-20


@pytest.mark.parametrize("backend", BACKENDS)
def test_contradictions_are_named(overlap, backend):
    primal = sq.SoftMarginPrimal(*overlap).subject_to(
        high=sq.WeightConstraint([1, 1, 0], lower=2),
        idle=sq.WeightConstraint([0, 0, 1], lower=0),
        low=sq.WeightConstraint(np.eye(3)[:2], upper=0.5),
    )
    kernel = sq.KernelDual(*overlap).subject_to(
        high=sq.ScoreConstraint([[0, 0, 0]], [1], lower=1),
        low=sq.ScoreConstraint([[0, 0, 0]], [2], upper=1),
    )
    for problem in primal, primal.dual(), kernel:
        with pytest.raises(sq.InfeasibleError, match=r"meets 'high' and 'low'\."):
            problem.solve(backend)


def test_a_constraint_that_cannot_apply_is_refused(overlap):
    with pytest.raises(ValueError, match="Use a ScoreConstraint"):
        sq.KernelDual(*overlap).subject_to(a=sq.WeightConstraint([1, 0, 0], lower=0))
    with pytest.raises(ValueError, match="a has 2 columns"):
        sq.WolfeDual(*overlap).subject_to(a=sq.WeightConstraint([1, 0], lower=0))
    with pytest.raises(ValueError, match="no room"):
        sq.WeightConstraint([1], lower=1, upper=0)


def test_many_active_sign_constraints(raw_cancer):
    problem = sq.SoftMarginPrimal(*raw_cancer, C=100)
    problem = problem.subject_to(signs=sq.WeightConstraint(np.eye(30), upper=0))
    ours, theirs = problem.solve(), problem.solve("cvxpy")
    assert ours.w == approx(theirs.w, rel=1e-6, abs=1e-8)
    assert np.count_nonzero(ours.multipliers["signs"] > 0) > 5


@pytest.fixture
def named(overlap):
    return sq.SoftMarginPrimal(pd.DataFrame(overlap[0], columns=["a", "b", "c"]), overlap[1])


def test_frames_and_series_go_by_their_names(named):
    matrix = pd.DataFrame([[0, 1, 0], [1, 0, 0]], ["first", "last"], ["c", "a", "b"])
    bounds = pd.Series({"last": -4.0, "first": 3.0})
    for constraint, pinned in [
        (sq.WeightConstraint(matrix, lower=bounds, upper=bounds), {0: 3, 2: -4}),
        (sq.WeightConstraint(pd.Series({"c": 0, "a": 0, "b": 1}), lower=5), {1: 5}),
    ]:
        for problem in named, named.dual():
            w = problem.subject_to(rule=constraint).solve().w
            assert w[list(pinned)] == approx(list(pinned.values()))
    known = sq.ScoreConstraint(matrix, pd.Series({"last": 0, "first": 1}), lower=7)
    assert named.subject_to(known=known).solve().decision_function([[1, 0, 0]]) == approx([7])


@pytest.mark.parametrize(
    ("names", "message"), [("ab", "no column 'c'"), ("abcd", "unknown column 'd'")]
)
def test_missing_and_unknown_names_are_errors(named, names, message):
    row = pd.DataFrame(1.0, [0], list(names))
    for constraint in sq.WeightConstraint(row, lower=0), sq.ScoreConstraint(row, [1], lower=0):
        with pytest.raises(ValueError, match=f"rule has.* {message}"):
            named.subject_to(rule=constraint)


def test_the_names_of_x_do_not_order_mapped_features(overlap):
    X = pd.DataFrame(overlap[0], columns=["a", "b", "c"])
    rule = sq.WeightConstraint(X[["c", "b", "a"]][:1], lower=0)
    with pytest.raises(ValueError, match="feature_map"):
        sq.SoftMarginPrimal(X, overlap[1], feature_map=np.square).subject_to(rule=rule)


def test_w_as_a_column_of_a_frame_goes_by_its_names(overlap):
    problem = sq.SoftMarginPrimal(pd.DataFrame(overlap[0], columns=list("abc")), overlap[1])
    w = pd.DataFrame({"weight": problem.solve().w}, index=list("abc"))
    assert problem.check(w=w.sort_values("weight")).ok and problem.check(w=w[::-1]).ok
