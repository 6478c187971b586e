"""Immutable objects with ordinary constructors, and attributes that are computed once."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import numpy as np

from svm_qp.base.arrays import Array, read_only

__all__ = ["Frozen", "cached", "constant"]


if TYPE_CHECKING:
    from functools import cached_property as cached
else:

    class cached:
        """`functools.cached_property`, less the lock that all instances share in Python 3.11."""

        def __init__(self, method: Callable[[Any], Any]) -> None:
            self.method, self.__doc__ = method, method.__doc__

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.method.__name__, self.method(instance))


def constant(method: Callable[[Any], Array]) -> "cached[Array]":
    """A `cached` array that cannot be written to."""
    return cached(wraps(method)(lambda instance: read_only(method(instance))))


class Frozen:
    """Each attribute can be set once, and public arrays become read-only."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__ or hasattr(type(self), name):
            raise AttributeError(f"{type(self).__name__} is immutable: build a new one instead.")
        self.__dict__[name] = _frozen(name, value) if isinstance(value, np.ndarray) else value

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickling and deep copying make arrays writable again.
        for name, value in state.items():
            self.__dict__[name] = _frozen(name, value) if isinstance(value, np.ndarray) else value

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable: build a new one instead.")


def _frozen(name: str, array: Array) -> Array:
    return read_only(array) if array.flags.writeable and name[0] != "_" else array
