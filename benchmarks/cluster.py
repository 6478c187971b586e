"""Solve a linear SVM on made-up rows that do not fit in the workers' memory.

    python benchmarks/cluster.py --rows 20000000 --features 20 --compare

The rows are written to disk first, one file for each chunk, and every pass reads them again.
"""

import argparse
import tempfile
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import svm_qp as sq

CHUNK_ENTRIES = 5_000_000


def write(folder, rows, features):
    """X and y as Dask arrays over files."""
    rng, step = np.random.default_rng(0), CHUNK_ENTRIES // features
    direction, Xs, ys = rng.normal(size=features) / np.sqrt(features), [], []
    for start in range(0, rows, step):
        X = rng.normal(size=(min(step, rows - start), features))
        y = (X @ direction + 0.5 * rng.normal(size=len(X)) > 0.2).astype(np.int8)
        for name, array, parts in ("X", X, Xs), ("y", y, ys):
            np.save(path := Path(folder) / f"{name}{start}.npy", array)
            parts.append(da.from_delayed(dask.delayed(np.load)(path), array.shape, array.dtype))
    return da.concatenate(Xs), da.concatenate(ys)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--features", type=int, default=20)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory", default="750MB", help="of each worker")
    parser.add_argument("--compare", action="store_true", help="also solve in memory")
    options = parser.parse_args()
    workers = {
        "n_workers": options.workers,
        "threads_per_worker": 1,
        "memory_limit": options.memory,
    }
    with tempfile.TemporaryDirectory() as folder:
        X, y = write(folder, options.rows, options.features)
        with LocalCluster(**workers, host="127.0.0.1", dashboard_address=None) as c, Client(c):
            sq.SoftMarginPrimal(X[:5000], y[:5000]).solve()  # loads the code on the workers
            start, marks = time.perf_counter(), []
            s = sq.SoftMarginPrimal(X, y).solve(progress=marks.append)
            seconds = time.perf_counter() - start
        spans = np.diff([0, *(mark.seconds for mark in marks)])
        solving = sum(span for span, m in zip(spans, marks, strict=True) if m.stage != "pass")
        print(
            f"{options.rows:,} × {options.features} ({X.nbytes / 1e9:.2g} GB): {seconds:.1f} s, of "
            f"which {solving:.1f} s on the client; {s.passes} passes over X; "
            f"{s.traffic / 1e6:.1f} MB sent; gap {s.kkt.gap:.0e}; residual {s.kkt.residual:.0e}"
        )
        if options.compare:
            X, y = dask.compute(X, y)
            start = time.perf_counter()
            local = sq.SoftMarginPrimal(X, y).solve()
            miss = np.abs(np.r_[s.w - local.w, s.b - local.b]).max()
            print(f"in memory: {time.perf_counter() - start:.1f} s; w and b differ by {miss:.0e}")


if __name__ == "__main__":
    main()
