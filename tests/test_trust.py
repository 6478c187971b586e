"""What stands between a passing point and the user: the data, the digits, read-only arrays."""

import copy
from contextlib import suppress

import numpy as np
import pytest
import scipy.sparse as sp
from pytest import approx
from sklearn.datasets import make_classification

import svm_qp as sq
from svm_qp.backends.reduction import Reduction
from svm_qp.backends.sensitivity import estimated_errors
from svm_qp.qp import Checker, Point


def rolled(points):
    return points.take(np.roll(np.arange(len(points)), 1))


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize("kind", [sq.SoftMarginPrimal, sq.WolfeDual, sq.KernelDual, sq.SVRDual])
def test_a_qp_declared_on_the_wrong_rows_is_caught(kind, n):
    class Rolled(kind):
        def _declare(self, points):
            return super()._declare(rolled(points))

    with pytest.raises(sq.NotConvergedError, match="rows of X"):
        Rolled(*make_classification(n, 4, random_state=0)).solve(tol=1e-3)


def test_a_qp_declared_under_the_wrong_kernel_is_caught(moons):
    class Wider(sq.KernelDual):
        def _declare(self, points):
            return super()._declare(sq.RBF(gamma=0.999).embed(self.X))

    with pytest.raises(sq.NotConvergedError, match="rows of X"):
        Wider(*moons, kernel=sq.RBF(gamma=1)).solve()


@pytest.mark.parametrize("first_target", [0, 1e9])
@pytest.mark.parametrize(("caps", "C"), [(2, 1), (1, np.inf)])
def test_a_qp_declared_with_the_wrong_loss_is_caught(moons, first_target, caps, C):
    class Careless(sq.SVRDual):
        def _declare(self, points):
            qp = super()._declare(points)
            ub = np.r_[1, np.full(qp.n - 1, caps)]
            return sq.QP(qp.P, qp.q, A=qp.A, b=qp.b, lb=0, ub=ub, margin_unit=qp.margin_unit)

    with pytest.raises(sq.NotConvergedError, match="loss on the data"):
        Careless(moons[0], np.r_[first_target, moons[1][1:]], C=C).solve()


def arrays_within(thing, seen):
    """Every array that public attributes lead to."""
    if isinstance(thing, np.ndarray):
        yield thing
    elif sp.issparse(thing):
        yield thing.data
    elif id(thing) not in seen and type(thing).__module__.startswith("svm_qp"):
        seen[id(thing)] = thing
        for name in dir(thing):
            if not name.startswith("_"):
                with suppress(AttributeError):
                    yield from arrays_within(getattr(thing, name), seen)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "pose",
    [
        sq.SoftMarginPrimal,
        sq.WolfeDual,
        sq.KernelDual,
        sq.NuSVRDual,
        lambda X, y: sq.KernelDual(X @ X.T, y, kernel=sq.Precomputed()),
        lambda X, y: sq.KernelDual(X, y).subject_to(c=sq.ScoreConstraint(X[:2], [1, -1], lower=1)),
    ],
)
def test_a_backend_can_write_into_nothing_that_the_checker_reads(pose, storage):
    X, y = make_classification(40, 20, random_state=0)
    problem = pose(storage(np.where(X > 1, X, 0)), y)
    expected = problem.solve()
    right = copy.deepcopy(expected.kkt.point)

    class Scribbler:
        def solve(self, qp, run):
            report = run.checker(copy.deepcopy(right))
            given = [qp.P.diagonal(), qp.A.explicit(), run.checker.product(right.x), report, run]
            for array in [a for each in given for a in arrays_within(each, {})]:
                if array.flags.writeable:
                    array[...] = 0
            return right

    s = problem.solve(Scribbler(), polish=False)
    assert s.objective == approx(expected.objective, rel=1e-12)
    assert s.decision_values == approx(expected.decision_values)


def test_a_backend_cannot_change_the_tolerance_or_an_operator(moons):
    class Lax:
        def solve(self, qp, run):
            for owner, name in (run.checker, "tol"), (qp, "q"), (qp.P, "signs"):
                with pytest.raises(AttributeError):
                    setattr(owner, name, 1)
            return sq.Point(np.zeros(qp.n))

    with pytest.raises(sq.NotConvergedError):
        sq.KernelDual(*moons).solve(Lax())


def test_an_objective_that_the_kernel_s_rounding_moves_gets_more_digits_or_is_refused():
    problem = sq.KernelDual([[0], [3e-6]], [0, 1], kernel=sq.RBF(gamma=1), C=np.inf)
    s = problem.solve()
    assert s.stats.stages[-1] == "exact"
    assert s.objective == approx(1 / -np.expm1(-9e-12), rel=1e-12)
    with pytest.raises(sq.NotConvergedError, match="optimal objective"):
        problem.solve(polish=False)


def test_an_intercept_that_rounding_moves_gets_more_digits_or_is_refused(monkeypatch):
    x = np.linspace(-1, 1, 10)[:, None]
    problem = sq.SVRDual(x, np.sin(2 * x[:, 0]), kernel=sq.RBF(gamma=0.3), C=1e8, epsilon=0)
    s = problem.solve()
    assert s.stats.stages[-1] == "exact"
    assert abs(s.b) < 1e-7  # by symmetry, but for the rounding in the data
    monkeypatch.setattr("svm_qp.backends.source.MAX_EXACT", 0)
    with pytest.raises(sq.NotConvergedError, match="optimal b"):
        problem.solve()


@pytest.mark.parametrize(("stray", "play"), [(0, 0), (1e-12, 2 * 0.8)])
def test_a_multiplier_lost_in_the_sums_does_not_pin_b(stray, play):
    """With both α at C, w = 0.2 and any |b| ≤ 0.8 is optimal. A stray error frees one of them."""
    qp = sq.WolfeDual([[-1], [1]], [-1, 1], C=0.1).qp
    checker = Checker(qp, 1e-8)
    report = checker(Point(np.array([0.1, 0.1 - stray]), y=np.array([0.8])))
    assert report.ok
    assert estimated_errors(Reduction(checker), report, precise=True).b == approx(play, abs=1e-9)


@pytest.mark.parametrize("backend", ["cvxopt", "cvxpy"])
def test_an_offset_in_the_targets_leaves_an_interior_point_s_objective_alone(backend):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 3)), rng.integers(-64, 64, 30) / 64
    near, far = (
        sq.SVRDual(X, y + offset, kernel=sq.RBF(gamma=1), C=2e6, epsilon=0) for offset in (0, 1e6)
    )
    assert far.solve(backend).objective == approx(near.solve().objective, rel=1e-7)


def test_a_w_that_moves_no_score_is_still_right():
    """The classes differ by one sliver, so with every α at its cap, w = C · sliver."""
    X = np.array([[0.1, 0.2, 0.3, 0.7, 0.1, 0.2, 0.3 + 1e-15, 0.7]]).T
    s = sq.SoftMarginPrimal(X, [0, 0, 0, 0, 1, 1, 1, 1], C=0.001).solve()
    assert s.w == approx([0.001 * (X[6, 0] - X[2, 0])], rel=1e-12, abs=0)


def test_an_ordinary_solve_needs_no_exact_arithmetic(moons):
    for problem in sq.KernelDual(*moons, C=1e3), sq.WolfeDual(*moons), sq.NuSVRDual(*moons):
        assert "exact" not in problem.solve().stats.stages


def test_exact_arithmetic_stands_in_for_auto_but_for_no_named_backend():
    qp = sq.QP([[2, 1], [1, 2]], [-1, 1], G=[[1, 1]], h=[0.1], lb=-1e18, ub=1e18)
    s = qp.solve()
    assert (s.x, s.stats.stages[-1]) == (approx([1, -1]), "exact")
    with pytest.raises(sq.NotConvergedError):
        qp.solve("cvxpy")


def test_a_qp_declared_without_its_caps_is_caught():
    class Uncapped(sq.KernelDual):
        def _declare(self, points):
            return super()._declare(points).with_upper_bounds([np.inf, np.inf])

    with pytest.raises(sq.NotConvergedError, match="price"):
        Uncapped([[0], [1]], [0, 1], kernel="linear").solve()


def test_a_hard_margin_declared_too_narrow_is_caught():
    class Narrow(sq.KernelDual):
        def _declare(self, points):
            qp = super()._declare(points)
            return sq.QP(qp.P, qp.q / 2, A=qp.A, b=qp.b, lb=0, margin_unit=qp.margin_unit)

    with pytest.raises(sq.NotConvergedError, match="loss on the data"):
        Narrow([[0], [1]], [0, 1], C=np.inf).solve()


def test_the_rounding_in_a_feature_map_of_our_own_is_stated():
    kernel = sq.Polynomial(degree=1, gamma=0.3)
    s = sq.KernelDual(np.array([[1.0], [3], [5]]) + 1e10, [0, 1, 1], kernel=kernel, C=10).solve()
    assert 1e-7 < s.kkt.floor < 1e-4


def test_scores_that_float64_cannot_hold_are_refused_even_from_an_exact_optimum(moons):
    """A heavy row holds α and α* near 1e11, so their difference keeps five digits."""
    weights = np.r_[1e4, np.ones(19)]
    problem = sq.NuSVRDual(moons[0][:20], moons[0][:20, 0], C=1e8, nu=0.25, sample_weight=weights)
    with pytest.raises(sq.NotConvergedError, match="the scores"):
        problem.solve()
