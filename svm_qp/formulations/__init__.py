"""The SVMs: each turns data into a QP, and the QP's answer into a solution."""

from svm_qp.formulations.constraints import ScoreConstraint, WeightConstraint
from svm_qp.formulations.formulation import Formulation
from svm_qp.formulations.hard_margin import HardMarginPrimal
from svm_qp.formulations.kernel_dual import KernelDual
from svm_qp.formulations.nu_svc import NuSVCDual
from svm_qp.formulations.nu_svr import NuSVRDual
from svm_qp.formulations.one_class import OneClassDual
from svm_qp.formulations.soft_margin import SoftMarginPrimal
from svm_qp.formulations.solution import Solution
from svm_qp.formulations.svr_dual import SVRDual
from svm_qp.formulations.svr_primal import SVRPrimal
from svm_qp.formulations.witness import Witness
from svm_qp.formulations.wolfe_dual import WolfeDual

__all__ = [
    "Formulation",
    "HardMarginPrimal",
    "KernelDual",
    "NuSVCDual",
    "NuSVRDual",
    "OneClassDual",
    "SVRDual",
    "SVRPrimal",
    "ScoreConstraint",
    "SoftMarginPrimal",
    "Solution",
    "WeightConstraint",
    "Witness",
    "WolfeDual",
]
