"""The SVM dual solved in 150-digit arithmetic, by code that shares nothing with the package."""

from decimal import Decimal, localcontext

import numpy as np

HARD = Decimal("1e60")  # stands for C = ∞: a multiplier that reaches it proves non-separability
exact = np.vectorize(lambda value: Decimal(float(value)), otypes=[object])


def solve(X, y, caps, kernel):
    """Return objective, b_interval and w (if linear) as floats; or None if not separable."""
    with localcontext(prec=150):
        keep = caps > 0
        X, y, caps = exact(X[keep]), exact(y[keep]), np.minimum(exact(caps[keep]), HARD)
        K = _gram(X, kernel)
        lower, upper = np.minimum(0, y * caps), np.maximum(0, y * caps)
        beta = _active_set(K, y, lower, upper)
        if max(abs(beta)) >= HARD / 2:
            return None
        roots, slim = y - K @ beta, max(abs(beta)) * Decimal("1e-30")
        interval = max(roots[beta < upper - slim]), min(roots[beta > lower + slim])
        return {
            "objective": float(y @ beta - beta @ K @ beta / 2),
            "b_interval": tuple(map(float, interval)),
            "w": (beta @ X).astype(float) if kernel.name == "linear" else None,
        }


def _gram(X, kernel):
    products = X @ X.T
    if kernel.name == "linear":
        return products
    if kernel.name == "poly":
        return (Decimal(kernel.gamma) * products + Decimal(kernel.coef0)) ** kernel.degree
    norms = products.diagonal()
    exponents = -Decimal(kernel.gamma) * (norms[:, None] + norms - 2 * products)
    return np.vectorize(lambda t: max(t, Decimal(-400)).exp(), otypes=[object])(exponents)


def _active_set(K, y, lower, upper):
    """Minimise ½βᵀKβ − yᵀβ over the box with Σβ = 0, freeing or binding one variable a step."""
    n = len(y)
    K = K + np.eye(n, dtype=object) * Decimal("1e-100")  # makes every face's optimum unique
    beta, free = exact(np.zeros(n)), [0]
    for _ in range(100 * n):
        M = np.full((len(free) + 1, len(free) + 1), Decimal(1))
        M[:-1, :-1], M[-1, -1] = K[np.ix_(free, free)], Decimal(0)
        *step, b = _gauss(M, np.append(y[free] - K[free] @ beta, Decimal(0)))
        reach = [
            ((upper if d > 0 else lower)[i] - beta[i]) / d if d and len(free) > 1 else Decimal(2)
            for i, d in zip(free, step, strict=True)
        ]
        beta[free] += min(1, *reach) * np.array(step) * (len(free) > 1)
        if min(reach) < 1:
            at = reach.index(min(reach))
            i = free.pop(at)
            beta[i] = upper[i] if step[at] > 0 else lower[i]
            continue
        r = K @ beta + b - y
        wrong = [0 if i in free else r[i] if beta[i] > lower[i] else -r[i] for i in range(n)]
        if max(wrong) < Decimal("1e-38"):
            return beta
        free.append(wrong.index(max(wrong)))
    raise RuntimeError("the reference cycled")


def _gauss(M, rhs):
    M = np.column_stack([M, rhs])
    for k in range(len(M)):
        pivot = k + int(np.argmax(abs(M[k:, k])))
        M[[k, pivot]] = M[[pivot, k]]
        M[k] = M[k] / M[k, k]
        others = np.arange(len(M)) != k
        M[others, k:] -= np.outer(M[others, k], M[k, k:])
    return M[:, -1]
