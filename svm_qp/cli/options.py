"""The command's arguments and options, each declared once."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

# Each formulation's estimator.
FORMULATIONS = {
    **dict.fromkeys(("hard-primal", "soft-primal", "wolfe-dual", "kernel-dual"), "SVC"),
    "nu-svc": "NuSVC",
    "svr": "SVR",
    "svr-primal": "SVR",
    "nu-svr": "NuSVR",
    "one-class": "OneClassSVM",
}


def _option(text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, show_default=False, **more)


Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A CSV, TSV or LIBSVM file (plain, .gz or .bz2), a problem's JSON file, or one of "
        "breast_cancer, iris, wine, digits and diabetes.",
    ),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file of svm-qp or of svm-train.")]

Formulation = Annotated[
    str | None,
    _option(
        f"One of {', '.join(FORMULATIONS)}. By default it follows from the labels, the kernel, "
        "--nu and --epsilon.",
        metavar="NAME",
    ),
]
Cost = Annotated[
    float | None, _option("The price of slack; inf is the hard margin. Default 1.", "-C")
]
Nu = Annotated[float | None, _option("ν of nu-svc, nu-svr and one-class. Default 0.5.")]
Epsilon = Annotated[float | None, _option("Half the width of svr's tube. Default 0.1.")]
Kernel = Annotated[
    str | None, _option("linear (the default), rbf, poly, sigmoid or precomputed.", metavar="NAME")
]
Gamma = Annotated[
    str | None, _option("The kernel's γ: a number, scale (the default) or auto.", metavar="GAMMA")
]
Degree = Annotated[int | None, _option("The degree of poly. Default 3.")]
Coef0 = Annotated[float | None, _option("The constant of poly and sigmoid. Default 0.")]
Scale = Annotated[bool, _option("Take each column to the range -1 to 1.", "--scale")]

BACKENDS = "auto, smo, newton, coordinate, cvxopt, cvxpy or cvxpy:SOLVER"
Backend = Annotated[list[str] | None, _option(f"{BACKENDS}. Default auto.", metavar="NAME")]
Backends = Annotated[
    list[str] | None,
    _option(f"{BACKENDS}; repeat for several. Default cvxopt, cvxpy and auto.", metavar="NAME"),
]
Tol = Annotated[float, Option(help="The bound on every KKT residual and on the duality gap.")]
ModelTol = Annotated[float | None, _option("The bound on the residuals. Default: the model's own.")]
TimeLimit = Annotated[float | None, _option("Give up after this long.", metavar="SECONDS")]
Prove = Annotated[
    bool, _option("Also prove the optimum, in rational or ball arithmetic.", "--prove")
]

TuneKernel = Annotated[str, Option(help="rbf, linear, poly or sigmoid.", metavar="NAME")]
Costs = Annotated[list[float] | None, _option("A value of C to try; repeat for several.", "-C")]
Gammas = Annotated[list[float] | None, _option("A value of γ to try; repeat for several.")]
Folds = Annotated[int, Option(help="The number of folds.", min=2)]
TuneScale = Annotated[bool, Option(help="Take each column to the range -1 to 1.")]
Test = Annotated[str | None, _option("Also score the best model on this file.", metavar="FILE")]

Label = Annotated[
    str | None,
    _option(
        "The label's column, by name or by number from 1. Default: the model's, else the last.",
        metavar="COLUMN",
    ),
]
Header = Annotated[bool | None, _option("Whether the table has a header, where that is unclear.")]
Decimal = Annotated[
    str | None, _option("The decimal mark, . or , where that is unclear.", metavar="MARK")
]
Encoding = Annotated[str, Option(help="The data file's encoding.", metavar="NAME")]

Out = Annotated[Path | None, _option("Save the model here.", metavar="MODEL")]
Format = Annotated[
    str | None, _option("svm_qp (the default) or libsvm, for --out.", metavar="NAME")
]
Plot = Annotated[Path | None, _option("Draw the result in a .png, .svg or .pdf.", metavar="FILE")]
Json = Annotated[bool, _option("Print one JSON object in place of the tables.", "--json")]
