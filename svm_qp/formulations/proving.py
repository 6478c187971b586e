"""A formulation, as the plain data that the prover takes; and the prover's answers, in its terms.

A formulation states its loss in `_stated_loss`. The rows and the kernel are the user's own, not
the centred points that were solved on.
"""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from svm_qp.base.arrays import Array, read_only
from svm_qp.base.errors import UnsupportedError
from svm_qp.proofs import SVM, Digits, Proof

ON_THE_WORKERS = "A proof needs the rows in memory, not in a Dask array: solve on X.compute()."


def stated(formulation: Any) -> SVM:
    """The formulation's problem, with its weights as the solvers have them."""
    kind = type(formulation)
    # A subclass from elsewhere may change the problem, and inherit the statement of another.
    if not kind.__module__.startswith(f"{__package__}.") and "_stated_loss" not in vars(kind):
        raise UnsupportedError(
            f"{kind.__name__} does not state its problem to the prover. To prove the QP that it "
            "declares, use formulation.qp.solve().prove()."
        )
    space = formulation._space
    X = space.declared.data if space.feature_map else space.X
    limits = tuple(constraint._limit(space) for constraint in _constraints(formulation).values())
    return SVM(space.kernel, X, formulation.sample_weight, formulation._stated_loss(), limits)


def check_provable(formulation: Any) -> None:
    """Refuse, before it is solved, a problem whose kernel or data rules a proof out."""
    from svm_qp.proofs import svm

    svm.check_size(stated(formulation), support_size=0)


def prove(formulation: Any, multipliers: Array, b: float, rho: float | None) -> Proof:
    """The proof, from the multipliers in the order of the QP that was solved, and b and ρ."""
    from svm_qp.proofs import svm

    problem = stated(formulation)
    if hasattr(formulation, "_given_weights"):  # the prover multiplies them without rounding
        class_weight: Any = "balanced" if formulation._balanced else formulation._class_factors
        problem = replace(problem, weights=formulation._given_weights, class_weight=class_weight)
    y = np.array([b] if rho is None else [b, formulation._rho_sign * rho])
    proof = svm.prove(problem, _spread(formulation, problem, multipliers), y)
    if proof.x is None or proof.y is None:
        return proof
    signs = problem.loss.signs
    terms, rest = proof.x[: signs.size].reshape(signs.shape), iter(proof.x[signs.size :])
    prices = {}
    for name, constraint in _constraints(formulation).items():
        price = np.full(len(constraint.lower), Fraction(0))
        for row, upper in np.argwhere(np.isfinite([constraint.lower, constraint.upper]).T):
            price[row] += next(rest) * (1 if upper else -1)
        prices[name] = price[0] if constraint.single else read_only(price)
    return replace(
        proof,
        alpha=read_only(terms[0] if len(terms) == 1 else terms[0] - terms[1]),
        b=proof.y[0],
        rho=None if rho is None else int(formulation._rho_sign) * proof.y[1],
        multipliers=prices,
        x=None,
        y=None,
    )


def prove_inseparable(formulation: Any, weights: Array) -> Proof:
    """The proof for a witness, which owes nothing to the user's constraints."""
    from svm_qp.proofs import svm

    if not hasattr(formulation, "_space"):
        raise UnsupportedError(ON_THE_WORKERS)
    proof = svm.prove_inseparable(replace(stated(formulation), limits=()), weights)
    # If the classes are separable after all, constraints can raise the optimal value.
    return replace(proof, upper=np.inf) if _constraints(formulation) else proof


def more_digits(formulation: Any, start: Array) -> Digits | None:
    """The exact outcome of a small problem's dual, with each float read as its binary value.

    `start` is a guess, which may be poor, at the multipliers of `formulation._view`. The result's
    `x` and `z_box` are in that order and those units, while `y` and `w` are for the user's own
    rows, not the centred ones. It is `None` for a kernel with no exact values, or past about a
    second of modelled work. Convexity is the caller's to test.
    """
    from svm_qp.proofs import svm

    try:
        problem = stated(formulation)
    except UnsupportedError:
        return None
    digits = svm.more_digits(problem, _spread(formulation, problem, start))
    if digits is None:
        return None
    present, scales = _layout(formulation, problem)
    exact = np.array(list(map(Fraction, scales.tolist())))
    return replace(digits, x=digits.x[present] / exact, z_box=digits.z_box[present] * exact)


def _constraints(formulation: Any) -> dict[str, Any]:
    return getattr(formulation, "constraints", {})


def _layout(formulation: Any, problem: SVM) -> tuple[Array, Array]:
    """Which of the prover's multipliers the solved QP has, and the size of its unit of each.

    A primal leaves out the rows of weight zero, and the constraints are rescaled.
    """
    kept = (formulation.sample_weight > 0) | (formulation._view.width is None)
    kept = np.tile(kept, len(problem.loss.signs))
    scales = formulation._rows.units if problem.limits else np.empty(0)
    return np.append(kept, np.ones(len(scales), bool)), np.append(np.ones(kept.sum()), scales)


def _spread(formulation: Any, problem: SVM, multipliers: Array) -> Array:
    """The prover's multipliers from the solved QP's."""
    present, scales = _layout(formulation, problem)
    alpha = np.zeros(len(present))
    alpha[present] = multipliers * scales
    return alpha
