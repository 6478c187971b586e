"""Backends by name, and the rules by which `auto` chooses."""

import difflib
from collections.abc import Iterator
from typing import Any

from svm_qp.backends.cvxopt import Cvxopt
from svm_qp.backends.cvxpy import Cvxpy
from svm_qp.backends.native import Native
from svm_qp.backends.reduction import why_irreducible
from svm_qp.base.errors import UnsupportedError
from svm_qp.kernels import Features
from svm_qp.qp import QP
from svm_qp.qp.view import vectors_of

NAMED: dict[str, Any] = {
    backend.name: backend
    for backend in (Native("smo"), Native("newton"), Native("coordinate"), Cvxopt(), Cvxpy())
}
FEW_FEATURES = 1_000  # a Newton step factors a matrix of this order in about 10 ms
FEW_ROWS = 300


def names() -> list[str]:
    """The names that `backend=` takes, beside "cvxpy:SOLVER"."""
    return ["auto", *NAMED]


def name_of(backend: Any) -> str:
    """What to call a backend in tables and messages."""
    return backend if isinstance(backend, str) else getattr(backend, "name", type(backend).__name__)


def look_up(backend: Any) -> Any:
    """The backend object, or `None` for "auto"."""
    if not isinstance(backend, str):
        if isinstance(backend, type) or not callable(getattr(backend, "solve", None)):
            raise ValueError(
                f"backend must be a name or have a method solve(qp, run): {backend!r}."
            )
        return backend
    if backend.startswith("cvxpy:"):
        return Cvxpy(backend.removeprefix("cvxpy:").upper())
    if backend not in names():
        guess = "".join(
            f' Did you mean "{n}"?' for n in difflib.get_close_matches(backend, names(), 1)
        )
        raise ValueError(
            f'backend must be {", ".join(names())} or cvxpy:SOLVER, not "{backend}".{guess}'
        )
    return NAMED.get(backend)


def choose(backend: Any, qp: QP) -> Iterator[tuple[Any, str]]:
    """The backends to run in turn, each with its reason. One that is named is never replaced."""
    chosen = look_up(backend)
    if chosen is not None and not _refusal(chosen, qp):
        yield chosen, "asked for"
        return
    preferred = _preferences(qp)
    able = next((name for name in preferred if not _refusal(NAMED[name], qp)), None)
    if chosen is None and able:
        yield NAMED[able], preferred[able]
        # SMO finishes with Newton steps itself, so it is the one method that may still be untried.
        if able in ("newton", "coordinate") and not _refusal(NAMED["smo"], qp):
            yield NAMED["smo"], f"{able} stalled"
        return
    chosen = chosen or NAMED[next(iter(preferred))]
    advice = (
        f'Use backend="{able}" or "auto".' if able else "No built-in backend can; make it smaller."
    )
    raise UnsupportedError(
        f"{name_of(chosen)} cannot take this QP: {_refusal(chosen, qp)}. {advice}"
    )


def _refusal(backend: Any, qp: QP) -> str | None:
    return backend.refuses(qp) if hasattr(backend, "refuses") else None


def _preferences(qp: QP) -> dict[str, str]:
    """Backends in order of preference, each with its reason."""
    general = {"cvxpy": "a general QP"}
    if why_irreducible(qp):
        return general
    points = vectors_of(qp).points
    general = {"newton": "extra constraints rule out the first-order solvers"} | general
    if not isinstance(points, Features):
        return {"smo": "a box and sums over a kernel"} | general
    if points.width <= min(FEW_FEATURES, 2 * len(points)) or len(points) <= FEW_ROWS:
        return general | {"newton": "a linear problem with few features or few rows"}
    if points.sparse:
        return {"coordinate": "a linear problem on wide sparse data"} | general
    return {"smo": "a linear problem on wide dense data"} | general
