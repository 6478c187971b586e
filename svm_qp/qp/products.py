"""The checker's products Px, which under a kernel are the dearest step of a solve."""

from typing import Any

import numpy as np

from svm_qp.base.arrays import Array, count, read_only
from svm_qp.qp.operators import Gram, Operator

FEW_VARIABLES = 200  # up to here, a fresh product costs less than the bookkeeping
WORTH_UPDATING = 0.8  # the share of columns that may have changed, for an update to pay
UPDATE_ROUNDING = 1 / 20  # what adding an update costs in rounding, beside a fresh product


class Products:
    """Px in float64, as the last product plus the columns that have changed since.

    It starts anew once the updates could hold twice the rounding of a fresh product.
    """

    def __init__(self, P: Operator) -> None:
        self._P: Any = P
        self._dear = isinstance(P, Gram) and not P.factored
        self._x: Array | None = None
        self._product, self._summed = np.empty(0), 0.0  # the total size of all that it adds up

    def __call__(self, x: Array) -> Array:
        """Px, read-only."""
        if not self._dear:
            return read_only(self._P @ x)
        step = x if self._x is None else x - self._x
        if self._x is not None and not step.any():
            return self._product
        lengths = self._P.lengths
        size = float(lengths @ np.abs(x))
        summed = self._summed + float(lengths @ np.abs(step)) + UPDATE_ROUNDING * size
        if len(x) > FEW_VARIABLES and count(step) < WORTH_UPDATING * count(x) and summed < 2 * size:
            product = self._product + self._P @ step
        else:
            product, summed = self._P @ x, size
        product.flags.writeable = False
        self._x, self._product, self._summed = x.copy(), read_only(product), summed
        return self._product
