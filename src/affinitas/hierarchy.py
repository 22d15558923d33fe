"""A tree over the exemplars, from which coarser clusterings can be cut."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from sklearn.utils.validation import check_is_fitted

from affinitas import inputs
from affinitas.estimator import AffinityPropagation
from affinitas.problem.copies import MergedPoints
from affinitas.problem.problem import Problem
from affinitas.runtime import memory, threads
from affinitas.runtime.arrays import Floats, Indices, best_per_group, how_many, totals_by
from affinitas.solve.recentre import central_members
from affinitas.solve.solution import Solution

#: A merged cluster is not compact, so this many of its most central members are tried.
_TRIES = 8


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Leaf `j` is cluster `j` of the fitted model.

    Attributes
    ----------
    linkage : ndarray of shape (n_clusters - 1, 4)
        In SciPy's format, with heights that never fall, for `dendrogram` and `fcluster`.
    exemplars : ndarray
        Each leaf's exemplar, as a row of the data.
    sizes : ndarray
        Each leaf's total weight: its number of points, if they are not weighted.
    """

    linkage: Floats
    exemplars: Indices
    sizes: Floats
    _labels: Indices = field(repr=False)
    _problem: Problem = field(repr=False)

    def cut(
        self, n_clusters: int | None = None, *, height: float | None = None
    ) -> tuple[Indices, Indices]:
        """Merge down to `n_clusters`, or up to `height`. Returns exemplars' indices and labels.

        Clusters are merged whole, and each merged one takes its most central member as exemplar,
        or one that was fixed.
        """
        leaves, problem = len(self.exemplars), self._problem
        if (n_clusters is None) == (height is None):
            raise ValueError("Give either n_clusters or height.")
        inputs.check_parameters(n_clusters=n_clusters)
        n_clusters = n_clusters or leaves - how_many(self.linkage[:, 2] <= (height or 0.0))
        if n_clusters > leaves:
            raise ValueError(f"n_clusters={n_clusters} is more than the model's {leaves} clusters.")
        top = np.arange(2 * leaves - 1)
        for merge in reversed(range(leaves - n_clusters)):
            top[self.linkage[merge, :2].astype(np.intp)] = top[leaves + merge]
        group = np.unique(top[:leaves], return_inverse=True)[1]

        first = self.exemplars[
            best_per_group(group, np.where(problem.fixed[self.exemplars], np.inf, self.sizes))
        ]
        owner = first[group[self._labels]]
        value = problem.weighted(problem.source.pairs(np.arange(problem.size), owner))
        value[first] = problem.preference[first]
        found = Solution(problem, owner, value)
        better = central_members(found, _TRIES)[0]
        merged = np.bincount(group)[group[self._labels[found.exemplars]]] > 1
        exemplars, position = np.unique(
            np.where(merged, better, found.exemplars), return_inverse=True
        )
        return exemplars, position[found.labels]


def exemplar_hierarchy(
    model: AffinityPropagation,
    X: Any,
    sample_weight: Any = None,
    candidates: Any = None,
    fixed: Any = None,
) -> Hierarchy:
    """Ward's agglomeration of a fitted model's exemplars, each weighted by its cluster.

    `X`, `sample_weight`, `candidates` and `fixed` are what the model was fitted on.
    """
    check_is_fitted(model, "labels_")
    if inputs.is_distributed(X) or inputs.is_distributed(model.labels_):
        raise ValueError("A hierarchy needs the data, and the fit, in one process.")
    points = model.as_model().metric.fit(X)
    exemplars, labels = model.cluster_centers_indices_, model.labels_
    if len(points) != len(labels):
        raise ValueError(f"The model was fitted on {len(labels)} points, but X has {len(points)}.")
    roles = inputs.check_roles(len(points), sample_weight, candidates, fixed, model.preference)
    leaves, weight = len(exemplars), roles.weight
    roles.allowed[exemplars] = True
    memory.require(24 * leaves**2, f"A hierarchy of {leaves:,} exemplars", "Fit fewer clusters.")
    with threads.limit(model.n_jobs):
        merged = MergedPoints(points.source, roles, merge=False)
        problem = merged.problem(merged.neutral, leaves)
        apart = points.source.select(exemplars, exemplars).distances(np.arange(leaves))
    sizes, power = totals_by(labels, weight), 2 if points.source.quadratic else 1
    linkage = _ward(((apart + apart.T) / 2) ** power, np.maximum(sizes / weight.mean(), 1e-12))
    linkage[:, 2] **= 1 / power
    return Hierarchy(linkage, exemplars, sizes, labels, problem)


def _ward(apart: Floats, mass: Floats) -> Floats:
    """Nearest-neighbour chains with Lance and Williams' update. SciPy's takes no weights."""
    leaves = len(mass)
    merges: list[tuple[float, int, int]] = []
    chain: list[int] = []
    cost = apart * (2 * mass * mass[:, None] / (mass + mass[:, None]))
    np.fill_diagonal(cost, np.inf)
    alive = np.ones(leaves, bool)
    while len(merges) < leaves - 1:
        chain = chain or [int(np.argmax(alive))]
        a, b = chain[-1], int(np.argmin(cost[chain[-1]]))
        if len(chain) == 1 or cost[a, b] < cost[a, chain[-2]]:
            chain.append(b)
            continue
        b, chain = chain[-2], chain[:-2]
        merges.append((float(cost[a, b]), a, b))
        joined = (mass + mass[a]) * cost[a] + (mass + mass[b]) * cost[b] - mass * cost[a, b]
        cost[a] = cost[:, a] = np.maximum(joined / (mass + mass[a] + mass[b]), cost[a, b])
        cost[:, b], alive[b] = np.inf, False
        mass[a] += mass[b]

    linkage, sets, node = np.empty((leaves - 1, 4)), DisjointSet(range(leaves)), list(range(leaves))
    for row, (height, a, b) in enumerate(sorted(merges, key=lambda merge: merge[0])):
        children = sorted((node[sets[a]], node[sets[b]]))
        sets.merge(a, b)
        node[sets[a]] = leaves + row
        linkage[row] = *children, height, sets.subset_size(a)
    return linkage
