"""The steps of a distributed fit. Only samples, representatives and exemplars leave the workers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import dask
import dask.array
import numpy as np

from affinitas import inputs
from affinitas.distributed import blocks, predicting, tasks
from affinitas.distributed.blocks import later, opaque
from affinitas.distributed.tasks import Batch, Space
from affinitas.model import Model
from affinitas.problem.copies import MergedPoints, Roles
from affinitas.problem.problem import check_count
from affinitas.runtime.arrays import Indices, slices, totals_by
from affinitas.runtime.progress import silent
from affinitas.solve.forecast import forecast
from affinitas.solve.plan import make_plan
from affinitas.solve.solution import Settings, Solution

#: The sample for the preference, and a partition's representatives, take this share of the rows.
_SHARE = 1 / 5
#: The sample's least and greatest size.
_SAMPLE = (1000, 100_000)
#: Representatives for each cluster and in all: as wanted, and at the very least. Since a partition
#: may hold any or all of the clusters, it also gets `_IN_EACH_PARTITION` for each.
_WANTED, _LEAST, _IN_EACH_PARTITION = (16, 2000), (2, 1000), 3
#: With more than this many for each cluster, they are condensed again before they meet.
_MOST_REPRESENTATIVES = 32
#: How many results one task combines.
_FAN_IN = 8
#: A cluster sends about this many rows to its region, and a task clusters about this many.
_ROWS_PER_CLUSTER, _REGION = 300, 30_000
#: Regions have this many clusters or more, or half as many while that keeps a few workers busy.
_REGION_CLUSTERS, _FEW_REGIONS, _MOST_REGIONS = 16, 4, 64
#: A region with this many times its fair share of the work is split.
_UNFAIR = 1.5
#: Smaller clusters have many rows near a region's border, so a second turn draws other borders.
_SMALL_CLUSTER = 100
#: Rounds of recentring with and without the polish, and the share of the cost that earns another.
_ROUNDS, _PLAIN_ROUNDS, _WORTHWHILE_GAIN = 12, 2, 5e-4


class Clustered(NamedTuple):
    exemplars: Batch
    labels: Any  # a Dask array
    net: float
    coarse: Solution  # on the representatives


def _combined(function: Callable[..., Any], results: list[Any], *arguments: Any) -> Any:
    """One result from many, by a function of a few at a time."""
    while len(results) > 1:
        groups = slices(len(results), _FAN_IN)
        results = [later(function, results[group], *arguments) for group in groups]
    return results[0]


class Partitions:
    """The rows, kept on the workers."""

    def __init__(self, data: Any, roles: tuple[Any, ...], space: Space, seed: int):
        data, weight, candidates, fixed = blocks.settled(data, *roles)
        self.space, self._lengths = space, blocks.lengths(data)
        self.size, self._chunks = sum(self._lengths), self._lengths
        if not self.size:
            raise ValueError("X is empty: there are no points to cluster.")
        if not (fixed is None or dask.is_dask_collection(fixed)):
            fixed = inputs.check_fixed(fixed, self.size)
        pieces = zip(
            blocks.split(data),
            (np.cumsum(self._lengths) - self._lengths).tolist(),
            blocks.aligned("sample_weight", weight, self._lengths),
            blocks.aligned("candidates", candidates, self._lengths),
            blocks.aligned("fixed", fixed, self._lengths),
            strict=True,
        )
        loads = [
            later(tasks.load, *piece, space)
            for piece, n in zip(pieces, self._lengths, strict=True)
            if n
        ]
        self._parts, self._lengths = dask.persist(*loads), [n for n in self._lengths if n]
        share = min(1.0, np.clip(_SHARE * self.size, *_SAMPLE) / self.size)
        drawn, weights, sites, kept = zip(
            *dask.compute(*(later(tasks.sample, part, share, seed) for part in self._parts)),
            strict=True,
        )
        self._drawn, self._counts = Batch.join(list(drawn)), (sum(sites), sum(kept))
        inputs.require_weight(sum(weights))
        weight = self._drawn.weight if self._drawn.weight.any() else np.ones(len(self._drawn.data))
        sampled = Roles(weight * sum(weights) / weight.sum(), weight >= 0, weight < 0)
        self._drawn = self._drawn._replace(**sampled._asdict())
        #: Stands for all rows, to work out a preference.
        self.sample = MergedPoints(
            space.source(self._drawn.data), sampled, unit=sum(weights) / self.size
        )

    def describe(self, settings: Settings) -> str:
        regions = " On each region's rows: the same." * settings.polish
        return (
            f"On representatives from {len(self._parts):,} partitions: cluster as in one process."
            f"{regions} On all {self.size:,} points: move exemplars to their clusters' centres."
        )

    def solve(self, preference: float, n_clusters: int | None, settings: Settings) -> Clustered:
        check_count(n_clusters, *self._counts, self.size)
        price = self.sample.neutral - preference
        if not n_clusters and not 0 <= price < np.inf:
            raise ValueError(
                f"The preference {preference:g} makes every point an exemplar, or none. "
                f"On a Dask collection it must be finite and at most {self.sample.neutral:g}."
            )
        expected = n_clusters or forecast(self.space.problem(self._drawn, price)).clusters
        settings.progress("Condensing partitions", 0, 1)
        points = self._representatives(expected, settings.seed)
        if n_clusters:
            points = self._with_enough_sites(points, n_clusters)
        exemplars, coarse = tasks.solve(points, price, n_clusters, self.space, settings)
        turns = settings.polish * (2 if self.size < _SMALL_CLUSTER * len(exemplars.data) else 1)
        for turn in range(turns):
            settings.progress("Solving regions", turn, turns)
            seeded = replace(settings, seed=settings.seed + turn)
            exemplars = self._by_regions(exemplars, points, price, bool(n_clusters), seeded)
        exemplars, net = self._recentre(exemplars, settings)

        # An empty partition keeps its place, so that the labels line up with the user's frame.
        parts, nothing = iter(self._parts), opaque(exemplars.data[:0])
        rows = [next(parts).data if length else nothing for length in self._chunks]
        model = Model(self.space.metric, exemplars.row, exemplars.row, exemplars.data, None)
        labels = predicting.assign_blocks(rows, self._chunks, model, self.space.device)[0]
        net -= price * len(exemplars.data)
        run = coarse.messages._replace(exact=False)
        return Clustered(
            exemplars, labels, net, replace(coarse, messages=run, is_local_optimum=False)
        )

    def _representatives(self, clusters: float, seed: int) -> Batch:
        parts, lengths = list(self._parts), self._lengths
        fan_in = 1
        while True:
            groups = slices(len(parts), fan_in)
            sizes = np.array([sum(lengths[group]) for group in groups])
            share = sizes / sizes.sum()
            wanted, least = (max(each * clusters, all_) * share for each, all_ in (_WANTED, _LEAST))
            wanted = np.maximum(wanted, _IN_EACH_PARTITION * clusters)
            wanted = np.maximum(np.minimum(wanted, _SHARE * sizes), least)
            lengths = np.minimum(np.ceil(wanted), sizes).astype(int).tolist()
            parts = [
                later(tasks.condense, parts[group], count, self.space, seed)
                for group, count in zip(groups, lengths, strict=True)
            ]
            if sum(lengths) <= max(_MOST_REPRESENTATIVES * clusters, _REGION) or len(parts) == 1:
                return Batch.join(list(dask.compute(*parts)))
            fan_in = _FAN_IN

    def _with_enough_sites(self, points: Batch, count: int) -> Batch:
        """Representatives follow the weight, and may miss distinct rows and candidates."""
        if len(tasks.distinct_sites([points], count, self.space).data) == count:
            return points
        found = [later(tasks.distinct_sites, [part], count, self.space) for part in self._parts]
        spare = _combined(tasks.distinct_sites, found, count, self.space).compute()
        check_count(count, len(spare.data), 0, self.size)
        return Batch.join([points, spare])

    def _by_regions(
        self, exemplars: Batch, points: Batch, price: float, counted: bool, settings: Settings
    ) -> Batch:
        """Gather the rows of neighbouring clusters on one worker, and cluster them afresh there.

        Representatives misjudge small clusters; real rows do not. Large clusters send a sample.
        """
        clusters, quiet = len(exemplars.data), replace(settings, progress=silent)
        sent = min(self.size, _ROWS_PER_CLUSTER * clusters)
        few = min(2 * clusters // _REGION_CLUSTERS, len(self._parts), _FEW_REGIONS)
        regions = max(1, few, min(clusters // _REGION_CLUSTERS, sent // _REGION, _MOST_REGIONS))
        sizes = np.bincount(
            self.space.source(exemplars.data).extend(points.data).assign()[0], minlength=clusters
        )
        grouping = exemplars._replace(
            weight=sizes + np.ones(clusters), earned=np.zeros(clusters), fixed=sizes < 0
        )
        region = self._grouped(grouping, regions, settings.seed)
        shared = opaque(exemplars)
        samples = [
            later(
                tasks.sample_by_region,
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
                tasks.solve_region,
                [sample[r] for sample in samples],
                price,
                int(count) if counted else None,
                self.space,
                quiet,
            )
            for r, count in enumerate(np.bincount(region))
        ]
        return Batch.join(list(dask.compute(*found)))

    def _grouped(self, exemplars: Batch, count: int, seed: int) -> Indices:
        """About `count` groups of neighbours. Heavy ones split again, to share out the work."""

        def split(members: Indices, parts: int) -> Indices:
            problem = self.space.problem(exemplars.take(members), 0.0, parts)
            return make_plan(problem, Settings(seed=seed)).run().labels

        region, fair = split(np.arange(len(exemplars.data)), count), exemplars.weight.sum() / count
        for _ in range(count):
            loads = totals_by(region, exemplars.weight)
            members = np.flatnonzero(region == np.argmax(loads))
            if loads.max() < _UNFAIR * fair or len(members) < 2 * _REGION_CLUSTERS:
                break
            labels = split(members, max(2, int(loads.max() / fair)))
            region[members[labels > 0]] = len(loads) - 1 + labels[labels > 0]
        return region

    def _recentre(self, exemplars: Batch, settings: Settings) -> tuple[Batch, float]:
        """Move each exemplar to the row nearest its cluster's centre, while that pays."""
        best, best_net, rounds = exemplars, -np.inf, _ROUNDS if settings.polish else _PLAIN_ROUNDS
        ceiling = self.sample.neutral * self._drawn.weight.sum()
        for turn in range(rounds):
            settings.progress("Refining", turn, rounds)
            exemplars = exemplars.take(np.argsort(exemplars.row))
            shared = opaque(exemplars)
            assigned = [later(tasks.assign, part, shared, self.space) for part in self._parts]
            total = _combined(tasks.Share.total, [each[1] for each in assigned])
            nominees = [
                later(tasks.nominate, part, each[0], total, self.space)
                for part, each in zip(self._parts, assigned, strict=True)
            ]
            net, elected = dask.compute(total[0], _combined(tasks.elect, nominees))
            gained = net - best_net
            if gained > 0:
                best, best_net = exemplars, net
            if gained <= _WORTHWHILE_GAIN * (ceiling - net):
                break
            moves = np.flatnonzero(~exemplars.fixed[elected.cluster])
            stays = np.setdiff1d(np.arange(len(exemplars.data)), elected.cluster[moves])
            exemplars = Batch.join([elected.points.take(moves), exemplars.take(stays)])
        return best, best_net
