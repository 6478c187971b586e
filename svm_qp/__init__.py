"""Support vector machines as explicit quadratic programs, with every answer verified."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svm_qp.analysis.compare import Comparison, compare
from svm_qp.backends import Backend, Candidate, QPSolution, Run, Stats
from svm_qp.base.budget import Progress
from svm_qp.base.errors import (
    InfeasibleError,
    NonConvexError,
    NotConvergedError,
    NotSeparableError,
    SVMQPError,
    UnboundedError,
    UnsupportedError,
)
from svm_qp.formulations import (
    Formulation,
    HardMarginPrimal,
    KernelDual,
    NuSVCDual,
    NuSVRDual,
    OneClassDual,
    ScoreConstraint,
    SoftMarginPrimal,
    Solution,
    SVRDual,
    SVRPrimal,
    WeightConstraint,
    Witness,
    WolfeDual,
)
from svm_qp.kernels import RBF, Kernel, Linear, Polynomial, Precomputed, Sigmoid
from svm_qp.proofs import Proof
from svm_qp.qp import QP, Block, KKTReport, Point

if TYPE_CHECKING:
    from svm_qp import plots
    from svm_qp.analysis.audit import audit
    from svm_qp.estimators import SVC, SVCCV, SVR, NuSVC, NuSVR, OneClassSVM
    from svm_qp.files import load, save
    from svm_qp.files.problems import load_problem

__version__ = "0.1.0"
__all__ = [
    "QP",
    "RBF",
    "SVC",
    "SVCCV",
    "SVR",
    "Backend",
    "Block",
    "Candidate",
    "Comparison",
    "Formulation",
    "HardMarginPrimal",
    "InfeasibleError",
    "KKTReport",
    "Kernel",
    "KernelDual",
    "Linear",
    "NonConvexError",
    "NotConvergedError",
    "NotSeparableError",
    "NuSVC",
    "NuSVCDual",
    "NuSVR",
    "NuSVRDual",
    "OneClassDual",
    "OneClassSVM",
    "Point",
    "Polynomial",
    "Precomputed",
    "Progress",
    "Proof",
    "QPSolution",
    "Run",
    "SVMQPError",
    "SVRDual",
    "SVRPrimal",
    "ScoreConstraint",
    "Sigmoid",
    "SoftMarginPrimal",
    "Solution",
    "Stats",
    "UnboundedError",
    "UnsupportedError",
    "WeightConstraint",
    "Witness",
    "WolfeDual",
    "audit",
    "compare",
    "load",
    "load_problem",
    "plots",
    "save",
]

# These need scikit-learn or Matplotlib, which are slow to import, so they load on first use.
_LAZY = {
    **dict.fromkeys(("SVC", "SVCCV", "SVR", "NuSVC", "NuSVR", "OneClassSVM"), "estimators"),
    "audit": "analysis.audit",
    "load": "files",
    "save": "files",
    "load_problem": "files.problems",
    "plots": "plots",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'svm_qp' has no attribute {name!r}")
    module = import_module(f"svm_qp.{_LAZY[name]}")
    return module if name == "plots" else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
