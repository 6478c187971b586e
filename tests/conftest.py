import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from sklearn.datasets import load_breast_cancer, make_moons
from sklearn.preprocessing import scale

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def raw_cancer():
    return load_breast_cancer(return_X_y=True)


@pytest.fixture(scope="session")
def cancer(raw_cancer):
    return scale(raw_cancer[0]), raw_cancer[1]


@pytest.fixture(scope="session")
def moons():
    return make_moons(80, noise=0.3, random_state=0)


@pytest.fixture(scope="session")
def overlap():
    """Sixty rows in three columns that no plane separates, labelled ±1."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3))
    return X, np.where(X @ [1, -1, 0.5] + rng.normal(size=60) > 0.3, 1, -1)
