"""Each KKT condition, broken alone, is caught and named."""

import numpy as np
import pytest
from pytest import approx

import svm_qp as sq

X, y = np.array([[1.0], [3], [5]]), [-1, 1, 1]  # w = 1, b = −2, α = (½, ½, 0)
RIGHT = {"w": [1.0], "b": -2.0, "alpha": [0.5, 0.5, 0]}


def failed(report):
    return {finding.condition for finding in report.failures} - {"duality gap"}


@pytest.mark.parametrize("build", [sq.HardMarginPrimal, sq.SoftMarginPrimal, sq.WolfeDual])
@pytest.mark.parametrize("given", ["w b alpha", "w b", "w", "alpha b", "alpha"])
def test_the_right_answer_passes_however_little_of_it_is_given(build, given):
    report = build(X, y).check(**{name: RIGHT[name] for name in given.split()})
    assert report.ok
    assert max(report.gap, report.residual) < 1e-14


@pytest.mark.parametrize("dual", [False, True])
@pytest.mark.parametrize(
    ("condition", "rows", "numbers"),
    [
        ("primal feasibility", (0, 1, 2), {"w": [0], "b": 0, "alpha": [0, 0, 0]}),
        ("complementary slackness", (2,), {"w": [1], "b": -2, "alpha": [0.25, 0, 0.25]}),
        ("stationarity", (), {"w": [1], "b": -2, "alpha": [0.8, 0.6, 0]}),
        ("stationarity", (), {"w": [1], "b": -2, "alpha": [0.7, 0.7, 0]}),
    ],
)
def test_one_broken_condition(dual, condition, rows, numbers):
    problem = sq.HardMarginPrimal(X, y)
    report = (problem.dual() if dual else problem).check(**numbers)
    assert failed(report) == {condition}
    assert report.failures[0].worst_rows == rows
    assert f"{condition} fails in block" in str(report)


@pytest.mark.parametrize("build", [sq.SoftMarginPrimal, sq.WolfeDual])
def test_dual_feasibility_alone(build):
    copies = [[1.0], [3], [3]]
    negative = build(copies, y).check(w=[1], b=-2, alpha=[0.5, 0.6, -0.1])
    assert failed(negative) == {"dual feasibility"}
    assert negative.dual_feasibility.worst_rows == (2,)
    above = build(copies, y, C=0.4).check(w=[1], b=-2, alpha=[0.5, 0.25, 0.25])
    assert failed(above) == {"dual feasibility"}
    assert (above.dual_feasibility.statement, above.dual_feasibility.worst_rows) == (
        "αᵢ ≤ Cᵢ",
        (0,),
    )


def test_a_wrong_slack():
    problem = sq.SoftMarginPrimal(X, y)
    assert failed(problem.check(**RIGHT, slack=[0, 0, 0.5])) == {"complementary slackness"}
    assert problem.check(**RIGHT, slack=[0, 0, -0.5]).primal_feasibility.block == "slack"


def test_the_gap_is_primal_minus_dual(overlap):
    X, y = overlap
    problem = sq.WolfeDual(X, y)
    alpha = 0.9 * problem.solve().alpha
    w = (alpha * y) @ X
    primal, dual = w @ w / 2 + np.maximum(0, 1 - y * (X @ w + 0.1)).sum(), alpha.sum() - w @ w / 2
    assert problem.check(alpha=alpha, b=0.1).gap == approx((primal - dual) / dual)


def test_the_textbooks_wrong_intercepts_fail():
    assert not sq.HardMarginPrimal(X, y).check(w=[1], b=(1 - 3) / 2).ok
    problem = sq.WolfeDual([[-1], [0], [2], [4]], [-1, -1, 1, 1], C=0.1)
    assert problem.check(alpha=[0.04, 0.1, 0.1, 0.04], b=-0.6).ok
    assert not problem.check(alpha=[0.04, 0.1, 0.1, 0.04], b=-0.5).ok


@pytest.mark.parametrize(
    ("scale", "C"), [(1, 1e-8), (1e6, 1e-12), (1e-6, 1e12), (1e6, 1), (1, 1e10)]
)
@pytest.mark.parametrize("dual", [False, True])
def test_units_neither_fail_the_right_point_nor_pass_a_wrong_one(overlap, scale, C, dual):
    primal = sq.SoftMarginPrimal(overlap[0] * scale, overlap[1], C=C)
    problem, s = primal.dual() if dual else primal, primal.solve()
    assert problem.check(alpha=s.alpha, b=s.b).ok
    assert problem.check(alpha=s.alpha, w=s.w, b=s.b).ok
    assert not problem.check(alpha=s.alpha, w=s.w * 1.001, b=s.b).ok
    assert not problem.check(alpha=0 * s.alpha, b=s.b).ok
    swapped, same = s.alpha.copy(), overlap[1] == np.sign(overlap[1].sum())
    i, j = (np.flatnonzero(same & chosen)[0] for chosen in (s.alpha == C, s.alpha == 0))
    swapped[[i, j]] = swapped[[j, i]]
    assert not problem.check(alpha=swapped).ok


def test_an_offset_intercept_is_judged_to_its_own_rounding(overlap):
    problem = sq.WolfeDual(overlap[0] + 1e8, overlap[1])
    s = problem.solve()
    assert s.kkt.floor == 0
    report = problem.check(alpha=s.alpha, b=s.b)
    assert report.ok
    assert "rounding floor" in report.verdict
    assert not problem.check(alpha=s.alpha, b=s.b + 0.01).ok


def test_an_unreachable_tolerance_states_its_floor(moons):
    report = sq.KernelDual(*moons).solve(tol=1e-20).kkt
    assert report.residual <= report.floor < 1e-12


def test_what_float64_cannot_hold_is_not_verified():
    with pytest.raises(sq.NotConvergedError):
        sq.KernelDual([[0], [1e-9], [1]], [0, 1, 1], kernel=sq.RBF(gamma=1), C=np.inf).solve()


def test_a_wrongly_declared_qp_is_caught_on_the_data(moons):
    class Careless(sq.KernelDual):
        def _declare(self, points):
            qp = super()._declare(points)
            return sq.QP(qp.P, qp.q, A=qp.A, b=qp.b, lb=0, ub=2 * qp.ub, margin_unit=qp.margin_unit)

    with pytest.raises(sq.NotConvergedError, match="loss on the data"):
        Careless(*moons).solve()


def test_the_incremental_product_equals_a_fresh_one(cancer):
    from svm_qp.qp import Checker

    qp, rng = sq.KernelDual(*cancer).qp, np.random.default_rng(0)
    checker, x, P = Checker(qp, 1e-8), rng.random(qp.n), qp.matrices().P
    for size in 1, 1, 1e9, 1:
        x = x.copy()
        x[:10] = size * rng.random(10)
        assert checker.product(x) == approx(P @ x, rel=0, abs=1e-12 * size)
