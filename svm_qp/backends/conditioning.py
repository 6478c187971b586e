"""What the general-purpose solvers are really given: the QP rescaled, more than once if need be.

Their tolerances are partly absolute, so they work only where the multipliers are near one. That
size is unknown beforehand: each attempt guesses it, and the next learns from the last answer.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp

from svm_qp.backends.backend import Candidate, Run
from svm_qp.base.arrays import Array, Matrix
from svm_qp.base.frozen import cached
from svm_qp.qp import QP, Gram, Point
from svm_qp.qp.program import MAX_ENTRIES
from svm_qp.qp.scaling import equilibrate


class Scaled:
    """The QP in x̃, where x = columns · x̃, without its fixed variables; all matrices explicit.

    `size` is the expected size of an SVM's α, or of another QP's objective.
    """

    def __init__(self, qp: QP, size: float, *, as_given: bool = False) -> None:
        self._qp, self._cost = qp, 1 / size
        self._columns, self._rows = np.ones(qp.n), np.ones(len(qp.h) + len(qp.b))
        if isinstance(qp.P, Gram) and not len(qp.h):
            self._columns, self._rows = self._columns * size, self._rows / size
        elif not as_given:
            self._columns, self._rows = equilibrate(qp, self._cost)
        fixed = (qp.lb == qp.ub) & ((qp.lb < qp.ub).any() and not as_given)
        self.moving = moving = np.flatnonzero(~fixed)
        self._base = base = np.where(fixed, qp.lb, 0.0)
        self._D = D = self._columns[moving]
        self.n, self.lb, self.ub = len(moving), qp.lb[moving] / D, qp.ub[moving] / D
        self.q = self._cost * D * (qp.q + (qp.P @ base if base.any() else 0))[moving]
        G_rows, A_rows = np.split(self._rows, [len(qp.h)])
        self.G, self.h = self._scale(qp.G.explicit(), G_rows), G_rows * (qp.h - qp.G @ base)
        self.A, self.b = self._scale(qp.A.explicit(), A_rows), A_rows * (qp.b - qp.A @ base)

    @cached
    def P(self) -> Matrix:
        """The Hessian."""
        P = self._qp.P.explicit()
        return self._scale(P if self.n == self._qp.n else P[self.moving], self._cost * self._D)

    @cached
    def factor(self) -> Matrix | None:
        """F with P = FFᵀ, where that is the smaller."""
        if not is_factored(self._qp):
            return None
        assert isinstance(self._qp.P, Gram)
        return sp.diags_array(np.sqrt(self._cost) * self._D) @ self._qp.P.factor()[self.moving]

    def restore(self, point: Point) -> Point:
        """A point of the scaled QP, with all its multipliers, as a point of the original."""
        qp, x = self._qp, self._base.copy()
        x[self.moving] = self._D * point.x
        multipliers = np.concatenate([np.empty(0) if m is None else m for m in (point.z, point.y)])
        z, y = np.split(multipliers * self._rows / self._cost, [len(qp.h)])
        z_box = np.zeros(qp.n)
        if self.n < qp.n:
            z_box -= qp.P @ x + qp.q + qp.G.transposed(z) + qp.A.transposed(y)
        z_box[self.moving] = np.asarray(point.z_box) / (self._cost * self._D)
        return Point(x, z, y, z_box)

    def reduce(self, point: Point) -> Point:
        """The inverse of `restore`."""
        z, y = np.split(np.r_[point.z, point.y] * self._cost / self._rows, [len(self.h)])
        z_box = np.asarray(point.z_box)[self.moving] * self._cost * self._D
        return Point(point.x[self.moving] / self._D, z, y, z_box)

    def _scale(self, M: Matrix, rows: Array) -> Matrix:
        M = M if self.n == self._qp.n else M[:, self.moving]
        if sp.issparse(M):
            return sp.diags_array(rows) @ M @ sp.diags_array(self._D)
        M = M * self._D
        M *= rows[:, None]
        return M


def is_factored(qp: QP) -> bool:
    """Whether P is a Gram matrix of explicit points that take less room than it does."""
    room = qp.n**2 * (1 if qp.n < 300 else 0.5)  # when small, conditioning counts for more
    return isinstance(qp.P, Gram) and qp.P.factored and qp.P.points.data.size < room


def too_large(qp: QP, *, can_factor: bool = False) -> str | None:
    """Why the matrices cannot be built, or `None`."""
    for name, M in zip("PGA", (qp.P, qp.G, qp.A), strict=True):
        factored = name == "P" and can_factor and is_factored(qp)
        entries = M.points.data.size if factored and isinstance(M, Gram) else M.entries
        if entries > MAX_ENTRIES:
            return (
                f"it is too large, since {name} ({M.shape[0]:,} × {M.shape[1]:,}) has more than "
                f"{MAX_ENTRIES:,} entries"
            )
    return None


def attempts(qp: QP, run: Run, solve: Callable[[Scaled, float], Candidate]) -> Iterator[Candidate]:
    """Call `solve(scaled, accuracy)` with one scaling after another, and yield what it returns."""
    view, sizes, tried = run.reduction, [1.0], set()
    tight = max(min(run.tol * 1e-3, 1e-8), 1e-14)
    if view:
        cap = float(np.median(view.ub[view.ub > view.lb]))
        natural = view.margin(np.ones(len(view.A))) / view.problem.curvature
        sizes = [
            min(cap, 30 * natural),
            *([cap] if cap < np.inf else [1e6 * natural]),
            min(cap, 1.0),
        ]
        if 1e8 * natural < cap < np.inf:  # α may lie anywhere in that wide range
            sizes += np.geomspace(cap, natural, 4)[1:3].tolist()
    elif np.abs(qp.P.diagonal()).max() or qp.q.any():
        sizes = [float(np.abs(qp.P.diagonal()).max() or np.abs(qp.q).max()), 1.0]
    plan = [
        (sizes[0], 1e-8 if run.polish else tight),
        *((size, tight) for size in sizes),
        (sizes[0], 1e-6),
    ]
    plan.insert(2 if run.polish else 1, (sizes[0], tight / (1000 if run.polish else 100)))
    for _ in range(10):
        if not plan or run.budget.exhausted:
            return
        size, accuracy = plan.pop(0)
        if (key := (round(np.log10(size)), accuracy)) in tried:
            continue
        tried.add(key)
        with np.errstate(all="ignore"):
            scaled = Scaled(qp, size)
            candidate = solve(scaled, accuracy)
            point = candidate.point and scaled.restore(candidate.point)
        yield Candidate(point, candidate.verdict)
        if view and point and 1e-100 < (seen := float(np.abs(view.read(point)[0]).max())) < 1e100:
            seen = min(seen, float(view.ub.max()))
            if (round(np.log10(seen)), tight) not in tried and len(tried) < 3:
                plan.insert(0, (seen, tight))
