"""Looking at every granularity at once."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from affinitas import inputs, metrics
from affinitas.choose.count import scan
from affinitas.problem.copies import MergedPoints
from affinitas.problem.problem import NoExemplarError
from affinitas.progress import progress_bar
from affinitas.runtime import threads
from affinitas.runtime.arrays import Array, Floats, Indices, how_many
from affinitas.search.placement import on_device
from affinitas.solve.assign import assign
from affinitas.solve.plan import make_plan
from affinitas.solve.solution import Settings, Solution

#: The search for the range's lower end tries counts that grow by this share, until this many in
#: a row gain less for each exemplar than an earlier one.
_GROWTH, _MISSES = 1 / 4, 3
_COLUMNS = ("preference", "n_clusters", "net_similarity", "silhouette", "plateau_width")


@dataclass(frozen=True, eq=False)
class PreferencePath:
    """One row for each clustering, from the fewest clusters to the most.

    Attributes
    ----------
    preference : ndarray
        The middle of the range of preferences over which this clustering is the best found.
    n_clusters, net_similarity, silhouette : ndarray
    plateau_width : ndarray
        The natural logarithm of the ratio between that range's ends; NaN where one is unknown.
    shortlist : list of int
        The counts worth a look, the best first. `preference="auto"` takes the first.
    stands_out : bool
        Whether the best is a natural granularity. If not, the shortlist holds moderate ones.
    """

    preference: Floats
    n_clusters: Indices
    net_similarity: Floats
    silhouette: Floats
    plateau_width: Floats
    shortlist: list[int]
    stands_out: bool
    _merged: MergedPoints = field(repr=False)
    _exemplars: list[Indices] = field(repr=False)

    def __len__(self) -> int:
        return len(self.n_clusters)

    @property
    def table(self) -> dict[str, Array]:
        """The columns by name, as `pandas.DataFrame` takes them."""
        return {name: getattr(self, name) for name in _COLUMNS}

    def row(self, n_clusters: int) -> int:
        """The position of the clustering with this count."""
        if n_clusters not in self.n_clusters:
            raise ValueError(
                f"The path has no row with {n_clusters} clusters; see its n_clusters, or fit with "
                f"n_clusters={n_clusters}."
            )
        return int(np.searchsorted(self.n_clusters, n_clusters))

    def clustering(self, n_clusters: int) -> tuple[Indices, Indices]:
        """The exemplars' indices and the labels of the row with this count."""
        found = _assign(self._merged, self._exemplars[self.row(n_clusters)])
        return self._merged.expand(found.owner, self._merged.neutral, n_clusters)

    def __repr__(self) -> str:
        lines = ["  preference  n_clusters  net_similarity  silhouette  plateau_width"]
        for p, count, net, silhouette, width in zip(*self.table.values(), strict=True):
            mark = "  *" if count in self.shortlist else ""
            lines.append(f"{p:12.5g}{count:12}{net:16.6g}{silhouette:12.3f}{width:15.2f}{mark}")
        verdict = "Natural counts" if self.stands_out else "No granularity stands out; try"
        return "\n".join([*lines, f"{verdict}: {', '.join(map(str, self.shortlist))}"])


def _assign(merged: MergedPoints, exemplars: Indices) -> Solution:
    problem = merged.problem(merged.neutral, len(exemplars))
    return assign(problem, problem.flags(exemplars))


def _merge(X: Any, roles: tuple[Any, ...], device: Any, **parameters: Any) -> MergedPoints:
    inputs.check_parameters(**parameters)
    points = inputs.check_points(
        X, metrics.resolve(parameters["affinity"], parameters["distances"])
    )
    checked, n_neighbors = inputs.check_roles(len(points), *roles), parameters["n_neighbors"]
    source, unit = on_device(points.source, device), float(checked.weight.mean())
    return MergedPoints(source, checked, inputs.plain(n_neighbors), unit=unit)


def preference_path(
    X: Any,
    *,
    affinity: metrics.Affinity = "euclidean",
    distances: bool | None = None,
    sample_weight: Any = None,
    candidates: Any = None,
    fixed: Any = None,
    n_neighbors: int | None = None,
    n_jobs: int | None = -1,
    device: Any = "cpu",
    verbose: bool = False,
    random_state: Any = None,
) -> PreferencePath:
    """Cluster at every preference, from one cluster to about one for every two points.

    One search passes through all counts, so this takes a few times as long as one fit. The
    parameters are those of `AffinityPropagation` and its `fit`.
    """
    inputs.check_parameters(n_jobs=n_jobs)
    with threads.limit(n_jobs), progress_bar(verbose) as progress:
        how = {"affinity": affinity, "distances": distances, "n_neighbors": n_neighbors}
        merged = _merge(X, (sample_weight, candidates, fixed), device, **how)
        found = scan(merged, Settings(seed=inputs.seed_from(random_state), progress=progress))
        counts = np.array([len(exemplars) for exemplars in found.exemplars])
        served = np.array([_assign(merged, each).value.sum() for each in found.exemplars])
    return PreferencePath(
        preference=merged.absolute(found.preference),
        n_clusters=counts,
        net_similarity=(served + counts * (found.preference - merged.neutral)) * merged.unit,
        silhouette=found.silhouette,
        plateau_width=found.plateau_width,
        shortlist=counts[found.shortlist].tolist(),
        stands_out=found.stands_out,
        _merged=merged,
        _exemplars=found.exemplars,
    )


def preference_range(
    X: Any,
    *,
    affinity: metrics.Affinity = "euclidean",
    distances: bool | None = None,
    sample_weight: Any = None,
    candidates: Any = None,
    fixed: Any = None,
    n_neighbors: int | None = None,
    n_jobs: int | None = -1,
    device: Any = "cpu",
    random_state: Any = None,
) -> tuple[float, float]:
    """The preference below which there is one cluster, and above which every point is its own.

    With `fixed` points, below the lower end there are only those. It is `-inf` if so few exemplars
    cannot link to every point. The parameters are those of `AffinityPropagation` and its `fit`.
    """
    inputs.check_parameters(n_jobs=n_jobs)
    with threads.limit(n_jobs):
        how = {"affinity": affinity, "distances": distances, "n_neighbors": n_neighbors}
        merged = _merge(X, (sample_weight, candidates, fixed), device, **how)
        settings, high = Settings(seed=inputs.seed_from(random_state)), merged.highest_preference()

        def best(count: int) -> float:
            solution = make_plan(merged.problem(merged.neutral, count), settings).run()
            merged.expand(solution.owner, merged.neutral, count)
            return solution.net_similarity

        fewest = max(1, how_many(merged.roles.fixed))
        try:
            base = best(fewest)
        except NoExemplarError:
            return -np.inf, high
        # The fewest are best until some larger count gains more for each exemplar it adds.
        possible, gain, misses = len(np.unique(merged.group[merged.roles.allowed])), 0.0, 0
        count = fewest + 1
        while count <= possible and misses < _MISSES:
            rate = (best(count) - base) / (count - fewest)
            gain, misses = (rate, 0) if rate > gain else (gain, misses + 1)
            count += 1 + int(_GROWTH * (count - fewest + 1))
    return (min(merged.neutral - gain, high) if possible > fewest else high), high
