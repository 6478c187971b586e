"""Sharing independent fits out, over our own threads or through joblib."""

from collections.abc import Callable, Sequence
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs

from svm_qp.base.threads import one_thread, parallel_map, thread_count


def spread(
    function: Callable[..., Any],
    jobs: Sequence[tuple[Any, ...]],
    n_jobs: int | None = None,
    *,
    small: bool = False,
) -> list[Any]:
    """`[function(*job) for job in jobs]`. It follows any `joblib.parallel_config`."""
    if len(jobs) > 1 and effective_n_jobs(n_jobs) > 1:
        calls = (delayed(_alone)(function, *job) for job in jobs)
        return list(Parallel(n_jobs, prefer="threads")(calls))
    # A few large problems keep the threads busier by sharing out their kernel products, and
    # `small` ones would only queue for the GIL.
    if n_jobs is None and not small and len(jobs) > 1 and len(jobs) >= 3 * thread_count():
        return parallel_map(lambda job: function(*job), jobs)
    return [function(*job) for job in jobs]


def _alone(function: Callable[..., Any], *arguments: Any) -> Any:
    with one_thread():
        return function(*arguments)
