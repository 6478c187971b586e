"""The `svm-qp` command."""

from svm_qp.cli.app import main

__all__ = ["main"]
