"""A first-order solver for as long as it is the cheaper, then Newton steps for what is left."""

from collections.abc import Callable, Iterator

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.base.budget import Budget
from svm_qp.native.faces import step_time
from svm_qp.native.newton import newton
from svm_qp.native.problem import Problem, State, relative_gap, violations

ROUGH = 1e-3  # from here the polish can usually finish
import os
POLISH_STEPS = float(os.environ.get("PS", 2))
Descent = Callable[[Problem, Array, Array, float, Budget, bool], tuple[float, bool]]


def staged(
    descend: Descent, problem: Problem, start: State, tol: float, polish: bool, budget: Budget
) -> Iterator[State]:
    """Yield each iterate that is optimal to `tol` or worth polishing, and the last in any case."""
    lower, upper = problem.lower, problem.upper
    beta = problem.feasible(start.beta)
    scores = problem.scores(problem.lift(beta)) if beta.any() else np.zeros(len(beta))
    target, churn, best, setbacks, tried_newton = max(tol, ROUGH), 0.0, np.inf, 0, False
    while True:
        spent, converged = descend(problem, beta, scores, target, budget, setbacks > 1)
        churn += spent
        u = problem.lift(beta)
        scores = problem.scores(u)  # exact, and over the shrunk variables too
        low, high = problem.interval(beta, problem.p + scores)
        state = State(beta.copy(), (low + high) / 2, u)
        r = problem.residual(state, scores)
        violation = 2 * float(violations(beta, r, lower, upper).max()) / problem.unit(beta, state.b)
        error = max(violation, relative_gap(beta, r, lower, upper, problem.value(beta, scores)))
        free = np.count_nonzero(problem.free(beta))
        polishing = POLISH_STEPS * step_time(problem, free, 2 * free)
        if error <= tol or (polish and violation <= 10 * ROUGH and (polishing < churn or not converged) and (tol < ROUGH or violation < tol or not converged)):
            yield state
            churn = 0.0
        if budget.exhausted:
            break
        setbacks += violation > best / 2
        best = min(best, violation)
        if not converged or setbacks > 4:
            if not tried_newton:
                yield from newton(problem, state, tol, budget)
            # Newton cannot factor an indefinite kernel, so there SMO carries on by itself.
            if problem.points.is_psd or setbacks > 30:
                break
            tried_newton = True
        if violation <= 2 * target:
            target = max(min(tol, violation / 4), violation * 1e-3)
    yield state
