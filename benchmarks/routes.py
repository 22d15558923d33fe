"""What the approximate routes and Dask lose against exact messages on all points."""

import dask
import dask.array as da
import numpy as np
from common import arguments, fit, header, lines, load, row
from sklearn.feature_extraction.text import TfidfVectorizer


def loss(exact, other, ceiling=0):
    lost = exact.net_similarity_ - other.net_similarity_
    return f"{lost / (ceiling - exact.net_similarity_):.2%}"


def numeric(folder):
    header(
        "input",
        "approximate",
        "Dask, in file order",
        "shuffled",
        "in file order, 100 clusters",
        "shuffled",
    )
    for name in ("mnist_5k", "pendigits", "letter", "eeg_eye_state", "s1", "unbalance"):
        X = load(folder, name)["X"]
        orders = X, np.random.default_rng(0).permutation(X)
        parts = [da.from_array(rows, chunks=(len(X) // 8 + 1, -1)) for rows in orders]
        free, fixed = fit(X, method="exact"), fit(X, method="exact", n_clusters=100)
        with dask.config.set(scheduler="synchronous"):
            row(
                name,
                loss(free, fit(X, method="approximate")),
                *(loss(free, fit(each, preference=free.preference_)) for each in parts),
                *(loss(fixed, fit(each, n_clusters=100)) for each in parts),
            )


def words(folder):
    header("input", "approximate")
    names = [line.split()[0] for line in lines(folder, "census1990_surnames.txt.gz")[:15_000]]
    titles = lines(folder, "stackoverflow_titles.txt.gz")[::2]
    inputs = {
        "15,000 surnames": (names, "levenshtein", 0),
        "TF-IDF of 10,000 titles": (TfidfVectorizer().fit_transform(titles), "cosine", len(titles)),
    }
    for name, (X, affinity, ceiling) in inputs.items():
        exact, rough = (fit(X, affinity=affinity, method=m) for m in ("exact", "approximate"))
        row(name, loss(exact, rough, ceiling))


if __name__ == "__main__":
    options = arguments(__doc__)
    for case in (numeric, words):
        if case.__name__ in options.cases or not options.cases:
            case(options.data)
