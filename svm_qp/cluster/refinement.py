"""Solving on summaries of the data, until one is as good as the whole.

1. Solve on a small sample. Then on samples several times larger, each summarised about the last
   model: the rows near its margin travel, and the others are summed.
2. On all the rows, repeat: solve the summary, then split every group by the new model's margin
   and fetch the rows now near it.

Groups only ever split, so this ends. It ends when no group has rows on a side that its α forbids.
The KKT conditions of the summary are then those of all the rows, and the checker judges them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from svm_qp.base.arrays import Array, Matrix
from svm_qp.base.budget import Budget
from svm_qp.base.errors import NotConvergedError, NotSeparableError, UnsupportedError
from svm_qp.cluster.summary import Cut, Request, Summary, joined, look_up, summarise
from svm_qp.formulations import Formulation, Solution
from svm_qp.formulations.witness import not_separable
from svm_qp.kernels.rows import middle, shifted
from svm_qp.qp import Finding, KKTReport, Point
from svm_qp.qp.report import SLACKNESS
from svm_qp.qp.units import score_unit

if TYPE_CHECKING:
    from svm_qp.cluster.problem import ChunkedProblem

QUOTA = 8  # rows fetched in one pass, over √(rows · features)
GROWTH = 8  # from one sample to the next, at most
MAX_FETCHED = 250_000_000  # entries of X on the client: 2 GB
MAX_PASSES = 60


@dataclass(frozen=True, eq=False)
class Outcome:
    """The `solution` of a `summary` made by `request`, and its report over all the rows."""

    request: Request
    summary: Summary
    solution: Solution
    kkt: KKTReport


@dataclass(frozen=True, eq=False)
class Plane:
    """f(x) = wᵀx + b. A `Solution` would carry its whole summary to the workers."""

    w: Array
    b: float

    def __call__(self, X: Matrix) -> Array:
        """The scores of some rows."""
        return np.asarray(X @ self.w + self.b)


def _start(local: Formulation, last: Solution, alpha: Array) -> Point | None:
    """The last model with these multipliers, as a point of the new summary's QP."""
    if last.w is None and last._w is not None:  # each summary maps a polynomial kernel afresh
        return None
    b = last.b + local._space.offset(last.w)
    return local._view.write(alpha, np.array([b]), last.w) if alpha.any() else None


class Refinement:
    """One solve. `traffic` counts the bytes that the workers sent."""

    def __init__(self, problem: "ChunkedProblem", options: dict[str, Any], budget: Budget) -> None:
        self.problem, self.options, self.budget, self.traffic = problem, options, budget, 0
        self.failure: NotConvergedError | None = None
        # A model from m rows misplaces the margin by about √(d/m), which holds √(md) of them.
        n, d = problem.counts.sum(), problem.width
        self.quota = int(min(QUOTA * np.sqrt(n * d), MAX_FETCHED / 10 / d)) + 500

    def run(self, start: Outcome | None) -> Outcome:
        """The last solution, whose report passes unless a limit was reached."""
        problem, (first, *later) = self.problem, self._rates()
        pair = problem.classes, problem.factors
        request = Request(*pair, first, problem.grouped, problem.feature_map)
        summary = self._gather(request)
        if problem.linear:
            request = replace(request, origin=middle(summary.X))
            summary = replace(summary, X=shifted(summary.X, request.origin))
        self._sample, self._sampled = summary, first
        solution = start.solution if start else self._solve(request, summary)
        for rates in later[-1:] if start else later:
            if self.budget.exhausted and rates is not later[-1]:
                continue
            request = self._about(solution, replace(request, rates=rates, cuts=()))
            summary = self._gather(request)
            inside = (summary.sides < 0) * problem.C if problem.grouped else 0.0
            solution = self._solve(request, summary, (solution, inside * summary.weights))
        if start and not later:
            solution = self._solve(request, summary)

        last_b = np.nan
        for _ in range(MAX_PASSES):
            held = summary.take(np.flatnonzero(summary.keys >= 0))
            finer_request = self._about(solution, replace(request, held=held.keys))
            finer = self._gather(finer_request, replace(held, parents=held.keys))
            density = look_up(finer.parents, summary.keys, solution.alpha / summary.weights)
            outcome = Outcome(request, summary, solution, self._check(solution, finer, density))
            # With no free row, b is the middle of an interval whose ends may still be in a group.
            settled = len(solution.free_support) or abs(solution.b - last_b) <= outcome.kkt.tol
            if (outcome.kkt.ok and settled) or self.budget.exhausted or self.failure:
                break
            request, summary, last_b = replace(finer_request, held=held.keys[:0]), finer, solution.b
            solution = self._solve(request, summary, (solution, density * finer.weights))
        return outcome

    def _rates(self) -> Iterator[Array]:
        """The share of each class in each sample, ending with all of both."""
        counts = self.problem.counts
        span = max(2 * counts.max() / self.quota, 1.0)
        for fraction in np.geomspace(1 / span, 1, 1 + int(np.ceil(np.log(span) / np.log(GROWTH)))):
            yield np.minimum(fraction * counts.max() / counts, 1.0)

    def _about(self, solution: Solution, request: Request) -> Request:
        """The request with one more cut, and a band about it that holds the quota of rows."""
        tol, sample = self.options["tol"], self._sample
        unit = score_unit(1.0, solution.formulation._view.reach(solution.alpha))
        blur = max(tol / 10 * unit, 1e-15)
        score = solution.decision_function if solution.w is None else Plane(solution.w, solution.b)
        surplus = sample.signs * score(sample.X) - 1
        stands_for = (request.rates / self._sampled)[(sample.signs > 0).astype(np.intp)]
        if not request.grouped and stands_for @ (surplus < 0) * self.problem.width > MAX_FETCHED:
            raise UnsupportedError(
                f"The support vectors would fill over {MAX_FETCHED * 8 / 1e9:g} GB. Use a linear "
                "kernel, with a feature_map if need be, or fewer rows."
            )
        order = np.argsort(np.abs(surplus))
        at = np.searchsorted(
            np.cumsum(stands_for[order]), self.quota / (1 + 3 * bool(request.cuts))
        )
        band = abs(surplus[order[at]]) if at < len(order) else np.inf
        thinning = min(1.0, 1.5 * self.quota / (stands_for @ (np.abs(surplus) <= band)))
        cuts = (*request.cuts * request.grouped, Cut(score, blur))
        return replace(request, cuts=cuts, band=band, thinning=thinning)

    def _gather(self, request: Request, *held: Summary) -> Summary:
        parts = self.problem.chunks.each(summarise, request)
        self.traffic += sum(part.nbytes for part in parts)
        self.budget.spend("pass", 0)
        return joined([*held, *parts]).merged()

    def _solve(
        self, request: Request, summary: Summary, near: tuple[Solution, Array] | None = None
    ) -> Solution:
        """The summary's solution or, with `failure` set, the best point on the way to it."""
        budget, self.failure = self.budget, None
        limits: dict[str, Any] = {
            "time_limit": budget.seconds_left,
            "max_iter": None if np.isinf(budget.max_iter) else max(budget.allow(2**62), 1),
        }
        local = self.problem.on(summary)
        start = near and _start(local, *near)
        try:
            solution = local.solve(**self.options, **limits, warm_start=start, progress=False)
        except NotConvergedError as error:
            self.failure, solution = error, error.solution
        except NotSeparableError as error:  # a hard margin has no groups, so these are real rows
            weights, point = np.zeros(self.problem.chunks.n), error.witness.point
            weights[summary.keys] = error.witness.weights
            point = point if request.origin is None else point + request.origin
            raise not_separable(weights, point, self.problem) from None
        budget.spend(solution.stats.backend, solution.stats.iterations)
        return solution

    def _check(self, solution: Solution, finer: Summary, density: Array) -> KKTReport:
        """The checker's report on the finer summary, and whether a mean could hide a violation."""
        tol, C, alpha = self.options["tol"], self.problem.C, density * finer.weights
        report = self.problem.on(finer).check(alpha=alpha, w=solution.w, b=solution.b, tol=tol)
        sides, shares = finer.sides[finer.keys < 0], density[finer.keys < 0] / C
        miss = float(np.abs(shares - (sides < 0))[sides != 0].max(initial=0))
        statement = "αᵢ = Cᵢ inside the margin and 0 outside"
        groups = Finding(SLACKNESS, "rows left on the workers", statement, miss, miss <= tol)
        report = report.renumbered(finer.keys)
        return replace(
            report, findings=(*report.findings, groups), objective=solution.kkt.objective
        )
