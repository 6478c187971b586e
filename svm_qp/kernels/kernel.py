"""What a kernel is."""

from abc import ABC, abstractmethod
from dataclasses import fields
from typing import Any, ClassVar

from svm_qp.base.arrays import Array, Matrix, as_matrix, by_name, column_names
from svm_qp.kernels.embedding import Embedding


class Kernel(ABC):
    """K(x, z) = ⟨φ(x), φ(z)⟩. Subclasses are frozen dataclasses of their parameters."""

    name: ClassVar[str]  # as in scikit-learn, problem files and the command line
    formula: ClassVar[str] = ""  # in LaTeX
    named: ClassVar[dict[str, type["Kernel"]]] = {}

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Kernel.named[cls.name] = cls

    @abstractmethod
    def embed(self, X: Matrix) -> Embedding:
        """The rows of a checked matrix, as points φ(xᵢ)."""

    def trained_on(self, X: Matrix, given: Any) -> "Kernel":
        """The kernel for the training rows X, which the user gave as `given`."""
        return self

    def feature_map(self, X: Any) -> Array:
        """φ(X), for the kernels that have a finite one."""
        raise ValueError(f"{self!r} has no explicit feature map, and so no primal.")

    def prefers_feature_map(self, X: Matrix) -> bool:
        """Whether an SVM on X is better solved on φ(X) than through kernel values."""
        return False

    def __call__(self, A: Any, B: Any = None) -> Array:
        """The matrix of K(Aᵢ, Bⱼ). B defaults to A. Data frames are matched by column name."""
        right = as_matrix(A, "A") if B is None else as_matrix(B, "B")
        points = self.trained_on(right, A if B is None else B).embed(right)
        if B is None:
            return points.gram()
        left = as_matrix(by_name(A, column_names(B), "A"), "A")
        if left.shape[1] != right.shape[1]:
            raise ValueError(f"A has {left.shape[1]} columns, but B has {right.shape[1]}.")
        return points.embed(left).gram(points)

    @staticmethod
    def from_name(name: str, **parameters: Any) -> "Kernel":
        """The kernel called `name`, given those of `parameters` that it has."""
        if name not in Kernel.named:
            raise ValueError(f"kernel must be one of {', '.join(Kernel.named)}, not {name!r}.")
        kind: Any = Kernel.named[name]
        return kind(**{f.name: parameters[f.name] for f in fields(kind) if f.name in parameters})
