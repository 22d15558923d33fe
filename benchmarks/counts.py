"""A given count against published optima and FasterPAM, and finding the count."""

import csv

import kmedoids
import numpy as np
from common import arguments, find, header, load, row, seconds, timed, warm
from scipy.spatial.distance import cdist, pdist
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from affinitas import AffinityPropagation, preference_path


def exemplars(X, weight=None, **options):
    return AffinityPropagation(**options).fit(X, sample_weight=weight).cluster_centers_indices_


def published(folder):
    header("problems", "at the best known cost", "worst")
    for certify in (False, True):
        excess = []
        for number in range(1, 40, 2):
            problem = load(folder, f"pmed{number}")
            D = problem["D"].astype(float)
            found = exemplars(
                -D, affinity="precomputed", n_clusters=int(problem["p"]), certify=certify
            )
            excess.append(D[:, found].min(axis=1).sum() / problem["opt"] - 1)
        row(f"OR-Library, {certify=}", f"{excess.count(0)} of 20", f"{max(excess):+.2%}")
    excess = []
    with find(folder, "pmedian_reference.csv").open() as file:
        for case in csv.DictReader(file):
            X = load(folder, case["instance"])["X"]
            D = np.floor(cdist(X, X)) if case["distance"].startswith("floor") else cdist(X, X)
            found = exemplars(-D, affinity="precomputed", n_clusters=int(case["p"]))
            excess.append(D[:, found].min(axis=1).sum() / float(case["value"]) - 1)
    row(
        "fl1400, pcb3038",
        f"{sum(e < 1e-5 for e in excess)} of {len(excess)}",
        f"{max(excess):+.2%}",
    )


def fasterpam(folder):
    header("input", "k", "affinitas", "default fits", "FasterPAM", "cost against it")
    rng = np.random.default_rng(0)
    inputs = {
        "uniform 10,000 × 2": rng.random((10_000, 2)),
        "normal 10,000 × 32": rng.normal(size=(10_000, 32)),
    }
    inputs |= {
        name: load(folder, name)["X"].astype(float) for name in ("pendigits", "eeg_eye_state")
    }
    for name, X in inputs.items():
        default = warm(lambda X=X: exemplars(X, affinity="l2"))[0]
        matrix, D = timed(lambda X=X: pairwise_distances(X))
        for k in (10, 100, 1000):
            ours, found = timed(lambda X=X, k=k: exemplars(X, affinity="l2", n_clusters=k))
            theirs, result = timed(lambda D=D, k=k: kmedoids.fasterpam(D, k, random_state=0))
            excess = D[:, found].min(axis=1).sum() / D[:, result.medoids].min(axis=1).sum() - 1
            row(
                name,
                k,
                seconds(ours),
                f"{ours / default:.1f}",
                seconds(matrix + theirs),
                f"{excess:+.3%}",
            )


def depots(folder):
    with find(folder, "worldcities.csv").open(encoding="utf-8") as file:
        cities = [
            (c["lat"], c["lng"], c["population"]) for c in csv.DictReader(file) if c["population"]
        ]
    X, people = np.array(cities, float)[:, :2], np.array(cities, float)[:, 2]
    model = AffinityPropagation(affinity="haversine", n_clusters=50)
    ours = warm(lambda: model.fit(X, sample_weight=people))[0]
    matrix, D = timed(lambda: -model.affinity_matrix_ * people[:, None])
    theirs, result = timed(lambda: kmedoids.fasterpam(D, 50, random_state=0))
    header("50 depots", "time", "km for each person")
    row("affinitas", seconds(ours), f"{-model.net_similarity_ / people.sum():.1f}")
    row(
        "FasterPAM",
        f"{seconds(theirs)}, after {seconds(matrix)} for its matrix",
        f"{D[:, result.medoids].min(axis=1).sum() / people.sum():.1f}",
    )


def fresh_blobs(seed):
    """2 to 40 clusters of 30 to 200 points, in 2 to 30 dimensions, at least 7 deviations apart."""
    rng = np.random.default_rng(seed)
    k, d = rng.integers(2, 41), rng.integers(2, rng.choice([5, 31]))
    centres, side = [], 7 * k ** (1 / d) * rng.uniform(0.7, 3)
    while len(centres) < k:
        centre, side = side * rng.random(d), side * 1.001
        if not centres or cdist([centre], centres).min() >= 7:
            centres.append(centre)
    if seed % 2:
        centres = np.array(centres) * 7 / pdist(centres).min()
    return np.vstack([c + rng.normal(size=(rng.integers(30, 201), d)) for c in centres]), k


def auto(folder):
    header("input", "true count", "found", "auto, in default fits", "the path")
    for name in ("s1", "s3", "a1", "a3", "unbalance", "d31", "r15", "birch1"):
        X, y = (load(folder, name)[key] for key in "Xy")
        default = warm(lambda X=X: exemplars(X), 0.3)[0]
        took, found = timed(lambda X=X: exemplars(X, preference="auto"))
        path = timed(lambda X=X: preference_path(X))[0]
        row(name, len(set(y)), len(found), f"{took / default:.1f}", f"{path / default:.1f}")
    right = sum(
        len(exemplars(X, preference="auto")) == k for X, k in map(fresh_blobs, range(1000, 1200))
    )
    print(f"\nThe true count on {right} of 200 freshly drawn sets of blobs.")


def shapes(folder):
    inputs = {
        name: [load(folder, name)[key] for key in "Xy"]
        for name in ("spiral", "jain", "flame", "pathbased")
    }
    inputs["moons"] = datasets.make_moons(500, noise=0.06, random_state=0)
    inputs["circles"] = datasets.make_circles(500, noise=0.04, factor=0.5, random_state=0)
    model = AffinityPropagation(affinity="minimax", preference="auto")
    scores = [adjusted_rand_score(y, model.fit_predict(X)) for X, y in inputs.values()]
    header("minimax", *inputs, "mean")
    row("adjusted Rand index", *(f"{score:.3f}" for score in [*scores, np.mean(scores)]))


if __name__ == "__main__":
    options = arguments(__doc__)
    for case in (published, fasterpam, depots, auto, shapes):
        if case.__name__ in options.cases or not options.cases:
            case(options.data)
