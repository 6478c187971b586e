"""The quadratic program, its operators and named blocks, and the checker that judges answers."""

from svm_qp.qp.blocks import Block
from svm_qp.qp.checker import Checker
from svm_qp.qp.operators import Explicit, Gram, Margins, Operator
from svm_qp.qp.point import Point
from svm_qp.qp.program import QP, Matrices
from svm_qp.qp.report import Finding, KKTReport

__all__ = [
    "QP",
    "Block",
    "Checker",
    "Explicit",
    "Finding",
    "Gram",
    "KKTReport",
    "Margins",
    "Matrices",
    "Operator",
    "Point",
]
