"""What the two-class formulations share: labels, weights, constraints and the hinge loss."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from svm_qp.base.arrays import Array, as_labels, as_number, as_weights
from svm_qp.base.errors import InfeasibleError, UnboundedError
from svm_qp.base.frozen import cached
from svm_qp.base.lazy import is_dask
from svm_qp.formulations.constraints import Constraint, Constraints
from svm_qp.formulations.formulation import Formulation, caps_of
from svm_qp.formulations.space import FeatureMap, Space
from svm_qp.formulations.witness import explain_infeasible
from svm_qp.proofs import Loss
from svm_qp.qp import QP
from svm_qp.qp.view import DualView

if TYPE_CHECKING:
    from svm_qp.analysis.path import Path


class Classification(Formulation):
    """Two classes. `classes` holds the labels in sort order, and `signs` is +1 for the later."""

    def __init__(
        self,
        X: Any,
        y: Any,
        kernel: Any,
        sample_weight: Any,
        class_weight: Any,
        feature_map: FeatureMap | None = None,
    ) -> None:
        self._space = Space(X, kernel, feature_map, lambda n: as_weights(sample_weight, n))
        classes, codes = as_labels(y, self._space.n)
        weights = as_weights(sample_weight, len(codes))
        factors = two_classes(classes, np.bincount(codes, weights), class_weight)
        self.classes, self.signs = classes, 2.0 * codes - 1
        self.sample_weight = weights if class_weight is None else weights * factors[codes]
        # That product is rounded, so a proof and a saved solution go back to its parts.
        self._given_weights, self._class_factors = weights, factors
        self._balanced = isinstance(class_weight, str)

    @property
    def y(self) -> Array:
        """The labels as given."""
        return self._predict(self.signs)

    def _predict(self, f: Array) -> Array:
        return self.classes[(f > 0).astype(np.intp)]

    def _alpha(self, coefficients: Array) -> Array:
        return self.signs * coefficients

    def _settings(self) -> dict[str, Any]:
        positive = np.count_nonzero(self.signs > 0)
        counts = len(self.signs) - positive, positive
        labels = zip(("class −1", "class +1"), self.classes.tolist(), counts, strict=True)
        return {name: f"{count:,} rows labelled {label}" for name, label, count in labels}


class CSVC(Classification):
    """min ½‖w‖² + Σ Cᵢ max(0, 1 − yᵢf(xᵢ)), in any of its four forms. C = ∞ is the hard margin."""

    C: float
    _given: Mapping[str, Constraint]

    def __new__(cls, *arguments: Any, **settings: Any) -> Any:
        """For a Dask array X, the problem that leaves its rows on the workers."""
        if not is_dask(arguments[0] if arguments else settings.get("X")):
            return super().__new__(cls)
        from svm_qp.cluster import ChunkedProblem

        return ChunkedProblem.posed(cls, *arguments, **settings)

    @property
    def caps(self) -> Array:
        """Cᵢ = C · weightᵢ, which is zero for a row of weight zero even when C is infinite."""
        return caps_of(self.C, self.sample_weight)

    @property
    def constraints(self) -> dict[str, Constraint]:
        """The constraints added by `subject_to`."""
        return dict(getattr(self, "_given", {}))

    def subject_to(self, **constraints: Constraint) -> Self:
        """This problem with more constraints on w or f. A dual gains their multipliers."""
        for name, constraint in constraints.items():
            if not isinstance(constraint, Constraint):
                raise ValueError(f"{name} must be a WeightConstraint or a ScoreConstraint.")
            if name in (*self.constraints, "alpha", "margin", "balance", "w", "b", "slack"):
                raise ValueError(f"The name {name!r} is taken; give the constraint another.")
        constrained: Self = self._as(type(self), _given=self.constraints | constraints)
        _ = constrained.qp  # refuses a constraint of the wrong shape now, not at the solve
        return constrained

    def path(self, *, C_min: float = 1e-3, C_max: float = 1e3) -> "Path":
        """The exact solution for every C in a range."""
        from svm_qp.analysis.path import Path

        return Path(self, C_min, C_max)

    @cached
    def qp(self) -> QP:
        """The QP, in the user's units. No matrix is built until `qp.matrices()`."""
        qp = self._declare(self._space.declared)
        if not self.constraints:
            return qp
        return Constraints(self.constraints, self._space, self._space.declared, False).added_to(qp)

    @cached
    def _view(self) -> DualView:
        space = self._space
        if self.constraints:
            return DualView(self._rows.added_to(self._declare(space.solved)))
        return DualView(self.qp if space.solved is space.declared else self._declare(space.solved))

    @cached
    def _rows(self) -> Constraints:
        return Constraints(self.constraints, self._space, self._space.solved, True)

    def _solve(self, backend: Any, options: dict[str, Any]) -> Any:
        try:
            return super()._solve(backend, options)
        except (InfeasibleError, UnboundedError) as error:
            proof = error.certificate
            raise explain_infeasible(self, proof.x if proof.z is None else proof.z) from None

    def _loss(self, f: Array, b: float, rho: float) -> tuple[Array, Array, float]:
        return 1 - self.signs * f, self.caps, 0.0

    def _stated_loss(self) -> Loss:
        return Loss(self.signs[None], margin=1.0, C=self.C)

    def _prices(self, multipliers: Array) -> dict[str, Any]:
        return self._rows.prices(multipliers) if self.constraints else {}

    def _settings(self) -> dict[str, Any]:
        extra = {"subject to": ", ".join(self.constraints)} if self.constraints else {}
        return (
            super()._settings() | {"C": "∞ (hard margin)" if math.inf == self.C else self.C} | extra
        )


def two_classes(classes: Array, totals: Array, class_weight: Any) -> Array:
    """The `class_factors`, once there prove to be two classes with some weight in each."""
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; an SVM needs two.")
    if len(classes) > 2:
        raise ValueError(f"y has {len(classes)} classes, not two. svm_qp.SVC takes several.")
    factors = class_factors(class_weight, classes, totals)
    if not (weighted := factors * totals).all():
        label = classes.tolist()[weighted.argmin()]
        raise ValueError(f"Only one class has any weight: every row of {label!r} weighs zero.")
    return factors


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Array:
    """One factor for each class. "balanced" gives every class the same total weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f'class_weight must be a dict or "balanced", not {class_weight!r}.')
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {labels}.")
    return np.array(
        [as_number(class_weight.get(c, 1), f"class_weight[{c!r}]", least=0) for c in labels]
    )
