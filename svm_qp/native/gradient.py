"""SMO's gradient on the variables not yet shrunk away, and the kernel values that update it."""

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.native.problem import Problem


class ActiveGradient:
    """Kβ + p on `variables`. Variables that share a point share its kernel values."""

    def __init__(self, problem: Problem, gradient: Array, precise: bool) -> None:
        assert problem.groups is not None
        self.gradient, self.variables = gradient, np.arange(len(gradient))
        self.lower, self.upper, self.groups = problem.lower, problem.upper, problem.groups
        self._points, self._precise = problem.points, precise
        self._sites = self.variables if problem.sites is None else problem.sites
        self._pending = np.empty(len(gradient), np.intp)  # each site's row in `_points`
        self._pending = np.zeros(self._sites.max() + 1, np.intp)
        self._pending[self._sites] = self.variables
        self._ready = None

    def shrink(self, keep: Array) -> None:
        """Forget the variables not marked `keep`."""
        keep = np.flatnonzero(keep)
        for name in "gradient", "variables", "lower", "upper", "groups", "_sites":
            setattr(self, name, getattr(self, name)[keep])
        self._ready = None

    @property
    def points(self):
        if self._ready is None:
            used = np.zeros(len(self._pending), bool)
            used[self._sites] = True
            rows = self._pending[used]
            if len(rows) < len(self._points) or (np.diff(rows) < 0).any():
                self._points = self._points.take(rows)
            if not self._precise and self._points.dtype != np.float32:
                self._points = self._points.single()
            self._sites = (np.cumsum(used) - 1)[self._sites]
            self._pending = np.arange(len(rows))
            self._ready = True
        return self._points

    @property
    def precise(self):
        return self.points.dtype != np.float32

    @property
    def value_time(self):
        return self.points.value_cost / (30 if self.precise else 60)

    def block(self, chosen: Array) -> tuple[Array, float]:
        """K on the chosen variables as float32, and the factor that it was divided by."""
        block = self.points.take(self._sites[chosen]).gram()
        if block.dtype == np.float32:
            return block, 1.0
        # SMO sees only Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ and differences of rows, so a constant can go.
        block -= block[0, 0]
        scale = float(max(block.max(), -block.min())) or 1.0
        return (block / scale).astype(np.float32), scale

    def update(self, moved: Array, delta: Array) -> None:
        """Account for the variables `moved` having changed by `delta`."""
        points = self.points
        self.gradient += points.apply(points.take(self._sites[moved]), delta)[self._sites]
