"""Every failure other than bad input, which is a plain `ValueError`."""

from typing import Any


class SVMQPError(Exception):
    """Base class of the failures of a solve."""


class UnsupportedError(SVMQPError, ValueError):
    """The QP is too large for, or not of the shape of, what was asked to take it."""


class NonConvexError(SVMQPError):
    """P has a negative eigenvalue, and the backend solves convex problems only."""


class NotConvergedError(SVMQPError):
    """Nothing could be verified: no optimum, and no proof that there is none.

    `solution` is the best point reached, with its failing report. Pass it as `warm_start`.
    """

    def __init__(self, message: str, solution: Any = None) -> None:
        super().__init__(message)
        self.solution = solution


class _ProvedError(SVMQPError):
    def __init__(self, message: str, certificate: Any = None) -> None:
        super().__init__(message)
        self.certificate = certificate


class InfeasibleError(_ProvedError):
    """No x meets the constraints.

    `certificate` holds verified multipliers with z ≥ 0 and Gᵀz + Aᵀy + z_box = 0, which add
    the constraints up to 0 ≤ a negative number.
    """


class UnboundedError(_ProvedError):
    """The objective falls without limit.

    `certificate.x` is a verified direction d that no constraint stops, with Pd = 0 and qᵀd < 0.
    """


class NotSeparableError(InfeasibleError):
    """No hard margin exists, because the convex hulls of the two classes meet."""

    @property
    def witness(self) -> Any:
        """The point in both hulls, as one weight per row."""
        return self.certificate
