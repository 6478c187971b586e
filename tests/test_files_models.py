import io
import json
import os
import shutil
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

import svm_qp as sq

FIXTURE = Path(__file__).parent / "fixtures" / "version1.model"
needs_libsvm = pytest.mark.skipif(not shutil.which("svm-train"), reason="needs LIBSVM's tools")
RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(80, 3)).round(3), RNG.normal(size=(40, 3)).round(3)
TARGET = X @ [1.0, -2.0, 0.5] + 0.5 * RNG.normal(size=80)
TWO, FOUR = (
    np.where(TARGET > 0, 7, -3),
    np.array([5, -1, 9, 2])[np.digitize(TARGET, [-1.5, 0, 1.5])],
)
CASES = [
    (sq.SVC, 0, TWO),
    (sq.SVC, 0, -TWO),
    (sq.SVC, 0, FOUR),
    (sq.NuSVC, 1, TWO),
    (sq.NuSVC, 1, FOUR),
    (sq.OneClassSVM, 2, TWO),
    (sq.SVR, 3, TARGET),
    (sq.NuSVR, 4, TARGET),
]


def scores(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf", sq.Polynomial(degree=2, coef0=1)])
@pytest.mark.parametrize(("kind", "_", "y"), CASES[1:])
def test_a_model_comes_back_whole(path, kind, _, y, kernel, form):
    model = kind(kernel=kernel).fit(form(X + 3 * (kind is sq.OneClassSVM)), y)
    model.save(path)
    loaded = sq.load(path)
    assert type(loaded) is kind
    assert loaded.get_params() == model.get_params()
    assert loaded.kkt_.findings == model.kkt_.findings
    assert (loaded.shape_fit_, loaded.kernel_) == (model.shape_fit_, model.kernel_)
    assert sp.issparse(loaded.support_vectors_) == sp.issparse(model.support_vectors_)
    assert_array_equal(loaded.n_iter_, model.n_iter_)
    assert_array_equal(scores(loaded, NEW), scores(model, NEW))


@pytest.mark.parametrize(
    "labels",
    [["NA", "é\n"], [False, True], np.int8([1, 2]), [1.0, 2.0], np.array(["a", "b"], object)],
)
def test_labels_names_and_parameters_are_kept(path, labels):
    labels, frame = np.asarray(labels), pd.DataFrame(X, columns=["a", "b", "c"])
    y = labels[(X[:, 0] > 0).astype(int)]
    model = sq.SVC(C=np.inf, class_weight={labels[0]: 2}).fit(frame, y)
    sq.save(model, path)
    loaded = sq.load(path)
    assert loaded.get_params() == model.get_params()
    assert loaded.classes_.dtype == labels.dtype
    assert list(loaded.feature_names_in_) == ["a", "b", "c"]
    assert_array_equal(loaded.class_weight_, [2, 1])
    assert_array_equal(loaded.predict(frame), y)


def test_a_search_keeps_its_scaling(path):
    search = sq.SVCCV(Cs=[1], gammas=[1], cv=2, scale=True).fit(100 * X, TWO)
    sq.save(search, path)
    assert_array_equal(scores(sq.load(path), 100 * NEW), scores(search, 100 * NEW))
    with pytest.raises(ValueError, match="scaling"):
        sq.save(search, path, format="libsvm")


def constrained(problem):
    return problem.subject_to(score=sq.ScoreConstraint(X[:2], [1.0, -1.0], lower=9.0))


@pytest.mark.parametrize(
    "problem",
    [
        sq.SoftMarginPrimal(X + 50, TWO, class_weight="balanced"),
        sq.KernelDual(X, TWO, C=np.inf),
        sq.NuSVCDual(X, TWO),
        sq.SVRPrimal(X, TARGET),
        sq.NuSVRDual(X, TARGET),
        sq.OneClassDual(X),
        constrained(sq.SoftMarginPrimal(X, TWO)),
    ],
    ids=lambda problem: type(problem).__name__,
)
def test_a_solution_is_saved_as_its_estimator(path, problem):
    solution = problem.solve()
    sq.save(solution, path)
    unit = solution.rho if isinstance(problem, sq.NuSVCDual) else 1
    assert_allclose(unit * scores(sq.load(path), NEW), solution.decision_function(NEW), atol=1e-9)


@pytest.mark.parametrize(
    ("make", "format", "message"),
    [
        (lambda: sq.SVC(kernel=lambda A, B: A @ B.T).fit(X, TWO), "svm_qp", "kernel function"),
        (lambda: sq.WolfeDual(X, TWO, feature_map=np.square).solve(), "svm_qp", "feature map"),
        (lambda: constrained(sq.KernelDual(X, TWO)).solve(), "svm_qp", "constraints"),
        (lambda: constrained(sq.WolfeDual(X, TWO)).solve(), "libsvm", "constraints"),
        (lambda: sq.SVC().fit(X, TWO.astype(str)), "libsvm", "the label '-3'"),
        (lambda: sq.SVC(break_ties=True).fit(X, FOUR), "libsvm", "break_ties"),
        (lambda: sq.SVC(kernel="linear", C=1e3).fit(X + 1e5, TWO), "libsvm", "not centred"),
        (lambda: sq.SVC().fit(X, TWO), "pickle", "format must be"),
        (sq.SVC, "svm_qp", "not fitted"),
    ],
)
def test_what_a_file_cannot_hold_is_refused(path, make, format, message):
    with pytest.raises(ValueError, match=message):
        sq.save(make(), path, format=format)
    assert not path.exists()


def test_a_version_1_file_still_loads():
    model = sq.load(FIXTURE)
    centres = pd.DataFrame({"x": [0.0, 40.0, 0.0], "y": [0.0, 0.0, 4.0]})
    assert list(model.predict(centres)) == ["origin", "east", "north"]
    assert model.kkt_.ok and model.scaling_ and model.C == 10


@pytest.mark.parametrize("format", ["svm_qp", "libsvm"])
def test_a_truncated_file_is_refused(path, format):
    sq.SVC().fit(X, FOUR).save(path, format=format)
    whole = path.read_bytes()
    for size in [*range(0, len(whole), 97), whole.rindex(b"\n", 0, -1) + 1, len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"truncated|not a model file"):
            sq.load(path)


def test_damaged_foreign_and_newer_files_are_refused(path):
    def archive(**arrays):
        np.savez(buffer := io.BytesIO(), **arrays)
        return buffer.getvalue()

    newer = json.dumps({"format": "svm_qp", "version": 2}).encode()
    for content, message in [
        (FIXTURE.read_bytes().replace(b"north", b"south"), "damaged"),
        (archive(X=X), "not a model file"),
        (archive(header=np.frombuffer(newer, np.uint8)), "version 2, which is newer"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            sq.load(path)


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    mode, model = path.stat().st_mode, sq.load(FIXTURE)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full)
        model.save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
    model.save(path.with_name("new"))
    assert path.with_name("new").stat().st_mode == mode


def svm_predict(model, rows=NEW, zero_based=False):
    data, out = model.with_name("new"), model.with_name("out")
    dump_svmlight_file(rows, np.zeros(len(rows)), str(data), zero_based=zero_based)
    subprocess.run(["svm-predict", "-q", data, model, out], check=True)
    return np.loadtxt(out)


@needs_libsvm
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize(("kind", "_", "y"), CASES)
def test_svm_predict_gives_our_predictions(path, kind, _, y, kernel):
    model = kind(kernel=kernel, coef0=1).fit(X + (kind is sq.OneClassSVM), y)
    model.save(path, format="libsvm")
    assert_allclose(svm_predict(path), model.predict(NEW), atol=1e-5)
    assert_allclose(scores(sq.load(path), NEW), scores(model, NEW), atol=1e-6)


@needs_libsvm
@pytest.mark.parametrize(("kind", "number", "y"), CASES)
def test_a_model_from_svm_train_predicts_and_is_audited(path, kind, number, y):
    # A repeated row, and a last column that the model file cannot know of.
    rows, y = np.pad(np.vstack([X, X[:5]]), ((0, 0), (0, 1))), np.append(y, y[:5])
    dump_svmlight_file(rows, y, data := str(path.with_name("data")), zero_based=False)
    options = f"-q -s {number} -c 3 -n 0.3 -p 0.2 -g 0.4 -e 1e-6".split()
    subprocess.run(["svm-train", *options, data, path], check=True)
    model = sq.load(path)
    assert type(model) is kind
    assert_allclose(model.predict(NEW), svm_predict(path), atol=1e-5)
    given = {"C": 3, "nu": 0.3, "epsilon": 0.2}
    given = {name: value for name, value in given.items() if name in model.get_params()}
    assert sq.audit(path, rows, y, **given).kkt.ok
    assert not sq.audit(path, rows, y).kkt.ok


GRID = np.array([*product(range(-3, 4), repeat=2), (25, 0), (0, -40), (900, 900)]) / 2
KERNEL_LINES = [
    "linear",
    "polynomial\ndegree 3\ngamma 0.1\ncoef0 0",
    "rbf\ngamma 0.7",
    "sigmoid\ngamma 0.3\ncoef0 0",
]


def full_of_ties(kernel, labels, seed):
    """A model file whose few, repeated numbers put many rows of `GRID` on a boundary."""
    rng, k = np.random.default_rng(seed), len(labels) or 2
    lines = [f"svm_type {'c_svc' if labels else 'one_class'}", f"kernel_type {kernel}"]
    lines += [f"nr_class {k}", f"total_sv {2 * k}", "rho" + " 0" * (k * (k - 1) // 2)]
    lines += [f"label {' '.join(map(str, labels))}", "nr_sv" + " 2" * k] * bool(labels) + ["SV"]
    for _ in range(k):
        (a, b), coefficients = rng.choice([0.1, 0.3, -1.0], 2), rng.choice([0.1, -0.7], k - 1)
        lines += [" ".join([*map(str, s * coefficients), f"1:{s * a} 2:{s * b}"]) for s in (1, -1)]
    return "\n".join([*lines, ""])


@needs_libsvm
@pytest.mark.parametrize("kernel", KERNEL_LINES, ids=lambda lines: lines.split()[0])
@pytest.mark.parametrize("labels", [(), (1, -1), (-1, 1), (3, 1, 2), (2, 9, -4, 5)], ids=str)
def test_ties_fall_as_in_svm_predict_also_after_saving_again(path, kernel, labels):
    for seed in range(4):
        path.write_text(full_of_ties(kernel, labels, seed))
        expected = svm_predict(path, GRID)
        for format in "svm_qp", "libsvm", "svm_qp":
            model = sq.load(path, n_features=2)
            assert_array_equal(model.predict(GRID), expected)
            assert_array_equal(model.predict(sp.csr_array(GRID)), expected)
            model.save(path, format=format)
        sq.load(path).save(path, format="libsvm")
        assert_array_equal(svm_predict(path, GRID), expected)


def test_a_refit_forgets_libsvms_rules(path):
    path.write_text(full_of_ties("linear", (1, -1), 0).replace(" 1:", " 0:"))
    sq.load(path).fit(X, FOUR).save(path, format="libsvm")
    sq.SVC(kernel="linear").fit(X, FOUR).save(fresh := path.with_name("fresh"), format="libsvm")
    assert path.read_text() == fresh.read_text()


@needs_libsvm
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_our_boundary_rows_keep_their_class_in_svm_predict(path, kernel):
    rows = X + 3
    model = sq.OneClassSVM(kernel=kernel, nu=0.2, tol=1e-12).fit(rows)
    model.save(path, format="libsvm")
    assert (model.decision_function(rows) == 0).any()
    assert_array_equal(svm_predict(path, rows), model.predict(rows))
    for labels in [0, 1], [1, 0]:
        model = sq.SVC(kernel=kernel).fit([[-1.0], [1.0]], labels)
        model.save(path, format="libsvm")
        assert svm_predict(path, np.zeros((1, 1))) == model.predict([[0.0]])


@needs_libsvm
def test_a_zero_based_model_whose_support_vectors_lack_index_0(path):
    rows, y = np.array([[0, 1.0, 0], [0, -1, 0.5], [2, 9, 1], [3, -9, 0]]), [1, -1, 1, -1]
    dump_svmlight_file(rows, y, data := str(path.with_name("data")))
    subprocess.run(["svm-train", "-q", "-t", "0", data, path], check=True)
    assert " 0:" not in path.read_text()
    assert sq.audit(path, rows, y).kkt.ok
    model, expected = sq.load(path, zero_based=True), svm_predict(path, NEW, zero_based=True)
    assert_array_equal(model.predict(NEW), expected)
    model.save(path, format="libsvm")
    assert_array_equal(sq.load(path).predict(NEW), expected)
    assert_array_equal(svm_predict(path, NEW, zero_based=True), expected)


@pytest.mark.parametrize(
    ("gamma", "rho", "coefficient", "cause"),
    [(0, 0, 1, "gamma is 0"), (1, "-nan", 1, "NaN"), (1, 0, "inf", "NaN or infinity")],
)
def test_a_degenerate_libsvm_model_is_refused(gamma, rho, coefficient, cause, tmp_path):
    (tmp_path / "model").write_text(
        f"svm_type nu_svc\nkernel_type rbf\ngamma {gamma}\nnr_class 2\ntotal_sv 2\nrho {rho}\n"
        f"label 0 1\nnr_sv 1 1\nSV\n{coefficient} 0:2\n-1 0:1\n"
    )
    with pytest.raises(ValueError, match=f"cannot be read: .*{cause}"):
        sq.load(tmp_path / "model")
