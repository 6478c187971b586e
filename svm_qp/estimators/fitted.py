"""An estimator's fitted state changes only by a fit, and then all at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import read_only

Model = TypeVar("Model")


class Fitted:
    """An attribute that can be neither assigned nor edited in place. A fit writes it to `vars`.

    Each access makes a new read-only view, so this holds for a copied or unpickled model too. One
    that is `only_shown` may be assigned, as in scikit-learn, since no prediction reads it.
    """

    def __init__(self, *, only_shown: bool = False) -> None:
        self.only_shown = only_shown

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: Any = None) -> Any:
        if model is None:
            return self
        if self.name not in vars(model):
            raise AttributeError(f"{type(model).__name__!r} object has no attribute {self.name!r}")
        value = vars(model)[self.name]
        return read_only(value) if isinstance(value, np.ndarray) or sp.issparse(value) else value

    def __set__(self, model: Any, value: Any) -> None:
        if not self.only_shown:
            raise AttributeError(f"{self.name} is read-only: only fit sets it.")
        vars(model)[self.name] = value


@contextmanager
def draft_of(model: Model) -> Iterator[Model]:
    """A copy to fit. The model takes its state in one step, and only if nothing was raised."""
    draft = object.__new__(type(model))
    vars(draft).update(vars(model))
    vars(draft).pop("reading_", None)  # how the last fit's file was read
    yield draft
    model.__dict__ = draft.__dict__
