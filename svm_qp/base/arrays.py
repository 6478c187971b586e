"""Array types, and the checks that turn a user's input into them."""

import copy
import math
from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from svm_qp.base.lazy import refuse_to_gather
from svm_qp.base.threads import parallel_map, spans

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a C-ordered array or a CSR array

EPS = float(np.finfo(float).eps)
ROUNDING = 4 * EPS  # of a sum, relative to the size of its terms
TINY = 1e-300  # keeps 0 / 0 at zero
LARGEST = 1e150  # squares of larger values overflow
GOLDEN_RATIO = 0.6180339887  # its multiples fill [0, 1) most evenly
MEDIAN_SAMPLE = 512  # values, which place a median to about 2%
MAX_LISTED = 10  # names that fit in a message

# glibc returns freed arrays to the system, and faults them in again, until it has seen a large one
# freed. That can cost a third of a linear solve, so show it one. No page of this is ever touched.
np.empty(30_000_000, np.uint8)


def as_matrix(values: Any, name: str = "X", *, copy: bool = True) -> Matrix:
    """Return a finite, non-empty float64 matrix, dense or CSR, or say what is wrong and where."""
    sparse = sp.issparse(values)
    matrix: Matrix = values if sparse else _as_floats(values, name, copy)
    if matrix.ndim != 2:
        raise ValueError(
            f"{name} must be two-dimensional (rows by columns), but has shape {matrix.shape}. "
            "Use .reshape(-1, 1) for one column or .reshape(1, -1) for one row."
        )
    if 0 in matrix.shape:
        raise ValueError(f"{name} is empty: its shape is {matrix.shape}.")
    if sparse:
        matrix = _as_csr(matrix, name)
    flat = matrix.data if sparse else matrix.reshape(-1)
    if not np.einsum("i,i->", flat, flat) < LARGEST**2:  # one pass finds NaN and infinity too
        at = int(np.argmax(np.abs(flat)))
        row, column = (
            (np.searchsorted(matrix.indptr, at, "right") - 1, matrix.indices[at])
            if sparse
            else divmod(at, matrix.shape[1])
        )
        place = f"row {row}, column {_column_name(values, column)}"
        raise ValueError(f"{name} has {_describe(flat[at])} at {place}.")
    return matrix


def as_vector(values: Any, name: str, size: int | None, *, finite: bool = True) -> Array:
    """Return a float64 copy of a vector with `size` entries."""
    vector = _flatten(_as_floats(values, name, True), name, size)
    bad = ~np.isfinite(vector) if finite else np.isnan(vector)
    if bad.any():
        raise ValueError(f"{name} has {_describe(vector[bad][0])} at row {bad.argmax()}.")
    return vector


def as_weights(values: Any, size: int) -> Array:
    """Return non-negative sample weights, all ones for `None`."""
    if values is None or isinstance(values, Real):
        values = np.full(size, 1.0 if values is None else values)
    weights = as_vector(values, "sample_weight", size)
    if weights.min() < 0:
        row = np.argmax(weights < 0)
        raise ValueError(f"sample_weight is negative at row {row}: {weights[row]:g}.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; some weight must be non-zero.")
    return weights


def as_labels(values: Any, size: int) -> tuple[Array, Array]:
    """Return the sorted distinct labels, and each row's position among them."""
    labels = _flatten(np.asarray(values), "y", size)
    if labels.dtype.kind in "fO":
        missing = ~np.isfinite(labels) if labels.dtype.kind == "f" else _missing(labels)
        if missing.any():
            what = "infinity" if str(labels[missing][0]).endswith("inf") else "NaN (no label)"
            raise ValueError(f"y has {what} at row {missing.argmax()}.")
    try:
        return _distinct(labels)
    except TypeError as error:
        raise ValueError(f"y mixes labels that cannot be sorted: {error}.") from None


def as_number(value: Any, name: str, *, least: float = -math.inf) -> float:
    """Return a finite number that is at least `least`."""
    if not isinstance(value, Real) or not math.isfinite(value) or float(value) < least:
        bound = f" of at least {least:g}" if math.isfinite(least) else ""
        raise ValueError(f"{name} must be a finite number{bound}, not {value!r}.")
    return float(value)


def as_positive(value: Any, name: str, *, infinite: bool = False) -> float:
    """Return a number above zero, which may be infinity only if `infinite`."""
    if not isinstance(value, Real) or not float(value) > 0 or (value == math.inf and not infinite):
        kind = "positive" if infinite else "positive, finite"
        raise ValueError(f"{name} must be a {kind} number, not {value!r}.")
    return float(value)


def as_share(value: Any, name: str) -> float:
    """Return a number in (0, 1]."""
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise ValueError(f"{name} must lie in (0, 1], not {value!r}.")
    return float(value)


def as_count(value: Any, name: str, *, least: int = 1) -> int:
    """Return a whole number that is at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def column_names(X: Any) -> tuple[str, ...] | None:
    """The names of a data frame's columns, if they are all text."""
    names = tuple(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def by_name(values: Any, names: Sequence[str] | None, name: str) -> Any:
    """A data frame's columns, or a Series's entries, in the order of `names`.

    Where either side has no names, `values` stay as they are and go by position.
    """
    series = hasattr(values, "iloc") and values.ndim == 1
    given = tuple(values.index if series else getattr(values, "columns", ()))
    if not names or given == tuple(names) or not any(isinstance(label, str) for label in given):
        return values
    part, have, wanted = "entry" if series else "column", set(given), set(names)
    shown = ", ".join(map(repr, names[:MAX_LISTED])) + ", …" * (len(names) > MAX_LISTED)
    needed = f"It needs the {'entries' if series else 'columns'} {shown}."
    if missing := [label for label in names if label not in have]:
        raise ValueError(f"{name} has no {part} {missing[0]!r}. {needed}")
    if unknown := [label for label in given if label not in wanted]:
        raise ValueError(f"{name} has the unknown {part} {unknown[0]!r}. {needed}")
    if not len(given) == len(have) == len(names):
        raise ValueError(f"{name} cannot be matched by name, since a name is repeated.")
    return values[list(names)]


def read_only(matrix: Matrix) -> Matrix:
    """A view that cannot be written to."""
    if not isinstance(matrix, np.ndarray):
        view = copy.copy(matrix)  # the constructor would check every index again
        view.data, view.indices, view.indptr = map(
            read_only, (view.data, view.indices, view.indptr)
        )
        return view
    view = matrix.view()
    view.setflags(write=False)
    return view


def count(marks: Array) -> int:
    """How many entries are not zero."""
    return int(np.count_nonzero(marks))


def spread_rows(n: int, count: int) -> Array:
    """At most `count` of n row numbers, at a stride that no period in the data can match."""
    return np.arange(n) if n <= count else (_golden_shares(count) * n).astype(np.intp)


def median(values: Array) -> float:
    """One of the values, with about half the others below it."""
    sample = np.sort(_sample(values))
    return float(sample[(len(sample) - 1) // 2])


def typical(values: Array) -> float:
    """The median size of the values that are not zero, which outliers cannot move; else one."""
    sample = _sample(values)
    sizes = np.abs(sample if sample.all() else values[values != 0])
    return median(sizes) if len(sizes) else 1.0


def _sample(values: Array) -> Array:
    return (
        values if len(values) <= MEDIAN_SAMPLE else values[spread_rows(len(values), MEDIAN_SAMPLE)]
    )


@lru_cache(maxsize=16)
def _golden_shares(count: int) -> Array:
    return np.arange(count) * GOLDEN_RATIO % 1


def dense(matrix: Matrix) -> Array:
    """The matrix as an array."""
    return matrix.toarray() if sp.issparse(matrix) else matrix


def take_rows(matrix: Matrix, rows: Array | slice) -> Matrix:
    """`matrix[rows]`, by the faster route for arrays."""
    if isinstance(matrix, np.ndarray) and not isinstance(rows, slice):
        return matrix.take(rows, axis=0)
    return matrix[rows]


def _distinct(labels: Array) -> tuple[Array, Array]:
    first = labels == labels[0]
    pair = labels[[0, first.argmin()]]
    if not first.all() and (first | (labels == pair[1])).all():  # two labels need no sort
        return np.sort(pair), (first if pair[0] > pair[1] else ~first).astype(np.intp)
    return np.unique(labels, return_inverse=True)


def _missing(labels: Array) -> Array:
    # NaN differs from itself, and pandas' NA is neither equal nor unequal to itself.
    return np.array([x is None or type(x).__name__ == "NAType" or x != x for x in labels])


def _flatten(array: Array, name: str, size: int | None) -> Array:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but has shape {array.shape}.")
    if size is not None and len(array) != size:
        raise ValueError(f"{name} has {len(array)} entries, but {size} are needed.")
    return array


def _as_floats(values: Any, name: str, copy: bool) -> Array:
    refuse_to_gather(values, name)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths.") from None
    if array.dtype.kind in "cmM":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}.")
    if np.ma.is_masked(values):
        array = values.astype(float).filled(np.nan)
    if copy and array.size > 4_000_000 and array.dtype.kind == "f":  # page faults share out well
        out = np.empty(array.shape)
        parallel_map(lambda rows: np.copyto(out[rows], array[rows]), spans(len(out), len(out) // 8))
        return out
    try:
        return np.array(array, dtype=float, order="C", copy=copy or None)
    except (TypeError, ValueError):
        for at, cell in np.ndenumerate(array.astype(object)):
            try:
                float(cell)
            except (TypeError, ValueError):
                place = f" at row {at[0]}" if at else ""
                place += f", column {_column_name(values, at[1])}" if len(at) > 1 else ""
                raise ValueError(f"{name} has {cell!r}{place}, which is not a number.") from None
        raise


def _as_csr(matrix: Any, name: str) -> Matrix:
    if matrix.dtype.kind == "c":
        raise ValueError(f"{name} must hold real numbers, not {matrix.dtype}.")
    matrix = matrix.tocsr()
    index = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
    parts = matrix.data.astype(float), matrix.indices.astype(index), matrix.indptr.astype(index)
    matrix = sp.csr_array(parts, shape=matrix.shape)
    matrix.sum_duplicates()
    return matrix


def _column_name(values: Any, column: int) -> str:
    names = column_names(values)
    return repr(names[column]) if names else str(column)


def _describe(value: float) -> str:
    if math.isnan(value):
        return "NaN"
    return "infinity" if math.isinf(value) else f"{value:g}, which is too large to square,"
