"""Two tests of a solution on the user's own data, which catch a wrongly declared QP.

The checker proves that a point solves the QP. These show that the QP was the SVM: its scores are
those of the user's rows under the user's kernel, and its objective is the loss on those scores.
"""

from typing import TYPE_CHECKING

import numpy as np

from svm_qp.base.arrays import ROUNDING, Array
from svm_qp.kernels.rows import spread_rows
from svm_qp.qp import Block, Finding, KKTReport
from svm_qp.qp.judge import Measured, finding, measure, rounding_of_input
from svm_qp.qp.units import Unit, margin_units

if TYPE_CHECKING:
    from svm_qp.formulations.solution import Solution

SAMPLE = 24  # rows whose scores are recomputed, at the least
SAMPLE_WORK = 1e6  # and as many more as take this many multiply-adds
ROUTES = 4  # two routes to one number each have their rounding, and the data's own on top


def findings_on_data(solution: "Solution", kkt: KKTReport) -> list[Finding]:
    """The two tests, and the rounding in the features if we mapped the rows ourselves."""
    view, space = solution.formulation._view, solution.formulation._space
    alpha, y = solution._multipliers, solution._y
    units = margin_units(view, alpha, y, solution._square, kkt.tol)
    found = [_scores(solution, units.score, kkt.tol), _loss(solution, kkt, units.gap)]
    if not space.linear and (size := space.offset_size(solution._w)):
        floor = ROUNDING * size / view.margin(y)
        found.append(rounding_of_input("data", "the kernel's feature map", floor, kkt.tol))
    return found


def _scores(solution: "Solution", unit: float, tol: float) -> Finding:
    """f on a sample of the rows, from the points as the user stated them."""
    space, n = solution.formulation._space, len(solution.alpha)
    points = solution.formulation._stated_points
    w, coefficients = solution._w, solution._coefficients
    b = solution.b if space.linear else solution._y[0]
    used = np.flatnonzero(coefficients)
    cost = points.value_cost * (len(used) if w is None else 1)
    count = max(SAMPLE, int(SAMPLE_WORK / max(cost, 1)))
    rows = (
        np.arange(n)
        if count >= n
        else np.union1d(spread_rows(n, count), used[used < n][:: n // SAMPLE + 1])
    )
    sample = points.take(rows)
    if w is None:
        support, coefficients = points.take(used), coefficients[used]
        scores = sample.apply(support, coefficients)
        sizes = support.lengths @ np.abs(coefficients) * points.value_error
        terms = sample.lengths * sizes
    else:
        scores, terms = sample.scores(w), sample.scores_size(w)
    offset = space.offset_size(solution._w)
    miss = np.abs(scores + b - solution.decision_values[rows])
    terms = ROUTES * (terms + offset + abs(solution.b))
    return _finding("f(xᵢ) on the rows of X = its score in the QP", miss, terms, unit, tol, rows)


def _loss(solution: "Solution", kkt: KKTReport, unit: float) -> Finding:
    """½‖w‖² + Σ price · shortfall. Each row that counts may be off by the residual found."""
    formulation, f = solution.formulation, solution.decision_values
    shortfall, prices, constant = formulation._loss(f, solution.b, solution.rho or 0.0)
    view, y = formulation._view, solution._y
    terms = (
        view.vectors.lengths @ np.abs(solution._multipliers) * view.vectors.points.lengths[: len(f)]
    )
    if solution._w is not None:
        terms = view.vectors.points.scores_size(solution._w)[: len(f)]
    terms = terms + np.abs(y).sum() + np.abs(shortfall)
    give = 2 * kkt.residual * view.margin(y) + ROUTES * ROUNDING * terms
    hard = np.isinf(prices)
    counted = (shortfall > -give) & ~hard
    prices, losses = prices[counted], np.maximum(shortfall[counted], 0)
    value = solution._square / 2 + prices @ losses + constant
    miss = abs(value - solution.objective) - prices @ give[counted] - 2 * kkt.gap * unit
    miss = np.inf if (shortfall > give)[hard].any() else miss
    size = ROUTES * (np.abs(solution._coefficients[: len(f)]) @ terms + abs(constant))
    statement = "½‖w‖² + the loss on the data = objective"
    return _finding(statement, np.array([miss]), np.array([size]), unit, kkt.tol)


def _finding(
    statement: str, miss: Array, terms: Array, unit: float, tol: float, rows: Array | None = None
) -> Finding:
    block = Block("data", len(miss), rows, {"gap": statement})
    excess = measure(miss, terms, Unit(unit), max(tol, ROUNDING)).excess
    failing = np.where(excess <= max(tol, ROUNDING), 0.0, excess)  # a pass is no part of the gap
    found = finding("gap", block, Measured(failing, 0.0), tol)
    assert found is not None
    return found
