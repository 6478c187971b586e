"""The active-set search: from any guess to the exact optimum, or to a proof that there is none.

An active set puts each entry of v on a bound or in the basis, where gⱼ = 0. That fixes v and g,
and it is optimal if they have the right signs. Any active set is optimal for some other problem,
with c + p for c. The search follows the optimum of c + τp from τ = 1 down to 0 (the parametric
principal pivoting method), and changes the set wherever a sign is about to go wrong. It needs no
feasible start, and takes about one pivot for each mistake in the guess. A random p makes ties
improbable, and without them τ falls at every pivot, so no set comes twice.

Signs are decided in balls, where one that is uncertain counts as zero. Only the last set is solved
in rationals, and `conditions.py` tests the result. If that fails, the search is run with more bits.
"""

import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from flint import arb, fmpq

from svm_qp.base.arrays import TINY, Array, count
from svm_qp.base.frozen import cached
from svm_qp.proofs.basis import Basis
from svm_qp.proofs.conditions import is_contradiction, is_ray, value_if_kkt
from svm_qp.proofs.numbers import (
    ZERO,
    approximately,
    binary,
    precision,
    vector,
    zeros,
)
from svm_qp.proofs.program import Program
from svm_qp.proofs.work import CALL, OutOfWork, spend

PRECISIONS = 384, 1536, 6144  # bits; the first suits condition numbers to 1e50, the last any float
NEAR = 1e-13  # relative: a float this near a bound is on it, but for rounding
NUDGE = 2.0**-40  # small enough to leave a good guess good, and far above the balls' radii
STRAY = 0.25  # a guess that puts more than this share of its basis out of bounds is a poor one
STEP = 600_000.0  # nanoseconds of Python in a pivot, whatever the size

# Where an entry is. One that is neither on a bound nor in the basis rests where it was put.
LOWER, UPPER, BASIC, RESTING = range(4)

Adjust = Callable[[Array], Array]  # from one optimal v to another


@dataclass(frozen=True, eq=False)
class Outcome:
    """A KKT point v and its value; or a ray in v's x; or a contradiction in its y."""

    status: Literal["optimal", "unbounded", "infeasible"]
    v: Array
    value: Any = None


@dataclass(frozen=True, eq=False)
class ActiveSet:
    """A place for each entry of v, and the values of any that are `resting`."""

    program: Program
    places: Array
    resting: Any = ZERO

    @cached
    def basis(self) -> Basis:
        """The entries at which g = 0."""
        return Basis(self.program, np.flatnonzero(self.places == BASIC))

    @cached
    def rest(self) -> Array:
        """v off the basis, and zero on it."""
        box, places = self.program.box, self.places
        where = [places == LOWER, places == UPPER, places == RESTING]
        return np.select(where, [box.lower, box.upper, self.resting], ZERO)

    @cached
    def conditions(self) -> tuple[Array, ...]:
        """The entries that need v ≥ lower, v ≤ upper, g ≥ 0 and g ≤ 0."""
        box, basic = self.program.box, self.places == BASIC
        held = ~basic & ~box.fixed
        marks = (
            *(basic & box.has_lower, basic & box.has_upper),
            *(held & (self.places != UPPER), held & (self.places != LOWER)),
        )
        return tuple(map(np.flatnonzero, marks))

    def rates(self, v: Array, g: Array) -> Array:
        """How the slack of each condition changes when v and g change by this much."""
        above, below, rising, falling = self.conditions
        return np.concatenate([v[above], -v[below], g[rising], -g[falling]])

    def slacks(self, v: Array, g: Array) -> Array:
        """How far each condition is from failing."""
        (above, below, *_), box = self.conditions, self.program.box
        slacks = self.rates(v, g)
        slacks[: len(above) + len(below)] += np.append(-box.lower[above], box.upper[below])
        return slacks

    def released(self, condition: int) -> tuple["ActiveSet", int, int]:
        """The set once a condition is tight; its entry j; and the sign in which j moves next.

        An entry that leaves the basis moves its g, and one that joins it moves its v.
        """
        kind = np.repeat(range(4), list(map(len, self.conditions)))[condition]
        j, places = np.concatenate(self.conditions)[condition], self.places.copy()
        places[j] = (LOWER, UPPER, BASIC, BASIC)[kind]
        return replace(self, places=places), j, (1, -1, 1, -1)[kind]

    def near_point(self) -> Array:
        """v, in balls."""
        return self.rest + self.basis.solve(-self.program.gradient(_balls(self.rest)))[0]

    def point(self) -> Array:
        """v, exactly."""
        return self.rest + self.basis.solve(-self.program.gradient(self.rest), exact=True)[0]

    def direction(self, j: int, sign: int, *, exact: bool = False) -> Array:
        """The change in v when gⱼ, if j is basic, or else vⱼ, moves by `sign` and the rest hold."""
        step = zeros(len(self.places))
        step[j] = fmpq(sign)
        if self.places[j] == BASIC:
            return self.basis.solve(step, exact=exact)[0]
        return step + self.basis.solve(-(self.program @ step), exact=exact)[0]


def search(program: Program, x: Array, y: Array | None, adjust: Adjust = lambda v: v) -> Outcome:
    """The exact outcome, from a guess in floats. `adjust` may choose among the optima.

    It raises `OutOfWork` if the allowance, or the precision, runs out.
    """
    for bits in PRECISIONS:
        with precision(bits), suppress(ZeroDivisionError):  # a basis too ill-conditioned for these
            if outcome := _attempt(program, x, y, adjust, random.Random(bits)):
                return outcome
    raise OutOfWork


def guess(program: Program, x: Array, y: Array | None) -> tuple[ActiveSet, Array]:
    """The active set that floats suggest, with a non-singular basis, and v itself.

    Of an entry's distance to a bound and the push of g towards it, the optimum makes one zero: take
    it to be the relatively smaller. Without y there is no g, and only distance counts. Entries off
    their bounds that would make the basis singular rest where they are.
    """
    box, n = program.box, program.n
    v = program.start(x, np.zeros(len(program.c) - n) if y is None else y)
    g = np.zeros(len(v)) if y is None else approximately(program.gradient(_balls(v)))
    above = np.where(box.has_lower, approximately(v - box.lower), np.inf)
    below = np.where(box.has_upper, approximately(box.upper - v), np.inf)
    room, push = np.minimum(above, below), np.where(above <= below, g, -g)
    terms = np.abs(g) + np.abs(approximately(program.c))
    with np.errstate(all="ignore"):  # a wild guess may overflow, and is then only a poor one
        for part in slice(n), slice(n, None):
            room[part] /= np.abs(approximately(v[part])).max(initial=TINY)
            push[part] /= terms[part].max(initial=TINY)
    inside = np.flatnonzero(room > np.maximum(push, NEAR))
    basis = Basis(program, inside[np.argsort(-room[inside], kind="stable")]).independent()
    places = _on_basis(basis, v).places
    places[np.setdiff1d(inside, basis.entries)] = RESTING
    return ActiveSet(program, places, v), v


def _attempt(
    program: Program, x: Array, y: Array | None, adjust: Adjust, chance: random.Random
) -> Outcome | None:
    """One run at the current precision; `None` if that is too low."""
    active, start = guess(program, x, y)
    # Deep inside a face of optima, the path would take a pivot for each entry that rests.
    if count(active.places == RESTING) > count(active.places == BASIC):
        v = active.near_point()
        if not (active.slacks(v, program.gradient(v)) < 0).any():
            return _checked(active, adjust)
    active = _pruned(_on_basis(active.basis, start), start)
    p, seen = _perturbation(active, start, chance), set()
    while (key := active.places.tobytes()) not in seen:  # only too few bits can bring one back
        seen.add(key)
        spend(1, STEP + 20 * CALL * len(p))
        # Along this piece of the path, the optimum is v + τ·dv and its gradient g + τ·dg.
        v, dv = active.basis.solve(-program.gradient(_balls(active.rest)), -p)
        v += active.rest
        g = program.gradient(v)
        if not len(failing := np.flatnonzero((slacks := active.slacks(v, g)) < 0)):
            return _checked(active, adjust)
        dg = program @ dv + p
        tau, condition = max(_roots(slacks, active.rates(dv, dg), failing))
        released, j, sign = active.released(condition)
        d = active.direction(j, sign)
        h = program @ d
        if d[j] * h[j] > 0:  # this is dᵀMd, so the new basis is not singular
            active = released
            continue
        # The optimum at τ is not unique. Move along d until another condition is tight.
        rates = released.rates(d, h)
        if not len(blocking := np.flatnonzero(rates < 0)):
            return _no_optimum(program, active.direction(j, sign, exact=True))
        slacks = released.slacks(v + dv * tau, g + dg * tau)
        active = released.released(min(_roots(slacks, rates, blocking))[1])[0]
    return None


def _checked(active: ActiveSet, adjust: Adjust) -> Outcome | None:
    """The set's point, if it is exactly optimal."""
    v = adjust(active.point())
    value = value_if_kkt(active.program, v)
    return None if value is None else Outcome("optimal", v, value)


def _pruned(active: ActiveSet, start: Array) -> ActiveSet:
    """The set without the basic entries that it puts out of bounds, for as long as they are many.

    A solver that stopped early leaves most entries off their bounds. So large a basis makes every
    pivot dear, and it would shrink by only one at each.
    """
    program = active.program
    while True:
        v, entries = active.near_point(), active.basis.entries
        outside = (program.box.clip(v) != v)[entries]
        if outside.sum() <= STRAY * len(entries):
            return active
        active = _on_basis(Basis(program, entries[~outside]).independent(), start)


def _on_basis(basis: Basis, v: Array) -> ActiveSet:
    """The set with this basis, and every other entry on its bound nearest to v, or else at zero."""
    box = basis.program.box
    places = np.where(box.nearer_lower(v), LOWER, np.where(box.has_upper, UPPER, RESTING))
    places[basis.entries] = BASIC
    return ActiveSet(basis.program, places)


def _perturbation(active: ActiveSet, start: Array, chance: random.Random) -> Array:
    """A p that makes the set optimal, near the start, with a random slack in every condition."""
    box, places = active.program.box, active.places
    noise = vector(binary(1 + chance.random()) for _ in places)
    nearest = np.where(box.nearer_lower(start), box.lower, box.upper)
    v = np.where(places == BASIC, start + (start - nearest) * noise * binary(NUDGE), active.rest)
    g = _balls(active.program.gradient(_balls(v)))
    signs = np.select([places == LOWER, places == UPPER], [1, -1]).astype(object)
    return signs * noise * (vector(map(arb.abs_upper, g)) + NUDGE) - g


def _roots(values: Array, rates: Array, among: Array) -> list[tuple[arb, int]]:
    """Where each of some lines crosses zero, with its index."""
    return [((-arb(values[k]) / rates[k]).mid(), k) for k in among.tolist()]


def _no_optimum(program: Program, d: Array) -> Outcome | None:
    """What a direction that nothing blocks proves."""
    n, m = program.n, len(d) - program.n
    if is_contradiction(program, d[n:]):
        return Outcome("infeasible", np.append(zeros(n), d[n:]))
    if not is_ray(program, d[:n]):
        return None
    # A ray needs a feasible point to start from. With q = 0 there is no ray to find again.
    feasible = search(replace(program, c=np.append(zeros(n), program.c[n:])), np.zeros(n), None)
    if feasible.status == "infeasible":
        return feasible
    return Outcome("unbounded", np.append(d[:n], zeros(m)))


def _balls(values: Array) -> Array:
    return vector(map(arb, values))
