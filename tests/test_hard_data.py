"""Outliers, noise-free targets and heavy tails, at sizes where no exact arithmetic steps in."""

import numpy as np
import pytest
from pytest import approx
from sklearn import svm

import svm_qp as sq
from svm_qp.backends.native import Native

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 4))
Y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * rng.normal(size=600)


@pytest.mark.parametrize("kind", [sq.SVR, sq.NuSVR])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("far", [1e6, -(2.0**31), 1e30])
@pytest.mark.parametrize("scale", [1, 1e-6])
def test_how_far_targets_lie_outside_the_tube_changes_nothing(kind, kernel, far, scale):
    def fitted(outliers, **options):
        tube = {"epsilon": 0.1 * scale} if kind is sq.SVR else {}
        model = kind(kernel=kernel, C=10 * scale, **tube, **options)
        return model.fit(X, scale * np.r_[[outliers] * 9, Y[9:]]).predict(X) / scale

    assert fitted(far) == approx(fitted(np.sign(far) * 999, tol=1e-8), abs=0.02)


@pytest.mark.parametrize(
    ("name", "settings", "rows", "targets"),
    [
        ("SVR", {"C": 1e5}, X, 1e4 * Y),
        ("NuSVC", {"nu": 0.8, "kernel": "linear"}, 30 * X, Y > 0),
        ("OneClassSVM", {"kernel": "poly", "gamma": 3}, X + 1, None),
    ],
)
def test_a_large_margin_leaves_us_no_farther_than_libsvm(name, settings, rows, targets):
    def scores(library, **options):
        model = getattr(library, name)(**settings, **options).fit(rows, targets)
        return getattr(model, "decision_function", model.predict)(rows)

    best = scores(sq, tol=1e-10)
    assert abs(scores(sq) - best).max() <= 5 * abs(scores(svm) - best).max()


def test_a_noise_free_regression_is_solved_on_the_kernel_s_factor(monkeypatch):
    from svm_qp.native import low_rank

    factors, factor = [], low_rank._pivoted_cholesky
    monkeypatch.setattr(
        low_rank, "_pivoted_cholesky", lambda *a: factors.append(factor(*a)) or factors[-1]
    )
    x = np.linspace(-3, 3, 1500)[:, None]
    model = sq.SVR(C=100, epsilon=0).fit(x, np.cos(x[:, 0]))
    assert model.predict(x) == approx(np.cos(x[:, 0]), abs=1e-4)
    (F,) = factors
    assert F.shape[1] < 30
    assert F[:1500:50] @ F[:1500:50].T == approx(model.kernel_(x[::50]), abs=1e-13)


def test_a_kernel_of_high_rank_is_given_up_early():
    from svm_qp.native import low_rank

    assert low_rank._pivoted_cholesky(sq.RBF(gamma=1).embed(X), 512) is None


@pytest.mark.parametrize("targets", [np.sin(X[:, 0]), np.full(600, 3.0), np.zeros(600)])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_nu_regression_without_noise(targets, kernel):
    ours, theirs = (m.NuSVR(kernel=kernel).fit(X[:, :1], targets) for m in (sq, svm))
    assert ours.predict(X[:, :1]) == approx(theirs.predict(X[:, :1]), abs=5e-3)


def test_a_cubic_on_heavy_tails_does_not_stall_newton():
    rows = np.random.default_rng(1).standard_t(3, size=(3000, 1)) + 0.2 * rng.normal(size=(3000, 8))
    problem = sq.SVRDual(rows, 5 * np.tanh(rows[:, 0]), kernel=sq.Polynomial(gamma=0.1), C=100)
    s = problem.solve(tol=1e-3)
    assert s.stats.backend == "newton" and s.stats.iterations < 500


def test_auto_goes_on_with_smo_when_newton_stalls(monkeypatch):
    problem, solve = sq.WolfeDual(X, Y > 0), Native.solve
    expected = problem.solve()
    monkeypatch.setattr(
        Native, "solve", lambda self, *a: [] if self.name == "newton" else solve(self, *a)
    )
    s = problem.solve()
    assert (s.stats.backend, s.stats.reason) == ("smo", "newton stalled")
    assert s.w == approx(expected.w)
    with pytest.raises(sq.NotConvergedError):
        problem.solve("newton")


@pytest.mark.parametrize("gamma", [1e-5, 0.25])
def test_an_indefinite_kernel_reaches_a_kkt_point(gamma):
    assert sq.OneClassSVM(kernel="sigmoid", gamma=gamma).fit(X).kkt_.ok
    assert sq.SVR(kernel="sigmoid", gamma=gamma, C=100).fit(X, Y).kkt_.ok


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("nu", [0.01, 0.1, 0.5])
@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_one_class_flags_at_most_the_share_nu_of_its_weight(kernel, nu, tol):
    rows, weights = np.vstack([X, X[:50]]) + 1, np.resize([1, 2, 0.5, 0], 650)
    solution = sq.OneClassDual(rows, kernel=kernel, nu=nu, sample_weight=weights).solve(tol=tol)
    model = sq.OneClassSVM(kernel=kernel, nu=nu, tol=tol).fit(rows, sample_weight=weights)
    for each in solution, model:
        assert weights @ (each.predict(rows) == -1) <= nu * weights.sum()
        assert weights @ (each.decision_function(rows) < 0) <= nu * weights.sum()


@pytest.mark.parametrize("backend", ["auto", "cvxopt", "cvxpy"])
def test_a_hard_tube(backend):
    primal = sq.SVRPrimal([[0], [1], [2]], [0, 1, 2], C=np.inf, epsilon=0.5)
    for form in primal, primal.dual():
        s = form.solve(backend)
        assert (s.w, s.b, s.objective) == (approx([0.5]), approx(0.5), approx(0.125))
    bent = sq.SVRPrimal([[0], [1], [2]], [0, 5, 2], C=np.inf, epsilon=0.5)
    for form in bent, bent.dual():
        with pytest.raises(sq.InfeasibleError, match="rows 0, 1, 2 contradict"):
            form.solve(backend)
    with pytest.raises(ValueError, match="finite"):
        sq.NuSVRDual([[0], [1]], [0, 1], C=np.inf)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("offset", "nu"), [(3, 0.3), (0, 0.9)])
def test_one_class_keeps_tied_rows_on_its_boundary_inside(seed, offset, nu):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(7, 2))[rng.integers(0, 7, 300)] + offset
    K = rows @ rows.T
    solution = sq.OneClassDual(K, kernel="precomputed", nu=nu).solve()
    for each in solution, sq.OneClassSVM(kernel="precomputed", nu=nu).fit(K):
        assert np.mean(each.predict(K) == -1) <= nu


def test_one_class_whose_optimum_is_w_zero():
    assert (
        abs(sq.OneClassSVM(kernel="precomputed").fit(X @ X.T).score_samples(X @ X.T)).max() < 0.01
    )


def test_one_class_beside_a_far_row_under_a_polynomial():
    rows = np.random.default_rng(0).normal(size=(300, 30))
    rows[0] *= 1e3
    assert sq.OneClassSVM(kernel="poly", gamma=1e-5, nu=0.9).fit(rows).kkt_.ok


def test_an_interval_of_intercepts_is_no_error():
    y = np.where(np.arange(600) < 360, -999, Y)
    low, high = sq.NuSVRDual(X, y, kernel="linear").solve().b_interval
    assert -500 < low < high < -499


@pytest.mark.parametrize("period", [3, 5, 9])
def test_a_median_is_not_fooled_by_periodic_rows(period):
    from svm_qp.base.arrays import median

    values = np.where(np.arange(period * 2560) % period == 0, 1e9, 1.0)
    assert median(values) == 1


def test_a_hard_tube_around_a_sentinel_overflows_nothing():
    with pytest.raises((sq.NotConvergedError, sq.InfeasibleError)):
        sq.SVR(C=np.inf, gamma=1e-3).fit(X[:300, :1], np.r_[1e30, Y[1:300]])


def test_one_class_beside_a_huge_column_keeps_its_outliers():
    rows = (X + 3) * [1e11, 1, 1, 1]
    model = sq.OneClassSVM(kernel="linear", nu=0.3).fit(rows)
    assert 0.29 <= np.mean(model.predict(rows) == -1) <= 0.3
