"""Telling distances from similarities, where the user supplies the numbers and has not said.

Under similarities, the higher a pair's number, the more alike the two points' rows are; under
distances, the less. The diagonal cannot settle it, since similarities often have theirs zeroed.
"""

import numpy as np

from affinitas.runtime.arrays import Flags, Floats, Indices, how_many
from affinitas.search.base import Similarity

#: A sample has this many rows, each with the columns of its two highest and two lowest numbers,
#: which finds small clusters that a random sample would miss.
_ANCHORS = 12
#: In a sparse graph, this many rows are each judged with up to `_LINKS` of their neighbours.
_STARS, _LINKS = 256, 16
#: A correlation is evidence from this many standard errors on, or from `_CLEAR` on in a sample of
#: `_PAIRS` pairs. All were set on the families of matrices in the tests.
_ERRORS, _CLEAR, _PAIRS = 4.5, 0.6, 20
#: Distances that are no metric, such as divergences, have a short cut for fewer pairs than this.
_SHORT_CUTS = 0.4
#: Rounding leaves a distance within this share of the largest from zero, even after a square root.
_ROUNDING = 1e-3


def holds_distances(source: Similarity) -> bool:
    """Whether higher numbers in this square source seem to mean farther."""
    size, first = source.shape[0], first_numbers(source)
    if first.min(initial=0) < -_ROUNDING * first.max(initial=1):
        return False  # the usual case, minus some distance, at almost no cost
    listed = None if source.complete else source.listed()
    thin = listed is not None and 2 * len(listed[0]) < size * (size - 1)
    squares = _among(source, _stars(*listed) if listed and thin else _sample(source))
    diagonal = np.arange(squares.shape[1])
    own, squares[:, diagonal, diagonal] = squares[0, 0, 0], -np.inf
    numbers = squares[squares > -np.inf]
    if not len(numbers) or not -numbers.min() < _ROUNDING * numbers.max():
        return False
    if (beyond := _one_way_links_are_highest(squares)) is not None:
        return beyond
    correlation, pairs = (_by_neighbours if thin else _by_profiles)(_ranks(squares))
    errors, largest = correlation * np.sqrt(pairs), numbers.max()
    clear = pairs > _PAIRS and correlation < -_CLEAR
    if thin:
        return bool(clear or errors < -_ERRORS)
    zeroed, absent = abs(own) <= _ROUNDING * largest, own == -np.inf
    if clear or (errors < -_ERRORS and (zeroed or absent)):
        # Products of lengths that vary much show a false pattern, but have many short cuts.
        return _share_of_short_cuts(squares[0]) < _SHORT_CUTS
    # Few points, or many dimensions, leave no pattern. Distances still obey their axioms.
    plausible = zeroed or (absent and pairs > _PAIRS / 2 and correlation < -_CLEAR)
    return bool(plausible and errors < _ERRORS / 2 and not _share_of_short_cuts(squares[0]))


def first_numbers(source: Similarity) -> Floats:
    """Those of a few allowed pairs of different points."""
    listed = None if source.complete else source.listed()
    columns = np.arange(min(source.shape[0], _ANCHORS))
    rows, columns = (np.zeros_like(columns), columns) if listed is None else listed
    found = source.values(rows[:_ANCHORS], columns[:_ANCHORS])
    return np.extract((found > -np.inf) & (rows[:_ANCHORS] != columns[:_ANCHORS]), found)


def _among(source: Similarity, points: Indices) -> Floats:
    """The square of each row of `points`, in which -1 stands for no point."""
    rows, columns = np.broadcast_arrays(points[:, :, None], points[:, None, :])
    real, found = (rows >= 0) & (columns >= 0), np.full(rows.shape, -np.inf)
    found[real] = source.pairs(rows[real], columns[real])
    return found


def _sample(source: Similarity) -> Indices:
    size = source.shape[0]
    points = np.arange(size)
    if size <= 5 * _ANCHORS:
        return points[None]
    anchors = np.random.default_rng(0).choice(size, _ANCHORS, replace=False)
    rows = source.pairs(anchors.repeat(size), np.tile(points, _ANCHORS)).reshape(-1, size)
    rows[np.arange(_ANCHORS), anchors] = -np.inf
    highest = np.argpartition(-rows, 2)[:, :2]
    lowest = np.argpartition(np.where(rows > -np.inf, rows, np.inf), 2)[:, :2]
    return np.unique(np.concatenate([anchors, highest, lowest], axis=None))[None]


def _stars(rows: Indices, columns: Indices) -> Indices:
    """Some points of a graph, each followed by some of its neighbours."""
    rows, columns = rows[rows != columns], columns[rows != columns]
    if not len(rows):
        return np.zeros((1, 1), np.intp)
    centres = np.unique(np.random.default_rng(0).choice(rows, _STARS))
    first, stop = np.searchsorted(rows, [centres, centres + 1])
    degree = (stop - first)[:, None]
    steps = np.arange(min(_LINKS, degree.max()))
    places = first[:, None] + steps * np.maximum(degree, _LINKS) // _LINKS % degree
    return np.column_stack([centres, np.where(steps < degree, columns[places], -1)])


def _one_way_links_are_highest(squares: Floats) -> bool | None:
    """In a graph of nearest neighbours, a link that is not returned is worse than all those that
    its target keeps. None if this is no such graph."""
    present = squares > -np.inf
    lowest = np.min(squares, axis=2, where=present, initial=np.inf)[:, None]
    highest = squares.max(axis=2)[:, None]
    one_way = present & ~present.swapaxes(1, 2) & (highest > -np.inf)
    above, below = (squares >= highest)[one_way], (squares <= lowest)[one_way]
    return bool(above.all()) if len(above) > _PAIRS / 2 and above.all() != below.all() else None


def _ranks(squares: Floats) -> Floats:
    """Each number's place among all, from 0 to 1, so that no outlier decides; NaN if absent."""
    ordered = np.sort(squares[squares > -np.inf])
    ranks = np.searchsorted(ordered, squares) + np.searchsorted(ordered, squares, "right")
    return np.where(squares > -np.inf, ranks / (2 * len(ordered)), np.nan)


def _centred(values: Floats, present: Flags, axis: int = -1) -> Floats:
    counts = np.maximum(present.sum(axis, keepdims=True), 1)
    return np.where(
        present, values - np.sum(values, axis, where=present, keepdims=True) / counts, 0
    )


def _correlation(x: Floats, y: Floats, present: Flags) -> tuple[float, int]:
    """Within rows, and how many pairs it rests on."""
    x, y = _centred(x, present).ravel(), _centred(y, present).ravel()
    return float(x @ y / np.sqrt((x @ x + 1e-12) * (y @ y + 1e-12))), how_many(present) // 2


def _by_profiles(ranks: Floats) -> tuple[float, int]:
    """How a pair's number goes with the likeness of its two rows.

    What a point adds to its whole row and column is taken out first: two points that are far
    from all others, or two long vectors, are not alike for that.
    """
    present = ~np.isnan(ranks[0])
    rest = _centred(_centred(ranks[0], present), present, 0)
    return _correlation(rest, rest @ rest.T, present)


def _by_neighbours(ranks: Floats) -> tuple[float, int]:
    """The same for the links of each square's first point. Absent links are wholly unlike."""
    likeness = np.nansum(1 - np.abs(ranks[:, :1] - ranks), axis=2)
    return _correlation(ranks[:, 0], likeness, ~np.isnan(ranks[:, 0]))


def _share_of_short_cuts(square: Floats) -> float:
    """Of the pairs, those with a shorter detour, even if the numbers are squared lengths."""
    lengths = np.sqrt(np.abs(square) / 2 + np.abs(square.T) / 2)
    detours = (lengths[:, :, None] + lengths[None]).min(axis=1)
    shorter = (detours * (1 + _ROUNDING) < lengths)[lengths < np.inf]
    return how_many(shorter) / max(len(shorter), 1)
