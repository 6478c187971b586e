"""A first-order solver for as long as it is the cheaper, then Newton steps for what is left.

First-order steps are cheap but slow down with the condition number, which nobody knows
beforehand. So they run until the work they have wasted would have paid for the second-order
finish, which costs at most twice the better choice. Work is modelled, never timed, so that a
solve is repeatable.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.base.budget import Budget
from svm_qp.base.frozen import cached
from svm_qp.native.faces import step_time
from svm_qp.native.low_rank import linearised
from svm_qp.native.newton import newton
from svm_qp.native.problem import Problem, State, duality_gap, tightened, violations

ROUGH = 1e-3  # from this violation on, the polish can usually finish
POLISH_STEPS = 3  # what it then needs
NEWTON_STEPS = 60  # what the Newton solver needs from farther off
LINEAR_ROW_TIME = 4e4  # nanoseconds for each variable, to factor a kernel and solve on the factor
DIVERGED = 1e15  # times the first violation, which only an unbounded problem reaches
MAX_SETBACKS = 25  # restarts that gain nothing


@dataclass
class Descent:
    """What a first-order solver is asked for, and the account by which it gives up."""

    problem: Problem
    asked: float  # the tolerance of the check
    tol: float  # the present aim, which may have to be lower
    may_polish: bool
    may_hand_over: bool = True
    may_linearise: bool = True
    precise: bool = False  # float32 has proved too coarse
    churn: float = 0.0  # modelled nanoseconds spent on adjusting free variables again
    wants_polish: bool = False
    _first: float = 0.0
    _best: float = np.inf
    _idle: int = 0

    @property
    def next_stop(self) -> float:
        """The violation at which `should_stop` wants to be asked again."""
        return ROUGH if self.may_polish and self._best > ROUGH else 0.0

    def should_stop(self, violation: float, face: int, rows: int) -> bool:
        """Whether the descent has stalled, or become dearer than Newton steps on such a face."""
        self._first = self._first or max(violation, 1.0)
        self._idle = 0 if violation < 0.9 * self._best else self._idle + 1
        self._best = self._best if self._idle else violation
        if violation <= ROUGH:
            self._best = min(self._best, ROUGH)
        step = step_time(self.problem, face, rows)
        if self.may_polish and self.tol < violation <= ROUGH:
            self.wants_polish = self.churn > POLISH_STEPS * step or step < 4e5
        stalled = (
            not violation < DIVERGED * self._first or self._idle > 2000 + len(self.problem.p) / 20
        )
        too_dear = self.may_hand_over and self.churn > NEWTON_STEPS * step
        return self.wants_polish or stalled or too_dear or self.prefers_linear

    @property
    def prefers_linear(self) -> bool:
        """Whether the descent has cost more than the `linear` problem would, and there is one."""
        dearer = self.churn > LINEAR_ROW_TIME * len(self.problem.p)
        return self.may_linearise and dearer and self.linear is not None

    @cached
    def linear(self) -> Problem | None:
        """The problem on explicit points, if its kernel has a low rank."""
        problem = self.problem
        return linearised(problem) if problem.points.is_psd and not problem.explicit else None

    def restart(self) -> None:
        """Forget the progress so far, since the exact gradient may have undone it."""
        self._best, self._idle, self.wants_polish = np.inf, 0, False


def staged(
    descend: Callable[[Problem, Array, Array, Descent, Budget], bool],
    problem: Problem,
    start: State,
    tol: float,
    polish: bool,
    budget: Budget,
) -> Iterator[State]:
    """Yield each iterate that is optimal to `tol` or worth polishing, and the last in any case."""
    lower, upper = problem.lower, problem.upper
    beta, plan = problem.feasible(start.beta), Descent(problem, tol, tol, polish)
    scores = problem.scores(problem.lift(beta)) if beta.any() else np.zeros(len(beta))
    best, value, setbacks = np.inf, np.inf, 0
    while True:
        plan.restart()
        converged = descend(problem, beta, scores, plan, budget)
        if not converged and plan.prefers_linear and plan.linear:
            plan.may_linearise, plan.wants_polish = False, True
            state = _on_factor(plan.linear, beta, tol, budget)
            beta = state.beta.copy()
            if problem.is_swamped(beta, state.b):  # no further step could be verified
                break
        u = problem.lift(beta)
        scores = problem.scores(u)  # exact, and over the shrunk variables too
        low, high = problem.interval(beta, problem.p + scores)
        state = State(beta.copy(), (low + high) / 2, u)
        r = problem.residual(state, scores)
        unit = problem.unit(beta, state.b)
        violation = 2 * float(violations(beta, r, lower, upper).max()) / unit
        tightening = tightened(1.0, unit, tol)
        last_value, value = value, problem.value(beta, scores)
        gap = problem.relative_gap(duality_gap(beta, r, lower, upper), beta, state.b, value, tol)
        if violation <= tol < gap and np.isfinite(upper - lower).all():
            # A row with a huge cap makes up the gap by itself, unless b puts it on its margin.
            ends = np.minimum(low, high), np.maximum(low, high)
            b = np.clip(problem.least_gap_intercepts(problem.p + scores), *ends)
            state = State(state.beta, b, u)
            r = problem.residual(state, scores)
            gap = problem.relative_gap(duality_gap(beta, r, lower, upper), beta, b, value, tol)
        if not plan.may_hand_over and value < last_value - 1e-12 * abs(value):
            setbacks = min(setbacks, 2)  # on an indefinite kernel, a descent can raise violations
        if budget.exhausted or setbacks > MAX_SETBACKS:
            break
        # At a huge C, a gap that the descent cannot close is the polish's job too.
        stuck = not (converged or plan.wants_polish) or violation <= tightening * plan.tol / 20
        polishable = plan.may_polish and (stuck or plan.wants_polish) and violation <= 3 * ROUGH
        if max(violation / tightening, gap) <= tol or polishable:
            yield state
            plan.may_polish = False
            plan.tol = min(plan.tol, max(violation / tightening / 4, tol / 100))
            setbacks += converged
        elif stuck or setbacks > 4:
            if not plan.may_hand_over and not converged:
                break
            # Newton may stall, or meet a huge or indefinite face. The descent then goes on alone.
            finished = plan.may_hand_over and (yield from newton(problem, state, tol, budget))
            if finished and problem.points.is_psd:
                return
            plan.may_hand_over, plan.may_polish = False, polish
        elif violation <= tightening * plan.tol:
            plan.tol = violation / tightening * max(0.8 * tol / gap, 0.03)
        setbacks += not violation < best / 2
        best, plan.precise = min(best, violation), setbacks > 1
    yield state


def _on_factor(linear: Problem, beta: Array, tol: float, budget: Budget) -> State:
    """A state of the kernel problem, from Newton steps on its factor."""
    u = linear.lift(beta)
    start = State(beta, np.mean(linear.interval(beta, linear.p + linear.scores(u)), axis=0), u)
    found = next(newton(linear, start, tol, budget))
    beta = linear.feasible(found.beta)
    return State(beta, found.b, beta)
