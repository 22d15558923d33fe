"""Looking at every granularity at once."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from affinitas import inputs, metrics
from affinitas.progress import progress_bar
from affinitas.runtime import threads
from affinitas.runtime.arrays import Array, Flags, Floats, Indices
from affinitas.search.placement import on_device
from affinitas.solve.decode import Assignment, assign
from affinitas.solve.granularity import scan
from affinitas.solve.problem import NoExemplarError, Settings
from affinitas.solve.task import Task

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
    _task: Task = field(repr=False)
    _own: Floats = field(repr=False)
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
        found = _assign(self._task, self._own, self._exemplars[self.row(n_clusters)])
        return self._task.expand(found.owner, self._own, split=False)

    def __repr__(self) -> str:
        lines = ["  preference  n_clusters  net_similarity  silhouette  plateau_width"]
        for p, count, net, silhouette, width in zip(*self.table.values(), strict=True):
            mark = "  *" if count in self.shortlist else ""
            lines.append(f"{p:12.5g}{count:12}{net:16.6g}{silhouette:12.3f}{width:15.2f}{mark}")
        verdict = "Natural counts" if self.stands_out else "No granularity stands out; try"
        return "\n".join([*lines, f"{verdict}: {', '.join(map(str, self.shortlist))}"])


def _assign(task: Task, own: Floats, exemplars: Indices) -> Assignment:
    problem = task.problem(own, len(exemplars))
    return assign(problem, problem.flags(exemplars))


def _task(
    X: Any,
    affinity: metrics.Affinity,
    distances: bool | None,
    sample_weight: Any,
    candidates: Any,
    n_neighbors: int | None,
    device: Any,
) -> tuple[Task, Flags]:
    points = inputs.check_points(X, metrics.resolve(affinity, distances))
    weight, allowed = inputs.check_roles(len(points), sample_weight, candidates)
    source = on_device(points.source, device)
    return Task(source, weight, inputs.plain(n_neighbors), unit=float(weight.mean())), allowed


def preference_path(
    X: Any,
    *,
    affinity: metrics.Affinity = "euclidean",
    distances: bool | None = None,
    sample_weight: Any = None,
    candidates: Any = None,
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
    inputs.check_parameters(
        affinity=affinity, distances=distances, n_neighbors=n_neighbors, n_jobs=n_jobs
    )
    with threads.limit(n_jobs), progress_bar(verbose) as progress:
        task, allowed = _task(
            X, affinity, distances, sample_weight, candidates, n_neighbors, device
        )
        found = scan(
            task, allowed, Settings(seed=inputs.seed_from(random_state), progress=progress)
        )
        own = np.where(allowed, task.neutral, -np.inf)
        counts = np.array([len(exemplars) for exemplars in found.exemplars])
        served = np.array([_assign(task, own, each).value.sum() for each in found.exemplars])
    return PreferencePath(
        preference=task.absolute(found.preference),
        n_clusters=counts,
        net_similarity=(served + counts * (found.preference - task.neutral)) * task.unit,
        silhouette=found.silhouette,
        plateau_width=found.plateau_width,
        shortlist=counts[found.shortlist].tolist(),
        stands_out=found.stands_out,
        _task=task,
        _own=own,
        _exemplars=found.exemplars,
    )


def preference_range(
    X: Any,
    *,
    affinity: metrics.Affinity = "euclidean",
    distances: bool | None = None,
    sample_weight: Any = None,
    candidates: Any = None,
    n_neighbors: int | None = None,
    n_jobs: int | None = -1,
    device: Any = "cpu",
    random_state: Any = None,
) -> tuple[float, float]:
    """The preference below which there is one cluster, and above which every point is its own.

    The lower end is `-inf` if no single exemplar may link to every point. The parameters are those
    of `AffinityPropagation` and its `fit`.
    """
    inputs.check_parameters(
        affinity=affinity, distances=distances, n_neighbors=n_neighbors, n_jobs=n_jobs
    )
    with threads.limit(n_jobs):
        task, allowed = _task(
            X, affinity, distances, sample_weight, candidates, n_neighbors, device
        )
        settings, high = (
            Settings(seed=inputs.seed_from(random_state)),
            task.highest_preference(),
        )
        own = np.where(allowed, task.neutral, -np.inf)
        try:
            single = task.solve(own, 1, settings).net_similarity
        except NoExemplarError:
            return -np.inf, high
        # One cluster is best until some larger count gains more for each exemplar it adds.
        possible, gain, misses, count = len(np.unique(task.group[allowed])), 0.0, 0, 2
        while count <= possible and misses < 3:
            rate = (task.solve(own, count, settings).net_similarity - single) / (count - 1)
            gain, misses = (rate, 0) if rate > gain else (gain, misses + 1)
            count += 1 + count // 4
    return (min(task.neutral - gain, high) if possible > 1 else high), high
