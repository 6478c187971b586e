"""Dual coordinate descent, for linear problems on wide sparse data such as text.

With w = Xᵀβ kept up to date, one variable is minimised exactly at the cost of one sparse row.
The sums Aβ = total, which tie the variables together, are held by their multipliers b and a
small penalty ρ‖Aβ − total‖²/2. Variables held firmly at a bound are shrunk away.
"""

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array
from svm_qp.base.budget import Budget
from svm_qp.native import loops
from svm_qp.native.faces import step_time
from svm_qp.native.problem import Problem, violations

import os
NEWTON_STEPS = 20  # what the Newton solver is expected to need from a rough point
PATIENCE = 2000  # sweeps in which the violation does not improve
RHO = float(os.environ.get("RHO", 0.05))
SHR = float(os.environ.get("CSHR", 0.5))


def descend(problem: Problem, beta: Array, scores: Array, tol: float, budget: Budget, precise: bool) -> tuple[float, bool]:
    """Improve β in place, as `smo.descend` does."""
    points, lower, upper = problem.points, problem.lower, problem.upper
    X = points.data if points.sparse else sp.csr_array(points.data)
    w, rho = points.combine(beta), RHO * problem.curvature
    b = np.mean(problem.interval(beta, problem.p + scores), axis=0)
    wrong = violations(beta, problem.p + np.dot(b, problem.A) + scores, lower, upper)
    violation, miss = float(wrong.max()), problem.A @ beta - problem.total
    order = np.flatnonzero(wrong >= -max(violation, 0.01 * problem.margin(b)))
    count, shuffle = len(order), np.random.default_rng(0).shuffle
    churn, best, idle, unit, allowance = 0.0, np.inf, 0, 0.0, np.inf
    rows = X.indptr, X.indices, X.data, points.norms
    box = problem.p, lower, upper, problem.groups
    for sweep in range(10**9):
        shuffle(order[:count])
        hold = SHR * violation if sweep else np.inf
        count, violation = loops.sweep(*rows, *box, order[:count], beta, w, b, miss, rho, hold)
        b += rho * miss
        violation = max(violation, rho * float(np.abs(miss).max()))
        if sweep % 16 == 0 or violation <= tol * unit:
            unit = problem.unit(beta, b)
            allowance = NEWTON_STEPS * step_time(problem, np.count_nonzero(problem.free(beta)), count)
        budget.spend("coordinate", 1, violation / unit)
        churn += count * (points.value_cost + 20) + 1e4
        best, idle = (violation, 0) if violation < 0.9 * best else (best, idle + 1)
        done = violation <= tol * unit / 2
        if done or churn > allowance or idle > PATIENCE or budget.exhausted:
            beta[:] = problem.feasible(beta)
            return churn, done
    raise AssertionError
