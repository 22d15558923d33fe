"""The clusterings that some preference selects, and which of them are natural."""

from dataclasses import dataclass, replace

import numpy as np

from affinitas.runtime import threads
from affinitas.runtime.arrays import Flags, Floats, Indices, best_per_group, how_many
from affinitas.solve.coarsen import condense
from affinitas.solve.decode import assign
from affinitas.solve.descent import descend
from affinitas.solve.problem import NoExemplarError, Settings, check_count, check_range
from affinitas.solve.silhouette import Silhouettes
from affinitas.solve.task import Task

#: Larger inputs are scanned on this many representatives.
_POINTS = 12_000
#: Uniform and Gaussian noise, in 1 to 50 dimensions, score less than this.
_STANDS_OUT = 0.2


@dataclass(frozen=True)
class Scan:
    """One item for each clustering, by rising count. Exemplars are numbered as in the task."""

    preference: Floats
    exemplars: list[Indices]
    silhouette: Floats
    plateau_width: Floats
    shortlist: Indices  # positions, the best first
    stands_out: bool


def scan(task: Task, allowed: Flags, settings: Settings) -> Scan:
    check_count(None, how_many(allowed), len(allowed))
    problem, unit = task.scaled(task.problem(np.where(allowed, task.neutral, -np.inf), 1))
    points = np.arange(problem.size)
    if problem.size > 1.5 * _POINTS and problem.source.complete and not problem.n_neighbors:
        settings.progress("Choosing representatives", 0, 1)
        problem, points = condense(problem, _POINTS, settings.seed)
    possible = how_many(problem.allowed)
    found, cost = descend(problem, min(possible, max(problem.size // 2, 64)), settings)
    if not found:
        found, cost = descend(problem, possible, settings)
    if not found:
        raise NoExemplarError(int(task.heads[np.argmin(problem.allowed)]))
    task.original.verify()
    found, cost = found[::-1], cost[::-1]
    counts = np.array([len(exemplars) for exemplars in found])

    corners = _lower_hull(counts, cost)
    slopes = -np.diff(cost[corners]) / np.diff(counts[corners])
    if not len(slopes):
        slopes = np.full(1, unit)  # one count is best at any price, so take about 1
    # Each corner is best for costs per exemplar between the slopes on its two sides.
    dearest = np.append(4 * slopes[0], slopes)[: len(corners)]
    cheapest = np.append(slopes, slopes[-1] / (4 if counts[-1] == possible else 1.01))[
        : len(corners)
    ]
    width = np.log(dearest / cheapest)
    kept = best_per_group((10 * np.log(counts[corners])).astype(np.intp), width)
    with np.errstate(over="ignore"):
        price = np.sqrt(dearest) * np.sqrt(cheapest) / unit
    check_range(price[0])

    measure = Silhouettes(problem.source, problem.weight, settings.seed)
    free = replace(problem, n_neighbors=None)

    def judge(corner: int) -> float:
        return measure(assign(free, problem.flags(found[corner])).labels)

    silhouette = np.array(threads.run(judge, corners[kept].tolist()))
    shortlist, stands_out = _rank(counts[corners[kept]], silhouette, width[kept], problem.size)
    if problem.source.variants:
        # Edit distances have no scale to leave plateaus on, so the silhouette decides alone.
        shortlist = np.argsort(-np.nan_to_num(silhouette, nan=-1), kind="stable")[:3]
        stands_out = bool(silhouette[shortlist[0]] > 0.25)
    width[[0, -1]] = np.nan
    exemplars = [points[found[corner]] for corner in corners[kept]]
    return Scan(
        task.neutral - price[kept], exemplars, silhouette, width[kept], shortlist, stands_out
    )


def _lower_hull(counts: Indices, cost: Floats) -> Indices:
    """The positions at which the cost curve bends upward, as far as it keeps falling."""
    x, y, hull = counts.tolist(), cost.tolist(), [0]
    tolerance = 1e-12 * (y[0] - min(y))
    for j in range(1, len(x)):
        if y[j] >= y[hull[-1]] - tolerance:
            continue
        while len(hull) > 1:
            a, b = hull[-2:]
            if (y[a] - y[b]) / (x[b] - x[a]) > (y[b] - y[j]) / (x[j] - x[b]) + tolerance:
                break
            hull.pop()
        hull.append(j)
    return np.array(hull)


def _rank(counts: Indices, silhouette: Floats, width: Floats, size: int) -> tuple[Indices, bool]:
    """The positions worth a look, the best first, and whether that one stands out.

    A natural count is best over a wide range of preferences, and cutting its clusters up spoils
    them. The score is the plateau's width times the silhouette's relative fall at counts two to
    four times as high. Coarser levels of a hierarchy score less, since their parts are good too.
    """
    silhouette, known = np.nan_to_num(silhouette), (counts > 1) & (counts <= max(size / 2, 2))
    finer = np.zeros(len(counts))
    if known.any():
        factors = np.linspace(2, 4, 5)[:, None]
        at = np.interp(np.log(counts * factors), np.log(counts[known]), silhouette[known])
        finer = np.median(at, axis=0)
    # With nothing finer to compare, the usual mark of a reasonable structure stands in.
    finer = np.where(2 * counts > size / 2, np.minimum(finer, 0.5), finer)
    # Forbidden pairs can make finer clusterings worse than none, which recommends nothing.
    finer = np.maximum(finer, np.where(counts > size / 2, 0.25, 0.0))
    score = np.where(counts > 1, width * (silhouette - finer) / (finer + 0.1), -np.inf)
    order = np.argsort(-score, kind="stable")
    if score[order[0]] >= _STANDS_OUT:
        return order[score[order] >= _STANDS_OUT / 2][:5], True
    low, high = max(3, np.sqrt(size) / 6), max(3, 1.5 * np.sqrt(size))
    outside = np.maximum(low / counts, counts / high).clip(min=1)[order]
    return order[outside == outside.min()][:3], False
