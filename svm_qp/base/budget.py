"""The limits on one solve, and its progress line."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from svm_qp.base.arrays import as_count, as_positive
from svm_qp.base.threads import stop_if_abandoned

QUIET_SECONDS = 2.0  # a solve that ends sooner shows nothing by default
REDRAW_SECONDS = 0.25


@dataclass(frozen=True)
class Progress:
    """What a `progress=` function receives. `violation` is the solver's own, unverified figure."""

    stage: str
    iterations: int
    violation: float
    seconds: float


class Budget:
    """Counts iterations and time. Solvers call `spend` and stop once it is `exhausted`."""

    def __init__(
        self,
        max_iter: int | None = None,
        time_limit: float | None = None,
        progress: bool | Callable[[Progress], None] | None = False,
    ) -> None:
        if not (progress is None or isinstance(progress, bool) or callable(progress)):
            raise ValueError(f"progress must be None, True, False or a function, not {progress!r}.")
        self.max_iter = math.inf if max_iter is None else as_count(max_iter, "max_iter")
        self.time_limit = as_positive(
            math.inf if time_limit is None else time_limit, "time_limit", infinite=True
        )
        self.iterations = 0
        self.stages: dict[str, None] = {}  # in order of first use
        self._progress = progress
        self._start = time.perf_counter()
        self._next_draw = QUIET_SECONDS if progress is None else 0.0
        self._drawn = 0

    @property
    def seconds(self) -> float:
        """Time since the solve began."""
        return time.perf_counter() - self._start

    @property
    def seconds_left(self) -> float:
        """What remains of the time limit, kept positive so that it can be another solve's limit."""
        return max(self.time_limit - self.seconds, 1e-3)

    @property
    def exhausted(self) -> str:
        """The limit that has been reached, or the empty string."""
        if self.iterations >= self.max_iter:
            return f"max_iter={self.max_iter} was reached"
        if self.seconds >= self.time_limit:
            return f"time_limit={self.time_limit:g} s was reached"
        return ""

    def allow(self, iterations: int) -> int:
        """As many of `iterations` as `max_iter` leaves."""
        return int(min(iterations, self.max_iter - self.iterations))

    def spend(self, stage: str, iterations: int, violation: float = math.nan) -> None:
        """Record work done, and show it."""
        stop_if_abandoned()
        self.iterations += iterations
        self.stages[stage] = None
        if callable(self._progress):
            self._progress(Progress(stage, self.iterations, violation, self.seconds))
        elif self.seconds >= self._next_draw and (
            _someone_is_watching() if self._progress is None else self._progress
        ):
            state = "" if math.isnan(violation) else f", violation {violation:.1e}"
            self._draw(f"{stage}: {self.iterations:,} iterations{state}, {self.seconds:.0f} s")
            self._next_draw = self.seconds + REDRAW_SECONDS

    def close(self) -> None:
        """Wipe the progress line."""
        if self._drawn:
            self._draw("")

    def _draw(self, line: str) -> None:
        print(f"\r{line:{self._drawn}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._drawn = len(line)


def _someone_is_watching() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())
