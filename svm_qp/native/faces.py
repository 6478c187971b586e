"""The Newton system on a face of the box, which the Newton solver and the polish share.

On the free variables F, with residuals r, sum errors e = Aβ − total and drift h = w − Φᵀβ:

    dw − Φ_Fᵀ δ = −h,      Φ_F dw + A_Fᵀ db + δ/σ = −r,      A_F δ = −e.

The proximal term δ/σ keeps it solvable whatever the rank. Eliminating dw leaves a system with one
unknown for each free variable; eliminating δ leaves one for each feature. The smaller is solved.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.linalg

from svm_qp.base.arrays import EPS, TINY, Array, dense
from svm_qp.base.threads import parallel_map, spans
from svm_qp.kernels.precomputed import Stored
from svm_qp.native import cholesky
from svm_qp.native.problem import Problem, State

MAX_ORDER = 8_000  # of a matrix that is factored: 512 MB
Step = tuple[Array, Array, Array]  # δ, db, du
Solver = Callable[[Array, Array, Array], Step]  # of r, e, h


class NoFactorError(Exception):
    """The face is too large to factor, or its kernel is indefinite."""


def step_time(problem: Problem, free: int, rows: int) -> float:
    """A model of one Newton step's time in nanoseconds, by which solvers choose what to do next."""
    points = problem.points
    order = min(free, points.width) if problem.explicit else free
    if order > MAX_ORDER:
        return np.inf
    build = free * order * (3 + (order if order < free else points.value_cost) / 40)
    score = rows * (1 if problem.explicit else free) * points.value_cost / 30
    return float(order**3 / 140 + build + score + 20 * rows + 1e5)


class WorkingRows:
    """The variables that may move in one round; the rest stay at their bounds."""

    def __init__(self, problem: Problem, chosen: Array, free: int) -> None:
        everything = chosen.sum() > 0.8 * len(chosen) and problem.explicit
        self.rows = slice(None) if everything else np.flatnonzero(chosen)
        self.explicit, self.A = problem.explicit, np.ascontiguousarray(problem.A[:, self.rows])
        self.lower, self.upper = problem.lower[self.rows], problem.upper[self.rows]
        self.points = problem.points if everything else problem.points.take(self.rows)
        self.weights = slice(None) if self.explicit else self.rows  # our part of u
        if not self.explicit and len(self.points) <= min(max(600, 1.5 * free), MAX_ORDER / 2):
            self.points = Stored(self.points.gram())
        self._gram: Stored | None = None
        self._moments: tuple[Array, Array] | None = None

    def lift(self, delta: Array) -> Array:
        """The change in u that a change in these variables gives."""
        return self.points.combine(delta) if self.explicit else delta

    def scores(self, du: Array, among: Array | None = None) -> Array:
        """The change in the scores of these rows, or of some `among` them."""
        if not self.explicit:
            return self.points.self_apply(du, among)
        if among is not None and len(among) < len(self.lower) / 8:
            return self.points.take(among).scores(du)
        return self.points.scores(du)[slice(None) if among is None else among]

    def face(self, free: Array, sigma: float, *, rough: bool = False) -> tuple[Solver, bool]:
        """Factor the system on the variables marked `free`, and say if it is only approximate.

        Far from the optimum (`rough`), a sample of a huge free set gives as good a step.
        """
        count = np.count_nonzero(free)
        if self.explicit:
            width = self.points.width
            # Kernel values lose the small columns beside the large ones, where σ lets those matter.
            delicate = width <= 500 and sigma * self.points.norms.max() > 1e11
            if count > (0.9 if len(free) <= 3 * count else 0.3) * width or delicate or width <= 50:
                wide = rough and width > 100 and not self.points.sparse
                stride = max(count // (2 * width), 1) if wide else 1
                return self._by_features(free, sigma, stride), stride > 1
        return self._by_variables(np.flatnonzero(free), sigma), False

    def _by_variables(self, free: Array, sigma: float) -> Solver:
        """(K_FF + I/σ) δ + A_Fᵀ db = Φ_F h − r."""
        if len(free) > MAX_ORDER:
            raise NoFactorError
        if self.explicit and self._gram is None and len(self.lower) <= min(3 * len(free), 3000):
            self._gram = Stored(self.points.gram())
        points, A = (self._gram or self.points).take(free), self.A[:, free]
        held = np.flatnonzero(A.any(axis=1))
        A = A[held]
        if len(free):
            inverse, rho = self._factor(points, A, sigma)
            Z = np.array([inverse(a) for a in A]).reshape(A.shape)

        def solve(r: Array, e: Array, h: Array) -> Step:
            delta, db = np.zeros(len(self.lower)), np.zeros(len(e))
            if len(free):
                step = inverse(self.scores(h, free) - r if h.any() else -r)
                db[held] = np.linalg.solve(A @ Z.T, A @ step + e[held])
                delta[free] = step - db[held] @ Z
                db[held] -= rho * e[held]
            return delta[free], db, self.lift(delta) - h

        return solve

    def _factor(
        self, points: Stored, A: Array, sigma: float
    ) -> tuple[Callable[[Array], Array], float]:
        """The inverse of K + ρAᵀA + I/σ. The ρ term changes only db, and makes K better posed."""
        diagonal = np.abs(points.diagonal)
        rho = float(np.sort(diagonal)[len(diagonal) // 2]) or 1.0
        for allowance in 16, 16e2, 16e4, 16e7:  # K may be semidefinite only to its rounding
            M = points.gram()
            if len(A) == 1 and (A == 1).all():
                M += rho
            else:
                M += A.T @ (rho * A)
            M.flat[:: len(M) + 1] += np.maximum(1 / sigma, allowance * EPS * (diagonal + rho))
            if cholesky.factor(M):
                return partial(cholesky.solve, M), rho
        raise NoFactorError

    def _by_features(self, free: Array, sigma: float, stride: int) -> Solver:
        """(MᵀM + diag(I/σ, 0)) (dw, db) = (−h, e)/σ − Mᵀr, where M = [Φ_F, A_Fᵀ]."""
        d, k = self.points.width, len(self.A)
        if d > MAX_ORDER:
            raise NoFactorError
        if stride > 1:
            H = self._add_outer(np.zeros((d + k, d + k)), np.flatnonzero(free)[::stride], stride)
        else:
            H = self._second_moments(free, sigma).copy()
        diagonal = H.diagonal().copy()
        held = np.logical_and(self.A, free).any(axis=1)
        diagonal[:d] += 1 / sigma
        diagonal[d:] += ~held
        H.flat[:: d + k + 1] = diagonal
        accurate = cholesky.factor(H) and (H.diagonal() ** 2 > 1e-11 * diagonal).all()
        free = free.copy()

        def solve(r: Array, e: Array, h: Array) -> Step:
            e, pulled = e * held, r.any()
            if pulled or not accurate:
                points, A = self.points.take(np.flatnonzero(free)), self.A[:, free]
            if accurate:
                rhs = np.concatenate([-h, e]) / sigma
                if pulled:
                    rhs -= np.concatenate([points.combine(r), A @ r])
                step = cholesky.solve(H, rhs)
            else:
                step = _least_squares(dense(points.data), A, sigma, r, e, h)
            dw, db = step[:d], step[d:]
            # δ is σ times a difference that rounding can swamp. Only the polish (r ≠ 0) uses it.
            delta = -sigma * (r + points.scores(dw) + db @ A) if pulled else r
            return delta, db, dw

        return solve

    def _second_moments(self, free: Array, sigma: float) -> Array:
        """MᵀM, updated by the rows that came and went where that is cheaper and accurate enough."""
        if self._moments is not None and self.points.width > 16:
            was_free, moments = self._moments
            changed = np.flatnonzero(free != was_free)
            if len(changed) < 0.7 * np.count_nonzero(free) and sigma * moments.max() < 1e11:
                self._add_outer(moments, changed[free[changed]], 1)
                self._add_outer(moments, changed[~free[changed]], -1)
                self._moments = free.copy(), moments
                return moments
        moments = np.zeros((self.points.width + len(self.A),) * 2)
        self._moments = free.copy(), self._add_outer(moments, np.flatnonzero(free), 1)
        return self._moments[1]

    def _add_outer(self, out: Array, rows: Array, weight: float) -> Array:
        """Add weight · MᵀM, over some rows of M, to at least the lower triangle of `out`."""
        data, d, A = self.points.data, self.points.width, self.A
        if self.points.sparse:
            from svm_qp.native.loops import add_outer_products

            add_outer_products(data.indptr, data.indices, data.data, A, rows, float(weight), out)
            return out

        def products(part: slice) -> tuple[Array, Array, Array]:
            X, a = data.take(rows[part], axis=0), A.take(rows[part], axis=1)
            return X.T @ X, a @ X, a @ a.T

        shared = len(rows) * d * d > 5e7
        step = min(len(rows) // (1 + shared) + 1, 10_000_000 // d)
        for parts in parallel_map(products, spans(len(rows), step)):
            for block, part in zip((out[:d, :d], out[d:, :d], out[d:, d:]), parts, strict=True):
                block += part if weight == 1 else np.multiply(part, weight, out=part)
        return out


def onto_face(
    problem: Problem, rows: WorkingRows, free: Array, sigma: float
) -> Callable[[State, Array], State]:
    """A function of a state and p, which moves the free variables to where they have no residual.

    `rows` must hold every variable.
    """
    at, solve = np.flatnonzero(free), rows.face(free, sigma)[0]

    def correct(state: State, p: Array) -> State:
        beta, b, u = state.beta.copy(), state.b, state.u if rows.explicit else state.beta
        for turn in range(4):
            r = p[at] + b + rows.scores(u, at)
            if turn and not rows.explicit and np.abs(r).max() < 1e-13:
                break
            delta, db, du = solve(r + TINY, problem.miss(beta), u - problem.lift(beta))
            beta[at] += delta
            b, u = b + db, u + du
            if np.abs(delta).max() <= 1e-9 * np.abs(beta).max():
                break
        return State(beta, b, u)

    return correct


def _least_squares(X: Array, A: Array, sigma: float, r: Array, e: Array, h: Array) -> Array:
    """The system by features, through QR, which has the square root of its condition number."""
    (m, d), k, root = X.shape, len(A), np.sqrt(sigma)
    squares = np.einsum("ij,ij->i", A, A)
    shift = (e / np.where(squares > 0, squares, 1) / sigma) @ A  # carries e into the residuals
    M = np.zeros((m + d + k, d + k + 1), order="F")
    M[:m, :d], M[:m, d:-1], M[:m, -1] = X, A.T, shift - r
    M[m + np.arange(d + k), np.arange(d + k)] = np.concatenate([np.full(d, 1 / root), squares == 0])
    M[m : m + d, -1] = -h / root - root * (shift @ X)
    R = scipy.linalg.qr(M, overwrite_a=True, mode="raw", check_finite=False)[1]
    return np.asarray(scipy.linalg.blas.dtrsv(R[: d + k, :-1], R[: d + k, -1]))
