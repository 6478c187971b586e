"""A C-SVC formulation whose X is a Dask array."""

import copy
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any, Self

import numpy as np

from svm_qp.backends.auto import look_up
from svm_qp.base.arrays import Array, as_matrix
from svm_qp.base.budget import Budget, Progress
from svm_qp.base.display import Displayed, Table
from svm_qp.base.errors import NotConvergedError, UnsupportedError
from svm_qp.cluster.chunks import Chunks
from svm_qp.cluster.refinement import MAX_PASSES, Refinement
from svm_qp.cluster.solution import ChunkedSolution
from svm_qp.cluster.summary import Summary
from svm_qp.formulations import HardMarginPrimal, KernelDual, SoftMarginPrimal, WolfeDual
from svm_qp.formulations.classification import CSVC, two_classes
from svm_qp.formulations.space import FeatureMap, as_kernel, vetted_features
from svm_qp.kernels import Kernel, Linear, Precomputed


class ChunkedProblem(Displayed):
    """What `SoftMarginPrimal`, `HardMarginPrimal`, `WolfeDual` and `KernelDual` give for a Dask X.

    It has `solve`, `dual` and `primal`, but no `qp`: that would hold every row. `form` is the same
    formulation on two stand-in rows, and `pair` picks two of the census's classes.
    """

    def __init__(
        self,
        form: CSVC,
        chunks: Chunks,
        pair: Array,
        factors: Array,
        feature_map: FeatureMap | None,
    ) -> None:
        if isinstance(form.kernel, Precomputed):
            raise UnsupportedError("A precomputed kernel must be in memory, not a Dask array.")
        self.form, self.chunks, self.feature_map = form, chunks, feature_map
        self.classes, self.counts = (part[pair] for part in chunks.census[:2])
        self.factors, self.C, self.kernel, self.y = factors[pair], form.C, form.kernel, chunks.y
        self.width = chunks.width
        if feature_map is not None:
            self.width = vetted_features(as_matrix(chunks.sample), feature_map).shape[1]
        self.linear = isinstance(self.kernel, Linear)
        self.grouped = self.linear and math.isfinite(self.C)

    @classmethod
    def posed(
        cls,
        kind: type[CSVC],
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        class_weight: Any = None,
        **settings: Any,
    ) -> Self:
        """The problem that `kind(X, y, ...)` states."""
        chunks, feature_map = Chunks(X, y, sample_weight), settings.pop("feature_map", None)
        if kind is KernelDual and isinstance(name := settings.get("kernel", "rbf"), str):
            kernel = Kernel.from_name(name, gamma=1.0)
            needs_gamma = hasattr(kernel, "gamma")
            settings["kernel"] = (
                Kernel.from_name(name, gamma=chunks.scale_gamma()) if needs_gamma else kernel
            )
        elif "kernel" in settings:
            settings["kernel"] = chunks.trained(as_kernel(settings["kernel"], None, None))
        form = stand_in(kind, chunks, **settings)
        classes, _, totals = chunks.census
        return cls(
            form, chunks, np.arange(2), two_classes(classes, totals, class_weight), feature_map
        )

    def dual(self) -> Self:
        """The Wolfe dual of a primal."""
        return self._as(self.form._as(WolfeDual) if self.linear else self.form)

    def primal(self) -> Self:
        """The primal of a linear dual."""
        if not self.linear:
            raise ValueError("On a Dask array, pass the kernel's feature_map to a primal instead.")
        return self._as(self.form._as(SoftMarginPrimal if self.grouped else HardMarginPrimal))

    def solve(
        self,
        backend: Any = "auto",
        *,
        tol: float = 1e-8,
        polish: bool = True,
        warm_start: ChunkedSolution | None = None,
        max_iter: int | None = None,
        time_limit: float | None = None,
        progress: bool | Callable[[Progress], None] | None = None,
    ) -> ChunkedSolution:
        """The solution, verified over all the rows. The options are `Formulation.solve`'s.

        The backend solves the summaries. A limit is overrun by the passes that the report needs.
        """
        look_up(backend)
        if warm_start is not None and not isinstance(warm_start, ChunkedSolution):
            raise ValueError("warm_start must be a solution on the same Dask array.")
        options, before = {"backend": backend, "tol": tol, "polish": polish}, self.chunks.passes
        with closing(Budget(max_iter, time_limit, progress)) as budget:
            refinement = Refinement(self, options, budget)
            outcome = refinement.run(warm_start._outcome if warm_start else None)
        stats = outcome.solution.stats
        stats = replace(
            stats, iterations=budget.iterations, solve_time=budget.seconds - stats.check_time
        )
        passes = self.chunks.passes - before
        solution = ChunkedSolution(self, outcome, stats, passes, refinement.traffic)
        if not solution.kkt.ok:
            cause = budget.exhausted or refinement.failure or f"{MAX_PASSES} passes were made"
            raise NotConvergedError(
                f"Not verified over all the rows: {cause}. At the last point, "
                f"{solution.kkt.verdict} Pass `error.solution` as warm_start to resume.",
                solution,
            )
        return solution

    def on(self, summary: Summary) -> CSVC:
        """The same formulation on a summary's rows."""
        rows = summary.X, summary.signs
        dual = KernelDual(*rows, kernel=self.kernel, C=self.C, sample_weight=summary.weights)
        return dual._as(type(self.form))

    def _as(self, form: CSVC) -> Self:
        other = copy.copy(self)
        other.form = form
        return other

    def _tables(self) -> list[Table]:
        chunks = self.chunks
        data = f"{chunks.n:,} rows × {chunks.width:,} columns in {chunks.X.numblocks[0]:,} chunks"
        rows = [("data", data), ("kernel", repr(self.kernel)), ("C", self.C)]
        return [Table(f"{self.form.title}, on a Dask array", rows)]


def stand_in(kind: Any, chunks: Chunks, **settings: Any) -> CSVC:
    """The formulation on two made-up rows, which checks the settings and holds them."""
    form: CSVC = kind(np.ones((2, chunks.width)), [-1, 1], **settings)
    return form
