"""The finish on the active set: a primal-dual active-set method.

Near the optimum, the guess of which variables are free is nearly right. Solve the KKT equations
on that face exactly, bind the variables that left the box, release those whose residual has the
wrong sign, and repeat. It ends in a few steps from a good start, and gives up from a bad one.
"""

import numpy as np

from svm_qp.base.arrays import TINY, Array, count
from svm_qp.base.budget import Budget
from svm_qp.native.faces import NoFactorError, WorkingRows
from svm_qp.native.problem import Problem, State, violations

MAX_FACES = 12
MAX_REFINEMENTS = 8


def polish(problem: Problem, state: State, budget: Budget, free: Array | None) -> State | None:
    """The exact optimum near `state`, or `None`. `free` is the guess, unless β's own bounds are."""
    faces, scores = 0, problem.scores(state.u)
    unit = problem.unit(state.beta, state.b)
    r = problem.residual(state, scores)
    wrong = violations(state.beta, r, problem.lower, problem.upper)
    noise = problem.noise(state, scores, unit)
    sigma = problem.largest_sigma(state.beta, unit, max(noise, 1e-15 * unit))
    if free is None:
        free = problem.free(state.beta) | (wrong > noise)
    largest = 3 * count(free) + 100  # a guess that grows past this is diverging
    while True:
        near = (
            free
            | (wrong >= -max(20 * wrong.max(), 1e-3 * unit))
            | (len(r) <= (300 if problem.explicit else 100))
        )
        if not problem.explicit:
            near |= state.u != state.beta
        if not near.any():
            return State(state.beta, state.b, problem.lift(state.beta))
        rows = WorkingRows(problem, near, count(free))
        on_face, local_r, settled = free[rows.rows].copy(), r[rows.rows].copy(), False
        state = State(state.beta.copy(), state.b.copy(), state.u.copy())
        while not settled:
            faces += 1
            if faces > MAX_FACES or count(on_face) > largest or budget.seconds > budget.time_limit:
                return None
            budget.spend("polish", 0)
            try:
                settled = _solve_face(problem, rows, state, on_face, local_r, sigma, noise)
            except NoFactorError:
                return None
        if problem.drifted(state):
            return None
        beta = problem.snapped(state.beta)
        state = State(beta, state.b, state.u if problem.explicit else beta)
        if near.all():
            return state
        r = problem.residual(state, problem.scores(state.u))
        wrong = violations(beta, r, problem.lower, problem.upper)
        released = (wrong > noise) & ~near
        if not released.any():
            return state
        free = problem.free(beta) | released


def _solve_face(
    problem: Problem,
    rows: WorkingRows,
    state: State,
    free: Array,
    r: Array,
    sigma: float,
    noise: float,
) -> bool:
    """Solve on one face and revise the guess, all in place. True if the guess was right."""
    solve, beta = rows.face(free, sigma)[0], state.beta[rows.rows]
    last, moves = np.inf, [np.inf, np.inf]
    for _ in range(MAX_REFINEMENTS):  # each solve removes most of the error of the one before
        h = (state.u - problem.lift(state.beta))[rows.weights]
        delta, db, du = solve(r[free] + TINY, problem.miss(state.beta), h)
        beta[free] += delta
        state.beta[rows.rows] = beta
        state.b[:] += db
        state.u[rows.weights] += du
        if not rows.explicit:
            state.u[:] = state.beta
        r += rows.scores(du) + np.dot(db, rows.A)
        error = np.abs(r[free]).max(initial=0)
        moves.append(np.abs(delta).max(initial=0))
        # With w apart from β, the residuals can vanish while the two still disagree.
        settling = rows.explicit and 1e-12 * np.abs(beta).max() < moves[-1] < moves[-3] / 2
        outside = (beta < rows.lower) | (beta > rows.upper)
        released = ~free & (violations(beta, r, rows.lower, rows.upper) > max(noise, 4 * error))
        if outside.any() or released.any() or not (settling or noise < error <= last / 2):
            break
        last = error
    inside = np.minimum(np.maximum(beta, rows.lower), rows.upper)
    state.beta[rows.rows] = inside
    free[:] = free & ~outside | released
    overshoot = np.abs(beta - inside).sum() > 4e-16 * np.abs(state.beta).sum()
    return not (overshoot or released.any())
