"""Support vector machines as explicit quadratic programs, with every answer verified."""

from svm_qp.backends import Backend, Candidate, QPSolution, Run, Stats
from svm_qp.base.errors import *
from svm_qp.formulations import *
from svm_qp.kernels import RBF, Kernel, Linear, Polynomial, Precomputed, Sigmoid
from svm_qp.qp import QP, Block, KKTReport, Point
