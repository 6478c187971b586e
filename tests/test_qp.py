"""The QP object, and QPs of the user's own."""

from contextlib import nullcontext

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from pytest import approx
from scipy.optimize import linprog

import svm_qp as sq

BACKENDS = ["auto", "cvxopt", "cvxpy:OSQP", "cvxpy:HIGHS"]


def test_the_matrices_are_the_textbooks(overlap):
    (X, y), n = overlap, 60
    X = X + 100  # the solve centres these; the QP must not
    dual = sq.WolfeDual(X, y, C=2).qp.matrices()
    assert np.allclose(dual.P, np.outer(y, y) * (X @ X.T))
    assert (dual.q == -1).all() and (y == dual.A).all() and dual.b == 0
    assert (dual.lb == 0).all() and (dual.ub == 2).all() and dual.G.shape == (0, n)
    primal = sq.SoftMarginPrimal(X, y, C=2).qp.matrices()
    assert (np.diag([1] * 3 + [0] * (n + 1)) == primal.P).all()
    assert (-np.column_stack([y[:, None] * X, y, np.eye(n)]) == primal.G).all()
    assert list(primal.q) == [0] * 4 + [2] * n and (primal.h == -1).all()


@pytest.mark.parametrize("backend", ["auto", "cvxopt", "cvxpy"])
def test_the_duals_multipliers_are_the_intercept_and_the_slack(overlap, backend):
    problem = sq.WolfeDual(*overlap)
    s, answer = problem.primal().solve(), problem.qp.solve(backend)
    assert answer["balance"] == approx([s.b])
    assert answer["alpha"] == approx(s.alpha, abs=1e-9)
    assert np.maximum(answer.z_box, 0) == approx(s.slack, abs=1e-9)
    assert sq.QP(
        **{k: v for k, v in problem.qp.matrices()._asdict().items() if k not in "P q"},
        P=problem.qp.matrices().P,
        q=problem.qp.q,
    ).solve().objective == approx(-s.objective)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_multiplier_has_the_right_sign(backend):
    qp = sq.QP([[1]], [0], G=[[-1]], h=[-1])  # min x²/2 with x ≥ 1
    s = qp.solve(backend)
    assert (s.x, s.z, s.status) == (approx([1]), approx([1]), "optimal")
    assert qp.check([1], z=[1]).ok
    assert not qp.check([1], z=[-1]).dual_feasibility.ok
    assert not qp.check([0.5], z=[0.5]).primal_feasibility.ok
    assert not qp.check([2], z=[2]).complementary_slackness.ok
    assert not qp.check([1], z=[3]).stationarity.ok


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seed", range(6))
def test_a_planted_optimum_is_found(backend, seed):
    rng = np.random.default_rng(seed)
    B, G, A, x = (
        rng.normal(size=(9, 8)),
        rng.normal(size=(6, 8)),
        rng.normal(size=(2, 8)),
        rng.normal(size=8),
    )
    A = np.vstack([A, A[0]])  # a dependent equality
    z, z_box = np.array([1.0, 2, 0, 0, 0, 0]), np.array([-1.0, 2, 3, 0, 0, 0, 0, 0])
    lb, ub = x - np.r_[0, 1, 0, 1, [np.inf] * 4], x + np.r_[1, 0, 0, [np.inf] * 5]
    P = B.T @ B
    q = -(P @ x + G.T @ z + A.T @ [1, -1, 0] + z_box)
    D, cost = 10.0 ** rng.integers(-seed, seed + 1, 8), 100.0 ** (seed - 3)
    storage = sp.csr_array if seed % 2 else np.asarray
    qp = sq.QP(
        storage(cost * P * np.outer(D, D)),
        cost * q * D,
        G=storage(G * D),
        h=G @ x + (z == 0),
        A=storage(A * D),
        b=A @ x,
        lb=lb / D,
        ub=ub / D,
    )
    s = qp.solve(backend)
    assert s.x * D == approx(x)
    assert s.z / cost == approx(z, abs=1e-7)


@pytest.mark.parametrize("backend", BACKENDS)
def test_degenerate_shapes(backend):
    assert sq.QP(np.eye(2), [1, -2]).solve(backend).x == approx([-1, 2])
    assert sq.QP(np.eye(2), [0, 0], lb=0).solve(backend).x == approx([0, 0])
    assert sq.QP(np.eye(2), [0, 0], A=[1, 1], b=2).solve(backend).x == approx([1, 1])
    assert sq.QP(np.zeros((2, 2)), [1, 2], A=[1, 1], b=1, lb=0).solve(backend).x == approx([1, 0])


@pytest.mark.parametrize("backend", BACKENDS)
def test_infeasible_comes_with_a_proof(backend):
    G, h = np.array([[1.0, 1], [1, -3]]), np.array([-1.0, 5])
    with pytest.raises(sq.InfeasibleError, match="'G' and the bounds on 'x'") as caught:
        sq.QP(np.eye(2), [0, 0], G=G, h=h, lb=0).solve(backend)
    proof = caught.value.certificate
    assert (proof.z >= 0).all() and (proof.z_box <= 0).all() and h @ proof.z < 0
    assert G.T @ proof.z + proof.z_box == approx([0, 0], abs=1e-14)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_soft_margin_without_its_sign_constraint_is_unbounded(backend):
    m = sq.SoftMarginPrimal([[1], [3], [5]], [-1, 1, 1]).qp.matrices()
    with pytest.raises(sq.UnboundedError) as caught:
        sq.QP(m.P, m.q, G=m.G, h=m.h).solve(backend)
    d = caught.value.certificate.x
    assert not (m.P @ d).any() and m.q @ d < 0 and (m.G @ d <= 1e-14).all()


def test_an_edited_qp_loses_the_fast_path_but_not_its_answer(moons):
    qp = sq.KernelDual(*moons).qp
    edited = sq.QP(qp.P, qp.q, G=np.ones(qp.n), h=10, A=qp.A, b=qp.b, lb=qp.lb, ub=qp.ub)
    with pytest.raises(sq.UnsupportedError, match='"cvxpy"'):
        edited.solve("smo")
    model = qp.to_cvxpy()
    cp.Problem(model.objective, [*model.constraints, cp.sum(model.var_dict["x"]) <= 10]).solve(
        cp.CLARABEL
    )
    assert edited.solve().objective == approx(model.objective.value, rel=1e-6)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_convexity_is_checked_whatever_the_units(storage):
    for P in (
        [[1e12, 0], [0, -1e-12]],
        [[1, 2], [2, 1]],
        [[0, 1], [1, 0]],
        [[1e8, 1.001], [1.001, 1e-8]],
    ):
        with pytest.raises(sq.NonConvexError):
            sq.QP(storage(np.array(P, float)), [0, 0], lb=-1, ub=1).solve()
    assert sq.QP(storage(np.ones((2, 2))), [0, 0]).convex


def test_a_kernel_rounded_through_float32_counts_as_convex(moons):
    K = sq.RBF(gamma=0.1)(moons[0]).astype(np.float32)
    assert np.linalg.eigvalsh(K.astype(float))[0] < -1e-8
    assert sq.KernelDual(K, moons[1], kernel=sq.Precomputed()).solve().status == "optimal"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"P": [[1, 1], [0, 1]]}, "not symmetric"),
        ({"q": [1]}, "q has 1 entries"),
        ({"G": [[1, 1]]}, "G and h"),
        ({"A": [[1]], "b": [0]}, "A has 1 columns"),
        ({"lb": [0, 2], "ub": 1}, "above ub at row 1"),
        ({"variables": [sq.Block("u", 3)]}, "cover 3"),
    ],
)
def test_a_malformed_qp_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        sq.QP(**{"P": np.eye(2), "q": [0, 0]} | arguments)


@pytest.mark.parametrize("backend", ["auto", "cvxopt"])
def test_an_optimum_at_zero(backend):
    G = [[1, 1, 0, 1], [1, 1, -2, 0], [2, 2, 1, 2]]
    for qp in (
        sq.QP(np.eye(2), [1, 1], lb=0),
        sq.QP(np.eye(2), [1, 1], G=-np.eye(2), h=[0, 0]),
        sq.QP(np.diag([1.0, 0, 0, 0]), [-2, -2, 1, 1], G=G, h=[0, 2, 2], lb=0),
    ):
        assert qp.solve(backend).x == approx(0, abs=1e-12)
        assert not qp.check(np.full(qp.n, 1e-6)).ok


@pytest.mark.parametrize("backend", ["auto", "cvxopt"])
@pytest.mark.parametrize("seed", range(60))
def test_verdicts_on_small_degenerate_qps_match_linear_programming(seed, backend):
    rng = np.random.default_rng(seed)
    n, m = rng.integers(2, 7), rng.integers(1, 9)
    G, h, q = rng.integers(-2, 3, (m, n)), rng.integers(-1, 3, m), rng.integers(-2, 3, n)
    B, lb = rng.integers(-1, 2, (2, n)) * (seed % 3 > 0), np.where(rng.random(n) < 0.7, 0, -np.inf)
    qp = sq.QP(B.T @ B, q, G=G, h=h, lb=lb)
    if linprog(0 * q, G, h, bounds=[(low, None) for low in lb]).status == 2:
        expected = pytest.raises(sq.InfeasibleError)
    elif linprog(q, G, 0 * h, B, [0, 0], [(max(low, -1), 1) for low in lb]).fun < -1e-9:
        expected = pytest.raises(sq.UnboundedError)
    else:
        expected = nullcontext()
    with expected:
        assert qp.solve(backend).status == "optimal"
