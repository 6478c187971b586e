"""Changes to the input whose effect on the answer is known exactly."""

import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import ortho_group

import svm_qp as sq


@st.composite
def data(draw):
    """Rows on a binary grid, so that shifts are exact and ties and copies are common."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, d, grid = draw(st.integers(4, 40)), draw(st.integers(2, 8)), draw(st.sampled_from([1, 64]))
    X = np.round(rng.normal(size=(n, d)) * grid) / grid
    y = np.where(X[:, 0] + rng.normal(size=n) > 0, 1, -1)
    y[:2] = 1, -1
    return X, y, rng


kernels = st.sampled_from([sq.Linear(), sq.RBF(gamma=0.5)])
costs = st.integers(-26, 14).map(lambda power: 2.0**power)


def solve(X, y, kernel, C, **more):
    return sq.KernelDual(X, y, kernel=kernel, C=C, **more).solve()


def assert_same(s, f, objective):
    assert s.objective == approx(objective, rel=1e-7, abs=0)
    assert s.decision_values == approx(f, abs=1e-6)


@given(data(), kernels, costs)
def test_row_order(data, kernel, C):
    X, y, rng = data
    s, order = solve(X, y, kernel, C), rng.permutation(len(y))
    assert_same(solve(X[order], y[order], kernel, C), s.decision_values[order], s.objective)


@given(data(), kernels, costs)
def test_label_swap(data, kernel, C):
    X, y, _ = data
    s = solve(X, y, kernel, C)
    assert_same(solve(X, -y, kernel, C), -s.decision_values, s.objective)


@given(data(), kernels, costs, st.booleans())
def test_shift_by_1e8_in_training_and_in_prediction(data, kernel, C, sparse):
    X, y, _ = data
    s, far = solve(X, y, kernel, C), X + 1e8
    if sparse:
        far = sp.hstack([sp.csr_array(far), sp.csr_array((len(y), 100))])
    moved = solve(far, y, kernel, C)
    assert_same(moved, s.decision_values, s.objective)
    assert moved.decision_function(far) == approx(s.decision_values, abs=1e-6)


@given(data(), kernels, costs)
def test_rotation(data, kernel, C):
    X, y, rng = data
    s, R = solve(X, y, kernel, C), ortho_group.rvs(X.shape[1], random_state=rng)
    assert_same(solve(X @ R, y, kernel, C), s.decision_values, s.objective)


@given(data(), st.integers(-26, 33), st.integers(-20, 20))
def test_scale_trades_against_c(data, power, exponent):
    (X, y, _), C, k = data, 2.0**power, 2.0**exponent
    s = solve(X, y, sq.Linear(), C)
    assert_same(solve(k * X, y, sq.Linear(), C / k**2), s.decision_values, s.objective / k**2)


@given(data(), kernels, costs)
def test_weights_are_repeats_and_zero_is_absence(data, kernel, C):
    X, y, rng = data
    counts = np.append([1, 2], rng.integers(4, size=len(y) - 2))
    s, rows = solve(X, y, kernel, C, sample_weight=counts), np.repeat(np.arange(len(y)), counts)
    assert_same(solve(X[rows], y[rows], kernel, C), s.decision_values[rows], s.objective)
    assert counts[s.support].all()


@given(data(), costs, st.sampled_from(["auto", "smo", "coordinate", "cvxopt", "cvxpy"]))
def test_primal_against_dual(data, C, backend):
    X, y, _ = data
    primal = sq.SoftMarginPrimal(X, y, C=C)
    s, dual = primal.solve(backend), primal.dual().solve()
    assert_same(dual, s.decision_values, s.objective)
    hinge = np.maximum(0, 1 - y * (X @ s.w + s.b))
    assert s.w @ s.w / 2 + C * hinge.sum() == approx(dual.objective, rel=1e-7, abs=0)


@given(data(), st.integers(0, 10**6))
def test_a_hard_margin_is_solved_or_disproved_at_any_mix_of_scales(data, seed):
    X, y, _ = data
    scales = 2.0 ** np.random.default_rng(seed).integers(-20, 21, X.shape[1])
    try:
        s = sq.HardMarginPrimal(X * scales, y).solve()
    except sq.NotSeparableError as error:
        assert (error.witness.weights * y) @ X == approx(0 * scales, abs=1e-13)
        assert np.bincount(y > 0, error.witness.weights) == approx([1, 1])
    else:
        assert (y * (X * scales @ s.w + s.b)).min() == approx(1)
