"""Approximate neighbours for any source that would otherwise compare all pairs.

Some columns are drawn as pivots. Each row belongs to its most similar pivot, and is compared only
with the columns that count that pivot among their own nearest few. All comparisons go through the
source's exact search, so this serves vectors, sparse text and strings alike, runs at the speed of
a matrix product, and gives the same lists on every machine.
"""

from functools import cached_property
from typing import Any

import numpy as np

from affinitas.runtime import threads
from affinitas.runtime.arrays import Columns, Floats, Indices, slices
from affinitas.runtime.progress import Progress, silent
from affinitas.search.base import Similarity, pick
from affinitas.search.selection import Scores, Shortlist, Sorter, rank

#: From this many points on, comparing all pairs takes minutes.
HUGE = 120_000
#: With fewer points, an index costs more than it saves.
_LEAST_POINTS = 2_000
#: Comparing this many columns and pairs takes seconds.
_MANY_COLUMNS, _MANY_PAIRS = 4096, 5e8
#: Pivots, over the square root of the columns; and a pivot's most columns, over its fair share.
_PIVOTS, _CROWDING = 3, 4
#: How many pivots each column is filed under.
_SPILL = 16
#: How many of a row's best neighbours are asked for their own.
_ASKED = 7


def can_approximate(source: Similarity) -> bool:
    return source.peaks_at_self and source.exhaustive and source.shape[0] >= _LEAST_POINTS


def is_huge(source: Similarity) -> bool:
    return can_approximate(source) and source.shape[0] >= HUGE


def is_worth_approximating(source: Similarity, columns: int) -> bool:
    """Whether a rough search among this many of the columns saves seconds."""
    return (
        can_approximate(source)
        and columns > _MANY_COLUMNS
        and source.shape[0] * columns > _MANY_PAIRS
    )


class Neighbours(Similarity):
    """The `depth` best columns found for each row of a square source; the rest are forbidden."""

    complete = exhaustive = symmetric = False

    def __init__(
        self,
        source: Similarity,
        depth: int,
        seed: int,
        progress: Progress = silent,
        points: Indices | None = None,
    ):
        """`points` are the columns on offer."""
        self._whole, self._seed, self._progress = source, seed, progress
        self._points = np.arange(source.shape[1]) if points is None else points
        self.shape, self.curve = (source.shape[0], len(self._points)), source.curve
        self._depth = min(depth, len(self._points))

    def values(self, rows: Indices, columns: Indices) -> Floats:
        return self._whole.values(rows, self._points[columns])

    def select(self, rows: Indices | None, columns: Indices | None) -> Neighbours:
        assert rows is None, "lists are made for all rows at once"
        points = pick(self._points, columns)
        return Neighbours(self._whole, self._depth, self._seed, self._progress, points)

    def diagonal(self) -> Floats:
        return self._whole.diagonal()

    def scores(self, rows: Indices, first: int = 0) -> Scores:
        return self._whole.select(None, self._points).scores(rows, first)

    def searching(self) -> Any:
        _ = self._lists
        return super().searching()

    def search(self, rows: Indices, columns: Columns, values: Floats) -> None:
        columns[:] = self._lists[rows, : columns.shape[1]]
        pairs = np.repeat(rows, columns.shape[1]), columns.ravel().astype(np.intp)
        values[:] = self.values(*pairs).reshape(values.shape)

    @cached_property
    def _lists(self) -> Columns:
        height, width = self.shape
        rng, source = np.random.default_rng(self._seed), self._whole
        pivots = np.sort(
            rng.choice(width, min(width, int(_PIVOTS * np.sqrt(width))), replace=False)
        )
        to_pivots, spill = source.select(None, self._points[pivots]), min(_SPILL, len(pivots))
        nearest = np.empty((height, spill), np.uint32)
        for part in slices(height, 1 << 16):
            self._progress("Indexing", part.start, height)
            nearest[part] = to_pivots.nearest(np.arange(part.start, part.stop), spill)[0]
        members = _grouped(nearest[:, 0], len(pivots))
        # Filed rank by rank, so that a crowded pivot keeps the columns that are closest to it.
        filed = _grouped(nearest[self._points].T.ravel(), len(pivots))
        most = max(_CROWDING * spill * width // len(pivots), _CROWDING * self._depth)
        lists = np.empty((height, self._depth), np.uint32)

        def fill(cell: int) -> None:
            self._progress("Finding neighbours", cell, len(pivots))
            rows, offered = members[cell], filed[cell]
            if not len(rows):
                return
            offered = offered[: max(most, np.count_nonzero(offered < width))] % width
            if len(offered) < 2 * self._depth:
                around = source.select(self._points[pivots[[cell]]], self._points)
                more = around.nearest(np.zeros(1, np.intp), min(width, _CROWDING * self._depth))[0][
                    0
                ]
                offered = np.append(offered, more)
            offered = np.unique(offered)
            local = source.select(rows, self._points[offered])
            lists[rows] = offered[local.nearest(np.arange(len(rows)), self._depth)[0]]

        threads.run(fill, range(len(pivots)))
        return lists if self._depth <= _ASKED else self._with_neighbours_of_neighbours(lists)

    def _with_neighbours_of_neighbours(self, lists: Columns) -> Columns:
        """The lists after trying each row's neighbours' neighbours, in both directions."""
        best = lists[:, :_ASKED].copy()
        onward, inbound = best[self._points], best.copy()
        for place in range(_ASKED):
            inbound[self._points[onward[:, place]], place] = np.arange(self.shape[1])

        def improve(part: slice) -> None:
            self._progress("Refining neighbours", part.start, len(lists))
            near = np.hstack([best[part], inbound[part]])
            tried = np.sort(np.hstack([lists[part], near, onward[near].reshape(len(near), -1)]))
            fresh = np.diff(tried.astype(np.intp), prepend=-1) > 0
            rows, columns = np.nonzero(fresh)[0] + part.start, tried[fresh]
            ends = np.append(0, np.cumsum(fresh.sum(axis=1)))
            found = Shortlist(ends, columns, self.values(rows, columns.astype(np.intp)))
            rank(found, Sorter.empty(tried.shape[1]), lists[part], np.empty(lists[part].shape))

        threads.run(improve, slices(len(lists), 1024))
        return lists


def _grouped(keys: Columns, count: int) -> list[Indices]:
    """The positions of each key's occurrences, ascending."""
    order = np.argsort(keys.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(keys, minlength=count))[:-1])
