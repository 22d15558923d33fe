"""How large clusters will be, judged from a few rows before any work is done.

A point can pay for being an exemplar once its neighbours' similarities, counted from the
farthest of them, add up to its cost. The number of neighbours that takes is about the size of a
cluster in its region.
"""

from dataclasses import dataclass, replace

import numpy as np

from affinitas.problem.problem import Problem
from affinitas.runtime.arrays import Floats, Indices, how_many
from affinitas.solve import limits

#: Probes: at least, and one more for this many points, and at most.
_LEAST_PROBES, _POINTS_PER_PROBE, _MOST_PROBES = 32, 512, 256
#: A probe looks at this many neighbours, then this many times more, but never at more than this.
_FIRST_LOOK, _LOOK_GROWTH, _DEEPEST = 128, 6, 4096
#: With a given count it looks this many mean clusters deep, and as many times further at most.
_COUNTED_LOOK = 4
#: Twice as many points are judged on a sample of this many, if that leaves clusters of this size.
_SAMPLE, _LEAST_SAMPLED_SIZE = 100_000, 8


@dataclass(frozen=True)
class Forecast:
    clusters: float
    size: float  # of the cluster that the average point is in
    typical_size: float  # the median of the same
    price: float  # with a fixed count: a cost per exemplar at which about that many pay


def from_count(problem: Problem) -> Forecast:
    """What a given count says without a look at the data, which leaves the price unknown."""
    size = problem.size / (problem.n_clusters or 1)
    return Forecast(problem.size / size, size, size, np.nan)


def forecast(problem: Problem) -> Forecast:
    size, given = problem.size, problem.n_clusters or 0
    if size <= limits.FEW_POINTS and not given:
        return Forecast(size**0.5, size**0.5, size, 0.0)
    rng = np.random.default_rng(0)
    if size > 2 * _SAMPLE and problem.can_be_sampled:
        kept = np.unique(rng.integers(size, size=_SAMPLE))
        if given < len(kept) / _LEAST_SAMPLED_SIZE and problem.allowed[kept].any():
            weight = problem.weight[kept] * (factor := size / len(kept))
            own = weight * problem.source.diagonal()[kept] - problem.opening_cost[kept]
            small = forecast(problem.among(kept, own, weight))
            if small.typical_size >= _LEAST_SAMPLED_SIZE:
                return replace(
                    small, size=small.size * factor, typical_size=small.typical_size * factor
                )

    allowed = np.flatnonzero(problem.allowed)
    wanted = min(len(allowed), _LEAST_PROBES + size // _POINTS_PER_PROBE, _MOST_PROBES)
    probes, most = (
        rng.choice(allowed, wanted, replace=False),
        min(size, (problem.n_neighbors or size) + 1),
    )
    price, count = 0.0, min(most, _FIRST_LOOK)
    if given:
        count = min(most, _COUNTED_LOOK * _DEEPEST, _COUNTED_LOOK * (size + 2 * given) // given)
    sizes, open_ended = np.empty(len(probes)), np.arange(len(probes))
    while len(open_ended):
        savings, cost = _savings(problem, probes[open_ended], count)
        if given:
            cost[:] = price = price or _price(savings, given / size)
        sizes[open_ended] = 1 + (savings < cost[:, None]).sum(axis=1)
        open_ended = open_ended[sizes[open_ended] >= count]
        if count >= min(most, _DEEPEST):
            break
        count = min(most, _DEEPEST, _LOOK_GROWTH * count)
    clusters = given or min(len(allowed), size * float(np.mean(1 / sizes)))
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
