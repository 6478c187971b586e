"""Problem files: a small SVM problem and its known answer, as JSON."""

import json
import math
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from svm_qp.formulations import KernelDual
from svm_qp.kernels import Kernel, Linear

KEYS = {"X", "y", "C", "kernel", "sample_weight", "about", "expect", "how_known"}


def load_problem(path: str | PathLike[str]) -> Any:
    """The formulation in a problem file: a primal for the linear kernel, else a `KernelDual`.

    The file holds `X`, `y` and, if wanted, `C` (null is the hard margin), `kernel` and
    `sample_weight`. Its `about` and `expect` become attributes of the formulation.
    """
    try:
        spec = json.loads(Path(path).read_bytes())
        if not isinstance(spec, dict) or not {"X", "y"} <= spec.keys():
            raise ValueError('it needs an object with the keys "X" and "y".')
        if unknown := sorted(spec.keys() - KEYS):
            raise ValueError(
                f"it has the key {unknown[0]!r}; the keys are {', '.join(sorted(KEYS))}."
            )
        C, kernel = spec.get("C", 1.0), _kernel(spec.get("kernel", {"name": "linear"}))
        problem = KernelDual(
            spec["X"],
            spec["y"],
            kernel=kernel,
            C=math.inf if C is None else C,
            sample_weight=spec.get("sample_weight"),
        )
    except ValueError as error:
        raise ValueError(f"{path} is not a valid problem file: {error}") from None
    problem = problem.primal() if isinstance(kernel, Linear) else problem
    return problem._as(type(problem), about=spec.get("about", ""), expect=spec.get("expect", {}))


def _kernel(spec: Any) -> Kernel:
    if not isinstance(spec, dict) or not isinstance(spec.get("name"), str):
        raise ValueError('kernel must be an object like {"name": "rbf", "gamma": 0.5}.')
    kernel: Any = Kernel.from_name(**spec)
    if unknown := sorted(spec.keys() - {"name", *(field.name for field in fields(kernel))}):
        raise ValueError(f"the {kernel.name} kernel has no parameter {unknown[0]!r}.")
    return kernel
