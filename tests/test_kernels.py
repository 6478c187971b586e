import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_classification
from sklearn.kernel_approximation import RBFSampler
from sklearn.metrics.pairwise import PAIRWISE_KERNEL_FUNCTIONS, pairwise_kernels, rbf_kernel
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import svm_qp as sq

PARAMETERS = {"gamma": 0.3, "degree": 3, "coef0": 0.5}
NAMES = [name for name in sq.Kernel.named if name != "precomputed"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("width", "density"), [(5, 1.0), (60, 0.1), (3000, 0.003)])
@pytest.mark.parametrize("left", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("right", [np.asarray, sp.csc_matrix])
def test_values_match_scikit_learn(name, width, density, left, right):
    A, B = (sp.random(n, width, density, random_state=n).toarray() for n in (30, 45))
    expected = pairwise_kernels(A, B, name, filter_params=True, **PARAMETERS)
    assert np.allclose(
        sq.Kernel.from_name(name, **PARAMETERS)(left(A), right(B)), expected, 1e-13, 1e-14
    )


def test_the_compiled_exp_is_accurate_over_its_whole_range():
    x = np.sqrt(np.linspace(0, 100, 20_001))[:, None]
    values = sq.RBF(gamma=1)(x, [[0.0]])
    assert (np.abs(values / np.exp(-(x**2)) - 1) <= 3e-16 * (2 + x**2)).all()
    assert sq.RBF(gamma=1)([[1e3]], [[0.0]]) < 1e-100


def test_sigma_and_gamma():
    assert sq.RBF(sigma=1)([[0.0]], [[1.0]]) == approx(0.607, abs=1e-3)
    assert sq.RBF(sigma=2) == sq.RBF(gamma=1 / 8)
    assert sq.RBF(gamma=1 / 8).sigma == 2
    with pytest.raises(ValueError, match="exactly one"):
        sq.RBF(gamma=1, sigma=1)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_gaussian_keeps_its_digits_in_clusters_far_apart(storage):
    rng = np.random.default_rng(0)
    X = np.zeros((90, 20))
    X[:, :2] = rng.normal(size=(90, 2)) + rng.choice([-1e8, 0, 1e8], size=(90, 1))
    expected = np.exp(-0.7 * cdist(X, X, "sqeuclidean"))
    assert np.abs(sq.RBF(gamma=0.7)(storage(X)) - expected).max() < 1e-7 * np.finfo(float).eps * 1e9


@pytest.mark.parametrize(("degree", "coef0"), [(0, 1), (1, 0), (2, 0), (3, 2.5)])
def test_the_feature_map_gives_the_kernel(degree, coef0, overlap):
    kernel, X = sq.Polynomial(degree=degree, gamma=0.4, coef0=coef0), overlap[0]
    features = kernel.feature_map(X)
    assert np.allclose(features @ features.T, (0.4 * X @ X.T + coef0) ** degree)


def test_a_huge_or_impossible_feature_map_is_refused():
    with pytest.raises(ValueError, match="Use KernelDual"):
        sq.Polynomial(degree=6).feature_map(np.ones((10, 500)))
    with pytest.raises(ValueError, match="negative"):
        sq.Polynomial(coef0=-1).feature_map([[1.0]])


@pytest.mark.parametrize("share", [0.05, 0.9])
def test_tiled_products_equal_the_whole_matrix(share):
    rng = np.random.default_rng(0)
    X, beta = rng.normal(size=(2600, 12)), rng.normal(size=2600) * (rng.random(2600) < share)
    K, points = np.exp(-0.1 * cdist(X, X, "sqeuclidean")), sq.RBF(gamma=0.1).embed(X)
    rows = np.flatnonzero(rng.random(2600) < 0.9)
    assert np.allclose(points.gram(), K, 0, 1e-14)
    assert np.allclose(points.self_apply(beta), K @ beta, 0, 1e-12)
    assert np.allclose(points.self_apply(beta, rows), K[rows] @ beta, 0, 1e-12)
    assert np.allclose(points.single().self_apply(beta), K @ beta, 0, 1e-4)


def test_copies_are_found_and_near_copies_are_not():
    X = np.array([[1e20, 1], [1e20, 2], [0, 0], [1e20, 1], [0, 0]])
    assert list(sq.Linear().embed(X).first_copy) == [0, 1, 2, 0, 2]


def gaussian(A, B, gamma=0.2):
    return np.exp(-gamma * cdist(A, B, "sqeuclidean"))


def expanded_in_float32(A, B):
    A, B = A.astype(np.float32), B.astype(np.float32)
    return np.maximum((A * A).sum(axis=1)[:, None] + (B * B).sum(axis=1) - 2 * A @ B.T, 0)


def rows(n):
    return np.random.default_rng(0).normal(size=(n, 4)), np.arange(n) % 2


NO_KERNELS = {
    "variance of A": lambda A, B: gaussian(A, B, 1 / A.var()),
    "variance of B": lambda A, B: gaussian(A, B, 1 / B.var()),
    "median": lambda A, B: gaussian(A, B, 1 / (1 + np.median(cdist(A, B)))),
    "standardised": lambda A, B: ((A - A.mean(0)) / A.std(0)) @ ((B - B.mean(0)) / B.std(0)).T,
    "largest": lambda A, B: (A / abs(A).max()) @ (B / abs(B).max()).T,
    "size": lambda A, B: A @ B.T / len(B),
    "position": lambda A, B: A @ B.T + 0.1 * np.eye(len(A), len(B)),
    "sorted": lambda A, B: np.sort(A, axis=0) @ np.sort(B, axis=0).T,
    "float32": lambda A, B: gaussian(A, B, 1 / B.var()).astype(np.float32),
}


@pytest.mark.parametrize("n", [2, 40, 3000])
@pytest.mark.parametrize("name", NO_KERNELS)
def test_a_function_of_the_other_rows_is_refused(name, n):
    for pose in sq.KernelDual, lambda X, y, kernel: sq.SVR(kernel=kernel).fit(X, y):
        with pytest.raises(ValueError, match=r"kernel.*other rows"):
            pose(*rows(n), kernel=NO_KERNELS[name])


@pytest.mark.parametrize("noise", [1e-2, 1e-9])
def test_a_random_function_is_refused(noise):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="kernel is random"):
        sq.KernelDual(*rows(50), kernel=lambda A, B: gaussian(A, B) * rng.normal(1, noise))


def test_a_function_that_changes_on_large_blocks_is_refused_when_it_meets_one():
    def kernel(A, B):
        return gaussian(A, B, 0.2 if max(len(A), len(B)) < 100 else 0.3)

    with pytest.raises(ValueError, match="other rows"):
        sq.SVC(kernel=kernel).fit(*rows(500))
    model = sq.SVC(kernel=kernel).fit(*rows(50))
    for _ in range(2):
        with pytest.raises(ValueError, match="other rows"):
            model.predict(rows(500)[0])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "kernel",
    [
        *(
            PAIRWISE_KERNEL_FUNCTIONS[name]
            for name in ("chi2", "cosine", "laplacian", "poly", "rbf")
        ),
        lambda A, B: A.astype(np.float32) @ B.astype(np.float32).T,
        lambda A, B: np.exp(-expanded_in_float32(A, B).astype(float)),
        lambda A, B: np.exp(-np.sqrt(expanded_in_float32(A, B)) / 4),
        lambda A, B: -cdist(A, B),
    ],
)
def test_rounding_is_not_held_against_a_function(kernel, dtype):
    X, y = load_iris(return_X_y=True)
    assert sq.SVC(kernel=kernel).fit(X.astype(dtype), y).score(X, y) > 0.9


@pytest.mark.parametrize("n", [3, 2000])
@pytest.mark.parametrize(
    "feature_map",
    [
        StandardScaler().fit_transform,
        lambda X: X - X.mean(axis=0),
        lambda X: np.column_stack([1e9 * X[:, 0], X[:, 1] / X[:, 1].max()]),
        lambda X: X.clip(*np.quantile(X, [0.05, 0.95])),
        lambda X: sp.csr_array(X / len(X)),
        rbf_kernel,
        lambda X: RBFSampler().fit_transform(X),
    ],
)
def test_a_feature_map_of_the_other_rows_is_refused(feature_map, n):
    with pytest.raises(ValueError, match=r"feature_map.*other rows"):
        sq.SoftMarginPrimal(*rows(n), feature_map=feature_map)


def test_a_feature_map_that_was_fitted_beforehand_is_taken():
    X, y = rows(200)
    single = np.random.default_rng(0).normal(size=(4, 50)).astype(np.float32)
    for feature_map in (
        RBFSampler(random_state=0).fit(X).transform,
        lambda X: PolynomialFeatures(2).fit_transform(sp.csr_array(X)),
        lambda X: np.cos(X.astype(np.float32) @ single),
    ):
        assert sq.SoftMarginPrimal(X, y, feature_map=feature_map).solve().kkt.ok


COUNTS, KINDS = make_classification(
    90, 4, n_informative=3, n_redundant=0, n_classes=3, random_state=0
)
COUNTS = np.abs(3 * COUNTS).round().astype(np.int64)
CONTAINERS = {
    "integers": COUNTS,
    "csr_matrix": sp.csr_matrix(COUNTS),
    "csc_array": sp.csc_array(COUNTS / 2),
    "numbered frame": pd.DataFrame(COUNTS),
    "frame": pd.DataFrame(COUNTS, np.arange(90)[::-1], list("abcd")).astype(
        {"a": float, "b": "Int16", "c": bool, "d": "category"}
    ),
}


def described(X):
    return type(X), X.dtypes.to_dict() if hasattr(X, "iloc") else X.dtype


class Scribbling:
    """A kernel that insists on blocks like X, and overwrites them."""

    def __init__(self, X):
        self.expected = described(X)

    def __call__(self, A, B):
        assert described(A) == described(B) == self.expected
        K = gaussian(as_floats(A), as_floats(B))
        for block in A, B:
            if hasattr(block, "iloc"):
                block.iloc[:, 0] = 0
            else:
                (block.data if sp.issparse(block) else block)[:] = 0
        return K


def as_floats(X):
    return np.array(X.toarray() if sp.issparse(X) else X, float)


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_function_gets_its_own_copy_in_the_users_container(name):
    X = CONTAINERS[name]
    kernel, plain, named = Scribbling(X), as_floats(X), sq.RBF(gamma=0.2)
    model = pickle.loads(pickle.dumps(sq.SVC(kernel=kernel, tol=1e-8).fit(X, KINDS)))
    expected = sq.SVC(kernel=named, tol=1e-8).fit(plain, KINDS).decision_function(plain)
    assert model.decision_function(X) == approx(expected, abs=1e-6)
    assert sq.audit(model, X, KINDS).kkt.ok
    ours, theirs = (sq.SVCCV(Cs=2, cv=2, kernel=k).fit(X, KINDS) for k in (kernel, named))
    assert ours.best_score_ == approx(theirs.best_score_)

    known = sq.ScoreConstraint(plain[:1], [1], lower=2)
    ours, theirs = (
        sq.KernelDual(X, KINDS > 0, kernel=k).subject_to(known=known).solve()
        for k in (kernel, named)
    )
    assert ours.decision_function(plain) == approx(theirs.decision_function(plain), abs=1e-6)
    assert (as_floats(X) == plain).all()


@pytest.mark.parametrize("name", ["integers", "frame"])
def test_new_rows_are_not_rounded_to_the_training_dtypes(name):
    X, new = CONTAINERS[name], COUNTS - 2.5
    ours, theirs = (
        sq.KernelDual(X, KINDS > 0, kernel=kernel).solve()
        for kernel in (lambda A, B: gaussian(as_floats(A), as_floats(B)), sq.RBF(gamma=0.2))
    )
    assert ours.decision_function(new) == approx(theirs.decision_function(new), abs=1e-6)


def test_a_kernel_matches_frames_by_name():
    A = pd.DataFrame(rows(5)[0], columns=list("abcd"))
    assert sq.Linear()(A[list("dbca")], A) == approx(sq.Linear()(A))
    for wrong, message in [
        (A[list("abc")], "no column 'd'"),
        (A.assign(e=1), "unknown column 'e'"),
        (A[list("abcdd")], "repeated"),
    ]:
        with pytest.raises(ValueError, match=message):
            sq.Linear()(wrong, A)


@pytest.mark.parametrize("name", ["rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("gamma", [1e-300, 1.0, 1e40, 1e290, 1e300, 1.7e308])
@pytest.mark.parametrize("size", [1e-140, 1.0, 1e5, 1e140])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_extreme_values_are_right_or_name_gamma(name, gamma, size, storage):
    X = np.pad(rows(12)[0], ((0, 1), (0, 20)))
    for A, B in (size * X, X), (X, size * X), (size * X, size * X):
        with np.errstate(all="ignore"):
            expected = {
                "rbf": gaussian(A, B, gamma),
                "poly": (gamma * (A @ B.T)) ** 3,
                "sigmoid": np.tanh(gamma * (A @ B.T)),
            }[name]
        try:
            values = sq.Kernel.from_name(name, gamma=gamma)(storage(A), storage(B))
        except ValueError as error:
            assert "gamma" in str(error) and max(gamma, size) > 1e30
        else:
            assert np.isfinite(values).all() and values == approx(expected, 1e-9, 1e-12)


@pytest.mark.parametrize(
    "kernel", [sq.RBF(gamma=1e30), sq.Polynomial(degree=3), sq.Polynomial(degree=30, gamma=0.1)]
)
def test_overflow_on_new_rows_names_gamma(kernel, moons):
    for model in sq.SVC(kernel=kernel).fit(*moons), sq.KernelDual(*moons, kernel=kernel).solve():
        with pytest.raises(ValueError, match=r"overflows.*gamma"):
            model.predict(1e140 * moons[0])
