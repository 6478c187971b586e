"""A few rows that stand for all: those near the margin as they are, and the others by their means.

On rows of one class that lie on one side of the margin, the hinge loss is linear. Such a group
therefore acts exactly as one row, its weighted mean, carrying its total weight.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from svm_qp.base.arrays import Array, Matrix, take_rows
from svm_qp.cluster.chunks import Chunk
from svm_qp.formulations.space import FeatureMap, mapped
from svm_qp.kernels.rows import shifted


@dataclass(frozen=True, eq=False)
class Cut:
    """A model. Rows whose margin yf(x) is within `blur` of 1 count as on its margin."""

    score: Callable[[Matrix], Array]
    blur: float


@dataclass(frozen=True, eq=False)
class Request:
    """What one pass asks of every chunk. Each pair holds a value for class −1, then class +1.

    It looks at a share `rates` of the rows, with their weights raised to match. It fetches a share
    `thinning` of those within `band` of the last cut's margin, except what is `held` already. If
    `grouped`, the rest are grouped by their class and their side of every cut. Otherwise all the
    rows inside the margin are fetched too, and the rest, with α = 0, are left out.
    """

    classes: Array
    factors: Array
    rates: Array
    grouped: bool
    feature_map: FeatureMap | None = None
    origin: Array | None = None
    cuts: tuple[Cut, ...] = ()
    band: float = np.inf
    thinning: float = 1.0
    held: Array = field(default_factory=lambda: np.empty(0, np.int64))

    def points(self, X: Matrix) -> Matrix:
        """Rows in the coordinates of the summary."""
        return shifted(mapped(X, self.feature_map), self.origin)

    def signed_weights(self, chunk: Chunk) -> tuple[Array, Array]:
        """Each row's y = ±1, and its weight, which is zero outside the two classes."""
        negative, positive = (chunk.y == label for label in self.classes)
        weights = chunk.weights * (negative * self.factors[0] + positive * self.factors[1])
        return 2.0 * positive - 1, weights


@dataclass(frozen=True, eq=False)
class Summary:
    """Weighted rows. A key is a row's number, or a negative code for a group.

    `parents` are the keys that they had before the last cut, and `sides` their sides of it:
    −1 inside the margin, 0 on it and +1 outside.
    """

    X: Matrix
    signs: Array
    weights: Array
    keys: Array
    parents: Array
    sides: Array

    @property
    def nbytes(self) -> int:
        """Its size on the wire."""
        per_entry = 12 if sp.issparse(self.X) else 8
        return int(per_entry * self.X.size + 40 * len(self.keys))

    def take(self, rows: Array) -> "Summary":
        """Some of its rows."""
        return Summary(*(take_rows(part, rows) for part in vars(self).values()))

    def merged(self) -> "Summary":
        """One row for each key, in the order of the keys."""
        _, first, member = np.unique(self.keys, return_index=True, return_inverse=True)
        return self.take(first) if len(first) == len(member) else self.averaged(first, member)

    def averaged(self, first: Array, member: Array) -> "Summary":
        """The weighted mean of each group. `first` holds one row of each."""
        n, weights = len(member), np.bincount(member, self.weights)
        shares = self.weights / np.where(weights > 0, weights, 1)[member]
        means = sp.csc_array((shares, member, np.arange(n + 1)), (len(first), n)) @ self.X
        marks = (part[first] for part in (self.keys, self.parents, self.sides))
        return Summary(means, self.signs[first], weights, *marks)


def joined(parts: Sequence[Summary]) -> Summary:
    """The rows of several summaries."""
    matrices, *vectors = zip(*(vars(part).values() for part in parts), strict=True)
    sparse = any(map(sp.issparse, matrices))
    X = sp.vstack(list(map(sp.csr_array, matrices)), "csr") if sparse else np.vstack(matrices)
    return Summary(X, *map(np.concatenate, vectors))


def summarise(chunk: Chunk, request: Request) -> Summary:
    """One chunk's answer to the request."""
    signs, weights = request.signed_weights(chunk)
    numbers = chunk.start + np.arange(len(signs))
    rates, luck = request.rates[(signs > 0).astype(np.intp)], _uniform(numbers)
    weights = weights / rates * (luck < rates)
    weights[_within(request.held, chunk)] = 0
    X = chunk.X
    if not 0 < (seen := np.count_nonzero(weights)) > len(weights) / 2:
        rows = np.flatnonzero(weights) if seen else np.arange(1)
        X, signs, weights, numbers, luck, rates = (
            take_rows(part, rows) for part in (X, signs, weights, numbers, luck, rates)
        )
    X = request.points(X)
    keys, parents, sides, surplus = _classify(X, signs, request.cuts)
    near = (np.abs(surplus) <= request.band) & (luck < rates * request.thinning)
    fetched = np.flatnonzero((near if request.grouped else near | (sides < 0)) & (weights > 0))
    singles = Summary(X, signs, weights, numbers, parents, sides).take(fetched)
    if not request.grouped:
        return singles
    weights[fetched] = 0
    member, codes = pd.factorize(keys)
    first = np.empty(len(codes), np.intp)
    first[member] = np.arange(len(keys))
    groups = Summary(X, signs, weights, keys, parents, sides).averaged(first, member)
    return joined([singles, groups.take(np.flatnonzero(groups.weights))])


def multipliers(chunk: Chunk, request: Request, keys: Array, density: Array) -> Array:
    """Each row's α: its weight times the `density`, α per unit weight, of what stood for it."""
    signs, weights = request.signed_weights(chunk)
    own = _classify(request.points(chunk.X), signs, request.cuts * request.grouped)[0]
    rows = _within(keys, chunk)
    own[rows] = chunk.start + rows
    return weights * look_up(own, keys, density)


def look_up(wanted: Array, keys: Array, values: Array) -> Array:
    """The values at the wanted keys among the ascending `keys`; zero for one that is absent."""
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, values[at], 0.0)


def _classify(X: Matrix, signs: Array, cuts: Sequence[Cut]) -> tuple[Array, Array, Array, Array]:
    """Each row's group, its group before the last cut, and its side and yf(x) − 1 at that cut."""
    keys = parents = -1 - (signs > 0).astype(np.int64)
    surplus, sides = np.zeros(len(signs)), np.zeros(len(signs), np.int8)
    for cut in cuts:
        surplus = signs * cut.score(X) - 1
        sides = (surplus > cut.blur).view(np.int8) - (surplus < -cut.blur).view(np.int8)
        # Base 3 in 63 bits. Past 38 cuts it wraps round, and is a hash.
        parents, keys = keys, (3 * keys + (sides - 1)) | np.int64(-(2**63))
    return keys, parents, sides, surplus


def _within(numbers: Array, chunk: Chunk) -> Array:
    """Those of the ascending row numbers that lie in the chunk, counted from its start."""
    ends = np.searchsorted(numbers, [chunk.start, chunk.start + len(chunk.y)])
    return numbers[slice(*ends)] - chunk.start


def _uniform(numbers: Array) -> Any:
    """A fixed number in [0, 1) for each row, so that samples are nested and ignore the chunking."""
    bits = (numbers.view(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0xD6E8FEB86659FD93)
    return (bits >> np.uint64(11)).view(np.int64) * 2.0**-53
