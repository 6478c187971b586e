"""Dual coordinate descent, for linear problems on wide sparse data such as text.

With w = Xᵀβ kept up to date, one variable is minimised exactly at the cost of one sparse row.
The sums Aβ = total, which tie the variables together, are held by their multipliers b and a
small penalty ρ‖Aβ − total‖²/2. Variables held firmly at a bound are shrunk away.
"""

import itertools

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, count
from svm_qp.base.budget import Budget
from svm_qp.native import loops
from svm_qp.native.problem import Problem, duality_gap, tightened, violations
from svm_qp.native.staged import Descent

PENALTY = 0.05  # ρ, relative to a typical ‖xᵢ‖²
RELAX = 1.6  # over-relaxation, which halves the sweeps once the free set has settled
HOT = 0.2  # violations above this share of the last sweep's get further visits
HOLD = 0.01  # a variable held by less than this many margins is never shrunk


def descend(problem: Problem, beta: Array, scores: Array, plan: Descent, budget: Budget) -> bool:
    """Improve β in place, from the exact Kβ. True once the unshrunk variables meet `plan.tol`."""
    points, lower, upper = problem.points, problem.lower, problem.upper
    X = points.data if points.sparse else sp.csr_array(points.data)
    w, rho = points.combine(beta), PENALTY * problem.curvature
    b = np.mean(problem.interval(beta, problem.p + scores), axis=0)
    r = problem.p + np.dot(b, problem.A) + scores
    wrong, miss = violations(beta, r, lower, upper), problem.A @ beta - problem.total
    order = np.flatnonzero(wrong >= -max(wrong.max(), HOLD * problem.margin(b)))
    rows, box = (
        (X.indptr, X.indices, X.data, points.norms),
        (problem.p, lower, upper, problem.groups),
    )
    hold, violation, free, unit = np.inf, np.inf, len(order), 0.0
    for sweep in itertools.count():
        kept, violation = loops.sweep(
            *rows,
            *box,
            order,
            beta,
            w,
            b,
            miss,
            r,
            rho,
            hold,
            HOT * violation,
            RELAX if sweep > 3 else 1.0,
            sweep,
        )
        order = order[:kept]
        b += rho * miss
        violation = 2 * max(violation, rho * float(np.abs(miss).max()))
        if sweep % 16 == 0:
            unit, free = problem.unit(beta, b), count(problem.free(beta))
        hold = max(violation / 2, HOLD * unit)
        budget.spend("coordinate", 1, violation / unit)
        plan.churn += kept * points.value_cost + 1e4
        target = tightened(plan.tol, unit, plan.asked) * unit
        done = violation <= target
        if done and violation > target / 30:
            value = float(w @ w / 2 + problem.p @ beta)
            gap = duality_gap(beta[order], r[order], lower[order], upper[order])
            done = problem.relative_gap(gap, beta, b, value, plan.asked) <= 0.7 * plan.tol
        if done or budget.exhausted or plan.should_stop(violation / unit, free, kept):
            beta[:] = problem.feasible(beta)
            return bool(done)
    raise AssertionError
