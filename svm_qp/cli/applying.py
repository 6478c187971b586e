"""The commands that take a model: predict and verify. Each returns whether it succeeded."""

import sys
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from svm_qp.analysis.audit import audit
from svm_qp.base.arrays import Array
from svm_qp.base.display import cell
from svm_qp.cli.inputs import read_for
from svm_qp.cli.messages import say
from svm_qp.cli.outputs import show
from svm_qp.cli.posing import check_apply, given_options
from svm_qp.cli.reports import kkt_record
from svm_qp.files import load


def predict(options: Any) -> bool:
    """Print one prediction a line, and the score if the data has labels."""
    model, data = read_for(load(options.model), options, options.data)
    predictions = model.predict(data.X)
    record, summary = score(model, predictions, data.y)
    lines = "\n".join(cell(str(label)) for label in predictions.tolist())
    show(options, {"predictions": predictions, **record}, lines)
    if summary:
        sys.stdout.flush()
        say(summary)
    return True


def verify(options: Any) -> bool:
    """Audit the model on the data."""
    model, data = read_for(load(options.model), options, options.data)
    given = given_options(options, "C", "nu", "epsilon")
    check_apply(given, model, f"a model of type {type(model).__name__}")
    if data.y is None and (is_classifier(model) or is_regressor(model)):
        raise ValueError(f"{options.data} has no labels, which verify needs; see --label.")
    result = audit(model, data.X, data.y, data.weights, tol=options.tol, **given)
    kkt, text = result.kkt, "\n\n".join(table.text() for table in result.kkt._tables())
    if not kkt.ok and not hasattr(model, "kkt_") and not given:
        text += "\nA LIBSVM model does not record -C, --nu or --epsilon: give those of svm-train."
    show(options, kkt_record(kkt) | {"failures": list(map(str, kkt.failures))}, text)
    return kkt.ok


def score(model: Any, predictions: Array, truth: Array | None) -> tuple[dict[str, float], str]:
    """How well the predictions match the truth, as a record and as a sentence."""
    if truth is not None and is_regressor(model):
        rmse = float(np.sqrt(np.mean((predictions - truth) ** 2)))
        mae = float(np.abs(predictions - truth).mean())
        text = f"Root mean squared error {rmse:.6g}, mean absolute error {mae:.6g}."
        return {"rmse": rmse, "mae": mae}, text
    if truth is None or not is_classifier(model):
        return {}, ""
    right = sum(a == b for a, b in zip(predictions.tolist(), truth.tolist(), strict=True))
    text = f"Accuracy {100 * right / len(truth):.6g}% ({right}/{len(truth)})."
    if unknown := set(truth.tolist()) - set(model.classes_.tolist()):
        text += f" The model has no class {cell(tuple(sorted(unknown)))}."
    return {"accuracy": right / len(truth)}, text
