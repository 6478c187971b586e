"""Random small convex QPs with troubles, as plain numbers.

Each starts from small integers around a planted optimum, so that P is exactly semidefinite and
ties are exact. The troubles then move or remove that optimum; the reference finds what is left.
"""

from dataclasses import dataclass, replace

import numpy as np

SHAPES = ["strictly convex", "singular", "linear"]
HUGE = (1e6, 2.0**31, 1e12)  # beside these, float64 still resolves a contradiction of 1/16
SENTINEL = 1e20  # how many solvers spell "no bound"
CONTRADICTION_ODDS = 0.4  # against other troubles, which a contradiction would mask


@dataclass
class QPCase:
    """min ½xᵀPx + qᵀx subject to Gx ≤ h, Ax = b and lb ≤ x ≤ ub.

    The units are the ordinary sizes of each variable, of each row and of the objective: what 1
    became when the problem was scaled. No huge entry has a part in them.
    """

    troubles: list[str]
    P: np.ndarray
    q: np.ndarray
    G: np.ndarray
    h: np.ndarray
    A: np.ndarray
    b: np.ndarray
    lb: np.ndarray
    ub: np.ndarray
    x_unit: np.ndarray | None = None
    h_unit: np.ndarray | None = None
    b_unit: np.ndarray | None = None
    objective_unit: float = 1.0
    family = "qp"

    def __str__(self):
        return f"qp [{', '.join(self.troubles)}]"

    def rows(self):
        """Every constraint as Mx ≤ r, an equality as two: M, r and each row's unit."""
        eye, x_unit, b_unit = np.eye(len(self.q)), self.x_unit, self.b_unit
        M = np.vstack([self.G, self.A, -self.A, -eye, eye])
        r = np.concatenate([self.h, self.b, -self.b, -self.lb, self.ub])
        units = np.concatenate([self.h_unit, b_unit, b_unit, x_unit, x_unit])
        finite = np.isfinite(r)
        return M[finite], r[finite], units[finite]


def draw(rng):
    """A QP of any shape with one to three troubles."""
    names = [*EDITS, "degenerate", "row scales", "column scales", "objective scale"]
    odds = np.array([CONTRADICTION_ODDS if "contradiction" in name else 1 for name in names])
    troubles = sorted(set(rng.choice(names, rng.integers(1, 4), p=odds / odds.sum()).tolist()))
    case = _planted(rng, str(rng.choice(SHAPES)), troubles)
    for name, edit in EDITS.items():
        if name in troubles:
            edit(rng, case)
    return _scaled(rng, case)


def _integers(rng, *shape):
    """Small integers, about a third of them zero."""
    return rng.integers(-4, 5, shape) * (rng.random(shape) < 0.75) + 0.0


def _planted(rng, shape, troubles):
    """Choose x, the active rows and their multipliers; then h, b and q that make x optimal."""
    n, m = rng.integers(2, 8), rng.integers(1, 8)
    B = _integers(rng, {"strictly convex": n, "singular": rng.integers(1, n)}.get(shape, 0), n)
    P = B.T @ B + np.eye(n) * (shape == "strictly convex")
    G, A = _integers(rng, m, n), _integers(rng, rng.integers(min(3, n)), n)
    degenerate = "degenerate" in troubles
    if degenerate:  # dependent rows, more of them active, and some active at no price
        G, A = np.vstack([G, G[0], G[0] + G[-1]]), np.vstack([A, 2 * A[:1]])
    x = rng.integers(-16, 17, n) / 4

    def slack_and_price(count):
        active = rng.random(count) < (0.7 if degenerate else 0.4)
        return ~active * rng.integers(1, 5, count), active * rng.integers(1 - degenerate, 4, count)

    (slack, z), (below, z_low), (above, z_high) = map(slack_and_price, (len(G), n, n))
    has_low, has_high = rng.random((2, n)) < rng.choice([0, 0.4, 0.4, 1], (2, 1))
    q = -(P @ x + z @ G + _integers(rng, len(A)) @ A - z_low * has_low + z_high * has_high)
    lb, ub = np.where(has_low, x - below, -np.inf), np.where(has_high, x + above, np.inf)
    return QPCase([shape, *troubles], P, q, G, G @ x + slack, A, A @ x, lb, ub)


def _add_variable(case, cost, curvature=0.0, lb=-np.inf):
    case.P = np.pad(case.P, (0, 1))
    case.P[-1, -1] = curvature
    case.G, case.A = (np.pad(M, ((0, 0), (0, 1))) for M in (case.G, case.A))
    case.q, case.lb = np.append(case.q, cost), np.append(case.lb, lb)
    case.ub = np.append(case.ub, np.inf)


def _add_rows(case, rows, limits):
    case.G, case.h = np.vstack([case.G, rows]), np.append(case.h, limits)


def _huge(rng, *more):
    return rng.choice([*HUGE, *more]) * rng.choice([-1, 1])


def _inexact(rng, case):
    """Costs and limits with all 53 bits, so that no optimum is a round number."""
    case.q += rng.normal(size=len(case.q)) / 3
    case.h += rng.random(len(case.h)) / 3


def _huge_cost(rng, case):
    case.q[rng.integers(len(case.q))] = _huge(rng, SENTINEL)


def _huge_bound(rng, case):
    j, bound = rng.integers(len(case.q)), abs(_huge(rng, SENTINEL))
    case.lb[j], case.ub[j] = (-bound, case.ub[j]) if rng.random() < 0.5 else (case.lb[j], bound)


def _sentinel_bounds(rng, case):
    case.lb, case.ub = np.maximum(case.lb, -SENTINEL), np.minimum(case.ub, SENTINEL)


def _huge_limit(rng, case):
    side = case.b if len(case.b) and rng.random() < 0.3 else case.h
    side[rng.integers(len(side))] = _huge(rng) if rng.random() < 0.7 else SENTINEL


def _huge_coefficient(rng, case):
    j = rng.integers(len(case.q))
    if rng.random() < 0.25:
        case.P[j, j] += abs(_huge(rng))
    else:
        M = case.A if len(case.A) and rng.random() < 0.3 else case.G
        M[rng.integers(len(M)), j] = _huge(rng)


def _huge_variable(rng, case):
    """One more variable, apart from the rest, that a bound or a cost makes huge."""
    size = abs(_huge(rng))
    if rng.random() < 0.5:
        _add_variable(case, 1.0, lb=size)
    else:
        _add_variable(case, -size, curvature=1.0)


def _contradiction(rng, case, row=None):
    """Two or three rows that add up to 0 ≤ a small negative number."""
    n, gap = len(case.q), rng.choice([1, 1 / 16])
    row = np.eye(n)[rng.integers(n)] if row is None else row
    other = _integers(rng, n) * (rng.random() < 0.5)
    rows = np.array([row, other, -row - other])
    used = rows.any(axis=1)
    _add_rows(case, rows[used], np.array([0, 0, -gap])[used] - gap * (not used[2]))


def _contradiction_beside(rng, case):
    _contradiction(rng, case)
    _huge_variable(rng, case)


def _contradiction_coupled(rng, case):
    """A contradiction about the difference of a huge variable and a free one."""
    _huge_variable(rng, case)
    _add_variable(case, 0.0)
    _contradiction(rng, case, np.append(np.zeros(len(case.q) - 2), [1.0, -1.0]))


def _coupled(rng, case):
    """A variable that must exceed a huge one by 1, and can."""
    _huge_variable(rng, case)
    _add_variable(case, 1.0)
    _add_rows(case, np.append(np.zeros(len(case.q) - 2), [1.0, -1.0]), -1.0)


def _ray(rng, case):
    """One more variable, which pays to raise and only loosens the rows that it is in."""
    _add_variable(case, -rng.choice([1, 1 / 16]), lb=rng.choice([0, -np.inf]))
    case.G[:, -1] = -np.abs(_integers(rng, len(case.h)))


EDITS = {
    "inexact": _inexact,
    "huge cost": _huge_cost,
    "huge bound": _huge_bound,
    "sentinel bounds": _sentinel_bounds,
    "huge limit": _huge_limit,
    "huge coefficient": _huge_coefficient,
    "huge variable": _huge_variable,
    "coupled": _coupled,
    "ray": _ray,  # before the contradictions, which it would otherwise loosen
    "contradiction beside": _contradiction_beside,
    "contradiction coupled": _contradiction_coupled,
    "contradiction": _contradiction,
}


def _scaled(rng, case):
    """The same problem in other units, which are powers of two and so change no digit."""

    def units(trouble, count):
        return 2.0 ** (rng.integers(-20, 21, count) * (trouble in case.troubles))

    x, cost = units("column scales", len(case.q)), units("objective scale", 1)[0]
    h, b = units("row scales", len(case.h)), units("row scales", len(case.b))
    return replace(
        case,
        P=cost * case.P / np.outer(x, x),
        q=cost * case.q / x,
        G=h[:, None] * case.G / x,
        h=h * case.h,
        A=b[:, None] * case.A / x,
        b=b * case.b,
        lb=x * case.lb,
        ub=x * case.ub,
        x_unit=x,
        h_unit=h,
        b_unit=b,
        objective_unit=cost,
    )
