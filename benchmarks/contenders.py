"""Who runs each kind of workload, and how an answer's accuracy is measured.

A contender takes (X, y, spec) and returns the call to time, and a function from that call's result
to its true (KKT violation, relative gap). Whatever it does before returning is not timed.
"""

import warnings
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn import svm
from sklearn.model_selection import GridSearchCV

import svm_qp as sq
from svm_qp.base.arrays import dense

PEER = {"tol": 1e-3, "cache_size": 2000}
WITHIN = 1e-3  # of its optimum, for LIBLINEAR


def unjudged(_):
    return None, None


def reported(report):
    return report.residual, report.gap


def settings(X, spec):
    """The estimator's parameters."""
    chosen = {name: spec[name] for name in ("C", "kernel", "epsilon") if name in spec}
    return chosen | {"gamma": spec.get("gamma", 1 / X.shape[1]), "coef0": 1.0}


def weights(y, spec):
    return np.random.default_rng(0).exponential(size=len(y)) if spec.get("weighted") else None


def dual(X, y, spec):
    kernel = sq.Kernel.from_name(spec.get("kernel", "rbf"), **settings(X, spec))
    return sq.KernelDual(X, y, kernel=kernel, C=spec.get("C", 1), sample_weight=weights(y, spec))


def primal(X, y, spec):
    return sq.SoftMarginPrimal(X, y, C=spec["C"], sample_weight=weights(y, spec))


def formulation(pose, tol, backend, X, y, spec):
    X = dense(X) if X.shape[1] < 50 else X
    return lambda: pose(X, y, spec).solve(backend, tol=tol), lambda s: reported(s.kkt)


def model_for(library, X, spec):
    name, options = "SVR" if "epsilon" in spec else "SVC", settings(X, spec)
    if library == "ours":
        return getattr(sq, name)(**options)
    options |= PEER | {"C": min(options.get("C", 1), 1e10)}  # the peers refuse infinity
    if library == "intelex":
        from sklearnex import svm as intelex

        return getattr(intelex, name)(**options)
    return getattr(svm, name)(**options)


def as_suits(library, X):
    """The peers are faster on a dense array unless X is as sparse as text."""
    return dense(X) if library != "ours" and X.shape[1] <= 1000 else X


def estimator(library, X, y, spec):
    X, model, weight = as_suits(library, X), model_for(library, X, spec), weights(y, spec)

    def judge(fitted):
        if library == "ours":
            return reported(fitted.kkt_)
        try:
            return reported(sq.audit(fitted, X, y, weight).kkt)
        except ValueError:  # its attributes do not follow scikit-learn's layout
            return None, None

    return lambda: model.fit(X, y, sample_weight=weight), judge


def prediction(library, X, y, spec):
    X = as_suits(library, X)
    model, rows = model_for(library, X, spec).fit(X, y), X[: spec["batch"]]
    return lambda: model.predict(rows), unjudged


def search(library, X, y, spec):
    Cs, gammas = (2.0 ** np.array(spec[name]) for name in ("log2_C", "log2_gamma"))
    if library == "ours":
        model = sq.SVCCV(Cs=Cs, gammas=gammas, cv=5, n_jobs=2)
    else:
        model = GridSearchCV(model_for(library, X, spec), {"C": Cs, "gamma": gammas}, n_jobs=2)
    return lambda: model.fit(X, y), unjudged


def hinge_value(X, y, spec, w, b):
    caps = spec["C"] * (weights(y, spec) if spec.get("weighted") else 1)
    signs = np.where(y == y.max(), 1, -1)
    return w @ w / 2 + np.sum(caps * np.maximum(1 - signs * (X @ w + b), 0))


def liblinear(X, y, spec):
    """At the loosest tolerance that comes within 1e-3 of its optimum, which also pays for b²/2."""
    warnings.simplefilter("ignore")
    best, weight = primal(X, y, spec).solve(), weights(y, spec)

    def excess(model):
        w, b = model.coef_[0], model.intercept_[0]
        return (hinge_value(X, y, spec, w, b) + b * b / 2) / (best.objective + best.b**2 / 2) - 1

    for tol in 1e-1, 1e-2, 1e-3, 1e-4, 1e-6:
        model = svm.LinearSVC(loss="hinge", C=spec["C"], tol=tol, max_iter=10**6, random_state=0)
        if excess(model.fit(X, y, weight)) <= WITHIN:
            break
    return lambda: model.fit(X, y, weight), lambda fitted: (None, max(excess(fitted), 0))


def piqp_primal(X, y, spec):
    import piqp

    (n, d), signs = X.shape, np.where(y == y.max(), 1.0, -1.0)
    caps = spec["C"] * (weights(y, spec) if spec.get("weighted") else np.ones(n))

    def solve():
        rows = sp.diags_array(signs) @ sp.hstack([sp.csr_array(X), np.ones((n, 1))])
        solver = piqp.SparseSolver()
        solver.setup(
            sp.csc_matrix(sp.diags_array(np.repeat([1.0, 0.0], [d, 1 + n]))),
            np.r_[np.zeros(d + 1), caps],
            G=sp.csc_matrix(sp.hstack([rows, sp.eye_array(n)])),
            h_l=np.ones(n),
            x_l=np.repeat([-np.inf, 0.0], [d + 1, n]),
        )
        solver.solve()
        return solver.result

    def judge(result):
        x = result.x
        return reported(primal(X, y, spec).check(alpha=result.z_l, w=x[:d], b=x[d]))

    return solve, judge


def textbook(solver, X, y, spec):
    """The dual as a student would write it."""
    import cvxopt
    import cvxpy as cp
    from sklearn.metrics.pairwise import rbf_kernel

    n, C, signs = len(y), spec["C"], np.where(y == y.max(), 1.0, -1.0)

    def solve():
        P = np.outer(signs, signs) * rbf_kernel(X, gamma=spec["gamma"])
        if solver == "clarabel":
            a = cp.Variable(n)
            value = cp.quad_form(a, cp.psd_wrap(P)) / 2 - cp.sum(a)
            cp.Problem(cp.Minimize(value), [a >= 0, a <= C, signs @ a == 0]).solve("CLARABEL")
            return a.value
        eye, matrix = cvxopt.spmatrix(1.0, range(n), range(n)), cvxopt.matrix
        box = cvxopt.sparse([-eye, eye]), matrix(np.repeat([0.0, C], n))
        data = matrix(P), matrix(-np.ones(n)), *box, matrix(signs[None]), matrix(0.0)
        options = dict.fromkeys(("abstol", "reltol", "feastol"), 1e-8) | {"show_progress": False}
        return np.ravel(cvxopt.solvers.qp(*data, options=options)["x"])

    return solve, lambda alpha: reported(dual(X, y, spec).check(alpha=alpha))


def leave_one_out(X, y, spec):
    return lambda: dual(X, y, spec).solve().leave_one_out(), unjudged


def refit_each(X, y, spec):
    model, others = model_for("sklearn", X, spec), ~np.eye(len(y), dtype=bool)
    return lambda: [model.fit(X[m], y[m]).decision_function(X[~m]) for m in others], unjudged


def path(X, y, spec):
    def judge(path):
        """The worst distance of its decision values from those of fresh solves."""
        misses = [
            path.at(C).decision_values - dual(X, y, spec | {"C": C}).solve().decision_values
            for C in 10 ** np.random.default_rng(0).uniform(-3, 3, 20)
        ]
        return float(np.abs(misses).max()), None

    return lambda: dual(X, y, spec).path(C_min=1e-3, C_max=1e3), judge


def constrained(X, y, spec):
    """Non-negative weights; or, under a kernel, a bound on the covariance of f with a column."""
    if spec.get("kernel") == "linear":
        return primal(X, y, spec).subject_to(signs=sq.WeightConstraint(np.eye(X.shape[1]), lower=0))
    centred = (X[:, 20] - X[:, 20].mean()) / len(y)
    return dual(X, y, spec).subject_to(fair=sq.ScoreConstraint(X, centred, lower=-0.01, upper=0.01))


def ours(pose):
    return {f"ours {t}": partial(formulation, pose, float(t), "auto") for t in ("1e-3", "1e-8")}


def libraries(contender, names=("ours", "sklearn", "intelex")):
    return {name: partial(contender, name) for name in names}


KERNEL = ours(dual) | libraries(estimator, ("sklearn", "intelex"))
LINEAR = ours(primal) | {"liblinear": liblinear, "piqp": piqp_primal}
CONTENDERS = {
    "kernel": KERNEL,
    "linear": LINEAR,
    "kernel_variants": KERNEL,
    "linear_variants": LINEAR,
    "multiclass": libraries(estimator),
    "regression": libraries(estimator),
    "prediction": libraries(prediction),
    "grid": libraries(search),
    "textbook": {
        **{f"ours {b}": partial(formulation, dual, 1e-8, b) for b in ("auto", "cvxopt", "cvxpy")},
        **libraries(textbook, ("cvxopt", "clarabel")),
    },
    "leave_one_out": {"ours": leave_one_out, "sklearn": refit_each},
    "path": {"ours": path},
    "constraints": {
        "ours": partial(formulation, constrained, 1e-8, "auto"),
        "via cvxpy": partial(formulation, constrained, 1e-8, "cvxpy"),
    },
    "growth": ours(dual),
}
