"""Random hard problems against precise answers: count the right, the refused and the wrong.

    python benchmarks/sweep.py 0:3000 auto cvxopt cvxpy --jobs 4 --cache answers

To study one seed, with this folder on the path:

    case, truth = sweep.instance(7), sweep.truth(7)
    solution = posing.problem(case).solve()
"""

import argparse
import hashlib
import pickle
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import judging
import numpy as np
import qp_cases
import qp_reference
import reference
import svm_cases
from joblib import Parallel, delayed

# The families take turns by seed. Those with several forms or shapes get several turns.
TURNS = ["svc", "svc", "nu-svc", "svr", "svr", "nu-svr", "one-class", "qp", "qp", "qp"]
FAMILIES = list(dict.fromkeys(TURNS))
TOLERANCES = {"1e-8": False, "1e-3": True}  # and whether that is an estimator's
COLUMNS = {
    "right": "Right",
    "refused": "Refused",
    "wrong": "Wrong",
    "fittable": "Refused, LIBSVM near",
    "far": "Right, both far",
}
DETAIL = 400  # characters of an explanation that are printed


def family(seed):
    return TURNS[seed % len(TURNS)]


def instance(seed):
    """This seed's `SVMCase` or `QPCase`."""
    rng = np.random.default_rng(seed)
    return qp_cases.draw(rng) if family(seed) == "qp" else svm_cases.draw(rng, family(seed))


def truth(seed, cache=None):
    """This seed's reference answer, kept in the folder `cache` if one is given.

    A file is named by its problem and by the code that solved it, so it cannot go stale.
    """
    case = instance(seed)
    solver = qp_reference if case.family == "qp" else reference
    if cache is None:
        return solver.solve(case)
    key = hashlib.sha256(pickle.dumps(case) + Path(solver.__file__).read_bytes()).hexdigest()
    path = Path(cache, f"{seed}-{key[:16]}.pickle")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".part")  # so that an interrupted run leaves no half answer
        draft.write_bytes(pickle.dumps(solver.solve(case)))
        draft.replace(path)
    return pickle.loads(path.read_bytes())


def run(seed, backends, cache=None):
    """The tolerance, backend, verdict and seconds of each trial of this seed."""
    case, answer, trials = instance(seed), truth(seed, cache), []
    for tol, loose in TOLERANCES.items():
        for backend in () if loose and case.family == "qp" else backends:
            start = time.perf_counter()
            verdict = judging.judge(case, answer, backend, loose)
            trials.append((tol, backend, verdict, time.perf_counter() - start))
    return trials


def table(counts, slowest, backends):
    """Markdown, with a row for each family, tolerance and backend, and then their totals."""
    rows = [["Family", "tol", "Backend", *COLUMNS.values(), "Slowest (s)"]]
    rows.append(["---"] * len(rows[0]))
    for name in [*FAMILIES, "all"]:
        for key in [(name, tol, backend) for tol in TOLERANCES for backend in backends]:
            if key in counts:
                rows.append(
                    [*key, *(f"{counts[key][c]:,}" for c in COLUMNS), f"{slowest[key]:.2f}"]
                )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def seed_range(text):
    return range(*map(int, text.split(":")))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seeds", type=seed_range, help="COUNT, or START:STOP")
    parser.add_argument("backends", nargs="*", default=["auto"])
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    parser.add_argument("--cache", metavar="FOLDER", help="where to keep the reference answers")
    options = parser.parse_args()

    seeds = [seed for seed in options.seeds if family(seed) in options.families]
    results = Parallel(options.jobs, return_as="generator")(
        delayed(run)(seed, options.backends, options.cache) for seed in seeds
    )
    counts, slowest = defaultdict(Counter), defaultdict(float)
    for seed, trials in zip(seeds, results, strict=True):
        for tol, backend, (outcome, detail, flag), seconds in trials:
            for key in (family(seed), tol, backend), ("all", tol, backend):
                counts[key].update([outcome, flag])
                slowest[key] = max(slowest[key], seconds)
            if outcome != "right":
                summary = " ".join(detail.split())[:DETAIL]
                print(
                    f"{seed} {outcome} tol={tol} {backend} {instance(seed)}: {summary}", flush=True
                )
    print(f"\n{table(counts, slowest, options.backends)}")
    return any(count["wrong"] for count in counts.values())


if __name__ == "__main__":
    sys.exit(int(main()))
