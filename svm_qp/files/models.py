"""Saving and loading a fitted model, in our format or LIBSVM's."""

import os
import secrets
import shutil
from pathlib import Path
from typing import Any

from svm_qp.files import archive, conversion, libsvm_model

FORMATS = {"svm_qp": archive.encode, "libsvm": libsvm_model.encode}


def save(model: Any, path: str | os.PathLike[str], *, format: str = "svm_qp") -> None:
    """Write a fitted estimator, an `SVCCV` or a `Solution`, for `load`.

    format="libsvm" writes a file for `svm-predict`. A failed write leaves an existing file as it
    was.
    """
    if format not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {format!r}.")
    _replace(Path(path), FORMATS[format](conversion.as_estimator(model)))


def load(
    path: str | os.PathLike[str], *, n_features: int | None = None, zero_based: bool = False
) -> Any:
    """The fitted estimator in a file from `save` or from `svm-train`. Nothing is unpickled.

    n_features: the width of the data. `svm-train` does not record it, so its model otherwise ends
        at the last column that a support vector uses.
    zero_based: whether the data's first column has the index 0. A LIBSVM model shows that only if
        a support vector uses that column.
    """
    content = Path(path).read_bytes()
    reader = next((r for r in (archive, libsvm_model) if content.startswith(r.MAGIC)), None)
    if reader is None:
        raise ValueError(f"{path} is not a model file of svm_qp or of LIBSVM.")
    try:
        model = reader.decode(content)
    except NotImplementedError as error:
        raise ValueError(f"{path} cannot be read: {error}") from None
    except Exception as error:  # damage surfaces as whatever the parser that meets it raises
        raise ValueError(f"{path} is truncated or damaged ({error}).") from error
    model = conversion.zero_based(model) if zero_based else model
    return model if n_features is None else conversion.widened(model, n_features)


def _replace(path: Path, content: bytes) -> None:
    """Write beside the file, then rename, so that a reader sees all of the old or of the new."""
    if path.exists() and not path.is_file():  # a rename would replace the pipe or device itself
        path.write_bytes(content)
        return
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
