"""The one way we compile a loop. Importing this module imports Numba."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(*fastmath: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile on first call, without the GIL, cached on disk if anywhere is writable.

    `fastmath` names the LLVM liberties that the loop may take with floating point.
    """
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": set(fastmath)}

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # a read-only install with no writable cache folder
            return numba.njit(**options)(function)

    return decorate
