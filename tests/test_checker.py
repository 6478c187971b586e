"""Each KKT condition, broken alone, is caught and named."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import svm_qp as sq

X, y = np.array([[1.0], [3], [5]]), [-1, 1, 1]  # w = 1, b = −2, α = (½, ½, 0)
RIGHT = {"w": [1.0], "b": -2.0, "alpha": [0.5, 0.5, 0]}


def failed(report):
    return {finding.condition for finding in report.failures} - {"duality gap"}


@pytest.mark.parametrize("build", [sq.HardMarginPrimal, sq.SoftMarginPrimal, sq.WolfeDual])
@pytest.mark.parametrize("parts", ["w b alpha", "w b", "w", "alpha b", "alpha"])
def test_the_right_answer_passes_however_little_of_it_is_given(build, parts):
    report = build(X, y).check(**{name: RIGHT[name] for name in parts.split()})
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


def test_the_incremental_product_equals_a_fresh_one(cancer):
    from svm_qp.qp import Checker

    qp, rng = sq.KernelDual(*cancer).qp, np.random.default_rng(0)
    checker, x, P = Checker(qp, 1e-8), rng.random(qp.n), qp.matrices().P
    for size in 1, 1, 1e9, 1:
        x = x.copy()
        x[:10] = size * rng.random(10)
        assert checker.product(x) == approx(P @ x, rel=0, abs=1e-12 * size)


# min ½‖x‖² + qᵀx in one variable, with one constraint and a point that breaks one test of it.
RULES = {
    "Gx ≤ h": ({"G": [[1]], "h": [-1]}, {"x": [0], "z": [0]}),
    "Ax = b": ({"A": [[1]], "b": [1]}, {"x": [0], "y": [0]}),
    "x ≥ lb": ({"lb": 1}, {"x": [0], "z_box": [0]}),
    "x ≤ ub": ({"ub": -1}, {"x": [0], "z_box": [0]}),
    "z ≥ 0": ({"G": [[1]], "h": [1]}, {"x": [1], "z": [-1]}),
    "z_box acts only on a finite bound": ({"lb": -1}, {"x": [-1], "z_box": [1]}),
    "z (h − Gx) = 0": ({"G": [[1]], "h": [1]}, {"x": [-1], "z": [1]}),
    "z_box (x − lb) = 0": ({"lb": -1}, {"x": [1], "z_box": [-1]}),
    "z_box (ub − x) = 0": ({"ub": 1}, {"x": [-1], "z_box": [1]}),
    "Px + q + Gᵀz + Aᵀy + z_box = 0": ({}, {"x": [1]}),
}


@pytest.mark.parametrize("statement", RULES)
@pytest.mark.parametrize("other", [1.0, 1e7, 1e15])
def test_each_rule_alone_fails_a_point_however_large_another_variable_is(statement, other):
    constraint, point = RULES[statement]
    beside = {"G": [0], "A": [0], "lb": -np.inf, "ub": np.inf, "x": other, "z_box": 0}

    def widened(parts):
        return {k: np.append(v, beside[k]) if k in beside else v for k, v in parts.items()}

    report = sq.QP(np.eye(2), [0, -other], **widened(constraint)).check(**widened(point))
    broken = {f.statement for f in report.findings if not f.ok} - {"primal value = dual value"}
    assert broken == {statement}


def test_the_gap_alone_fails_a_point_whose_residuals_a_large_cap_magnifies():
    problem = sq.WolfeDual(X, y, C=1e6)
    report = problem.check(alpha=[0.4999, 0.4999, 0], b=-1.9996, tol=1e-3)
    assert [finding.condition for finding in report.failures] == ["duality gap"]


def test_an_outlying_target_does_not_swell_the_gap_s_unit(overlap):
    X, y = overlap[0], overlap[0][:, 0]
    gaps = []
    for far in 1e3, 1e9:
        problem = sq.SVRDual(X, np.r_[far, y[1:]])
        s = problem.solve()
        gaps.append(problem.check(alpha=s.alpha, b=s.b + 0.05).gap)
    assert gaps[1] == approx(gaps[0], rel=1e-3) and gaps[0] > 1e-3


def test_an_equation_that_rounding_swamps_cannot_be_judged():
    """Exact in theory, but the two multipliers of the shared point are 1e15."""
    problem = sq.KernelDual([[0], [0], [9]], [0, 1, 1], kernel=sq.RBF(gamma=1), C=1e15)
    report = problem.check(alpha=[1e15, 1e15, 0], b=1)
    assert report.residual == 0
    assert "cannot be judged in float64" in report.verdict


def test_a_point_far_along_an_unbounded_ray_cannot_be_judged():
    assert not sq.QP([[1, -1], [-1, 1]], [-1, 0]).check([1e17, 1e17]).ok


def test_a_tie_is_judged_by_its_product_only_while_both_are_small():
    qp = sq.QP([[1, 0], [0, 1]], [0, -1], lb=[0, -np.inf])  # x₀ and its multiplier both vanish
    assert qp.check([1e-6, 1], z_box=[-1e-6, 0]).ok
    assert not qp.check([5e-5, 1], z_box=[-5e-5, 0]).ok


def test_a_huge_variable_does_not_hide_a_contradiction_in_its_own_row():
    G, h = [[-1, 1], [1, -1]], [-1e-5, 0]
    qp = sq.QP(np.eye(2), [-1e6, -1e6], G=G, h=h)
    assert not qp.check([1e6, 1e6]).ok
    for qp in (
        sq.QP(np.eye(2), [-1e11, -1e11], G=G, h=[-1, 0]),
        sq.QP(np.eye(2), [-1e11, 0], G=[[0, -1], [0, 1]], h=[-1, 0]),
    ):
        with pytest.raises(sq.InfeasibleError):
            qp.solve()


@pytest.mark.parametrize("size", [1e-9, 1.0])
def test_an_equation_whose_terms_vanish_is_judged_by_the_size_of_its_data(size):
    qp = sq.QP(np.eye(2), [size, -1], G=[[-1, 0]], h=[0])  # x₀ = 0
    assert qp.check([-1e-10 * size, 1]).ok
    assert not qp.check([-1e-6 * size, 1], z=[size * (1 - 1e-6)]).ok


def test_a_constant_that_is_only_rounding_counts_as_zero():
    assert sq.QP(np.eye(2), [1, -1], A=[1, 0], b=1e-17, lb=0, ub=5).check([0, 1]).ok


@pytest.mark.parametrize("trouble", ["target", "weight", "row"])
@pytest.mark.parametrize("dual", [False, True])
def test_no_outlier_loosens_the_test_on_another_row(overlap, trouble, dual):
    X, weights = overlap[0].copy(), np.ones(60)
    y = X[:, 0] + 0.5 * overlap[1]
    {"target": y, "weight": weights, "row": X[:, 0]}[trouble][0] = 1e9
    primal = sq.SVRPrimal(X, y, sample_weight=weights)
    problem, s = primal.dual() if dual else primal, primal.solve()
    assert problem.check(alpha=s.alpha, w=s.w, b=s.b).ok
    report = problem.check(alpha=s.alpha, w=s.w, b=s.b + 1e-6)
    assert report.complementary_slackness.residual > 3e-7


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_targets_are_held_to_their_spread_but_never_to_less_than_libsvm_holds_them(overlap, scale):
    X, y = overlap[0], scale * overlap[0][:, 0] ** 2
    problem = sq.SVRDual(X, y, C=scale, epsilon=0.1 * scale)
    s, unit = problem.solve(), min(scale, 1)
    assert problem.check(alpha=s.alpha, b=s.b + 1e-5 * unit, tol=1e-3).ok
    assert not problem.check(alpha=s.alpha, b=s.b + 3e-3 * unit, tol=1e-3).ok


def test_a_sentinel_s_own_rounding_does_not_stop_a_primal(overlap):
    X, y = overlap[0], overlap[0][:, 0]
    near, far = (sq.SVRPrimal(X, np.r_[first, y[1:]]).solve() for first in (99, 1e30))
    assert far.w == approx(near.w)


FAMILY = {
    "hard": lambda X, y: sq.HardMarginPrimal(X + 3 * y[:, None], y),
    "soft": lambda X, y: sq.SoftMarginPrimal(X, y, C=3),
    "wolfe": lambda X, y: sq.WolfeDual(X, y, C=100),
    "kernel": lambda X, y: sq.KernelDual(X, y, C=10),
    "nu": lambda X, y: sq.NuSVCDual(X, y, kernel="linear", nu=0.7),
    "svr": lambda X, y: sq.SVRPrimal(X, X[:, 0] + y),
    "nu-svr": lambda X, y: sq.NuSVRDual(X, X[:, 0] + y, kernel="linear"),
    "one class": lambda X, y: sq.OneClassDual(X),
}


@pytest.mark.parametrize("name", FAMILY)
def test_what_is_filled_in_is_as_good_as_the_truth_whatever_tol_is(overlap, name):
    problem = FAMILY[name](*overlap)
    s, noise = problem.solve(), 3e-7 * np.random.default_rng(0).uniform(-1, 1, 60)
    nearly = [{"alpha": s.alpha + noise}] + ([{"w": s.w + noise[:3]}] if s.w is not None else [])
    for parts in nearly:
        reports = [problem.check(**parts, tol=tol) for tol in (1e-12, 1e-8, 1e-3)]
        truth = problem.check(**{"alpha": s.alpha, "b": s.b} | parts)
        assert reports[1].error <= 1.01 * truth.error * (3 if "w" in parts else 1)
        assert reports[1].error < 1e-3
        for other in reports[::2]:
            assert (other.point.x == reports[1].point.x).all()
            assert (other.point.y == reports[1].point.y).all()


@pytest.mark.parametrize("name", FAMILY)
@pytest.mark.parametrize("plain", [False, True])
def test_a_qp_s_multipliers_are_inferred(overlap, name, plain):
    qp = FAMILY[name](*overlap).qp
    answer = qp.solve()
    if plain:
        P, q, *rest = qp.matrices()
        qp = sq.QP(P, q, **dict(zip(["G", "h", "A", "b", "lb", "ub"], rest, strict=True)))
    report = qp.check(answer.x)
    assert report.ok
    assert report.point.y == approx(answer.y) and report.point.z == approx(answer.z, abs=1e-7)
    assert not qp.check(1.001 * answer.x).ok


@given(st.integers(0, 10**6), st.integers(0, 6))
def test_a_planted_degenerate_optimum_passes_without_its_multipliers(seed, digits):
    rng = np.random.default_rng(seed)
    B, G, A, x = (rng.integers(-2, 3, shape) for shape in ((3, 6), (9, 6), (2, 6), 6))
    z, slack = rng.integers(0, 3, (2, 9))
    z, D = z * (slack == 0), 10.0 ** rng.integers(-digits, digits + 1, 6)
    q = -(B.T @ B @ x + G.T @ z + A.T @ [1, -1] - (x == -2))
    qp = sq.QP((B * D).T @ (B * D), q * D, G=G * D, h=G @ x + slack, A=A * D, b=A @ x, lb=-2 / D)
    assert qp.check(x / D).ok


def test_w_alone_is_explained_when_all_of_a_class_lies_on_the_margin():
    rows = np.random.default_rng(0).normal(size=(3000, 2))
    problem = sq.SoftMarginPrimal(rows, np.arange(3000) < 100)
    assert problem.check(w=[0, 0]).ok
    assert not problem.check(w=[0.01, 0]).ok


def test_a_pair_of_heavy_rows_does_not_loosen_the_scores_of_a_tiny_c(moons):
    X, y = np.vstack([moons[0], [[50, 50]] * 2]), np.r_[moons[1], 0, 1]

    def scores(weight, tol):
        weights = np.r_[np.ones(80), weight, weight]
        problem = sq.KernelDual(X, y, kernel=sq.RBF(gamma=1), C=1e-6, sample_weight=weights)
        s = problem.solve(tol=tol, polish=False)
        return s.decision_values[:80] - s.b

    assert scores(1e6, 1e-3) == approx(scores(1, 1e-6), abs=0.01 * np.ptp(scores(1, 1e-6)))


def test_a_pair_of_heavy_rows_swells_neither_the_unit_of_a_score_nor_that_of_the_gap(moons):
    X, y = np.vstack([moons[0], [[50, 50]] * 2]), np.r_[moons[1], 0, 1]

    def report(C, weight):
        weights = np.r_[np.ones(80), weight, weight]
        problem = sq.KernelDual(X, y, kernel=sq.RBF(gamma=1), C=C, sample_weight=weights)
        s = problem.solve()
        return problem.check(alpha=s.alpha, b=s.b + 0.1)

    assert report(1, 1e5).gap > report(1, 1).gap / 10
    tiny = sq.WolfeDual(X[:80], np.arange(80) < 20, C=1e-6)
    heavy = sq.WolfeDual(
        X, np.r_[np.arange(80) < 20, 0, 1], C=1e-6, sample_weight=np.r_[np.ones(80), 1e9, 1e9]
    )
    assert heavy._view.reach(heavy._view.ub) < 3 * tiny._view.reach(tiny._view.ub)


def test_a_row_that_huge_variables_swamp_is_judged_exactly_or_not_at_all():
    G = [[-1, 1], [1, -1]]
    qp = sq.QP(np.eye(2), [-1e16, -1e16], G=G, h=[-1, 0])
    assert qp.check([1e16, 1e16]).primal_feasibility.is_undecided
    with pytest.raises(sq.InfeasibleError):
        qp.solve()
    with pytest.raises(sq.InfeasibleError):
        sq.QP(np.eye(2), [-1e9, -1e9], G=G, h=[-1e-6, 0]).solve()
    assert sq.QP(np.eye(2), [-1e16, -1e16], G=G, h=[0, 0]).solve().x == approx([1e16, 1e16])


def test_an_earlier_product_leaves_no_rounding_in_a_later_one():
    from svm_qp.qp import Checker

    X = np.random.default_rng(0).normal(size=(300, 12))
    X[0] *= 1e3
    qp, x = (
        sq.KernelDual(X, X[:, 1] > 0, kernel=sq.Polynomial(gamma=0.1)).qp,
        np.r_[0, np.ones(299)],
    )
    checker = Checker(qp, 1e-8)
    checker.product(np.ones(300))
    assert checker.product(x)[1:] == approx((qp.P @ x)[1:], rel=0, abs=1e-10)


def test_one_huge_multiplier_does_not_spoil_the_fit_of_the_others():
    rng = np.random.default_rng(0)
    G, x = rng.normal(size=(100, 300)) * (rng.random((100, 300)) < 0.05), rng.normal(size=300)
    qp = sq.QP(np.eye(300), -x - G.T @ np.r_[1e9, np.ones(99)], G=G, h=G @ x)
    assert qp.check(x).ok


def test_w_alone_is_explained_on_wide_sparse_rows():
    rows = sp.random_array((2500, 20_000), density=0.002, rng=0, format="csr")
    problem = sq.SoftMarginPrimal(rows, np.arange(2500) % 2)
    assert problem.check(w=problem.solve().w).ok


def test_a_row_far_from_its_margin_is_settled_whatever_its_rounding():
    qp = sq.QP(np.eye(2), [-1e16, -1e16], G=[[1, -2]], h=[0])
    report = qp.check([1e16, 1e16])
    assert report.ok and report.floor == 0


def test_an_intercept_with_no_digits_of_the_margins_left_cannot_be_judged():
    problem = sq.WolfeDual(X + 2.0**45, y)
    assert problem.check(alpha=RIGHT["alpha"]).ok
    assert problem.check(alpha=RIGHT["alpha"], b=-2 - 2.0**45).primal_feasibility.is_undecided


def test_a_point_that_overflows_fails():
    assert not sq.QP([[1]], [0]).check([1e200]).ok
    for numbers in (
        {"w": [1e308]},
        {"alpha": [1e308, 1e308, 1e308]},
        {"alpha": [1, 1, 0], "b": 1e308},
    ):
        assert not sq.WolfeDual(X, y).check(**numbers).ok
        assert not sq.HardMarginPrimal(X, y).check(**numbers).ok
    assert not sq.QP([[1e100, -1e100], [-1e100, 1e100]], [0, 0]).check([1e300, 1e300]).ok


def test_the_gap_of_a_qp_that_is_not_convex_is_not_held_to_its_objective():
    K = np.array([[1, -1 - 1e-6], [-1 - 1e-6, 1]])
    problem = sq.OneClassDual(K, kernel="precomputed")
    assert problem.check(alpha=[0.5, 0.5], b=1e-4, tol=1e-3).ok


@pytest.mark.parametrize(
    ("rows", "C", "stray"),
    [
        ([[1], [3], [5]], 1e-6, 1e-10),  # little beside the scores' reach, but not beside its cap
        ([[1], [3], [1e5]], 1e9, 1e-11),  # little beside the others, but it moves w
    ],
)
def test_a_stray_multiplier_counts_by_its_own_cap_and_its_own_row(rows, C, stray):
    copies = 1000  # of each of the first two rows
    X, y = np.repeat(rows, [copies, copies, 1], axis=0), np.repeat([-1, 1, 1], [copies, copies, 1])
    problem = sq.SoftMarginPrimal(X, y, C=C)
    s = problem.solve()
    alpha = np.r_[s.alpha[:-1], -stray]
    assert not problem.check(alpha=alpha, w=s.w, b=s.b, tol=1e-6).dual_feasibility.ok


def test_w_is_held_to_its_own_length_but_never_to_less_than_libsvm_holds_a_score():
    problem = sq.HardMarginPrimal([[-1, -1e-7], [-1, 1e-7], [1, 1e-7]], y)
    alpha = np.array([5e13, 5e13, 0])  # w = (0, 1e7), and b = 0

    def holds(error, tol):
        return problem.check(alpha=alpha, w=[0, 1e7 + error], b=0, tol=tol).stationarity.ok

    assert holds(1e-5, 1e-8)
    assert not holds(1e-2, 1e-8)


@pytest.mark.parametrize(
    ("qp", "point", "condition"),
    [
        (
            sq.QP([[1, 1, 0], [1, 2, 0], [0, 0, 1]], [-1e9, -1e9, -1]),
            {"x": [1e9, 0.1, 1]},
            "stationarity",
        ),
        (sq.QP(np.eye(2), [0, 0], lb=[1e9, 1]), {"x": [1e9 - 0.1, 1]}, "primal feasibility"),
        (
            sq.QP([[1]], [0], G=[[1e12]], h=[1e12]),
            {"x": [-0.1], "z": [1e-13]},
            "complementary slackness",
        ),
    ],
)
def test_a_large_term_does_not_excuse_a_small_error_beside_it(qp, point, condition):
    assert condition in failed(qp.check(**point))


def test_a_gap_beside_an_objective_of_zero_counts_against_the_data():
    assert sq.QP(np.eye(2), [1, 1], lb=0).check([1e-12, 0]).ok


def test_rounding_times_a_huge_cap_does_not_excuse_a_gap():
    problem = sq.WolfeDual([[1], [3], [5], [5]], [-1, 1, 1, 1], C=1e30)
    assert problem.check(alpha=[0.5, 0.5, 0, 0], b=-2 - 2**-51).gap < 1e-14
