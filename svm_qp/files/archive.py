"""Our model format: a NumPy .npz archive of plain arrays, one of which is a JSON header."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import scipy.sparse as sp

from svm_qp.estimators.base import Posed
from svm_qp.estimators.expansion import Expansion
from svm_qp.estimators.scaling import Scaling
from svm_qp.files.conversion import FAMILY, family_name
from svm_qp.formulations import ScoreConstraint, WeightConstraint
from svm_qp.kernels import Kernel
from svm_qp.qp import Finding, KKTReport, Point

MAGIC = b"PK"
VERSION = 1
EXPANSION = "support", "vectors", "counts", "coefficients", "intercepts", "weights"
FITTED = (
    *("classes_", "class_weight_", "feature_names_in_", "n_features_in_"),
    *("shape_fit_", "n_iter_", "fit_status_", "reading_"),
)
CONSTRAINTS = {kind.__name__: kind for kind in (WeightConstraint, ScoreConstraint)}
NOT_KEPT = "backend", "random_state"  # when they are objects; neither changes the model


def encode(model: Any) -> bytes:
    """The file's content."""
    expansion = model._expansion
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        """A value as JSON. What JSON lacks is a one-key object, and arrays go beside the header."""
        if isinstance(value, np.ndarray) and value.dtype != object:
            arrays[name := f"array{len(arrays)}"] = value
            return {"array": name}
        if isinstance(value, np.ndarray | tuple):
            return {"tuple" if isinstance(value, tuple) else "objects": list(map(plain, value))}
        if isinstance(value, Mapping):
            return {"dict": [[plain(key), plain(item)] for key, item in value.items()]}
        if sp.issparse(value):
            return {"csr": plain((value.data, value.indices, value.indptr, value.shape))}
        if isinstance(value, Kernel) and hasattr(value, "name"):
            return {"kernel": [value.name, plain(asdict(value))]}  # type: ignore[call-overload]
        value = value.item() if isinstance(value, np.generic) else value
        if callable(value):
            raise ValueError("A kernel function is code, which a model file cannot hold.")
        if not isinstance(value, str | int | float | None):
            raise ValueError(f"A model file cannot hold {value!r}, a {type(value).__name__}.")
        return value

    kkt, scaling, posed = getattr(model, "kkt_", None), model.scaling_, model._posed
    constraints = {
        name: (type(c).__name__, c._arrays(), c.lower, c.upper)
        for name, c in posed.constraints.items()
    }
    state = {
        "parameters": {
            name: value
            for name, value in {**model.get_params(deep=False), **model._fitted_with}.items()
            if name not in NOT_KEPT or isinstance(value, str | int)
        },
        "fitted": {name: getattr(model, name) for name in FITTED if hasattr(model, name)},
        "expansion": {name: getattr(expansion, name) for name in ("kernel", *EXPANSION)},
        "scaling": scaling and vars(scaling),
        "kkt": None if kkt is None else (tuple(map(asdict, kkt.findings)), kkt.tol, kkt.objective),
        # Optional: a reader skips the keys that it does not know, so these need no new version.
        "posed": vars(posed) | {"constraints": constraints},
        "libsvm_order": expansion.libsvm_order,
    }
    header = {"format": "svm_qp", "version": VERSION, "estimator": family_name(model)}
    text = json.dumps(header | {name: plain(part) for name, part in state.items()})
    buffer = io.BytesIO()
    np.savez(buffer, header=np.frombuffer(text.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def decode(content: bytes) -> Any:
    """The estimator. The archive's checksums catch damage."""
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        header = json.loads(arrays["header"].tobytes()) if "header" in arrays else {}
        if header.get("format") != "svm_qp":
            raise NotImplementedError("it is an archive, but not a model file of svm_qp.")
        if header["version"] > VERSION:
            raise NotImplementedError(
                f"it has format version {header['version']}, which is newer than this svm_qp's "
                f"{VERSION}. Upgrade svm_qp."
            )
        state = {name: _restored(part, arrays) for name, part in header.items()}
    model = FAMILY[state["estimator"]](**state["parameters"])
    vars(model).update({name: state["fitted"][name] for name in FITTED if name in state["fitted"]})
    vars(model).update(scaling_=state["scaling"] and Scaling(**state["scaling"]))
    if posed := state.get("posed"):
        constraints = {
            name: CONSTRAINTS[kind](*parts, lower=lower, upper=upper)
            for name, (kind, parts, lower, upper) in posed["constraints"].items()
        }
        model._posed = Posed(**posed | {"constraints": constraints})
    if state["kkt"]:
        findings, tol, objective = state["kkt"]
        findings, nothing = tuple(Finding(**finding) for finding in findings), np.empty(0)
        model.kkt_ = KKTReport(findings, tol, objective, Point(nothing), nothing)
    model._sparse_type = sp.csr_array
    model._install(Expansion(**state["expansion"], libsvm_order=state.get("libsvm_order")))
    return model


def _restored(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return [_restored(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    content = _restored(content, arrays)
    if tag == "array":
        return arrays[content]
    if tag == "objects":
        return np.array(content, object)
    if tag == "kernel":
        return Kernel.from_name(content[0], **content[1])
    if tag == "csr":
        matrix = sp.csr_array(content[:3], shape=content[3])
        matrix.check_format()  # compiled loops trust the indices
        return matrix
    return {"tuple": tuple, "dict": dict}[tag](content)
