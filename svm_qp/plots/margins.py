"""A solution drawn over its data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from svm_qp.base.arrays import Array, dense
from svm_qp.formulations import OneClassDual, Solution
from svm_qp.formulations.regression import Regression
from svm_qp.kernels import Precomputed
from svm_qp.plots import canvas

GRID_WORK = 150_000_000  # kernel values spent on the contours: about a second


def boundary(solution: Solution, *, ax: Axes | None = None, legend: bool = True) -> Axes:
    """The boundary f = 0, the margins, the free and bounded support vectors, and the slack.

    It takes two features, or one for a regression, whose tube is drawn. Slack is a line from a row
    to its margin; where the margin curves, it is the size of the row's square.
    """
    if not isinstance(solution, Solution):
        raise ValueError(f"boundary takes what solve() returns, not {type(solution).__name__}.")
    problem: Any = solution.formulation
    regression = isinstance(problem, Regression)
    if isinstance(problem.kernel, Precomputed):
        raise ValueError("A precomputed kernel has no features to draw. Use plots.kkt.")
    if (width := problem.X.shape[1]) != 2 - regression:
        needs = "one feature for a regression" if regression else "two features"
        raise ValueError(f"boundary needs {needs}, but X has {width}. plots.kkt takes any number.")
    ax, X, counted = canvas.axes(ax), dense(problem.X), problem.sample_weight > 0
    points = np.column_stack([X, problem.y]) if regression else X
    shown = canvas.thin(ax, counted, solution.free_support)
    canvas.draw_rows(ax, problem, points, shown)
    feet = (_tube if regression else _contours)(ax, solution, points, counted)

    free, bounded = solution.free_support, solution.bounded_support
    labels = f"free support ({len(free):,})", f"bounded support ({len(bounded):,})"
    free, bounded, size = free[shown[free]], bounded[shown[bounded]], canvas.dot_size(ax, shown)
    canvas.outline(ax, points[free], 3.5 * size + 30, "o", labels[0], linewidths=1.3, zorder=5)
    short, style = shown & (solution.slack > 0), {"linewidths": min(0.6, size / 25), "alpha": 0.7}
    if feet is None and short.any():
        sizes = size * (1.6 + 4 * solution.slack[bounded] / solution.slack.max())
        canvas.outline(ax, points[bounded], sizes, "s", labels[1] + ",\nsized by slack", **style)
    else:
        canvas.outline(ax, points[bounded], 2.4 * size, "s", labels[1], **style)
    if feet is not None and short.any():
        lines: Any = np.stack([points[short], feet[short]], axis=1)
        slack = LineCollection(lines, colors=canvas.RED, linewidths=size / 25, label="slack")
        ax.add_collection(slack, autolim=False)
    title = problem.title + ("" if solution.kkt.ok else ": NOT verified")
    vertical = "y" if regression else canvas.column_name(problem, 1)
    return canvas.finish(ax, title, canvas.column_name(problem, 0), vertical, legend)


def _contours(ax: Axes, solution: Solution, X: Array, counted: Array) -> Array | None:
    """Draw the levels of f. If they are straight, return each row's nearest point on its margin."""
    problem: Any = solution.formulation
    straight = solution.w is not None and problem._space.feature_map is None
    low, high = X[counted].min(axis=0), X[counted].max(axis=0)
    spans = np.where(high > low, high - low, (high - low).max() or 1.0)
    if spans.max() < 5 * spans.min():  # true angles, unless the columns' units differ
        ax.set_aspect("equal")
        spans = np.maximum(spans, 0.7 * spans.max())
    low, high = (low + high) / 2 - 0.6 * spans, (low + high) / 2 + 0.6 * spans
    terms = 1 if solution.w is not None else len(solution.support) + 1
    side = int(np.clip(np.sqrt(GRID_WORK / terms), 50, 200))
    u, v = np.meshgrid(*np.linspace(low, high, side).T)
    f = solution.decision_function(np.column_stack([u.ravel(), v.ravel()])).reshape(u.shape)

    one_class = isinstance(problem, OneClassDual)
    edge, reach = 0.0 if one_class else problem._half_width(solution), np.abs(f).max() + 1
    sides = ["grey", canvas.BLUE] if one_class else [canvas.BLUE, canvas.ORANGE]
    ax.contourf(u, v, f, [-reach, 0, reach], colors=sides, alpha=0.1)
    margins = {"margin": ([-edge, edge], "dashed", 0.9)} if edge else {}
    for label, (levels, dashes, width) in ({"boundary": ([0.0], "solid", 1.6)} | margins).items():
        if levels := [level for level in levels if f.min() < level < f.max()]:
            colour = canvas.ink()
            ax.contour(u, v, f, levels, colors=[colour], linestyles=dashes, linewidths=width)
            ax.plot([], [], color=colour, linestyle=dashes, linewidth=width, label=label)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    if not straight or not solution.w_norm:
        return None
    steps = getattr(problem, "signs", 1.0) * solution.slack / solution.w_norm**2
    return X + np.outer(steps, np.asarray(solution.w))


def _tube(ax: Axes, solution: Solution, points: Array, counted: Array) -> Array:
    """Draw f ± ε. Return the point of the tube above or below each row."""
    x, y = points.T
    along = np.linspace(x[counted].min(), x[counted].max(), 400)
    f, half = solution.decision_function(along[:, None]), solution.formulation._half_width(solution)
    ax.plot(along, f, color=canvas.ink(), linewidth=1.6, label="f(x)", zorder=4)
    ax.fill_between(along, f - half, f + half, color=canvas.BLUE, alpha=0.2, lw=0, label="f(x) ± ε")
    return np.column_stack([x, y - np.sign(y - solution.decision_values) * solution.slack])
