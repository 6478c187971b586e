"""Data from a problem file, a LIBSVM file, a table or a bundled name."""

from pathlib import Path

from sklearn import datasets

from svm_qp.files import libsvm_data, tables
from svm_qp.files.dataset import Dataset, Reading, read_text
from svm_qp.files.problems import load_problem

BUNDLED = "breast_cancer", "iris", "wine", "digits", "diabetes"


def read_data(source: str, reading: Reading) -> Dataset:
    """The data in a file; or, if no file has that name, in one of scikit-learn's small sets."""
    path, name = Path(source), source.lower().replace("-", "_")
    if name in BUNDLED and not path.is_file():
        bunch = getattr(datasets, f"load_{name}")()
        data = Dataset(bunch.data, bunch.target.astype(float if name == "diabetes" else int))
    elif not path.exists():
        raise ValueError(f"{source} is neither a file nor a bundled set ({', '.join(BUNDLED)}).")
    elif path.suffix.lower() == ".json":
        problem = load_problem(path)
        data = Dataset(problem.X, getattr(problem, "y", None), problem=problem)
    else:
        try:
            text = read_text(path, reading.encoding)
            if not libsvm_data.PATTERN.search(text):
                return tables.read(text, reading)
            data = libsvm_data.read(text, reading)
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from None
    asked = None if reading.label_optional else reading.label
    for option, value in ("label", asked), ("header", reading.header), ("decimal", reading.decimal):
        if value is not None:
            raise ValueError(f"--{option} is for CSV and TSV files, and {source} is not one.")
    return data
