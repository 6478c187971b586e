"""A data set, how to read one, and the text of its file."""

import bz2
import gzip
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from svm_qp.base.arrays import Array, Matrix
from svm_qp.formulations import Formulation

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}


@dataclass(frozen=True)
class Reading:
    """What the user, or a fitted model, knows about a data file.

    label: the label's column, by name or by number from 1.
    label_optional: whether a file may lack it, as at prediction.
    target: what the labels are. "any" tells from the cells; "none" expects no label column.
    names, width, base: a model's columns, their number, and the first index in its LIBSVM file.
    precomputed: whether the rows are kernel values.
    serials: the index, in a LIBSVM file of kernel values, of each of the model's training rows.
    """

    label: str | None = None
    label_optional: bool = False
    target: Literal["any", "number", "text", "none"] = "any"
    header: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    names: tuple[str, ...] | None = None
    width: int | None = None
    base: int | None = None
    precomputed: bool = False
    serials: Array | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows and their labels, if they have any.

    `reading` is what a model must keep to read further files alike, `problem` is the formulation
    of a problem file, and `ids` are the names of the columns left out as identifiers.
    """

    X: Matrix
    y: Array | None
    names: tuple[str, ...] | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    problem: Formulation | None = None
    ids: tuple[str, ...] = ()

    @property
    def weights(self) -> Array | None:
        """The sample weights, which only a problem file has."""
        return None if self.problem is None else self.problem.sample_weight


def read_text(path: Path, encoding: str) -> str:
    """The text of a plain or compressed file, with every line end as a newline."""
    with OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as file:
        try:
            text = str(file.read())
        except UnicodeError as error:
            raise ValueError(
                f"it is not text in {encoding} ({error}). Save it as UTF-8 text, or name its "
                "encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from None
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"it is truncated or damaged ({error}).") from None
    if "\0" in text:
        raise ValueError("it has a NUL character. If it is UTF-16, pass --encoding utf-16-le.")
    return text
