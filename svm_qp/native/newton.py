"""A second-order solver: proximal rounds on the dual, each solved by Newton steps on the primal.

Round by round, with a growing σ, β moves to the minimiser of

    ½βᵀKβ + pᵀβ + ‖β − β⁰‖²/2σ   over the box and the sums.

That problem's primal is ½‖w‖² plus a smoothed hinge: unconstrained, convex and piecewise quadratic
in (w, b), with β = clip(β⁰ − σr). Newton's method with an exact line search ends on it in a few
steps, and its Hessian involves only the rows strictly inside the box. (This is the augmented
Lagrangian method.) Unlike SMO, it is hardly slowed by a large C or by badly scaled features.
"""

from collections.abc import Iterator

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.base.budget import Budget
from svm_qp.native import loops
from svm_qp.native.faces import NoFactorError, WorkingRows
from svm_qp.native.problem import Problem, State, relative_gap, violations

MAX_ROUNDS = 200
MAX_STEPS = 60  # in one round
PATIENCE = 4  # rounds without progress, once σ can grow no more


def newton(problem: Problem, state: State, tol: float, budget: Budget) -> Iterator[State]:
    """Yield each iterate that looks optimal to `tol`, and the last one in any case."""
    lower, upper = problem.lower, problem.upper
    sigma, best, idle, steps, exact = 0.0, np.inf, 0, 0, False
    for _ in range(MAX_ROUNDS):
        beta, scores = state.beta, problem.scores(state.u)
        r = problem.residual(state, scores)
        wrong = violations(beta, r, lower, upper)
        violation, unit = max(float(wrong.max()), 0.0), problem.unit(beta, state.b)
        budget.spend("newton", 0, violation / unit)
        if exact and violation <= 1e-2 * unit:
            value = problem.value(beta, scores)
            if problem.explicit:  # βᵀKβ would cancel
                value = float(state.u @ state.u / 2 + problem.p @ beta)
            close = violation <= tol * unit and relative_gap(beta, r, lower, upper, value) <= tol
            if close or idle or violation <= problem.noise(state, scores):
                yield state

        size = float(np.abs(beta).max())
        if not sigma:
            sigma = _first_sigma(problem, beta, violation, unit)
        else:
            wanted = sigma * (100 if steps <= 1 else 10 if steps <= 3 else 4 if steps < MAX_STEPS else 1)
            limit = 1e10 * max(size, 1e-3 * unit / problem.curvature) / unit if problem.explicit else 1e14 / problem.curvature
            idle = idle + 1 if wanted >= limit and violation >= best / 2 else 0
            best = min(best, violation) if wanted >= limit else np.inf
            sigma = min(wanted, limit)
        diverged = size * problem.curvature > (1e30 if problem.explicit else 1e16) * problem.margin(state.b) and violation > 1e-2 * unit
        if budget.exhausted or idle > PATIENCE or diverged:
            break

        # Rows held at a bound by more than the scores are likely to move sit this round out.
        near = wrong >= -violation if len(beta) > 500 else np.ones(len(beta), bool)
        if not problem.explicit:
            near |= state.u != beta
        rows = WorkingRows(problem, near, np.count_nonzero(problem.free(beta)))
        try:
            state, steps, exact = _round(problem, rows, state, r, sigma, budget)
        except NoFactorError:
            break
    yield state


def _first_sigma(problem: Problem, beta: Array, violation: float, unit: float) -> float:
    """Large enough that the worst residual carries a variable across its box, if that is small."""
    widths = problem.upper - problem.lower
    cold = min(float(np.mean(widths)) / unit, 1e2 / problem.curvature)
    free = problem.free(beta)
    if not free.any() or not violation:
        return cold
    return max(cold, 0.1 * float(np.median(np.abs(beta[free]))) / max(violation, 1e-6 * unit))


def _round(
    problem: Problem, rows: WorkingRows, state: State, r: Array, sigma: float, budget: Budget
) -> tuple[State, int, bool]:
    """Solve one proximal problem. Returns the iterate, the steps taken, and whether it is exact."""
    A, lower, upper = rows.A, rows.lower, rows.upper
    whole, b, u = state.beta.copy(), state.b.copy(), state.u.copy()
    start = state.beta[rows.rows]
    # z, h and e are updated by increments: recomputing z would multiply r's rounding by σ.
    z = start - sigma * r[rows.rows]
    whole[rows.rows] = beta = np.minimum(np.maximum(z, lower), upper)
    h, e = (u - problem.lift(whole))[rows.weights], problem.A @ whole - problem.total
    free, change = (z >= lower) & (z <= upper), np.empty(len(z))
    exact, steps = False, 0
    while steps < MAX_STEPS and not budget.exhausted:
        _, db, du = rows.face(free, sigma)(np.zeros(np.count_nonzero(free)), e, h)
        loose = (db == 0) & (e != 0)  # a sum with no free variable: the line search moves its b
        db[loose] = e[loose] / sigma
        df = rows.scores(du)
        image = du if rows.explicit else df
        slope, curvature, dr = h @ image - e @ db, du @ image, df + np.dot(db, A)
        steps += 1
        budget.spend("newton", 1)
        if not slope < 0:
            exact = True
            break
        t = loops.line_search(z, dr, lower, upper, sigma, slope, max(curvature, 0.0))
        crossed = loops.advance(z, dr, lower, upper, t * sigma, beta, change, free)
        u[rows.weights] += t * du
        b += t * db
        h += t * du - rows.lift(change)
        e += A @ change
        exact = not crossed and not loose.any() and abs(t - 1) < 1e-2
        moved = beta - start
        if exact or -slope * max(t, 1) * sigma < 1e-3 * (moved @ moved):
            break
    whole[rows.rows] = beta
    return State(whole, b, u), steps, exact or steps < MAX_STEPS
