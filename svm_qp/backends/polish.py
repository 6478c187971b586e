"""Finishing a backend's point on its active set.

The polish only tidies. A point that it would have to move far is left to fail the check, so that
it can neither hide a broken backend nor stand in for one.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from svm_qp.backends.backend import Candidate, Run
from svm_qp.backends.conditioning import Scaled, too_large
from svm_qp.base.arrays import Array, count
from svm_qp.native import polish as native
from svm_qp.native.faces import step_time
from svm_qp.native.problem import Problem, State
from svm_qp.qp import QP, KKTReport, Point

SOLVED = 1e-6  # the residual and gap within which a backend has done the solving
CHEAP = 2e6  # modelled nanoseconds for one Newton step
FEW_ROWS = 200  # up to here, even a solve to a loose tolerance is polished
FARTHEST = 0.25  # relative to the size of the point


def is_cheap(candidate: Candidate, run: Run) -> bool:
    """Whether to polish a point even if it would pass as it is."""
    if not candidate.on_bounds or not run.reduction or not candidate.point:
        return True
    if run.tol > SOLVED:  # a loose tolerance asks for speed
        return len(run.reduction.q) <= FEW_ROWS
    low, high = run.reduction.active(candidate.point, True)
    return step_time(run.reduction.problem, count(~low & ~high), len(low)) < CHEAP


def leaves_w_loose(report: KKTReport, run: Run) -> bool:
    """Whether a gap that is small beside a huge objective still lets a score be off by 1%.

    It uses ‖w − w*‖² ≤ 2 · gap. Such an interior point is no answer unless the polish mends it.
    """
    if not run.reduction or not run.reduction.problem.explicit or run.tol > SOLVED:
        return False
    distance = np.sqrt(2 * report.gap * abs(report.objective))  # the gap is relative
    return bool(distance * run.reduction.vectors.lengths.max() > 1e-2)


def polished(point: Point, on_bounds: bool, run: Run) -> Point | None:
    """The exact optimum beside `point`, or `None` if none is found there."""
    own = None if on_bounds else run.checker(point)
    point = point if own is None else own.point  # with every multiplier filled in
    with np.errstate(all="ignore"):
        if not (reduction := run.reduction):
            return _polish_general(run.checker.qp, point)
        from svm_qp.native.refine import is_blurred, refine, settle  # this imports Numba

        problem, limits = reduction.problem, (run.tol, run.budget)
        start = reduction.state(point, None if on_bounds else reduction.active(point, False))
        guess = None if on_bounds else problem.free(start.beta)
        state = native.polish(problem, start, run.budget, guess)
        if own is None:
            state = start if state is None and is_blurred(problem, start) else state
        elif (
            max(own.residual * problem.unit(start.beta, start.b) / problem.margin(start.b), own.gap)
            <= SOLVED
        ):
            if state is None or _is_small(problem):
                state = settle(problem, state or start, *limits)
        elif state is not None and _is_far(problem, state, start):
            return None
        if state is not None and run.tol <= SOLVED and is_blurred(problem, state):
            state = refine(problem, state, *limits)
        return None if state is None else reduction.point(state)


def _is_far(problem: Problem, state: State, start: State) -> bool:
    moved, size = np.abs(state.beta - start.beta).sum(), np.abs(start.beta).sum()
    nothing = not state.beta.any() and size * problem.curvature < 1e-3
    return not (moved <= FARTHEST * size or nothing)


def _is_small(problem: Problem) -> bool:
    """Whether Newton steps on all the rows of a linear problem cost next to nothing."""
    return problem.explicit and step_time(problem, len(problem.p), len(problem.p)) < CHEAP


def _polish_general(qp: QP, point: Point) -> Point | None:
    """Solve the KKT equations with the tight constraints as equalities; revise those and repeat."""
    if too_large(qp):
        return None
    m = Scaled(qp, float(np.abs(qp.P.diagonal()).max() or np.abs(qp.q).max() or 1.0))
    start = m.reduce(point)
    assert start.z is not None and start.y is not None and start.z_box is not None
    lower, upper = np.flatnonzero(m.lb > -np.inf), np.flatnonzero(m.ub < np.inf)
    identity, P = sp.eye_array(m.n, format="csr"), sp.csr_array(m.P)
    C = sp.vstack([sp.csr_array(m.A), sp.csr_array(m.G), -identity[lower], identity[upper]], "csr")
    side = np.concatenate([m.b, m.h, -m.lb[lower], m.ub[upper]])
    z = np.concatenate(
        [start.y, start.z, np.maximum(-start.z_box[lower], 0), np.maximum(start.z_box[upper], 0)]
    )
    x, equality = start.x.copy(), np.arange(len(side)) < len(m.b)
    x_size, z_size = np.abs(x).max() or 1.0, max(np.abs(z).max(initial=0), np.abs(m.q).max()) or 1.0
    rows, at_lower, at_upper = _seems_tight(qp, point)
    tight = np.concatenate(
        [equality[: len(m.b)], rows, at_lower[m.moving[lower]], at_upper[m.moving[upper]]]
    )
    for _ in range(native.MAX_FACES):
        z[~tight] = 0
        x, z[tight] = _solve_equalities(P, m.q, C[tight], side[tight], x, z[tight])
        violated = C @ x - side > 1e-14 * (abs(C) @ np.abs(x) + np.abs(side))
        revised = equality | np.where(tight, z >= -1e-14 * z_size, violated)
        if (revised == tight).all():
            break
        tight = revised
    if not np.abs(x - start.x).max() <= FARTHEST * np.abs(start.x).max() + 1e-3 * np.abs(
        m.q
    ).max() + 1e-3 * (not m.q.any()):
        return None
    z = np.where(equality, z, np.maximum(z, 0))
    ends = np.cumsum([len(m.b), len(m.h), len(lower)])
    y, z_rows, z_lower, z_upper = np.split(z, ends)
    z_box = np.zeros(m.n)
    z_box[upper] += z_upper
    z_box[lower] -= z_lower
    x[np.abs(x) < 1e-20 * x_size] = 0
    for vector in z_rows, y, z_box:
        vector[np.abs(vector) < 1e-20 * z_size] = 0
    result = m.restore(Point(x, z_rows, y, z_box))
    for at, bound, part in zip(
        (lower, upper), (qp.lb, qp.ub), np.split(tight, ends)[2:], strict=True
    ):
        on = m.moving[at[part]]
        result.x[on] = bound[on]
    return result


def _seems_tight(qp: QP, point: Point) -> tuple[Array, Array, Array]:
    """The rows of G, lower bounds and upper bounds whose multiplier outweighs their slack."""
    sizes, x = qp.sizes, point.x
    push = np.asarray(point.z_box) / sizes.stationarity
    return (
        point.z / sizes.z > (qp.h - qp.G @ x) / sizes.inequality,
        -push > (x - qp.lb) / sizes.x,
        push > (qp.ub - x) / sizes.x,
    )


def _solve_equalities(
    P: sp.csr_array, q: Array, C: sp.csr_array, side: Array, x: Array, z: Array
) -> tuple[Array, Array]:
    """The solution of Px + q + Cᵀz = 0, Cx = side nearest the given one, whatever the ranks."""
    K = sp.block_array([[P, C.T], [C, None]], format="csc") if len(z) else P.tocsc()
    rhs, solution = np.concatenate([-q, side]), np.concatenate([x, z])
    ridge = sp.diags_array(np.repeat([1e-11, -1e-11], [len(x), len(z)]))
    try:
        factor = splu((K + ridge).tocsc())
    except RuntimeError:
        return x, z
    for _ in range(10):
        solution += factor.solve(rhs - K @ solution)
    return solution[: len(x)], solution[len(x) :]
