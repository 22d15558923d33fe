"""Text clustering beside k-means, and spelling groups, on labelled public data.

    python benchmarks/text.py DATA [--samples 5] [--model all-MiniLM-L6-v2]

DATA holds `text/banking77_test.csv.gz`, `text/stackoverflow_titles.txt.gz`,
`text/stackoverflow_labels.txt.gz`, `text/thucnews_dev.tsv.gz` and `words/spell_errors.txt.gz`.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from common import lines, timed
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score as nmi

from affinitas import AffinityPropagation
from affinitas.text import TextEncoder, canonical_forms, distinctive_terms

SAMPLE = 5_000
#: A budget in seconds that any one run uses up.
ONCE = 1e-9
PREFERENCES = {"levenshtein": ["auto", "median", -3], "jaro_winkler": ["auto", "median", 0.9]}


def samples(rows, count):
    """Random samples of (text, label) rows; all of them, once, if they are few."""
    if len(rows) <= SAMPLE:
        return [rows]
    orders = (np.random.default_rng(seed).permutation(len(rows)) for seed in range(count))
    return [[rows[row] for row in order[:SAMPLE]] for order in orders]


def measure(rows, model):
    texts, truth = zip(*rows, strict=True)
    count = len(set(truth))
    encoding, X = timed(lambda: TextEncoder(model).fit_transform(texts), ONCE)
    estimator = AffinityPropagation(affinity="cosine", n_clusters=count)
    fitting, ours = timed(lambda: estimator.fit(X), ONCE)
    theirs, means = timed(lambda: KMeans(count, n_init=10, random_state=0).fit(X), ONCE)
    return nmi(truth, ours.labels_), nmi(truth, means.labels_), encoding, fitting, theirs


def topics(name, target, drawn, model=None):
    ours, means, *seconds = np.array([measure(rows, model) for rows in drawn]).T
    times = "".join(f"{np.median(each):11.2f}" for each in seconds)
    print(
        f"{name:22}{target:7.2f}{ours.mean():7.3f}{ours.min():8.3f}{means.mean():9.3f}{times}",
        flush=True,
    )


def scale(name, rows, size=200_000):
    """Distinct texts, each a real one followed by the start of another."""
    pairs = np.random.default_rng(0).integers(len(rows), size=(size, 2))
    texts = [f"{rows[first][0]} {rows[second][0][:8]}" for first, second in pairs]
    encoding = timed(lambda: TextEncoder().fit_transform(texts), ONCE)[0]
    terms = timed(lambda: distinctive_terms(texts, pairs[:, 0] % 300), ONCE)[0]
    print(f"{name}, {size:,} texts: encode {encoding:.1f} s, terms {terms:.1f} s")


def spellings(entries, size):
    """Each right spelling has weight 5, as if seen that often, and each wrong one 1."""
    strings, rights = [], []
    for row in np.random.default_rng(0).choice(len(entries), size, replace=False):
        right, wrong = entries[row].lower().split(": ")
        variants = [right, *(each.split("*")[0] for each in wrong.split(", "))]
        strings += variants
        rights += [right] * len(variants)
    weight = np.where(np.equal(strings, rights), 5, 1)
    for affinity, preferences in PREFERENCES.items():
        for preference in preferences:
            model = AffinityPropagation(affinity=affinity, preference=preference)
            forms = canonical_forms(strings, model.fit(strings, sample_weight=weight))
            correct = np.equal([forms[each] for each in strings], rights).mean()
            found = len(model.cluster_centers_indices_)
            print(f"{size:5}{len(strings):9}  {affinity:14}{preference:>10}{found:8}{correct:9.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--samples", type=int, default=5)
    parser.add_argument("--model", help="also cluster banking77 with this model")
    options = parser.parse_args()
    folder = options.data
    banking = list(csv.reader(lines(folder, "banking77_test.csv.gz")))[1:]
    columns = (lines(folder, f"stackoverflow_{name}.txt.gz") for name in ("titles", "labels"))
    titles = list(zip(*columns, strict=True))
    headlines = [line.rsplit("\t", 1) for line in lines(folder, "thucnews_dev.tsv.gz")]

    measure(banking[:500], options.model)  # compiles the kernels and loads the model
    print(f"{'NMI':23}target   mean  lowest  k-means   encode s  cluster s  k-means s")
    topics("banking77", 0.65, [banking])
    topics("StackOverflow", 0.62, samples(titles, options.samples))
    topics("THUCNews", 0.30, samples(headlines, options.samples))
    if options.model:
        topics("banking77, model", 0.79, [banking], options.model)
    print()
    scale("StackOverflow", titles)
    scale("THUCNews", headlines)
    print("\nwords  strings  affinity      preference  groups  correct")
    for size in 30, 500:
        spellings(lines(folder, "spell_errors.txt.gz"), size)


if __name__ == "__main__":
    main()
