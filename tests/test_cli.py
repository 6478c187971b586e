import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import svm_qp as sq
from svm_qp.cli import fitting, main

RNG = np.random.default_rng(2)
X = (RNG.normal(size=(60, 2)) + 3).round(3)
TARGET = (X @ [1.0, -1.0] + 0.5 * RNG.normal(size=60)).round(4)
TWO = np.where(TARGET > 0, 1, -1)
THREE = np.array(["NA", "[red]", "007"])[np.digitize(TARGET, [-0.6, 0.6])]
FRAME = pd.DataFrame(X, columns=["a", "b"])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line among a few data files, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    dump_svmlight_file(X, TWO, "two", zero_based=False)
    dump_svmlight_file(X, TARGET, "real", zero_based=False)
    FRAME.assign(kind=THREE)[["kind", "a", "b"]].to_csv("three.csv", index=False)
    Path("line.json").write_text('{"X": [[0], [2], [5]], "y": [-1, 1, 1], "C": null}')

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        record = json.loads(out, parse_constant=pytest.fail) if "--json" in line else None
        return SimpleNamespace(out=out, err=err, json=record)

    return run


@pytest.mark.parametrize(
    ("options", "reference"),
    [
        ("two", svm.SVC(kernel="linear")),
        ("two --formulation wolfe-dual -C 3 --backend cvxopt", svm.SVC(kernel="linear", C=3)),
        ("two --kernel rbf --gamma auto", svm.SVC(gamma="auto")),
        (
            "two --formulation soft-primal --kernel poly --degree 2 --coef0 1",
            svm.SVC(kernel="poly", degree=2, coef0=1),
        ),
        ("two --nu 0.4 --kernel rbf", svm.NuSVC(nu=0.4)),
        ("two --formulation one-class --kernel rbf --gamma 2", svm.OneClassSVM(gamma=2)),
        ("real --kernel rbf", svm.SVR()),
        ("real --formulation svr-primal --epsilon 0.3", svm.SVR(kernel="linear", epsilon=0.3)),
        ("real --formulation nu-svr --kernel rbf", svm.NuSVR()),
    ],
)
def test_each_formulation_matches_scikit_learn_and_verifies(run, options, reference):
    data = options.split()[0]
    record = run(f"solve {options} --out model --json").json
    assert (record["status"], record["verified"]) == ("optimal", True)
    reference.set_params(tol=1e-9).fit(X, TWO if data == "two" else TARGET)
    assert record["support"] == len(reference.support_)
    method = "decision_function" if data == "two" else "predict"
    assert_allclose(getattr(sq.load("model"), method)(X), getattr(reference, method)(X), atol=1e-3)
    assert run(f"verify model {data} --json").json["verified"]


def test_several_classes_with_scaling_and_columns_by_name(run):
    assert len(run("solve three.csv --label KIND --scale --out model --json").json["pairs"]) == 3
    reference = make_pipeline(MinMaxScaler((-1, 1)), svm.SVC(kernel="linear", tol=1e-9))
    expected = reference.fit(X, THREE).predict(X)
    result = run("predict model three.csv")
    assert result.out.split() == list(expected)
    assert f"({(expected == THREE).sum()}/60)" in result.err
    FRAME.assign(note="x")[["b", "note", "a"]].to_csv("new.csv", sep=";", decimal=",")
    assert vars(run("predict model new.csv")) == {"out": result.out, "err": "", "json": None}
    assert "verified" in run("verify model three.csv").out
    assert "'[red]'" in run("solve three.csv --label kind").out


def test_the_default_label_and_doubtful_classes_are_named(run):
    Path("typed.csv").write_text("a,kind\n1,no\n2,yes\n3,Yes\n")
    notes = run("solve typed.csv").err
    assert "last column, 'kind'" in notes
    assert "'Yes' and 'yes' differ only in case" in notes


def test_the_truth_may_be_in_another_case(run):
    Path("train.csv").write_text("a,kind\n0,No\n4,Yes\n")
    Path("test.csv").write_text("A,KIND\n0,NO\n4,yes\n")
    run("solve train.csv --out model")
    assert run("predict model test.csv --json").json["accuracy"] == 1


def test_a_problem_file_gives_defaults(run):
    record = run("solve line.json --json").json
    assert (record["formulation"], "pairs" in record) == ("hard-primal", False)
    assert [record["objective"], record["b"]] == pytest.approx([0.5, -1])
    assert run("solve line.json -C 0.25 --json").json["objective"] == pytest.approx(0.375)


def test_a_regression_reports_its_error(run):
    run("solve real --out model")
    record = run("predict model real --json").json
    assert record["rmse"] == pytest.approx(np.sqrt(np.mean((record["predictions"] - TARGET) ** 2)))


def test_extra_features_count_in_a_distance(run):
    run("solve real --kernel rbf --gamma 0.5 --out model")
    reference = svm.SVR(gamma=0.5, tol=1e-9).fit(np.pad(X, ((0, 0), (0, 1))), TARGET)
    for line, row in ("0 1:3 2:2 3:1", [3, 2, 1]), ("0 1:3", [3, 0, 0]):
        Path("new").write_text(line)
        assert float(run("predict model new").out) == pytest.approx(
            reference.predict([row])[0], 1e-4
        )


def test_a_model_from_a_table_takes_no_extra_features(run):
    run("solve three.csv --label kind --out model")
    Path("new").write_text("0 1:3 2:2 3:1")
    assert "3 features" in run("predict model new", 2).err


def test_verify_fails_a_model_that_is_not_optimal(run):
    run("solve two --kernel rbf --out model")
    assert "FAILS" in run("verify model two -C 2", 1).out


@pytest.mark.skipif(not shutil.which("svm-train"), reason="needs LIBSVM's tools")
def test_with_libsvm_tools(run):
    subprocess.run(["svm-train", "-q", "-c", "4", "-e", "1e-6", "two", "theirs"], check=True)
    assert "does not record -C" in run("verify theirs two", 1).out
    run("verify theirs two -C 4")
    run("solve two --kernel rbf --gamma auto -C 4 --out ours --format libsvm")
    subprocess.run(["svm-predict", "-q", "two", "ours", "labels"], check=True)
    assert run("predict theirs two").out == Path("labels").read_text()


def test_compare(run):
    record = run("compare two --scale --backend cvxopt --backend auto --json").json
    assert record["agree"]
    assert len({(row["formulation"], row["backend"]) for row in record["rows"]}) == 4
    assert "NotSeparableError" in run("compare two -C inf --backend auto", 1).out


def test_tune_matches_a_grid_search(run):
    record = run("tune two -C 0.1 -C 10 --gamma 0.1 --gamma 2 --test two --out model --json").json
    search = GridSearchCV(
        make_pipeline(MinMaxScaler((-1, 1)), svm.SVC()),
        {"svc__C": [0.1, 10], "svc__gamma": [0.1, 2]},
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
    ).fit(X, TWO)
    assert [record["C"], record["gamma"]] == list(search.best_params_.values())
    assert record["cv_accuracy"] == pytest.approx(search.best_score_)
    assert record["test_accuracy"] == search.score(X, TWO)
    run("verify model two")


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("solve two", 0),
        ("solve real", 0),
        ("solve three.csv --label kind", 0),
        ("solve two -C inf --json", 1),
        ("tune two -C 1 -C 2 --gamma 1 --folds 2", 0),
    ],
)
def test_plots(run, line, status):
    run(f"{line} --plot picture.svg", status)
    assert 'id="axes_1"' in Path("picture.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve missing", "neither a file"),
        ("solve two --gamma 1", "--gamma does not apply to the linear kernel"),
        ("solve two --kernel rbf --degree 2", "--degree does not apply"),
        ("solve two --kernel rbf --gamma big", "--gamma must be"),
        ("solve two --nu 0.5 -C 2", "-C does not apply to nu-svc"),
        ("solve two --formulation hard-primal -C 2", "-C does not apply"),
        ("solve two --formulation soft-primal --kernel rbf", "no primal"),
        ("solve two --formulation wolfe-dual --kernel poly", "kernel-dual"),
        ("solve two --formulation svm", "must be one of"),
        ("solve two --backend cvxop", "Did you mean"),
        ("solve two --backend auto --backend smo", "one --backend"),
        ("solve two -C -1", "positive"),
        ("solve two --encoding nope", "not a known encoding"),
        ("solve two --out ./two", "would overwrite"),
        ("solve two --out nowhere/model", "folder that exists"),
        ("solve two --plot picture.doc", ".png"),
        ("solve real --formulation kernel-dual", "do not look like classes"),
        ("solve three.csv", "line 2, column 'kind'"),
        ("compare three.csv --label kind", "two classes"),
        ("tune two --kernel linear --gamma 1", "does not apply"),
        ("tune two --folds 99", "--folds must be at most"),
        ("solve three.csv --label kind --out model --format libsvm", "cannot hold the label"),
        ("predict two two", "not a model file"),
        ("predict missing two", "No such file"),
    ],
)
def test_an_error_is_one_line(run, line, message):
    result = run(line, 2)
    assert message in result.err
    assert (result.out, result.err.count("\n")) == ("", 1)


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (MemoryError, 1)])
def test_an_interruption_is_one_line(run, monkeypatch, error, status):
    def stop(_):
        raise error

    monkeypatch.setattr(fitting, "pose", stop)
    assert run("solve two", status).err.count("\n") == 1


def test_a_closed_pipe_is_quiet(run):
    run("solve two --out model")
    command = [sys.executable, "-m", "svm_qp", "predict", "model", "two"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "svm_qp", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in result.stdout
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert not imported & {"sklearn", "pandas", "numba", "cvxpy", "matplotlib"}


needs_libsvm = pytest.mark.skipif(not shutil.which("svm-train"), reason="needs LIBSVM's tools")


def svm_predict(data, model):
    subprocess.run(["svm-predict", "-q", data, model, "out"], check=True)
    return np.loadtxt("out").tolist()


def test_an_id_is_left_out_with_a_note_and_not_needed_later(run):
    table = FRAME.assign(y=TWO)
    table.rename_axis("Customer ID").to_csv("ids.csv")
    table.to_csv("plain.csv", index=False)
    assert "'Customer ID' is left out" in run("solve ids.csv --kernel rbf --out model").err
    sq.SVC(tol=1e-8).fit(X, TWO).save("nameless")
    expected = run("predict nameless plain.csv").out
    for files in "model ids.csv", "model plain.csv", "nameless ids.csv":
        assert run(f"predict {files}").out == expected
    run("verify model ids.csv")


def test_a_weighted_solution_is_verified(run):
    weights = 1 + np.arange(60) % 3
    sq.save(sq.KernelDual(X, TWO, sample_weight=weights, class_weight={1: 3}).solve(), "model")
    run("verify model two")


def write_kernel(name, K, y, serials):
    cells = (" ".join(f"{at + 1}:{value}" for at, value in enumerate(row)) for row in K.tolist())
    Path(name).write_text("".join(map("{} 0:{} {}\n".format, y, serials, cells)))


@pytest.mark.parametrize("rows", [np.arange(60), np.arange(60)[::-2]], ids=["all", "some"])
def test_a_precomputed_kernel_in_libsvms_layout(run, rows):
    kernel, new = sq.RBF(gamma=0.5), X[:20] + 0.3
    write_kernel("train", kernel(X[rows], X), TWO[rows], rows + 1)
    write_kernel("test", kernel(new, X), TWO[:20], [0] * 20)
    assert "--kernel precomputed" in run("solve train", 2).err
    run("solve train --kernel precomputed --out model")
    run("verify model train")
    expected = svm.SVC(gamma=0.5, tol=1e-8).fit(X[rows], TWO[rows]).predict(new).tolist()
    assert run("predict model test --json").json["predictions"] == expected
    assert "needs kernel values up to 60" in run("predict model two", 2).err
    run("tune train --kernel precomputed --no-scale -C 1 --test test")
    if shutil.which("svm-predict"):
        run("solve train --kernel precomputed --out ours --format libsvm")
        assert svm_predict("test", "ours") == expected


@needs_libsvm
def test_a_precomputed_model_from_svm_train(run):
    y = np.unique(THREE, return_inverse=True)[1]
    write_kernel("train", sq.RBF(gamma=0.5)(X), y, np.arange(60) + 1)
    subprocess.run(["svm-train", "-q", "-t", "4", "-e", "1e-6", "train", "model"], check=True)
    assert run("predict model train --json").json["predictions"] == svm_predict("train", "model")
    run("verify model train")


@needs_libsvm
@pytest.mark.parametrize("kernel", ["linear", "rbf\ngamma 0.5"])
@pytest.mark.parametrize("vectors", [("1:1 2:1", "1:-1"), ("0:1 2:1", "1:-1")])
@pytest.mark.parametrize("columns", [[0, 1, 2], [1, 2], [1, 2, 3], [0], [0, 4]], ids=str)
def test_a_libsvm_model_goes_by_the_indices_as_written(run, kernel, vectors, columns):
    Path("model").write_text(
        f"svm_type c_svc\nkernel_type {kernel}\nnr_class 2\ntotal_sv 2\nrho 0.1\nlabel 1 -1\n"
        "nr_sv 1 1\nSV\n1 {}\n-1 {}\n".format(*vectors)
    )
    rows = np.zeros((60, 5))
    rows[:, columns] = np.random.default_rng(0).normal(size=(60, len(columns)))
    dump_svmlight_file(rows, TWO, "data")
    sq.load("model").save("again")
    for model in "model", "again":
        assert run(f"predict {model} data --json").json["predictions"] == svm_predict(
            "data", "model"
        )
