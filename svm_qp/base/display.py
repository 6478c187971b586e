"""Small tables that show as tidy text in a terminal and as HTML in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

MAX_UNBROKEN = 16  # characters: any number fits, and sentences still wrap


def cell(value: Any) -> str:
    """A value as one line of printable text. Long vectors are cut short."""
    if value is None:
        return "-"
    if isinstance(value, float | np.floating):
        return f"{value + 0.0:.7g}"
    if isinstance(value, np.ndarray | tuple):
        return ", ".join([*map(cell, value[:6]), *(["…"] if len(value) > 6 else [])]) or "-"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def small(value: float | None) -> str:
    """A residual, to two digits."""
    return "-" if value is None else "0" if value == 0 else f"{value:.1e}"


@dataclass(frozen=True)
class Table:
    """A title, rows under an optional header, and notes. Every cell is text, never markup."""

    title: str
    rows: Sequence[Sequence[Any]]
    header: Sequence[str] = ()
    notes: Sequence[str] = ()

    def text(self) -> str:
        """Aligned columns."""
        rows = [[cell(value) for value in row] for row in (self.header, *self.rows) if row]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([cell(self.title), *lines, *map(cell, self.notes)])

    def html(self) -> str:
        """A table with no colours of its own, so that it suits any theme."""

        def safe(value: Any) -> str:
            # Notebooks typeset text between dollar signs, unless a tag parts them.
            text = escape(cell(value)).replace("$", "<span>$</span>")
            return text.replace("\\", "<span>\\</span>")

        def entry(tag: str, value: Any) -> str:
            # A browser short of room would break 1e-16 at its minus sign.
            wrap = ";white-space:nowrap" if len(cell(value)) <= MAX_UNBROKEN else ""
            return f'<{tag} style="text-align:left{wrap}">{safe(value)}</{tag}>'

        def line(tag: str, row: Sequence[Any]) -> str:
            return f"<tr>{''.join(entry(tag, value) for value in row)}</tr>"

        head = f"<thead>{line('th', self.header)}</thead>" if self.header else ""
        body = "".join(line("td", row) for row in self.rows)
        notes = "".join(f"<p>{safe(note)}</p>" for note in self.notes)
        return (
            f"<div><p><strong>{safe(self.title)}</strong></p>"
            f'<table style="margin-left:0;table-layout:auto">{head}<tbody>{body}</tbody></table>'
            f"{notes}</div>"
        )


class Displayed:
    """Gives a class both reprs from its `_tables`."""

    def _tables(self) -> list[Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())
