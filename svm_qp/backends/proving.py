"""A QP, as the plain data that the prover takes.

An operator is stated by what it is made of, so that a `Gram` is proved on its rows and its kernel,
and not on their rounded products.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix
from svm_qp.base.errors import UnsupportedError
from svm_qp.kernels import Function, Kernel, Precomputed
from svm_qp.kernels.bordered import Bordered
from svm_qp.kernels.function import Called
from svm_qp.kernels.precomputed import Stored
from svm_qp.kernels.rows import Rows
from svm_qp.proofs import Digits, InnerProducts, Proof, Quadratic
from svm_qp.qp import QP, Gram, Point


def prove(qp: QP, x: Array, z: Array, y: Array) -> Proof:
    """The proof for a QP, from a point that may be loose."""
    from svm_qp.proofs import qp as exact

    return exact.prove(stated(qp), x, z, y)


def more_digits(qp: QP, near: Point) -> Digits | None:
    """The QP's exact outcome, from a guess; `None` if that is too dear or cannot be stated."""
    from svm_qp.proofs import qp as exact

    try:
        return exact.more_digits(stated(qp), near.x, near.z, near.y)
    except UnsupportedError:
        return None


def stated(qp: QP) -> Quadratic:
    """The QP's own numbers."""
    P = _inner_products(qp.P) if isinstance(qp.P, Gram) else qp.P.explicit()
    return Quadratic(P, qp.q, qp.G.explicit(), qp.h, qp.A.explicit(), qp.b, qp.lb, qp.ub)


def _inner_products(P: Gram) -> InnerProducts:
    points: Any = P.points
    if isinstance(points, Bordered):  # each entry is a row of the base, or a sum of other points
        kernel, X, origin = _rows(points.base)
        parts = [X, *(_rows(anchors)[1] for anchors, _ in points.sums)]
        X = sp.vstack(list(map(sp.csr_array, parts)), "csr")
        choices = sp.block_diag([sp.eye_array(len(points)), *(w.T for _, w in points.sums)])
        entries = np.where(points.which < 0, np.arange(len(points)), len(points) + points.which)
    else:
        kernel, X, origin = _rows(points)
        choices, entries = sp.eye_array(len(points)), np.arange(len(points))
    vectors = sp.diags_array(P.signs) @ sp.csr_array(choices)[P.spread(entries)]
    return InnerProducts(kernel, X, vectors, origin)


def _rows(points: Any) -> tuple[Kernel, Matrix, Array | None]:
    """The kernel, the rows, and the origin that has been subtracted from them."""
    if isinstance(points, Stored):
        return Precomputed(), points.values[np.ix_(points.rows, points.rows)], None
    if isinstance(points, Called):
        return Function(points.function), points.data, None
    if isinstance(points, Rows):
        return points.kernel, points.data, points.origin
    raise UnsupportedError(f"The values of {type(points).__name__} cannot be computed exactly.")
