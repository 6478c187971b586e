"""CSV and TSV files: which columns are the features, and which is the label."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from svm_qp.files import cells as parse
from svm_qp.files.dataset import Dataset, Reading
from svm_qp.files.grid import regular, split

HEAD = re.compile(r"(?:.*\n){1000}")  # enough lines to lay out a long table
UNNAMED = re.compile(r"|Unnamed: [\d.]+")  # pandas writes the first, and reads it as the second
TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)
# A name in `_words`. "id" must be a word of its own, or follow what rows commonly stand for, so
# that "humid" and "lipid" are features.
ID = re.compile(
    r"(.+ )?(ids?|uuid|guid|identifier)( no| nr| number)?|id .+|index|idx"
    r"|(row|record|sample|serial|case|user|customer|patient|subject|order|product|item)"
    r" ?(id|no|nr|number)"
)


def read(text: str, reading: Reading) -> Dataset:
    """The table's features and labels. With `reading.names`, the features are those, in order."""
    if head := HEAD.match(text):
        with suppress(ValueError):  # cell by cell, the table is read after all or the fault placed
            return _read(head[0], reading, whole=text)
    return _read(text, reading)


def _read(text: str, reading: Reading, whole: str | None = None) -> Dataset:
    """The table in `text`; or, if that is only the head of a regular table, the `whole` of it."""
    cells, header, separator = split(text, reading.header)
    width, gapless = cells.shape[1], cells.columns[-1] == cells.shape[1] - 1
    if header:
        cells, header = _without_index(cells, header)
    numbered = [str(at + 1) for at in range(cells.shape[1])]
    cells.columns = list(map(repr, header)) if header else numbered
    ids = _ids(cells, header) if header and not reading.names else []
    label = _label(header, numbered, ids, reading)
    ids = [at for at in ids if at != label]
    if len(numbered) - (label is not None) == reading.width:  # the model was fitted on them too
        ids = []
    features = _features(header, len(numbered), label, ids, reading)
    used = features if label is None or reading.target == "text" else [*features, label]
    mark = reading.decimal or parse.decimal_mark(cells.iloc[:, used], separator)
    grouped, kept = reading.decimal is not None, [] if label is None else [label]
    column = cells.iloc[:, kept]
    if whole is None:
        X = parse.numbers(cells.iloc[:, features], mark, grouped=grouped)
    elif gapless and mark == "." and separator != ";":  # there, any cell may put the mark in doubt
        skip = width - len(numbered)
        X, rest = regular(whole, separator, cells.index[0], width, [skip + at for at in features])
        if not all(_identifies(rest[skip + at]) for at in ids):
            raise ValueError("a column only starts like an id.")
        column = rest[[skip + at for at in kept]].set_axis(column.columns, axis=1)
    else:
        raise ValueError("the table is not regular.")
    names = tuple(header[at] for at in features) if header else None
    left_out = tuple(header[at] for at in ids) if header else ()
    if label is None or (reading.label_optional and (column.to_numpy() == "").all()):
        return Dataset(X, None, names, ids=left_out)
    y = parse.labels(column, reading.target, mark, grouped=grouped)
    if TOTAL.fullmatch(str(y[-1])) and y[-1] not in y[:-1]:
        raise ValueError(f"line {column.index[-1]} looks like a row of totals. Remove it.")
    return Dataset(X, y, names, {"label": (header or numbered)[label]}, ids=left_out)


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


def _ids(cells: pd.DataFrame, header: list[str]) -> list[int]:
    """The columns that are named like an id, and hold one."""
    named = [at for at, name in enumerate(header) if ID.fullmatch(_words(name))]
    return [at for at in named if _identifies(cells.iloc[:, at])]


def _words(name: str) -> str:
    """A name in lower case, with spaces between its words: "PassengerId" is "passenger id"."""
    parted = re.sub("(?<=[a-z])(?=[A-Z])|(?<=ID)(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", parted)).lower()


def _identifies(column: pd.Series) -> bool:
    """Whether all the cells differ, and none is a fraction, as a measurement would be."""
    numbers = pd.to_numeric(column.str.replace(",", "."), errors="coerce")
    return column.is_unique and not (numbers % 1 > 0).any()


def _label(
    header: list[str] | None, numbered: list[str], ids: list[int], reading: Reading
) -> int | None:
    """The label's column, if the table has one."""
    usable = [at for at in range(len(numbered)) if at not in ids]
    by_position = reading.label_optional and not reading.names
    if by_position and len(usable) == reading.width:
        return None
    if reading.label is None:
        unknown = reading.target == "none" or (reading.names and not by_position)
        last = usable[-1] if len(usable) > 1 else len(numbered) - 1  # a feature must be left
        return None if unknown else last
    at = _find(header, [reading.label]).get(reading.label)
    if at is None and reading.label in numbered and not (reading.label_optional and reading.names):
        return numbered.index(reading.label)
    if at is None and (by_position or not reading.label_optional):
        raise ValueError(
            f"it has no label column {reading.label!r}. {_listed(header, len(numbered))}"
        )
    return at


def _features(
    header: list[str] | None, count: int, label: int | None, ids: list[int], reading: Reading
) -> list[int]:
    """The features' columns."""
    others = [at for at in range(count) if at != label and at not in ids]
    if header and ids and not others:
        raise ValueError(f"its only feature would be {header[ids[0]]!r}, which is an id.")
    if not others:
        raise ValueError("it has only one column. Part the cells by commas, semicolons or tabs.")
    if not header and not reading.names:
        return others
    wanted = reading.names or [(header or [])[at] for at in others]
    found = _find(header, wanted)
    if missing := [name for name in wanted if name not in found]:
        raise ValueError(
            f"it has no column {missing[0]!r}, which the model needs. {_listed(header, count)}"
        )
    return [found[name] for name in wanted]


def _find(header: list[str] | None, names: Sequence[str]) -> dict[str, int]:
    """The column of each name that has one; failing that, of that name but for case and spaces."""
    exact, alike, found = defaultdict(list), defaultdict(list), {}
    for at, cell in enumerate(header or []):
        exact[cell].append(at)
        alike[parse.folded(cell)].append(at)
    for name in names:
        columns = exact[name] or alike[parse.folded(name)]
        if len(columns) > 1:
            raise ValueError(f"it has {len(columns)} columns called {name!r}.")
        if columns:
            found[name] = columns[0]
    return found


def _listed(header: list[str] | None, count: int) -> str:
    if not header:
        return f"It has {count} columns and no header."
    return f"Its columns are {', '.join(map(repr, header[:20]))}{', …' * (count > 20)}."
