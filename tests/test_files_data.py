import bz2
import gzip

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

from svm_qp.files import cells
from svm_qp.files.data import read_data
from svm_qp.files.dataset import Reading

X, Y = [[1.5, 0.0], [0.0, -2.0], [3.0, 1200.25]], [1, -1, 1]
CSV = "a,b,y\n1.5,0,1\n0,-2,-1\n3,1200.25,1\n"
LIBSVM = "+1 1:1.5\n-1 2:-2\n+1 1:3 2:1200.25\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="data", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_data(str(tmp_path / name), Reading(**options))

    return read


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (LIBSVM, "data"),
        ("\ufeff# about\r\n\r\n" + LIBSVM.replace("\n", " # note\r\n"), "data.txt"),
        (LIBSVM.replace(" ", "\t").strip(), "data.tsv"),
        (gzip.compress(LIBSVM.encode()), "data.GZ"),
        (bz2.compress(LIBSVM.encode()), "data.bz2"),
    ],
    ids=range(5),
)
def test_libsvm_files(read, content, name):
    data = read(content, name)
    assert sp.issparse(data.X)
    assert (data.X.toarray().tolist(), data.y.tolist()) == (X, Y)


def test_a_zero_based_file_and_its_test_file(read, tmp_path):
    dump_svmlight_file(X, Y, path := str(tmp_path / "dumped"), comment="mine")
    data = read_data(path, Reading())
    assert data.X.toarray().tolist() == X
    assert read("1 1:7\n", width=2, **data.reading).X.toarray().tolist() == [[0, 7]]
    assert read("1 1:7\n", width=2, base=1).X.toarray().tolist() == [[7, 0]]


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", "\t"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", " , "),
        CSV.replace("\n", ",,\n,,,,\n\n"),
        CSV.replace("1200.25", '"1,200.25"'),
        CSV.replace("1200.25", '"1200,25"').replace("1.5", '"1,5"'),
        "Survey, 2024\n\n" + CSV,
        "Survey,,\nExported,today,\n,,\n" + CSV,
        CSV.removeprefix("a,b,y\n"),
        "Survey\n" + CSV.removeprefix("a,b,y\n"),
        pd.DataFrame(X, columns=["a", "b"]).assign(y=Y).to_csv(),
    ],
)
def test_tables_as_spreadsheets_save_them(read, content):
    data = read(content, "DATA.CSV")
    assert (data.X.tolist(), data.y.tolist()) == (X, Y)
    assert data.names in (("a", "b"), None)


@pytest.mark.parametrize(
    "labels", [["NA", "None", "null"], ["007", "7", "07"], ["a;b", "é", "[b]"]]
)
def test_labels_stay_as_they_are(read, labels):
    assert (
        read(pd.DataFrame({"a": [1, 2, 3], "y": labels}).to_csv(index=False)).y.tolist() == labels
    )


def test_labels_that_look_the_same_are_the_same(read):
    assert len(set(read("a,y\n1,é b\n2,e\u0301 b\n3,é\xa0b\n").y)) == 1


LONG = pd.DataFrame({"a": np.arange(1500) / 7, "y": ["007", "p q", "r,s"] * 500, "b": 1})
LONG_CSV = LONG.to_csv(index=False)


@pytest.mark.parametrize(
    ("content", "regular"),
    [
        (LONG_CSV, True),
        ("Title\n\n" + LONG.to_csv(sep="\t") + "\n\n", True),
        (LONG.to_csv(quoting=1), True),
        (LONG.to_csv(sep=";", decimal=","), False),
        (LONG_CSV.replace("\n200.0,", "\n\n200.0,"), False),
        (LONG_CSV.replace("\n", ",\n"), False),
    ],
    ids=range(6),
)
def test_long_tables_are_read_exactly_by_either_route(read, monkeypatch, content, regular):
    if regular:
        monkeypatch.delattr(cells, "numbers")
    data = read(content, label="y")
    assert_array_equal(data.X, LONG[["a", "b"]])
    assert data.y.tolist() == LONG.y.tolist()


@pytest.mark.parametrize("row", ["nan,p,1", "1,,1", "1,p", "1,p,1,1", "1_0,p,1", "a,y,b"])
def test_a_fault_late_in_a_long_table_is_placed(read, row):
    with pytest.raises(ValueError, match="line 1502"):
        read(f"{LONG_CSV}{row}\n1,p,1\n", label="y")


def test_an_open_quote_swallows_no_rows(read):
    with pytest.raises(ValueError, match="quotes"):
        read("a,y\n" + "1,p\n" * 1500 + '2,"q\n3,p\n')


def test_columns_are_found_by_name(read):
    data = read("note,B ,Y,a\nx,2,1,1\n,4,0,3\n", names=("a", "b"), label="y")
    assert (data.X.tolist(), data.y.tolist()) == ([[1, 2], [3, 4]], [1, 0])
    assert read("b,a\n2,1\n", names=("a", "b"), label="y", label_optional=True).y is None
    assert read(CSV, label="1").names == ("b", "y")


def test_options_settle_what_is_ambiguous(read):
    assert_array_equal(read("a;y\n1.234;p\n", decimal=",").X, [[1234]])
    assert_array_equal(read("a;y\n1.234;p\n", decimal=".").X, [[1.234]])
    assert read("0,1,2\n5,6,1\n", header=True).names == ("0", "1")
    assert read("a,y\n1,é\n".encode("cp1252"), encoding="cp1252").y.tolist() == ["é"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CSV.replace("-2", "n/a"), {}, "line 3, column 'b' has 'n/a'"),
        (CSV.replace("-2", "nan"), {}, "line 3, column 'b' has 'nan'"),
        ("Title\n\n" + CSV.replace("-2", ""), {}, "line 5, column 'b' is empty"),
        (CSV.replace("a,", '"a\nb",').replace("-2", ""), {}, "line 4, column 'b' is empty"),
        (CSV + "4,5\n", {}, "line 5, column 'y' is empty"),
        (CSV + "4,5,1,6\n", {}, "line 5 has a cell in column 4"),
        (CSV + "a,b,y\n", {}, "line 5, column 'a' has 'a'"),
        ("1,,1\n2,3,0\n4,5,1\n", {}, "line 1, column 2 is empty"),
        ("1\n2,3,0\n4,5,1\n", {}, "line 1, column 2 is empty"),
        ("1,?,1\n2,3,0\n4,5,1\n", {}, "--header or --no-header"),
        ("?,p\n2,q\n4,p\n", {}, "--header or --no-header"),
        ("?,1,p\n2,1,q\n4,1,p\n", {}, "line 1, column 1 has '\\?'"),
        ('a,y\n1.5,p\n"1,234",q\n', {}, "line 3, column 'a'.*parts thousands"),
        ("y,a\np,1\nq,2\n", {}, "column 'y'.*--label"),
        ("1 99999999:1\n", {}, "the limit is"),
        ("0,1,2\n5,6,1\n", {}, "--header or --no-header"),
        ("a;y\n1.234;p\n", {}, "line 2, column 'a'.*--decimal"),
        ("a;y\n1,5;p\n1.234;q\n", {}, "line 3, column 'a'.*--decimal"),
        ("y,a\np,1\nq,2\nTotal,3\n", {"label": "y"}, "line 4 looks like a row of totals"),
        ("a,a,y\n1,2,3\n", {}, "2 columns called 'a'"),
        (CSV, {"label": "z"}, "no label column 'z'"),
        (CSV, {"names": ("a", "c")}, "no column 'c'"),
        (CSV + '4,5,"1\n', {}, "quotes"),
        ("a,b,y\n", {}, "no rows"),
        ("", {}, "no rows"),
        ("a,y\n1,é\n".encode("cp1252"), {}, "--encoding"),
        ("# c\n" + LIBSVM.replace("2:-2", "2:x"), {}, "line 3 is not"),
        (LIBSVM + "1 2:1 1:1\n", {}, "line 4 is not"),
        (LIBSVM + "1 2:nan\n", {}, "line 4 is not"),
        ("1 0:1\n", {"base": 1}, "start at 0"),
        ("# qid:0\n2 qid:1 1:1\n1 qid:1 1:0\n", {}, "line 2 has a qid"),
        ("1 0:1 1:4 2:2\n-1 0:2 1:2 2:3\n", {}, "--kernel precomputed"),
        ("1 0:1 1:4 2:2\n-1 0:1 1:2 2:3\n", {"precomputed": True}, "row 2 has 0:1"),
        ("id,y\n1,p\n2,q\n", {}, "only feature would be 'id'"),
        (LIBSVM, {"label": "y"}, "--label is for CSV"),
    ],
)
def test_errors_name_the_place_or_the_cause(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_a_truncated_archive(read):
    with pytest.raises(ValueError, match="truncated"):
        read(gzip.compress(LIBSVM.encode())[:-9], "data.gz")


def test_bundled_sets():
    data = read_data("breast-cancer", Reading())
    assert (data.X.shape, np.bincount(data.y).tolist()) == ((569, 30), [212, 357])
    with pytest.raises(ValueError, match="neither a file nor a bundled set"):
        read_data("irs", Reading())


def test_a_first_column_that_counts_is_not_enough_to_be_a_kernel(read):
    assert read("1 0:1 1:4 2:2\n-1 0:2 1:7 2:3\n").X.shape == (2, 3)


@pytest.mark.parametrize("cells", [[7, 3, 9], ["A-7", "A-3", "B"], [1.0, 2.0, 3.0]])
@pytest.mark.parametrize(
    "name",
    [
        "id",
        "ID",
        "PassengerId",
        "patient_id",
        "userid",
        "Row No.",
        "id_client",
        "index",
        "IDNumber",
        "sample_ids",
    ],
)
def test_an_id_is_left_out(read, name, cells):
    data = read(pd.DataFrame({"a": [1, 2, 3], name: cells, "y": Y}).to_csv(index=False))
    assert (data.names, data.ids, data.X.shape) == (("a",), (name,), (3, 1))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *((name, [7, 3, 9]) for name in ("width", "humid", "LIPID", "idle", "mass index", "No")),
        ("id", [7, 3, 7]),
        ("ID", [7.5, 3.25, 9]),
    ],
)
def test_a_feature_is_not_taken_for_an_id(read, name, cells):
    data = read(pd.DataFrame({"a": [1, 2, 3], name: cells, "y": Y}).to_csv(index=False))
    assert (data.names, data.ids) == (("a", name), ())


def test_an_id_in_the_last_column_is_not_the_label(read):
    table = "a,y,id\n0.5,1,7\n1.5,0,8\n2.5,1,9\n"
    data = read(table)
    assert (data.names, data.ids, data.y.tolist()) == (("a",), ("id",), [1, 0, 1])
    assert read(table, label="id").y.tolist() == [7, 8, 9]
    assert read(table, width=1, label_optional=True).y.tolist() == [1, 0, 1]


def test_an_id_is_kept_for_a_nameless_model_that_needs_it(read):
    data = read("id,a,y\n7,0.5,1\n8,1.5,0\n", label="y", width=2)
    assert (data.names, data.ids) == (("id", "a"), ())


def test_a_long_tables_id_is_judged_on_all_its_rows(read):
    for ids, left_out in (np.arange(1500), ("id",)), (np.arange(1500) % 1499, ()):
        assert read(LONG.assign(id=ids).to_csv(index=False), label="y").ids == left_out
