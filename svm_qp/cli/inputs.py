"""Reading DATA as the options, and a fitted model, say."""

import codecs
import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from svm_qp.cli.messages import say
from svm_qp.files.cells import folded
from svm_qp.files.conversion import behind_zeros, from_libsvm, resized, widened, zero_based
from svm_qp.files.data import read_data
from svm_qp.files.dataset import Dataset, Reading
from svm_qp.kernels import RBF, Precomputed


def read(options: Any, source: str, **known: Any) -> Dataset:
    """The data. `known` holds further fields of `Reading`."""
    if options.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be . or , and not {options.decimal!r}.")
    try:
        codecs.encode("", options.encoding)
    except (LookupError, TypeError):
        raise ValueError(f"--encoding {options.encoding!r} is not a known encoding.") from None
    given = {name: getattr(options, name) for name in ("label", "header", "decimal", "encoding")}
    given["precomputed"] = getattr(options, "kernel", None) == Precomputed.name
    data = read_data(source, Reading(**given | known))
    for name in data.ids:
        say(f"The column {name!r} is left out, as an id. To keep it as a feature, rename it.")
    return data


def read_training(options: Any, target: str = "any") -> Dataset:
    """DATA, to fit on. A label column taken by default is named, in case it is wrong."""
    data = read(options, options.data, target=target)
    if options.label is None and data.names and "label" in data.reading:
        column = "column that is not an id" if data.ids else "column"
        say(f"The label is the last {column}, {data.reading['label']!r}; --label chooses another.")
    return data


def remember(model: Any, data: Dataset) -> None:
    """Let the model keep how its data was read."""
    model.reading_ = data.reading
    if data.names:
        model.feature_names_in_ = np.array(data.names, object)


def read_for(model: Any, options: Any, source: str) -> tuple[Any, Dataset]:
    """The data in the model's columns, and the model made ready to take it."""
    kept, width = getattr(model, "reading_", {}), model.n_features_in_
    target = "number" if is_regressor(model) else "none"
    if is_classifier(model):
        target = "number" if np.array(model.classes_.tolist()).dtype.kind in "iuf" else "text"
    literal, precomputed = from_libsvm(model), isinstance(model.kernel_, Precomputed)
    data = read(
        options,
        source,
        label=kept.get("label") if options.label is None else options.label,
        label_optional=options.label is None,
        target=target,
        names=tuple(getattr(model, "feature_names_in_", ())) or None,
        width=width,
        base=None if literal else kept.get("base"),
        precomputed=precomputed,
        serials=kept.get("serials"),
    )
    if literal:
        model, data = _by_index(model, data)
    from_table = "label" in kept or hasattr(model, "feature_names_in_")
    model = copy.copy(model)
    vars(model).pop("feature_names_in_", None)  # the reader has matched them
    if data.X.shape[1] > width and "base" in data.reading and not from_table:
        # These columns were zero in training. Scaling keeps them so, and only a distance sees them.
        if isinstance(model.kernel_, RBF) and not model.scaling_:
            model = widened(model, data.X.shape[1])
        data = replace(data, X=resized(data.X, model.n_features_in_))
    if data.X.shape[1] != model.n_features_in_:
        raise ValueError(f"{source} has {data.X.shape[1]} features, but the model has {width}.")
    if target == "text" and data.y is not None:  # spreadsheets write True as TRUE
        own = {form(str(c)): c for form in (folded, str) for c in model.classes_.tolist()}
        found, codes = np.unique(data.y.astype(str), return_inverse=True)
        labels = [own.get(label, own.get(folded(label), label)) for label in found.tolist()]
        data = replace(data, y=np.array(labels)[codes])
    return model, data


def _by_index(model: Any, data: Dataset) -> tuple[Any, Dataset]:
    """A LIBSVM model and its data with each index in the same column, as `svm-predict` has them."""
    if isinstance(model.kernel_, Precomputed):  # it does not know how many training rows it had
        return widened(model, max(data.X.shape[1], model.n_features_in_)), data
    bases = model.reading_["base"], data.reading.get("base")
    if bases == (0, 1):
        return model, replace(data, X=behind_zeros(data.X))
    if bases == (1, 0):
        model = zero_based(model)
        return model, replace(data, X=resized(data.X, max(data.X.shape[1], model.n_features_in_)))
    return model, data
