"""Recognising a Dask array, and predicting on one lazily. Dask is imported only if one comes."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

MAX_GATHERED_BYTES = 1_000_000_000


def is_dask(X: Any) -> bool:
    """Whether X is a Dask array."""
    return type(X).__module__.startswith("dask.array")


def refuse_to_gather(X: Any, name: str = "X") -> None:
    """Raise if X is a Dask array that is too large to bring into memory unasked."""
    if is_dask(X) and not X.nbytes <= MAX_GATHERED_BYTES:
        raise ValueError(
            f"{name} is a Dask array of unknown size or over {MAX_GATHERED_BYTES / 1e9:g} GB. Only "
            f"the C-SVC formulations and SVC leave it on the workers; here, pass {name}.compute()."
        )


def row_wise(method: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Let a method that answers for each row of X take a Dask array, and return one."""

    @wraps(method)
    def wrapper(self: Any, X: Any) -> Any:
        if not is_dask(X):
            return method(self, X)
        from dask import delayed

        one = method(self, np.zeros((1, *X.shape[1:])))  # finds the type, and any fault, at once
        model = delayed(copy.copy(self), traverse=False)  # a later fit must not change the answer
        return X.rechunk({1: -1}).map_blocks(
            _call,
            model,
            method.__name__,
            one[:0],
            drop_axis=[1] * (one.ndim == 1),
            chunks=(X.chunks[0], *((size,) for size in one.shape[1:])),
            meta=one[:0],
        )

    return wrapper


def _call(block: Any, model: Any, name: str, empty: Any) -> Any:
    return getattr(model, name)(block) if block.shape[0] else empty
