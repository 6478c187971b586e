"""Start-up times, and how near the kernel products come to the machine's BLAS limit.

python benchmarks/overheads.py
"""

import os
import subprocess
import sys
import tempfile
import timeit

import numpy as np

import svm_qp as sq

FIRST_SOLVE = """
import time; start = time.perf_counter()
import numpy as np, svm_qp as sq
imported = time.perf_counter()
X = np.random.default_rng(0).normal(size=(2000, 5)); y = X[:, 0] + X[:, 1] ** 2 > 1
solve = lambda: sq.KernelDual(X, y, kernel={!r}).solve()
solve(); first = time.perf_counter(); solve(); second = time.perf_counter()
print(f"import {{imported - start:.2f}} s, first solve +{{2 * first - imported - second:.2f}} s")
"""


def best(call):
    return min(timeit.repeat(call, number=1, repeat=7))


for kernel in "rbf", "linear":
    with tempfile.TemporaryDirectory() as cache:
        for when in "after installing", "in a later process":
            print(f"{kernel}, {when}: ", end="", flush=True)
            command = [sys.executable, "-c", FIRST_SOLVE.format(kernel)]
            subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)

rng = np.random.default_rng(0)
for dtype in np.float32, np.float64:
    A = rng.normal(size=(3000, 3000)).astype(dtype)
    limit = 2 * 3000**3 / best(lambda A=A: A @ A) / 1e9
    print(f"{dtype.__name__}: BLAS reaches {limit:.0f} GFLOP/s")
    for d in 10, 100, 784:
        points = sq.RBF(gamma=1 / d).embed(rng.normal(size=(20_000, d)))
        points = points.single() if dtype == np.float32 else points
        columns, ones = points.take(slice(2048)), np.ones(2048)
        seconds = best(lambda p=points, c=columns, v=ones: p.apply(c, v)) / (20_000 * 2048)
        print(f"  {d} features: {seconds * 1e9:.2f} ns a value, {2e-9 * d / seconds / limit:.0%}")
