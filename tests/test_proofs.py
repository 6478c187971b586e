"""Proofs, against closed forms and against KKT and references that use Python's own arithmetic."""

import itertools
import json
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal, localcontext
from fractions import Fraction as F

import flint
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_iris

import svm_qp as sq
from svm_qp.cli import main
from svm_qp.formulations import proving
from svm_qp.proofs import InnerProducts, Quadratic, conditions, prover, search
from svm_qp.proofs import qp as exact_qp
from svm_qp.proofs.numbers import decimal, exactly, float_above, float_below

seeds = st.integers(0, 10**6)
POLY = sq.Polynomial(degree=2, gamma=0.3, coef0=0.7)


def decimals(values):
    return np.vectorize(lambda x: F(repr(float(x))), [object])(values)


def binaries(values):
    return np.vectorize(lambda x: F(float(x)), [object])(values)


def gram(kernel, X, read=decimals):
    X = read(X.toarray() if sp.issparse(X) else X)
    if isinstance(kernel, sq.Precomputed):
        return (X + X.T) / 2
    if isinstance(kernel, sq.Polynomial):
        return (read(kernel.gamma) * (X @ X.T) + read(kernel.coef0)) ** kernel.degree
    if isinstance(kernel, sq.Linear):
        return X @ X.T
    with localcontext(prec=70):
        exponents = -read(kernel.gamma) * ((X[:, None] - X) ** 2).sum(axis=2)
        exp = np.vectorize(lambda x: F((Decimal(x.numerator) / x.denominator).exp()), [object])
        return exp(exponents)


def assert_optimal(problem, proof, K=None):
    """The proof's α is feasible, and its dual value is the primal value of its model."""
    K = gram(problem.kernel, problem.X) if K is None else K
    C, alpha, b, rho = getattr(problem, "C", 1), proof.alpha, proof.b, proof.rho
    hard, used = math.isinf(C), problem.sample_weight > 0
    caps = decimals(problem.sample_weight) * (0 if hard else decimals(C))
    total = decimals(getattr(problem, "nu", 0)) * caps.sum()
    signs = getattr(problem, "signs", np.ones(len(K))).astype(int)
    beta = signs * alpha
    f, square = K @ beta + b, beta @ K @ beta / 2
    assert proof.exact and all(type(x) is F for x in [*alpha, b, proof.objective])
    assert ((abs(alpha) <= caps) | (hard & used)).all()
    if isinstance(problem, sq.OneClassDual):
        assert alpha.sum() == total and min(alpha) >= 0
        shortfall, constant, linear = -f, total * b, 0
    elif isinstance(problem, sq.NuSVCDual):
        assert beta.sum() == 0 and alpha.sum() == total and min(alpha) >= 0
        shortfall, constant, linear = rho - signs * f, -total * rho, 0
    elif isinstance(problem, sq.NuSVRDual):
        y = decimals(problem.y)
        assert beta.sum() == 0 and abs(beta).sum() <= total
        shortfall, constant, linear = abs(y - f) - rho, total * rho, y @ beta
    elif hasattr(problem, "epsilon"):
        y, epsilon = decimals(problem.y), decimals(problem.epsilon)
        assert beta.sum() == 0
        shortfall, constant, linear = abs(y - f) - epsilon, 0, y @ beta - epsilon * abs(beta).sum()
    else:
        assert beta.sum() == 0 and min(alpha) >= 0
        shortfall, constant, linear = 1 - signs * f, 0, alpha.sum()
    assert not hard or max(shortfall[used]) <= 0
    assert square + caps @ np.maximum(shortfall, 0) + constant == linear - square == proof.objective
    assert proof.lower <= proof.objective <= proof.upper <= math.nextafter(proof.lower, math.inf)


def assert_kkt(qp, answer, read=decimals):
    m = qp.matrices()
    P, q, G, h, A, b = (read(part) for part in m[:6])
    x, z, y, z_box = answer.x, answer.z, answer.y, answer.z_box
    assert not (P @ x + q + G.T @ z + A.T @ y + z_box).any()
    assert (A @ x == b).all() and (G @ x <= h).all() and (z >= 0).all() and z @ (G @ x - h) == 0
    for value, push, lower, upper in zip(x, z_box, m.lb, m.ub, strict=True):
        lower, upper = (bound if np.isinf(bound) else read(bound) for bound in (lower, upper))
        assert lower <= value <= upper
        assert push == 0 or value == (upper if push > 0 else lower)
    return x @ P @ x / 2 + q @ x


def from_nonsense(problem, seed):
    """The proof from multipliers that no solver would give."""
    rng = np.random.default_rng(seed)
    size = len(problem._view.q)
    alpha = rng.normal(size=size) * rng.integers(2, size=size) * 10.0 ** rng.integers(-3, 4)
    rho = rng.normal() if len(problem._view.A) > 1 else None
    return proving.prove(problem, alpha, rng.normal(), rho)


def tied(seed, n=12):
    """Rows on a coarse grid, so that copies, ties and dependent rows are common."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, size=(n, rng.integers(1, 4))) / 10
    weights = np.append([1, 1], rng.choice([0, 0.1, 1, 1, 3], n - 2))
    return X, np.append([0, 1], rng.integers(2, size=n - 2)), rng.integers(4, size=n) / 10, weights


def family(X, y, targets, weights, kernel):
    common = {"kernel": kernel, "sample_weight": weights}
    problems = [
        sq.KernelDual(X, y, C=0.7, class_weight={1: 2}, **common),
        sq.NuSVCDual(X, y, nu=0.05, **common),
        sq.SVRDual(X, targets, C=30, epsilon=0.1, **common),
        sq.NuSVRDual(X, targets, C=0.3, nu=0.4, **common),
        sq.OneClassDual(X, nu=0.3, **common),
    ]
    return problems + [p.primal() for p in problems[0:3:2] if isinstance(kernel, sq.Linear)]


@pytest.fixture
def no_search(monkeypatch):
    monkeypatch.setattr(prover, "SEARCH_SECONDS", 0.0)


# Exact optima


@pytest.mark.parametrize(
    ("X", "y", "C", "w", "b", "alpha"),
    [
        ([[1], [3], [5]], [0, 1, 1], np.inf, [1], -2, ["1/2", "1/2", 0]),
        ([[0, 0], [2, 0], [0, 2]], [0, 1, 1], np.inf, [1, 1], -1, [1, "1/2", "1/2"]),
        ([[-1], [0], [2], [4]], [0, 0, 1, 1], 0.1, ["2/5"], "-3/5", ["1/25", 0.1, 0.1, "1/25"]),
        ([[1], [3]], [0, 1], 0.1, ["1/5"], "-2/5", [0.1, 0.1]),  # the middle of [−1.2, 0.4]
        ([[0], [0.01]], [0, 1], np.inf, [200], -1, [20000, 20000]),
    ],
)
def test_closed_forms(X, y, C, w, b, alpha):
    dual = sq.WolfeDual(X, y, C=C)
    for problem in dual, dual.primal():
        proof = problem.solve().prove()
        assert [*proof.w, proof.b, *proof.alpha] == [F(str(x)) for x in (*w, b, *alpha)]
        assert_optimal(problem, proof)


@pytest.mark.parametrize("kernel", [sq.Linear(), POLY], ids=repr)
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_every_formulation_is_exactly_optimal(kernel, storage, overlap):
    X, y = (part[:25] for part in overlap)
    weights = np.resize([1, 0.1, 0, 3], 25)
    for problem in family(storage(X * (abs(X) > 0.4)), y, X[:, 0] ** 2, weights, kernel):
        problem = problem if not isinstance(problem, sq.NuSVCDual) else sq.NuSVCDual(
            problem.X, y, kernel=kernel, nu=0.6, sample_weight=weights
        )  # fmt: skip
        proof = (solution := problem.solve()).prove()
        assert_optimal(problem, proof)
        assert float(proof.objective) == pytest.approx(solution.objective, abs=1e-9)
        assert float(proof.b) == pytest.approx(solution.b, abs=1e-7)
        assert (proof.w is None) == (solution.w is None)


@given(seeds, st.sampled_from([sq.Linear(), POLY]))
@settings(max_examples=20)
def test_degenerate_problems_reach_the_optimum_from_any_start(seed, kernel):
    for problem in family(*tied(seed), kernel):
        assert_optimal(problem, from_nonsense(problem, seed))


def test_class_weights_are_multiplied_exactly():
    X, y = [[0], [1], [2], [4.5], [3]], [0, 1, 0, 1, 1]
    primal = sq.SoftMarginPrimal(X, y, C=0.1, class_weight={0: 0.1}, sample_weight=[0.7] * 5)
    for problem in primal, primal.dual():
        assert problem.solve().prove().alpha[0] == F(7, 1000)
    # With ν = 1 the classes must weigh exactly the same.
    proof = sq.NuSVCDual(X, y, nu=1, kernel="linear", class_weight="balanced").solve().prove()
    assert list(proof.alpha) == [F(5, 4), F(5, 6), F(5, 4), F(5, 6), F(5, 6)]
    proof = sq.NuSVCDual(X, y, nu=1, class_weight="balanced").solve().prove()
    assert proof.upper - proof.lower < 1e-12


def test_both_intercepts_of_two_sums_are_centred():
    # α = (1, 1) and w = 2 leave ρ − b ≥ 6 and ρ + b ≥ −2: each is at its only end.
    proof = sq.NuSVCDual([[1], [3]], [0, 1], kernel="linear", nu=1).solve().prove()
    assert (proof.b, proof.rho) == (-4, 2)
    # With two more rows at α = 0, they range over [6, 10] and [−2, 0].
    proof = sq.NuSVCDual([[0], [1], [3], [5]], [0, 0, 1, 1], kernel="linear").solve().prove()
    assert (proof.rho - proof.b, proof.rho + proof.b) == (8, -1)


def test_a_regression_with_infinite_C():
    problem = sq.SVRDual([[0], [1], [2]], [0, 1, 2], kernel="linear", epsilon=0.1)
    proof = from_nonsense(problem._as(sq.SVRDual, C=math.inf), 0)
    assert (proof.w[0], proof.b) == (F(9, 10), F(1, 10))


def test_feature_map_and_offsets_use_the_raw_rows(overlap):
    X, y = overlap
    problem = sq.SoftMarginPrimal(X, y, feature_map=np.square)
    assert_optimal(problem, problem.solve().prove(), gram(sq.Linear(), X**2))
    problem = sq.SoftMarginPrimal(X + 1e8, y)
    assert_optimal(problem, problem.solve().prove())


def test_an_unconverged_solution_still_gives_the_optimum(overlap):
    problem = sq.KernelDual(*overlap, kernel=POLY, C=10)
    with pytest.raises(sq.NotConvergedError) as caught:
        problem.solve("smo", max_iter=1)
    assert_optimal(problem, caught.value.solution.prove())


def test_constraints(overlap):
    X, y = overlap
    frame = pd.DataFrame(X, columns=list("abc"))
    dual = sq.WolfeDual(frame, y, C=0.3).subject_to(
        small=sq.WeightConstraint(np.eye(3), lower=-0.2, upper=[0.1, np.inf, 5]),
        level=sq.ScoreConstraint(frame[list("cab")][:2], [0.3, 0.4], lower=0.5, upper=0.5),
    )
    rows, signs = decimals(X), y.astype(int)
    psi = decimals([0.3, 0.4]) @ rows[:2]
    for problem in dual, dual.primal():
        solution = problem.solve()
        for proof in solution.prove(), from_nonsense(problem, 1):
            w, b, (small, level) = proof.w, proof.b, proof.multipliers.values()
            assert list(w[:2]) == [F(1, 10), F(-1, 5)] and small[0] > 0 > small[1]
            assert psi @ w + F(7, 10) * b == F(1, 2)
            assert (w == (signs * proof.alpha) @ rows - small - level * psi).all()
            loss = np.maximum(1 - signs * (rows @ w + b), 0).sum()
            assert proof.objective == w @ w / 2 + F(3, 10) * loss
            assert float(level) == pytest.approx(solution.multipliers["level"])
        digits = proving.more_digits(problem, np.zeros(len(problem._view.q)))
        assert problem._prices(digits.x.astype(float))["level"] == pytest.approx(float(level))


@pytest.mark.parametrize(
    ("settings", "value"),
    [
        ({"kernel": "linear"}, 26.525455),
        ({"kernel": "linear", "C": np.inf}, 255157.878),
        ({"kernel": sq.Polynomial(gamma=1 / 30, coef0=1)}, 31.873965),
        ({"kernel": sq.RBF(gamma=1 / 30)}, 59.761345),
    ],
)
def test_breast_cancer_within_a_second_of_modelled_work(settings, value, cancer, monkeypatch):
    monkeypatch.setattr(prover, "SEARCH_SECONDS", 0.8)
    monkeypatch.setattr(prover, "BOUNDS_SECONDS", 0.8)
    proof = sq.KernelDual(*cancer, **settings).solve().prove()
    assert proof.exact != isinstance(settings["kernel"], sq.RBF)
    assert proof.lower == pytest.approx(value, rel=2e-8) == proof.upper
    assert "lower" in repr(proof) and "<table" in proof._repr_html_()
    assert pickle.loads(pickle.dumps(proof)).objective == proof.objective


def test_an_optimum_deep_inside_a_face_needs_no_pivots(cancer, monkeypatch):
    monkeypatch.setattr(search.ActiveSet, "released", None)
    problem = sq.OneClassDual(cancer[0][:, :5], kernel="linear")  # centred, so w = 0 and α = ν
    proof = problem.solve().prove()
    assert proof.objective == 0 and not proof.w.any() and sum(proof.alpha) == F(569, 2)
    assert 0 <= min(proof.alpha) <= max(proof.alpha) <= 1


# Brackets


def reference(problem, read):
    """The optimal value of a tiny C-SVC to 60 digits, as the best over every active set."""
    signs, n = problem.signs.astype(int), len(problem.signs)
    Q = gram(problem.kernel, problem.X, read) * np.outer(signs, signs)
    hard = math.isinf(problem.C)
    cap, best = 0 if hard else read(problem.C)[()], 0
    for places in map(np.array, itertools.product(range(3 - hard), repeat=n)):
        alpha, free = np.where(places == 2, cap, F(0)), np.flatnonzero(places == 1)
        rows = [[*Q[i, free], signs[i], 1 - Q[i] @ alpha] for i in free]
        rows = np.array([*rows, [*signs[free], 0, -signs @ alpha]], object) + F(0)
        for i in range(len(rows) * bool(len(free))):
            rows[i] /= rows[i, i]
            rows -= np.outer(rows[:, i] * (np.arange(len(rows)) != i), rows[i])
        alpha[free] = rows[:-1, -1]
        if signs @ alpha == 0 and min(alpha) >= 0 and (hard or max(alpha) <= cap):
            best = max(best, alpha.sum() - alpha @ Q @ alpha / 2)
    return best


@pytest.mark.parametrize("C", [0.7, 30.1, np.inf])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_gaussian_bracket_holds_under_both_readings(C, offset):
    X = np.array([[0.1, 0.3], [0.7, -0.2], [1.1, 0.9], [-0.6, 0.4]]) + offset
    problem = sq.KernelDual(X, [0, 1, 0, 1], kernel=sq.RBF(gamma=0.7), C=C)
    tight, of_qp = problem.solve().prove(), problem.qp.solve().prove()
    assert not tight.exact and tight.alpha is None
    assert tight.upper - tight.lower < (1e-7 if offset else 1e-12) * tight.upper
    loose = [from_nonsense(problem, seed) for seed in range(5)]
    for value in reference(problem, decimals), reference(problem, binaries):
        assert all(proof.lower <= value <= proof.upper for proof in [tight, *loose])
        assert of_qp.lower <= -value <= of_qp.upper


@given(seeds)
@settings(max_examples=15)
def test_gaussian_brackets_hold_the_optimum_from_any_start(seed):
    for problem in family(*tied(seed), sq.RBF(gamma=20)):
        x = proving.more_digits(problem, np.zeros(len(problem._view.q))).x.astype(float)
        value, proof = -problem.qp.objective(x), from_nonsense(problem, seed)
        assert -np.inf < proof.lower - 1e-12 <= value <= proof.upper + 1e-12 < np.inf


def test_a_bracket_stops_correcting_once_its_balls_are_too_wide(monkeypatch):
    sizes, solve = [], search.Basis.solve

    def counted(basis, *sides, **options):
        sizes.append(len(basis.core))
        return solve(basis, *sides, **options)

    solution = sq.KernelDual(*load_breast_cancer(return_X_y=True), C=np.inf).solve()
    monkeypatch.setattr(search.Basis, "solve", counted)
    proof = solution.prove()
    assert proof.lower == pytest.approx(proof.upper, rel=1e-5)
    assert max(sizes) <= 2 * len(solution.support)


def test_a_loose_solution_has_a_wider_bracket(moons):
    problem = sq.KernelDual(*moons, C=5)
    tight, loose = problem.solve().prove(), problem.solve("cvxopt", tol=1e-3, polish=False).prove()
    assert loose.lower < tight.lower < tight.upper < loose.upper < 1.01 * loose.lower


def test_gaussian_bracket_is_tight_with_equalities(moons):
    X, y = moons
    level = sq.ScoreConstraint(X[:3] + 0.1, [0.5, 0.2, -0.7], lower=0.3, upper=0.3)
    problem = sq.KernelDual(X, y).subject_to(level=level)
    solution, of_qp = problem.solve(), problem.qp.solve().prove()
    proof = solution.prove()
    for bound in proof.lower, proof.upper, -of_qp.lower, -of_qp.upper:
        assert bound == pytest.approx(solution.objective, rel=1e-10)


@given(seeds)
@settings(max_examples=15)
def test_bracket_without_the_search_holds_the_exact_value(seed):
    X, y, targets, weights = tied(seed)
    problems = family(X, y, targets, weights, sq.Linear())
    problems.append(sq.HardMarginPrimal(X + y[:, None], y))
    problems.append(problems[0].subject_to(w0=sq.WeightConstraint(np.eye(X.shape[1]), lower=0.1)))
    for problem in problems:
        value = from_nonsense(problem, seed).objective
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(prover, "SEARCH_SECONDS", 0.0)
            proof = from_nonsense(problem, seed)
        assert not proof.exact and "limit of work" in proof.note
        assert proof.lower <= value <= proof.upper


def test_bracket_without_the_search_is_tight(overlap, no_search):
    X, y = overlap
    soft, hard = sq.SoftMarginPrimal(X, y), sq.HardMarginPrimal(X + 2 * y[:, None], y)
    for problem in soft, hard, soft.qp, hard.qp, hard.dual().qp:
        proof = (solution := problem.solve()).prove()
        assert proof.lower == pytest.approx(solution.objective, rel=1e-9) == proof.upper


def test_rounding_is_outward():
    assert (float_below(flint.fmpq(1, 10)), float_above(flint.fmpq(1, 10))) == (0.1 - 2**-56, 0.1)
    assert float_below(flint.fmpq(1, 2)) == 0.5 == float_above(flint.fmpq(1, 2))
    huge = flint.fmpq(10**400)
    assert (float_below(huge), float_above(huge)) == (sys.float_info.max, math.inf)
    assert (float_below(1 / huge), float_above(1 / huge)) == (0, 5e-324)


# A user's QP


def random_qp(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 6)
    root, G, A = (rng.integers(-2, 3, size=(rng.integers(m), n)) for m in (n + 1, 6, 3))
    q, h, b = (rng.integers(-4, 9, size=size) / 4 for size in (n, len(G), len(A)))
    lb, ub = rng.choice([-np.inf, -1, 0], n), rng.choice([np.inf, np.inf, 0, 2], n)
    return sq.QP(root.T @ root, q, G=G, h=h, A=A, b=b, lb=lb, ub=ub)


@given(seeds)
@settings(max_examples=300)
def test_any_small_qp_gets_an_optimum_or_a_certificate(seed):
    qp = random_qp(seed)
    m, start = qp.matrices(), np.random.default_rng(seed).normal(size=qp.n)
    P, q, G, h, A, b = map(binaries, m[:6])
    digits = exact_qp.more_digits(Quadratic(*m), start)
    x, z, y, z_box = digits.x, digits.z, digits.y, digits.z_box
    if digits.status == "optimal":
        value = assert_kkt(qp, digits, binaries)
        guess = start, np.ones(len(h)), np.ones(len(b))
        assert exact_qp.prove(Quadratic(*m), *guess).objective == value
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(prover, "SEARCH_SECONDS", 0.0)
            proof = exact_qp.prove(Quadratic(*m), *guess)
        assert proof.lower <= value <= proof.upper < np.inf
    elif digits.status == "unbounded":
        assert not (P @ x).any() and not (A @ x).any() and (G @ x <= 0).all() and q @ x < 0
        assert np.isinf(m.ub[x > 0]).all() and np.isinf(m.lb[x < 0]).all()
        sq.QP(np.eye(qp.n), m.q, G=m.G, h=m.h, A=m.A, b=m.b, lb=m.lb, ub=m.ub).solve()
    else:
        assert (z >= 0).all() and not (G.T @ z + A.T @ y + z_box).any()
        bounds = binaries(np.where(z_box > 0, m.ub, np.where(z_box < 0, m.lb, 0)))
        assert h @ z + b @ y + z_box @ bounds < 0


def test_a_linear_program_on_which_the_simplex_method_cycles():
    G = [[0.25, -60, -0.04, 9], [0.5, -90, -0.02, 3], [0, 0, 1, 0]]
    qp = sq.QP(np.zeros((4, 4)), [-0.75, 150, -0.02, 6], G=G, h=[0, 0, 1], lb=0)
    cold = exact_qp.prove(Quadratic(*qp.matrices()), np.zeros(4), np.zeros(3), np.zeros(0))
    for proof in qp.solve().prove(), cold:
        assert assert_kkt(qp, proof) == proof.objective == F(-1, 20)


def test_a_formulations_qp_has_its_value(overlap):
    dual = sq.WolfeDual(*overlap, C=0.1)
    value, primal = dual.solve().prove().objective, dual.primal().qp
    assert dual.qp.solve().prove().objective == -value
    assert assert_kkt(primal, primal.solve().prove()) == value
    for X, kernel in (overlap[0], POLY), (POLY(overlap[0]), sq.Precomputed()):
        dual = sq.KernelDual(X, overlap[1], kernel=kernel)
        assert dual.qp.solve().prove().objective == -dual.solve().prove().objective


def test_no_optimum_in_exact_arithmetic():
    qp = sq.QP(np.eye(2), [0, 0], A=[[1, 1]], b=[0.1 + 0.2], ub=[0.1, 0.2])
    with pytest.raises(sq.InfeasibleError, match="exact number"):
        qp.solve().prove()
    with pytest.raises(sq.UnboundedError, match="hard constraints"):
        from_nonsense(sq.HardMarginPrimal([[0], [1], [2]], [0, 1, 0]), 0)


def program_of(qp):
    stated = Quadratic(*qp.matrices())
    P = InnerProducts(sq.Precomputed(), stated.P, np.eye(qp.n))
    K, points = exact_qp.values_of(P.kernel, P.X, decimal, rounded=False)
    return exact_qp._program(stated, P, K, points, decimal)


def test_each_exact_condition_can_fail():
    def holds(test, v, P=((1, 0), (0, 0)), q=(0, -1), **constraints):
        return test(program_of(sq.QP(P, q, **constraints)), exactly(v, decimal))

    kkt, ray, clash = conditions.value_if_kkt, conditions.is_ray, conditions.is_contradiction
    row = {"G": [[0, 1]], "h": [2]}
    assert holds(kkt, [0, 2, 1], **row) == -2
    for v in [1e-300, 2, 1], [-1e-300, 2, 1], [0, 1, 1], [0, 3, 1], [0, 2, 0]:
        assert holds(kkt, v, **row) is None
    assert holds(kkt, [0, 2, -1], q=[0, 1], **row) is None
    assert holds(kkt, [0, 2, 1], lb=[1, 0], **row) is None
    program = program_of(sq.QP([[1]], [-9], lb=0, ub=1))
    crossed = replace(program, box=replace(program.box, lower=exactly([2], decimal)))
    assert kkt(program, exactly([1], decimal)) and kkt(crossed, exactly([1], decimal)) is None
    assert holds(ray, [0, 1]) and not holds(ray, [1, 1]) and not holds(ray, [0, -1])
    for stop in row, {"ub": 5}, {"A": [[0, -1]], "b": [0]}:
        assert not holds(ray, [0, 1], **stop)
    assert holds(clash, [1], lb=3, **row) and not holds(clash, [1], lb=2, **row)
    assert not holds(clash, [1], G=[[0, 1]], h=[-1]) and not holds(clash, [-1], ub=1, **row)


def test_a_wrong_search_is_never_called_exact(overlap, monkeypatch):
    solution, point = sq.WolfeDual(*overlap).solve(), search.ActiveSet.point

    def slightly_off(active):  # but right on the bracket's linear program, which is twice as long
        return point(active) * flint.fmpq(999 + (active.program.n > 60), 1000)

    monkeypatch.setattr(search.ActiveSet, "point", slightly_off)
    proof = solution.prove()
    assert not proof.exact and proof.lower == pytest.approx(solution.objective) == proof.upper


# Convexity


@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF(gamma=0.5)], ids=repr)
@pytest.mark.parametrize("C", [0.3, np.inf])
def test_a_gram_matrix_computed_in_floats(kernel, C, overlap):
    X, y = (part[:30] for part in overlap)
    K = kernel(X + 2 * y[:, None] * math.isinf(C))
    K[0, 1] = math.nextafter(K[0, 1], 9)
    problem = sq.KernelDual(K, y, kernel=sq.Precomputed(), C=C)
    assert_optimal(problem, problem.solve().prove())


def test_a_kkt_point_of_a_nearly_convex_qp_is_not_called_optimal():
    # The origin is a saddle. The minimum, −1e-10, is at ±(1, −1).
    P = [[1, 1.0000000001], [1.0000000001, 1]]
    for box in {"lb": -1, "ub": 1}, {"G": np.vstack([np.eye(2), -np.eye(2)]), "h": np.ones(4)}:
        m = sq.QP(P, [0, 0], **box).matrices()
        proof = exact_qp.prove(Quadratic(*m), np.full(2, 1e-9), np.zeros(len(m.h)), m.b)
        assert not proof.exact and "rounding" in proof.note
        assert -1e-8 < proof.lower <= F(-1, 10**10) <= proof.upper
    m = sq.QP(P, [0, 0]).matrices()
    with pytest.raises(sq.NonConvexError, match="only up to rounding"):
        exact_qp.prove(Quadratic(*m), m.q, m.h, m.b)


@given(seeds)
def test_nearly_convex_brackets_hold_the_global_minimum(seed):
    rng = np.random.default_rng(seed)
    root, noise = rng.integers(1, 3, size=(1, 3)), rng.integers(-2, 3, size=(3, 3)) / 2**13
    P = root.T @ root + noise + noise.T
    q = root[0] * rng.integers(-2, 3) + rng.integers(-2, 3, size=3) / 2**12
    m = sq.QP(P, q, lb=-1, ub=1).matrices()
    proof, least = exact_qp.prove(Quadratic(*m), rng.normal(size=3), m.h, m.b), np.inf
    for x in map(np.array, itertools.product([-1.0, 0.0, 1.0], repeat=3)):
        free = x == 0
        x[free] = np.linalg.lstsq(P[free][:, free], -(P @ x + q)[free])[0].clip(-1, 1)
        least = min(least, x @ P @ x / 2 + q @ x)
    assert proof.lower - 1e-12 <= least <= proof.upper + 1e-12


def test_a_nearly_convex_qp_whose_rows_bound_it(overlap):
    # The middle of the simplex is a saddle. The minimum is at its corners.
    P = [[1, 1.0000000001], [1.0000000001, 1]]
    for sign, bound in (1, {"lb": 0}), (-1, {"ub": 0}), (1, {"G": -np.eye(2), "h": [0, 0]}):
        m = sq.QP(P, [0, 0], A=[[sign, sign]], b=[1], **bound).matrices()
        proof = exact_qp.prove(Quadratic(*m), np.full(2, sign / 2), 0 * m.h, -np.ones(1))
        assert 0.5 - 1e-8 < proof.lower <= F(1, 2) <= proof.upper < 0.5 + 1e-8
    m = sq.QP(P, [0, 0], G=[[-1, -1]], h=[-1], lb=0).matrices()  # this row bounds nothing
    with pytest.raises(sq.NonConvexError, match="only up to rounding"):
        exact_qp.prove(Quadratic(*m), np.full(2, 0.5), np.ones(1), m.b)
    X, y = (part[:30] for part in overlap)
    m = sq.WolfeDual(X + 2 * y[:, None], y, C=np.inf).qp.matrices()
    qp = sq.QP(m.P, m.q, G=-np.eye(30), h=np.zeros(30), A=m.A, b=m.b)  # as written for cvxopt
    proof = qp.solve().prove()
    assert assert_kkt(qp, proof) == proof.objective


def test_refusals(moons):
    X, y = moons

    class Mine(sq.KernelDual):
        pass

    def attempt(problem):
        return proving.prove(problem, np.zeros(len(y)), 0.0, None)

    for kernel in sq.Sigmoid(), sq.Polynomial(coef0=-1):
        with pytest.raises(sq.NonConvexError, match="cannot be proved"):
            attempt(sq.KernelDual(X, y, kernel=kernel))
    function = sq.KernelDual(X, y, kernel=lambda A, B: A @ B.T)
    for solution in function.solve(), function.qp.solve():
        with pytest.raises(sq.UnsupportedError, match="Precomputed"):
            solution.prove()
    assert proving.more_digits(function, np.zeros(len(y))) is None
    with pytest.raises(sq.UnsupportedError, match="Mine does not state"):
        Mine(X, y).solve().prove()
    with pytest.raises(sq.UnsupportedError, match="1,040,000 numbers"):
        attempt(sq.WolfeDual(np.ones((80, 13_000)), y))
    with pytest.raises(sq.UnsupportedError, match="so long"):
        attempt(sq.KernelDual(X / 9, y, kernel=sq.Polynomial(degree=10**6)))


def test_convexity_of_a_large_sparse_matrix():
    def attempt(diagonal):
        P = sp.diags_array([-1.0, diagonal, -1.0], offsets=[-1, 0, 1], shape=(1200, 1200))
        return sq.QP(P, np.ones(1200), lb=0).solve().prove()

    assert attempt(2.0).objective == 0
    with pytest.raises(sq.UnsupportedError, match="1,200 rows"):
        attempt(1.999999)


def test_dask_is_refused(overlap):
    da = pytest.importorskip("dask.array")
    X, y = da.from_array(overlap[0], chunks=30), overlap[1]
    with pytest.raises(sq.NotSeparableError) as caught:
        sq.HardMarginPrimal(X, y).solve()
    for subject in sq.SoftMarginPrimal(X, y).solve(), caught.value.witness:
        with pytest.raises(sq.UnsupportedError, match="in memory"):
            subject.prove()


# Witnesses


def witness_of(X, y, kernel="linear"):
    with pytest.raises(sq.NotSeparableError) as caught:
        sq.KernelDual(X, y, kernel=kernel, C=np.inf).solve()
    return caught.value.witness


def test_witness_means_coincide_exactly():
    X, y = (part[50:] for part in load_iris(return_X_y=True))
    proof = witness_of(X, y).prove()
    assert proof.exact and proof.lower == np.inf and min(proof.weights) >= 0
    for own in y == 1, y == 2:
        assert proof.weights[own].sum() == 1
        assert (proof.weights[own] @ decimals(X[own]) == proof.point).all()
    assert "coincide" in repr(proof)
    proof = witness_of([[0.1], [0.5], [0.1]], [0, 1, 1], "rbf").prove()
    assert list(proof.weights) == [1, 0, 1] and proof.point is None


def test_hulls_that_meet_only_by_rounding():
    touching = witness_of([[0], [0.3], [0.3], [1]], [0, 0, 1, 1])
    X = [[0], [0.3], [0.1 + 0.2], [1]]
    proof = replace(touching, formulation=sq.HardMarginPrimal(X, [0, 0, 1, 1])).prove()
    assert not proof.exact and proof.weights is None and "separable" in proof.note
    assert proof.lower <= 2 / F(4, 10**17) ** 2 <= proof.upper < np.inf
    steep = sq.WeightConstraint([1], lower=1e18)
    problem = sq.HardMarginPrimal(X, [0, 0, 1, 1]).subject_to(steep=steep)
    proof = replace(touching, formulation=problem).prove()
    assert proof.lower <= 10**36 / 2 <= proof.upper


# More digits


@pytest.mark.parametrize("C", [1e12, np.inf])
def test_more_digits_on_a_nearly_constant_kernel(C, overlap):
    X, y = (part[:20] for part in overlap)
    problem = sq.KernelDual(np.vstack([X, X[:2]]), [*y, *y[:2]], kernel=sq.RBF(gamma=1e-5), C=C)
    digits, signs = proving.more_digits(problem, np.ones(22)), problem.signs.astype(int)
    margins = signs * (gram(problem.kernel, problem.X, binaries) @ (signs * digits.x) + digits.y[0])
    assert signs @ digits.x == 0 and 0 <= min(digits.x) <= max(digits.x) <= C and digits.w is None
    assert (margins[digits.x > 0] - 1 < 1e-40).all() and (1 - margins[digits.x < C] < 1e-40).all()


def test_more_digits_reads_binary_values_in_the_qps_order():
    X = np.array([[0.1], [5], [0.3]]) + 1e8
    problem = sq.HardMarginPrimal(X, [0, 0, 1], sample_weight=[1, 0, 1])
    digits, (low, _, high) = proving.more_digits(problem, np.zeros(2)), binaries(X[:, 0])
    w = 2 / (high - low)
    assert [*digits.x, *digits.w, *digits.y] == [w * w / 2, w * w / 2, w, -1 - w * low]


def test_more_digits_gives_a_ray_or_gives_up(overlap, monkeypatch):
    X, y = overlap
    digits = proving.more_digits(sq.HardMarginPrimal(X, y), np.zeros(60))
    assert digits.status == "unbounded" and min(digits.x) >= 0 < sum(digits.x)
    assert y @ digits.x == 0 and not ((y * digits.x) @ binaries(X)).any()
    flat = sq.KernelDual([[0], [1], [2]], [0, 1, 0], kernel=sq.RBF(gamma=1e-60), C=np.inf)
    assert proving.more_digits(flat, np.zeros(3)) is None  # α = 1e120 outruns the kernel's bits
    monkeypatch.setattr(prover, "DIGITS_SECONDS", 0.005)
    assert proving.more_digits(sq.WolfeDual(X, y), np.zeros(60)) is None


# The process and the command


def test_flint_is_loaded_late_and_its_precision_is_left_alone(moons):
    code = "import sys, svm_qp; svm_qp.Proof; sys.exit('flint' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
    solutions = [sq.KernelDual(*moons, kernel=kernel).solve() for kernel in ("rbf", POLY)] * 3
    alone = [repr(solution.prove()) for solution in solutions]
    with flint.ctx.workprec(7), ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda solution: repr(solution.prove()), solutions)) == alone
        assert flint.ctx.prec == 7


def test_the_command(capsys, monkeypatch):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["solve", *arguments, "--prove"])
        return stop.value.code, *capsys.readouterr()

    assert "Proof: exactly optimal" in run("breast_cancer", "--scale")[1]
    assert "each pair's optimal value" in run("iris", "--kernel", "rbf")[1]
    for pair in json.loads(run("iris", "--json")[1])["pairs"]:
        proof = pair["proof"]
        assert proof["lower"] <= F(proof["objective"]) <= proof["upper"]
        assert [float(F(x)) for x in proof["w"]] == pytest.approx(pair["w"])
    status, shown, _ = run("iris", "-C", "inf")
    assert status == 1 and "coincide exactly" in shown
    proof = json.loads(run("iris", "-C", "inf", "--json")[1])["proof"]
    assert sum(map(F, proof["weights"])) == 2 and len(proof["point"]) == 4
    monkeypatch.delattr(sq.Formulation, "solve")
    status, _, error = run("iris", "--kernel", "sigmoid")
    assert status == 1 and "cannot be proved" in error
