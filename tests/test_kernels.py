import numpy as np
import pytest
import scipy.sparse as sp
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels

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
