"""Compiled inner loops of the kernel tiles, written so that LLVM vectorises them."""

import math

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.base.jit import compiled

# exp(t) = 2ᵏ exp(r), with k = round(t / ln 2) and r = t − k ln 2. A Taylor polynomial gives
# exp(r); adding 1.5 · 2^(mantissa bits) rounds to k and leaves it in the low bits, from where a
# shift moves it into the exponent. NumPy's own exp is vectorised in float64 only on AVX-512.
LOG2_E = 1 / math.log(2)
LN2_HIGH, LN2_LOW = 0.693359375, -2.1219444005469058277e-4
TAYLOR64 = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
TAYLOR32 = tuple(np.float32(1 / math.factorial(k)) for k in range(5, -1, -1))


@compiled("contract", "nnan", "nsz")
def gaussian64(tile: Array, scale: float, left: Array, right: Array) -> None:
    """tileᵢⱼ ← exp(scale · tileᵢⱼ − leftᵢ − rightⱼ), to about one unit in the last place."""
    rounder = 1.5 * 2.0**52 + 1023
    for i in range(tile.shape[0]):
        row, offset = tile[i], left[i]
        for j in range(len(row)):
            t = min(max(scale * row[j] - offset - right[j], -300.0), 0.0)  # no denormals later
            rounded = t * LOG2_E + rounder
            k = rounded - rounder
            r = t - k * LN2_HIGH - k * LN2_LOW
            value = 1 / 6227020800
            for coefficient in TAYLOR64:
                value = value * r + coefficient
            row[j] = value * np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)


@compiled("contract", "nnan", "nsz")
def gaussian32(tile: Array, scale: float, left: Array, right: Array) -> None:
    """`gaussian64` at the precision, and so twice the vector width, of float32."""
    single = np.float32
    rounder, factor = single(1.5 * 2.0**23 + 127), single(scale)
    for i in range(tile.shape[0]):
        row, offset = tile[i], left[i]
        for j in range(len(row)):
            t = min(max(factor * row[j] - offset - right[j], single(-40)), single(0))
            rounded = t * single(LOG2_E) + rounder
            r = t - (rounded - rounder) * single(1 / LOG2_E)
            value = single(1 / 720)
            for coefficient in TAYLOR32:
                value = value * r + coefficient
            row[j] = value * np.int32(single(rounded).view(np.int32) << 23).view(np.float32)


@compiled("contract")
def power(values: Array, gamma: float, coef0: float, degree: int) -> None:
    """values ← (γ · values + coef0)^degree."""
    base = np.empty(1024, values.dtype)
    for start in range(0, len(values), len(base)):
        part = values[start : start + len(base)]
        for j in range(len(part)):
            base[j] = gamma * part[j] + coef0
            part[j] = 1
        for _ in range(degree):
            for j in range(len(part)):
                part[j] *= base[j]


@compiled("contract")
def sparse_times_dense(ends: Array, columns: Array, values: Array, right: Array, out: Array) -> None:
    """out ← CSR rows @ right. Four terms at a time cut the traffic to `out` by four."""
    for i in range(out.shape[0]):
        row, k, end = out[i], ends[i], ends[i + 1]
        for j in range(len(row)):
            row[j] = 0
        while k + 4 <= end:
            a, b, c, d = values[k], values[k + 1], values[k + 2], values[k + 3]
            p, q = right[columns[k]], right[columns[k + 1]]
            r, s = right[columns[k + 2]], right[columns[k + 3]]
            for j in range(len(row)):
                row[j] = row[j] + a * p[j] + b * q[j] + c * r[j] + d * s[j]
            k += 4
        for last in range(k, end):
            a, p = values[last], right[columns[last]]
            for j in range(len(row)):
                row[j] += a * p[j]


@compiled("contract")
def sparse_times_sparse(
    ends: Array,
    columns: Array,
    values: Array,
    right_ends: Array,
    right_columns: Array,
    right_values: Array,
    out: Array,
) -> None:
    """out ← CSR rows @ CSR rows, into a dense tile."""
    index = np.uintp  # an unsigned index needs no test for wrapping round
    for i in range(out.shape[0]):
        row = out[i]
        for j in range(len(row)):
            row[j] = 0
        for k in range(ends[i], ends[i + 1]):
            column, value = columns[k], values[k]
            for at in range(index(right_ends[column]), index(right_ends[column + 1])):
                row[index(right_columns[at])] += value * right_values[at]


@compiled()
def gather(values: Array, rows: Array, columns: Array, out: Array) -> None:
    """out ← values[rows][:, columns], with no copy in between."""
    for i in range(len(rows)):
        source = values[rows[i]]
        for j in range(len(columns)):
            out[i, j] = source[np.uintp(columns[j])]
