"""The duality gap, closing."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from svm_qp.base.arrays import as_count
from svm_qp.base.errors import NotConvergedError
from svm_qp.formulations import KernelDual, Solution
from svm_qp.formulations.classification import CSVC
from svm_qp.plots import canvas


def gap(
    formulation: CSVC,
    backend: Any = "auto",
    *,
    steps: int = 12,
    ax: Axes | None = None,
    legend: bool = True,
) -> Axes:
    """Primal and dual values on the way to the optimum, which always lies between them.

    The problem is solved once, then up to `steps` more times with a growing `max_iter`. Each
    unfinished point is made feasible before it is valued, so both curves are true bounds. A hard
    margin has no primal value until f separates the classes.
    """
    if not isinstance(formulation, CSVC) or formulation.constraints:
        raise ValueError("gap takes a hard- or soft-margin formulation with no extra constraints.")
    steps, dual = as_count(steps, "steps"), formulation._as(KernelDual)
    if not dual.qp.convex:
        raise ValueError("The kernel is not known to be positive semidefinite, so no bound holds.")
    final = formulation.solve(backend, progress=False)
    last = max(final.stats.iterations, 1)
    values = {last: (final.objective, final.objective)}
    for limit in np.unique(np.geomspace(1, last, steps + 1).round().astype(int))[:-1].tolist():
        try:
            point = formulation.solve(backend, max_iter=limit, polish=False, progress=False)
        except NotConvergedError as error:
            point = error.solution
        values[limit] = _upper(point), _lower(point, dual)

    ax, limits = canvas.axes(ax), sorted(values)
    upper, lower = np.array([values[limit] for limit in limits]).T
    ax.plot(limits, upper, "v-", color=canvas.ORANGE, label="primal value")
    ax.plot(limits, lower, "^-", color=canvas.BLUE, label="dual value")
    ax.axhline(final.objective, color=canvas.ink(), linestyle=":", linewidth=1, label="optimum")
    ax.set_xscale("log" if last > 40 else "linear")
    if np.nanmax(upper) > 5 * final.objective:
        ax.set_yscale("log", nonpositive="mask")
    title = f"{formulation.title} on {final.stats.backend}: optimum {final.objective:.7g}"
    return canvas.finish(ax, title, "iterations allowed", "objective", legend)


def _upper(point: Solution) -> float:
    """½‖w‖² + the hinge loss; for a hard margin, ½‖w‖² once f is stretched to clear it."""
    problem: Any = point.formulation
    margins, half = problem.signs * point.decision_values, point.w_norm**2 / 2
    if np.isfinite(problem.C):
        return float(half + problem.caps @ np.maximum(1 - margins, 0))
    least = margins[problem.caps > 0].min()
    return float(half / least**2) if least > 0 else np.nan


def _lower(point: Solution, dual: KernelDual) -> float:
    """The dual objective, once α is in its box and the heavier class has shrunk to Σαᵢyᵢ = 0."""
    alpha, positive = np.clip(point.alpha, 0, dual.caps), (dual.signs > 0).astype(np.intp)
    totals = np.bincount(positive, alpha)
    if not totals.all():
        return 0.0
    # α = 0 is feasible too, and beats an early point whose value would flatten the plot.
    return max(-dual.qp.objective(alpha * (totals.min() / totals)[positive]), 0.0)
