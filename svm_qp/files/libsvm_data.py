"""LIBSVM's data format: a label, then index:value pairs."""

import io
import re
from bisect import bisect_left

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from svm_qp.base.arrays import Array, Matrix
from svm_qp.files.conversion import resized
from svm_qp.files.dataset import Dataset, Reading

MAX_INDEX = 2**24  # w and the scaling are dense, however sparse the rows

# A line of pairs, after comments and rows of zeros. A table has none, even with times of day.
PATTERN = re.compile(
    r"\A(?:[ \t]*(?:[-+.\d]+[ \t]*)?(?:#.*)?\n)*+"
    r'[ \t]*(?:[^\s;"]+[ \t]+)?(?:(?:qid|\d+):[^\s,;:"]*(?:[ \t]+|$))+(?:#.*)?$',
    re.MULTILINE,
)


def read(text: str, reading: Reading) -> Dataset:
    """The rows, sparse, and at least as wide as `reading.width`."""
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
    has_zero = 0 in X.indices
    base = int(not has_zero) if reading.base is None else reading.base
    if has_zero and base:
        raise ValueError("its indices start at 0, but those of the model's data started at 1.")
    if not has_zero and not base and X.shape[1] - 1 == reading.width:
        raise ValueError("its indices start at 1, but those of the model's data started at 0.")
    X = X[:, base:]
    X = resized(X, max(X.shape[1], reading.width or 0))
    whole = (y == y.round()).all() and np.abs(y).max() < 2**53
    return Dataset(X, y.astype(int) if whole else y, reading={"base": base})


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
