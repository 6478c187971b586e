"""The KKT checker: the `residuals` at a point, held by `judge` to their `units`, in a `report`.

It reads the QP and the candidate's vectors, and nothing of any solver's.
"""

import time
from typing import TYPE_CHECKING

import numpy as np

from svm_qp.base.arrays import ROUNDING, Array, read_only
from svm_qp.base.frozen import Frozen
from svm_qp.base.threads import serial_blas
from svm_qp.qp.judge import judge
from svm_qp.qp.operators import Gram
from svm_qp.qp.point import Point
from svm_qp.qp.products import Products
from svm_qp.qp.report import KKTReport
from svm_qp.qp.residuals import residuals
from svm_qp.qp.units import units_at

if TYPE_CHECKING:
    from svm_qp.qp.program import QP

DEFAULT_TOL = 1e-8


class Checker(Frozen):
    """Judges points of one QP to a tolerance."""

    def __init__(self, qp: "QP", tol: float, products: Products | None = None) -> None:
        self.qp, self.tol = qp, tol
        self._products, self._times = products or Products(qp.P), list[float]()

    @property
    def seconds(self) -> float:
        """The time spent checking."""
        return sum(self._times)

    def with_default_tol(self) -> "Checker":
        """A checker for choices that must not depend on `tol`. It shares this one's products."""
        return Checker(self.qp, DEFAULT_TOL, self._products)

    def product(self, x: Array) -> Array:
        """Px in float64, read-only. A solver that resumes from it spares the check that product."""
        start = time.perf_counter()
        product = self._products(x)
        self._times.append(time.perf_counter() - start)
        return product

    def __call__(self, point: Point) -> KKTReport:
        """The report on one point. Multipliers z and y that it lacks are zero."""
        start, qp, x = time.perf_counter(), self.qp, read_only(point.x)
        z = read_only(np.zeros(len(qp.h)) if point.z is None else point.z)
        y = read_only(np.zeros(len(qp.b)) if point.y is None else point.y)
        is_factored = isinstance(qp.P, Gram) and qp.P.factored
        w = read_only(point.w) if point.w is not None and is_factored else None
        point = Point(x, z, y, point.z_box, w)
        with serial_blas(), np.errstate(all="ignore"):  # a wild point fails; it does not warn
            r = residuals(qp, point, self._products)
            findings = tuple(judge(qp, r, units_at(qp, point, r, self.tol), self.tol))
            z_box = np.where(abs(r.z_box.value) > ROUNDING * r.z_box.terms, r.z_box.value, 0.0)
        self._times.append(time.perf_counter() - start)
        point = Point(x, z, y, read_only(z_box), w)
        return KKTReport(findings, self.tol, float(r.objective.value), point, read_only(r.product))
