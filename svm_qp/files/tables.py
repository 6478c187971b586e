"""CSV and TSV files: which columns are the features, and which is the label."""

import re
import unicodedata

import pandas as pd

from svm_qp.files import cells as parse
from svm_qp.files.dataset import Dataset, Reading
from svm_qp.files.grid import split

UNNAMED = re.compile(r"|Unnamed: [\d.]+")  # pandas writes the first, and reads it as the second
TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)


def read(text: str, reading: Reading) -> Dataset:
    """The table's features and labels. With `reading.names`, the features are those, in order."""
    cells, header, separator = split(text, reading.header)
    if header:
        cells, header = _without_index(cells, header)
    numbered = [str(at + 1) for at in range(cells.shape[1])]
    cells.columns = list(map(repr, header)) if header else numbered
    label = _label(header, numbered, reading)
    features = _features(header, len(numbered), label, reading)
    if label is not None and reading.label_optional and (cells.iloc[:, label] == "").all():
        label = None
    used = features if label is None or reading.target == "text" else [*features, label]
    mark = reading.decimal or parse.decimal_mark(cells.iloc[:, used], separator)
    grouped = reading.decimal is not None
    X = parse.numbers(cells.iloc[:, features], mark, grouped=grouped)
    names = tuple(header[at] for at in features) if header else None
    if label is None:
        return Dataset(X, None, names)
    y = parse.labels(cells.iloc[:, [label]], reading.target, mark, grouped=grouped)
    if TOTAL.fullmatch(str(y[-1])) and y[-1] not in y[:-1]:
        raise ValueError(f"line {cells.index[-1]} looks like a row of totals. Remove it.")
    return Dataset(X, y, names, {"label": (header or numbered)[label]})


def _without_index(cells: pd.DataFrame, header: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """Drop leading columns with no name that only number or name the rows."""
    while len(header) > 1 and UNNAMED.fullmatch(header[0]):
        column = cells.iloc[:, 0]
        if not column.is_unique or column.str.fullmatch(r"-?\d*[.,]\d+").any():
            break
        cells, header = cells.iloc[:, 1:], header[1:]
    if "" in header:
        column = cells.iloc[:, at := header.index("")]
        line = column.index[(column != "").argmax()]
        raise ValueError(
            f"line {line} has a cell in column {at + 1}, which has no name in the header."
        )
    return cells, header


def _label(header: list[str] | None, numbered: list[str], reading: Reading) -> int | None:
    """The label's column, if the table has one."""
    by_position = reading.label_optional and not reading.names
    if by_position and len(numbered) == reading.width:
        return None
    if reading.label is None:
        unknown = reading.target == "none" or (reading.names and not by_position)
        return None if unknown else len(numbered) - 1
    at = _find(header or [], reading.label)
    if at is None and reading.label in numbered and not (reading.label_optional and reading.names):
        return numbered.index(reading.label)
    if at is None and (by_position or not reading.label_optional):
        raise ValueError(
            f"it has no label column {reading.label!r}. {_listed(header, len(numbered))}"
        )
    return at


def _features(
    header: list[str] | None, count: int, label: int | None, reading: Reading
) -> list[int]:
    """The features' columns."""
    others = [at for at in range(count) if at != label]
    if not others:
        raise ValueError("it has only one column. Part the cells by commas, semicolons or tabs.")
    if not header and not reading.names:
        return others
    columns = []
    for name in reading.names or [(header or [])[at] for at in others]:
        if (at := _find(header or [], name)) is None:
            raise ValueError(
                f"it has no column {name!r}, which the model needs. {_listed(header, count)}"
            )
        columns.append(at)
    return columns


def _find(header: list[str], name: str) -> int | None:
    """The column of that name; failing that, of that name but for case and spaces."""
    for form in str, _folded:
        found = [at for at, cell in enumerate(header) if form(cell) == form(name)]
        if len(found) > 1:
            raise ValueError(f"it has {len(found)} columns called {name!r}.")
        if found:
            return found[0]
    return None


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def _listed(header: list[str] | None, count: int) -> str:
    if not header:
        return f"It has {count} columns and no header."
    return f"Its columns are {', '.join(map(repr, header[:20]))}{', …' * (count > 20)}."
