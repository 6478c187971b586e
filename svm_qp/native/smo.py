"""Working-set SMO, for kernel problems.

Each round takes the few hundred variables that violate optimality most, solves the problem on
their block of K by sequential minimal optimisation, and updates every other gradient with one
tiled kernel product. Variables held firmly at a bound are shrunk away. All of it runs in float32
where that is safe: it only proposes, and the caller decides from an exact gradient.
"""

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.base.budget import Budget
from svm_qp.native import loops
from svm_qp.native.faces import step_time
from svm_qp.native.gradient import ActiveGradient
from svm_qp.native.problem import Problem, relative_gap

import os
WORKING_SET = int(os.environ.get("WS", 512))
WHOLE = int(os.environ.get("WHOLE", 1400))  # this many variables or fewer form one working set
SHRINK = float(os.environ.get("SHR", 1))
NEWTON_STEPS = int(os.environ.get("NS", 20))  # what the Newton solver is expected to need from a rough point
INNER = float(os.environ.get("INNER", 0.1))
PATIENCE = 300  # rounds in which neither the violation nor the objective improves


def descend(problem: Problem, beta: Array, scores: Array, tol: float, budget: Budget, precise: bool) -> tuple[float, bool]:
    """Improve β in place, from the exact Kβ, until the unshrunk variables are optimal to `tol`.

    Returns the modelled time spent on re-adjusting free variables, and False if it stopped
    because that has become dearer than Newton steps would be.
    """
    groups, count = problem.groups, len(problem.A)
    assert groups is not None
    active = ActiveGradient(problem, problem.p + scores, precise)
    value, unit = problem.value(beta, scores), 0.0
    chosen = block = np.empty(0, np.intp)
    churn, best, idle = 0.0, np.inf, 0
    for turn in range(10**9):
        at = active.variables
        x, lower, upper, group = beta[at], active.lower, active.upper, active.groups
        r, wrong, b = np.empty(len(at)), np.empty(len(at)), np.empty(count)
        violation = loops.centre(active.gradient, x, lower, upper, group, b, r, wrong)
        if turn % 16 == 0 or violation <= 4 * tol * unit or count > 1:
            unit = problem.unit(beta, b)
        target = tol * unit
        if violation <= target:
            gap = relative_gap(x, r, lower, upper, value)
            target = max(violation * 0.8 * tol / (gap + 1e-300), target / 30)
            if gap <= 0.9 * tol or violation <= target:
                return churn, True
        is_free = (x > lower) & (x < upper)
        best, idle = (violation, 0) if violation < 0.9 * best else (best, idle + 1)
        too_slow = churn > NEWTON_STEPS * step_time(problem, np.count_nonzero(is_free), len(at))
        if too_slow or idle > PATIENCE + len(beta) / 20 or budget.exhausted:
            return churn, False

        keep = wrong >= -SHRINK * violation / 2
        if len(at) > WORKING_SET and (turn or beta.any()) and np.count_nonzero(keep) < 0.8 * len(at):
            active.shrink(keep)
            chosen = (np.cumsum(keep) - 1)[chosen[keep[chosen]]]
            block = np.empty(0)
            continue

        whole = len(at) <= WHOLE
        chosen = np.arange(len(at)) if whole else _select(r, wrong, chosen[is_free[chosen]])
        if not whole or len(block) != len(at):
            block, scale = active.block(chosen)
        moved = x[chosen]
        stop = max(0.9 * target / violation, 1e-4 if whole else INNER)
        steps = loops.smo(
            block,
            (r[chosen] / violation).astype(np.float32),
            moved,
            lower[chosen],
            upper[chosen],
            group[chosen],
            violation / scale,
            stop,
            budget.allow(20 * len(chosen) + 1000),
        )
        budget.spend("smo", steps, violation / unit)
        delta = moved - x[chosen]
        changed = np.flatnonzero(delta)
        if not len(changed):
            return churn, False
        beta[at[chosen]] = moved
        before = active.gradient[chosen]
        if whole and not active.precise:
            active.gradient += scale * (block @ delta.astype(np.float32))
        else:
            active.update(chosen[changed], delta[changed])
        value += float(delta @ (before + active.gradient[chosen])) / 2
        readjusted = np.count_nonzero(is_free[chosen[changed]])
        churn += steps * (0.6 * len(chosen) + 40) + 1e5 + readjusted * (not whole) * len(at) * active.value_time
    raise AssertionError


def _select(r: Array, wrong: Array, recent: Array) -> Array:
    """The worst violators in each direction, plus free variables of the last set against zigzag."""
    recent = recent[: WORKING_SET // 2]
    priority = wrong.copy()
    priority[recent] = -np.inf
    rising = np.flatnonzero(r * wrong <= 0), np.flatnonzero(r * wrong > 0)
    picked, share = [], (WORKING_SET - len(recent)) // 2
    for side in rising:
        worst = side if len(side) <= share else side[np.argpartition(-priority[side], share)[:share]]
        picked.append(worst[priority[worst] > -np.inf])
    return np.concatenate([*picked, recent])
