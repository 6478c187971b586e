"""Immutable objects with ordinary constructors."""

from typing import Any

import numpy as np

from svm_qp.base.arrays import read_only


class Frozen:
    """Each attribute can be set once, and public arrays become read-only."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__ or hasattr(type(self), name):
            raise AttributeError(f"{type(self).__name__} is immutable: build a new one instead.")
        public_array = isinstance(value, np.ndarray) and not name.startswith("_")
        self.__dict__[name] = read_only(value) if public_array else value

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable: build a new one instead.")
