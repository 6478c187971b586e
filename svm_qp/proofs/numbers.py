"""From floats to exact numbers, and back.

A float has two readings: its binary value, and the shortest decimal that prints as it. A vector is
a NumPy array of FLINT's rationals (`fmpq`) or balls (`arb`). A ball is a midpoint and a radius
that certainly hold the true value, and a comparison of balls is true only if it is certain.
"""

import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx, fmpq, fmpq_mat

from svm_qp.base.arrays import Array, read_only
from svm_qp.proofs.work import spend

Reading = Callable[[float], fmpq]
ZERO: Any = fmpq(0)
READING = 2000.0  # nanoseconds for one float

_precision_lock = threading.RLock()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Round balls to this many bits. FLINT has one precision for all threads, which take turns."""
    with _precision_lock, ctx.workprec(bits):
        yield


def binary(value: float) -> fmpq:
    """The float's own value: 0.1 is 3602879701896397/2⁵⁵."""
    return fmpq(*float(value).as_integer_ratio())


def decimal(value: float) -> fmpq:
    """The shortest decimal that prints as the float: 0.1 is 1/10."""
    return fmpq(*Decimal(repr(float(value))).as_integer_ratio())


def vector(numbers: Iterable[Any]) -> Array:
    """The numbers as a vector."""
    return np.fromiter(numbers, object)


def zeros(size: int) -> Array:
    """A vector of exact zeros."""
    return np.full(size, ZERO, object)


def exactly(values: Any, read: Reading) -> Array:
    """Floats as a vector of rationals. An infinity becomes zero, for the caller to mask."""
    distinct, which = np.unique(np.where(np.isinf(values), 0.0, values), return_inverse=True)
    spend(len(distinct), READING)
    return vector(map(read, distinct.tolist()))[which.ravel()]


def support(values: Array) -> Array:
    """Where the values may be other than zero. (`!=` would miss a ball that straddles zero.)"""
    return np.flatnonzero(~(values == 0))


def has_balls(values: Array) -> bool:
    """Whether any of the values is a ball."""
    return arb in set(map(type, values))


def over_one_denominator(values: Array) -> tuple[Array, Any]:
    """Integers n and d > 0 with values = n/d. Sums of these need no greatest common divisors."""
    numerators, denominator = fmpq_mat(1, len(values), values.tolist()).numer_denom()
    return vector(numerators.entries()), denominator


def length(integers: Iterable[Any]) -> int:
    """The bits in the longest of the integers."""
    return max((n.bit_length() for n in integers), default=0)


def midpoint(ball: arb) -> fmpq:
    """A ball's centre."""
    mantissa, exponent = ball.mid().man_exp()
    return mantissa * fmpq(2) ** int(exponent)


def approximately(values: Array) -> Array:
    """Floats near the values, to guess with."""
    return np.array([float(arb(value)) for value in values])


def float_below(value: fmpq) -> float:
    """The largest float that is at most the value."""
    largest = binary(sys.float_info.max)
    if value < -largest:
        return -math.inf
    nearest = float(fraction(min(value, largest)))
    return nearest if binary(nearest) <= value else math.nextafter(nearest, -math.inf)


def float_above(value: fmpq) -> float:
    """The smallest float that is at least the value."""
    return 0.0 - float_below(-value)


@Rational.register
class _LowestTerms(NamedTuple):
    """`Fraction` takes a `Rational` as it is, where it would reduce two long integers again."""

    numerator: int
    denominator: int


def fraction(value: Any) -> Fraction:
    """A rational as Python's own."""
    reduced: Any = _LowestTerms(int(value.numerator), int(value.denominator))
    return Fraction(reduced)


def fractions(values: Array) -> Array:
    """Rationals as a read-only array of Python's own."""
    return read_only(vector(map(fraction, values)))
