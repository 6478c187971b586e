"""Every formulation on every backend, against scikit-learn and against each other."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from pytest import approx
from scipy.optimize import minimize
from sklearn import svm
from sklearn.datasets import make_classification

import svm_qp as sq
from svm_qp.backends import names

BACKENDS = [*names(), "cvxpy:OSQP", "cvxpy:SCS", "cvxpy:HIGHS"]
PARAMETERS = {"gamma": 0.4, "degree": 2, "coef0": 1.0}
KERNELS = [name for name in sq.Kernel.named if name not in ("sigmoid", "precomputed")]
FAMILY = {
    "KernelDual": (sq.KernelDual, svm.SVC, {"C": 2.0}),
    "NuSVCDual": (sq.NuSVCDual, svm.NuSVC, {"nu": 0.5}),
    "SVRDual": (sq.SVRDual, svm.SVR, {"C": 2.0, "epsilon": 0.2}),
    "NuSVRDual": (sq.NuSVRDual, svm.NuSVR, {"C": 2.0, "nu": 0.4}),
    "OneClassDual": (sq.OneClassDual, svm.OneClassSVM, {"nu": 0.31}),
}


@pytest.mark.parametrize("polish", [True, False])
@pytest.mark.parametrize("backend", names())
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", FAMILY)
def test_the_family_matches_scikit_learn(overlap, name, kernel, backend, polish):
    ours, theirs, settings = FAMILY[name]
    X, y = overlap[0] + 1.5, overlap[1]
    targets = () if name == "OneClassDual" else (np.sin(X[:, 0]) + 0.3 * y if "SVR" in name else y,)
    weights = np.resize([1, 2, 0.5, 0], len(y))
    problem = ours(
        X,
        *targets,
        kernel=sq.Kernel.from_name(kernel, **PARAMETERS),
        sample_weight=weights,
        **settings,
    )
    if backend == "coordinate" and kernel == "rbf":
        with pytest.raises(sq.UnsupportedError, match=r'not linear.*"smo"'):
            problem.solve(backend)
        return
    peer = theirs(kernel=kernel, tol=1e-9, **PARAMETERS, **settings).fit(
        X, *targets, sample_weight=weights
    )
    expected = getattr(peer, "decision_function", peer.predict)(X)
    forms = (
        [problem, problem.primal()] if kernel != "rbf" and hasattr(problem, "primal") else [problem]
    )
    for s in (form.solve(backend, polish=polish) for form in forms):
        f = s.decision_function(X) / (s.rho if name == "NuSVCDual" else 1)
        assert f == approx(expected, abs=1e-3 * max(1, np.abs(expected).max()))
        assert s.decision_values == approx(s.decision_function(X), abs=1e-8)
        assert s.lagrangian == approx(s.objective, rel=1e-7)
        assert max(s.kkt.gap, s.kkt.residual) <= 1e-8
        assert s.formulation.check(alpha=s.alpha, b=s.b, tol=1e-6).ok
        assert backend in ("auto", s.stats.backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("hard", [False, True])
def test_primal_and_dual_agree_without_polish(overlap, backend, hard):
    X, y = overlap
    primal = sq.HardMarginPrimal(X + 3 * y[:, None], y) if hard else sq.SoftMarginPrimal(X, y)
    table = sq.compare(primal, primal.dual(), backends=["auto", backend], polish=False, tol=1e-6)
    assert table.agree, table
    assert table.to_frame().w_difference.max() < 1e-4


@pytest.mark.parametrize("backend", ["auto", "newton", "cvxopt", "cvxpy"])
def test_the_kernel_trick_equals_the_explicit_map(moons, backend):
    X, y = moons
    kernel = sq.Polynomial(degree=3, gamma=0.5, coef0=1)
    primal = sq.SoftMarginPrimal(X, y, feature_map=kernel.feature_map).solve(backend)
    stored = sq.KernelDual(kernel(X), y, kernel=sq.Precomputed()).solve(backend)
    written = sq.KernelDual(X, y, kernel=lambda A, B: (0.5 * A @ B.T + 1) ** 3).solve(backend)
    new = X[:7] + 0.1
    assert stored.status == written.status == "optimal"
    assert stored.decision_function(kernel(new, X)) == approx(primal.decision_function(new))
    assert written.decision_function(new) == approx(primal.decision_function(new))


def test_large_problems_take_every_fast_path_and_match_scikit_learn():
    X, y = make_classification(3500, 8, flip_y=0.1, random_state=0)
    wide = np.hstack([X, np.random.default_rng(0).normal(size=(3500, 150))])
    text = sp.random(3500, 4000, 0.004, format="csr", random_state=0)
    cases = [
        (X, "rbf", 0.3, "smo"),
        (np.round(X[:, :3], 1), "rbf", 0.5, "smo"),  # copies merge
        (wide, "rbf", 0.01, "smo"),  # rows are cached
        (text, "rbf", 0.2, "smo"),
        (wide, "poly", 0.01, "smo"),
        (X, "linear", 1, "newton"),
        (text, "linear", 1, "coordinate"),
    ]
    for data, name, gamma, backend in cases:
        s = sq.KernelDual(data, y, kernel=sq.Kernel.from_name(name, gamma=gamma), C=0.5).solve()
        peer = svm.SVC(kernel=name, gamma=gamma, C=0.5, tol=1e-6).fit(data, y)
        assert s.stats.backend == backend
        assert s.decision_function(data[:300]) == approx(
            peer.decision_function(data[:300]), abs=1e-3
        )


def test_a_cache_too_small_for_the_rows_changes_nothing(monkeypatch):
    X, y = make_classification(3000, 100, n_informative=30, flip_y=0.2, random_state=0)
    problem = sq.KernelDual(X, y, C=10)
    expected = problem.solve()
    monkeypatch.setattr("svm_qp.native.gradient.CACHE_BYTES", 4 * 3000 * 2100)
    s = problem.solve()
    assert s.stats.iterations < 1.2 * expected.stats.iterations
    assert s.decision_values == approx(expected.decision_values, abs=1e-6)


def test_a_face_past_one_block_is_factored_correctly():
    from svm_qp.native import cholesky

    B = np.random.default_rng(0).normal(size=(1300, 1400))
    M, rhs = B @ B.T, np.arange(1300.0)
    L = M.copy()
    assert cholesky.factor(L)
    assert M @ cholesky.solve(L, rhs) == approx(rhs, abs=1e-6)
    M[-1, -1] = 0
    assert not cholesky.factor(M)


class Slsqp:
    def solve(self, qp, run):
        m = qp.matrices()
        result = minimize(
            qp.objective,
            np.zeros(qp.n),
            jac=lambda x: m.P @ x + m.q,
            method="SLSQP",
            bounds=list(zip(m.lb, m.ub, strict=True)),
            constraints={"type": "eq", "fun": lambda x: m.A @ x - m.b},
            tol=1e-12,
        )
        free = (result.x > 1e-6) & (result.x < m.ub - 1e-6)
        return sq.Point(result.x, y=[-np.mean((m.A[0] * (m.P @ result.x + m.q))[free])])


def test_a_backend_of_ones_own(moons):
    problem = sq.KernelDual(*moons)
    s = problem.solve(Slsqp())
    assert s.stats.backend == "Slsqp"
    assert s.objective == approx(problem.solve().objective, rel=1e-12)


@pytest.mark.parametrize("fill", [0.0, 0.5, np.nan])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_backend_that_lies_is_not_believed_or_rescued(moons, fill, kernel):
    class Liar:
        def solve(self, qp, run):
            return sq.Candidate(sq.Point(np.full(qp.n, fill)), "optimal")

    problem = sq.KernelDual(*moons, kernel=kernel)
    with pytest.raises(sq.NotConvergedError, match="own verdict: optimal") as caught:
        problem.solve(Liar())
    assert caught.value.solution.status == "not_converged"
    table = sq.compare(problem, backends=["auto", Liar()])
    assert not table.agree
    assert list(table.to_frame().status) == ["optimal", "NotConvergedError"]


def test_compare_tells_other_optima_from_other_multipliers(overlap):
    X, y = np.array([[1.0], [3], [3], [3]]), [0, 1, 1, 1]
    assert sq.compare(sq.WolfeDual(X, y), sq.HardMarginPrimal(X, y), polish=False).agree
    interval = sq.SoftMarginPrimal(X[:2], y[:2], C=0.1)
    assert sq.compare(interval, interval.dual(), polish=False).agree
    table = sq.compare(sq.WolfeDual(*overlap), sq.WolfeDual(*overlap, C=1.001), backends=["auto"])
    assert table.differ
    assert not table.agree


@pytest.mark.parametrize("backend", ["cvxopt", "cvxpy"])
def test_a_qp_too_large_for_a_dense_backend_is_refused(backend):
    X = np.random.default_rng(0).normal(size=(200_000, 2))
    problem = sq.KernelDual(X, X[:, 0] > 0)
    with pytest.raises(sq.UnsupportedError, match=r'too large.*"smo"'):
        problem.solve(backend)
    with pytest.raises(ValueError, match=r'too large.*"auto"'):
        problem.qp.matrices()


def test_mistyped_options_are_errors(moons):
    problem = sq.WolfeDual(*moons)
    with pytest.raises(ValueError, match='Did you mean "cvxopt"'):
        problem.solve("cvxopts")
    with pytest.raises(ValueError, match="CLARABEL"):
        problem.solve("cvxpy:CLARA")
    with pytest.raises(TypeError, match="tolerance"):
        problem.solve(tolerance=1e-3)
    for option in {"tol": 0}, {"tol": 2}, {"polish": "no"}, {"max_iter": 1.5}, {"time_limit": -1}:
        with pytest.raises(ValueError, match=next(iter(option))):
            problem.solve(**option)


def test_no_backend_prints_or_changes_global_state(moons, capfd):
    import cvxopt.solvers
    import cvxpy  # noqa: F401  # its own import may load libraries
    from threadpoolctl import threadpool_info

    def state():
        return (
            dict(cvxopt.solvers.options),
            np.geterr(),
            [lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"][:2],
        )

    before = state()
    for backend in BACKENDS:
        sq.WolfeDual(*moons).solve(backend)
    assert capfd.readouterr() == ("", "")
    assert state() == before


def test_import_loads_no_heavy_library():
    heavy = "{'numba', 'sklearn', 'cvxpy', 'cvxopt', 'pandas', 'matplotlib'}"
    code = f"import sys, svm_qp; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_smo_carries_on_where_newton_meets_an_indefinite_kernel():
    X = np.random.default_rng(0).normal(size=(6000, 4))
    assert sq.KernelDual(X, X[:, 0] + X[:, 1] ** 2 > 1, kernel="sigmoid").solve().kkt.ok
