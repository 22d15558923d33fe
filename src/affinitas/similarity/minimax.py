"""Minimax path distance: the longest step on the best path through the data.

Lay the points out in the order in which Prim's algorithm reaches them, each with the length of
the edge that reached it. The minimax distance of two points is the longest edge between their
places. A thousandth of the direct distance is added, to break the many ties.
"""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from affinitas.runtime.arrays import Floats, Indices, frozen, slices
from affinitas.runtime.jit import inline, kernel
from affinitas.runtime.simd import LANES, highest_bit, largest, load, maximum, spread, store
from affinitas.similarity.base import Similarity, pick
from affinitas.similarity.selection import Scores
from affinitas.similarity.vectors import Vectors

_DIRECT_SHARE = 0.001


class Places(NamedTuple):
    """Where points sit in Prim's order. A new point takes one step to its nearest old one."""

    place: Indices
    step: Floats


class Spine(NamedTuple):
    """The training points, their places, and the longest edge in every run of 2^j places."""

    points: Vectors
    place: Indices
    longest: Floats


class Minimax(Similarity):
    metric = True

    def __init__(self, direct: Vectors, spine: Spine, rows: Places, columns: Indices):
        self._direct, self._spine, self._rows, self._columns = direct, spine, rows, columns
        self.shape = direct.shape

    @classmethod
    def through(cls, direct: Vectors) -> "Minimax":
        size = direct.shape[0]
        coordinates = np.zeros((direct.queries.shape[1], size + LANES))
        coordinates[:, :size] = direct.queries.T
        order, closeness = np.arange(size), np.full(size + LANES, -np.inf)
        closeness[0] = 0.0
        coordinates[0, size:] = np.inf
        for part in slices(size - 1, (1 << 29) // coordinates.size):
            _prim(coordinates, order, closeness, part.start, part.stop)
        longest = np.zeros((size.bit_length(), size))
        longest[0] = np.sqrt(-closeness[:size])
        for level in range(1, len(longest)):
            half = 1 << (level - 1)
            longest[level, :-half] = np.maximum(
                longest[level - 1, :-half], longest[level - 1, half:]
            )
        place = np.argsort(order)
        return cls(direct, Spine(direct, place, longest), Places(place, np.zeros(size)), place)

    def values(self, rows: Indices, columns: Indices) -> Floats:
        found = -_DIRECT_SHARE * np.sqrt(-self._direct.values(rows, columns))
        places = Places(self._rows.place[rows], self._rows.step[rows])
        _subtract_paths(frozen(self._spine.longest), places, self._columns[columns], found)
        return found

    def scores(self, rows: Indices, first: int = 0) -> Scores:
        squared = self._direct.scores(rows, first)
        factor = _DIRECT_SHARE * np.sqrt(squared.unit)
        block = np.empty((len(rows), self.shape[1] - first))
        places = Places(self._rows.place[rows], self._rows.step[rows])
        longest, columns = frozen(self._spine.longest), frozen(self._columns[first:])
        _score_paths(longest, places, columns, squared, factor, block)
        absolute = factor * np.sqrt(squared.absolute)
        return Scores(block, np.arange(len(rows)), absolute, squared.relative, 1.0)

    def scoring(self) -> AbstractContextManager[None]:
        return self._direct.scoring()

    def select(self, rows: Indices | None, columns: Indices | None) -> "Minimax":
        places = Places(pick(self._rows.place, rows), pick(self._rows.step, rows))
        direct = self._direct.select(rows, columns)
        return Minimax(direct, self._spine, places, pick(self._columns, columns))

    def extend(self, data: Any) -> "Minimax":
        nearest, value = self._spine.points.extend(data).assign()
        places = Places(self._spine.place[nearest], np.sqrt(-value))
        return Minimax(self._direct.extend(data), self._spine, places, self._columns)

    def twins(self) -> Indices:
        return self._direct.twins()


@kernel
def _prim(coordinates: Floats, order: Indices, closeness: Floats, start: int, stop: int) -> None:
    """Places up to `start` are settled; bring the closest other point to each next place."""
    for last in range(start, stop):
        closest = spread(-np.inf)
        for j in range(last + 1, len(order), LANES):
            total = spread(0.0)
            for axis in range(len(coordinates)):
                gap = load(coordinates[axis], j) - coordinates[axis, last]
                total = total - gap * gap
            total = maximum(total, load(closeness, j))
            store(closeness, j, total)
            closest = maximum(closest, total)
        wanted, j, here = largest(closest), last + 1, last + 1
        while largest(load(closeness, j)) < wanted:
            j += LANES
        while closeness[j] < wanted:
            j += 1
        order[here], order[j] = order[j], order[here]
        closeness[here], closeness[j] = closeness[j], closeness[here]
        for values in coordinates:
            values[here], values[j] = values[j], values[here]


@inline
def _path(longest: Floats, a: int, b: int, step: float) -> float:
    low, high = min(a, b) + 1, max(a, b) + 1
    if low == high:
        return step
    level = highest_bit(high - low)
    return float(max(step, longest[level, low], longest[level, high - (1 << level)]))


@kernel
def _subtract_paths(longest: Floats, rows: Places, columns: Indices, out: Floats) -> None:
    for j in range(len(out)):
        out[j] -= _path(longest, rows.place[j], columns[j], rows.step[j])


@kernel
def _score_paths(
    longest: Floats, rows: Places, columns: Indices, squared: Scores, factor: float, out: Floats
) -> None:
    for r in range(len(out)):
        for j in range(len(columns)):
            direct = factor * np.sqrt(abs(squared.values[squared.rows[r], j]))
            out[r, j] = -direct - _path(longest, rows.place[r], columns[j], rows.step[r])
