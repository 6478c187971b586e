"""One level of parallelism: our threads share out the work, each on single-threaded BLAS.

NumPy and SciPy each bring a BLAS whose idle threads spin, so left alone they would fight ours
and each other. Numba's own pool is unused: it survives neither a fork nor concurrent callers.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  # loads SciPy's BLAS, so that the controller finds it
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Shared:
    """The BLAS limit is process-wide, so the first caller in sets it and the last out lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.blas_threads: list[int] = []
        self.pool = ThreadPoolExecutor(os.cpu_count(), "svm_qp")


_shared = _Shared()
_this_thread = threading.local()


@cache
def _blas() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_blas(counts: Sequence[int]) -> None:
    for library, count in zip(_blas(), counts, strict=True):
        # From 3.8, threadpoolctl obeys only the first thread that asks. Ours take turns, and a
        # limit that one of them set but another could not lift would outlast the solve.
        getattr(library, "_real_set_num_threads", library.set_num_threads)(count)


def _after_fork() -> None:
    global _shared  # the parent's threads, and their hold on the limit, do not exist here
    if _shared.users:
        _set_blas(_shared.blas_threads)
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    # OpenBLAS stops its threads around a fork, and must not be resized meanwhile.
    os.register_at_fork(
        before=lambda: _shared.lock.acquire(),
        after_in_parent=lambda: _shared.lock.release(),
        after_in_child=_after_fork,
    )


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, and put the user's setting back afterwards."""
    shared = _shared
    with shared.lock:
        if not shared.users:
            shared.blas_threads = [library.num_threads for library in _blas()]
            _set_blas([1] * len(shared.blas_threads))
        shared.users += 1
    try:
        yield
    finally:
        with shared.lock:
            shared.users -= 1
            if not shared.users:
                _set_blas(shared.blas_threads)


def thread_count() -> int:
    """The threads we may use: the least of the CPU affinity and the user's BLAS limit."""
    if getattr(_this_thread, "sharing", None):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with serial_blas():
        return min([cores or 1, *_shared.blas_threads])


@contextmanager
def one_thread() -> Iterator[None]:
    """Start no threads from this one, because the caller is already one worker of several."""
    outer = getattr(_this_thread, "sharing", None)
    _this_thread.sharing = outer or threading.Event()
    try:
        yield
    finally:
        _this_thread.sharing = outer


def stop_if_abandoned() -> None:
    """End a long item of `parallel_map` early once another has failed or been interrupted."""
    abandoned = getattr(_this_thread, "sharing", None)
    if abandoned and abandoned.is_set():
        raise _AbandonedError


class _AbandonedError(BaseException):
    pass


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[function(item) for item in items]`, on all our threads. Nested calls run in series."""
    with serial_blas():
        helpers = min(thread_count(), len(items)) - 1 if len(items) > 1 else 0
        if not helpers:
            return [function(item) for item in items]
        results: list[Any] = [None] * len(items)
        queue, abandoned = iter(range(len(items))), threading.Event()

        def work() -> None:
            _this_thread.sharing = abandoned
            try:
                for at in queue:
                    stop_if_abandoned()
                    results[at] = function(items[at])
            except _AbandonedError:
                pass
            except BaseException:
                abandoned.set()
                raise
            finally:
                _this_thread.sharing = None

        futures = [_shared.pool.submit(work) for _ in range(helpers)]
        try:
            work()
            for future in futures:
                if not future.cancel():  # one that never started has nothing left to do
                    future.result()
        finally:
            abandoned.set()
        return results


def spans(total: int, step: int) -> list[slice]:
    """Cut `range(total)` into equal slices of at most `step`."""
    count = max(1, -(-total // max(1, step)))
    return [slice(total * i // count, total * (i + 1) // count) for i in range(count)]
