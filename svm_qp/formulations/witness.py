"""The proof that two classes cannot be separated."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from svm_qp.base.arrays import Array, read_only
from svm_qp.base.display import Displayed, Table, cell
from svm_qp.base.errors import InfeasibleError, NotSeparableError
from svm_qp.formulations import proving
from svm_qp.proofs import Proof

if TYPE_CHECKING:
    from svm_qp.formulations.classification import CSVC


@dataclass(frozen=True, repr=False, eq=False)
class Witness(Displayed):
    """A point in the convex hulls of both classes, which no plane can put on two sides.

    `weights` has one entry for each row of X. They sum to 1 in each class, and the two weighted
    class means coincide, in feature space. `point` is that mean, if the kernel is linear.
    """

    weights: Array
    point: Array | None
    formulation: "CSVC"

    @property
    def rows(self) -> Array:
        """The rows that take part."""
        return np.flatnonzero(self.weights)

    def prove(self) -> Proof:
        """Exact weights whose class means coincide; not `exact` if only rounding made them meet."""
        return proving.prove_inseparable(self.formulation, self.weights)

    def _tables(self) -> list[Table]:
        rows = self.rows
        labels = np.asarray(self.formulation.y[rows[:12]])
        shown = list(zip(rows, labels, self.weights[rows], strict=False))
        notes = [f"… and {len(rows) - 12} more rows."] * (len(rows) > 12)
        notes += [] if self.point is None else [f"Both weighted means are ({cell(self.point)})."]
        return [
            Table("Witness: a point in both convex hulls", shown, ("row", "class", "weight"), notes)
        ]


def explain_infeasible(formulation: "CSVC", ray: Array) -> InfeasibleError:
    """The error for a verified ray of the dual, which is a Farkas proof for the primal."""
    space, vectors = formulation._space, formulation._view.vectors
    weights = vectors.collect(ray)[: space.n]
    if names := formulation._rows.involved(ray) if formulation.constraints else []:
        parts = [*map(repr, names), *(["the hard margin"] if weights.any() else [])]
        return InfeasibleError(
            f"The constraints contradict each other: no model meets {' and '.join(parts)}. "
            "Relax one of them.",
            formulation._prices(ray),
        )
    positive = formulation.signs > 0
    weights = weights / np.where(positive, weights[positive].sum(), weights[~positive].sum())
    point = space.declared.combine(weights * positive) if space.linear else None
    return not_separable(weights, point, formulation)


def not_separable(weights: Array, point: Array | None, formulation: Any) -> NotSeparableError:
    """The error that carries this witness."""
    witness = Witness(read_only(weights), point, formulation)
    return NotSeparableError(
        f"The classes are not separable, so there is no hard margin: rows {cell(witness.rows)} "
        "give a point in both convex hulls (see `.witness`). Use a soft margin, with a finite C.",
        witness,
    )
