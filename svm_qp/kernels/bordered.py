"""Points of a kernel, joined by a few weighted sums of other points."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from svm_qp.base.arrays import Array, Matrix, read_only
from svm_qp.base.frozen import constant
from svm_qp.kernels.embedding import Embedding

Sums = Sequence[tuple[Embedding, Array]]  # points, and a column of weights for each sum


class Bordered(Embedding):
    """Entry i is the sum ψ numbered `which[i]` or, where that is −1, the point `base[i]`.

    `border` holds every entry's inner products with all the sums.
    """

    def __init__(self, base: Embedding, which: Array, border: Array, sums: Sums) -> None:
        self.base, self.which, self.border, self.sums = (
            base,
            read_only(which),
            read_only(border),
            sums,
        )
        self.is_psd, self.value_cost = base.is_psd, base.value_cost

    @classmethod
    def around(cls, points: Embedding, sums: Sums) -> Self:
        """`points`, followed by the sums."""
        among = [weights.T @ _products(anchors, sums) for anchors, weights in sums]
        border = np.vstack([_products(points, sums), *among])
        n, k = len(points), border.shape[1]
        base = points.take(np.append(np.arange(n), np.zeros(k, np.intp)))
        return cls(base, np.append(np.full(n, -1), np.arange(k)), border, sums)

    def __len__(self) -> int:
        return len(self.which)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.base.take(rows), self.which[rows], self.border[rows], self.sums)

    def embed(self, X: Matrix) -> Self:
        base = self.base.embed(X)
        return type(self)(base, np.full(len(base), -1), _products(base, self.sums), self.sums)

    @constant
    def diagonal(self) -> Array:
        return np.where(
            self.which < 0, self.base.diagonal, self.border[np.arange(len(self)), self.which]
        )

    @constant
    def lengths(self) -> Array:
        sizes = np.concatenate(
            [anchors.lengths @ np.abs(weights) for anchors, weights in self.sums]
        )
        return np.where(self.which < 0, self.base.lengths, sizes[self.which])

    def tile(self, rows: slice, other: Self, out: Array) -> None:
        self.base.tile(rows, other.base, out)
        which, columns = self.which[rows], other.which >= 0
        out[:, columns] = self.border[rows][:, other.which[columns]]
        out[which >= 0] = other.border[:, which[which >= 0]].T


def _products(points: Embedding, sums: Sums) -> Array:
    return np.hstack([points.apply(anchors, weights) for anchors, weights in sums])
