"""Iterative refinement, for a linear problem whose β has too few digits to fix w.

At a huge C the terms of w = Xᵀβ cancel, and one rounding error in β can outweigh w. Written in
δ = β − β⁰, with w⁰ = Xᵀβ⁰ summed exactly, it is the same problem with p + Xw⁰ for p, and δ has
all its digits to spend.
"""

from dataclasses import replace

import numpy as np

from svm_qp.base.arrays import EPS
from svm_qp.base.budget import Budget
from svm_qp.native.newton import newton
from svm_qp.native.polish import polish
from svm_qp.native.problem import Problem, State

MAX_PASSES = 3
MAX_STEPS = 300  # in each


def is_blurred(problem: Problem, state: State) -> bool:
    """Whether β's rounding could show in the eighth digit of w."""
    if not problem.explicit:
        return False
    blur = EPS * (problem.points.lengths @ np.abs(state.beta))
    return bool(blur > 1e-8 * np.linalg.norm(state.u))


def refine(problem: Problem, state: State, tol: float, budget: Budget) -> State:
    """The optimum, from a state that is close to it."""
    for _ in range(MAX_PASSES):
        base, w0 = state.beta, problem.lift(state.beta, exactly=True)
        moved = replace(
            problem,
            p=problem.p + problem.scores(w0),
            lower=problem.lower - base,
            upper=problem.upper - base,
            total=-problem.miss(base, exactly=True),
            least_unit=problem.unit(base, state.b),
        )
        step = settle(moved, State(np.zeros(len(base)), state.b, state.u - w0), tol, budget)
        old, new = (
            np.abs(problem.scores(u)).max() / moved.least_unit for u in (state.u, w0 + step.u)
        )
        if old < 1e-17 and new < 1e-8:
            break  # w = 0 was right, and the detour through w⁰ would only add rounding
        beta = np.where(step.beta <= moved.lower, problem.lower, base + step.beta)
        state = State(np.where(step.beta >= moved.upper, problem.upper, beta), step.b, w0 + step.u)
        if not is_blurred(problem, replace(state, beta=step.beta)):
            break
    return state


def settle(problem: Problem, start: State, tol: float, budget: Budget) -> State:
    """Newton steps from a near optimum. They need no guess of the active set, which ties hide."""
    limits = Budget(MAX_STEPS, budget.seconds_left)
    state = next(newton(problem, start, tol, limits, extra=10))
    return polish(problem, state, budget, None) or state
