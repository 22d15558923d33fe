"""The clusterings that some preference selects, and which of them are natural."""

from dataclasses import dataclass

import numpy as np

from affinitas.choose.descent import descend
from affinitas.choose.silhouette import Silhouettes
from affinitas.problem.copies import MergedPoints
from affinitas.problem.problem import NoExemplarError
from affinitas.problem.representatives import condense
from affinitas.problem.scale import check_range, rescaled
from affinitas.runtime import threads
from affinitas.runtime.arrays import Floats, Indices, best_per_group, how_many
from affinitas.solve.assign import assign
from affinitas.solve.solution import Settings

#: Beyond the first number of points, the scan runs on the second of representatives.
_MOST_POINTS, _REPRESENTATIVES = 18_000, 12_000
#: The scan starts from one exemplar for every two points, or from this many.
_LEAST_START = 64
#: One clustering is kept for each rise of a tenth in the count.
_ROWS_PER_LOG = 10
#: The plateau given to an end that nothing bounds, and to one where the scan merely stopped.
_OPEN_END, _CUT_END = 4, 1.01
#: Uniform and Gaussian noise, in 1 to 50 dimensions, score less than this.
_STANDS_OUT = 0.2
#: Rousseeuw's marks for the silhouette of a weak structure and of a reasonable one.
_WEAK, _REASONABLE = 0.25, 0.5
#: Keeps a fall from a silhouette near zero from counting without bound.
_SILHOUETTE_FLOOR = 0.1
#: The multiples of a count at which its clusters are seen cut up.
_FINER = np.linspace(2, 4, 5)[:, None]
#: Where nothing stands out, counts between these multiples of the root of the size are offered.
_MODERATE, _LEAST_MODERATE = (1 / 6, 1.5), 3
#: The most counts on a shortlist, if one stands out and if not.
_LISTED, _OFFERED = 5, 3


@dataclass(frozen=True)
class Scan:
    """One item for each clustering, by rising count. Exemplars are among the merged points."""

    preference: Floats
    exemplars: list[Indices]
    silhouette: Floats
    plateau_width: Floats
    shortlist: Indices  # positions, the best first
    stands_out: bool


def scan(merged: MergedPoints, settings: Settings) -> Scan:
    problem = rescaled(merged.problem(merged.neutral, max(1, how_many(merged.roles.fixed))))
    points, unit = np.arange(problem.size), problem.unit * merged.unit
    if problem.size > _MOST_POINTS and problem.can_be_sampled:
        settings.progress("Choosing representatives", 0, 1)
        problem, points = condense(problem, _REPRESENTATIVES, settings.seed)
    possible, start = how_many(problem.allowed), max(problem.size // 2, _LEAST_START)
    found, cost = descend(problem, min(possible, start + how_many(problem.fixed)), settings)
    if not found:
        found, cost = descend(problem, possible, settings)
    if not found:
        raise NoExemplarError(problem.origin[np.argmin(problem.allowed)])
    merged.original.verify()
    found, cost = found[::-1], cost[::-1]
    counts = np.array([len(exemplars) for exemplars in found])

    corners = _lower_hull(counts, cost)
    slopes = -np.diff(cost[corners]) / np.diff(counts[corners])
    if not len(slopes):
        slopes = np.full(1, unit)  # one count is best at any price, so take about 1
    # Each corner is best for costs per exemplar between the slopes on its two sides.
    dearest = np.append(_OPEN_END * slopes[0], slopes)[: len(corners)]
    end = _OPEN_END if counts[-1] == possible else _CUT_END
    cheapest = np.append(slopes, slopes[-1] / end)[: len(corners)]
    width = np.log(dearest / cheapest)
    kept = best_per_group((_ROWS_PER_LOG * np.log(counts[corners])).astype(np.intp), width)
    with np.errstate(over="ignore"):
        price = np.sqrt(dearest) * np.sqrt(cheapest) / unit
    check_range(price[0])

    measure = Silhouettes(problem.source, problem.weight, settings.seed)

    def judge(corner: int) -> float:
        return measure(assign(problem, problem.flags(found[corner])).labels)

    silhouette = np.array(threads.run(judge, corners[kept].tolist()))
    shortlist, stands_out = _rank(counts[corners[kept]], silhouette, width[kept], problem.size)
    if problem.source.variants:
        # Edit distances have no scale to leave plateaus on, so the silhouette decides alone.
        shortlist = np.argsort(-np.nan_to_num(silhouette, nan=-1), kind="stable")[:_OFFERED]
        stands_out = bool(silhouette[shortlist[0]] > _WEAK)
    width[[0, -1]] = np.nan
    exemplars = [points[found[corner]] for corner in corners[kept]]
    return Scan(
        merged.neutral - price[kept], exemplars, silhouette, width[kept], shortlist, stands_out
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
        at = np.interp(np.log(counts * _FINER), np.log(counts[known]), silhouette[known])
        finer = np.median(at, axis=0)
    # With nothing finer to compare, the usual mark of a reasonable structure stands in.
    finer = np.where(2 * counts > size / 2, np.minimum(finer, _REASONABLE), finer)
    # Forbidden pairs can make finer clusterings worse than none, which recommends nothing.
    finer = np.maximum(finer, np.where(counts > size / 2, _WEAK, 0.0))
    score = np.where(
        counts > 1, width * (silhouette - finer) / (finer + _SILHOUETTE_FLOOR), -np.inf
    )
    order = np.argsort(-score, kind="stable")
    if score[order[0]] >= _STANDS_OUT:
        return order[score[order] >= _STANDS_OUT / 2][:_LISTED], True
    low, high = (max(_LEAST_MODERATE, share * np.sqrt(size)) for share in _MODERATE)
    outside = np.maximum(low / counts, counts / high).clip(min=1)[order]
    return order[outside == outside.min()][:_OFFERED], False
