"""The KKT conditions as one picture."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from svm_qp.backends import QPSolution, Stats
from svm_qp.base.arrays import TINY, Array
from svm_qp.base.errors import NotConvergedError
from svm_qp.formulations import Formulation, Solution
from svm_qp.formulations.classification import Classification
from svm_qp.formulations.regression import Regression
from svm_qp.plots import canvas


def kkt(
    source: Solution | NotConvergedError | Formulation,
    *,
    ax: Axes | None = None,
    legend: bool = True,
    **numbers: Any,
) -> Axes:
    """αᵢ/Cᵢ against yᵢf(xᵢ), in any dimension. At an optimum every row lies on one step.

    source: a solution; a `NotConvergedError`, for its best point; or a formulation, with
        `numbers` for its `check`: `alpha`, `w`, `b` and `tol`.

    Rows that miss the step by more than the tolerance are marked. The title has the whole verdict,
    since a sum such as Σαᵢyᵢ = 0 can fail with every row in place. A hard margin shows α itself.
    """
    solution = _solution(source, numbers)
    problem: Any = solution.formulation
    ax, report, counted = canvas.axes(ax), solution.kkt, problem.sample_weight > 0
    shortfall, caps, _ = problem._loss(solution.decision_values, solution.b, solution.rho or 0.0)
    edge, across, up = _wording(solution)
    tol, alpha = max(report.tol, report.floor), solution.alpha
    unit = problem._view.margin(solution._y)
    if isinstance(problem, Regression):  # α − α* must have the sign of the residual
        residual = problem.y - solution.decision_values
        alpha = np.where(np.abs(residual) > tol * unit, alpha * np.sign(residual), np.abs(alpha))
    wrong = counted & (_miss(alpha, caps, shortfall / unit) > tol) & (not report.ok)

    hard = np.isinf(caps).any()
    points = np.column_stack([edge - shortfall, alpha / np.where(hard | ~counted, 1, caps)])
    shown = canvas.thin(
        ax, counted, np.flatnonzero(wrong) if wrong.any() else solution.free_support
    )
    canvas.draw_rows(ax, problem, points, shown)
    canvas.outline(
        ax, points[wrong & shown], 3.5 * canvas.dot_size(ax, shown), "D",
        f"violators ({wrong.sum():,})", edgecolors=canvas.RED,
    )  # fmt: skip
    left, right = np.min(points[shown, 0], initial=edge), np.max(points[shown, 0], initial=edge)
    pad = 0.05 * (right - left if right - left > 1e-6 * unit else 10 * unit)
    top = 1.1 * points[shown, 1].max() or 1.0 if hard else 1.0
    step = np.array([(left - pad, top), (edge, top), (edge, 0), (right + pad, 0)])[int(hard) :]
    ax.plot(*step.T, color=canvas.ink(), linewidth=1, label="allowed by KKT")
    ax.set_xlim(left - pad, right + pad)
    failures = ", ".join(finding.condition for finding in report.failures)
    title = "The KKT conditions hold" if report.ok else textwrap.fill(f"Fails: {failures}", 46)
    return canvas.finish(ax, title, across, "α" if hard else up, legend)


def _solution(source: Any, numbers: dict[str, Any]) -> Solution:
    if isinstance(source, Formulation):
        report, stats = source.check(**numbers), Stats("", "", "", (), 0, False, 0.0, 0.0)
        return Solution(source, QPSolution(source._view.qp, report, stats, report.point, False))
    solution = source.solution if isinstance(source, NotConvergedError) else source
    if not isinstance(solution, Solution):
        raise ValueError(
            "kkt takes an SVM's solution, its NotConvergedError, or a formulation with alpha= or "
            f"w=; not {type(solution).__name__}."
        )
    if numbers:
        raise ValueError(f"{next(iter(numbers))}= goes with a formulation, not with a solution.")
    return solution


def _wording(solution: Solution) -> tuple[float, str, str]:
    """Where the step falls, and the names of the two axes."""
    problem = solution.formulation
    if isinstance(problem, Regression):
        return 0.0, "ε − |y − f(x)|", "|α − α*| / C"
    share = "α / C" if hasattr(problem, "C") else "α / weight"
    if isinstance(problem, Classification):
        return 1.0 if solution.rho is None else solution.rho, "y f(x)", share
    return 0.0, "f(x)", share


def _miss(alpha: Array, caps: Array, shortfall: Array) -> Array:
    """Each row's distance from the step, with α relative to its cap or the largest α."""
    size = np.minimum(np.abs(alpha).max(), caps) + TINY**0.5
    above, below = alpha / size, (caps - alpha) / size
    return np.max(
        [-above, -below, np.minimum(above, -shortfall), np.minimum(below, shortfall)], axis=0
    )
