"""A formulation as the source of its QP: the exact optimum comes from the user's own rows."""

import math
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from svm_qp.backends import certificates
from svm_qp.backends.source import Exact, Source, dot, rounded
from svm_qp.base.arrays import Array, dense
from svm_qp.formulations import proving
from svm_qp.kernels import Features
from svm_qp.qp import QP, Checker, Point

if TYPE_CHECKING:
    from svm_qp.formulations.formulation import Formulation


class FormulationSource(Source):
    """What a formulation knows beyond its QP."""

    def __init__(self, formulation: "Formulation") -> None:
        self._formulation = formulation

    def amended(self, point: Point, checker: Checker) -> Point:
        """The candidate as the formulation wants it."""
        return self._formulation._amended(point, checker)

    def exact(self, qp: QP, near: Point) -> Exact | None:
        """The exact optimum on the rows as they were given, moved onto the solved points."""
        view, space = self._formulation._view, self._formulation._space
        digits = proving.more_digits(self._formulation, view.read(near)[0])
        if digits is None or digits.status == "infeasible":
            return None
        alpha = rounded(digits.x)
        if digits.status == "unbounded":
            raise certificates.dual_ray_error(view, alpha)
        y, w = digits.y.copy(), digits.w
        dual_terms = dot(view.total, y) + digits.z_box @ digits.x
        objective = float((dot(view.q, digits.x) - dual_terms) / 2)
        if w is None and isinstance(space.solved, Features):
            if len(view.vectors.points) > space.n:  # constraints have terms of their own in w
                return None
            w = self._mapped_weights(digits.x)
        if w is not None and space.solved.origin is not None:
            y[0] += dot(space.solved.origin, w)
        point = view.write(alpha, rounded(y), None if w is None else rounded(w))
        return Exact(point, objective if view.width is None else -objective)

    def _mapped_weights(self, alpha: Array) -> Array:
        """w = Σαᵢsᵢφ(xᵢ) under the polynomial kernel's feature map, summed exactly."""
        space, vectors = self._formulation._space, self._formulation._view.vectors
        kernel: Any = space.kernel
        used = np.flatnonzero(alpha)
        rows = dense(space.X[used if vectors.rows is None else vectors.rows[used]])
        roots = [Fraction(math.sqrt(value)) for value in (kernel.gamma, kernel.coef0)]
        u = np.full((len(used), space.width + 1), roots[1])
        u[:, :-1] = roots[0] * np.frompyfunc(Fraction, 1, 1)(rows)
        beta = alpha[used] * vectors.signs[used].astype(int)
        sums = (
            Fraction(factor) * (beta * u[:, columns].prod(axis=1)).sum()
            for factor, columns in kernel.monomials(space.width)
        )
        return np.array(list(sums), object)
