"""Classifiers on a Dask array, whose rows stay on the workers."""

from svm_qp.cluster.chunks import Chunks
from svm_qp.cluster.problem import ChunkedProblem
from svm_qp.cluster.solution import ChunkedSolution

__all__ = ["ChunkedProblem", "ChunkedSolution", "Chunks"]
