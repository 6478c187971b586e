"""Random hard instances against 150-digit answers: count the right, the refused and the wrong.

python benchmarks/sweep.py 3000 auto cvxopt cvxpy
"""

import sys
import time
from collections import Counter

import numpy as np
import reference

import svm_qp as sq

KINDS = [
    "scale",
    "mixed",
    "offset",
    "thin",
    "duplicates",
    "contradictory",
    "rank",
    "wide",
    "grid",
    "weights",
    "flat",
]


def instance(seed):
    """A small problem with one to three of the troubles in KINDS, and any C."""
    rng = np.random.default_rng(seed)
    kinds = set(rng.choice(KINDS, rng.integers(1, 4)).tolist())
    n = rng.integers(4, 31)
    d = rng.integers(n, 3 * n) if "wide" in kinds else rng.integers(1, 6)
    X = rng.normal(size=(n, d))
    y = np.where(X[:, 0] + rng.choice([0, 0.5, 3]) * rng.normal(size=n) > rng.normal() / 2, 1, -1)
    y[:2] = 1, -1
    weights = np.ones(n)
    if "grid" in kinds:
        X = np.round(2 * X)
    if "thin" in kinds:
        X[:, 0] = y * (10 ** rng.uniform(-7, -2) + np.abs(X[:, 0]) * (rng.random(n) < 0.6))
    if "flat" in kinds:  # w = 0
        X = np.round(X * 64) / 64
        X[y > 0] = X[y < 0][[0, -1]].mean(axis=0)
    if "rank" in kinds:
        X = np.round(X * 64) / 64
        X = np.column_stack([X, X[:, 0], X.sum(axis=1), np.full(n, 3), np.zeros(n)])
    for kind in kinds & {"duplicates", "contradictory"}:
        source, target = rng.integers(n, size=n // 4), rng.integers(2, n, size=n // 4)
        X[target], y[target] = X[source], y[source] * (1 if kind == "duplicates" else -1)
    if "weights" in kinds:
        weights[2:] = rng.choice([0, 1 / 128, 1, 3, 100], n - 2)
    if "scale" in kinds:
        X *= 2.0 ** rng.integers(-20, 21)
    elif "mixed" in kinds:
        X *= 2.0 ** rng.integers(-20, 21, X.shape[1])
    spread = X.var(axis=0).sum() or 1.0
    name = rng.choice(["linear", "linear", "rbf", "poly"])
    if "offset" in kinds and name != "poly":
        X += 10.0 ** rng.integers(2, 9)
    kernel = sq.Kernel.from_name(
        name, gamma=10 ** rng.uniform(-3, 2) / spread, degree=int(rng.integers(2, 5)), coef0=1.0
    )
    C = np.inf if rng.random() < 0.2 else float(np.float32(10 ** rng.uniform(-8, 10)))  # exact caps
    dual = sq.KernelDual(X, y, kernel=kernel, C=C, sample_weight=weights)
    return dual.primal() if name == "linear" and seed % 2 else dual, sorted(kinds)


def judge(problem, truth, backend):
    """Right means the objective to 1e-6, and w and both ends of b's interval to 1e-5."""
    try:
        s = problem.solve(backend)
    except sq.NotConvergedError as error:
        return "refused", f"{truth and truth['objective']} {error.solution.kkt.verdict[:150]}"
    except sq.NotSeparableError:
        return ("right", "") if truth is None else ("wrong", f"separable: {truth['objective']:.0e}")
    if truth is None:
        return "wrong", "not separable"
    errors = {"objective": abs(s.objective / truth["objective"] - 1) * 10}
    size = max(1, *np.abs(truth["b_interval"]))
    if (w := truth["w"]) is not None:
        ranges = np.ptp(problem.X, axis=0)
        if np.linalg.norm(w) > 1e-50:
            errors["w"] = np.linalg.norm(s.w - w) / np.linalg.norm(w)
        else:  # where w = 0, ours must move no score by 1e-12 of what such multipliers can reach
            reach = min(1, s.alpha.max() * ranges.max() ** 2 / 10) or 1
            errors["w"] = np.abs(s.w) @ ranges / reach * 1e7
        size = max(size, np.abs(w) @ np.abs(problem.X).max(axis=0))
    errors["b"] = np.abs(np.subtract(s.b_interval, truth["b_interval"])).max() / size
    failed = {name: f"{error:.0e}" for name, error in errors.items() if not error <= 1e-5}
    return ("wrong", f"{failed} floor {s.kkt.floor:.0e}") if failed else ("right", "")


def main(count, *backends):
    counts, slowest = {backend: Counter() for backend in backends}, Counter()
    for seed in range(*map(int, count.split(":"))):
        problem, kinds = instance(seed)
        truth = reference.solve(problem.X, problem.signs, problem.caps, problem.kernel)
        for backend in backends:
            start = time.perf_counter()
            outcome, detail = judge(problem, truth, backend)
            slowest[backend] = max(slowest[backend], time.perf_counter() - start)
            counts[backend][outcome] += 1
            if outcome == "wrong" or (outcome == "refused" and backend == "auto"):
                print(
                    seed, backend, outcome, problem.kernel.name, f"C={problem.C:.0e}", kinds, detail
                )
    for backend in backends:
        print(backend, dict(counts[backend]), f"slowest {slowest[backend]:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
