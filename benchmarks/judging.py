"""Whether an answer is right, given the truth.

Each quantity is compared on a scale of its own, or on a median, so that no outlier hides an error
elsewhere. Beyond that it gets a few ulps of its own terms, and the freedom of what is not unique.
"""

import math
import warnings
from typing import NamedTuple

import numpy as np
import posing
from qp_reference import exact
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from svm_cases import REGRESSIONS

import svm_qp as sq

OBJECTIVE = 1e-6  # a hundred times the default tol; also for a QP's constraints
POINT = 1e-5  # for w, b, ρ, f and x, which a residual fixes less tightly than the objective
ZERO = 1e-12  # where w = 0, the share of the multipliers' reach by which w may move a score
ULPS = 8 * np.finfo(float).eps  # the rounding of a sum of some tens of terms
ESTIMATOR_TOL = 1e-3
NEAR = 10 * ESTIMATOR_TOL  # a fit this close to the optimum is right, whatever LIBSVM does
LIBSVM_FACTOR = 10  # and so is one within this factor of LIBSVM's distance
LIBSVM_STEPS = 200_000  # thousands for each row, yet a small part of a second


class Verdict(NamedTuple):
    """`outcome` is "right", "refused" or "wrong".

    For an estimator, `flag` is "fittable" on a refusal where LIBSVM comes near the optimum, and
    "far" on a fit that is right only because LIBSVM's is far too.
    """

    outcome: str
    detail: str = ""
    flag: str = ""


def judge(case, truth, backend, loose):
    """Solve the formulation or QP at tol=1e-8, or if `loose` fit the estimator at tol=1e-3."""
    expected = truth.verdict if case.family == "qp" else "optimal" if truth else "infeasible"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", ConvergenceWarning)
            if loose:
                model = posing.estimator(case, backend=backend)
                model.fit(case.X, case.y, sample_weight=case.weights)
            else:
                solution = posing.problem(case).solve(backend)
    except (sq.NotConvergedError, ConvergenceWarning, sq.UnsupportedError) as error:
        return _refusal(case, truth, loose, f"{expected}, but: {error}")
    except sq.InfeasibleError:
        found = "infeasible"
    except sq.UnboundedError:
        found = "unbounded"
    except Exception as error:
        return Verdict("wrong", f"raised {type(error).__name__}: {error}")
    else:
        found = "optimal"
    if found != expected:
        return Verdict("wrong", f"called {found}, but is {expected}")
    if found != "optimal":
        return Verdict("right")
    if loose:
        return _judge_fit(case, truth, model)
    errors = (_qp_errors if case.family == "qp" else _svm_errors)(case, truth, solution)
    failed = [f"{name} {ratio:.2g}×" for name, ratio in errors.items() if not ratio <= 1]
    return Verdict("wrong", f"past its limit: {', '.join(failed)}") if failed else Verdict("right")


def _refusal(case, truth, loose, detail):
    if _no_margin(case, truth):  # the documented answer to a ν that is too small
        return Verdict("right")
    if loose and truth and (theirs := _libsvm_distance(case, truth)) <= NEAR:
        return Verdict("refused", f"LIBSVM is within {theirs:.0e}; {detail}", "fittable")
    return Verdict("refused", detail)


def _no_margin(case, truth):
    return case.family == "nu-svc" and not truth.w_norm


def _ratio(error, limit):
    """The largest error as a multiple of its limit."""
    error = np.abs(error)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.max(np.where(error == 0, 0, error / limit), initial=0))


def _outside(value, interval):
    return value - np.clip(value, *sorted(interval))


def _svm_errors(case, truth, solution):
    """Each quantity's error, as a multiple of its limit."""
    unit, terms = _unit(case, truth), _terms(case, truth)
    rounding = ULPS * np.median(terms)
    errors = {
        "objective": _ratio(solution.objective - truth.objective, _objective_limit(case, truth)),
        "f": _distance(case, truth, solution.decision_values) / POINT,
    }
    size = max(unit, abs(truth.b))
    if truth.w is not None:
        errors["w"] = _w_error(case, truth, solution.w)
        size = max(size, np.median(np.abs(case.X) @ np.abs(truth.w)))
    errors["b"] = _ratio(_outside(solution.b, truth.b_interval), POINT * size)
    if np.isfinite(truth.b_interval).all():
        limits = POINT * np.maximum(size, np.abs(truth.b_interval))
        errors["b_interval"] = _ratio(np.subtract(solution.b_interval, truth.b_interval), limits)
        # An offset enlarges b, but not the interval's width.
        width = np.ptp(truth.b_interval)
        limit = POINT * max(unit, width) + rounding
        errors["b_interval's width"] = _ratio(np.ptp(solution.b_interval) - width, limit)
    if truth.rho_interval:
        miss = _outside(solution.rho, truth.rho_interval)
        errors["rho"] = _ratio(miss, POINT * max(unit, abs(solution.rho - miss)) + rounding)
    return errors


def _unit(case, truth):
    """The natural size of a decision value: the margin, or the targets' robust spread.

    One class has no margin. There it is |b|, or if less, what w can add to a score between two
    typical rows. Where ν-SVC or one class has w = 0, only the size of the cancelling terms is left.
    """
    if case.family not in ("nu-svc", "one-class"):
        return case.spread
    if not truth.w_norm:
        return ZERO / POINT * (np.median(truth.f_terms) or truth.f_terms.max() or 1.0)
    if case.family == "nu-svc":
        return truth.rho_interval[0]
    return min(abs(truth.b), truth.w_norm * truth.distance or math.inf)


def _terms(case, truth):
    """The size of the terms that add up to each decision value."""
    through_w = truth.w is not None and truth.w_norm
    return abs(truth.b) + (np.abs(case.X) @ np.abs(truth.w) if through_w else truth.f_terms)


def _objective_limit(case, truth):
    if truth.objective:
        return OBJECTIVE * abs(truth.objective) + ULPS * truth.objective_terms
    if case.family in REGRESSIONS:  # every row is in the tube, up to the rounding of its target
        price = case.C if math.isfinite(case.C) else case.spread
        return ULPS * price * case.weights @ (np.abs(case.y) + case.spread)
    return ULPS * np.abs(truth.coefficients) @ truth.f_terms


def _w_error(case, truth, w):
    if truth.w.any():
        return np.linalg.norm(w - truth.w) / np.linalg.norm(truth.w) / POINT
    ranges = np.abs(case.X).max(axis=0) if case.family == "one-class" else np.ptp(case.X, axis=0)
    reach = truth.largest_multiplier * ranges.max() ** 2 / 10
    if case.family in ("nu-svc", "one-class"):
        return _ratio(np.abs(w) @ ranges, ZERO * reach)
    return _ratio(np.abs(w) @ ranges, ZERO * (min(case.spread, reach) or case.spread))


def _distance(case, truth, f, outward=0.0):
    """The largest error in f, for the optimal b that makes it least.

    A row's error counts in units, or in its own true |f| if that is larger; a regression's f is
    taken from the median target. `outward` is how many units b may lie above its interval.
    """
    if not np.isfinite(f).all():
        return math.inf
    unit = _unit(case, truth)
    centre = np.median(case.y) if case.family in REGRESSIONS else 0.0
    low, high = np.subtract(sorted(truth.b_interval), truth.b)
    high += outward * unit
    error = f - truth.f
    nearest = truth.f + np.clip(np.median(error), low, high)
    rounding = ULPS * (_terms(case, truth) + np.abs(nearest))
    # Each row admits a range of shifts of b, as does the interval: widen the rows' until all meet.
    least, most = np.append(error - rounding, low), np.append(error + rounding, high)
    scales = np.append(np.maximum(unit, np.abs(nearest - centre)), 0)
    return _ratio(np.maximum(least[:, None] - most, 0), scales[:, None] + scales)


def _judge_fit(case, truth, model):
    if _no_margin(case, truth):
        return Verdict("wrong", "fitted f/ρ, but ρ = 0")
    if (ours := _fit_distance(case, truth, model)) <= NEAR:
        return Verdict("right")
    theirs = _libsvm_distance(case, truth)
    detail = f"f is {ours:.1e} from the optimum, and LIBSVM's {theirs:.1e}"
    if math.isfinite(ours) and ours <= LIBSVM_FACTOR * theirs:
        return Verdict("right", detail, "far")
    return Verdict("wrong", detail)


def _fit_distance(case, truth, model):
    f = (model.predict if case.family in REGRESSIONS else model.decision_function)(case.X)
    if case.family == "nu-svc":  # it reports f/ρ: undo that with the optimal ρ nearest its own
        rho = case.nu * case.weights.sum() / np.abs(model.dual_coef_).sum()
        f = f * (rho - _outside(rho, truth.rho_interval))
    return _distance(case, truth, f, ESTIMATOR_TOL * (case.family == "one-class"))


def _libsvm_distance(case, truth):
    """Infinite if LIBSVM gives no fit at all."""
    model, kept = posing.estimator(case, svm, max_iter=LIBSVM_STEPS), case.weights > 0
    with warnings.catch_warnings(action="ignore"):
        try:
            model.fit(case.X[kept], case.y[kept], sample_weight=case.weights[kept])
            return _fit_distance(case, truth, model)
        except ValueError:
            return math.inf


def _qp_errors(case, truth, solution):
    """Each quantity's error, as a multiple of its limit. Rows are evaluated exactly.

    Where x is not unique, Px and the binding rows still are, and say whether x is an optimum.
    """
    x, (M, r, row_units) = solution.x, case.rows()
    if not np.isfinite(x).all():
        return {"x": math.inf}
    scales, size = np.maximum(case.x_unit, np.abs(truth.x)), np.abs(x)
    excess = (exact(M) @ exact(x) - exact(r)).astype(float)
    row_scales, rounding = np.maximum(row_units, np.abs(r)), ULPS * np.abs(M) @ size
    objective_limit = OBJECTIVE * max(case.objective_unit, abs(truth.objective))
    objective_limit += ULPS * size @ (np.abs(case.P) @ size + np.abs(case.q))
    return {
        "objective": _ratio(solution.objective - truth.objective, objective_limit),
        "x": _ratio((x - truth.x) * truth.unique, POINT * scales),
        "Px": _ratio(case.P @ (x - truth.x), np.abs(case.P) @ (POINT * scales + ULPS * size)),
        "constraint": _ratio(np.maximum(excess, 0), OBJECTIVE * row_scales + rounding),
        "binding row": _ratio(excess * truth.binding, POINT * row_scales + rounding),
    }
