"""Time svm_qp beside its peers, and print Markdown tables.

    python benchmarks/run.py DATA_FOLDER [KIND ...]

Each contender runs in a process of its own, so that memory and thread pools stay apart.
"""

import argparse
import json
import multiprocessing
import re
import statistics
import time
from contextlib import suppress
from pathlib import Path

import workloads
from contenders import CONTENDERS
from joblib.externals.loky import get_reusable_executor

ENOUGH = 1.5  # seconds of repeats
PATIENCE = 20.0  # a peer that needs this long, and ten times the fastest peer so far, is stopped


def megabytes(field):
    status = Path("/proc/self/status")
    return (
        int(re.search(rf"{field}:\s*(\d+)", status.read_text())[1]) / 1e3 if status.exists() else 0
    )


def measure(workload, name, X, y, pipe):
    """Send the best time, the peak memory above that at the start, and the accuracy."""
    contender = CONTENDERS[workload.kind][name]
    if (
        workload.kind != "grid" and name != "liblinear"
    ):  # imports and compiled code load on a sample
        with suppress(ValueError):
            contender(*workload.sample(X, y, 200), workload.spec)[0]()
    call, judge = contender(X, y, workload.spec)
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, times = megabytes("VmRSS"), []
    while (sum(times) < ENOUGH and len(times) < 200) or (len(times) < 3 and sum(times) < 10):
        result, start = None, time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            memory = megabytes("VmHWM") - before
            pipe.send("first run over")
    pipe.send(
        dict(
            zip(
                ("seconds", "MB", "violation", "gap"),
                (min(times), memory, *judge(result)),
                strict=True,
            )
        )
    )
    get_reusable_executor().shutdown()  # GridSearchCV's workers would outlive this process


def contest(workload, folder):
    """Each contender's figures, or `None` for one that was stopped."""
    (X, y), results = workload.load(folder), {}
    context = multiprocessing.get_context("spawn")
    for name in CONTENDERS[workload.kind]:
        reader, writer = context.Pipe(False)
        process = context.Process(target=measure, args=(workload, name, X, y, writer))
        process.start()
        writer.close()
        limit = max(PATIENCE, 10 * peer) if (peer := fastest_peer(results)) else None
        results[name] = reader.recv() and reader.recv() if reader.poll(limit) else None
        process.join(5 if results[name] else 0)
        process.kill()
    return results


def fastest_peer(results):
    times = [r["seconds"] for name, r in results.items() if r and not name.startswith("ours")]
    return min(times, default=None)


def speed_ups(results):
    peer = fastest_peer(results)
    return {n: peer / r["seconds"] for n, r in results.items() if peer and n.startswith("ours")}


def cell(result):
    if result is None:
        return "stopped"
    errors = [f"{result[key]:.0e}" for key in ("violation", "gap") if result[key] is not None]
    return ", ".join([f"**{result['seconds']:.3g}**", f"{result['MB']:.0f} MB", *errors])


def chart(everything, path):
    """Bars of the speed-ups at tol=1e-3 and 1e-8."""
    from matplotlib.figure import Figure

    kinds = [kind for kind in ("kernel", "linear") if kind in everything]
    figure = Figure((10, 3.8), layout="constrained")
    for ax, kind in zip(figure.subplots(1, len(kinds), squeeze=False)[0], kinds, strict=True):
        ratios = [speed_ups(results) for results in everything[kind].values()]
        for shift, name, colour in (-0.2, "ours 1e-3", "#0072B2"), (0.2, "ours 1e-8", "#E69F00"):
            places, label = [at + shift for at in range(len(ratios))], name.replace("ours ", "tol=")
            widths = [r[name] - 1 for r in ratios]
            ax.barh(places, widths, 0.4, left=1, color=colour, label=label)
        ax.axvline(1, color="black", linewidth=1)
        ax.set(xscale="log", title=kind.capitalize(), xlabel="times faster than the fastest peer")
        ax.set_xticks([0.5, 1, 2, 4, 8, 16, 32, 64], ["½", "1", "2", "4", "8", "16", "32", "64"])
        ax.set_yticks(range(len(ratios)), everything[kind])
        ax.minorticks_off()
        ax.invert_yaxis()
    ax.legend(loc="lower right")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="where the LIBSVM files are")
    parser.add_argument("kinds", nargs="*", help=f"some of {', '.join(CONTENDERS)}")
    parser.add_argument("--workloads", default=Path(__file__).with_name("workloads.toml"))
    parser.add_argument("--json", type=Path, help="also write the figures here")
    parser.add_argument("--chart", help="draw the kernel and linear speed-ups in this image")
    options, everything = parser.parse_args(), {}
    if unknown := set(options.kinds) - set(CONTENDERS):
        parser.error(f"there is no kind of workload called {unknown.pop()}")
    print("Each cell: seconds, peak memory, true KKT violation, relative gap.")
    for kind, listed in workloads.read(options.workloads).items():
        if options.kinds and kind not in options.kinds:
            continue
        names, table = list(CONTENDERS[kind]), everything.setdefault(kind, {})
        print(f"\n| {kind} | {' | '.join(names)} | speed-up |\n|{'---|' * (len(names) + 2)}")
        for workload in listed:
            try:
                table[workload.name] = results = contest(workload, options.folder)
            except FileNotFoundError as error:
                print(f"| {workload.name} | skipped: {error} |")
                continue
            ratios = ", ".join(f"{ratio:.1f}" for ratio in speed_ups(results).values())
            cells = " | ".join(map(cell, results.values()))
            print(f"| {workload.name} | {cells} | {ratios} |", flush=True)
        columns = zip(*(speed_ups(results).values() for results in table.values()), strict=True)
        if means := ", ".join(f"{statistics.geometric_mean(c):.1f}" for c in columns):
            print(f"| geometric mean |{' |' * len(names)} {means} |")
        if options.json:
            options.json.write_text(json.dumps(everything, indent=1))
    if options.chart:
        chart(everything, options.chart)


if __name__ == "__main__":
    main()
