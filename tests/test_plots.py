"""What the plots draw, read back from their artists."""

import math
from functools import partial

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.path import Path
from numpy.testing import assert_allclose

import svm_qp as sq
from svm_qp import plots
from svm_qp.plots import canvas

FOUR = np.array([[-1.0], [0], [2], [4]]), [-1, -1, 1, 1]  # at C = 0.1, b is −0.6
XOR = np.array([[0.0, 0], [2, 2], [0, 2], [2, 0]]), [-1, -1, 1, 1]


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


@pytest.fixture(scope="module")
def subjects(moons):
    """Something for each plot to draw."""
    problem = sq.SoftMarginPrimal(*moons)
    return {
        "boundary": problem.solve(),
        "kkt": problem.solve(),
        "gap": problem,
        "path": problem.path(),
        "grid": sq.SVCCV(Cs=[0.1, 1, 10], gammas=[0.01, 1], cv=3).fit(*moons),
        "witness": refusal(*moons),
    }


def refusal(X, y):
    with pytest.raises(sq.NotSeparableError) as caught:
        sq.HardMarginPrimal(X, y).solve()
    return caught.value


def drawn(ax, label):
    (artist,) = (a for a in [*ax.collections, *ax.lines] if a.get_label().startswith(label))
    return artist


def points(ax, label):
    return np.asarray(drawn(ax, label).get_offsets())


def rows(ax):
    return np.vstack([c.get_offsets().data for c in ax.collections if c.get_gid() == "rows"])


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", plots.__all__)
def test_draws_on_the_given_axes_and_leaves_pyplot_alone(name, subjects, ax):
    before = plt.get_fignums()
    assert getattr(plots, name)(subjects[name], ax=ax) is ax
    assert ax.has_data() and ax.get_title() and ax.get_xlabel() and ax.get_ylabel()
    assert plt.get_fignums() == before
    ax.figure.draw_without_rendering()


@pytest.mark.parametrize("name", plots.__all__)
def test_refuses_the_wrong_subject_or_axes(name, subjects):
    with pytest.raises(ValueError, match=f"{name} takes"):
        getattr(plots, name)(np.eye(2))
    with pytest.raises(ValueError, match="ax must be one"):
        getattr(plots, name)(subjects[name], ax=Figure().subplots(1, 2))


def test_makes_a_figure_if_given_no_axes(subjects):
    matplotlib.use("agg")
    ax = plots.kkt(subjects["kkt"], legend=False)
    assert ax.figure is plt.gcf() and ax.get_legend() is None
    plt.close(ax.figure)


@pytest.mark.parametrize("kernel", [sq.Linear(), sq.RBF(gamma=2)], ids=repr)
def test_boundary_draws_the_levels_of_f_and_the_support(kernel, moons, ax):
    X, y = moons
    s = sq.KernelDual(X, y, kernel=kernel, C=3).solve()
    plots.boundary(s, ax=ax)
    assert_allclose(points(ax, "1 (y = +1)"), X[y == 1])
    assert_allclose(points(ax, "free"), X[s.free_support])
    assert_allclose(points(ax, "bounded"), X[s.bounded_support])
    contours = [c for c in ax.collections if isinstance(c, ContourSet) and not c.filled]
    curves = {k: p for c in contours for k, p in zip(c.levels, c.get_paths(), strict=True)}
    assert sorted(curves) == [-1, 0, 1]
    for level, curve in curves.items():
        assert_allclose(s.decision_function(curve.vertices), level, atol=0.01)


def test_slack_runs_from_each_short_row_straight_to_its_margin(subjects, moons, ax):
    s, (X, y) = subjects["boundary"], moons
    starts, ends = np.swapaxes(drawn(plots.boundary(s, ax=ax), "slack").get_segments(), 0, 1)
    short = s.slack > 0
    assert_allclose(starts, X[short])
    assert_allclose(s.decision_function(ends), 2 * y[short] - 1)
    assert_allclose(np.hypot(*(ends - starts).T), s.slack[short] / s.w_norm, atol=1e-12)


def test_regression_slack_ends_on_the_tube(ax):
    x = np.linspace(0, 6, 40)[:, None]
    y = np.sin(x[:, 0]) + np.random.default_rng(0).normal(scale=0.3, size=40)
    s = sq.SVRDual(x, y, kernel=sq.RBF(gamma=1), epsilon=0.2).solve()
    ends = np.array(drawn(plots.boundary(s, ax=ax), "slack").get_segments())[:, 1]
    assert_allclose(np.abs(ends[:, 1] - s.decision_function(ends[:, :1])), 0.2)


def test_boundary_points_to_kkt_when_it_has_no_plane_to_draw_on(overlap, moons):
    with pytest.raises(ValueError, match=r"X has 3\. plots\.kkt"):
        plots.boundary(sq.WolfeDual(*overlap).solve())
    with pytest.raises(ValueError, match="precomputed"):
        plots.boundary(
            sq.KernelDual(sq.RBF(gamma=1)(moons[0]), moons[1], kernel=sq.Precomputed()).solve()
        )


def test_rows_of_weight_zero_are_left_out(moons, ax):
    weights = np.arange(80) % 2
    plots.boundary(sq.WolfeDual(*moons, sample_weight=weights).solve(), ax=ax)
    assert sorted(rows(ax)[:, 0]) == sorted(moons[0][weights > 0, 0])


@pytest.mark.parametrize(
    "pose",
    [
        partial(sq.SoftMarginPrimal, C=5, sample_weight=np.arange(60) % 3),
        partial(sq.KernelDual, kernel=sq.RBF(gamma=1), C=math.inf),
        sq.NuSVCDual,
        sq.SVRPrimal,
        sq.NuSVRDual,
        lambda X, y: sq.OneClassDual(X),
    ],
    ids=["weighted", "hard", "nu", "svr", "nu-svr", "one-class"],
)
def test_every_row_of_an_optimum_lies_on_the_step(pose, overlap, ax):
    plots.kkt(pose(*overlap).solve(), ax=ax)
    edge = drawn(ax, "allowed").get_xdata()[-2]
    across, up = rows(ax).T
    assert np.all(up >= 0)
    assert_allclose(up[across > edge + 1e-6], 0)
    assert_allclose(up[across < edge - 1e-6], 1)
    assert ax.get_title() == "The KKT conditions hold"
    assert not any("violators" in entry for entry in legend(ax))


def test_a_wrong_intercept_marks_the_free_rows(ax):
    dual = sq.WolfeDual(*FOUR, C=0.1)
    plots.kkt(dual, alpha=dual.solve().alpha, b=-0.5, ax=ax)
    assert_allclose(points(ax, "violators (2)")[:, 0], [0.9, 1.1])
    assert "complementary slackness" in ax.get_title().replace("\n", " ")


def test_an_unfinished_point_is_not_passed_off_as_optimal(moons, ax):
    with pytest.raises(sq.NotConvergedError) as caught:
        sq.WolfeDual(*moons).solve("smo", max_iter=2, polish=False)
    assert len(points(plots.kkt(caught.value, ax=ax), "violators")) > 0
    assert "NOT verified" in plots.boundary(caught.value.solution, ax=ax).get_title()


@pytest.mark.parametrize("C", [1, math.inf])
@pytest.mark.parametrize("backend", ["smo", "cvxopt"])
def test_the_gap_brackets_the_optimum_and_closes(backend, C, overlap, ax):
    dual = sq.KernelDual(*overlap, kernel=sq.RBF(gamma=1), C=C)
    plots.gap(dual, backend, steps=5, ax=ax)
    best = dual.solve().objective
    upper, lower = drawn(ax, "primal").get_ydata(), drawn(ax, "dual").get_ydata()
    assert np.nanmin(upper) >= best * (1 - 1e-8) and lower.max() <= best * (1 + 1e-8)
    assert lower[0] < 0.999 * best
    assert_allclose([upper[-1], lower[-1]], best)


def test_the_gap_is_refused_where_it_bounds_nothing(moons):
    with pytest.raises(ValueError, match="positive semidefinite"):
        plots.gap(sq.KernelDual(*moons, kernel=sq.Sigmoid(gamma=2, coef0=2)))


def test_the_path_levels_off_at_the_hard_margin(ax):
    plots.path(sq.WolfeDual([[1], [3], [5]], [-1, 1, 1]).path(C_min=0.01, C_max=10), ax=ax)
    Cs, alphas = drawn(ax, "y = −1").get_segments()[0].T
    assert_allclose(alphas, np.minimum(Cs, 0.5))
    assert_allclose(drawn(ax, "hard from").get_xdata(), 0.5)


def test_the_grid_puts_each_score_at_its_own_ticks(subjects, ax):
    search = subjects["grid"]
    image = plots.grid(search, ax=ax).images[0].get_array()
    Cs, gammas = ([float(t.get_text()) for t in a.get_ticklabels()] for a in (ax.xaxis, ax.yaxis))
    results = search.cv_results_
    for at, score in zip(results["params"], results["mean_test_score"], strict=True):
        assert image[gammas.index(at["gamma"]), Cs.index(at["C"])] == score
    assert_allclose(ax.patches[0].get_center(), [Cs.index(search.C_), gammas.index(search.gamma_)])


def test_the_witness_of_xor_is_where_the_diagonals_cross(ax):
    assert_allclose(points(plots.witness(refusal(*XOR), ax=ax), "common point"), [[1, 1]])
    assert_allclose(points(ax, "rows with weight"), XOR[0])


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_projected_witness_stays_in_both_hulls(form, overlap, ax):
    plots.witness(refusal(form(overlap[0]), overlap[1]).witness, ax=ax)
    assert "projected from 3 features" in ax.get_title()
    (common,) = points(ax, "common point")
    assert [Path(hull.get_xy()).contains_point(common) for hull in ax.patches] == [True, True]


def test_labels_are_text_and_not_mathematics(moons, ax):
    broken = r"$\frac$"  # mathtext would raise on drawing it
    X = pd.DataFrame(moons[0], columns=[broken, "long" * 50])
    plots.boundary(sq.WolfeDual(X, np.array([broken, "_hidden"])[moons[1]]).solve(), ax=ax)
    ax.figure.draw_without_rendering()
    assert legend(ax)[:2] == [f"{broken} (y = −1)", "_hidden (y = +1)"]
    assert (ax.get_xlabel(), len(ax.get_ylabel())) == (broken, canvas.MAX_LABEL)


@pytest.mark.parametrize("plot", [plots.boundary, plots.kkt])
def test_many_rows_are_thinned_and_the_plot_says_so(plot, ax):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 2))
    s = sq.WolfeDual(X, X[:, 0] + rng.normal(size=len(X)) > 0).solve()
    shown = len(rows(plot(s, ax=ax)))
    assert shown <= 1.1 * canvas.MAX_SHOWN
    assert [text.get_text() for text in ax.texts] == [f"{shown:,} of 100,000 rows"]
