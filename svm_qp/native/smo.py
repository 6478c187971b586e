"""Working-set SMO, for kernel problems.

Each round takes a few hundred variables, solves the problem on their block of K by sequential
minimal optimisation, and updates every other gradient with one tiled kernel product. Variables
held firmly at a bound are shrunk away. All of it runs in float32 where that is safe: it only
proposes, and the caller decides from an exact gradient.
"""

import itertools

import numpy as np

from svm_qp.base.arrays import TINY, Array, count
from svm_qp.base.budget import Budget
from svm_qp.kernels.loops import sum_rows
from svm_qp.native import loops
from svm_qp.native.gradient import ActiveGradient
from svm_qp.native.problem import Problem, duality_gap, tightened
from svm_qp.native.staged import Descent

WORKING_SET = 512  # its block fills an L2 cache
WHOLE = 1400  # this many variables or fewer form one working set
HOLD = 0.01  # a variable held by less than this many margins is never shrunk
FIRM = 1e6  # times the violation: no round frees a variable held by more, however much more
FLOAT32_GAIN = 1e-4  # how far the violation may fall before the gradient is computed afresh


def descend(problem: Problem, beta: Array, scores: Array, plan: Descent, budget: Budget) -> bool:
    """Improve β in place, from the exact Kβ. True once the unshrunk variables meet `plan.tol`."""
    active = ActiveGradient(problem, problem.p + scores, plan.precise)
    value, random = problem.value(beta, scores), np.random.default_rng(0)
    chosen, block, unit, fresh, to_bounds = np.empty(0, np.intp), np.empty(0), 0.0, 0.0, 1.0
    for turn in itertools.count():
        at, lower, upper = active.variables, active.lower, active.upper
        x, r, wrong, b = beta[at], np.empty(len(at)), np.empty(len(at)), np.empty(len(problem.A))
        violation = loops.centre(active.gradient, x, lower, upper, active.groups, b, r, wrong)
        if not np.isfinite(b).all():  # β has grown without limit, and overflowed
            return False
        if turn % 16 == 1 or not unit or violation <= 4 * plan.tol * unit or len(b) > 1:
            unit = problem.unit(beta, b)
        target, fresh = tightened(plan.tol, unit, plan.asked) * unit, fresh or violation
        if violation <= target:  # the gap may need more, but at a huge C only the polish closes it
            gap = problem.relative_gap(duality_gap(x, r, lower, upper), beta, b, value, plan.asked)
            target = max(violation * 0.8 * plan.tol / (gap + TINY), target / 30)
            if gap <= 0.9 * plan.tol or violation <= target:
                return True
        free = (x > lower) & (x < upper)
        violators = count(wrong > 0)
        face = (count(free) + violators) // 2
        if budget.exhausted or plan.should_stop(violation / unit, face, len(at) + len(beta) // 4):
            return False
        if violation < FLOAT32_GAIN * fresh and violation > 10 * target:
            active.refresh(beta)
            fresh = 0.0
            continue

        keep = wrong >= -max(violation / 2, HOLD * unit)
        if len(at) > WORKING_SET and violation and count(keep) < 0.8 * len(at) and beta.any():
            active.shrink(keep)
            chosen, block = (np.cumsum(keep) - 1)[chosen[keep[chosen]]], np.empty(0)
            continue

        whole = len(at) <= WHOLE
        if whole:
            chosen = np.arange(len(at))
        else:
            crowded = violation > 0.3 * unit and violators > WORKING_SET
            chosen = _select(r, wrong, chosen[free[chosen]], crowded * to_bounds**2, random)
        if not whole or len(block) != len(at):
            block, scale = active.block(chosen)
        moved, box = x[chosen], (lower[chosen], upper[chosen], active.groups[chosen])
        stop = max(
            0.9 * max(target, plan.next_stop * unit) / violation, FLOAT32_GAIN if whole else 0.1
        )
        slopes = np.clip(r[chosen] / violation, -FIRM, FIRM).astype(np.float32)
        limit = budget.allow(10 * len(chosen) + 500)
        steps = loops.smo(block, slopes, moved, *box, violation / scale, min(stop, 0.9), limit)
        budget.spend("smo", steps, violation / unit)

        delta = moved - x[chosen]
        if not len(changed := np.flatnonzero(delta)):
            return False
        beta[at[chosen]], before = moved, active.gradient[chosen]
        if whole and active.rows.points.dtype == np.float32:
            active.gradient += sum_rows(block, changed, delta[changed])
        else:
            active.update(chosen[changed], delta[changed])
        value += float(delta @ (before + active.gradient[chosen])) / 2
        to_bounds = 1 - count((moved > box[0]) & (moved < box[1])) / max(len(changed), 1)
        to_bounds = max(to_bounds, 0.0)
        again = count(free[chosen[changed]])
        values = 0 if whole else again * (len(at) + len(chosen))
        plan.churn += steps * (0.6 * len(chosen) + 40) + 2e5 * again / len(changed)
        plan.churn += values * active.rows.value_time
    raise AssertionError


def _select(
    r: Array, wrong: Array, recent: Array, at_random: float, random: np.random.Generator
) -> Array:
    """The worst violators in each direction, and the last set's free variables against zigzag.

    The worst violators lie together, and a few steps mend them all. So while variables are still
    streaming to their bounds, a share is drawn `at_random` from everywhere near the margin.
    """
    recent = recent[: WORKING_SET // 2]
    room, priority = WORKING_SET - len(recent), wrong.copy()
    priority[recent] = -np.inf
    picked = []
    if drawn := int(0.8 * at_random * room):
        pool = np.flatnonzero(priority > -0.1 * wrong.max())
        picked.append(random.choice(pool, min(len(pool), drawn), replace=False, shuffle=False))
        priority[picked[0]] = -np.inf
    share, rising = (room - drawn) // 2, (r < 0) == (wrong > 0)
    for side in np.flatnonzero(rising), np.flatnonzero(~rising):
        if len(side) > share:
            side = side[np.argpartition(-priority[side], share)[:share]]
        picked.append(side[priority[side] > -np.inf])
    return np.concatenate([*picked, recent])
