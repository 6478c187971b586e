"""LIBSVM's model format, as `svm-train` writes and `svm-predict` reads it."""

import io
from dataclasses import asdict
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_outlier_detector
from sklearn.datasets import load_svmlight_file

from svm_qp.base.arrays import EPS, Array, Matrix, dense
from svm_qp.estimators.expansion import Expansion
from svm_qp.files.conversion import FAMILY, family_name, resized
from svm_qp.kernels import Kernel, Linear, Precomputed

MAGIC = b"svm_type"
TYPES = {
    "SVC": "c_svc",
    "NuSVC": "nu_svc",
    "SVR": "epsilon_svr",
    "NuSVR": "nu_svr",
    "OneClassSVM": "one_class",
}
KERNELS = {
    "linear": "linear",
    "poly": "polynomial",
    "rbf": "rbf",
    "sigmoid": "sigmoid",
    "precomputed": "precomputed",
}
MAX_ROUNDING = 1e-2  # of a margin, in LIBSVM's sum; beyond it, many rows would change their class


def check(model: Any) -> None:
    """Refuse a model that the format cannot hold. Most causes show before it is solved."""
    if lack := _lack(model):
        raise ValueError(f"LIBSVM's model format cannot hold {lack}. Use svm_qp's own format.")


def encode(model: Any) -> bytes:
    """The file's content, or a `ValueError` if the format cannot hold the model."""
    check(model)
    expansion, classes = model._expansion, {}
    if hasattr(model, "classes_"):
        order = expansion.precedence  # so that ties fall as ours do
        expansion = _reordered(expansion, order)
        classes = {"label": model.classes_[order].astype(int), "nr_sv": expansion.counts}
    header = {
        "svm_type": TYPES[str(family_name(model))],
        "kernel_type": KERNELS[expansion.kernel.name],
        **asdict(expansion.kernel),
        "nr_class": len(expansion.coefficients) + 1,
        "total_sv": len(expansion.support),
        # LIBSVM puts a one-class boundary outside, so it is given the outer edge of ours.
        "rho": 0.0 - expansion.intercepts - getattr(model, "_boundary_width", 0.0),
        **classes,
    }
    lines = [" ".join(map(str, [key, *np.ravel(value).tolist()])) for key, value in header.items()]
    lines.append("SV")
    rows = zip(expansion.coefficients.T.tolist(), _cells(model, expansion), strict=True)
    for coefficients, row in rows:
        cells = (f"{index}:{value}" for index, value in sorted(row.items()))
        lines.append(" ".join([*map(str, coefficients), *cells]))
    return "\n".join([*lines, ""]).encode()


def decode(content: bytes) -> Any:
    """The estimator. The file records no rows, and no C, nu or epsilon, which take the defaults."""
    lines = [line.split() for line in content.decode().splitlines()]
    if ["SV"] not in lines or not content.endswith(b"\n"):
        raise ValueError("it ends early")
    start = lines.index(["SV"])
    header = {key: values for key, *values in filter(None, lines[:start])}
    rows, k = list(filter(None, lines[start + 1 :])), int(*header["nr_class"])
    if k < 2:
        raise NotImplementedError("it was trained on only one class.")
    if (name := _key(KERNELS, *header["kernel_type"])) is None:
        raise NotImplementedError(f"its kernel is not one of {', '.join(KERNELS.values())}.")
    types = {"degree": int, "gamma": float, "coef0": float}
    parameters = {key: kind(*header[key]) for key, kind in types.items() if key in header}
    if parameters.get("gamma") == 0:
        raise NotImplementedError(
            "its gamma is 0, so its kernel is constant. That is svm-train's default when the only "
            "index is 0: give it -g."
        )
    model = FAMILY[str(_key(TYPES, *header["svm_type"]))](kernel=name, **parameters)
    counts, rho = np.array(header.get("nr_sv", [len(rows)]), int), np.array(header["rho"], float)
    if not len(rows) == counts.sum() == int(*header["total_sv"]) or len(rho) != k * (k - 1) // 2:
        raise ValueError("its header's counts do not match its contents")
    text = "".join(f"0 {' '.join(row[k - 1 :])}\n" for row in rows)
    vectors = sp.csr_array(load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)[0])
    support, vectors, width, reading = _support(vectors, precomputed=name == "precomputed")
    coefficients = np.array([row[: k - 1] for row in rows], float).reshape(-1, k - 1).T
    if not (np.isfinite(coefficients).all() and np.isfinite(rho).all()):
        raise NotImplementedError(
            "it holds NaN or infinity, as svm-train writes when a ν-SVC has no margin."
        )
    kernel = Kernel.from_name(name, **parameters)
    expansion = Expansion(kernel, support, vectors, counts, coefficients, -rho)
    if "class_weight" in model.get_params():
        labels = np.array(header["label"], int)
        vars(model).update(classes_=np.sort(labels), class_weight_=np.ones(k))
        expansion = _reordered(expansion, np.argsort(labels))
        expansion.libsvm_order = np.searchsorted(model.classes_, labels)
    elif is_outlier_detector(model):
        expansion.libsvm_order = np.zeros(1, np.intp)
    vars(model).update(scaling_=None, n_features_in_=width, reading_=reading)
    model._install(expansion)
    return model


def _key(table: dict[str, str], value: str) -> str | None:
    return next((key for key in table if table[key] == value), None)


def _cells(model: Any, expansion: Expansion) -> list[dict[int, float]]:
    """Each support vector's values by index, counted as in the model's own data file."""
    reading, width = getattr(model, "reading_", {}), model.n_features_in_
    if isinstance(expansion.kernel, Precomputed):
        serials = reading.get("serials", np.arange(width) + reading.get("base", 1))
        return [{0: serial} for serial in serials[expansion.support].tolist()]
    first, vectors = reading.get("base", 1), sp.lil_array(expansion.vectors)
    rows = [
        {column + first: value for column, value in zip(columns, values, strict=True)}
        for columns, values in zip(vectors.rows, vectors.data, strict=True)
    ]
    if rows:  # the format has no other place for the first and the last index
        ends = [width - 1 + first] if first else [0, width - 1]
        rows[0] = dict.fromkeys(ends, 0.0) | rows[0]
    return rows


def _support(cells: Matrix, *, precomputed: bool) -> tuple[Array, Matrix, int, dict[str, int]]:
    """The inverse of `_cells`: the rows if known, the vectors, the width and the first index."""
    if precomputed:
        rows = dense(cells)[:, 0].astype(np.intp) - 1
        if (rows < 0).any():
            raise ValueError("a support vector has no serial number")
        return rows, np.empty((0, 0)), int(rows.max(initial=0)) + 1, {}
    first = int(0 not in cells.indices)
    vectors = resized(cells, max(cells.shape[1], 2 * first))[:, first:]
    return np.full(cells.shape[0], -1), vectors, vectors.shape[1], {"base": first}


def _lack(model: Any) -> str | None:
    if getattr(model.kernel_, "name", None) not in KERNELS:
        return "this kernel"
    if model.scaling_:
        return "the scaling of the columns"
    if isinstance(model.kernel_, Precomputed) and getattr(model, "reading_", {}).get("base") == 0:
        return "a precomputed kernel whose columns count from 0"
    if getattr(model, "break_ties", False) and len(model.classes_) > 2:
        return "break_ties=True, since svm-predict gives a tie to the first class"
    for label in np.asarray(getattr(model, "classes_", [])).tolist():
        if type(label) not in (int, float) or label % 1 or abs(label) >= 2**31:
            return f"the label {label!r}, only 32-bit whole numbers"
    if isinstance(model.kernel_, Linear) and (expansion := getattr(model, "_expansion", None)):
        w, terms = expansion.weights, expansion.by_pair
        rounding = 1e-12 * abs(dense(abs(terms) @ abs(expansion.vectors))).max()
        if (
            abs(w - dense(terms @ expansion.vectors)).max()
            > model.tol**0.5 * abs(w).max() + rounding
        ):
            return "a w that is not a sum over the support vectors, as under constraints"
        lengths = Linear().embed(expansion.vectors).lengths
        noise = EPS * (abs(terms) @ lengths).max() * lengths.max(initial=0)
        if hasattr(model, "classes_") and noise > MAX_ROUNDING:
            return "w, and the sum that stands for it loses its digits on X that is not centred"
    return None


def _reordered(old: Expansion, order: Array) -> Expansion:
    """The classifier with class `order[i]` in place i, from our signs to LIBSVM's or back."""
    k, n = len(order), len(old.support)
    own = np.repeat(np.arange(k), old.counts)
    others = np.arange(k - 1)[:, None]
    against = np.zeros((k, n))  # each vector's coefficient against each class, as if its own won
    against[others + (others >= own), np.arange(n)] = (
        np.where(others >= own, 1, -1) * old.coefficients
    )
    b = np.zeros((k, k))
    b[np.triu_indices(k, 1)] = old.intercepts
    b = (b - b.T)[np.ix_(order, order)][np.triu_indices(k, 1)]
    place = np.argsort(order)[own]
    rows = np.argsort(place, kind="stable")
    own = place[rows]
    coefficients = np.where(others >= own, 1, -1) * against[order[others + (others >= own)], rows]
    sign = -1.0 if k == 2 else 1.0  # with two classes, our f is positive for the later
    vectors = old.vectors if isinstance(old.kernel, Precomputed) else old.vectors[rows]
    parts = old.support[rows], vectors, old.counts[order]
    return Expansion(old.kernel, *parts, sign * coefficients + 0.0, sign * b)
