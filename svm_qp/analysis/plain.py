"""A classifier as a native problem with one variable for each row, as its analyses need it."""

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.formulations import KernelDual, Solution
from svm_qp.native.problem import Problem, State


def plain_problem(dual: KernelDual, rows: Array) -> Problem:
    """The problem over `rows`, with no copies merged."""
    points, y = dual._space.solved.take(rows), dual.signs[rows]
    box = np.minimum(y * dual.caps[rows], 0), np.maximum(y * dual.caps[rows], 0)
    sums = np.ones((1, len(y))), np.zeros(1)
    return Problem(points, -y, *box, *sums, None, points.self_apply, lambda _: 1.0)


def plain_state(solution: Solution, rows: Array) -> State:
    """The solution as a state of that problem."""
    beta = solution.coefficients[rows]
    return State(
        beta, np.array(solution._y), np.array(beta if solution._w is None else solution._w)
    )
