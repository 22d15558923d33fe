"""What runs on one partition. Every function is pure, so a lost worker's share is simply redone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from affinitas import inputs
from affinitas.metrics.base import Metric
from affinitas.problem.copies import first_copies
from affinitas.problem.problem import Problem, check_count
from affinitas.problem.representatives import chances, pooled, represent
from affinitas.runtime import threads
from affinitas.runtime.arrays import (
    Array,
    Flags,
    Floats,
    Indices,
    best_per_group,
    how_many,
    totals_by,
)
from affinitas.search.placement import on_device
from affinitas.search.vectors import Vectors
from affinitas.solve.plan import make_plan
from affinitas.solve.solution import Settings, Solution

#: A step towards the median starts at an exemplar, whose own distance is zero. This share of its
#: cluster's mean distance keeps it from holding the centre in place.
_SMOOTHING = 0.5
#: The share of the mean weight that lets a weightless row become a representative.
_LEAST_WEIGHT = 1e-9


def on_one_thread[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Dask already runs one task on each of a worker's threads."""

    @wraps(function)
    def limited(*arguments: P.args, **keywords: P.kwargs) -> R:
        with threads.limit(1):
            return function(*arguments, **keywords)

    return limited


class Batch(NamedTuple):
    """Some rows of the whole data."""

    data: Array
    row: Indices
    weight: Floats
    allowed: Flags
    fixed: Flags
    earned: Floats  # what the rows pooled into each one lose by linking to it

    def take(self, rows: Indices) -> Batch:
        return Batch._make(field[rows] for field in self)

    @staticmethod
    def join(parts: list[Batch]) -> Batch:
        return Batch(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Space:
    """The similarity, as workers need to know it."""

    metric: Metric
    device: Any

    def source(self, data: Array) -> Vectors:
        source = on_device(self.metric.among(data), self.device)
        assert isinstance(source, Vectors)
        return source

    def problem(self, points: Batch, price: float, n_clusters: int | None = None) -> Problem:
        """The problem in which an exemplar costs `price`."""
        source = self.source(points.data)
        own = points.weight * source.diagonal() + points.earned - price
        own = np.where(points.allowed, own, -np.inf)
        return Problem(source, own, points.weight, points.fixed, points.row, None, n_clusters)


def load(block: Any, start: int, weight: Any, candidates: Any, fixed: Any, space: Space) -> Batch:
    if sparse.issparse(block):
        raise ValueError("Sparse data needs to be in one process; pass X.compute() instead.")
    try:
        data = space.metric.validate(block)
        space.metric.among(data)  # which refuses, say, a latitude of 95
        weight = inputs.check_weights(weight, len(data))
        kept = inputs.check_candidates(False if fixed is None else fixed, len(data), "fixed")
        allowed = inputs.check_candidates(candidates, len(data)) | kept
    except ValueError as error:
        raise ValueError(f"In the partition that starts at row {start:,}: {error}") from None
    return Batch(data, start + np.arange(len(data)), weight, allowed, kept, np.zeros(len(data)))


def sample(points: Batch, share: float, seed: int) -> tuple[Batch, float, int, int]:
    """A random share of the rows, weighted to stand for all; the total weight; and how many rows
    may and must be exemplars."""
    size, rng = len(points.data), np.random.default_rng([seed, points.row[0]])
    drawn = points.take(np.sort(rng.choice(size, int(np.ceil(share * size)), replace=False)))
    drawn = drawn._replace(weight=drawn.weight * size / len(drawn.data))
    return drawn, float(points.weight.sum()), how_many(points.allowed), how_many(points.fixed)


@on_one_thread
def condense(parts: list[Batch], count: int, space: Space, seed: int) -> Batch:
    """About `count` of these rows, each carrying the weight of those it stands for."""
    points = Batch.join(parts) if len(parts) > 1 else parts[0]
    if count >= len(points.data):
        return points
    problem = space.problem(points._replace(allowed=np.ones_like(points.allowed)), 0.0)
    weighed = replace(problem, weight=problem.weight + _LEAST_WEIGHT * (problem.weight.mean() or 1))
    kept, cell = represent(weighed, count, seed)
    if not points.allowed.all() and points.allowed.any():
        allowed = np.flatnonzero(points.allowed)
        kept = np.union1d(kept, allowed[problem.source.select(kept, allowed).assign()[0]])
    coarse = pooled(problem, kept, cell)
    earned = coarse.preference - coarse.weight * coarse.source.diagonal()
    return points.take(kept)._replace(weight=coarse.weight, earned=earned)


@on_one_thread
def distinct_sites(parts: list[Batch], count: int, space: Space) -> Batch:
    """Up to `count` distinct candidates among these rows, without their weight."""
    points = Batch.join(parts)
    kept = np.flatnonzero(points.allowed)
    if len(kept):
        kept = kept[np.unique(space.source(points.data[kept]).twins())[:count]]
    zeros = np.zeros(len(kept))
    return points.take(kept)._replace(weight=zeros, earned=zeros, fixed=zeros > 0)


@on_one_thread
def sample_by_region(
    points: Batch, exemplars: Batch, region: Indices, count: float, space: Space, seed: int
) -> list[Batch]:
    """About `count` rows, weighted to stand for all, by the region of their exemplar."""
    source = space.source(exemplars.data)
    labels, value = source.extend(points.data).assign()
    chance = chances(
        points.weight, points.weight * (source.diagonal()[labels] - value), labels, count
    )
    # Weightless rows matter only as exemplars, and the present exemplars must be there.
    chance[points.weight == 0] = count / len(labels)
    chance[np.isin(points.row, exemplars.row) | (count >= len(labels))] = 1.0
    drawn = np.random.default_rng([seed, points.row[0]]).random(len(labels)) < chance
    points = points._replace(weight=points.weight / np.clip(chance, 1e-300, 1))
    return [
        points.take(np.flatnonzero(drawn & (region[labels] == r))) for r in range(region.max() + 1)
    ]


def solve(
    points: Batch, price: float, n_clusters: int | None, space: Space, settings: Settings
) -> tuple[Batch, Solution]:
    """The exemplars among these rows. Copies of a row may have come from several partitions."""
    points = points.take(np.lexsort((~points.allowed, ~points.fixed)))
    problem = space.problem(points, price, n_clusters)
    first = first_copies(problem.source, problem.fixed)
    kept = np.unique(first)
    problem = pooled(problem, kept, first)
    check_count(n_clusters, how_many(problem.allowed), how_many(problem.fixed), len(first))
    solution = make_plan(problem, settings).run()
    return points.take(kept[solution.exemplars]), solution


@on_one_thread
def solve_region(
    parts: list[Batch], price: float, n_clusters: int | None, space: Space, settings: Settings
) -> Batch:
    return solve(Batch.join(parts), price, n_clusters, space, settings)[0]


class Share(NamedTuple):
    """A partition's part in the net similarity, before preferences, and in the centres' sums."""

    net: float
    sums: Floats

    @staticmethod
    def total(shares: list[Share]) -> Share:
        return Share(sum(s.net for s in shares), np.sum([s.sums for s in shares], axis=0))


@on_one_thread
def assign(points: Batch, exemplars: Batch, space: Space) -> tuple[Indices, Share]:
    source = space.source(exemplars.data).extend(points.data)
    labels, value = source.assign()
    typical = totals_by(labels, -value) / np.maximum(np.bincount(labels), 1)
    pull = source.pull(points.weight, -value, _SMOOTHING * typical[labels])
    sums = source.centre_sums(labels, pull, len(exemplars.data))
    return labels, Share(float(points.weight @ value), sums)


class Nominees(NamedTuple):
    points: Batch
    cluster: Indices
    closeness: Floats


@on_one_thread
def nominate(points: Batch, labels: Indices, total: Share, space: Space) -> Nominees:
    """For each cluster, the candidate in this partition that is closest to its centre."""
    closeness = space.source(points.data).closeness(total.sums, labels)
    sites = np.flatnonzero(points.allowed)
    kept = sites[best_per_group(labels[sites], closeness[sites])]
    return Nominees(points.take(kept), labels[kept], closeness[kept])


def elect(nominees: list[Nominees]) -> Nominees:
    batches, clusters, closenesses = zip(*nominees, strict=True)
    cluster, closeness = np.concatenate(clusters), np.concatenate(closenesses)
    kept = best_per_group(cluster, closeness)
    return Nominees(Batch.join(list(batches)).take(kept), cluster[kept], closeness[kept])
