"""How large clusters will be, judged from a few rows before any work is done.

A point can pay for being an exemplar once its neighbours' similarities, counted from the
farthest of them, add up to its cost. The number of neighbours that takes is about the size of a
cluster in its region.
"""

from dataclasses import dataclass, replace

import numpy as np

from affinitas.runtime.arrays import Floats, Indices, how_many
from affinitas.solve.problem import Problem

#: No probe looks at more neighbours than this.
_DEEPEST = 4096
#: So few points are not worth judging: their rows are fetched whole.
FEW = 128
#: From this cluster size on, representatives are faster than exact messages.
LARGE_CLUSTER = 80
#: Larger problems are first judged on a sample of this many points.
_SAMPLE = 100_000


@dataclass(frozen=True)
class Forecast:
    clusters: float
    size: float  # of the cluster that the average point is in
    typical_size: float  # the median of the same
    price: float  # with a fixed count: a cost per exemplar at which about that many pay

    def depth(self, problem: Problem) -> int:
        """How deep most rows must be to reach their second exemplar."""
        return int(2.5 * self.typical_size * how_many(problem.allowed) / problem.size) + 24


def by_count(problem: Problem) -> Forecast:
    """What a given count says without a look at the data, which leaves the price unknown."""
    size = problem.size / (problem.n_clusters or 1)
    return Forecast(problem.size / size, size, size, np.nan)


def forecast(problem: Problem) -> Forecast:
    if problem.size <= FEW and not problem.n_clusters:
        return Forecast(problem.size**0.5, problem.size**0.5, problem.size, 0.0)
    rng = np.random.default_rng(0)
    if problem.size > 2 * _SAMPLE and problem.source.complete and not problem.n_neighbors:
        kept = np.unique(rng.integers(problem.size, size=_SAMPLE))
        factor = problem.size / len(kept)
        if (problem.n_clusters or 0) < len(kept) / 8 and problem.allowed[kept].any():
            weight, source = problem.weight[kept] * factor, problem.source.select(kept, kept)
            own = problem.preference[kept] + (weight - problem.weight[kept]) * source.diagonal()
            small = forecast(replace(problem, source=source, weight=weight, preference=own))
            if small.typical_size >= 8:
                return replace(
                    small, size=small.size * factor, typical_size=small.typical_size * factor
                )

    allowed = np.flatnonzero(problem.allowed)
    probes = rng.choice(allowed, min(len(allowed), 32 + problem.size // 512, 256), replace=False)
    most = min(problem.size, (problem.n_neighbors or problem.size) + 1)
    price, count = 0.0, min(most, 128)
    if problem.n_clusters:
        count = min(most, 4 * _DEEPEST, 4 * problem.size // problem.n_clusters + 8)
    sizes, open_ended = np.empty(len(probes)), np.arange(len(probes))
    while len(open_ended):
        savings, cost = _savings(problem, probes[open_ended], count)
        if problem.n_clusters:
            cost[:] = price = price or _price(savings, problem.n_clusters / problem.size)
        sizes[open_ended] = 1 + (savings < cost[:, None]).sum(axis=1)
        open_ended = open_ended[sizes[open_ended] >= count]
        if count >= min(most, _DEEPEST):
            break
        count = min(most, _DEEPEST, 6 * count)
    clusters = problem.n_clusters or min(len(allowed), problem.size * float(np.mean(1 / sizes)))
    return Forecast(clusters, float(sizes.mean()), float(np.sort(sizes)[len(sizes) // 2]), price)


def _savings(problem: Problem, probes: Indices, count: int) -> tuple[Floats, Floats]:
    """For each probe: what it saves by serving 1, 2, ... neighbours, and its own cost."""
    columns, values = problem.source.nearest(probes, count)
    # The point itself comes first, as similar as its best neighbour, wherever the source put it.
    order = np.arange(len(probes))[:, None], np.argsort(columns != probes[:, None], kind="stable")
    columns, values = columns[order], values[order]
    columns[:, 0], values[:, 0] = probes, values[:, 1:].max(axis=1, initial=-np.inf)
    with np.errstate(invalid="ignore", over="ignore"):
        served = np.cumsum(problem.weight[columns], axis=1)[:, :-1]
        savings = np.cumsum(served * (values[:, :-1] - values[:, 1:]), axis=1)
        cost = problem.weight[probes] * values[:, 0] - problem.preference[probes]
    return np.where(savings < np.inf, savings, np.inf), cost


def _price(savings: Floats, share: float) -> float:
    """The cost at which this share of the points are expected to be exemplars."""
    # Passing a probe's j-th saving grows its cluster from j to j + 1 points.
    sizes = np.arange(1, savings.shape[1] + 1)
    falls = np.broadcast_to(1 / sizes - 1 / (sizes + 1), savings.shape)[savings < np.inf]
    levels = savings[savings < np.inf]
    if not len(levels):
        return 0.0
    order = np.argsort(levels)
    expected = 1 - np.cumsum(falls[order]) / len(savings)
    return float(levels[order[min(how_many(expected > share), len(order) - 1)]])
