"""LIBSVM's data format: a label, then index:value pairs."""

import io
import re
from bisect import bisect_left

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from svm_qp.base.arrays import Array, Matrix, dense, spread_rows
from svm_qp.files.conversion import resized
from svm_qp.files.dataset import Dataset, Reading
from svm_qp.kernels.rows import SAMPLE

MAX_INDEX = 2**24  # w and the scaling are dense, however sparse the rows

# A line of pairs, after comments and rows of zeros. A table has none, even with times of day.
PATTERN = re.compile(
    r"\A(?:[ \t]*(?:[-+.\d]+[ \t]*)?(?:#.*)?\n)*+"
    r'[ \t]*(?:[^\s;"]+[ \t]+)?(?:(?:qid|\d+):[^\s,;:"]*(?:[ \t]+|$))+(?:#.*)?$',
    re.MULTILINE,
)
QUERY = re.compile(r"^[^#\n]*\bqid:", re.MULTILINE)
PRINTED = 1e-4  # relative; a kernel matrix printed to six digits is symmetric within this


def read(text: str, reading: Reading) -> Dataset:
    """The rows, sparse, and at least as wide as `reading.width`."""
    if "qid:" in text and (query := QUERY.search(text)):
        line = text.count("\n", 0, query.start()) + 1
        raise ValueError(
            f"line {line} has a qid, so this is a ranking file, whose labels compare rows only "
            "within a query. Remove the qid fields to take them as classes or targets."
        )
    try:
        X, y = _parse(text)
    except ValueError as error:
        lines = text.split("\n")
        at = bisect_left(range(len(lines)), True, key=lambda last: _fails(lines[: last + 1]))
        raise ValueError(
            f"line {at + 1} is not a numeric label followed by index:value pairs in ascending "
            f"order ({str(error).rstrip('.')})."
        ) from None
    if X.shape[1] > MAX_INDEX + 1:
        raise ValueError(f"it has the index {X.shape[1] - 1:,}, and the limit is {MAX_INDEX:,}.")
    whole = (y == y.round()).all() and np.abs(y).max() < 2**53
    y = y.astype(int) if whole else y
    if reading.width is None:
        if (serials := _serials(X, sure=reading.precomputed)) is not None:
            return Dataset(X[:, serials].sorted_indices(), y, reading={"serials": serials})
    elif reading.precomputed and reading.base is None:
        return Dataset(_kernel_values(X, reading), y)
    has_zero = 0 in X.indices
    base = int(not has_zero) if reading.base is None else reading.base
    if has_zero and base:
        raise ValueError("its indices start at 0, but those of the model's data started at 1.")
    if not has_zero and not base and X.shape[1] - 1 == reading.width:
        raise ValueError("its indices start at 1, but those of the model's data started at 0.")
    X = X[:, base:]
    X = resized(X, max(X.shape[1], reading.width or 0))
    return Dataset(X, y, reading={"base": base})


def _serials(X: Matrix, *, sure: bool) -> Array | None:
    """The rows' serial numbers, if they are training rows of the form `0:serial 1:K 2:K …`.

    Unless the user is `sure` of that, it is an error: as features they would fit, and mean nothing.
    """
    n, last = X.shape[0], X.shape[1] - 1
    if last < n or 0 not in X.indices:
        return None
    serials = dense(X[:, [0]])[:, 0]
    bad = (serials % 1 != 0) | (serials < 1) | (serials > last) | pd.Index(serials).duplicated()
    if bad.any():
        if not sure:
            return None
        raise ValueError(
            f"row {bad.argmax() + 1} has 0:{serials[bad][0]:g}, but each row of a precomputed "
            f"kernel needs a serial number of its own there, from 1 to {last}."
        )
    serials = serials.astype(np.intp)
    if sure:
        return serials
    rows = spread_rows(n, SAMPLE)
    K = dense(X[rows][:, serials[rows]])
    if not K.any() or np.abs(K - K.T).max() > PRINTED * np.abs(K).max():
        return None
    raise ValueError(
        "it holds a kernel matrix, with each row's serial number at index 0, and not features. "
        "Pass --kernel precomputed."
    )


def _kernel_values(X: Matrix, reading: Reading) -> Matrix:
    """New rows' kernel values with the model's training rows. Index 0 may hold anything."""
    if reading.serials is None:  # then only a zero-based matrix has no column to spare
        return X if X.shape[1] == reading.width and 0 in X.indices else X[:, 1:]
    if X.shape[1] <= (last := reading.serials.max()):
        raise ValueError(
            f"its last index is {X.shape[1] - 1}, but the model needs kernel values up to {last}."
        )
    return X[:, reading.serials].sorted_indices()


def _parse(text: str) -> tuple[Matrix, Array]:
    try:
        X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except OverflowError:
        raise ValueError("an index is too large") from None
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError("a value is NaN or infinite")
    return sp.csr_array(X), y


def _fails(lines: list[str]) -> bool:
    """scikit-learn's errors name no line, so it is found as the shortest start that fails."""
    try:
        _parse("\n".join(lines))
    except ValueError:
        return True
    return False
