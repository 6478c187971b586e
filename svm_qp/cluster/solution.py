"""A solution on a Dask array."""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from svm_qp.backends import Stats
from svm_qp.base.arrays import Array, as_matrix
from svm_qp.base.display import Displayed, Table, small
from svm_qp.base.errors import UnsupportedError
from svm_qp.base.frozen import Frozen
from svm_qp.base.lazy import row_wise
from svm_qp.cluster.chunks import Chunk
from svm_qp.cluster.refinement import Outcome
from svm_qp.cluster.summary import multipliers
from svm_qp.formulations.proving import ON_THE_WORKERS

if TYPE_CHECKING:
    from svm_qp.cluster.problem import ChunkedProblem


class ChunkedSolution(Frozen, Displayed):
    """As `Solution`, but whatever has an entry for each row is a lazy Dask array.

    passes, traffic: how often the solve read the data, and the bytes that the workers sent back.
    """

    def __init__(
        self,
        formulation: "ChunkedProblem",
        outcome: Outcome,
        stats: Stats,
        passes: int,
        traffic: int,
    ) -> None:
        self.formulation, self._outcome, self.kkt = formulation, outcome, outcome.kkt
        self.stats, self.passes, self.traffic = stats, passes, traffic
        local, origin = outcome.solution, outcome.request.origin
        shift = 0.0 if origin is None else float(np.dot(origin, np.asarray(local.w)))
        self.objective, self.w, self.b = local.objective, local.w, local.b - shift
        self.b_interval = tuple(end - shift for end in local.b_interval)
        self.w_norm, self.margin_width = local.w_norm, local.margin_width
        self.status = local.status if self.kkt.ok else "not_converged"
        self._width = formulation.chunks.width

    @property
    def alpha(self) -> Any:
        """α."""
        return self._per_row(self._outcome.solution.alpha / self._outcome.summary.weights)

    @property
    def coefficients(self) -> Any:
        """yα."""
        return self.alpha * (2 * (self.formulation.y == self.formulation.classes[1]) - 1)

    @property
    def decision_values(self) -> Any:
        """f(xᵢ) on the training rows."""
        return self.decision_function(self.formulation.chunks.X)

    @property
    def slack(self) -> Any:
        """ξ. Zero for a row of weight zero."""
        return self.formulation.chunks.per_row(_slack, self._outcome)

    @property
    def support(self) -> Any:
        """The rows whose multiplier is not zero."""
        return self._rows_among(self._outcome.solution.support)

    @property
    def free_support(self) -> Any:
        """The support vectors below their cap."""
        return self._rows_among(self._outcome.solution.free_support)

    @property
    def bounded_support(self) -> Any:
        """The support vectors at their cap."""
        return self._rows_among(self._outcome.solution.bounded_support)

    @row_wise
    def decision_function(self, X: Any) -> Array:
        """f(x) for each row."""
        X = as_matrix(X, copy=False)
        if X.shape[1] != self._width:
            raise ValueError(f"X has {X.shape[1]} columns, but needs {self._width}.")
        return self._outcome.solution.decision_function(self._outcome.request.points(X))

    @row_wise
    def predict(self, X: Any) -> Array:
        """The user's own label for each row."""
        return self._outcome.request.classes[(self.decision_function(X) > 0).astype(np.intp)]

    def distance(self, X: Any) -> Any:
        """|f(x)|/‖w‖."""
        f = abs(self.decision_function(X))
        return f / self.w_norm if self.w_norm else f + np.inf

    def prove(self) -> NoReturn:
        """Refused: the prover reads every row."""
        raise UnsupportedError(ON_THE_WORKERS)

    def _rows_among(self, chosen: Array) -> Any:
        """The rows for which the `chosen` rows of the summary stand."""
        marks = np.isin(np.arange(len(self._outcome.summary.keys)), chosen)
        return np.flatnonzero(self._per_row(marks.astype(float)))

    def _per_row(self, density: Array) -> Any:
        """Each row's weight times the `density` of the summary's row that stands for it."""
        request, keys = self._outcome.request, self._outcome.summary.keys
        return self.formulation.chunks.per_row(multipliers, request, keys, density)

    def __getstate__(self) -> dict[str, Any]:
        """A copy predicts, but does not carry the graph of the training data with it."""
        return {name: value for name, value in vars(self).items() if name != "formulation"}

    def _tables(self) -> list[Table]:
        rows = [
            ("objective", self.objective),
            *([("w", self.w)] if self.w is not None else []),
            ("b", self.b),
            ("margin width", self.margin_width),
            ("gap, residual", f"{small(self.kkt.gap)}, {small(self.kkt.residual)}"),
            ("passes", f"{self.passes}, in which the workers sent {self.traffic / 1e6:.3g} MB"),
            ("backend", self.stats),
        ]
        verdict = self.kkt.verdict if self.kkt.ok else "NOT verified."
        return [Table(f"{self._outcome.solution.formulation.title}: {verdict}", rows)]


def _slack(chunk: Chunk, outcome: Outcome) -> Array:
    signs, weights = outcome.request.signed_weights(chunk)
    f = outcome.solution.decision_function(outcome.request.points(chunk.X))
    return np.maximum(1 - signs * f, 0) * (weights > 0)
