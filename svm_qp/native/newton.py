"""A second-order solver: proximal rounds on the dual, each solved by Newton steps on the primal.

Round by round, with a growing σ, β moves to the minimiser of

    ½βᵀKβ + pᵀβ + ‖β − β⁰‖²/2σ   over the box and the sums.

That problem's primal is ½‖w‖² plus a smoothed hinge: unconstrained, convex and piecewise quadratic
in (w, b), with β = clip(β⁰ − σr). Newton's method with an exact line search ends on it in a few
steps, and its Hessian involves only the rows strictly inside the box. (This is the augmented
Lagrangian method.) Unlike SMO, it is hardly slowed by a large C or by badly scaled features.
"""

from collections.abc import Generator

import numpy as np

from svm_qp.base.arrays import Array, count
from svm_qp.base.budget import Budget
from svm_qp.native import loops
from svm_qp.native.faces import NoFactorError, WorkingRows
from svm_qp.native.problem import Problem, State, duality_gap, tightened, violations

MAX_ROUNDS = 200
MAX_STEPS = 60  # in one round
MAX_UNFINISHED = 12  # rounds in a row that use up their steps: a stall
POOR_STEP = 0.25  # a line search that cuts a step below this shows that a sample missed curvature
NOISE_SPREAD = 8  # times the estimated noise: a violation below it that stops falling is rounding
PATIENCE = 4  # rounds without progress, once σ can grow no more


def newton(
    problem: Problem, state: State, tol: float, budget: Budget, extra: int = 0
) -> Generator[State, None, bool]:
    """Yield each iterate that looks optimal to `tol`, and the last one in any case.

    Up to `extra` more rounds are run first, to reach rounding. They are the cheapest, and they
    settle the features that are too small to show in any margin.

    Returns False if it stalled, or stopped at a face that it could not factor.
    """
    lower, upper, curvature = problem.lower, problem.upper, problem.curvature
    sigma, best, idle, steps = 0.0, np.inf, 0, MAX_STEPS
    caution, last, unfinished, ended = 1.0, np.inf, 0, False
    for _ in range(MAX_ROUNDS):
        beta, scores = state.beta, problem.scores(state.u)
        r = problem.residual(state, scores)
        wrong = violations(beta, r, lower, upper)
        violation, unit = max(float(wrong.max()), 0.0), problem.unit(beta, state.b)
        budget.spend("newton", 0, violation / unit)
        noise, finishing = problem.noise(state, scores, unit), False
        if steps < MAX_STEPS and violation <= 1e-2 * unit:
            square = state.u @ (state.u if problem.explicit else scores)
            value = square / 2 + problem.p @ beta
            gap = problem.relative_gap(
                duality_gap(beta, r, lower, upper), beta, state.b, value, tol
            )
            # The residuals are w's. They are β's too only if the last round was solved to its end.
            extra -= violation <= tightened(tol, unit, tol) * unit and gap <= tol
            finishing = extra < 0
            is_rounding = violation <= noise * (NOISE_SPREAD if violation > last / 2 else 1)
            if (finishing and ended) or idle or is_rounding:
                yield state

        # σ grows fast while rounds are easy, up to where it would drown in rounding.
        size, limit = float(np.abs(beta).max()), problem.largest_sigma(beta, unit, noise)
        growth: float = 100 if steps <= 1 else 10 if steps <= 3 else 4 if steps < MAX_STEPS else 1
        if finishing and not ended:
            growth = 1
        elif violation <= 1e-8 * unit and problem.drifted(state):
            growth = 0.1
        sigma = min(growth * sigma or _first_sigma(problem, beta, violation, unit), limit)
        idle = idle + 1 if sigma == limit and violation >= 0.9 * best else 0
        best = min(best, violation) if sigma == limit else np.inf
        huge = (1e30 if problem.explicit else 1e15) * problem.margin(state.b)
        if (
            budget.exhausted
            or idle > PATIENCE
            or extra < -30
            or (sigma == limit and problem.is_swamped(beta, state.b))
            or (size * curvature > huge and violation > unit / 100)
        ):
            break

        # Rows held at a bound by more than the scores are likely to move sit this round out.
        # If those left out come back as the worst violators, fewer are left out from then on.
        caution *= 4 if violation > 2 * last else 1
        reach, last = caution * max(violation, -wrong.max()), violation
        near = wrong >= (-reach if len(beta) > 500 else -np.inf)
        if not problem.explicit:
            near |= state.u != beta
        rows = WorkingRows(problem, near, count(problem.free(beta)))
        rough = violation > 0.3 * unit and sigma * curvature < 1e3
        try:
            state, steps, ended = _round(problem, rows, state, r, sigma, rough, finishing, budget)
        except NoFactorError:
            unfinished = MAX_UNFINISHED
        else:
            unfinished = unfinished + 1 if steps == MAX_STEPS else 0
        if unfinished == MAX_UNFINISHED:
            break
    yield state
    return unfinished < MAX_UNFINISHED


def _first_sigma(problem: Problem, beta: Array, violation: float, unit: float) -> float:
    """Large enough that the worst residual carries a variable across its box, if that is small."""
    cold = min(2 * float(np.mean(problem.upper - problem.lower)) / unit, 1e2 / problem.curvature)
    free = problem.free(beta)
    if not free.any():
        return cold
    return max(cold, float(np.median(np.abs(beta[free]))) / max(violation, 1e-6 * unit))


def _round(
    problem: Problem,
    rows: WorkingRows,
    state: State,
    r: Array,
    sigma: float,
    rough: bool,
    finishing: bool,
    budget: Budget,
) -> tuple[State, int, bool]:
    """Solve one proximal problem: to its end if `finishing`, else until steps gain little.

    Returns the iterate, the steps taken, and whether it reached the end.
    """
    A, lower, upper = rows.A, rows.lower, rows.upper
    whole, b, u = state.beta.copy(), state.b.copy(), state.u.copy()
    start = state.beta[rows.rows]
    # z, h and e are updated by increments: recomputing z would multiply r's rounding by σ.
    z = start - sigma * r[rows.rows]
    whole[rows.rows] = beta = np.minimum(np.maximum(z, lower), upper)
    h, e = (u - problem.lift(whole))[rows.weights], problem.miss(whole)
    free, change = (z >= lower) & (z <= upper), np.empty(len(z))
    was_free = (start > lower) & (start < upper)
    steps, ended = 0, False
    while steps < MAX_STEPS and not budget.exhausted:
        # A larger σ throws many free variables out of the box, only for them to come back one at
        # a time. The first step therefore bets that they are all still free.
        betting = not steps and (was_free & ~free).any()
        if betting:
            face, extra = free | was_free, (z - beta) * was_free
            errors = e + A @ extra, h - rows.lift(extra)
        else:
            face, errors = free, (e, h)
        solve, sampled = rows.face(face, sigma, rough=rough)
        _, db, du = solve(np.zeros(count(face)), *errors)
        loose = (db == 0) & (e != 0)  # a sum with no free variable: the line search moves its b
        db[loose] = e[loose] / sigma
        df = rows.scores(du)
        image = du if rows.explicit else df
        slope, curvature, dr = h @ image - e @ db, du @ image, df + np.dot(db, A)
        steps += 1
        budget.spend("newton", 1)
        # A full step that crosses no bound is the minimiser, whatever rounding did to the slope.
        true_step = not (betting or sampled or loose.any())
        ended = true_step and not loops.crosses(z, dr, lower, upper, sigma)
        if not ended and not slope < 0:
            if betting:
                continue
            ended = not sampled  # no step descends, so only rounding is left
            break
        t = (
            1.0
            if ended
            else loops.line_search(z, dr, lower, upper, sigma, slope, max(curvature, 0.0))
        )
        rough = rough and bool(betting or t > POOR_STEP)
        loops.advance(z, dr, lower, upper, t * sigma, beta, change, free)
        u[rows.weights] += t * du
        b += t * db
        h += t * du - rows.lift(change)
        e += A @ change
        if ended and not rows.explicit:  # u now equals β, and has not been through σ
            beta = np.minimum(np.maximum(u[rows.rows], lower), upper) * free + beta * ~free
            u[rows.rows] = beta
        moved = beta - start
        if ended or (
            not (betting or finishing) and -slope * max(t, 1) * sigma < 3e-3 * (moved @ moved)
        ):
            break
    whole[rows.rows] = beta
    return State(whole, b, u), steps, ended
