"""Every SVM dual solved in 200-digit arithmetic, by code that shares nothing with the package.

Each is min ½βᵀKβ − tᵀβ over a box, where β = ±α and a regression has two variables for each row.
The variables form one group, or for ν-SVC and ν-SVR one of each sign, and each group has a fixed
sum. Every float stands for its exact binary value.
"""

import functools
from dataclasses import dataclass
from decimal import Decimal, localcontext

import numpy as np

DIGITS = 200  # kernel values reach 1e50, which leaves 20 digits below RIDGE
RIDGE = Decimal("1e-130")  # makes the optimum on every face unique
HARD = Decimal("1e90")  # only the ridge stops a multiplier this large: the primal is infeasible
SETTLED = Decimal("1e-75")  # a smaller gradient is zero
NOISE = Decimal("1e-60")  # a smaller result is zero: far above the ridge's trace, far below data
FARTHEST = Decimal(-400)  # exp of less is lost under the ridge
exact = np.vectorize(lambda value: Decimal(float(value)), otypes=[object])


@dataclass(frozen=True)
class SVMTruth:
    """The optimum, rounded to floats. An interval may have an infinite end.

    `f` holds the decision values for the intercept `b`, which is one point of `b_interval`.
    The rest are sizes, from which the judge takes its scales: `f_terms` is Σⱼ|βⱼKᵢⱼ|,
    `objective_terms` is Σ|βⱼtⱼ|, and `distance` is the median between distinct rows' φ(x).
    """

    objective: float
    w: np.ndarray | None
    w_norm: float
    b: float
    b_interval: tuple[float, float]
    rho_interval: tuple[float, float] | None
    f: np.ndarray
    coefficients: np.ndarray
    largest_multiplier: float
    f_terms: np.ndarray
    objective_terms: float
    distance: float


def solve(case):
    """The `SVMTruth` of an `SVMCase`, or None if its hard margin or tube is infeasible."""
    with localcontext(prec=DIGITS):
        X = exact(case.X)
        K = _gram(X, **case.kernel)
        rows, signs, targets, caps, groups, totals = _dual(case)
        lower, upper = np.minimum(0, signs * caps), np.maximum(0, signs * caps)
        beta = _active_set(K[np.ix_(rows, rows)], targets, lower, upper, groups, totals)
        if beta is None:
            return None
        coefficients = exact(np.zeros(len(X)))
        np.add.at(coefficients, rows, beta)
        scores = K @ coefficients
        square = coefficients @ scores

        # A group's multiplier lies above the roots that can rise, and below those that can fall.
        roots, slim = targets - scores[rows], NOISE * max(*abs(beta), NOISE.sqrt())
        levels = [
            (
                max(roots[(groups == g) & (beta < upper - slim)], default=Decimal("-Infinity")),
                min(roots[(groups == g) & (beta > lower + slim)], default=Decimal("Infinity")),
            )
            for g in range(len(totals))
        ]
        b_interval, rho_interval = _intervals(case.family, levels)
        b = sum(map(_middle, levels)) / len(levels)
        distances = _floats(K.diagonal()[:, None] + K.diagonal() - 2 * K)
        return SVMTruth(
            objective=_float(targets @ beta - square / 2),
            w=_floats(coefficients @ X) if case.kernel["kernel"] == "linear" else None,
            w_norm=_float(square) ** 0.5,
            b=_float(b),
            b_interval=b_interval,
            rho_interval=rho_interval,
            f=_floats(scores + b),
            coefficients=_floats(coefficients),
            largest_multiplier=_float(max(abs(beta))),
            f_terms=np.abs(K.astype(float)) @ np.abs(_floats(coefficients)),
            objective_terms=_float(abs(targets) @ abs(beta)),
            distance=float(np.median(distances[distances > 0])) ** 0.5 if distances.any() else 0.0,
        )


def _dual(case):
    """Each variable's row, sign, target t, cap and group, and each group's sum."""
    rows = np.flatnonzero(case.weights)
    y, caps = exact(case.y[rows]), exact(case.weights[rows])
    if case.family in ("svc", "svr", "nu-svr"):
        caps = caps * Decimal(case.C)
    total = Decimal(case.nu) * caps.sum()
    if case.family in ("svr", "nu-svr"):
        signs = exact(np.repeat([1, -1], len(rows)))
        targets = np.tile(y, 2) - signs * Decimal(case.epsilon)
        rows, caps = np.tile(rows, 2), np.tile(caps, 2)
    else:
        signs, targets = y, y * int(case.family == "svc")
    if case.family in ("nu-svc", "nu-svr"):
        return rows, signs, targets, caps, (signs < 0).astype(int), [total / 2, -total / 2]
    total = total if case.family == "one-class" else Decimal(0)
    return rows, signs, targets, caps, np.zeros(len(rows), int), [total]


def _intervals(family, levels):
    """The intervals of b and ρ. Two groups' multipliers are b ∓ ρ in ν-SVC, and b ± ρ in ν-SVR."""
    if len(levels) == 1:
        return tuple(map(_float, levels[0])), None
    (low, high), (least, most) = levels if family == "nu-svc" else levels[::-1]
    b = _float((low + least) / 2), _float((high + most) / 2)
    return b, (_float((least - high) / 2), _float((most - low) / 2))


def _middle(interval):
    ends = [end for end in interval if end.is_finite()]
    return sum(ends) / len(ends)


def _float(value):
    return float(value) if abs(value) > NOISE else 0.0


_floats = np.vectorize(_float, otypes=[float])


def _gram(X, kernel, gamma, degree, coef0):
    products = X @ X.T
    if kernel == "linear":
        return products
    if kernel == "poly":
        return (Decimal(gamma) * products + Decimal(coef0)) ** degree
    norms = products.diagonal()
    exponents = -Decimal(gamma) * (norms[:, None] + norms - 2 * products)
    exp = functools.cache(lambda t: t.exp() if t > FARTHEST else Decimal(0))  # each comes twice
    return np.vectorize(exp, otypes=[object])(exponents)


def _active_set(K, targets, lower, upper, groups, totals):
    """Minimise ½βᵀKβ − tᵀβ, freeing or binding one variable a step; None if it is unbounded.

    Every group keeps a free variable, so that each face's KKT system is regular.
    """
    n, sums = len(targets), [len(targets) + g for g in range(len(totals))]
    member = exact(groups[:, None] == np.arange(len(totals)))
    K = K + np.eye(n, dtype=object) * RIDGE
    # A constant within each group changes no step, and keeps the first pivots off the ridge.
    corner = exact(np.zeros((len(sums), len(sums))))
    system = _System(np.block([[K + member @ member.T, member], [member.T, corner]]))
    beta, free = _vertex(lower, upper, groups, totals)
    gradient = K @ beta - targets
    for _ in range(100 * n):
        step = system.solve(free + sums, [*-gradient[free], *corner[0]])[: len(free)]
        step[np.bincount(groups[free])[groups[free]] == 1] = Decimal(0)  # its sum holds it
        reach = [
            ((upper if d > 0 else lower)[i] - beta[i]) / d if d else 1
            for i, d in zip(free, step, strict=True)
        ]
        move = min(1, *reach) * step
        beta[free] += move
        gradient += K[:, free] @ move
        if max(abs(beta[free])) > HARD:
            return None
        if min(reach) < 1:
            at = reach.index(min(reach))
            i = free.pop(at)
            beta[i] = upper[i] if step[at] > 0 else lower[i]
            continue
        levels = {groups[i]: gradient[i] for i in free}
        excess = gradient - [levels[g] for g in groups]
        wrong = np.where(beta > lower, excess, -excess)
        wrong[free] = 0
        if max(wrong) < SETTLED:
            return beta
        free.append(int(np.argmax(wrong)))
    raise RuntimeError("the reference cycled")


def _vertex(lower, upper, groups, totals):
    """A feasible β, filled in order until each sum is met, and one free variable of each group."""
    beta, free = exact(np.zeros(len(groups))), []
    for group, left in enumerate(totals):
        for i in np.flatnonzero(groups == group):
            beta[i] = min(max(left, lower[i]), upper[i])
            left -= beta[i]
            if not left:
                break
        else:
            raise ValueError("ν is infeasible")
        free.append(int(i))
    return beta, free


class _System:
    """Solves with principal submatrices by LDLᵀ, keeping the rows shared with the last one."""

    def __init__(self, matrix):
        self.matrix, self.order = matrix, []
        self.L, self.D = np.empty_like(matrix), np.empty(len(matrix), object)

    def solve(self, order, rhs):
        size, kept = len(order), 0
        while kept < min(size, len(self.order)) and order[kept] == self.order[kept]:
            kept += 1
        for k in range(kept, size):
            column = self._forward(self.matrix[order[k], order[:k]])
            self.L[k, :k] = column / self.D[:k]
            self.D[k] = self.matrix[order[k], order[k]] - self.L[k, :k] @ column
        self.order = order
        x = self._forward(rhs) / self.D[:size]
        for k in reversed(range(size - 1)):
            x[k] -= self.L[k + 1 : size, k] @ x[k + 1 :]
        return x

    def _forward(self, rhs):
        x = np.array(rhs, object)
        for k in range(1, len(x)):
            x[k] -= self.L[k, :k] @ x[:k]
        return x
