"""Following the optimum as the box grows: lower = C · l and upper = C · u.

While the free set F stays the same, the KKT equations on it are linear in C, so β moves along a
line. It turns where a free variable meets a bound, or a bounded one's residual meets zero. Where
ties make that turn ambiguous, or rounding has built up, the caller's solver restarts the path just
beyond.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from svm_qp.base.arrays import TINY, Array
from svm_qp.native.faces import WorkingRows, onto_face
from svm_qp.native.problem import Problem, State

TIE = 1e-9  # turns this close, relative to C, are one breakpoint
DRIFT = 1e-6  # in margins


@dataclass(frozen=True, eq=False)
class Segment:
    """From `C` on, the `free` variables move from `beta` by `slope`. `capped` is a bit set."""

    C: float
    free: Array
    beta: Array
    slope: Array
    capped: Array

    def at(self, C: float, caps: Array) -> Array:
        """β at C, where `caps` are the non-zero bounds at C = 1."""
        beta = C * caps * np.unpackbits(self.capped, count=len(caps))
        beta[self.free] = self.beta + (C - self.C) * self.slope
        return beta


def follow(
    problem: Problem, C: float, end: float, solve: Callable[[float, Array | None], State]
) -> Iterator[Segment]:
    """The segments from C to `end`. `problem` is at C = 1, and each box has one end at zero."""
    caps = problem.lower + problem.upper
    side, width = np.sign(caps), np.abs(caps)
    rows = WorkingRows(problem, np.ones(len(caps), bool), 0)
    state, stuck, leap, restarted = solve(C, None), 0, 1e-8, True
    while end > C:
        beta, b, u = state.beta, state.b, state.u
        surplus = side * problem.residual(state, problem.scores(u))
        if restarted:
            capped = np.abs(beta) >= C * width * (1 - 1e-13)
            free = ~capped & (beta != 0)
        if not free.any():  # b has an interval: hold it at one end, by a variable that stays put
            at = np.where(side * np.where(capped, -1, 1) > 0, np.abs(surplus), np.inf).argmin()
            b, surplus = b - side[at] * surplus[at], surplus - side * side[at] * surplus[at]
            free[at], capped[at] = True, False

        sigma = problem.largest_sigma(beta, 1.0, 1e-13)
        correct = onto_face(problem, rows, free, sigma)
        state = correct(State(np.where(free, beta, C * caps * capped), b, u), problem.p)
        slope = correct(State(caps * capped, np.zeros(1), problem.lift(caps * capped)), 0 * caps)
        surplus = side * problem.residual(state, problem.scores(state.u))
        rate = side * (problem.scores(slope.u) + slope.b)
        alpha, climb = side * state.beta, side * slope.beta

        # Each variable has one distance that may be closing, or two if it is free.
        toward = np.where(capped, -1, 1)
        distance = np.where(free, [alpha, C * width - alpha] / (C * width), toward * surplus)
        closing = np.where(free, [-climb, climb - width] / (C * width), -toward * rate)
        least = 1e-10 * np.where(
            free, min(1.0, np.abs(alpha / width).max() / C), min(1.0, C * np.abs(rate).max() + 1e-4)
        )
        times = np.where(
            closing * C > least, np.maximum(distance, 0) / np.maximum(closing, TINY), np.inf
        )
        bound, at = np.unravel_index(times.argmin(), times.shape)
        step, lost = min(times[bound, at], end - C), distance.min() < -DRIFT

        if (step > TIE * C and not lost) or step == end - C:
            middle = (alpha + step / 2 * climb) / ((C + step / 2) * width)
            low = 1e-11 * middle.max()
            inside = np.flatnonzero(free & (middle > low) & (middle < 1 - 1e-11))
            yield Segment(
                C, inside, state.beta[inside], slope.beta[inside], np.packbits(middle >= 1 - 1e-11)
            )
            stuck, leap = 0, max(leap / 4, 1e-8)
        stuck += 1
        restarted = bool(lost or stuck > 50 + 2 * np.count_nonzero(np.abs(surplus) < 1e-9))
        if restarted:
            ahead, leap, stuck = min(C * (1 + leap), end), min(leap * 8, 0.05), 0
            old, state = state, solve(ahead, state.beta)
            if ahead > C * (1 + 1e-6) or ahead == end:  # a long leap is bridged by its chord
                whole = np.abs(state.beta) >= ahead * width * (1 - 1e-13)
                inside = np.flatnonzero(~whole & (state.beta != 0))
                chord = (state.beta - old.beta)[inside] / (ahead - C)
                yield Segment(C, inside, old.beta[inside], chord, np.packbits(whole))
            C = ahead
            continue
        state = State(
            *(
                now + step * rate
                for now, rate in zip(vars(state).values(), vars(slope).values(), strict=True)
            )
        )
        C = end if step == end - C else C + step
        capped[at], free[at] = free[at] and bound == 1, not free[at]
