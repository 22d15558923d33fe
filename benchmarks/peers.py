"""Awkward inputs and single features, beside each peer that does the same job."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import kmedoids
import naffprop
import numpy as np
from common import arguments, awkward, best_time, fit, header, mixture, row, seconds, timed
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.metrics import pairwise_distances

import affinitas

SIZES = (100, 1_000, 5_000, 100_000)
#: R takes minutes for each fit beyond the first size, and no peer's matrices fit beyond the second.
R_POINTS, MATRIX_POINTS = 1_000, 5_000


def in_r(X, job, before=""):
    """The time of an apcluster expression on `x`, whose similarities `s` are a function."""
    if len(X) > R_POINTS or not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "x", X)
        program = (
            "suppressMessages(library(apcluster)); x <- as.matrix(read.table('x')); "
            f"s <- negDistMat(r = 2); {before}\n cat('\\n', system.time({job})[['elapsed']])"
        )
        printed = subprocess.check_output(
            ["Rscript", "-e", program], cwd=folder, stderr=subprocess.DEVNULL
        )
    return max(float(printed.split()[-1]), 0.001)


def beside(ours, *theirs):
    """The times, and how many times as fast as the fastest peer we are."""
    fastest = min(filter(None, theirs), default=None)
    times = (seconds(took) if took else "" for took in (ours, *theirs))
    return *times, f"{fastest / ours:.3g}×" if fastest else ""


def defaults(sizes):
    header("defaults", "points", "affinitas", "scikit-learn", "naffprop", "R apcluster", "speed-up")
    for n in sizes:
        for name, (X, factor) in awkward(n).items():
            sample = X[:: 1 + n // 500]
            preference = -factor * np.median(cdist(sample, sample, "sqeuclidean"))
            given = {} if factor == 1 else {"preference": preference}
            models = [library.AffinityPropagation(**given) for library in (cluster, naffprop)]
            theirs = [
                timed(lambda X=X, model=model: model.fit(X), 0.1)[0] if n <= MATRIX_POINTS else None
                for model in models
            ]
            theirs.append(in_r(X, f"apcluster(s, x{f', p = {preference}' * bool(given)})"))
            row(name, f"{n:,}", *beside(best_time(lambda X=X, o=given: fit(X, **o)), *theirs))


def counts(sizes):
    header("n_clusters=10", "points", "affinitas", "FasterPAM", "speed-up", "cost against it")
    for n in sizes:
        for name, (X, factor) in awkward(n).items():
            if factor != 1:
                continue
            ours, theirs, excess = best_time(lambda X=X: fit(X, n_clusters=10)), None, ""
            if n <= MATRIX_POINTS:
                theirs, found = timed(
                    lambda X=X: kmedoids.fasterpam(
                        pairwise_distances(X, squared=True), 10, random_state=0
                    ),
                    0.2,
                )
                cost = cdist(X, X[found.medoids], "sqeuclidean").min(axis=1).sum()
                excess = f"{-fit(X, n_clusters=10).net_similarity_ / cost - 1:+.2%}"
            row(name, f"{n:,}", *beside(ours, theirs), excess)


def features(sizes):
    header("feature", "points", "affinitas", "peer", "speed-up")
    for n in sizes:
        X = mixture(np.random.default_rng(n), n)
        ours, theirs = fit(X[:1000]), cluster.AffinityPropagation(damping=0.8).fit(X[:1000])
        times = (best_time(lambda X=X, model=model: model.predict(X)) for model in (ours, theirs))
        row("`predict`; scikit-learn", f"{n:,}", *beside(*times))
        if n > R_POINTS:
            continue
        jobs = {
            "apclusterK(s, x, 10)": lambda X=X: fit(X, n_clusters=10),
            "preferenceRange(s(x), exact = TRUE)": lambda X=X: affinitas.preference_range(X),
            "aggExCluster(x = found)": lambda X=X, m=ours: affinitas.exemplar_hierarchy(m, X),
        }
        for call, job in jobs.items():
            in_peer = in_r(X, call, "found <- apcluster(s, x)")
            row(f"R's `{call.split('(')[0]}`", f"{n:,}", *beside(best_time(job), in_peer))


if __name__ == "__main__":
    options = arguments(__doc__, most="leave out sizes above this")
    for case in (defaults, counts, features):
        if case.__name__ in options.cases or not options.cases:
            case([n for n in SIZES if n <= (options.most or n)])
