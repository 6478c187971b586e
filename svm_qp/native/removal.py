"""The optimum once one variable is fixed at zero, for each of many variables in turn.

Removing a row disturbs little beyond the margin. So one block of K, on the rows nearest it, serves
every removal: SMO on that block finds the new free set, and the equations on that face give the
answer. These are proposals, and the caller checks them.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svm_qp.base.arrays import Array, count
from svm_qp.native import loops
from svm_qp.native.faces import NoFactorError, WorkingRows, onto_face
from svm_qp.native.gradient import as_single
from svm_qp.native.problem import Problem, State, violations

FACE_FOUND = 1e-5  # the violation at which SMO's free set is usually the right one


def removals(problem: Problem, optimum: State, removed: Array) -> Iterator[State | None]:
    """For each variable of `removed`, a proposal for the optimum without it, or `None`."""
    r = problem.residual(optimum, problem.scores(optimum.u))
    held = -violations(optimum.beta, r, problem.lower, problem.upper)
    size = min(2 * count(problem.free(optimum.beta)) + 64, loops.INDEX_BITS + 1)
    near = np.sort(np.argsort(held, kind="stable")[:size])
    block, scale = as_single(problem.points.take(near).gram())
    rows, groups = WorkingRows(problem, np.ones(len(r), bool), 0), np.zeros(len(near), np.intp)
    sigma = problem.largest_sigma(optimum.beta, 1.0, 1e-13)
    for variable in removed:
        lower, upper = problem.lower.copy(), problem.upper.copy()
        lower[variable] = upper[variable] = 0
        without = replace(problem, lower=lower, upper=upper)
        beta = without.feasible(optimum.beta)
        slopes = r[near] + rows.scores(rows.lift(beta - optimum.beta), near)
        moved, box = beta[near], (lower[near], upper[near], groups)
        loops.smo(block, slopes.astype(np.float32), moved, *box, 1 / scale, FACE_FOUND, 200 * size)
        beta[near] = moved
        beta = without.snapped(beta)
        free, start = without.free(beta), State(beta, optimum.b, problem.lift(beta))
        try:
            yield onto_face(problem, rows, free, sigma)(start, problem.p) if free.any() else None
        except NoFactorError:
            yield None
