"""What the command prints and writes."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from svm_qp.files.models import FORMATS


def show(options: Any, record: Mapping[str, Any], text: object) -> None:
    """Print the record with --json, and otherwise the text."""
    print(json.dumps(_plain(record), indent=2, allow_nan=False) if options.json else text)


def check_outputs(options: Any) -> None:
    """Refuse now what could not be written after the solve, or would overwrite an input."""
    out, format = getattr(options, "out", None), getattr(options, "format", None)
    if format is not None and (out is None or format not in FORMATS):
        raise ValueError(f"--format needs --out, and must be {' or '.join(FORMATS)}.")
    if format == "libsvm" and options.scale:
        raise ValueError(
            "--format libsvm cannot hold scaling. Drop --scale; tune takes --no-scale."
        )
    taken = [Path(name) for name in (options.data, getattr(options, "test", None)) if name]
    for option, path in ("--out", out), ("--plot", options.plot):
        if path is None:
            continue
        if any(_same(path, other) for other in taken):
            raise ValueError(f"{option} {path} would overwrite another file of this command.")
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"{option} {path} must be a file in a folder that exists.")
        if not os.access(path if path.exists() else path.parent, os.W_OK) or (
            path.is_file() and not os.access(path.resolve().parent, os.W_OK)
        ):
            raise ValueError(f"{option} {path} cannot be written: permission denied.")
        taken.append(path)
    if options.plot and options.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"--plot {options.plot} must end in .png, .svg or .pdf.")


def save_model(options: Any, model: Any) -> None:
    """Write --out, if it was given."""
    if options.out:
        model.save(options.out, format=options.format or "svm_qp")


def draw(path: Path, plot: str, subjects: Mapping[str, Any]) -> None:
    """Write one panel of `svm_qp.plots` for each subject, under its name if there are several."""
    from matplotlib.figure import Figure

    from svm_qp import plots

    columns = math.ceil(math.sqrt(len(subjects)))
    rows = math.ceil(len(subjects) / columns)
    figure = Figure((6.4 * columns, 4.8 * rows), layout="constrained")
    for at, (name, subject) in enumerate(subjects.items()):
        ax = getattr(plots, plot)(subject, ax=figure.add_subplot(rows, columns, at + 1))
        if len(subjects) > 1:
            for side in "left", "center":
                ax.set_title(name * (side == "center"), loc=side, parse_math=False)
    figure.savefig(path, dpi=150)


def _same(path: Path, other: Path) -> bool:
    return (
        path.samefile(other)
        if path.exists() and other.exists()
        else path.resolve() == other.resolve()
    )


def _plain(value: Any) -> Any:
    """Python's own types, with null for the numbers that JSON lacks."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)
