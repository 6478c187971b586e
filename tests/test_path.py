"""The path in C and leave-one-out, against fresh solves."""

import numpy as np
import pytest
from pytest import approx
from sklearn import svm

import svm_qp as sq


def awkward(kind):
    rng = np.random.default_rng(len(kind))
    X = rng.normal(size=(40, 2))
    y, weights = np.where(X[:, 0] + 0.7 * rng.normal(size=40) > 0, 1, -1), None
    if kind == "ties":
        X = np.round(X)
    elif kind == "duplicates":
        X, y = np.tile(X[:20], (2, 1)), np.tile(y[:20], 2)
    elif kind == "low rank":
        X = np.column_stack([X, X @ [1, 1], np.ones(40)])
    elif kind == "empty margin":
        y = np.resize([1, -1], 40)
        X += y[:, None] / 2
    elif kind == "weights":
        weights = rng.choice([0, 1, 2.5], 40)
    elif kind == "w is zero":
        X, y = np.vstack([X[:19], -X[:19], [[0, 0]] * 2]), np.repeat([-1, 1], [38, 2])
    return X, y, weights


KINDS = ["plain", "ties", "duplicates", "low rank", "empty margin", "weights", "w is zero"]


@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF(gamma=0.7)], ids=["linear", "rbf"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_path_is_the_solution_at_every_c(kind, kernel):
    X, y, weights = awkward(kind)
    path = sq.KernelDual(X, y, kernel=kernel, sample_weight=weights).path(C_min=1e-3, C_max=1e3)
    assert (np.diff(path.breakpoints) > 0).all()
    for C in [1e-3, 1e3, *path.breakpoints[:2], *10 ** np.random.default_rng(0).uniform(-3, 3, 12)]:
        fresh = sq.KernelDual(X, y, kernel=kernel, sample_weight=weights, C=C)
        assert fresh.check(alpha=path.alpha(C), tol=1e-6).ok  # the path itself, before any solve
        assert path.at(C).decision_values == approx(fresh.solve().decision_values, abs=1e-7)


def test_events_are_the_changes_in_the_margin_set(moons):
    path = sq.KernelDual(*moons).path(C_min=0.01, C_max=100)
    ends = np.array([0.01, *path.breakpoints, 100])
    sets = [
        set(sq.KernelDual(*moons, C=C).solve().free_support) for C in (ends[:-1] + ends[1:]) / 2
    ]
    assert len(path.events) > 50
    for event, before, after in zip(path.events, sets, sets[1:], strict=False):
        assert (set(event.enter), set(event.leave)) == (after - before, before - after)


def test_where_the_soft_margin_becomes_hard(moons):
    two = sq.HardMarginPrimal([[0], [0.01]], [0, 1])
    assert two.path(C_max=1e5).hard_margin_C == approx(20_000)
    assert two.path(C_max=1e5).breakpoints == approx([20_000])
    assert two.path(C_max=1).hard_margin_C == approx(20_000)
    assert sq.WolfeDual(*moons).path().hard_margin_C is None
    with pytest.raises(ValueError, match="outside the path"):
        two.path().at(1e4)


@pytest.mark.parametrize("C", [0.003, 5])
@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF(gamma=0.7)], ids=["linear", "rbf"])
@pytest.mark.parametrize("kind", KINDS[:-1])
def test_leave_one_out_equals_refitting(kind, kernel, C):
    X, y, weights = awkward(kind)
    weights = np.ones(40) if weights is None else weights
    result = sq.KernelDual(X, y, kernel=kernel, C=C, sample_weight=weights).solve().leave_one_out()
    for i, rest in enumerate(~np.eye(40, dtype=bool)):
        refit = sq.KernelDual(
            X[rest], y[rest], kernel=kernel, C=C, sample_weight=weights[rest]
        ).solve()
        assert result.decision_values[i] == approx(refit.decision_function(X[[i]])[0], abs=1e-7)


def test_leave_one_out_errors_are_scikit_learns(moons):
    X, y = moons
    result = sq.KernelDual(X, y, kernel=sq.RBF(gamma=1), C=10).solve(tol=1e-3).leave_one_out()
    peer = svm.SVC(gamma=1, C=10, tol=1e-9)
    wrong = [
        i
        for i, rest in enumerate(~np.eye(80, dtype=bool))
        if peer.fit(X[rest], y[rest]).predict(X[[i]]) != y[i]
    ]
    assert list(result.errors) == wrong
    assert result.error_rate == len(wrong) / 80
    assert set(result.most_influential(5)) <= set(result.solution.support)
    alone = sq.HardMarginPrimal([[0], [1], [2]], [0, 1, 1]).solve().leave_one_out()
    assert alone.decision_values == approx([np.inf, 0, 3])
