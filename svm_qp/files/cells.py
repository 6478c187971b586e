"""From a table's text cells to numbers and labels.

A frame of cells is indexed by the file's line numbers, and its columns are named for messages.
"""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from svm_qp.base.arrays import Array

NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(?:[eE][-+−]?\d+)?")  # with either decimal mark
WHOLE = r"[-+]?(?:0|[1-9]\d{0,17})(?:[.,]0{1,2})?"
GROUPED = r"[-+−]?[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+"


def decimal_mark(cells: pd.DataFrame, separator: str) -> str:
    """The table's decimal mark. Where 1,234 could be a thousand or about one, it is an error."""
    flat = cells.to_numpy().ravel()
    everything = "".join(flat)
    if "," not in everything and (separator != ";" or "." not in everything):
        return "."
    found = {mark: [c for c in flat if mark in c and NUMBER.fullmatch(c)] for mark in ".,"}
    marks = [mark for mark in found if found[mark]]
    for mark in marks:
        grouped = re.compile(GROUPED.format(mark))
        if any(
            c.rindex(mark) > c.find(_other(mark)) and not grouped.fullmatch(c) for c in found[mark]
        ):
            # 1.234 beside 1,5 may be a slip, so `numbers` takes it for a thousand only if told.
            return mark
    if not marks:
        return "."
    doubtful = found[marks[-1]][0]
    raise ValueError(
        f"{place(cells, cells == doubtful)} has {doubtful!r}, which may have a decimal mark or a "
        "thousands separator. Name the decimal mark with --decimal . or --decimal ,"
    )


def numbers(cells: pd.DataFrame, mark: str, *, grouped: bool) -> Array:
    """The cells as finite floats. Thousands separators are accepted if `grouped` or unambiguous."""
    thousands = re.compile(GROUPED.format(_other(mark)) + rf"(?:[{mark}]\d+)" + "?" * grouped)

    def number(cell: str) -> float:
        if _other(mark) in cell:
            cell = cell.replace(_other(mark), "") if thousands.fullmatch(cell) else ""
        try:
            return np.nan if "_" in cell else float(cell.replace(",", ".").replace("−", "-"))
        except ValueError:
            return np.nan

    values = np.frompyfunc(number, 1, 1)(cells.to_numpy()).astype(float)
    if (bad := ~np.isfinite(values)).any():
        cell = cells.to_numpy()[bad][0]
        what = f"has {cell!r}, which is not a finite number" if cell else "is empty"
        if re.fullmatch(GROUPED.format(_other(mark)), cell):
            what = f"has {cell!r}. If {_other(mark)!r} parts thousands, pass --decimal={mark!r}"
        elif NUMBER.fullmatch(cell):
            what += f" when the decimal mark is {mark!r} (see --decimal)"
        elif cell and bad[:, np.argwhere(bad)[0, 1]].all():
            what += ". Only the label's column may hold text; see --label"
        raise ValueError(f"{place(cells, bad)} {what}.")
    return values


def labels(cells: pd.DataFrame, target: str, mark: str, *, grouped: bool) -> Array:
    """One column as whole numbers, as real numbers, or as the text that it is."""
    if target == "number":
        return numbers(cells, mark, grouped=grouped)[:, 0]
    column = cells.iloc[:, 0]
    if (column == "").any():
        raise ValueError(f"{place(cells, cells == '')} is empty, where the label should be.")
    codes, spellings = pd.factorize(column)
    distinct = pd.Series(spellings)
    if target != "text" and distinct.str.fullmatch(WHOLE).all():
        return np.array([int(re.split("[.,]", cell)[0]) for cell in distinct])[codes]
    numeric = distinct.str.fullmatch(NUMBER.pattern) & ~distinct.str.match(r"0\d")
    real = numeric & distinct.str.contains("[.,eE]")
    # Among many real numbers, a word is a mistake to report and not one more class.
    if target != "text" and len(distinct) > 2 and real.any() and numeric.mean() > 0.7:
        return numbers(cells, mark, grouped=grouped)[:, 0]
    # What looks the same is the same label, however its accents and spaces are encoded.
    plain = [unicodedata.normalize("NFC", cell).replace("\xa0", " ") for cell in distinct]
    return np.array(plain)[codes]


def folded(name: str) -> str:
    """A name or a label without regard to case, spacing or the encoding of accents."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def place(cells: pd.DataFrame, where: Any) -> str:
    """The line and column of the first marked cell."""
    row, column = np.argwhere(np.asarray(where))[0]
    return f"line {cells.index[row]}, column {cells.columns[column]}"


def _other(mark: str) -> str:
    return "," if mark == "." else "."
