"""What to prove about a program: its exact optimum where that is in reach, or else a bracket."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix
from svm_qp.base.errors import InfeasibleError, NonConvexError, UnboundedError, UnsupportedError
from svm_qp.kernels import Kernel, Linear, Precomputed
from svm_qp.proofs.bracket import bracket
from svm_qp.proofs.convexity import deficit, is_global, with_caps, with_implied_bounds
from svm_qp.proofs.kernels import Gaussian, RoundedGaussian, check_provable
from svm_qp.proofs.numbers import Reading, binary, float_above, float_below, support, zeros
from svm_qp.proofs.program import Program
from svm_qp.proofs.search import Adjust, Outcome, search
from svm_qp.proofs.work import OutOfWork, allowance

# Reading a float, or computing a kernel value, takes about 3 µs and 400 bytes.
MAX_NUMBERS = 1_000_000
MAX_VARIABLES = 50_000
MAX_KERNEL_VALUES = 2_000_000

# Allowances of modelled work.
SEARCH_SECONDS = 10.0  # for the exact optimum
BOUNDS_SECONDS = 30.0  # for convexity and the bracket, which the sizes above fit into
DIGITS_SECONDS = 1.0  # for a solver's last resort

EXACTLY_READ = "With each float read as an exact number,"


@dataclass(frozen=True, eq=False)
class Minimum:
    """Bounds on the minimum, with either the exact `optimum` or a `note` on why there is none."""

    lower: float
    upper: float
    optimum: Outcome | None = None
    note: str = ""


def check_size(
    kernel: Kernel, X: Matrix, variables: int, support_size: int, others: int = 0
) -> None:
    """Refuse a kernel or a size that cannot be proved. `others` counts the numbers besides X's."""
    check_provable(kernel)
    tabulated = not isinstance(kernel, Linear | Precomputed)
    numbers = X.size
    if tabulated and sp.issparse(X):
        numbers = X.shape[0] * len(np.unique(X.indices))
    values = X.shape[0] * support_size * tabulated
    for count, limit, what in (
        (numbers + others, MAX_NUMBERS, "numbers in its data"),
        (variables, MAX_VARIABLES, "variables and constraints"),
        (values, MAX_KERNEL_VALUES, "kernel values (rows × support vectors)"),
    ):
        if count > limit:
            raise UnsupportedError(
                f"The problem is too large to prove: it has {count:,} {what}, past the limit of "
                f"{limit:,}."
            )


@contextmanager
def bounded_work() -> Iterator[None]:
    """Refuse a proof whose necessary steps pass their allowance."""
    try:
        with allowance(BOUNDS_SECONDS):
            yield
    except OutOfWork:
        raise UnsupportedError(
            f"The problem is too large to prove: its exact numbers are so long, or so many, that "
            f"even a bracket would take over {BOUNDS_SECONDS:g} s."
        ) from None


def prove(
    program: Program,
    restate: Callable[[Reading], Program],
    x: Array,
    y: Array,
    adjust: Adjust = lambda v: v,
) -> Minimum:
    """The proof for a program in the decimal reading. `restate` gives it in another."""
    if isinstance(program.H.K, Gaussian):
        other = restate(binary)
        programs = [program] if _same(program, other) else [program, other]
        return _bracketed(programs, x, y, "The Gaussian kernel's values are irrational.")

    deficits, outcome = deficit(program), None
    convex = not len(support(deficits))
    with allowance(SEARCH_SECONDS), suppress(OutOfWork):
        outcome = search(program, x, y, adjust)
    if not convex:  # then only bounds keep the objective from falling
        program, v = _rows_as_bounds(program, np.append(x, y))
        program = with_implied_bounds(program)
        program = with_caps(program, program.start(x, v[program.n :]), deficits)
    if outcome is None:
        note = "The search for the exact optimum passed its limit of work."
    elif outcome.status == "infeasible":
        raise InfeasibleError(f"{EXACTLY_READ} no point meets the constraints.")
    elif outcome.status == "unbounded":
        raise UnboundedError(
            f"{EXACTLY_READ} there is no optimum: the objective falls without limit. For an SVM, "
            "no model meets the hard constraints."
        )
    elif convex or is_global(*_rows_as_bounds(program, outcome.v)):
        return Minimum(float_below(outcome.value), float_above(outcome.value), outcome)
    else:
        note = "The Hessian is positive semidefinite only up to rounding, which they allow for."
    minimum = _bracketed([program], x, y, note, deficits)
    if not convex and minimum.lower == -math.inf:
        raise NonConvexError(
            "The Hessian (P, or the kernel's matrix) is positive semidefinite only up to rounding, "
            "and some variables lack a bound, so the objective may fall without limit. Bound them, "
            "add a little to the diagonal, or give the SVM its rows and kernel."
        )
    return minimum


def is_faithful(program: Program, outcome: Outcome) -> bool:
    """Whether rounding the kernel's values, if that was done, left half the bits of each score."""
    K = program.H.K
    if outcome.status != "optimal" or not isinstance(K, RoundedGaussian):
        return True
    terms = sum(abs(coefficient).ceil() for coefficient in program.H.V.T @ outcome.v[: program.n])
    return bool(terms * K.size < 2 ** (K.bits // 2) * max(1, *abs(program.c)))


def _bracketed(
    programs: list[Program], x: Array, y: Array, note: str, deficits: Array | None = None
) -> Minimum:
    """The bounds that hold for each of the programs that is feasible."""
    brackets = []
    for program in programs:
        bounded, v = _rows_as_bounds(program, np.append(x, y))
        shifts = zeros(program.n) if deficits is None else deficits
        brackets.append(bracket(bounded, x, v[program.n :], shifts))
    lowers, uppers = zip(*brackets, strict=True)
    if min(lowers) == math.inf:
        raise InfeasibleError(f"{EXACTLY_READ} no point meets the constraints.")
    if math.inf in lowers:
        note += " Under one reading of the floats, no point meets the constraints."
    if -math.inf in lowers:
        note += " No point near the solution certainly meets the constraints of one side."
    return Minimum(min(lowers), max(uppers), note=note)


def _rows_as_bounds(program: Program, v: Array) -> tuple[Program, Array]:
    """The same problem and point, with each inequality on a single variable as its bound too.

    The bound then takes over the row's multiplier.
    """
    C, n, v, box = program.C, program.n, v.copy(), program.box.copy()
    single = (np.bincount(C.rows, minlength=C.shape[0]) == 1) & box.has_lower[n:]
    for at in np.flatnonzero(single[C.rows]):
        i, slope = n + C.rows[at], C.integers[at] * C.scale
        box.narrow(C.columns[at], program.c[i] / slope, above=slope > 0)
        v[i] *= 0
    return replace(program, box=box), v


def _same(one: Program, other: Program) -> bool:
    """Whether two readings of one problem gave the same numbers."""

    def numbers(program: Program) -> list[object]:
        V, C, box = program.H.V, program.C, program.box
        return [*program.c, *box.lower, *box.upper, V.scale, *V.integers, C.scale, *C.integers]

    return numbers(one) == numbers(other)
