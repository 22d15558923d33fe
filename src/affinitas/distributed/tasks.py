"""What runs on one partition. Every function is pure, so a lost worker's share is simply redone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from affinitas import inputs
from affinitas.metrics.base import Metric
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
from affinitas.solve import routes
from affinitas.solve.coarsen import chances, pooled, represent
from affinitas.solve.direct import Outcome
from affinitas.solve.problem import Problem, Settings, check_count


def on_one_thread[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Dask already runs one task on each of a worker's threads."""

    @wraps(function)
    def limited(*arguments: P.args, **keywords: P.kwargs) -> R:
        with threads.limit(1):
            return function(*arguments, **keywords)

    return limited


class Points(NamedTuple):
    """Some rows of the whole data."""

    data: Array
    row: Indices
    weight: Floats
    allowed: Flags
    earned: Floats  # what the rows pooled into each one lose by linking to it

    def take(self, rows: Indices) -> Points:
        return Points._make(field[rows] for field in self)

    @staticmethod
    def join(parts: list[Points]) -> Points:
        return Points(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Space:
    """The similarity, as workers need to know it."""

    metric: Metric
    device: Any

    def source(self, data: Array) -> Vectors:
        source = on_device(self.metric.among(data), self.device)
        assert isinstance(source, Vectors)
        return source

    def problem(self, points: Points, price: float, n_clusters: int | None = None) -> Problem:
        """The problem in which an exemplar costs `price`."""
        source = self.source(points.data)
        own = points.weight * source.diagonal() + points.earned - price
        return Problem(
            source, np.where(points.allowed, own, -np.inf), points.weight, None, n_clusters
        )


def load(block: Any, start: int, weight: Any, candidates: Any, space: Space) -> Points:
    if sparse.issparse(block):
        raise ValueError("Sparse data needs to be in one process; pass X.compute() instead.")
    try:
        data = space.metric.validate(block)
        space.metric.among(data)  # which refuses, say, a latitude of 95
        weight = inputs.check_weights(weight, len(data))
        allowed = inputs.check_candidates(candidates, len(data))
    except ValueError as error:
        raise ValueError(f"In the partition that starts at row {start:,}: {error}") from None
    return Points(data, start + np.arange(len(data)), weight, allowed, np.zeros(len(data)))


def sample(points: Points, share: float, seed: int) -> tuple[Points, float, int]:
    """A random share of the rows, weighted to stand for all; the total weight; the candidates."""
    size, rng = len(points.data), np.random.default_rng([seed, points.row[0]])
    drawn = points.take(np.sort(rng.choice(size, int(np.ceil(share * size)), replace=False)))
    drawn = drawn._replace(weight=drawn.weight * size / len(drawn.data))
    return drawn, float(points.weight.sum()), how_many(points.allowed)


@on_one_thread
def condensed(parts: list[Points], count: int, space: Space, seed: int) -> Points:
    """About `count` of these rows, each carrying the weight of those it stands for."""
    points = Points.join(parts) if len(parts) > 1 else parts[0]
    if count >= len(points.data):
        return points
    problem = space.problem(points._replace(allowed=np.ones_like(points.allowed)), 0.0)
    weighed = replace(problem, weight=problem.weight + 1e-9 * (problem.weight.mean() or 1))
    kept, cell = represent(weighed, count, seed)
    if not points.allowed.all() and points.allowed.any():
        allowed = np.flatnonzero(points.allowed)
        kept = np.union1d(kept, allowed[problem.source.select(kept, allowed).assign()[0]])
    coarse = pooled(problem, kept, cell)
    earned = coarse.preference - coarse.weight * coarse.source.diagonal()
    return points.take(kept)._replace(weight=coarse.weight, earned=earned)


@on_one_thread
def distinct_sites(parts: list[Points], count: int, space: Space) -> Points:
    """Up to `count` distinct candidates among these rows, without their weight."""
    points = Points.join(parts)
    kept = np.flatnonzero(points.allowed)
    if len(kept):
        kept = kept[np.unique(space.source(points.data[kept]).twins())[:count]]
    return points.take(kept)._replace(weight=np.zeros(len(kept)), earned=np.zeros(len(kept)))


@on_one_thread
def dealt(
    points: Points, exemplars: Points, region: Indices, count: float, space: Space, seed: int
) -> list[Points]:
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


def solved(
    points: Points, price: float, n_clusters: int | None, space: Space, settings: Settings
) -> tuple[Points, Outcome]:
    """The exemplars among these rows. Copies of a row may have come from several partitions."""
    points = points.take(np.argsort(~points.allowed, kind="stable"))
    problem = space.problem(points, price, n_clusters)
    first = problem.source.twins()
    kept = np.unique(first)
    problem = pooled(problem, kept, first)
    check_count(n_clusters, how_many(problem.allowed), len(first))
    outcome = routes.solve(problem, settings)
    return points.take(kept[outcome.assignment.exemplars]), outcome


@on_one_thread
def solved_region(
    parts: list[Points], price: float, n_clusters: int | None, space: Space, settings: Settings
) -> Points:
    return solved(Points.join(parts), price, n_clusters, space, settings)[0]


class Served(NamedTuple):
    """How one partition fares under some exemplars."""

    labels: Indices
    net: float
    pull: Floats  # for each cluster, its members' total pull on its centre
    sums: Floats  # and the sum of their coordinates times that pull


@on_one_thread
def serve(points: Points, exemplars: Points, space: Space) -> Served:
    source = space.source(exemplars.data).extend(points.data)
    labels, value = source.assign()
    pull = points.weight
    if not source.quadratic and space.metric.name not in ("cosine", "correlation"):
        # One step of Weiszfeld's iteration towards the median.
        typical = totals_by(labels, -value) / np.maximum(np.bincount(labels), 1)
        pull = pull / (0.5 * typical[labels] - value + 1e-150)
    sums = source.weighted_sums(labels, pull, len(exemplars.data))
    return Served(labels, float(points.weight @ value), totals_by(labels, pull, len(sums)), sums)


def without_labels(served: Served) -> Served:
    return served._replace(labels=served.labels[:0])


def centres(served: list[Served]) -> tuple[float, Floats]:
    """The net similarity, before preferences, and the centre of each cluster."""
    pull, sums = sum(each.pull for each in served), sum(each.sums for each in served)
    return sum(each.net for each in served), sums / np.maximum(pull, 1e-300)[:, None]


class Nominees(NamedTuple):
    points: Points
    cluster: Indices
    closeness: Floats

    def best(self) -> Nominees:
        kept = best_per_group(self.cluster, self.closeness)
        return Nominees(self.points.take(kept), self.cluster[kept], self.closeness[kept])


@on_one_thread
def nominate(points: Points, labels: Indices, middles: Floats, space: Space) -> Nominees:
    """For each cluster, the candidate in this partition that is closest to its centre."""
    source, sites = space.source(points.data), np.flatnonzero(points.allowed)
    to_centres = source.between(source.queries, middles.astype(source.queries.dtype))
    closeness = to_centres.raw_pairs(sites, labels[sites])
    kept = best_per_group(labels[sites], closeness)
    return Nominees(points.take(sites[kept]), labels[sites[kept]], closeness[kept])


def elect(nominees: list[Nominees]) -> Nominees:
    points, cluster, closeness = zip(*nominees, strict=True)
    return Nominees(
        Points.join(list(points)), np.concatenate(cluster), np.concatenate(closeness)
    ).best()
