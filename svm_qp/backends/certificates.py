"""Proofs that a QP has no optimum. No solver's verdict is believed without one.

By Farkas' lemma each proof is a λ ≥ 0 with Mλ = (0, ..., 0, 1), for a matrix M read off the QP.
Non-negative least squares finds one with no more non-zeros than M has rows, and multiplying it out
verifies it.
"""

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import EPS, TINY, Array, Matrix, dense
from svm_qp.base.budget import Budget
from svm_qp.base.errors import InfeasibleError, UnboundedError
from svm_qp.kernels import Features
from svm_qp.qp import QP, Gram, Point
from svm_qp.qp.blocks import laid_out
from svm_qp.qp.view import DualView

MAX_DENSE = 4_000_000  # entries of one least-squares problem
ROUNDING = 32 * EPS


def raise_if_clashing(view: DualView) -> None:
    """The quick proof: one point with both signs, and no cap on either multiplier."""
    uncapped = np.isinf(view.ub)
    if not uncapped.any():
        return
    vectors = view.vectors
    sites = (
        vectors if isinstance(vectors, Gram) else Gram(vectors.points, vectors.signs, vectors.rows)
    ).distinct.rows
    if sites is None:
        return
    partner = np.full(sites.max() + 1, -1)
    negative, positive = (np.flatnonzero(uncapped & (side * vectors.signs > 0)) for side in (-1, 1))
    partner[sites[negative[::-1]]] = negative[::-1]
    i = positive[partner[sites[positive]] >= 0]
    j = partner[sites[i]]
    gain = -(view.q[i] + view.q[j]) * (view.A[:, i] == -view.A[:, j]).all(axis=0)
    if (gain > 0).any():
        ray, at = np.zeros(len(view.q)), np.argmax(gain > 0)
        ray[[i[at], j[at]]] = 1 / gain[at]
        raise dual_ray_error(view, ray)


def raise_if_no_optimum(qp: QP, view: DualView | None, hint: Point | None, budget: Budget) -> None:
    """Search for a proof, starting from the rows that weigh most in the failed point `hint`."""
    if view and (ray := _dual_ray(view, hint, budget)) is not None:
        raise dual_ray_error(view, ray)
    if qp.margin_unit or qp.P.entries > MAX_DENSE:
        return
    G, A = (sp.csr_array(M.explicit()) for M in (qp.G, qp.A))
    identity, m, k = sp.eye_array(qp.n, format="csr"), len(qp.h), len(qp.b)
    lower, upper = np.flatnonzero(qp.lb > -np.inf), np.flatnonzero(qp.ub < np.inf)

    # Infeasible: Cᵀλ = 0 and −sideᵀλ = 1, over every constraint written as Cx ≤ side.
    C = sp.vstack([G, A, -A, -identity[lower], identity[upper]], format="csr")
    side = np.concatenate([qp.h, qp.b, -qp.b, -qp.lb[lower], qp.ub[upper]])
    if len(side) and (ray := _farkas(sp.vstack([C.T, -side[None]]), None, budget)) is not None:
        z, y = ray[:m], ray[m : m + k] - ray[m + k : m + 2 * k]
        z_box = C[m + 2 * k :].T @ ray[m + 2 * k :]
        raise infeasible(qp, Point(np.zeros(qp.n), z, y, z_box))

    # Unbounded: Pd = 0, Ad = 0, Gd + s = 0 and −qᵀd = 1, and some point to start from.
    D = sp.hstack([identity[:, qp.ub == np.inf], -identity[:, qp.lb == -np.inf]], format="csr")
    along = sp.vstack([G, sp.csr_array(qp.P.explicit()), A, -qp.q[None]]) @ D
    M = sp.hstack([along, sp.eye_array(along.shape[0], m)])
    if D.shape[1] and (ray := _farkas(M, None, budget)) is not None and _is_feasible(C, side):
        raise unbounded(qp, D @ ray[: D.shape[1]])


def _dual_ray(view: DualView, hint: Point | None, budget: Budget) -> Array | None:
    """Uncapped multipliers α ≥ 0 with Σαᵢvᵢ = 0, Aα = 0 and −qᵀα = 1."""
    vectors, chosen = view.vectors, np.flatnonzero(np.isinf(view.ub))
    if not len(chosen):
        return None
    weight = np.nan_to_num(view.read(hint)[0][chosen]) if hint else np.zeros(len(chosen))
    explicit = isinstance(vectors.points, Features)
    if not explicit:
        heaviest = np.argsort(-weight, kind="stable")[:1500]
        chosen, weight = chosen[heaviest], weight[heaviest]
    points = vectors.points.take(chosen if vectors.rows is None else vectors.rows[chosen])
    coordinates = points.data if explicit else points.coordinates()
    if coordinates is None:
        return None
    signed = sp.csr_array(sp.diags_array(vectors.signs[chosen]) @ coordinates)
    found = _farkas(sp.vstack([signed.T, view.A[:, chosen], -view.q[None, chosen]]), weight, budget)
    if found is None:
        return None
    ray = np.zeros(len(view.q))
    ray[chosen] = found
    if not explicit:  # the coordinates were derived, so the kernel values have the last word
        P = view.qp.P
        if (np.abs(P @ ray) > 32 * ROUNDING * P.size(ray))[chosen].any():
            return None
    return ray


def _farkas(M: Matrix, weight: Array | None, budget: Budget) -> Array | None:
    """A verified λ ≥ 0 with Mλ = (0, ..., 0, 1), or `None`. Columns join as they are needed."""
    from scipy.optimize import nnls

    M = sp.csr_array(M)
    row_scale = 1 / (abs(M).max(axis=1).toarray() + TINY)
    M = sp.csc_array(sp.diags_array(row_scale) @ M)
    column_scale = 1 / (abs(M).max(axis=0).toarray() + TINY)
    M, (height, width) = sp.csc_array(M @ sp.diags_array(column_scale)), M.shape
    batch = min(2 * height + 50, 400)
    order = np.random.default_rng(0).permutation(width)
    columns = (order if weight is None else order[np.argsort(-weight[order], kind="stable")])[
        :batch
    ]
    last = np.inf
    while budget.seconds < budget.time_limit:
        budget.spend("certificate", 0)
        part = M[:, columns]
        rows = np.union1d(part.indices, [height - 1])
        if len(rows) * len(columns) > MAX_DENSE:
            break
        part, target = dense(part[rows]), (rows == height - 1).astype(float)
        try:
            ray = nnls(part, target, maxiter=30 * len(columns))[0]
        except RuntimeError:
            break
        used = ray > 1e-13 * ray.max()
        columns, part, ray = columns[used], part[:, used], ray[used]
        if len(ray):
            ray = np.maximum(ray + np.linalg.lstsq(part, target - part @ ray)[0], 0)
            size = np.abs(part) @ (ray + ray.max() / len(ray))
            if (np.abs(target - part @ ray) <= ROUNDING * size).all() and size[-1] < 1e11:
                whole = np.zeros(width)
                whole[columns] = ray * column_scale[columns] * row_scale[-1]
                return whole
        miss = np.zeros(height)
        miss[rows] = target - part @ ray
        if not miss @ miss < last * (1 - 1e-9):
            break
        last = float(miss @ miss)
        columns = np.union1d(columns, np.argsort(-(miss @ M))[:batch])
    return None


def _is_feasible(C: Matrix, side: Array) -> bool:
    from scipy.optimize import linprog

    if not len(side):
        return True
    x = linprog(np.zeros(C.shape[1]), C, side, bounds=(None, None)).x
    if x is None:
        return False
    size = abs(C) @ (np.abs(x) + 1e-3 * np.abs(x).max()) + np.abs(side)
    return bool((C @ x - side <= 1e-9 * size).all())


def dual_ray_error(view: DualView, ray: Array) -> Exception:
    """The error for a ray of an SVM's dual, which proves its primal infeasible."""
    if view.width is None:
        return unbounded(view.qp, ray)
    return infeasible(view.qp, Point(np.zeros(view.qp.n), ray, np.zeros(0), np.zeros(view.qp.n)))


def infeasible(qp: QP, proof: Point) -> InfeasibleError:
    """The error that carries these multipliers."""
    kinds = (
        (qp.inequalities, proof.z, ""),
        (qp.equalities, proof.y, ""),
        (qp.variables, proof.z_box, "the bounds on "),
    )
    names = [
        f"{prefix}'{block.name}'"
        for blocks, multipliers, prefix in kinds
        for block, part in laid_out(blocks)
        if np.asarray(multipliers)[part].any()
    ]
    return InfeasibleError(
        f"The QP is infeasible: no x meets {' and '.join(names)}. `.certificate` holds multipliers "
        "that add those constraints up to a contradiction; relax one of the rows that it uses.",
        proof,
    )


def unbounded(qp: QP, direction: Array) -> UnboundedError:
    """The error that carries this direction."""
    names = [f"'{block.name}'" for block, part in laid_out(qp.variables) if direction[part].any()]
    return UnboundedError(
        f"The QP is unbounded: the objective falls for ever along `.certificate.x`, which moves "
        f"{' and '.join(names)}. Add a bound or a constraint that stops it.",
        Point(direction),
    )
