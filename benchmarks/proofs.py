"""The time of `prove()`, for the table in docs/proofs.md."""

import time

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import svm_qp as sq


def problems():
    X, y = load_breast_cancer(return_X_y=True)
    X, gaussian = scale(X), sq.RBF(gamma=1 / 30)
    yield "linear", sq.SoftMarginPrimal(X, y)
    yield "hard margin", sq.HardMarginPrimal(X, y)
    yield "the primal's QP", sq.SoftMarginPrimal(X, y).qp
    for gamma in 1 / 30, 1:
        kernel = sq.Polynomial(gamma=gamma, coef0=1)
        yield f"cubic, gamma {gamma:.3g}", sq.KernelDual(X, y, kernel=kernel)
    yield "Gaussian", sq.KernelDual(X, y, kernel=gaussian)
    yield "precomputed Gaussian", sq.KernelDual(gaussian(X), y, kernel=sq.Precomputed())
    yield "precomputed X @ X.T", sq.KernelDual(X @ X.T, y, kernel=sq.Precomputed())
    rng = np.random.default_rng(0)
    for n in 5_000, 20_000:
        X = rng.normal(size=(n, 50))
        yield f"linear, {n:,} x 50", sq.SoftMarginPrimal(X, X[:, 0] + rng.normal(size=n) > 0)


if __name__ == "__main__":
    for name, problem in problems():
        solution, started = problem.solve(), time.process_time()
        proof = solution.prove()
        seconds, width = time.process_time() - started, (proof.upper - proof.lower) / proof.upper
        print(f"{name:24}{seconds:6.2f} s  exact: {proof.exact}  relative width: {width:.0e}")
