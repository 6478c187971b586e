"""Linear constraints on w or on f, and what they add to a primal and to a dual.

Each bounds ⟨w, ψ⟩ + a·b for some vector ψ, just as a margin constraint does. So each finite bound
is one more row of the primal and one more multiplier μ ≥ 0 of the dual, which turns the dual's
equations into w = Σαᵢyᵢφ(xᵢ) − Σ price · ψ and Σαᵢyᵢ = Σ price · a, with price = μ_upper − μ_lower.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import (
    EPS,
    TINY,
    Array,
    Matrix,
    as_matrix,
    as_vector,
    by_name,
    column_names,
    dense,
)
from svm_qp.base.frozen import Frozen
from svm_qp.formulations.space import Space, mapped
from svm_qp.formulations.wording import IN_A_DUAL
from svm_qp.kernels import Features, Precomputed
from svm_qp.kernels.bordered import Bordered
from svm_qp.proofs import Limit
from svm_qp.qp import QP, Block, Gram, Margins
from svm_qp.qp.view import DualView


class Constraint(Frozen, ABC):
    """lower ≤ (linear functions of the model) ≤ upper. Either bound may be left out."""

    def __init__(self, rows: Any, count: int, lower: Any, upper: Any) -> None:
        """`rows` is the user's vector or matrix, whose row names a Series of bounds goes by."""
        if lower is None and upper is None:
            raise ValueError(f"{type(self).__name__} needs lower, upper or both.")
        self.single = np.ndim(rows) == 1
        names = _row_names(rows)
        lower, upper = by_name(lower, names, "lower"), by_name(upper, names, "upper")
        self.lower, self.upper = (
            as_vector(
                np.full(count, bound) if np.ndim(bound) == 0 else bound, name, count, finite=False
            )
            for name, bound in {
                "lower": -np.inf if lower is None else lower,
                "upper": np.inf if upper is None else upper,
            }.items()
        )
        empty = (self.lower > self.upper) | (self.lower == np.inf) | (self.upper == -np.inf)
        if empty.any():
            raise ValueError(f"lower and upper leave no room at row {empty.argmax()}.")

    @abstractmethod
    def _arrays(self, space: Space | None = None, name: str = "") -> tuple[Matrix, ...]:
        """The constructor's arguments but for the bounds, with the columns of `space` if given."""

    @abstractmethod
    def _functionals(self, name: str, space: Space, points: Any) -> tuple[Any, Array, Array]:
        """The vectors ψ, the coefficients a of b, and the size of a change of one margin.

        For explicit points ψ is a matrix; otherwise it is (some points, weights on them).
        """

    @abstractmethod
    def _limit(self, space: Space) -> Limit:
        """The constraint in the user's own numbers, for the prover."""


class WeightConstraint(Constraint):
    """lower ≤ matrix @ w ≤ upper. `WeightConstraint(np.eye(d), lower=0)` keeps w non-negative.

    A data frame's columns, or a Series's entries, go by the names of X's columns.
    """

    def __init__(self, matrix: Any, *, lower: Any = None, upper: Any = None) -> None:
        self._matrix = _kept(_as_rows(matrix), "matrix")
        super().__init__(matrix, self._matrix.shape[0], lower, upper)

    def _arrays(self, space: Space | None = None, name: str = "") -> tuple[Matrix, ...]:
        matrix = space.like_w(self._matrix, name) if space else self._matrix
        return (sp.csr_array(as_matrix(matrix, copy=False)),)

    def _functionals(self, name: str, space: Space, points: Any) -> tuple[Any, Array, Array]:
        if not space.linear:
            raise ValueError(
                f"{name} constrains w, which this kernel lacks. Use a ScoreConstraint."
            )
        (matrix,) = self._arrays(space, name)
        if (width := matrix.shape[1]) != points.width:
            raise ValueError(f"{name} has {width} columns, but w has {points.width} entries.")
        spread = points.combine_size(np.ones(len(points))) / len(points)
        size = abs(matrix) @ (1 / np.where(spread > 0, spread, 1))
        return matrix, np.zeros(len(size)), size

    def _limit(self, space: Space) -> Limit:
        each = sp.eye_array(len(self.lower))
        return Limit(self._arrays(space)[0], each, self.lower, self.upper, intercept=False)


class ScoreConstraint(Constraint):
    """lower ≤ Σⱼ weightsⱼ f(pointsⱼ) ≤ upper, under any kernel.

    `weights` has one entry for each point, or is a matrix with one row for each constraint.
    """

    def __init__(self, points: Any, weights: Any, *, lower: Any = None, upper: Any = None) -> None:
        self._points = _kept(points, "points")
        ordered = by_name(weights, _row_names(points), "weights")
        self._weights = dense(as_matrix(_as_rows(ordered), "weights"))
        if self._weights.shape[1] != (count := self._points.shape[0]):
            raise ValueError(f"weights has {self._weights.shape[1]} entries for {count} points.")
        super().__init__(weights, len(self._weights), lower, upper)

    def _arrays(self, space: Space | None = None, name: str = "") -> tuple[Matrix, ...]:
        return as_matrix(by_name(self._points, space.names if space else None, name)), self._weights

    def _functionals(self, name: str, space: Space, points: Any) -> tuple[Any, Array, Array]:
        if isinstance(space.kernel, Precomputed):
            raise ValueError(f"{name} needs kernel values among its points; Precomputed has none.")
        anchors, weights = space.embed(self._points, points, f"points of {name}"), self._weights
        total, size = weights.sum(axis=1), np.abs(weights).sum(axis=1)
        total[np.abs(total) <= 64 * EPS * size] = 0  # centred weights leave b out exactly
        explicit = isinstance(points, Features)
        return anchors.combine(weights.T).T if explicit else (anchors, weights), total, size

    def _limit(self, space: Space) -> Limit:
        rows, weights = self._arrays(space)
        points = mapped(rows, space.feature_map)
        return Limit(points, weights, self.lower, self.upper, intercept=True)


def _as_rows(values: Any) -> Any:
    """A matrix as it is, and a vector as its one row."""
    if np.ndim(values) != 1:
        return values
    return values.to_frame().T if hasattr(values, "to_frame") else np.reshape(values, (1, -1))


def _kept(values: Any, name: str) -> Any:
    """A checked copy. A data frame stays one, until the order of X's columns is known."""
    matrix = as_matrix(values, name)
    return copy.deepcopy(values) if hasattr(values, "columns") else matrix


def _row_names(values: Any) -> tuple[str, ...] | None:
    """The names of a data frame's rows, if they are all text."""
    return column_names(values.T) if hasattr(values, "iloc") else None


class Constraints:
    """Named constraints over given points. `rescale` sizes each one for the solvers."""

    def __init__(
        self, given: Mapping[str, Constraint], space: Space, points: Any, rescale: bool
    ) -> None:
        self._given = given
        vectors, totals, sizes = zip(
            *(c._functionals(n, space, points) for n, c in given.items()), strict=True
        )
        # One constraint pushes against all the rows, so its multiplier would dwarf theirs.
        stiffness = np.sqrt(len(points))
        scales = [np.where(rescale & (size > 0), stiffness / (size + TINY), 1.0) for size in sizes]
        if isinstance(points, Features):
            extra = sp.vstack(
                [sp.diags_array(s) @ sp.csr_array(v) for s, v in zip(scales, vectors, strict=True)]
            )
            data = (
                sp.vstack([points.data, extra], "csr").sorted_indices()
                if points.sparse
                else np.vstack([points.data, extra.toarray()])
            )
            self.points: Any = Features(points.kernel, data, points.origin)
        else:
            sums = [
                (anchors, (s[:, None] * weights).T)
                for s, (anchors, weights) in zip(scales, vectors, strict=True)
            ]
            self.points = Bordered.around(points, sums)
        self._scale, self._first = np.concatenate(scales), len(points)
        self._starts = np.cumsum([0, *map(len, scales)])

        # One multiplier for each finite bound; sign +1 is a lower bound, as for a margin.
        bounds = np.column_stack(
            [
                np.concatenate([getattr(c, side) for c in given.values()])
                for side in ("lower", "upper")
            ]
        )
        self._row, side = np.nonzero(np.isfinite(bounds))
        self._signs = 1.0 - 2 * side
        self._limits = -self._signs * bounds[self._row, side] * self._scale[self._row]
        self._intercept = self._signs * (np.concatenate(totals) * self._scale)[self._row]

    @property
    def units(self) -> Array:
        """For each multiplier, how many of the user's units make one of the QP's."""
        return self._scale[self._row]

    def added_to(self, qp: QP) -> QP:
        """The primal with more rows, or the dual with more variables."""
        view, extra = DualView(qp), len(self._row)
        old = view.vectors
        rows = np.concatenate(
            [np.arange(len(old.signs)) if old.rows is None else old.rows, self._first + self._row]
        )
        signs, intercept = np.append(old.signs, self._signs), np.append(view.A[0], self._intercept)
        limits = np.append(view.q, self._limits)
        blocks = []
        for name, start, stop in zip(self._given, self._starts, self._starts[1:], strict=False):
            own = self._row[(self._row >= start) & (self._row < stop)] - start
            says = dict.fromkeys(("holds", "stationary", "box_sign"), "lower ≤ value ≤ upper")
            says |= dict.fromkeys(("sign", "lower"), "μ ≥ 0")
            says |= dict.fromkeys(("tight", "tight_lower"), "μ = 0 unless its bound is tight")
            blocks.append(Block(name, len(own), own, says, {} if view.width else IN_A_DUAL))
        if isinstance(qp.G, Margins):
            return QP(
                qp.P,
                qp.q,
                G=Margins(self.points, signs, rows, intercept, qp.G.slacks),
                h=limits,
                lb=qp.lb,
                variables=qp.variables,
                inequalities=[*qp.inequalities, *blocks],
                margin_unit=qp.margin_unit,
            )
        return QP(
            Gram(self.points, signs, rows),
            limits,
            A=intercept,
            b=0.0,
            lb=0.0,
            ub=np.append(qp.ub, np.full(extra, np.inf)),
            variables=[*qp.variables, *blocks],
            equalities=qp.equalities,
            margin_unit=qp.margin_unit,
        )

    def prices(self, multipliers: Array) -> dict[str, Any]:
        """μ_upper − μ_lower for each constraint, in the user's units."""
        parts = self._by_name(-self._signs * multipliers[len(multipliers) - len(self._row) :])
        return {
            name: float(part[0]) if self._given[name].single else part
            for name, part in parts.items()
        }

    def involved(self, multipliers: Array) -> list[str]:
        """The names of the constraints with a multiplier."""
        parts = self._by_name(multipliers[len(multipliers) - len(self._row) :])
        return [name for name, part in parts.items() if part.any()]

    def _by_name(self, values: Array) -> dict[str, Array]:
        sums = np.bincount(self._row, values, len(self._scale)) * self._scale + 0.0
        return dict(zip(self._given, np.split(sums, self._starts[1:-1]), strict=True))
