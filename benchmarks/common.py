"""What the benchmarks share: data, timing, peak memory and tables."""

import argparse
import gzip
import multiprocessing
import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits, make_blobs

#: Peers keep several n x n matrices, so they are not run beyond this.
PEER_POINTS = 11_000
NUMBERS = {"damping": 0.9, "max_iter": 1000, "convergence_iter": 50}
TEXTBOOK = {"polish": False, "method": "exact", **NUMBERS}
GENERATED = {
    "digits": lambda: load_digits().data,
    "blobs_2d": lambda: make_blobs(3000, centers=15, random_state=0)[0],
    "noise_20": lambda: np.random.default_rng(0).normal(size=(20, 2)),
    "noise_100": lambda: np.random.default_rng(0).normal(size=(100, 2)),
}


def arguments(description, **numbers):
    """`--data` is a folder of public sets, laid out as docs/benchmarks.md describes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", help="run only these")
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    for name, meaning in numbers.items():
        parser.add_argument(f"--{name}", type=int, default=0, help=meaning)
    warnings.simplefilter("ignore")
    return parser.parse_args()


def find(folder, pattern):
    if folder is None or not (found := sorted(folder.glob(f"*/{pattern}"))):
        sys.exit(f"{pattern} is a public data set: give the folder that holds it with --data.")
    return found[0]


def load(folder, name):
    return {"X": GENERATED[name]()} if name in GENERATED else np.load(find(folder, f"{name}.npz"))


def lines(folder, name):
    return gzip.decompress(find(folder, name).read_bytes()).decode().splitlines()


def similarities(arrays):
    if "S" in arrays:
        return arrays["S"].astype(float)
    X = arrays["X"].astype(float)
    X -= X.mean(axis=0).round()
    S, norms = X @ X.T, (X * X).sum(axis=1)
    S *= 2
    S -= norms
    S -= norms[:, None]
    return S


def timed(function, budget=1.0):
    """The least time of as many runs as fit in `budget` seconds, and the result."""
    times = []
    while sum(times) < budget and len(times) < 50:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def warm(function, budget=1.0):
    function()
    return timed(function, budget)


def best_time(job):
    """Quick jobs are repeated, so that loading kernels does not count."""
    took = timed(job, 0.2)[0]
    return min(took, timed(job, 0.2)[0]) if took < 2 else took


def fit(X, weight=None, **options):
    from affinitas import AffinityPropagation  # a peer's own process should not load it

    return AffinityPropagation(**options).fit(X, sample_weight=weight)


def mixture(rng, n, d=8):
    return rng.normal(size=(n, d)) + rng.normal(0, 3, (20, d))[rng.integers(20, size=n)]


def awkward(n):
    """Each input, and its preference as a multiple of the median."""
    rng = np.random.default_rng(n)
    return {
        "uniform noise": (rng.random((n, 5)), 1),
        "heavy tails": (rng.standard_cauchy((n, 3)), 1),
        "many duplicates": (mixture(rng, n, 2).round(), 1),
        "sorted rows": (np.sort(mixture(rng, n), axis=0), 1),
        "1 dimension": (mixture(rng, n, 1), 1),
        "2,000 dimensions": (mixture(rng, n, 2000).astype("f4"), 1),
        "very low preference": (mixture(rng, n), 1e4),
        "very high preference": (mixture(rng, n), 1e-4),
    }


def _measured(function, arguments):
    warnings.simplefilter("ignore")
    result = function(*arguments)
    status = Path("/proc/self/status")
    if status.exists():  # unlike getrusage, this does not inherit the parent's peak
        return result, int(status.read_text().split("VmHWM:")[1].split()[0]) * 1.024e-3
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def apart(function, *arguments):
    """The function's result from a new process, and that process's peak memory in MB."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, function, arguments).result()


def header(*names):
    print()
    row(*names)
    row("---", *["--:"] * (len(names) - 1))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def seconds(value):
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def product_pass(X):
    """The time of one float32 `X @ X.T`, in blocks of rows once it would not fit."""
    X = np.ascontiguousarray(X, np.float32)
    if len(X) <= PEER_POINTS:
        return warm(lambda: X @ X.T)[0]
    out = np.empty((1000, len(X)), np.float32)
    blocks = [X[first : first + 1000] for first in range(0, len(X), 1000)]
    return timed(lambda: [np.matmul(b, X.T, out=out[: len(b)]).shape for b in blocks])[0]
