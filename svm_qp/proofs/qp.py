"""Proofs for a QP: its rows are C = (G; A), with r = (h, b) and the multipliers (z, y)."""

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, count
from svm_qp.base.errors import UnsupportedError
from svm_qp.kernels import Precomputed
from svm_qp.proofs import prover
from svm_qp.proofs.kernels import Values, values_of
from svm_qp.proofs.matrix import Exact
from svm_qp.proofs.numbers import (
    Reading,
    binary,
    decimal,
    exactly,
    fraction,
    fractions,
    zeros,
)
from svm_qp.proofs.program import Box, Hessian, Program, combinations
from svm_qp.proofs.proof import Digits, Proof
from svm_qp.proofs.search import Outcome, search
from svm_qp.proofs.statement import InnerProducts, Quadratic
from svm_qp.proofs.work import OutOfWork, allowance


def prove(qp: Quadratic, x: Array, z: Array, y: Array) -> Proof:
    """Bounds on the optimal value and, if they are in reach, the exact x, z and y."""
    P = _checked(qp, x)
    with prover.bounded_work():
        K, points = values_of(P.kernel, P.X, decimal, rounded=False, origin=P.origin)

        def stated(read: Reading) -> Program:
            return _program(qp, P, K, points, read)

        program = stated(decimal)
        minimum = prover.prove(program, stated, x, np.append(z, y))
    if minimum.optimum is None:
        return Proof(minimum.lower, minimum.upper, note=minimum.note)
    exact = digits_of(program, minimum.optimum)
    return Proof(
        minimum.lower, minimum.upper, exact=True, objective=fraction(minimum.optimum.value),
        x=exact.x, z=exact.z, y=exact.y, z_box=exact.z_box,
    )  # fmt: skip


def more_digits(
    qp: Quadratic, x: Array | None = None, z: Array | None = None, y: Array | None = None
) -> Digits | None:
    """The exact outcome, with each float read as its binary value; `None` if that is too dear.

    x, z and y are a guess, which may be poor or absent. Convexity is the caller's to test.
    """
    x = np.zeros(len(qp.q)) if x is None else x
    multipliers = np.append(
        np.zeros(len(qp.h)) if z is None else z, np.zeros(len(qp.b)) if y is None else y
    )
    try:
        P = _checked(qp, x)
        with allowance(prover.DIGITS_SECONDS):
            K, points = values_of(P.kernel, P.X, binary, rounded=True)
            program = _program(qp, P, K, points, binary)
            outcome = search(program, x, None if z is None and y is None else multipliers)
    except (OutOfWork, UnsupportedError):
        return None
    return digits_of(program, outcome) if prover.is_faithful(program, outcome) else None


def digits_of(program: Program, outcome: Outcome) -> Digits:
    """An outcome in a QP's terms."""
    n, v = program.n, outcome.v
    if outcome.status == "optimal":
        g, denominator = program.scaled_gradient(v)
        z_box = -g[:n] / denominator
    else:
        z_box = zeros(n) - program.C.T @ v[n:]
    parts = *np.split(v, [n, n + count(program.box.has_lower[n:])]), z_box
    return Digits(outcome.status, *map(fractions, parts))


def _checked(qp: Quadratic, x: Array) -> InnerProducts:
    """P as inner products, once the QP has proved small enough."""
    n, P = len(qp.q), qp.P
    if not isinstance(P, InnerProducts):
        P = InnerProducts(Precomputed(), P, sp.eye_array(n))
    others = sum(M.nnz if sp.issparse(M) else count(M) for M in (qp.G, qp.A))
    prover.check_size(P.kernel, P.X, n + len(qp.h) + len(qp.b), count(x), others)
    return P


def _program(qp: Quadratic, P: InnerProducts, K: Values, points: Array, read: Reading) -> Program:
    rows = sp.vstack([sp.csr_array(qp.G), sp.csr_array(qp.A)])
    inequalities = np.arange(rows.shape[0]) < len(qp.h)
    return Program(
        Hessian(K, combinations(P.vectors, points, read)),
        Exact.read(rows, read),
        exactly(np.concatenate([qp.q, qp.h, qp.b]), read),
        Box.read(qp.lb, qp.ub, read).with_multipliers(inequalities),
    )
