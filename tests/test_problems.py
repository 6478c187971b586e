"""Every file in problems/, and the reference values on scikit-learn's data."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import load_iris

import svm_qp as sq

FOLDER = Path(__file__).parents[1] / "problems"
FILES = sorted(FOLDER.glob("*.json"))
BACKENDS = ["auto", "cvxopt", "cvxpy"]


@pytest.mark.parametrize("backend", [*BACKENDS, "smo"])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_known_answer(path, backend):
    problem = sq.load_problem(path)
    expect = problem.expect
    for form in [problem, problem.dual()] if hasattr(problem, "dual") else [problem]:
        if expect["status"] == "not_separable":
            with pytest.raises(sq.NotSeparableError):
                form.solve(backend)
        elif expect["status"] == "nonconvex" and backend.startswith("cvx"):
            with pytest.raises(sq.NonConvexError, match="smo"):
                form.solve(backend)
        elif expect["status"] == "nonconvex":
            assert form.solve(backend).status == "stationary"
            assert np.linalg.eigvalsh(form.qp.matrices().P)[0] == approx(expect["min_eigenvalue"])
        else:
            assert_matches(form.solve(backend), expect)


def assert_matches(s, expect):
    assert s.status == "optimal"
    assert s.objective == approx(expect["objective"], rel=1e-6, abs=0)
    interval = expect.get("b_interval") or [expect["b"]] * 2
    assert s.b_interval == approx(interval, rel=1e-6, abs=1e-9)
    assert s.b == approx(np.mean(interval), rel=1e-6, abs=1e-9)
    if "w" in expect:
        assert np.linalg.norm(s.w - expect["w"]) <= 1e-6 * np.linalg.norm(expect["w"])
    if "alpha" in expect:
        assert s.alpha == approx(expect["alpha"])
        assert list(s.support) == list(np.flatnonzero(expect["alpha"]))


def test_w_survives_a_c_at_which_alpha_has_too_few_digits():
    """Past some C the answer stops changing, so a moderate C gives an independent one."""
    rng = np.random.default_rng(3)
    X = np.round(rng.normal(size=(12, 20)) * 64) * 16
    y = np.repeat([-1, 1], 6)
    X[-1] = X[:2].mean(axis=0)
    moderate, huge = (sq.SoftMarginPrimal(X, y, C=C).solve() for C in (2.0**-4, 2.0**33))
    assert huge.w == approx(moderate.w, rel=1e-6)


def test_the_readme_lists_every_problem():
    listed = (FOLDER / "README.md").read_text(encoding="utf-8")
    assert len(FILES) > 20
    assert [path.stem for path in FILES if f"`{path.stem}`" not in listed] == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not a valid problem file"),
        (json.dumps({"X": [[1]]}), '"X" and "y"'),
        (json.dumps({"X": [[1], [2]], "y": [0, 1], "c": 2}), "the key 'c'"),
        (json.dumps({"X": [[1], [2]], "y": [0, 1], "kernel": "rbf"}), "kernel must be an object"),
        (json.dumps({"X": [[1], [2]], "y": [0, 1], "kernel": {"name": "poly", "d": 2}}), "'d'"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, content, message):
    (tmp_path / "p.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        sq.load_problem(tmp_path / "p.json")


REFERENCES = {
    "soft": (lambda X, y: sq.SoftMarginPrimal(X, y), 26.525455, 0.044253, 40),
    "wolfe": (lambda X, y: sq.WolfeDual(X, y), 26.525455, 0.044253, 40),
    "hard": (lambda X, y: sq.HardMarginPrimal(X, y), 255157.878, -73.5872, 29),
    "hard dual": (lambda X, y: sq.WolfeDual(X, y, C=np.inf), 255157.878, -73.5872, 29),
    "rbf": (
        lambda X, y: sq.KernelDual(X, y, kernel=sq.RBF(gamma=1 / 30)),
        59.761345,
        -0.235367,
        119,
    ),
}


@pytest.mark.parametrize("polish", [True, False])
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", REFERENCES)
def test_breast_cancer(cancer, name, backend, polish):
    build, objective, b, support = REFERENCES[name]
    s = build(*cancer).solve(backend, polish=polish)
    assert s.objective == approx(objective, rel=3e-8)
    assert s.b == approx(b, rel=1e-5)
    assert len(s.support) == support
    assert polish or not s.stats.polished


@pytest.mark.parametrize("backend", BACKENDS)
def test_raw_breast_cancer_is_separable(raw_cancer, backend):
    s = sq.HardMarginPrimal(*raw_cancer).solve(backend)
    assert s.objective == approx(292126013.45, rel=1e-8)
    assert (s.predict(raw_cancer[0]) == raw_cancer[1]).all()


@pytest.mark.parametrize("backend", [*BACKENDS, "smo", "cvxpy:OSQP", "cvxpy:HIGHS", "cvxpy:SCS"])
@pytest.mark.parametrize("dual", [False, True])
def test_iris_has_a_witness_that_needs_no_solver(backend, dual):
    X, y = (part[50:] for part in load_iris(return_X_y=True))
    problem = sq.HardMarginPrimal(X, y)
    with pytest.raises(sq.NotSeparableError, match="finite C") as caught:
        (problem.dual() if dual else problem).solve(backend)
    weights = caught.value.witness.weights
    assert weights.min() == 0
    assert np.count_nonzero(weights) <= X.shape[1] + 2
    assert np.bincount(y, weights)[1:] == approx([1, 1], abs=1e-14)
    assert weights[y == 1] @ X[y == 1] == approx(weights[y == 2] @ X[y == 2], abs=1e-13)
    assert caught.value.witness.point == approx(weights[y == 1] @ X[y == 1])
