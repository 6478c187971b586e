"""Random SVM problems with troubles, as plain numbers.

Weights, C and ν have so few bits that every cap C·weightᵢ and every sum νN is exact in float64.
The package and the reference therefore solve the very same problem.
"""

import math
from dataclasses import dataclass

import numpy as np

ROW_TROUBLES = [
    *("scale", "mixed", "offset", "duplicates", "rank", "wide", "grid", "weights"),
    *("heavy features", "huge value", "huge row", "huge column", "huge weight"),
]
CLASS_TROUBLES = ["thin", "flat", "contradictory", "huge pair"]
TARGET_TROUBLES = [
    *("outlier", "heavy targets", "offset targets", "target scale"),
    *("constant", "mostly equal", "noise-free", "contradictory", "huge pair"),
]
REGRESSIONS = ("svr", "nu-svr")
SENTINELS = (1e6, 2.0**31, 1e30)  # a slip of units, an integer's limit, a code for "missing"
GRID = 64  # entries in 64ths have exact sums, so a planted dependence is exact
NU_BITS = 6  # with 41 for the total weight and 4 for ν-SVR's C, a product has at most 51


@dataclass(frozen=True)
class SVMCase:
    """One problem. `kernel` holds scikit-learn's parameters, and `y` is +1 for one class.

    `spread` is the targets' median absolute deviation before any outlier was put in, or their
    nominal scale if most are equal. It is 1, a margin, for a classifier.
    """

    family: str
    troubles: list[str]
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    kernel: dict
    primal: bool
    C: float
    nu: float
    epsilon: float
    spread: float

    def __str__(self):
        settings = {
            "svc": f"C={self.C:.0e}",
            "svr": f"C={self.C:.0e} ε={self.epsilon:.0e}",
            "nu-svr": f"C={self.C:.0e} ν={self.nu:.2g}",
        }.get(self.family, f"ν={self.nu:.2g}")
        form = "primal" if self.primal else self.kernel["kernel"]
        return f"{self.family} {form} {settings} [{', '.join(self.troubles)}]"


def draw(rng, family):
    """A problem of this family with one to three troubles."""
    troubles = _troubles(rng, family)
    name = str(rng.choice(["linear", "linear", "rbf", "poly"]))
    n = rng.integers(31, 61) if rng.random() < 0.05 else rng.integers(4, 31)
    d = rng.integers(n, 3 * n) if "wide" in troubles else rng.integers(1, 6)
    X = rng.standard_cauchy((n, d)) if "heavy features" in troubles else rng.normal(size=(n, d))
    if "grid" in troubles:
        X = np.round(2 * X)
    if troubles & {"flat", "rank", "noise-free"}:
        X = np.round(X * GRID) / GRID

    spread, epsilon = 1.0, 0.0
    if family in REGRESSIONS:
        y, spread = _targets(rng, X, troubles)
        epsilon = spread * rng.choice([0, 2**-10, 0.125, 0.125, 1, 4]) * (family == "svr")
    elif family == "one-class":
        y = np.ones(n)
        X += rng.choice([0, 1, 4])  # about the origin, a linear kernel gives w = 0
    else:
        y = _labels(rng, X, troubles)
    if "rank" in troubles:
        X = np.round(X * GRID) / GRID
        X = np.column_stack([X, X[:, 0], X.sum(axis=1), np.full(n, 3), np.zeros(n)])
    weights = _copy_and_weigh(rng, X, y, spread, family, troubles)
    if "outlier" in troubles:
        y[rng.integers(n)] = rng.choice(SENTINELS) * rng.choice([1, 1, -1])
    kernel = _distort(rng, X, name, troubles)

    primal = name == "linear" and family in ("svc", "svr") and rng.random() < 0.5
    C, nu = _price(rng, family, spread), _share(rng, family, y, weights)
    return SVMCase(
        family, sorted(troubles), X, y, weights, kernel, primal, C, nu, float(epsilon), spread
    )


def _troubles(rng, family):
    pool = ROW_TROUBLES + CLASS_TROUBLES * (family in ("svc", "nu-svc"))
    if family in REGRESSIONS:  # half of a regression's troubles are in its targets
        pool += [*TARGET_TROUBLES, "outlier", "outlier", "outlier", "heavy targets"]
    return set(rng.choice(pool, rng.integers(1, 4)).tolist())


def _labels(rng, X, troubles):
    """Noisy signs of the first column. X is moved in place for a thin margin or for w = 0."""
    n = len(X)
    score = X[:, 0] + rng.choice([0, 0.5, 3]) * rng.normal(size=n)
    y = np.where(score > rng.normal() / 2, 1.0, -1.0)
    y[:2] = 1, -1
    if "thin" in troubles:
        X[:, 0] = y * (10 ** rng.uniform(-7, -2) + np.abs(X[:, 0]) * (rng.random(n) < 0.6))
    if "flat" in troubles:
        X[:] = np.round(X * GRID) / GRID
        X[y > 0] = X[y < 0][[0, -1]].mean(axis=0)
    return y


def _targets(rng, X, troubles):
    """A linear trend with noise, and its robust spread."""
    n, d = X.shape
    y = X @ (rng.integers(1, 9, d) * rng.choice([-0.25, 0.25], d))
    if "heavy targets" in troubles:
        y += rng.standard_cauchy(n) ** rng.choice([1, 3])
    elif "noise-free" not in troubles:
        y += rng.choice([0.01, 0.3, 3]) * rng.normal(size=n)
    if troubles & {"constant", "mostly equal"}:
        y[rng.random(n) < (1 if "constant" in troubles else 0.8)] = rng.choice([0, 1, -2.5])
    spread = float(np.median(np.abs(y - np.median(y)))) or 1.0
    if "offset targets" in troubles:
        y += 10.0 ** rng.integers(2, 10)
    scale = 2.0 ** rng.integers(-40, 41) if "target scale" in troubles else 1.0
    return y * scale, float(spread * scale)


def _copy_and_weigh(rng, X, y, spread, family, troubles):
    """Repeat rows in place, with the same or a contrary target, and return the weights.

    The first two rows are left alone, so that both classes keep some weight.
    """
    n = len(y)

    def contrary(values):
        return values + 2 * spread if family in REGRESSIONS else -values

    for trouble in sorted(troubles & {"duplicates", "contradictory"}):
        source, copy = rng.integers(n, size=n // 4), rng.integers(2, n, size=n // 4)
        X[copy] = X[source]
        y[copy] = y[source] if trouble == "duplicates" else contrary(y[source])
    weights = np.ones(n)
    if "weights" in troubles:
        weights[2:] = rng.choice([0, 1 / 128, 1, 3, 100], n - 2)
    huge = 2.0 ** rng.integers(10, 33)
    if "huge weight" in troubles:
        weights[rng.integers(n)] = huge
    if "huge pair" in troubles:
        X[3], y[3], weights[2:4] = X[2], contrary(y[2]), huge
    return weights


def _distort(rng, X, name, troubles):
    """Scale, shift and spoil X in place. Return a kernel that suits its ordinary rows."""
    n, d = X.shape
    if "scale" in troubles:
        X *= 2.0 ** rng.integers(-20, 21)
    elif "mixed" in troubles:
        X *= 2.0 ** rng.integers(-20, 21, d)
    gamma = 10 ** rng.uniform(-3, 2) / (X.var(axis=0).sum() or 1.0)
    # A polynomial raises the factor to as much as the eighth power.
    huge = 2.0 ** rng.integers(7, 17 if name == "poly" else 41)
    row, column = rng.integers(n), rng.integers(d)
    if "huge value" in troubles:
        X[row, column] = huge * np.abs(X[:, column]).max()
    elif "huge row" in troubles:
        X[row] *= huge
    elif "huge column" in troubles:
        X[:, column] *= huge
    if "offset" in troubles and name != "poly":
        X += 10.0 ** rng.integers(2, 9)
    return {"kernel": name, "gamma": float(gamma), "degree": int(rng.integers(2, 5)), "coef0": 1.0}


def _price(rng, family, spread):
    """C: infinite at times, and otherwise as often ordinary as anywhere from 1e-8 to 1e10."""
    if family in ("svc", "svr") and rng.random() < 0.15:
        return math.inf
    C = 10 ** (rng.uniform(-1, 2) if rng.random() < 0.5 else rng.uniform(-8, 10))
    return _shortened(C * rng.choice([1, spread]), 4 if family == "nu-svr" else 24)


def _share(rng, family, y, weights):
    """ν, at times the largest that is feasible."""
    share = 1.0 if rng.random() < 0.05 else rng.uniform(0.03, 1)
    if family == "nu-svc":  # a small ν mostly leaves no margin, so favour the large
        share = share**0.5 * 2 * min(weights[y > 0].sum(), weights[y < 0].sum()) / weights.sum()
    return _shortened(share, NU_BITS)


def _shortened(value, bits):
    """The value rounded down to this many significant bits."""
    fraction, exponent = math.frexp(value)
    return math.ldexp(math.floor(fraction * 2**bits), exponent - bits)
