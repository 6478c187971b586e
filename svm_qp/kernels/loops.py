"""Compiled inner loops of the kernel tiles, written so that LLVM vectorises them."""

import math

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.base.jit import compiled

# 2ᵗ = 2ᵏ · 2ʳ, with k = round(t) and r = t − k. Adding 1.5 · 2^(mantissa bits) rounds t and leaves
# k in the low bits, from where a shift moves it into the exponent. 2ʳ = 1 + r · (a Chebyshev fit on
# [−½, ½]), summed in pairs so that the multiplications do not wait for each other. NumPy's own exp
# is vectorised in float64 only on AVX-512.
LOG2_E = 1 / math.log(2)
FIT64 = (
    0.6931471805599453,
    0.24022650695910097,
    0.0555041086648216,
    0.009618129107606888,
    0.0013333558146416936,
    0.0001540353044173605,
    1.525273382983612e-05,
    1.321544258792169e-06,
    1.0178062445845774e-07,
    7.072585949269223e-09,
    4.4549605981865186e-10,
)
FIT32 = tuple(np.array([0.693147181, 0.24022349, 0.0555038101, 0.00966636852, 0.00133813025], "f4"))


@compiled("contract", "nnan", "nsz")
def gaussian64(tile: Array, scale: float, left: Array, right: Array) -> None:
    """tileᵢⱼ ← exp(scale · tileᵢⱼ − leftᵢ − rightⱼ), to a few units in the last place."""
    rounder, c = 1.5 * 2.0**52 + 1023, FIT64
    for i in range(tile.shape[0]):
        row, offset = tile[i], left[i] * LOG2_E
        for j in range(len(row)):
            t = (scale * row[j] - right[j]) * LOG2_E - offset
            t = min(max(t, -450.0), 0.0)  # products of smaller values would be denormal, and slow
            rounded = t + rounder
            r = t - (rounded - rounder)
            r2 = r * r
            r4 = r2 * r2
            low = (1 + c[0] * r) + r2 * (c[1] + c[2] * r)
            middle = (c[3] + c[4] * r) + r2 * (c[5] + c[6] * r)
            high = (c[7] + c[8] * r) + r2 * (c[9] + c[10] * r)
            power = np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
            row[j] = (low + r4 * (middle + r4 * high)) * power


@compiled("contract", "nnan", "nsz")
def gaussian32(tile: Array, scale: float, left: Array, right: Array) -> None:
    """`gaussian64` at the precision, and so twice the vector width, of float32."""
    single, c = np.float32, FIT32
    rounder, factor, log2_e = single(1.5 * 2.0**23 + 127), single(scale * LOG2_E), single(LOG2_E)
    for i in range(tile.shape[0]):
        row, offset = tile[i], left[i] * log2_e
        for j in range(len(row)):
            t = factor * row[j] - (right[j] * log2_e + offset)
            t = min(max(t, single(-60)), single(0))
            rounded = t + rounder
            r = t - (rounded - rounder)
            r2 = r * r
            value = (single(1) + c[0] * r) + r2 * ((c[1] + c[2] * r) + r2 * (c[3] + c[4] * r))
            row[j] = value * np.int32(single(rounded).view(np.int32) << 23).view(np.float32)


@compiled("contract")
def power(values: Array, gamma: float, coef0: float, degree: int, limit: float) -> bool:
    """values ← (γ · values + coef0)^degree. Returns whether any base is beyond ±limit."""
    base, beyond = np.empty(1024, values.dtype), False
    for start in range(0, len(values), len(base)):
        part = values[start : start + len(base)]
        for j in range(len(part)):
            base[j] = gamma * part[j] + coef0
            beyond |= abs(base[j]) > limit
            part[j] = 1
        for _ in range(degree):
            for j in range(len(part)):
                part[j] *= base[j]
    return beyond


@compiled("contract")
def sparse_times_dense(
    ends: Array, columns: Array, values: Array, right: Array, out: Array
) -> None:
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


def sum_rows(table: Array, rows: Array, weights: Array) -> Array:
    """weights @ table[rows], with no copy of the rows."""
    out, ends = np.empty((1, table.shape[1]), table.dtype), np.array([0, len(rows)], np.int32)
    sparse_times_dense(ends, rows.astype(np.int32), weights.astype(table.dtype), table, out)
    return out[0]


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


@compiled("contract")
def sum_sparse_rows(
    ends: Array, columns: Array, values: Array, weights: Array, sizes: bool, out: Array
) -> None:
    """out += Σ weightsᵢ · (CSR row i), or the same of their `sizes`. Most weights are zero."""
    index = np.uintp
    for i, weight in enumerate(weights):
        if weight:
            for at in range(index(ends[i]), index(ends[i + 1])):
                term = weight * values[at]
                out[index(columns[at])] += abs(term) if sizes else term


@compiled("contract")
def sum_dense_rows(X: Array, weights: Array, sizes: bool, out: Array) -> None:
    """`sum_sparse_rows` for an array."""
    for i, weight in enumerate(weights):
        if weight:
            for j in range(len(out)):
                term = weight * X[i, j]
                out[j] += abs(term) if sizes else term


@compiled("contract", "reassoc")
def sparse_norms(ends: Array, values: Array, out: Array) -> None:
    """out ← each CSR row's sum of squares."""
    for i in range(len(out)):
        total = 0.0
        for at in range(np.uintp(ends[i]), np.uintp(ends[i + 1])):
            total += values[at] * values[at]
        out[i] = total


@compiled()
def gather(values: Array, rows: Array, columns: Array, out: Array) -> None:
    """out ← values[rows][:, columns], with no copy in between."""
    for i in range(len(rows)):
        source = values[rows[i]]
        for j in range(len(columns)):
            out[i, j] = source[np.uintp(columns[j])]
