"""Finding the table in a CSV or TSV file: its separator, its header and its rows."""

import csv
import io
import re
from itertools import islice

import numpy as np
import pandas as pd

from svm_qp.base.arrays import Array
from svm_qp.files.cells import NUMBER

SEPARATORS = "\t;|,"  # the comma is last, since it may be a decimal mark
SAMPLE = 200  # rows that decide the layout


def split(text: str, header: bool | None) -> tuple[pd.DataFrame, list[str] | None, str]:
    """The rows' cells by line number, the header if there is one, and the separator."""
    separator = _separator(text)
    cells = _cells(text, separator)
    if cells.empty:
        raise ValueError("it has no rows.")
    top = _top(cells)
    if header is None:
        header = _is_header(cells.iloc[top : top + SAMPLE])
    if not header:  # then a short row with a number in it is a broken row, not a title
        top = next((at for at in range(top) if _numeric(cells.iloc[[at]]).any()), top)
    cells = cells.iloc[top:]
    cells = cells.loc[:, (cells.to_numpy() != "").any(axis=0)]
    if header and len(cells) == 1:
        raise ValueError("it has a header but no rows.")
    return cells.iloc[int(header) :], list(cells.iloc[0]) if header else None, separator


def regular(
    text: str, separator: str, top: int, width: int, features: list[int]
) -> tuple[Array, pd.DataFrame]:
    """The features as numbers, and the other cells, of a table whose rows start at line `top`.

    It makes no string for each number, so it is several times faster and smaller than `split`.
    It raises a `ValueError` unless each line is one row of `width` cells with finite features.
    """
    lines, numeric = text.rstrip().split("\n")[top - 1 :], set(features)
    kinds = [(str(at), float if at in numeric else object) for at in range(width)]
    rows = np.loadtxt(lines, kinds, comments=None, delimiter=separator, quotechar='"', ndmin=1)
    X = np.column_stack([rows[str(at)] for at in features])
    others = {at: _strip(rows[str(at)]) for at in range(width) if at not in numeric}
    quoted = any('"' in "".join(column) for column in others.values())
    if quoted or len(rows) != len(lines) or not np.isfinite(X).all():
        raise ValueError("the table is not regular.")
    return X, pd.DataFrame(others, top + np.arange(len(rows)), dtype=object)


def _strip(cells: Array) -> Array:
    return np.asarray(np.frompyfunc(str.strip, 1, 1)(cells))


def _separator(text: str) -> str:
    """The first separator that parts most of the lines."""
    lines = list(islice(filter(str.strip, io.StringIO(text)), SAMPLE))
    for separator in SEPARATORS:
        try:
            rows = list(csv.reader(lines, delimiter=separator))
        except csv.Error:
            continue
        if 2 * sum(len(row) > 1 for row in rows) > len(rows):
            return separator
    return ","


def _cells(text: str, separator: str) -> pd.DataFrame:
    """Every cell as stripped text, without the empty rows."""
    width = 1 + max(line.count(separator) for line in text.split("\n"))
    try:
        cells = pd.read_csv(
            io.StringIO(separator * width + "\n" + text),  # line 0 sets the width for ragged rows
            sep=separator,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise ValueError(f"its quotes or separators do not match ({str(error).strip()}).") from None
    values = cells.to_numpy()
    heights = np.array([1 + "".join(row).count("\n") for row in values])
    values = _strip(values)
    cells = pd.DataFrame(values, heights.cumsum() - heights, dtype=object)
    return cells[(values != "").any(axis=1)]


def _numeric(cells: pd.DataFrame) -> np.ndarray:
    return np.array([[bool(NUMBER.fullmatch(cell)) for cell in row] for row in cells.to_numpy()])


def _top(cells: pd.DataFrame) -> int:
    """The first row below the titles, which fill fewer cells than the table's rows."""
    sample = cells.iloc[:SAMPLE]
    filled = (sample.to_numpy() != "").sum(axis=1)
    usual = np.sort(filled)[len(filled) // 2]
    full = int(np.argmax(filled >= usual))
    # A header may be short of a cell, over an index column.
    short = (
        full > 0 and filled[full - 1] > max(1, usual / 2) and _numeric(sample.iloc[[full]]).any()
    )
    return full - int(short)


def _is_header(cells: pd.DataFrame) -> bool:
    """Whether the first row names the columns: it has words above the columns of numbers."""
    first, numeric = cells.iloc[0].to_numpy(), _numeric(cells)
    if len(cells) == 1:
        return not numeric.any()
    of_numbers = numeric[1:].mean(axis=0) >= 0.5
    words = of_numbers & ~numeric[0] & (first != "")
    of_words = [cells.iloc[:, at] for at in np.flatnonzero(~of_numbers & (first != ""))]
    recurs = any(column.iloc[0] in column.iloc[1:].to_numpy() for column in of_words)
    if recurs and numeric[0].any():  # numbers, and a label that comes again
        return False
    # One word beside such a label may as well be a row's missing value.
    if not (of_numbers & numeric[0]).any() and not (recurs and words.sum() == 1):
        return True
    # Numbers may be names too: pandas' 0, 1, 2, or years and wavelengths.
    counting = re.match(r",*0,1,2(,|$)", ",".join(first))
    unseen = any(2 * column.nunique() < len(column) for column in of_words)
    if words.any() or counting or unseen:
        raise ValueError(
            f"line {cells.index[0]} may be a header or a row of data. "
            "Say which, with --header or --no-header."
        )
    return False
