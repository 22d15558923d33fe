"""Rousseeuw's silhouette, from a fixed sample of points against all the others."""

import numpy as np

from affinitas.runtime.arrays import Array, Floats, Indices, how_many, totals_by
from affinitas.runtime.jit import kernel
from affinitas.search.base import Similarity

#: How many distances to keep; up to its square root in points, silhouettes are exact.
_PAIRS = 2_500_000
#: A mean over fewer points would be too rough to compare.
_LEAST_SAMPLE = 128


class Silhouettes:
    """Every clustering is judged on the same sample, so differences between them are precise."""

    def __init__(self, source: Similarity, mass: Floats, seed: int):
        """However heavy a point is, it is not its own neighbour."""
        size, self._mass = len(mass), mass
        count = max(_LEAST_SAMPLE, _PAIRS // size)
        self._rows, self._share = np.arange(size), mass
        if count < size:
            marks = (np.arange(count) + np.random.default_rng(seed).random()) / count * mass.sum()
            order = np.random.default_rng(seed).permutation(size)
            drawn = order[np.searchsorted(np.cumsum(mass[order])[:-1], marks)]
            self._rows, repeats = np.unique(drawn, return_counts=True)
            self._share = repeats.astype(np.float64)
        self._distances = np.ascontiguousarray(source.distances(self._rows).T * mass[:, None])

    def __call__(self, labels: Indices) -> float:
        totals = totals_by(labels, self._mass)
        if how_many(totals) < 2:
            return np.nan
        own = labels[self._rows]
        inside, outside = np.empty((2, len(own)))
        order = np.argsort(labels.astype(np.min_scalar_type(len(totals))), kind="stable")
        _mean_distances(
            self._distances, order, labels, totals, own, np.empty(len(own)), inside, outside
        )
        others = totals[own] - self._mass[self._rows]
        accompanied = others > 1e-12 * totals[own]
        inside /= np.where(accompanied, others, 1.0)
        widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)
        return float(np.average(np.where(accompanied, widths, 0.0), weights=self._share))


@kernel
def _mean_distances(
    distances: Array,
    order: Indices,
    labels: Indices,
    totals: Floats,
    own: Indices,
    sums: Floats,
    inside: Floats,
    outside: Floats,
) -> None:
    """Each sampled point's summed distance to its own cluster, and least mean to another."""
    sums[:], outside[:] = 0.0, np.inf
    for place, k in enumerate(order):
        column, label = distances[k], labels[k]
        for j in range(len(sums)):
            sums[j] += column[j]
        if place + 1 == len(order) or labels[order[place + 1]] != label:
            factor = 1 / totals[label]
            for j in range(len(sums)):
                mean = np.inf if own[j] == label else sums[j] * factor
                inside[j] = sums[j] if own[j] == label else inside[j]
                outside[j] = mean if mean < outside[j] else outside[j]
                sums[j] = 0.0
