"""Write docs/comparison.md and its picture: affinitas beside other methods on the same data."""

import warnings
from pathlib import Path

import kmedoids
import numpy as np
from common import seconds, warm
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from sklearn import cluster, datasets
from sklearn.metrics import adjusted_rand_score

from affinitas import AffinityPropagation

DOCS = Path(__file__).parent.parent / "docs"
PAGE = """# Beside other methods

Written by `python benchmarks/compare.py`. Every method is given the true count and otherwise its
defaults; k-medoids is FasterPAM with its distance matrix, and k-centers is farthest-first
traversal. Distances are to each cluster's own centre, so methods without centres have none. The
best in each column is bold, and affinitas runs with the similarity named beside it.

![The methods' clusters on each input](images/comparison.png)
{tables}
## Where each wins

- **k-means** is far quicker at these sizes, and its centres, which need not be data points, have a
  lower squared error than exemplars can, most of all in many dimensions.
- **k-medoids** solves the same problem as `affinity="l2"` with `n_clusters`. It stops at the first
  local optimum, which makes it quicker below about a thousand points; it needs the whole
  distance matrix, which makes it slower on more.
- **k-centers** is the quickest, and its largest distance is never more than twice the least
  possible, whatever the outliers. Here the others happen to beat it even on that.
- **Spectral clustering** follows shapes, as `affinity="minimax"` does, and copes better where they
  touch or where there are many dimensions. It has no centres and cannot place new points.
- **affinitas** suits you if centres must be real points, the count is unknown, the similarity is
  not Euclidean, or you want to know how far the answer is from the best.
"""


def k_centers(X, k):
    chosen, nearest = [0], cdist(X, X[:1])[:, 0]
    while len(chosen) < k:
        chosen.append(nearest.argmax())
        nearest = np.minimum(nearest, cdist(X, X[chosen[-1:]])[:, 0])
    return cdist(X, X[chosen]).argmin(axis=1), X[chosen]


def fitted(model, X):
    return model.fit(X).labels_, getattr(model, "cluster_centers_", None)


def k_medoids(X, k):
    result = kmedoids.fasterpam(cdist(X, X), k, random_state=0)
    return result.labels, X[result.medoids]


def methods(affinity):
    spectral = {"affinity": "nearest_neighbors", "random_state": 0}
    return {
        f"affinitas, {affinity}": lambda X, k: fitted(
            AffinityPropagation(n_clusters=k, affinity=affinity), X
        ),
        "k-means": lambda X, k: fitted(cluster.KMeans(k, random_state=0), X),
        "k-medoids": k_medoids,
        "k-centers": k_centers,
        "spectral": lambda X, k: fitted(cluster.SpectralClustering(k, **spectral), X),
    }


def table(results):
    formats = ("{:.3f}".format, "{:.3g}".format, "{:.3g}".format, seconds)
    values = np.array(list(results.values()))
    best = np.nanmin(values * [-1, 1, 1, 1], axis=0) * [-1, 1, 1, 1]
    yield "| method | adjusted Rand index | mean squared distance | largest distance | time |"
    yield "|---|--:|--:|--:|--:|"
    for name, scores in results.items():
        texts = [
            ("", form(s), f"**{form(s)}**")[(s == s) + (form(s) == form(b))]
            for form, s, b in zip(formats, map(float, scores), map(float, best), strict=True)
        ]
        yield f"| {name} | {' | '.join(texts)} |"


def main():
    warnings.simplefilter("ignore")
    inputs = {
        "40 blobs, 4,000 points": (
            *datasets.make_blobs(4000, centers=40, center_box=(-60, 60), random_state=3),
            "euclidean",
        ),
        "Two moons, 2,000 points": (
            *datasets.make_moons(2000, noise=0.06, random_state=0),
            "minimax",
        ),
        "Handwritten digits, 1,797 × 64": (*datasets.load_digits(return_X_y=True), "euclidean"),
    }
    figure, text = Figure((12, 7), layout="constrained"), []
    for axes, (title, (X, y, affinity)) in zip(figure.subplots(3, 5), inputs.items(), strict=True):
        plane = (X - X.mean(axis=0)) @ np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][
            :2
        ].T
        results = {}
        for ax, (name, method) in zip(axes, methods(affinity).items(), strict=True):
            took, (labels, centres) = warm(
                lambda method=method, X=X, y=y: method(X, len(set(y))), 0.5
            )
            squares = (
                np.array([np.nan]) if centres is None else ((X - centres[labels]) ** 2).sum(axis=1)
            )
            results[name] = (
                adjusted_rand_score(y, labels),
                squares.mean(),
                squares.max() ** 0.5,
                took,
            )
            ax.scatter(
                *plane.T, c=labels * 7 % 20, cmap="tab20", vmin=0, vmax=19, s=3, linewidths=0
            )
            ax.set(title=name, xticks=[], yticks=[])
        text += ["", f"## {title}", "", *table(results)]
    figure.savefig(DOCS / "images" / "comparison.png", dpi=80)
    (DOCS / "comparison.md").write_text(PAGE.format(tables="\n".join(text) + "\n"), "utf-8")


if __name__ == "__main__":
    main()
