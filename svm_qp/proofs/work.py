"""A bound on the work of a proof.

Each costly step declares its modelled time before it starts. No clock is read, so a proof comes
out the same on every machine. The costs are in nanoseconds, fitted to one core of an AMD EPYC.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

CALL = 400.0  # a multiplication and an addition of small numbers, called from Python
ENTRY = 60.0  # the same inside one of FLINT's matrix routines
WORD = 64  # bits; long numbers cost about a nanosecond for each pair of their words

_left: ContextVar[float] = ContextVar("left", default=float("inf"))


class OutOfWork(Exception):
    """The next step would pass the allowance."""


@contextmanager
def allowance(seconds: float) -> Iterator[None]:
    """Allow the steps inside this much work. It is not taken from any enclosing allowance."""
    token = _left.set(seconds * 1e9)
    try:
        yield
    finally:
        _left.reset(token)


def spend(products: float, overhead: float, bits: float = 0, other_bits: float = 0) -> None:
    """Declare so many products of numbers of these lengths, each with this overhead."""
    cost = products * (overhead + (1 + bits / WORD) * (1 + other_bits / WORD))
    if cost > _left.get():
        raise OutOfWork
    _left.set(_left.get() - cost)
