import os
import pickle

import dask
import dask.array as da
import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster, get_worker
from pytest import approx
from sklearn.datasets import make_blobs

import svm_qp as sq
from svm_qp.cluster import refinement

# Dask leaves sockets and coroutines to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(autouse=True)
def in_this_process():
    with dask.config.set(scheduler="synchronous"):
        yield


def noisy(n=30_000, d=4, noise=1.0):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n, d))
    return X, np.where(X @ rng.normal(size=d) + noise * rng.normal(size=n) > 0.3, "yes", "no")


def awkward(kind):
    X, y = noisy()
    rng, options = np.random.default_rng(2), {}
    if kind == "sorted":
        order = np.lexsort((X[:, 0], y))
        X, y = X[order], y[order]
    elif kind == "far":
        X = X * [1e3, 1, 1e-3, 1] + 1e6
    elif kind == "ties":
        X = X.round()
    elif kind == "no signal":
        y = rng.choice(["no", "yes"], len(y), p=[0.8, 0.2])
    elif kind == "rare":
        y = np.where(np.arange(len(y)) % 5000 == 7, "yes", "no")
        options = {"class_weight": "balanced"}
    elif kind == "weights":
        options = {"sample_weight": rng.exponential(size=len(y)) * (np.arange(len(y)) > 9000)}
    elif kind == "tiny C":
        y = np.where(X[:, 0] > np.median(X[:, 0]), "yes", "no")
        options = {"C": 1e-7}
    elif kind == "large C":
        options = {"C": 1e4}
    elif kind == "feature map":
        options = {"feature_map": sq.Polynomial(degree=2).feature_map}
    return X, y, options


KINDS = ["plain", "sorted", "far", "ties", "no signal", "rare", "weights", "tiny C", "large C"]


@pytest.mark.parametrize("form", [sq.SoftMarginPrimal, sq.WolfeDual])
@pytest.mark.parametrize("kind", [*KINDS, "feature map"])
def test_the_answer_is_the_one_in_memory(kind, form):
    X, y, options = awkward(kind)
    local = form(X, y, **options)
    expected, s = local.solve(), form(da.from_array(X, (7000, 3)), y, **options).solve()
    assert s.kkt.ok and s.passes <= 15
    assert s.objective == approx(expected.objective, rel=1e-8)
    assert s.w == approx(expected.w, rel=1e-8, abs=1e-8 * np.abs(expected.w).max() + 1e-12)
    assert s.b == approx(expected.b, rel=1e-8)
    assert s.slack.compute() == approx(expected.slack, abs=1e-7)
    assert local.check(alpha=s.alpha.compute(), w=s.w, b=s.b).ok


def test_few_rows_travel_and_the_support_sets_are_whole():
    X, y = noisy(600_000)
    s, expected = (sq.WolfeDual(rows, y).solve() for rows in (da.from_array(X, 50_000), X))
    assert s.traffic < X.nbytes / 4
    for name in "support", "free_support", "bounded_support":
        assert np.array_equal(getattr(s, name).compute(), getattr(expected, name))


def test_a_group_that_hides_a_violation_fails_the_check(monkeypatch):
    about = refinement.Refinement._about
    blind = lambda *arguments: refinement.replace(about(*arguments), thinning=0.01)  # noqa: E731
    monkeypatch.setattr(refinement.Refinement, "_about", blind)
    monkeypatch.setattr(refinement, "MAX_PASSES", 1)
    with pytest.raises(sq.NotConvergedError, match="over all the rows") as caught:
        sq.SoftMarginPrimal(da.from_array(noisy()[0], 7000), noisy()[1]).solve()
    assert not caught.value.solution.kkt.complementary_slackness.ok


@pytest.mark.parametrize("backend", ["cvxopt", "cvxpy"])
def test_other_backends_sparse_chunks_and_the_dual(backend):
    X, y = noisy(3000)
    chunked = da.from_array(X, 1000).map_blocks(sp.csr_array, meta=sp.csr_array((0, 0)))
    s = sq.WolfeDual(chunked, y).primal().solve(backend)
    assert s.stats.backend == backend
    assert s.w == approx(sq.WolfeDual(X, y).solve().w, rel=1e-8)


def test_hard_margins_and_their_witness():
    X, y = noisy(noise=0)
    s = sq.HardMarginPrimal(da.from_array(X, 7000), y).dual().solve()
    assert s.w == approx(sq.HardMarginPrimal(X, y).solve().w, rel=1e-8)
    y[12_345] = "yes" if y[12_345] == "no" else "no"
    with pytest.raises(sq.NotSeparableError) as caught:
        sq.HardMarginPrimal(da.from_array(X, 7000), y).solve()
    weights = caught.value.witness.weights
    assert weights[y == "no"] @ X[y == "no"] == approx(weights[y == "yes"] @ X[y == "yes"])
    assert "12345" in repr(caught.value.witness)


@pytest.mark.parametrize("kernel", ["rbf", sq.Polynomial(degree=2, coef0=1)])
def test_a_kernel_dual(kernel):
    X, y = noisy(6000, noise=0.2)
    local = sq.KernelDual(X, y, kernel=kernel)
    s, expected = sq.KernelDual(da.from_array(X, 2000), y, kernel=kernel).solve(), local.solve()
    assert s.objective == approx(expected.objective, rel=1e-8)
    assert s.decision_values.compute() == approx(expected.decision_values, abs=1e-6)
    assert local.check(alpha=s.alpha.compute(), b=s.b).ok


def test_a_limit_gives_a_point_to_resume_from():
    X, y = noisy()
    problem = sq.SoftMarginPrimal(da.from_array(X, 7000), y)
    with pytest.raises(sq.NotConvergedError, match="max_iter=3") as caught:
        problem.solve(max_iter=3)
    assert caught.value.solution.status == "not_converged"
    assert problem.solve(warm_start=caught.value.solution).w == approx(problem.solve().w)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_estimator(kernel, classes, tmp_path):
    X, y = make_blobs(4000, 3, centers=classes, cluster_std=4, random_state=0)
    X, options = X + 100, {"kernel": kernel, "tol": 1e-9, "gamma": 0.02, "class_weight": {0: 2}}
    chunked = da.from_array(X, 1500)
    ours, expected = sq.SVC(**options).fit(chunked, da.from_array(y)), sq.SVC(**options).fit(X, y)
    assert ours.kkt_.ok
    ours.save(tmp_path / "model", format="libsvm")
    for model in ours, sq.load(tmp_path / "model"):
        f = model.decision_function(chunked).compute()
        assert f == approx(expected.decision_function(X), abs=1e-5)
    assert set(ours.support_) - {-1} <= set(expected.support_)


def test_prediction_is_lazy():
    X, y = noisy(300)
    read = []
    chunked = da.from_array(X, 100).map_blocks(lambda b: read.append(1) or b, meta=X[:0])
    models = [sq.KernelDual(X, y).solve(), sq.SVC().fit(X, y), sq.SVR().fit(X, X[:, 0])]
    models += [
        sq.OneClassSVM().fit(X),
        pickle.loads(pickle.dumps(sq.WolfeDual(da.asarray(X), y).solve())),
    ]
    lazy = [model.predict(chunked) for model in models]
    assert not read
    for model, answer in zip(models, lazy, strict=True):
        assert np.array_equal(answer.compute(), model.predict(X)) or "SVR" in str(model)
    assert lazy[2].compute() == approx(models[2].predict(X))


def test_bad_input_is_named_with_its_row_in_the_whole():
    X, y = noisy(300)
    X[250, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 250, column 1"):
        sq.WolfeDual(da.from_array(X, 100), y).solve()
    with pytest.raises(ValueError, match="X has 300 rows"):
        sq.WolfeDual(da.from_array(X, 100), y[1:])
    with pytest.raises(ValueError, match="only one class"):
        sq.WolfeDual(da.from_array(X, 100), np.ones(300))
    with pytest.raises(ValueError, match="over 1 GB"):
        sq.SVR().fit(da.zeros((10**8, 20)), da.zeros(10**8))


def die_once(block, mark):
    """Kill this worker on the tenth chunk that the cluster reads."""
    with mark.open("a") as file:
        file.write(".")
        if file.tell() >= 10 and not (mark.parent / "killed").exists():
            (mark.parent / "killed").write_text(get_worker().address)
            os._exit(1)
    return block


@pytest.mark.filterwarnings("ignore")
def test_on_a_real_cluster(tmp_path):
    X, y = noisy()
    blobs = make_blobs(300, 3, centers=4, cluster_std=4, random_state=0)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        dask.config.set(scheduler=None),
        LocalCluster(**options, dashboard_address=None, local_directory=tmp_path) as cluster,
        Client(cluster) as client,
    ):
        chunked = da.from_array(X, 5000)
        calm = sq.SoftMarginPrimal(chunked, y).solve()
        doomed = chunked.map_blocks(die_once, tmp_path / "reads", meta=X[:0])
        shaken = sq.SoftMarginPrimal(doomed, y).solve()
        assert (tmp_path / "killed").exists()
        assert np.array_equal(shaken.w, calm.w)
        assert calm.w == approx(sq.SoftMarginPrimal(X, y).solve().w, rel=1e-8)
        assert np.array_equal(calm.predict(chunked).compute(), calm.predict(X))

        client.wait_for_workers(2)
        done = lambda: client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)  # noqa: E731
        for model in sq.SVC(), sq.SVCCV(Cs=2, gammas=2, cv=2):
            expected, before = model.fit(*blobs).decision_function(blobs[0]), done()
            with joblib.parallel_config(backend="dask"):
                assert model.fit(*blobs).decision_function(blobs[0]) == approx(expected)
            assert done() > before


def test_a_failed_fit_on_a_dask_array_changes_nothing(moons):
    X, y = moons
    model = sq.SVC(kernel="linear").fit(X, y)
    before = model.predict(X)
    with pytest.raises(sq.NotSeparableError):
        model.set_params(C=np.inf).fit(da.from_array(X, 40), y + 5)
    assert (model.predict(X) == before).all()


def test_functions_are_tried_on_the_chunks_own_rows(moons):
    counts, y = (10 * moons[0]).astype(np.int64), moons[1]
    X = da.from_array(counts, 40)

    def kernel(A, B):
        assert A.dtype == B.dtype == np.int64
        return A @ B.T

    expected = sq.KernelDual(counts, y, kernel="linear").solve().objective
    assert sq.KernelDual(X, y, kernel=kernel).solve().objective == pytest.approx(expected)
    assert sq.SVC(kernel=kernel).fit(X, y).score(counts, y) > 0.7
    with pytest.raises(ValueError, match="other rows"):
        sq.SVC(kernel=lambda A, B: A @ B.T / B.var()).fit(X, y)
    with pytest.raises(ValueError, match="other rows"):
        sq.SoftMarginPrimal(X, y, feature_map=lambda X: X - X.mean(axis=0))
