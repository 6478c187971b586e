"""Limits, interruption, progress, threads and forks."""

import _thread
import io
import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_info, threadpool_limits

import svm_qp as sq
from svm_qp.base.threads import parallel_map, serial_blas, thread_count


def large():
    return sq.KernelDual(*make_classification(3000, 10, flip_y=0.2, random_state=0), C=10)


def objective_of_large(_=None):
    return large().solve(tol=1e-3).objective


@pytest.mark.parametrize("backend", ["smo", "newton", "coordinate", "cvxopt", "cvxpy"])
def test_max_iter_ends_with_a_point_to_resume_from(cancer, backend):
    problem = sq.WolfeDual(*cancer)
    with pytest.raises(sq.NotConvergedError, match="max_iter=3") as caught:
        problem.solve(backend, max_iter=3)
    best = caught.value.solution
    assert best.stats.iterations <= 3
    assert best.status == "not_converged"
    assert problem.solve(warm_start=best).objective == approx(26.525455)


def test_resuming_keeps_the_work_done():
    problem = large()
    cold = problem.solve(tol=1e-3)
    with pytest.raises(sq.NotConvergedError) as caught:
        problem.solve(tol=1e-3, max_iter=int(0.8 * cold.stats.iterations))
    resumed = problem.solve(tol=1e-3, warm_start=caught.value.solution)
    assert resumed.stats.iterations < 0.6 * cold.stats.iterations


@pytest.mark.parametrize("backend", ["auto", "cvxopt", "cvxpy"])
def test_time_limit(cancer, backend):
    with pytest.raises(sq.NotConvergedError, match="time_limit"):
        sq.KernelDual(*cancer).solve(backend, time_limit=1e-9)


def test_a_dual_that_runs_away_stops(moons):
    with pytest.raises(sq.NotConvergedError):
        sq.KernelDual(*moons, kernel=sq.Sigmoid(gamma=1, coef0=1), C=np.inf).solve()


def test_ctrl_c_gets_through_and_leaves_no_trace():
    before, calls = threadpool_info(), []

    def interrupt(progress):
        calls.append(progress)
        _thread.interrupt_main()

    with pytest.raises(KeyboardInterrupt):
        large().solve(progress=interrupt)
    assert len(calls) == 1
    assert threadpool_info()[: len(before)] == before or sorted(map(str, before)) == sorted(
        map(str, threadpool_info())
    )


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_only_to_a_watcher(monkeypatch, moons, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr("svm_qp.base.budget.QUIET_SECONDS", 0)
    sq.KernelDual(*moons).solve()
    assert ("iterations" in stream.getvalue()) == terminal


def test_solves_repeat_exactly_on_any_number_of_threads():
    expected = objective_of_large()
    with threadpool_limits(1):
        assert thread_count() == 1
        assert objective_of_large() == expected
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(objective_of_large, range(3))) == [expected] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe on Linux only")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_can_solve():
    expected = objective_of_large()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(objective_of_large).get(120) == expected


def test_a_failure_in_one_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda item: 1 / (item - 7), range(100))


def test_loops_compile_where_no_cache_can_be_written():
    from svm_qp.base.jit import compiled

    scope = {}
    exec("def double(x): return 2 * x", scope)  # it has no file, so Numba has nowhere to cache it
    assert compiled()(scope["double"])(4) == 8


def test_the_blas_limit_is_set_and_lifted_by_different_threads():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2), ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        before, hold = counts(), serial_blas()
        first.submit(hold.__enter__).result()
        assert counts() == {1}
        second.submit(hold.__exit__, None, None, None).result()
        assert counts() == before
