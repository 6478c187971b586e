"""From the options and the data to an estimator, and to the formulations that it stands for."""

import math
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from svm_qp.base.arrays import Array
from svm_qp.cli.inputs import read_training, remember
from svm_qp.cli.messages import say
from svm_qp.cli.options import FORMULATIONS
from svm_qp.estimators.base import Data
from svm_qp.files.cells import folded
from svm_qp.files.conversion import FAMILY
from svm_qp.files.dataset import Dataset
from svm_qp.kernels import Kernel

KERNEL_OPTIONS = "gamma", "degree", "coef0"
TARGETS = {"SVR": "number", "NuSVR": "number", "OneClassSVM": "none"}
MAX_CLASSES = 100  # more numeric labels than this are more likely a regression's targets


@dataclass(frozen=True)
class Job:
    """A formulation's name, its estimator prepared on `data`, and the rows of each pair."""

    name: str
    model: Any
    data: Data
    tasks: dict[str, Array]

    def problem(self, rows: Array) -> Any:
        """The formulation on some rows. An estimator poses the dual, which leads to the others."""
        dual = self.model._formulation(self.data, rows)
        if self.name == "wolfe-dual":
            return dual.primal().dual()
        return dual.primal() if self.name.endswith("primal") else dual


def pose(options: Any) -> Job:
    """The job that the options describe. A problem file's settings are their defaults."""
    name = options.formulation and options.formulation.lower().replace("_", "-")
    if name is not None and name not in FORMULATIONS:
        raise ValueError(f"--formulation must be one of {', '.join(FORMULATIONS)}, not {name!r}.")
    kind = FORMULATIONS.get(name, "" if options.epsilon is None else "SVR")
    data = read_training(options, TARGETS.get(kind, "any"))
    settings: dict[str, Any] = {"kernel": "linear"}
    if problem := data.problem:
        settings = {"kernel": problem.kernel.name, "C": getattr(problem, "C", 1.0)}
        settings |= asdict(problem.kernel)  # type: ignore[call-overload]
    given = given_options(options, "C", "nu", "epsilon", "kernel", *KERNEL_OPTIONS)
    if given.get("gamma", "scale") not in ("scale", "auto"):
        try:
            given["gamma"] = float(given["gamma"])
        except ValueError:
            raise ValueError(
                f"--gamma must be a number, scale or auto, not {options.gamma!r}."
            ) from None
    settings |= given
    name = name or _default(data, settings)
    model = FAMILY[FORMULATIONS[name]](tol=options.tol)
    check_apply(given, model, name)
    check_kernel(given, settings["kernel"], options.scale)
    if name == "wolfe-dual" and settings["kernel"] != "linear":
        raise ValueError("wolfe-dual is for the linear kernel; the others take kernel-dual.")
    if name == "hard-primal":
        if given.get("C", math.inf) != math.inf:
            raise ValueError("-C does not apply to hard-primal, where C is infinite.")
        settings["C"] = math.inf
    if name == "soft-primal" and settings.get("C") == math.inf:
        raise ValueError("soft-primal needs a finite -C; an infinite one is hard-primal.")
    if hasattr(model, "class_weight"):
        check_classes(data, options.data, sure=options.formulation is not None)
    model.set_params(**{key: settings[key] for key in settings.keys() & model.get_params()})
    prepared = model._prepare(data.X, data.y, data.weights, options.scale)
    remember(model, data)
    return Job(name, model, prepared, model._tasks(prepared))


def given_options(options: Any, *names: str) -> dict[str, Any]:
    """Those of the options that the user set."""
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def check_apply(given: dict[str, Any], model: Any, name: str) -> None:
    """Refuse an option that the model would ignore."""
    for option in sorted(given.keys() - model.get_params()):
        raise ValueError(f"{'-C' if option == 'C' else f'--{option}'} does not apply to {name}.")


def check_kernel(given: dict[str, Any], kernel: str, scale: bool) -> None:
    """Refuse an option that the kernel would ignore."""
    own = {field.name for field in fields(Kernel.from_name(kernel, gamma=1.0))}  # type: ignore[arg-type]
    for option in KERNEL_OPTIONS:
        if option in given and option not in own:
            raise ValueError(f"--{option} does not apply to the {kernel} kernel; see --kernel.")
    if scale and kernel == "precomputed":
        raise ValueError("--scale does not apply to a precomputed kernel; tune takes --no-scale.")


def check_classes(data: Dataset, source: str, *, sure: bool) -> None:
    """Refuse labels that do not look like classes, unless the user is `sure` and they could be."""
    classes = np.unique(np.asarray(data.y)).tolist()
    count, real = len(classes), _real(data)
    crowded = count > MAX_CLASSES or count > max(20, data.X.shape[0] / 2)
    if real or (crowded and not sure):
        raise ValueError(
            f"{source} has {count:,} different labels, which do not look like classes. Check "
            "--label, or name the problem with solve --formulation, such as svr for a regression."
        )
    seen: dict[str, Any] = {}
    for label in classes:
        if (first := seen.setdefault(folded(str(label)), label)) != label:
            say(f"Warning: the classes {first!r} and {label!r} differ only in case or spacing.")
            return


def _real(data: Dataset) -> bool:
    y = np.asarray(data.y)
    return y.dtype.kind == "f" and (data.problem is None or bool((y % 1).any()))


def _default(data: Dataset, settings: dict[str, Any]) -> str:
    if "nu" in settings:
        return "nu-svr" if _real(data) else "nu-svc"
    if "epsilon" in settings or _real(data):
        return "svr"
    if settings["kernel"] != "linear":
        return "kernel-dual"
    return "hard-primal" if settings.get("C") == math.inf else "soft-primal"
