"""Two tests of a solution on the user's own data, which catch a wrongly declared QP.

The checker shows that a point solves the QP. These show that the QP was the SVM: its scores are
those of the user's rows under the user's kernel, and its objective is the loss on those scores.
"""

from typing import TYPE_CHECKING

import numpy as np

from svm_qp.base.arrays import ROUNDING, Array
from svm_qp.kernels.rows import spread_rows
from svm_qp.qp import Finding, KKTReport
from svm_qp.qp.judge import rounding_of_input, worst_rows
from svm_qp.qp.report import GAP
from svm_qp.qp.units import margin_units

if TYPE_CHECKING:
    from svm_qp.formulations.solution import Solution

SAMPLE = 16  # rows whose scores are recomputed, at the least; and as many support vectors
SAMPLE_WORK = 5e5  # more rows are, up to this many multiply-adds
TWO_ROUTES = 4 * ROUNDING  # each route to a number has its rounding, and centring adds its own


def findings_on_data(solution: "Solution", kkt: KKTReport) -> list[Finding]:
    """The two tests, and the rounding in the features if we mapped the rows ourselves."""
    view, space = solution.formulation._view, solution.formulation._space
    units = margin_units(view, solution._multipliers, solution._y, solution._square, kkt.tol)
    found = [_scores(solution, units.score, kkt.tol), _loss(solution, kkt, units.gap)]
    if not space.linear and (size := space.offset_size(solution._w)):
        floor = ROUNDING * size / view.margin(solution._y)
        found.append(rounding_of_input("data", "the kernel's feature map", floor, kkt.tol))
    return found


def _scores(solution: "Solution", unit: float, tol: float) -> Finding:
    """f on a sample of the rows, from the points as the user stated them."""
    space, points = solution.formulation._space, solution.formulation._stated_points
    w, support = solution._w, np.flatnonzero(solution._coefficients)
    row_cost = points.value_cost * (len(support) + 1 if w is None else 1)
    rows = spread_rows(space.n, max(SAMPLE, int(SAMPLE_WORK / row_cost)))
    if len(rows) < space.n:
        own = support[support < space.n]
        rows = np.append(rows, own[spread_rows(len(own), SAMPLE)])
    sample = points.take(rows)
    if w is None:
        coefficients = solution._coefficients[support]
        scores = sample.apply(points.take(support), coefficients)
        size = points.lengths[support] @ np.abs(coefficients) * points.value_error
        terms = points.lengths[rows] * size
    else:
        scores, terms = sample.scores(w), sample.scores_size(w) + space.offset_size(w)
    b = solution.b if space.linear else solution._y[0]
    miss = np.abs(scores + b - solution.decision_values[rows]) - TWO_ROUTES * (terms + abs(b))
    return _finding("f(xᵢ) on the rows of X = its score in the QP", miss / unit, rows, tol)


def _loss(solution: "Solution", kkt: KKTReport, unit: float) -> Finding:
    """½‖w‖² + Σ price · shortfall, which may miss the objective by what the checker found."""
    formulation, f, y = solution.formulation, solution.decision_values, solution._y
    shortfall, prices, constant = formulation._loss(f, solution.b, solution.rho or 0.0)
    vectors, n = formulation._view.vectors, len(f)
    if solution._w is None:
        terms = vectors.points.lengths[:n] * (vectors.lengths @ np.abs(solution._multipliers))
    else:
        terms = vectors.points.scores_size(solution._w)[:n]
    rounding = TWO_ROUTES * (terms + np.abs(y).sum() + np.abs(shortfall))
    give = rounding + 2 * kkt.residual * formulation._view.margin(y)  # in each row's shortfall

    hard = np.isinf(prices)
    counted = np.where((shortfall > -give) & ~hard, prices, 0.0)
    value = solution._square / 2 + counted @ np.maximum(shortfall, 0) + constant
    explained = (
        counted @ give + np.abs(solution.coefficients) @ rounding + TWO_ROUTES * abs(constant)
    )
    miss = (abs(value - solution.objective) - explained) / unit - 2 * kkt.gap
    if (shortfall > give)[hard].any():
        miss = np.inf
    return _finding("½‖w‖² + the loss on the data = objective", np.array([miss]), None, kkt.tol)


def _finding(statement: str, miss: Array, rows: Array | None, tol: float) -> Finding:
    """A test that passes has no residual, since it is no part of the gap."""
    failing = np.flatnonzero(~(miss <= tol))
    if not len(failing):
        return Finding(GAP, "data", statement)
    named = () if rows is None else tuple(dict.fromkeys(rows[worst_rows(miss, failing)].tolist()))
    return Finding(
        GAP, "data", statement, float(np.nan_to_num(miss.max(), nan=np.inf)), False, named
    )
