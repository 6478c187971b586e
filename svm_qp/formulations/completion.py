"""Checking a partial answer: fill in what the user left out, as favourably as it can be."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from svm_qp.backends.reduction import Reduction
from svm_qp.base.arrays import TINY, Array, dense
from svm_qp.kernels import Features
from svm_qp.qp import Checker, KKTReport, Point
from svm_qp.qp.units import ROUNDING

if TYPE_CHECKING:
    from svm_qp.formulations.formulation import Formulation

MAX_FITTED = 2_000  # rows on the margin, whose α is found by dense least squares


def check_partial(
    formulation: "Formulation",
    alpha: Array | None,
    w: Array | None,
    b: float | None,
    slack: Array | None,
    tol: float,
) -> KKTReport:
    """The report on these numbers. `alpha` is in the QP's order; b is in the user's units."""
    space, checker = formulation._space, Checker(formulation._view.qp, tol)
    view = Reduction(checker)
    vectors, doubt = view.vectors, 0.0
    if w is None and isinstance(vectors.points, Features):
        assert alpha is not None
        w, doubt = _weights(view, alpha, tol)
    checker.uncertainty = (
        0.0 if b is None else ROUNDING * space.offset_size(w) + doubt * space.offset_size(w)
    )
    gradient = view.q + (checker.product(np.asarray(alpha)) if w is None else vectors.margins(w))

    y = np.zeros(len(view.A))
    if alpha is None and b is None:
        y[0] = _best_intercept(view, gradient)
    elif alpha is not None and (b is None or len(y) > 1):
        # Multipliers within rounding of a bound say nothing about b, so they count as on it.
        near = np.sqrt(tol) * 1e-2 * np.abs(alpha).max()
        start = view.state(
            Point(alpha, z=alpha) if view.width is None else view.write(alpha, y, w),
            (alpha - view.lb <= near, view.ub - alpha <= near),
        )
        y = np.mean(view.intercepts(start if w is None else replace(start, u=w)), axis=0)
    if b is not None:
        y[0] = b + space.offset(w)
    if alpha is None:
        assert w is not None
        alpha = _fit_multipliers(
            view, w, gradient + y @ view.A, max(tol, 4 * checker.uncertainty) * view.margin(y), y
        )
    if slack is not None:  # a row's ξ belongs to the side on which it falls short
        rows = np.arange(len(alpha)) if vectors.rows is None else vectors.rows
        surplus, least = gradient + y @ view.A, np.full(len(vectors.points), np.inf)
        np.minimum.at(least, rows, surplus)
        slack = np.pad(slack, (0, len(least) - len(slack)))[rows] * (surplus == least[rows])
    return checker(view.write(alpha, y, w, slack))


def _weights(view: Reduction, alpha: Array, tol: float) -> tuple[Array, float]:
    """w = Σαᵢvᵢ and its relative rounding.

    At a large C, α holds too few digits to fix the margins. Of all the w within its rounding,
    take the one that puts the free rows on the margin.
    """
    vectors = view.vectors
    w, blur = vectors.weights(alpha), ROUNDING * vectors.weights_size(alpha)
    free = np.flatnonzero((alpha > view.lb) & (alpha < view.ub))
    if vectors.margins_size(blur).max() > tol / 10 and 0 < len(free) * len(w) <= MAX_FITTED**2:
        V, A = dense(vectors.factor()[free]), view.A[:, free].T
        project = lambda M: M - A @ np.linalg.lstsq(A, M)[0]  # noqa: E731  # b absorbs the rest
        step = np.linalg.lstsq(project(V * blur), project(-view.q[free] - V @ w), rcond=1e-12)[0]
        if np.abs(step).max() <= 16:
            return w + blur * step, 16 * ROUNDING
    return w, float(np.linalg.norm(blur) / (np.linalg.norm(w) + TINY))


def _best_intercept(view: Reduction, gradient: Array) -> float:
    """The b that minimises the hinge loss: a weighted quantile of the rows' break points."""
    a, caps = view.A[0], view.ub
    hard = np.isinf(caps) & (a != 0)
    roots = -gradient / np.where(a == 0, 1, a)
    low, high = (
        roots[hard & (a > 0)].max(initial=-np.inf),
        roots[hard & (a < 0)].min(initial=np.inf),
    )
    if not (soft := np.flatnonzero(np.isfinite(caps))).size:
        return float(low + high) / 2
    order = soft[np.argsort(roots[soft])]
    slope = (
        np.cumsum(caps[order] * np.abs(a[order]))
        - caps[soft] @ np.maximum(a[soft], 0)
        + view.total[0]
    )
    return float(np.clip(roots[order[np.argmax(slope >= 0)]], low, high))


def _fit_multipliers(view: Reduction, w: Array, surplus: Array, tight: float, y: Array) -> Array:
    """α at its cap inside the margin, zero outside, and on the margin whatever best gives w."""
    from scipy.optimize import lsq_linear

    alpha = np.where((surplus < -tight) & np.isfinite(view.ub), view.ub, 0.0)
    on = np.flatnonzero((np.abs(surplus) <= tight) & (view.ub > 0))[:MAX_FITTED]
    if not len(on):
        return alpha
    V = view.vectors.factor()[on]
    columns = np.flatnonzero(abs(V).sum(axis=0))
    M = np.vstack([dense(V[:, columns]).T, view.A[:, on]])
    target = np.concatenate(
        [(w - view.vectors.weights(alpha))[columns], view.total - view.A @ alpha]
    )
    scale = np.abs(M).max(axis=1) + TINY
    size = np.abs(target / scale).max() + TINY
    bounds = 0, view.ub[on] / size
    fit = lsq_linear(M / scale[:, None], target / scale / size, bounds, "bvls", tol=1e-15)
    alpha[on] = np.clip(fit.x * size, 0, view.ub[on])
    return alpha
