"""The KKT checker. It reads the QP and the candidate's vectors, and nothing of any solver.

    primal feasibility        Gx ≤ h,  Ax = b,  lb ≤ x ≤ ub
    dual feasibility          z ≥ 0,  z_box pushes only against a bound that exists
    complementary slackness   z (h − Gx) = 0,  z_box (x − its bound) = 0
    stationarity              Px + q + Gᵀz + Aᵀy + z_box = 0
    duality gap               the sum of each residual times what it multiplies

An SVM's dual has the same conditions as its primal under other names, and is reported under the
primal's: α ≥ 0 constrains the dual QP, but it is the SVM's dual feasibility.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from svm_qp.base.arrays import EPS, TINY, Array
from svm_qp.base.threads import serial_blas
from svm_qp.qp.blocks import Block, laid_out
from svm_qp.qp.operators import Gram
from svm_qp.qp.point import Point
from svm_qp.qp.report import (
    DUAL,
    GAP,
    MAX_FLOOR,
    MAX_SHIFT,
    PRIMAL,
    SLACKNESS,
    STATIONARITY,
    Finding,
    KKTReport,
)
from svm_qp.qp.units import ROUNDING, units_at

if TYPE_CHECKING:
    from svm_qp.qp.program import QP

# test: (its condition, its condition in an SVM's dual, its wording where the block has none)
TESTS = {
    "holds": (PRIMAL, PRIMAL, "Gx ≤ h"),
    "equals": (PRIMAL, STATIONARITY, "Ax = b"),
    "lower": (PRIMAL, DUAL, "x ≥ lb"),
    "upper": (PRIMAL, DUAL, "x ≤ ub"),
    "sign": (DUAL, DUAL, "z ≥ 0"),
    "box_sign": (DUAL, PRIMAL, "z_box acts only on a finite bound"),
    "tight": (SLACKNESS, SLACKNESS, "z (h − Gx) = 0"),
    "tight_lower": (SLACKNESS, SLACKNESS, "z_box (x − lb) = 0"),
    "tight_upper": (SLACKNESS, SLACKNESS, "z_box (ub − x) = 0"),
    "stationary": (STATIONARITY, PRIMAL, "Px + q + Gᵀz + Aᵀy + z_box = 0"),
    "lifted": (STATIONARITY, STATIONARITY, "w = Σ αᵢyᵢφ(xᵢ)"),
    "gap": (GAP, GAP, "primal value = dual value"),
}


class Checker:
    """Judges points of one QP to a tolerance.

    `uncertainty` is rounding that the margins had before they came here, as when an intercept is
    given in the units of far-off data.
    """

    def __init__(self, qp: "QP", tol: float, uncertainty: float = 0.0) -> None:
        self.qp, self.tol, self.uncertainty = qp, tol, uncertainty
        self._is_dual = qp.margin_unit is not None and isinstance(qp.P, Gram)
        self.seconds = 0.0  # spent checking
        self._last: tuple[Array, Array, float] | None = None

    def product(self, x: Array) -> Array:
        """Px in float64. Solvers may resume from it.

        A kernel product is the dearest step of a solve, so the checker keeps its own last one and
        adds the columns that changed, for as long as that adds no more rounding than starting anew.
        """
        start = time.perf_counter()
        product = self._product(x)
        self.seconds += time.perf_counter() - start
        return product

    def _product(self, x: Array) -> Array:
        P, total = self.qp.P, float(np.abs(x).sum())
        if self._last is not None and isinstance(P, Gram) and not P.factored:
            last_x, last_product, travelled = self._last
            step = x - last_x
            changed = np.count_nonzero(step)
            if not changed:
                return last_product
            travelled += float(np.abs(step).sum()) + total / 20
            if changed < 0.8 * np.count_nonzero(x) and travelled < 2 * total and self.qp.n > 200:
                self._last = x.copy(), last_product + P @ step, travelled
                return self._last[1]
        self._last = x.copy(), P @ x, total
        return self._last[1]

    def __call__(self, point: Point) -> KKTReport:
        """The report on one point."""
        start = time.perf_counter()
        with serial_blas(), np.errstate(all="ignore"):  # a wild point fails; it does not warn
            report = self._check(point)
        self.seconds += time.perf_counter() - start
        return report

    def _check(self, point: Point) -> KKTReport:
        qp, x, w = self.qp, point.x, point.w
        z = np.zeros(len(qp.h)) if point.z is None else point.z
        y = np.zeros(len(qp.b)) if point.y is None else point.y
        lifted = qp.P if w is not None and isinstance(qp.P, Gram) and qp.P.factored else None
        if lifted and w is not None:
            product, product_size, quadratic = lifted.margins(w), lifted.margins_size(w), w @ w
        else:
            product, product_size = self._product(x), qp.P.size(x)
            quadratic = x @ product
        gradient, terms = qp.q, product_size + np.abs(qp.q)
        for M, multiplier in (qp.G, z), (qp.A, y):
            if len(multiplier):
                gradient = gradient + M.transposed(multiplier)
                terms += M.transposed_size(multiplier)
        gradient = gradient + product
        units = units_at(qp, x, z, y, terms)
        sharp = self.tol * units.resolution
        findings: list[Finding] = []

        def test(name: str, blocks: Sequence[Block], excess: Array, noise: Any, tol: float) -> None:
            for block, part in laid_out(blocks):
                part_noise = noise[part] if isinstance(noise, np.ndarray) else noise
                findings.append(self.judge(name, block, excess[part], part_noise, tol))

        # Each multiplier times its constraint's slack or violation adds to the gap.
        gap = gap_noise = 0.0
        if len(z):
            slack = qp.h - qp.G @ x
            noise = ROUNDING * (qp.G.size(x) + np.abs(qp.h)) + self.uncertainty
            gap += np.abs(z) @ np.abs(slack)
            gap_noise += np.abs(z) @ noise
            slack, noise, share = (
                slack / units.inequality,
                noise / units.inequality,
                z / units.multiplier,
            )
            test("holds", qp.inequalities, -slack, noise, sharp)
            test("sign", qp.inequalities, -share, ROUNDING, self.tol)
            share = _capped(share)
            test("tight", qp.inequalities, share * _capped(slack), share * noise, sharp)
        if len(y):
            miss = np.abs(qp.A @ x - qp.b)
            gap += np.abs(y) @ miss
            gap_noise += 4 * ROUNDING * (np.abs(y) @ units.equality)
            test("equals", qp.equalities, miss / units.equality, 4 * ROUNDING, self.tol)

        noise = ROUNDING * terms + (self.uncertainty if self._is_dual else 0.0)
        z_box = point.z_box
        if z_box is None:
            bounded = (qp.lb > -np.inf) | (qp.ub < np.inf)
            z_box = -gradient * (bounded & (np.abs(gradient) > noise))
        miss = np.abs(gradient + z_box)
        gap += np.abs(x) @ miss
        gap_noise += np.abs(x) @ noise
        if not self._is_dual:  # where x is small, the gap is of second order in the miss
            curvature = qp.P.diagonal()
            curved = np.flatnonzero(curvature > 0)
            gap += np.sum(miss[curved] ** 2 / curvature[curved]) / 2
            gap_noise += np.sum(noise[curved] ** 2 / curvature[curved]) / 2
        noise, push = noise / units.gradient, z_box / units.gradient
        doubt = noise * (np.abs(push) <= noise)  # a clear push settles a row, whatever its rounding
        gradient_tol = sharp if self._is_dual else self.tol
        test(
            "stationary",
            qp.variables,
            miss / units.gradient,
            np.maximum(doubt, np.minimum(noise, self.tol)),
            gradient_tol,
        )

        wrong_sign = np.zeros(qp.n)
        for name, bound, side in ("lower", qp.lb, -1.0), ("upper", qp.ub, 1.0):
            for block, part in laid_out(qp.variables):
                finite, against = np.isfinite(bound[part]), np.maximum(side * push[part], 0)
                room = side * (bound[part] - x[part])
                if not finite.all():
                    wrong_sign[part] += against * ~finite
                    gap += np.abs(x[part] * z_box[part]) @ ((against > 0) & ~finite)
                    if not finite.any():
                        continue
                    room, against = np.where(finite, room, 0), against * finite
                gap += np.abs(room) @ (np.abs(z_box[part]) * (against > 0))
                room /= units.variable[part] if np.ndim(units.variable) else units.variable
                findings.append(self.judge(name, block, -room, ROUNDING, self.tol))
                room = _capped(room)
                excess, blur = room * np.minimum(against, 1), room * noise[part] * (against > 0)
                findings.append(
                    self.judge(f"tight_{name}", block, excess, np.minimum(blur, MAX_FLOOR), sharp)
                )
        test("box_sign", qp.variables, wrong_sign, ROUNDING, gradient_tol)

        if lifted and w is not None:
            miss, size = np.abs(w - lifted.weights(x)), lifted.weights_size(x) + np.abs(w)
            gap += miss @ miss / 2
            gap_noise += ROUNDING**2 * (size @ size) / 2
            miss /= size + np.abs(w).max() + ROUNDING * size.max() + TINY
            test("lifted", [Block("w", len(w))], miss, ROUNDING, self.tol)

        objective = float(quadratic / 2 + qp.q @ x)
        # An SVM's optimum is far from zero. Another QP's terms may cancel, and count by their size.
        scale = abs(objective) if qp.margin_unit else abs(quadratic) / 2 + np.abs(qp.q) @ np.abs(x)
        if self._is_dual:  # except in ν-SVR on constant targets, where α and α* cancel
            scale = max(scale, 1e-6 * units.gradient * np.abs(x).sum())
        scale += units.least_objective
        test("gap", [Block("objective", 1)], np.array([gap / scale]), gap_noise / scale, self.tol)
        if isinstance(qp.P, Gram) and not lifted and not qp.P.factored:
            # Each kernel value is rounded, which moves the optimum itself by about this much.
            shift = EPS * np.sum((qp.P.lengths * x) ** 2) / scale
            if findings[-1].ok and shift > max(self.tol, MAX_SHIFT):
                findings[-1] = replace(
                    findings[-1], ok=False, floor=max(shift, findings[-1].residual)
                )
        return KKTReport(tuple(findings), self.tol, objective, Point(x, z, y, z_box, w), product)

    def judge(self, test: str, block: Block, excess: Array, noise: Any, tol: float) -> Finding:
        """Hold each `excess` to `tol` or, if that is larger, to its rounding `noise`."""
        condition, in_dual, statement = TESTS[test]
        worst = int(excess.argmax())
        residual, floor = float(excess[worst]), 0.0
        residual = np.inf if np.isnan(residual) else max(residual, 0.0) + 0.0
        rows = np.array([worst] if residual else [], np.intp)
        if (noise.max() if isinstance(noise, np.ndarray) else noise) > tol:
            floor = float(np.max(noise * (excess > -noise)))
        ok = residual < np.inf and floor <= max(MAX_FLOOR, self.tol)
        if residual > tol and len(failing := np.flatnonzero(excess > np.maximum(tol, noise))):
            ok, rows, floor = False, failing[np.argsort(-excess[failing], kind="stable")[:5]], 0.0
        if block.rows is not None:
            rows = block.rows[rows]
        return Finding(
            in_dual if self._is_dual else condition,
            block.name,
            block.says.get(test, statement),
            residual,
            ok,
            tuple(rows.tolist()) if block.size > 1 else (),
            floor if floor > self.tol else 0.0,
        )


def _capped(values: Array) -> Array:
    """|values|, but at most one: a huge slack must not magnify a multiplier's rounding."""
    return np.minimum(np.abs(values), 1)
