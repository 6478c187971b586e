"""Kernels, and the one place that computes blocks of their values."""

from svm_qp.kernels.embedding import Embedding
from svm_qp.kernels.function import Function
from svm_qp.kernels.kernel import Kernel
from svm_qp.kernels.linear import Features, Linear
from svm_qp.kernels.polynomial import Polynomial
from svm_qp.kernels.precomputed import Precomputed
from svm_qp.kernels.rbf import RBF
from svm_qp.kernels.sigmoid import Sigmoid

__all__ = [
    "RBF",
    "Embedding",
    "Features",
    "Function",
    "Kernel",
    "Linear",
    "Polynomial",
    "Precomputed",
    "Sigmoid",
]
