"""Large inputs: time, and the whole process's peak memory."""

import tempfile
from pathlib import Path

import numpy as np
from common import (
    TEXTBOOK,
    apart,
    arguments,
    header,
    lines,
    load,
    product_pass,
    row,
    seconds,
    timed,
)
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from affinitas import AffinityPropagation


def blobs(n, d, centres, kind=np.float32):
    """Like `make_blobs`, without its several copies."""
    rng = np.random.default_rng(0)
    X, middles = rng.standard_normal((n, d), kind), rng.uniform(-10, 10, (centres, d))
    for first in range(0, n, 100_000):
        part = X[first : first + 100_000]
        part += middles[rng.integers(centres, size=len(part))]
    return X


def report(X, **options):
    AffinityPropagation(**options).fit(X[:3000, :3000] if hasattr(X, "ndim") else X[:3000])
    took, model = timed(lambda: AffinityPropagation(**options).fit(X), 1e-9)
    return took, f"{len(model.cluster_centers_indices_):,} clusters, {model.method_}", model


def letter(folder):
    return report(load(folder, "letter")["X"], **TEXTBOOK)[:2]


def exact_100k(_):
    X = make_blobs(100_000, 64, centers=300, cluster_std=5, random_state=0)[0]
    took, note, _ = report(X, **TEXTBOOK | {"max_iter": 200, "convergence_iter": 200})
    return took, f"{note}; {took / product_pass(X):.1f} passes of `X @ X.T`"


def plane_1m(_):
    return report(blobs(1_000_000, 2, 100, np.float64))[:2]


def plane_1m_kmeans(_):
    X = blobs(1_000_000, 2, 100, np.float64)
    took, _, model = report(X)
    count = len(model.cluster_centers_)
    theirs, means = timed(lambda: KMeans(count, random_state=0).fit(X), 1e-9)
    error = ((X - model.cluster_centers_[model.labels_]) ** 2).sum() / means.inertia_
    return took, f"{theirs / took:.1f}× as fast as KMeans, {error - 1:+.1%} squared error"


def plane_10m(_):
    return report(blobs(10_000_000, 2, 100, np.float64))[:2]


def wide_100k(_):
    return report(blobs(100_000, 128, 1000))[:2]


def wide_1m(_):
    return report(blobs(1_000_000, 128, 1000))[:2]


def noise_100k(_):
    return report(blobs(100_000, 128, 1))[:2]


def noise_1m(_):
    return report(blobs(1_000_000, 128, 1))[:2]


def surnames(folder):
    names = [line.split()[0] for line in lines(folder, "census1990_surnames.txt.gz")]
    return report(names, affinity="levenshtein")[:2]


def texts_200k(folder):
    from affinitas.text import TextEncoder

    titles, rng = lines(folder, "stackoverflow_titles.txt.gz"), np.random.default_rng(0)
    words = " ".join(titles).split()
    texts = [
        f"{title} {words[a]} {words[b]}"
        for title in titles
        for a, b in rng.integers(len(words), size=(10, 2))
    ]
    encoding, X = timed(lambda: TextEncoder().fit_transform(texts), 1e-9)
    took, note, _ = report(X, affinity="cosine")
    return encoding + took, note


def mapped_40k(_):
    X = blobs(40_000, 8, 100)
    with tempfile.TemporaryDirectory() as folder:
        path, norms = Path(folder) / "S.npy", (X * X).sum(axis=1)
        with path.open("wb") as file:
            for first in range(0, len(X), 500):
                part = slice(first, first + 500)
                np.minimum(2 * X[part] @ X.T - norms - norms[part, None], 0).tofile(file)
        S = np.memmap(path, np.float32, "r", shape=(len(X), len(X)))
        took, note, _ = report(S, affinity="precomputed")
    return took, f"{note}; the memory includes the mapping's {S.nbytes / 1e6:,.0f} MB"


def dask_workers(_):
    import dask.array as da
    from distributed import Client, LocalCluster

    X = da.concatenate([da.from_array(part) for part in np.split(blobs(800_000, 32, 200), 16)])
    times = []
    for workers in (1, 2):
        options = {"n_workers": workers, "threads_per_worker": 1, "dashboard_address": None}
        with LocalCluster(host="127.0.0.1", silence_logs=50, **options) as cluster, Client(cluster):
            data = X.persist()
            AffinityPropagation(n_jobs=1).fit(data[::20])
            times.append(timed(lambda data=data: AffinityPropagation(n_jobs=1).fit(data), 1e-9)[0])
    return times[1], f"two workers are {times[0] / times[1]:.2f}× as fast as one"


PUBLIC = [letter, surnames, texts_200k]
CASES = [
    exact_100k,
    plane_1m,
    plane_1m_kmeans,
    plane_10m,
    wide_100k,
    wide_1m,
    noise_100k,
    noise_1m,
    mapped_40k,
    dask_workers,
]

if __name__ == "__main__":
    options = arguments(__doc__)
    header("job", "time", "peak memory", "result")
    for case in CASES + PUBLIC * bool(options.data):
        if case.__name__ in options.cases or not options.cases:
            (took, note), peak = apart(case, options.data)
            row(case.__name__, seconds(took), f"{peak:,.0f} MB", note)
