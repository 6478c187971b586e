"""The quadratic program."""

import copy
import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, as_matrix, as_positive, as_vector, dense, read_only
from svm_qp.base.display import Displayed, Table
from svm_qp.base.errors import UnsupportedError
from svm_qp.base.frozen import Frozen, cached
from svm_qp.qp.blocks import Block, laid_out
from svm_qp.qp.checker import Checker
from svm_qp.qp.completion import completed
from svm_qp.qp.convexity import is_convex
from svm_qp.qp.operators import Explicit, Operator
from svm_qp.qp.point import Point
from svm_qp.qp.report import KKTReport
from svm_qp.qp.sizes import Sizes, sizes_of
from svm_qp.qp.view import has_view

if TYPE_CHECKING:
    from svm_qp.backends.result import QPSolution

MAX_ENTRIES = 36_000_000  # in one explicit matrix: 6,000 × 6,000, or 288 MB
SHOWN = 12  # a QP with more variables or constraints than this shows its blocks only


class Matrices(NamedTuple):
    """The textbook's matrices, as dense arrays. An absent constraint has no rows."""

    P: Array
    q: Array
    G: Array
    h: Array
    A: Array
    b: Array
    lb: Array
    ub: Array


class QP(Frozen, Displayed):
    """minimise ½xᵀPx + qᵀx subject to Gx ≤ h, Ax = b and lb ≤ x ≤ ub.

    P, G and A are arrays, sparse matrices or the operators of another QP. `variables`,
    `inequalities` and `equalities` name their parts, as sequences of `Block`.

    An SVM's QP also has `margin_unit`, which gives the size of one margin from the multipliers y.
    The checker then counts in margins.
    """

    def __init__(
        self,
        P: Any,
        q: Any,
        *,
        G: Any = None,
        h: Any = None,
        A: Any = None,
        b: Any = None,
        lb: Any = None,
        ub: Any = None,
        variables: Sequence[Block] | None = None,
        inequalities: Sequence[Block] | None = None,
        equalities: Sequence[Block] | None = None,
        margin_unit: Callable[[Array], float] | None = None,
    ) -> None:
        self.P = _hessian(P)
        self.n = n = self.P.shape[0]
        self.q = as_vector(q, "q", n)
        self.G, self.h = _constraints(G, h, ("G", "h"), n)
        self.A, self.b = _constraints(A, b, ("A", "b"), n)
        self.lb, self.ub = _bound(lb, "lb", -math.inf, n), _bound(ub, "ub", math.inf, n)
        if (self.lb > self.ub).any():
            raise ValueError(f"lb is above ub at row {np.argmax(self.lb > self.ub)}.")
        self.variables = _blocks(variables, "variables", "x", n)
        self.inequalities = _blocks(inequalities, "inequalities", "G", len(self.h))
        self.equalities = _blocks(equalities, "equalities", "A", len(self.b))
        self.margin_unit = margin_unit

    def objective(self, x: Any) -> float:
        """½xᵀPx + qᵀx."""
        x = as_vector(x, "x", self.n)
        return float(x @ (self.P @ x / 2 + self.q))

    def with_upper_bounds(self, ub: Array) -> "QP":
        """The same QP with other upper bounds."""
        other = copy.copy(self)
        other.__dict__["ub"] = read_only(as_vector(ub, "ub", self.n, finite=False))
        for outdated in "convex", "has_view", "sizes":
            other.__dict__.pop(outdated, None)
        return other

    def matrices(self) -> Matrices:
        """P, q, G, h, A, b, lb and ub as dense arrays, refused past 36 million entries in one."""
        for name, operator in zip("PGA", (self.P, self.G, self.A), strict=True):
            if math.prod(operator.shape) > MAX_ENTRIES:
                raise UnsupportedError(
                    f"{name} is too large to build: {operator.shape[0]:,} × {self.n:,}, past the "
                    f'limit of {MAX_ENTRIES:,} entries. backend="auto" solves the QP without it.'
                )
        P, G, A = (
            np.require(dense(operator.explicit()), requirements="W")
            for operator in (self.P, self.G, self.A)
        )
        q, h, b, lb, ub = map(np.array, (self.q, self.h, self.b, self.lb, self.ub))
        return Matrices(P, q, G + 0.0, h, A, b, lb, ub)

    @cached
    def convex(self) -> bool | None:
        """Whether P is positive semidefinite; `None` if it is too large to test."""
        return is_convex(self.P, self.lb < self.ub, MAX_ENTRIES)

    @cached
    def has_view(self) -> bool:
        """Whether it is an SVM's primal or dual, which a `DualView` can read."""
        return has_view(self)

    @cached
    def sizes(self) -> Sizes:
        """The least sizes that the data gives to the KKT equations and to their unknowns."""
        return sizes_of(self)

    def check(
        self, x: Any, *, z: Any = None, y: Any = None, z_box: Any = None, tol: float = 1e-8
    ) -> KKTReport:
        """Test anyone's numbers against the KKT conditions.

        Multipliers that are left out are filled in as favourably as they can be.
        """
        point = Point(
            as_vector(x, "x", self.n),
            None if z is None else as_vector(np.atleast_1d(z), "z", len(self.h)),
            None if y is None else as_vector(np.atleast_1d(y), "y", len(self.b)),
            None if z_box is None else as_vector(z_box, "z_box", self.n),
        )
        checker = Checker(self, as_positive(tol, "tol"))
        return checker(completed(checker, point))

    def solve(self, backend: Any = "auto", **options: Any) -> "QPSolution":
        """The verified optimum, or an exception. The options are those of `Formulation.solve`."""
        from svm_qp.backends import solve

        return solve(self, backend, **options)

    def to_cvxpy(self) -> Any:
        """This QP as a `cvxpy.Problem`, to add to as you like. Its variable is named `x`."""
        from svm_qp.backends.cvxpy import to_cvxpy

        return to_cvxpy(self)

    def _tables(self) -> list[Table]:
        kinds = {
            "variables": self.variables,
            "Gx ≤ h": self.inequalities,
            "Ax = b": self.equalities,
        }
        blocks = [
            (block.name, kind, f"{block.size:,}", _statement(block))
            for kind, part in kinds.items()
            for block, _ in laid_out(part)
        ]
        title = "QP: minimise ½xᵀPx + qᵀx subject to Gx ≤ h, Ax = b, lb ≤ x ≤ ub"
        tables = [Table(title, blocks, ("block", "kind", "size", "meaning"))]
        if max(self.n, len(self.h), len(self.b)) <= SHOWN:
            m = self.matrices()
            names = _entry_names(self.variables)
            rows: list[list[Any]] = [
                [f"P {name}", *row, ""] for name, row in zip(names, m.P, strict=True)
            ]
            rows.append(["q", *m.q, ""])
            for part, matrix, relation, side in (
                (self.inequalities, m.G, "≤", m.h),
                (self.equalities, m.A, "=", m.b),
            ):
                for name, row, value in zip(_entry_names(part), matrix, side, strict=True):
                    rows.append([name, *row, f"{relation} {value:.7g}"])
            rows += [["lb", *m.lb, ""], ["ub", *m.ub, ""]]
            tables.append(Table("Numbers", rows, ("", *names, "")))
        return tables


def _statement(block: Block) -> str:
    return ", ".join(
        block.says[test] for test in ("holds", "equals", "lower", "upper") if test in block.says
    )


def _entry_names(blocks: Sequence[Block]) -> list[str]:
    return [
        block.name if block.size == 1 else f"{block.name}[{i}]"
        for block in blocks
        for i in (range(block.size) if block.rows is None else block.rows)
    ]


def _hessian(P: Any) -> Operator:
    if isinstance(P, Operator):
        return P
    P = as_matrix(P, "P")
    if P.shape[0] != P.shape[1]:
        raise ValueError(f"P must be square, but has shape {P.shape}.")
    if abs(P - P.T).max() > 1e-6 * abs(P).max():
        raise ValueError("P is not symmetric. Pass (P + P.T) / 2, which has the same objective.")
    return Explicit((P + P.T) / 2)


def _constraints(matrix: Any, side: Any, names: tuple[str, str], n: int) -> tuple[Operator, Array]:
    if (matrix is None) != (side is None):
        raise ValueError("{} and {} must be given together.".format(*names))
    if matrix is None or not np.size(side):
        return Explicit(np.empty((0, n))), np.empty(0)
    if not isinstance(matrix, Operator):
        rows = matrix if sp.issparse(matrix) else np.atleast_2d(matrix)
        matrix = Explicit(as_matrix(rows, names[0]))
    if matrix.shape[1] != n:
        raise ValueError(f"{names[0]} has {matrix.shape[1]} columns, but there are {n} variables.")
    return matrix, as_vector(np.atleast_1d(side), names[1], matrix.shape[0])


def _bound(values: Any, name: str, absent: float, n: int) -> Array:
    if values is None:
        return np.full(n, absent)
    bound = as_vector(
        np.full(n, values) if isinstance(values, Real) else values, name, n, finite=False
    )
    if (bound == -absent).any():
        raise ValueError(f"{name} is {-absent} at row {np.argmax(bound == -absent)}.")
    return bound


def _blocks(given: Sequence[Block] | None, name: str, default: str, size: int) -> tuple[Block, ...]:
    blocks = (Block(default, size),) if given is None else tuple(given)
    if (total := sum(block.size for block in blocks)) != size:
        raise ValueError(f"The blocks in {name} cover {total} entries, but there are {size}.")
    return blocks
