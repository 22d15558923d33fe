"""The steps of a distributed fit. Only samples, representatives and exemplars leave the workers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import dask
import dask.array
import numpy as np

from affinitas import inputs
from affinitas.distributed import blocks, predicting, tasks
from affinitas.distributed.blocks import later, opaque
from affinitas.distributed.tasks import Points, Space
from affinitas.model import Model
from affinitas.runtime.arrays import Array, Indices, slices, totals_by
from affinitas.runtime.progress import silent
from affinitas.solve import routes
from affinitas.solve.problem import Result, Settings, check_count
from affinitas.solve.sizing import forecast
from affinitas.solve.task import Task

_SAMPLE = 100_000
#: How many results one task combines.
_FAN_IN = 8
_ROWS_PER_CLUSTER = 300
#: About how many rows one task clusters.
_REGION = 30_000


def _combined(function: Callable[..., Any], results: list[Any], *arguments: Any) -> Any:
    """One result from many, by a function of a few at a time."""
    while len(results) > 1:
        groups = slices(len(results), _FAN_IN)
        results = [later(function, results[group], *arguments) for group in groups]
    return results[0]


class Partitions:
    """The rows, kept on the workers."""

    def __init__(self, data: Any, weight: Any, candidates: Any, space: Space, seed: int):
        data, weight, candidates = blocks.settled(data, weight, candidates)
        self.space, self._lengths = space, blocks.lengths(data)
        self.size, self._chunks = sum(self._lengths), self._lengths
        if not self.size:
            raise ValueError("X is empty: there are no points to cluster.")
        pieces = zip(
            blocks.split(data),
            (np.cumsum(self._lengths) - self._lengths).tolist(),
            blocks.aligned("sample_weight", weight, self._lengths),
            blocks.aligned("candidates", candidates, self._lengths),
            strict=True,
        )
        loads = [
            later(tasks.load, *piece, space)
            for piece, n in zip(pieces, self._lengths, strict=True)
            if n
        ]
        self._parts, self._lengths = dask.persist(*loads), [n for n in self._lengths if n]
        share = min(1.0, np.clip(self.size / 5, 1000, _SAMPLE) / self.size)
        drawn, weights, sites = zip(
            *dask.compute(*(later(tasks.sample, part, share, seed) for part in self._parts)),
            strict=True,
        )
        self._sample, self._sites = Points.join(list(drawn)), sum(sites)
        inputs.require_weight(sum(weights))
        weight = (
            self._sample.weight if self._sample.weight.any() else np.ones(len(self._sample.data))
        )
        self._sample = self._sample._replace(
            weight=weight * sum(weights) / weight.sum(), allowed=np.ones(len(weight), bool)
        )
        #: A sample that stands for all rows, from which to work out a preference.
        self.task = Task(
            space.source(self._sample.data), self._sample.weight, unit=sum(weights) / self.size
        )

    def solve(
        self, preference: float, n_clusters: int | None, settings: Settings
    ) -> tuple[Result, Array]:
        """The result, whose labels are a Dask array, and the exemplars' rows."""
        check_count(n_clusters, self._sites, self.size)
        price = self.task.neutral - preference
        if not n_clusters and not 0 <= price < np.inf:
            raise ValueError(
                f"The preference {preference:g} makes every point an exemplar, or none. "
                f"On a Dask collection it must be finite and at most {self.task.neutral:g}."
            )
        expected = n_clusters or forecast(self.space.problem(self._sample, price)).clusters
        settings.progress("Condensing partitions", 0, 1)
        points = self._representatives(expected, settings.seed)
        if n_clusters:
            points = self._with_enough_sites(points, n_clusters)
        exemplars, outcome = tasks.solved(points, price, n_clusters, self.space, settings)
        # Small clusters put many rows near a region's border; a second turn draws other borders.
        turns = settings.polish * (2 if self.size < 100 * len(exemplars.data) else 1)
        for turn in range(turns):
            settings.progress("Solving regions", turn, turns)
            seeded = replace(settings, seed=settings.seed + turn)
            exemplars = self._by_regions(exemplars, points, price, bool(n_clusters), seeded)
        exemplars, net = self._refine(exemplars, settings)

        # An empty partition keeps its place, so that the labels line up with the user's frame.
        parts, nothing = iter(self._parts), opaque(exemplars.data[:0])
        rows = [next(parts).data if length else nothing for length in self._chunks]
        model = Model(self.space.metric, exemplars.row, exemplars.row, exemplars.data, None)
        labels = predicting.assign_blocks(rows, self._chunks, model, self.space.device)[0]
        net -= price * len(exemplars.data)
        run = replace(outcome.run, exact=False)
        return Result(exemplars.row, labels, net, run, outcome.price), exemplars.data

    def _representatives(self, clusters: float, seed: int) -> Points:
        """Each partition may hold any or all of the clusters, so each gets enough for all."""
        parts, lengths = list(self._parts), self._lengths
        fan_in = 1
        while True:
            groups = slices(len(parts), fan_in)
            sizes = np.array([sum(lengths[group]) for group in groups])
            share = sizes / sizes.sum()
            wanted = np.maximum(max(2000, 16 * clusters) * share, 3 * clusters)
            wanted = np.maximum(
                np.minimum(wanted, sizes / 5), np.maximum(2 * clusters, 1000) * share
            )
            lengths = np.minimum(np.ceil(wanted), sizes).astype(int).tolist()
            parts = [
                later(tasks.condensed, parts[group], count, self.space, seed)
                for group, count in zip(groups, lengths, strict=True)
            ]
            if sum(lengths) <= max(32 * clusters, _REGION) or len(parts) == 1:
                return Points.join(list(dask.compute(*parts)))
            fan_in = _FAN_IN

    def _with_enough_sites(self, points: Points, count: int) -> Points:
        """Representatives follow the weight, and may miss distinct rows and candidates."""
        if len(tasks.distinct_sites([points], count, self.space).data) == count:
            return points
        found = [later(tasks.distinct_sites, [part], count, self.space) for part in self._parts]
        spare = _combined(tasks.distinct_sites, found, count, self.space).compute()
        check_count(count, len(spare.data), self.size)
        return Points.join([points, spare])

    def _by_regions(
        self, exemplars: Points, points: Points, price: float, fixed: bool, settings: Settings
    ) -> Points:
        """Gather the rows of neighbouring clusters on one worker, and cluster them afresh there.

        Representatives misjudge small clusters; real rows do not. Large clusters send a sample.
        """
        clusters, quiet = len(exemplars.data), replace(settings, progress=silent)
        sent = min(self.size, _ROWS_PER_CLUSTER * clusters)
        regions = max(
            1, min(clusters // 8, len(self._parts), 4), min(clusters // 16, sent // _REGION, 64)
        )
        sizes = np.bincount(
            self.space.source(exemplars.data).extend(points.data).assign()[0], minlength=clusters
        )
        grouping = exemplars._replace(weight=sizes + np.ones(clusters), earned=np.zeros(clusters))
        region = self._grouped(grouping, regions, settings.seed)
        shared = opaque(exemplars)
        hands = [
            later(
                tasks.dealt,
                part,
                shared,
                region,
                sent * length / self.size,
                self.space,
                settings.seed,
            )
            for part, length in zip(self._parts, self._lengths, strict=True)
        ]
        found = [
            later(
                tasks.solved_region,
                [hand[r] for hand in hands],
                price,
                int(count) if fixed else None,
                self.space,
                quiet,
            )
            for r, count in enumerate(np.bincount(region))
        ]
        return Points.join(list(dask.compute(*found)))

    def _grouped(self, exemplars: Points, count: int, seed: int) -> Indices:
        """About `count` groups of neighbours. Heavy ones split again, to share out the work."""

        def split(members: Indices, parts: int) -> Indices:
            problem = self.space.problem(exemplars.take(members), 0.0, parts)
            return routes.solve(problem, Settings(seed=seed)).assignment.labels

        region, fair = split(np.arange(len(exemplars.data)), count), exemplars.weight.sum() / count
        for _ in range(count):
            loads = totals_by(region, exemplars.weight)
            members = np.flatnonzero(region == np.argmax(loads))
            if loads.max() < 1.5 * fair or len(members) < 32:
                break
            labels = split(members, max(2, int(loads.max() / fair)))
            region[members[labels > 0]] = len(loads) - 1 + labels[labels > 0]
        return region

    def _refine(self, exemplars: Points, settings: Settings) -> tuple[Points, float]:
        """Move each exemplar to the row nearest its cluster's centre, while that pays."""
        best, best_net, rounds = exemplars, -np.inf, 12 if settings.polish else 2
        ceiling = self.task.neutral * self._sample.weight.sum()
        for turn in range(rounds):
            settings.progress("Refining", turn, rounds)
            exemplars = exemplars.take(np.argsort(exemplars.row))
            shared = opaque(exemplars)
            served = [later(tasks.serve, part, shared, self.space) for part in self._parts]
            summary = later(tasks.centres, [later(tasks.without_labels, each) for each in served])
            middles = summary[1]
            nominees = [
                later(tasks.nominate, part, each.labels, middles, self.space)
                for part, each in zip(self._parts, served, strict=True)
            ]
            net, elected = dask.compute(summary[0], _combined(tasks.elect, nominees))
            gained = net - best_net
            if gained > 0:
                best, best_net = exemplars, net
            if gained <= 5e-4 * (ceiling - net):
                break
            unopposed = np.setdiff1d(np.arange(len(exemplars.data)), elected.cluster)
            exemplars = Points.join([elected.points, exemplars.take(unopposed)])
        return best, best_net
