"""A case as a formulation, a QP or an estimator, through the public API alone."""

import math

import svm_qp as sq


def problem(case):
    """The formulation or the QP."""
    if case.family == "qp":
        equalities = {"A": case.A, "b": case.b} if len(case.b) else {}
        return sq.QP(case.P, case.q, G=case.G, h=case.h, lb=case.lb, ub=case.ub, **equalities)
    linear = case.kernel["kernel"] == "linear"
    settings = _settings(case) | {"sample_weight": case.weights}
    if case.family == "svc" and case.primal and math.isinf(case.C):
        return sq.HardMarginPrimal(case.X, case.y, sample_weight=case.weights)
    if case.family == "svc" and linear:
        return (sq.SoftMarginPrimal if case.primal else sq.WolfeDual)(case.X, case.y, **settings)
    if case.primal:
        return sq.SVRPrimal(case.X, case.y, **settings)
    kernel = sq.Kernel.from_name(case.kernel["kernel"], **case.kernel)
    if case.family == "one-class":
        return sq.OneClassDual(case.X, kernel=kernel, **settings)
    duals = {"svc": sq.KernelDual, "nu-svc": sq.NuSVCDual, "svr": sq.SVRDual}
    return duals.get(case.family, sq.NuSVRDual)(case.X, case.y, kernel=kernel, **settings)


def estimator(case, library=sq, **options):
    """The unfitted estimator of `svm_qp` or of `sklearn.svm`, at its default tolerance."""
    names = {"svc": "SVC", "nu-svc": "NuSVC", "svr": "SVR", "nu-svr": "NuSVR"}
    kind = getattr(library, names.get(case.family, "OneClassSVM"))
    return kind(**_settings(case), **case.kernel, **options)


def _settings(case):
    names = {"svc": ["C"], "svr": ["C", "epsilon"], "nu-svr": ["C", "nu"]}.get(case.family, ["nu"])
    return {name: getattr(case, name) for name in names}
