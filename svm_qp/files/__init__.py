"""Models and data on disk."""

from svm_qp.files.models import load, save

__all__ = ["load", "save"]
