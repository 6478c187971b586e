"""Backends, and the driver that believes only the checker."""

from svm_qp.backends.auto import names
from svm_qp.backends.backend import Backend, Candidate, Run
from svm_qp.backends.driver import solve
from svm_qp.backends.result import QPSolution, Stats

__all__ = ["Backend", "Candidate", "QPSolution", "Run", "Stats", "names", "solve"]
