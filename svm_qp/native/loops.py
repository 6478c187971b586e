"""Compiled inner loops of the native solvers. Each is bounded, so that Ctrl-C gets through."""

import numpy as np
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix
from svm_qp.base.jit import compiled

INDEX_BITS = 2047  # a working set has at most 2,048 variables


@compiled("contract", "nnan", "nsz", "arcp")
def smo(
    K: Array,
    g: Array,
    beta: Array,
    lower: Array,
    upper: Array,
    groups: Array,
    unit: float,
    stop: float,
    max_steps: int,
) -> int:
    """Raise one βᵢ and lower one βⱼ of the same group, until no pair violates by `stop`.

    i has the least gradient; j gives the greatest second-order gain. `unit` converts steps to
    β's units. A search packs the index into the low bits of its float32 score, which turns the
    arg-max into an integer max that vectorises. Returns the number of steps.
    """
    single, bits = np.float32, np.int32
    m, count, barred = len(g), 1, single(-1e30)
    rise, fall, diagonal = np.empty((2, m), single), np.empty((2, m), single), np.empty(m, single)
    for k in range(m):
        diagonal[k], own = K[k, k], groups[k]
        count = max(count, own + 1)
        rise[1 - own, k] = fall[1 - own, k] = barred
        rise[own, k] = 0 if beta[k] < upper[k] else barred
        fall[own, k] = 0 if beta[k] > lower[k] else barred
    i = j = steps = quiet = group = 0
    for k in range(m):  # scores are measured from gⱼ, and a large one would drown them
        j = k if abs(g[k]) < abs(g[j]) else j
    step = single(0)
    while steps < max_steps and quiet < count:
        group = group + 1 if group + 1 < count else 0
        can_rise, can_fall, Ki, Kj = rise[group], fall[group], K[i], K[j]
        level, best = g[j] + step * (Ki[j] - Kj[j]), bits(-(2**31))
        for k in range(m):
            g[k] += step * (Ki[k] - Kj[k])
            score = single(level - g[k] + can_rise[k]).view(bits)
            score = bits(score ^ ((score >> 31) & 0x7FFFFFFF))  # orders negative floats too
            best = max(best, bits((score & ~INDEX_BITS) | k))
        i, step = int(best & INDEX_BITS), single(0)
        Ki, gi, Kii, best, worst = K[i], g[i] - can_rise[i], diagonal[i], bits(0), bits(0)
        flat = single(1e-7) * abs(Kii) + single(1e-20)
        for k in range(m):
            slope = max(g[k] - gi + can_fall[k], single(0))
            gain = slope * slope / max(Kii + diagonal[k] - single(2) * Ki[k], flat)
            best = max(best, bits((single(gain).view(bits) & ~INDEX_BITS) | k))
            worst = max(worst, single(slope).view(bits))
        if bits(worst).view(single) <= stop:
            quiet += 1
            continue
        j, quiet, steps = int(best & INDEX_BITS), 0, steps + 1
        curvature = max(Kii + diagonal[j] - single(2) * Ki[j], flat)
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        move = min(unit * (g[j] - gi) / curvature, min(room_i, room_j))
        beta[i] = upper[i] if move == room_i else beta[i] + move
        beta[j] = lower[j] if move == room_j else beta[j] - move
        step = single(move / unit)
        can_fall[i] = can_rise[j] = 0
        can_rise[i] = 0 if beta[i] < upper[i] else barred
        can_fall[j] = 0 if beta[j] > lower[j] else barred
    return steps


@compiled()
def centre(
    g: Array,
    beta: Array,
    lower: Array,
    upper: Array,
    groups: Array,
    b: Array,
    r: Array,
    wrong: Array,
) -> float:
    """Fill in the best intercepts, the residuals and their `violations`; return the worst gap."""
    worst = 0.0
    for group in range(len(b)):
        least, most = np.inf, -np.inf
        for k in range(len(g)):
            own = groups[k] == group
            least = min(least, g[k] if own & (beta[k] < upper[k]) else np.inf)
            most = max(most, g[k] if own & (beta[k] > lower[k]) else -np.inf)
        worst = max(worst, most - least)
        b[group] = -most if least == np.inf else -least if most == -np.inf else -(least + most) / 2
    for k in range(len(g)):
        r[k] = value = g[k] + b[groups[k]]
        rising = -value if beta[k] < upper[k] else -np.inf
        wrong[k] = max(rising, value if beta[k] > lower[k] else -np.inf)
    return worst


@compiled("contract", "reassoc", "nnan", "nsz")
def line_search(
    z: Array, dr: Array, lower: Array, upper: Array, sigma: float, slope: float, curvature: float
) -> float:
    """The root of slope + t · curvature + Σ drᵢ [clip(zᵢ) − clip(zᵢ − tσ drᵢ)].

    That rises piecewise linearly in t, so Newton's method, kept inside a bracket, finds it. Once
    the root is bracketed, only the few terms that bend inside the bracket are summed again.
    """
    t, low, high, size = 1.0, 0.0, 1e300, len(z)
    target, bent = -1e-3 * slope, np.empty((4, len(z)))
    for turn in range(200):
        value, rate = slope + t * curvature, curvature
        for k in range(size):
            down, up, move = lower[k] - z[k], upper[k] - z[k], -t * sigma * dr[k]
            value -= dr[k] * (min(max(move, down), up) - min(max(0.0, down), up))
            rate += sigma * dr[k] * dr[k] if (move > down) & (move < up) else 0.0
        if abs(value) <= target and abs(value) <= 1e-3 * rate * t:
            break
        low, high = (t, high) if value < 0 else (low, t)
        guess = t - value / rate if rate > 0 else -1.0
        if not low < guess < high:
            guess = 8 * t if high == 1e300 else (low * high) ** 0.5 if low > 0 else high / 8
        if abs(guess - t) <= 1e-15 * t or guess > 1e30:
            break
        t = guess
        if turn == 1 and high < 1e300:
            size = 0
            for k in range(len(z)):
                end = z[k] - high * sigma * dr[k]
                bent[0, size], bent[1, size] = z[k], dr[k]
                bent[2, size], bent[3, size] = lower[k], upper[k]
                size += (max(z[k], end) > lower[k]) & (min(z[k], end) < upper[k])
            z, dr, lower, upper = bent[0], bent[1], bent[2], bent[3]
    return t


@compiled("contract")
def crosses(z: Array, dr: Array, lower: Array, upper: Array, step: float) -> bool:
    """Whether any zᵢ − step · drᵢ lies on another side of a bound than zᵢ."""
    for k in range(len(z)):
        new = z[k] - step * dr[k]
        if (new < lower[k]) != (z[k] < lower[k]) or (new > upper[k]) != (z[k] > upper[k]):
            return True
    return False


@compiled("contract")
def advance(
    z: Array,
    dr: Array,
    lower: Array,
    upper: Array,
    step: float,
    beta: Array,
    change: Array,
    free: Array,
) -> None:
    """Move z by −step · dr, and update β = clip(z), its change, and which of it is `free`."""
    for k in range(len(z)):
        z[k] = value = z[k] - step * dr[k]
        clipped = min(max(value, lower[k]), upper[k])
        change[k], beta[k], free[k] = clipped - beta[k], clipped, clipped == value


@compiled("contract")
def add_outer_products(
    ends: Array, columns: Array, values: Array, A: Array, rows: Array, weight: float, out: Array
) -> None:
    """Add weight · Σ mᵢmᵢᵀ over `rows` to out's lower triangle; mᵢ = (CSR row i, A[:, i])."""
    index, d = np.uintp, len(out) - len(A)
    for i in rows:
        start, end = index(ends[i]), index(ends[i + 1])
        for k in range(start, end):
            line, value = out[index(columns[k])], weight * values[k]
            for other in range(start, k + index(1)):
                line[index(columns[other])] += value * values[other]
        for group in range(len(A)):
            line, value = out[d + group], weight * A[group, i]
            line[d + group] += value * A[group, i]
            for other in range(start, end):
                line[index(columns[other])] += value * values[other]


@compiled("contract", "reassoc")
def sweep(
    ends: Array,
    columns: Array,
    values: Array,
    norms: Array,
    p: Array,
    lower: Array,
    upper: Array,
    groups: Array,
    order: Array,
    beta: Array,
    w: Array,
    b: Array,
    miss: Array,
    r: Array,
    rho: float,
    hold: float,
    hot: float,
    relax: float,
    seed: int,
) -> tuple[int, float]:
    """Minimise over each variable of `order` in turn, dropping those held by more than `hold`.

    Near-copies of a row zigzag long after the rest have settled. So the few that violate by over
    `hot` are then visited again and again. Returns how many are left, at the front of `order`, and
    the worst violation of the first visits.
    """
    index, size, kept, worst = np.uintp, len(order), 0, 0.0
    for k in range(size - 1, 0, -1):  # shuffle, by a linear congruential generator
        seed = (seed * 1664525 + 1013904223) & 0xFFFFFFFF
        other = (seed * (k + 1)) >> 32
        order[k], order[other] = order[other], order[k]
    again, repeats = np.empty(size, np.intp), 0
    for visit in range(2 * size):
        if visit >= size and not 0 < repeats <= size // 16:
            break
        if visit >= size + 12 * repeats:
            break
        i = order[visit] if visit < size else again[(visit - size) % repeats]
        start, end, group, old = index(ends[i]), index(ends[i + 1]), groups[i], beta[i]
        score = 0.0
        for at in range(start, end):
            score += values[at] * w[index(columns[at])]
        r[i] = p[i] + b[group] + rho * miss[group] + score
        wrong = max(-r[i] if old < upper[i] else -np.inf, r[i] if old > lower[i] else -np.inf)
        if visit < size and wrong >= -hold:
            order[kept], kept, worst = i, kept + 1, max(worst, wrong)
            again[repeats], repeats = i, repeats + (wrong > hot)
        if wrong > 0:
            beta[i] = min(max(old - relax * r[i] / (norms[i] + rho), lower[i]), upper[i])
            step = beta[i] - old
            miss[group] += step
            for at in range(start, end):
                w[index(columns[at])] += step * values[at]
    return kept, worst


def combine_exactly(X: Matrix, beta: Array) -> Array:
    """Xᵀβ, as if summed in twice the working precision."""
    used = np.flatnonzero(beta)
    X = sp.csr_array(X[used])
    high, low = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    _add_products_exactly(X.indptr, X.indices, X.data, beta[used], high, low)
    return high + low


@compiled()
def _add_products_exactly(
    ends: Array, columns: Array, values: Array, beta: Array, high: Array, low: Array
) -> None:
    """Dekker's product and Knuth's sum, each of which yields its own rounding error."""
    split = 2.0**27 + 1
    for i in range(len(beta)):
        a = beta[i]
        a1 = split * a - (split * a - a)
        for k in range(ends[i], ends[i + 1]):
            x, j = values[k], columns[k]
            x1 = split * x - (split * x - x)
            product, total = a * x, high[j] + a * x
            error = ((a1 * x1 - product) + a1 * (x - x1) + (a - a1) * x1) + (a - a1) * (x - x1)
            part = total - high[j]
            low[j] += error + (high[j] - (total - part)) + (product - part)
            high[j] = total
