"""The cvxopt backend: unpack, convert, call, map back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from svm_qp.backends.backend import Candidate, Run
from svm_qp.backends.conditioning import Scaled, attempts, too_large
from svm_qp.base.arrays import TINY, Array, Matrix, dense
from svm_qp.base.budget import Budget
from svm_qp.native import cholesky
from svm_qp.qp import QP, Point

SMALL = 300  # up to this many variables, even a sparse system is factored as a dense one
DENSE = 2_000  # and up to this many, once a diagonal block is eliminated


@dataclass(frozen=True)
class Cvxopt:
    """cvxopt's primal-dual interior-point method, `coneqp`."""

    name = "cvxopt"

    def refuses(self, qp: QP) -> str | None:
        """Why cvxopt cannot take the QP, or `None`."""
        return too_large(qp)

    def solve(self, qp: QP, run: Run) -> Iterator[Candidate]:
        """Yield cvxopt's answer under each scaling."""
        return attempts(qp, run, lambda scaled, accuracy: _call(scaled, accuracy, run.budget))


def _call(m: Scaled, accuracy: float, budget: Budget) -> Candidate:
    import cvxopt
    from cvxopt import matrix, misc, solvers

    def convert(M: Matrix) -> Any:
        if not sp.issparse(M):
            return matrix(M)
        M = M.tocoo()
        return cvxopt.spmatrix(M.data, M.row.astype(int), M.col.astype(int), M.shape)

    # cvxopt has no bounds, so the finite ones become rows of G.
    lower, upper = np.flatnonzero(m.lb > -np.inf), np.flatnonzero(m.ub < np.inf)
    identity = sp.eye_array(m.n, format="csr")
    G = sp.vstack([sp.csr_array(m.G), -identity[lower], identity[upper]], format="csr")
    h = np.concatenate([m.h, -m.lb[lower], m.ub[upper]])
    kept = _independent_rows(m.A)
    A, b = dense(m.A)[kept], m.b[kept]
    data = convert(m.P), matrix(m.q), convert(G), matrix(h)
    equalities = {"A": matrix(A), "b": matrix(b)}
    coupled = _coupled(m.P, G) if sp.issparse(m.P) and m.n > SMALL else m.n
    own_factor = coupled <= DENSE or not sp.issparse(m.P)
    if not own_factor:
        sparse_factor = misc.kkt_chol2(data[2], {"l": len(h), "q": [], "s": []}, equalities["A"])

    def kktsolver(W: Any) -> Any:
        if budget.seconds > budget.time_limit:
            raise ArithmeticError  # on which cvxopt returns its current iterate
        budget.spend("cvxopt", 0)
        if own_factor:
            return _kkt(m.P, G, A, np.asarray(W["di"]).ravel(), coupled)
        return sparse_factor(W, data[0])

    options = dict.fromkeys(("abstol", "reltol", "feastol"), accuracy)
    options |= {"show_progress": False, "maxiters": budget.allow(100), "refinement": 1}
    try:
        result = solvers.coneqp(*data, **equalities, kktsolver=kktsolver, options=options)
    except (ValueError, ArithmeticError) as error:
        return Candidate(None, f"failed ({error})")
    budget.spend("cvxopt", result["iterations"])
    x, multipliers = np.array(result["x"]).ravel(), np.array(result["z"]).ravel()
    z, z_lower, z_upper = np.split(multipliers, [len(m.h), len(m.h) + len(lower)])
    y, z_box = np.zeros(len(m.b)), np.zeros(m.n)
    y[kept] = np.array(result["y"]).ravel()
    z_box[upper] += z_upper
    z_box[lower] -= z_lower
    return Candidate(Point(x, z, y, z_box), result["status"])


def _independent_rows(A: Matrix) -> Array:
    """cvxopt needs A to have full rank. The checker still holds the answer to every row."""
    if not A.shape[0]:
        return np.arange(0)
    R, order = scipy.linalg.qr(dense(A).T, mode="r", pivoting=True)
    pivots = np.abs(R.diagonal())
    return np.sort(order[: np.count_nonzero(pivots > 1e-12 * pivots[0])])


def _coupled(P: Matrix, G: Matrix) -> int:
    """How many variables come before those, like slacks, that never meet each other."""
    pattern = sp.triu(abs(P) + abs(G).T @ abs(G), 1)
    return int(pattern.row.max(initial=0)) + 1


def _inverse(P: Matrix, added: Matrix, coupled: int) -> Callable[[Array], Array]:
    """(P + added)⁻¹, whose block past the first `coupled` variables is diagonal."""
    k = coupled
    if sp.issparse(P):
        whole = sp.csr_array(P + added)
        border, diagonal = whole[k:, :k], whole.diagonal()[k:] + TINY
        P = dense(whole[:k, :k] - border.T @ sp.diags_array(1 / diagonal) @ border)
        added = sp.coo_array((k, k))
    else:
        border, diagonal, added = np.empty((0, k)), np.empty(0), added.tocoo()
    for ridge in 0, 1e-14, 1e-11, 1e-8:  # P may be semidefinite only to its rounding
        H = np.array(P.T, order="F")
        H[added.row, added.col] += added.data
        H.flat[:: len(H) + 1] += ridge * np.where(H.diagonal() > 0, H.diagonal(), 1)
        U, failed = scipy.linalg.lapack.dpotrf(H, overwrite_a=True, clean=False)
        if not failed:
            break
    else:
        raise ArithmeticError("the Newton system is singular")

    def inverse(rhs: Array) -> Array:
        head = cholesky.solve(U.T, rhs[:k] - (rhs[k:] / diagonal) @ border)
        return np.concatenate([head, (rhs[k:] - border @ head) / diagonal])

    return inverse


def _kkt(P: Matrix, G: Matrix, A: Array, inverse_d: Array, coupled: int) -> Callable[..., None]:
    """cvxopt's Newton system through SciPy, whose LAPACK and sparse products are far faster."""
    WG = sp.diags_array(inverse_d) @ G
    inverse = _inverse(P, WG.T @ WG, coupled)
    Z = np.array([inverse(row) for row in A]).reshape(A.shape)

    def solve(*vectors: Any) -> None:
        x, y, z = (np.asarray(vector)[:, 0] for vector in vectors)
        z *= inverse_d
        step = inverse(x + z @ WG)
        try:
            y[:] = np.linalg.solve(A @ Z.T, A @ step - y)
        except np.linalg.LinAlgError as error:
            raise ArithmeticError from error
        x[:] = step - y @ Z
        z[:] = WG @ x - z

    return solve
