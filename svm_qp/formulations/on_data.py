"""Tests of a solution on the user's own data, which catch a wrongly declared QP.

The checker shows that a point solves the QP. These show that the QP was the SVM: its scores are
those of the user's rows under the user's kernel, its objective is the loss on those scores, and its
multipliers are within that loss's prices.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from svm_qp.base.arrays import ROUNDING, TINY, Array, spread_rows, take_rows
from svm_qp.kernels import Function, Precomputed
from svm_qp.qp import Finding, KKTReport
from svm_qp.qp.judge import rounding_of_input, worst_rows
from svm_qp.qp.report import GAP
from svm_qp.qp.units import margin_units

if TYPE_CHECKING:
    from svm_qp.formulations.solution import Solution

ALL_ROWS_WORK = 2e5  # multiply-adds, up to which every row's score is recomputed
SAMPLE = 12  # rows that are recomputed otherwise; and as many support vectors
TWO_ROUTES = 4 * ROUNDING  # each route to a number has its rounding, and centring adds its own


def findings_on_data(solution: "Solution", kkt: KKTReport) -> list[Finding]:
    """The three tests, and the rounding in the features if we mapped the rows ourselves."""
    view, space = solution.formulation._view, solution.formulation._space
    units = margin_units(view, solution._multipliers, solution._y, solution._square, kkt.tol)
    loss = solution.formulation._loss(solution.decision_values, solution.b, solution.rho or 0.0)
    found = [
        _scores(solution, units.score, kkt.tol),
        _objective(solution, loss, kkt, units.gap),
        _caps(solution, loss[0], units.total, kkt.tol),
    ]
    if not space.linear and (size := space.offset_size(solution._w)):
        floor = ROUNDING * size / view.margin(solution._y)
        found.append(rounding_of_input("data", "the kernel's feature map", floor, kkt.tol))
    return found


def _scores(solution: "Solution", unit: float, tol: float) -> Finding:
    """f on a sample of the rows, computed afresh from X and the kernel."""
    space, w = solution.formulation._space, solution._w
    support = np.flatnonzero(solution.coefficients != 0)
    row_cost = space.solved.value_cost * (len(support) + 1 if w is None else 1)
    rows = spread_rows(space.n, space.n if space.n * row_cost <= ALL_ROWS_WORK else SAMPLE)
    if len(rows) < space.n:
        rows = np.append(rows, support[spread_rows(len(support), SAMPLE)])
    if w is None:
        scores, terms = _through_the_kernel(solution, rows, support)
    else:
        # The user's own map may round otherwise on other rows, so it is not called again.
        X = take_rows(space.declared.data if space.linear else space.X, rows)
        features = X if space.linear else space.kernel.feature_map(X)
        scores, terms = features @ w, abs(features) @ np.abs(w) + space.offset_size(w)
    miss = np.abs(scores + solution.b - solution.decision_values[rows])
    miss -= TWO_ROUTES * (terms + abs(solution.b))
    return _finding("f(xᵢ) on the rows of X = its score in the QP", miss / unit, rows, tol)


def _through_the_kernel(solution: "Solution", rows: Array, support: Array) -> tuple[Array, Array]:
    """Σⱼ coefficientⱼ K(xᵢ, xⱼ) for these rows, with any constraints' terms; and their size."""
    formulation: Any = solution.formulation
    coefficients, space = solution._coefficients, formulation._space
    solved = formulation._view.vectors.points
    scores, value_error = np.zeros(len(rows)), solved.value_error
    if isinstance(space.kernel, Precomputed | Function):  # these hold the rows as they were given
        scores += space.declared.take(rows).apply(
            space.declared.take(support), coefficients[support]
        )
    elif len(support):
        points = space.kernel.embed(take_rows(space.X, support))
        sample = points.embed(take_rows(space.X, rows))
        scores += sample.apply(points, coefficients[support])
        value_error = max(value_error, points.value_error)
    if len(coefficients) > space.n:
        scores += formulation._rows.points.border[rows] @ coefficients[space.n :]
    return scores, value_error * solved.lengths[rows] * (solved.lengths @ np.abs(coefficients))


def _objective(
    solution: "Solution", loss: tuple[Array, Array, float], kkt: KKTReport, unit: float
) -> Finding:
    """½‖w‖² + Σ price · shortfall, which may miss the objective by what the checker found."""
    (shortfall, prices, constant), y = loss, solution._y
    view, n = solution.formulation._view, len(shortfall)
    points = view.vectors.points
    if solution._w is None:
        terms = points.lengths[:n] * (view.vectors.lengths @ np.abs(solution._multipliers))
    else:
        terms = points.scores_size(solution._w)[:n]
    rounding = TWO_ROUTES * (terms + np.abs(y).sum())
    allowance = rounding + 2 * kkt.residual * view.margin(y)  # twice, for both sides of a tube

    near = np.flatnonzero(shortfall > -allowance)
    shortfall, prices, allowance = np.maximum(shortfall[near], 0), prices[near], allowance[near]
    hard = np.isinf(prices)
    prices = np.where(hard, 0.0, prices)
    losses = prices @ shortfall
    explained = prices @ allowance + np.abs(solution.coefficients) @ rounding
    explained += TWO_ROUTES * (losses + abs(constant))
    miss = abs(solution._square / 2 + losses + constant - solution.objective) - explained
    miss = np.inf if (shortfall > allowance)[hard].any() else miss / unit - 2 * kkt.gap
    return _finding("½‖w‖² + the loss on the data = objective", np.array([miss]), None, kkt.tol)


def _caps(solution: "Solution", shortfall: Array, unit: float, tol: float) -> Finding:
    """No row pulls on f harder than its loss rises when f gives way. This bounds the dual side."""
    formulation, pulls = solution.formulation, solution.coefficients
    step, rows = formulation._view.margin(solution._y), np.flatnonzero(pulls != 0)
    given_way = solution.decision_values - np.copysign(step, pulls)
    after, prices, _ = formulation._loss(given_way, solution.b, solution.rho or 0.0)
    caps = prices[rows] * np.maximum(np.abs(after[rows] - shortfall[rows]) / step, 1)
    excess = np.abs(pulls[rows]) - caps * (1 + TWO_ROUTES)
    miss = excess / np.minimum(np.maximum(caps, unit), 1 / TINY)
    return _finding("αᵢ ≤ its price in the loss on the data", miss, rows, tol)


def _finding(statement: str, miss: Array, rows: Array | None, tol: float) -> Finding:
    """A test that passes has no residual, since it is no part of the gap."""
    failing = np.flatnonzero(~(miss <= tol))
    if not len(failing):
        return Finding(GAP, "data", statement)
    named = () if rows is None else tuple(dict.fromkeys(rows[worst_rows(miss, failing)].tolist()))
    return Finding(
        GAP, "data", statement, float(np.nan_to_num(miss.max(), nan=np.inf)), False, named
    )
