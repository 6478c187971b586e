"""The commands that solve: solve, compare and tune. Each returns whether it succeeded."""

import time
from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from svm_qp.analysis.compare import compare as compare_formulations
from svm_qp.base.arrays import as_positive
from svm_qp.base.display import Table
from svm_qp.base.errors import NotSeparableError, SVMQPError
from svm_qp.cli.applying import score
from svm_qp.cli.inputs import read, read_for, read_training, remember
from svm_qp.cli.outputs import check_outputs, draw, save_model, show
from svm_qp.cli.posing import KERNEL_OPTIONS, Job, check_classes, check_kernel, given_options, pose
from svm_qp.cli.reports import kkt_record, pairs_report, proof_record, proofs_table, solution_record
from svm_qp.estimators import SVCCV
from svm_qp.estimators.base import Fit
from svm_qp.files import libsvm_model
from svm_qp.formulations.proving import check_provable

MAX_PANELS = 16


def solve(options: Any) -> bool:
    """Solve the problem, or one for each pair of classes."""
    backend, *others = options.backend or ["auto"]
    if others:
        raise ValueError("solve takes one --backend; compare takes several.")
    check_outputs(options)
    job, limit = pose(options), options.time_limit
    if options.format == "libsvm":
        libsvm_model.check(job.model)
    if options.plot and len(job.tasks) > MAX_PANELS:
        raise ValueError(
            f"--plot draws at most {MAX_PANELS} pairs of classes, not {len(job.tasks)}."
        )
    if options.prove:
        for rows in job.tasks.values():
            check_provable(job.problem(rows))
    deadline = None if limit is None else time.monotonic() + as_positive(limit, "--time-limit")
    fits: dict[str, Fit] = {}
    records, kept, proofs, several = {}, {}, {}, len(job.tasks) > 1
    for name, rows in job.tasks.items():
        left = deadline and (max(deadline - time.monotonic(), 1e-3) if fits else limit)
        try:
            solution = job.problem(rows).solve(backend, tol=options.tol, time_limit=left)
            if options.prove:
                started, proofs[name] = time.monotonic(), solution.prove()
                deadline = deadline and deadline + time.monotonic() - started  # it is for solving
        except SVMQPError as error:
            _report_failure(options, name if several else "", error)
            raise
        fits[name], records[name] = job.model._summary(solution, rows), solution_record(solution)
        if options.prove:
            records[name]["proof"] = proof_record(proofs[name])
        if options.plot or not several:  # each holds a copy of its rows
            kept[name] = solution
    job.model._adopt(job.data, fits)
    save_model(options, job.model)
    record, text = pairs_report(job.model, records) if several else (records[name], kept[name])
    if options.prove:
        text = f"{text}\n\n{proofs_table(proofs) if several else proofs[name]}"
    classes = getattr(job.model, "classes_", None)
    show(options, {"formulation": job.name, "classes": classes, **record}, text)
    if options.plot:
        draw(options.plot, _picture(job), kept)
    return True


def compare(options: Any) -> bool:
    """Compare the primal and the dual, or the one formulation named, across backends."""
    check_outputs(options)
    job = pose(options)
    rows, *others = job.tasks.values()
    if others:
        raise ValueError(
            f"compare takes two classes, but {options.data} has {len(job.model.classes_)}. "
            "solve takes several."
        )
    problems = [problem := job.problem(rows)]
    if options.formulation is None and hasattr(problem, "dual"):
        problems.append(problem.dual())
    elif options.formulation is None and hasattr(problem, "primal") and problem._space.linear:
        problems.insert(0, problem.primal())
    chosen = {"backends": options.backend} if options.backend else {}
    result = compare_formulations(
        *problems, tol=options.tol, time_limit=options.time_limit, **chosen
    )
    record = {
        "agree": result.agree,
        "differ": result.differ,
        "rows": list(map(asdict, result.rows)),
    }
    show(options, record, result)
    solved = [solution for solution in result.solutions if solution is not None]
    if options.plot and solved:
        draw(options.plot, _picture(job), {"": solved[0]})
    return bool(solved) and not result.differ


def tune(options: Any) -> bool:
    """Search the grid, and refit the best on all the rows."""
    check_outputs(options)
    check_kernel(given_options(options, *KERNEL_OPTIONS), options.kernel, options.scale)
    data = read_training(options)
    check_classes(data, options.data, sure=False)
    if options.test:  # a file that cannot be read should not wait for the search
        names, base = data.names, data.reading.get("base")
        read(options, options.test, names=names, width=data.X.shape[1], base=base)
    settings = given_options(options, "kernel", "degree", "coef0", "scale", "tol")
    settings |= {
        name: grid for name, grid in (("Cs", options.C), ("gammas", options.gamma)) if grid
    }
    if options.folds > (largest := np.unique(np.asarray(data.y), return_counts=True)[1].max()):
        raise ValueError(f"--folds must be at most {largest}, the size of the largest class.")
    folds = StratifiedKFold(options.folds, shuffle=True, random_state=0)  # files are often sorted
    search = SVCCV(cv=folds, **settings).fit(data.X, data.y, data.weights)
    model = search.best_estimator_
    remember(model, data)
    save_model(options, model)
    record = {"C": search.C_, "gamma": search.gamma_, "cv_accuracy": search.best_score_}
    rows = [*search.best_params_.items(), ("cross-validated accuracy", f"{search.best_score_:.3%}")]
    notes = []
    if options.test:
        ready, test = read_for(model, options, options.test)
        if test.y is None:
            raise ValueError(f"{options.test} has no labels to score; see --label.")
        result, summary = score(ready, ready.predict(test.X), test.y)
        record["test_accuracy"], notes = result["accuracy"], [f"On the test file: {summary}"]
    title = f"Best of {len(search.cv_results_['params'])} settings: {model.kkt_.verdict}"
    show(options, record | kkt_record(model.kkt_), Table(title, rows, notes=notes).text())
    if options.plot:
        draw(options.plot, "grid", {"": search})
    return True


def _picture(job: Job) -> str:
    flat = job.data.X.shape[1] == 2 and job.model.kernel != "precomputed"
    return "boundary" if flat and hasattr(job.model, "classes_") else "kkt"


def _report_failure(options: Any, pair: str, error: SVMQPError) -> None:
    """Name the pair in the error, and give --json, --prove and --plot what there is."""
    if pair:
        error.args = (f"For {pair}, counting only their rows: {error}",)
    record = {"status": type(error).__name__, "verified": False, "error": str(error)}
    if options.prove and isinstance(error, NotSeparableError):
        proof = error.witness.prove()
        show(options, record | {"proof": proof_record(proof)}, proof)
    elif options.json:
        show(options, record, "")
    if options.plot and isinstance(error, NotSeparableError):
        draw(options.plot, "witness", {pair: error.witness})
