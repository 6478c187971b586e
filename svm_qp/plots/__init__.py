"""Pictures of SVMs. Each function draws on `ax`, or on a new figure, and returns the Axes."""

from svm_qp.plots.conditions import kkt
from svm_qp.plots.duality import gap
from svm_qp.plots.hulls import witness
from svm_qp.plots.margins import boundary
from svm_qp.plots.tuning import grid, path

__all__ = ["boundary", "gap", "grid", "kkt", "path", "witness"]
