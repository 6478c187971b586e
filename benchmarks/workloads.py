"""The benchmark's workloads: which file, how it is prepared, and with which parameters."""

import gzip
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_breast_cancer, load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

from svm_qp.base.arrays import dense

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


@dataclass(frozen=True)
class Workload:
    """One line of a workloads file."""

    kind: str
    spec: dict

    @property
    def name(self):
        keys = [key for key in ("C", "gamma", "rows", "batch") if key in self.spec]
        extras = [self.spec.get("kernel"), self.spec.get("weighted") and "weighted"]
        settings = [f"{key}={self.spec[key]:g}" for key in keys]
        return " ".join([self.spec["data"], *filter(None, extras), *settings])

    def load(self, folder):
        """Return the prepared X and y."""
        spec = self.spec
        X, y = _read(folder, spec["data"])
        if spec["prepare"] == "standardise":
            X = scale(dense(X))
        elif spec["prepare"] == "tfidf":
            X = TfidfTransformer().fit_transform(X)
        if sp.issparse(X):  # the peers take 32-bit indices only
            X = sp.csr_matrix((X.data, X.indices.astype("i4"), X.indptr.astype("i4")), X.shape)
        if "positive_up_to" in spec:
            y = np.where(y <= spec["positive_up_to"], 1.0, -1.0)
        if "one_against_rest" in spec:
            y = np.where(y == spec["one_against_rest"], 1.0, -1.0)
        if spec.get("kernel") == "precomputed":
            X = rbf_kernel(X)
        X, y = self.sample(X, y, spec.get("rows", len(y)))
        return X, scale(y) if self.kind == "regression" else y

    def sample(self, X, y, size):
        """A fixed random sample of the rows, in their order."""
        rows = np.sort(np.random.default_rng(0).permutation(len(y))[:size])
        return X[rows][:, rows] if self.spec.get("kernel") == "precomputed" else X[rows], y[rows]


def read(path):
    """The workloads of a TOML file, by kind."""
    table = tomllib.loads(Path(path).read_text())
    return {kind: [Workload(kind, spec) for spec in specs] for kind, specs in table.items()}


def _read(folder, name):
    if name == "fashion":
        return _fashion()
    if name == "breast_cancer":
        return load_breast_cancer(return_X_y=True)
    for suffix in ("", ".bz2", ".gz"):
        if (path := Path(folder) / (name + suffix)).exists():
            return load_svmlight_file(str(path))
    raise FileNotFoundError(f"no file named {name} in {folder}")


def _fashion():
    def array(name, header):
        return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), "u1", offset=header)

    labels = array("train-labels-idx1-ubyte.gz", 8)
    keep = np.isin(labels, (0, 6))
    images = array("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    return images[keep] / 255.0, labels[keep].astype(float)
