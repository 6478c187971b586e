"""The benchmark's workloads: which file, how it is prepared, and with which parameters."""

import gzip
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import scale

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


@dataclass(frozen=True)
class Workload:
    """One line of a workloads file."""

    kind: str
    spec: dict

    @property
    def name(self):
        settings = [f"{key}={self.spec[key]:g}" for key in ("C", "gamma") if key in self.spec]
        return " ".join([self.spec["data"], *settings])

    def load(self, folder):
        """Return the prepared X and y."""
        spec = self.spec
        X, y = _fashion() if spec["data"] == "fashion" else _libsvm(folder, spec["data"])
        if spec["prepare"] == "standardise":
            X = scale(X.toarray())
        elif spec["prepare"] == "tfidf":
            X = TfidfTransformer().fit_transform(X)
        if sp.issparse(X):  # the peers take 32-bit indices only
            X = sp.csr_matrix((X.data, X.indices.astype("i4"), X.indptr.astype("i4")), X.shape)
        if "positive_up_to" in spec:
            y = np.where(y <= spec["positive_up_to"], 1.0, -1.0)
        if "one_against_rest" in spec:
            y = np.where(y == spec["one_against_rest"], 1.0, -1.0)
        return X, scale(y) if self.kind == "regression" else y


def read(path):
    """List the workloads of a TOML file."""
    table = tomllib.loads(Path(path).read_text())
    return [Workload(kind, spec) for kind, specs in table.items() for spec in specs]


def _libsvm(folder, name):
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
