"""The five commands' signatures. Their work is imported on use, so that --help is quick."""

import os
import sys
import warnings
from types import SimpleNamespace
from typing import Any

import typer

from svm_qp.base.errors import SVMQPError
from svm_qp.cli import options as o
from svm_qp.cli.messages import fail, say

UTF8 = "utf-8-sig"
app = typer.Typer(
    help="Support vector machines as explicit quadratic programs, with every answer verified.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def solve(
    data: o.Data,
    formulation: o.Formulation = None,
    C: o.Cost = None,
    nu: o.Nu = None,
    epsilon: o.Epsilon = None,
    kernel: o.Kernel = None,
    gamma: o.Gamma = None,
    degree: o.Degree = None,
    coef0: o.Coef0 = None,
    scale: o.Scale = False,
    backend: o.Backend = None,
    tol: o.Tol = 1e-8,
    time_limit: o.TimeLimit = None,
    prove: o.Prove = False,
    label: o.Label = None,
    header: o.Header = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = UTF8,
    out: o.Out = None,
    format: o.Format = None,
    plot: o.Plot = None,
    json: o.Json = False,
) -> None:
    """Solve an SVM and verify the answer."""
    _run("solve", locals())


@app.command()
def compare(
    data: o.Data,
    formulation: o.Formulation = None,
    C: o.Cost = None,
    nu: o.Nu = None,
    epsilon: o.Epsilon = None,
    kernel: o.Kernel = None,
    gamma: o.Gamma = None,
    degree: o.Degree = None,
    coef0: o.Coef0 = None,
    scale: o.Scale = False,
    backend: o.Backends = None,
    tol: o.Tol = 1e-8,
    time_limit: o.TimeLimit = None,
    label: o.Label = None,
    header: o.Header = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = UTF8,
    plot: o.Plot = None,
    json: o.Json = False,
) -> None:
    """Solve the primal and the dual on several backends."""
    _run("compare", locals())


@app.command()
def tune(
    data: o.Data,
    C: o.Costs = None,
    kernel: o.TuneKernel = "rbf",
    gamma: o.Gammas = None,
    degree: o.Degree = None,
    coef0: o.Coef0 = None,
    scale: o.TuneScale = True,
    folds: o.Folds = 5,
    tol: o.Tol = 1e-3,
    test: o.Test = None,
    label: o.Label = None,
    header: o.Header = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = UTF8,
    out: o.Out = None,
    format: o.Format = None,
    plot: o.Plot = None,
    json: o.Json = False,
) -> None:
    """Choose a classifier's C and gamma by cross-validation."""
    _run("tune", locals())


@app.command()
def predict(
    model: o.Model,
    data: o.Data,
    label: o.Label = None,
    header: o.Header = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = UTF8,
    json: o.Json = False,
) -> None:
    """Print a prediction for each row, and the score to stderr."""
    _run("predict", locals())


@app.command()
def verify(
    model: o.Model,
    data: o.Data,
    C: o.Cost = None,
    nu: o.Nu = None,
    epsilon: o.Epsilon = None,
    tol: o.ModelTol = None,
    label: o.Label = None,
    header: o.Header = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = UTF8,
    json: o.Json = False,
) -> None:
    """Recheck a model on its training data, with no solver."""
    _run("verify", locals())


def main(arguments: list[str] | None = None) -> None:
    """Run the command. It exits with 1 if a solve or a check fails, and with 2 for bad input."""
    for stream in sys.stdout, sys.stderr:
        if hasattr(stream, "reconfigure"):  # a console that lacks α must not end a long solve
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            app(arguments, prog_name="svm-qp")
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}." if error.filename else error, 2)
    except ValueError as error:
        fail(error, 2)
    except SVMQPError as error:
        fail(error, 1)
    except MemoryError as error:
        fail(f"Out of memory. {error}", 1)


def _run(name: str, arguments: dict[str, Any]) -> None:
    try:
        from svm_qp.cli import applying, fitting

        command = getattr(fitting, name, None) or getattr(applying, name)
        ok = command(SimpleNamespace(**arguments))
        sys.stdout.flush()
    except KeyboardInterrupt:
        fail("Interrupted.", 130)
    except BrokenPipeError:  # the reader has left; Python's own last flush must not find that out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    sys.exit(0 if ok else 1)
