"""Minimax path distance: the longest step on the best path through the data.

Lay the points out in the order in which Prim's algorithm reaches them, each with the length of
the edge that reached it. The minimax distance of two points is the longest edge between their
places. A thousandth of the direct distance is added, to break the many ties.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_array

from affinitas.metrics.base import Metric, PointSet
from affinitas.metrics.coordinates import coordinates
from affinitas.runtime.arrays import Array, Columns, Floats, Indices, frozen
from affinitas.runtime.jit import helper, inline, kernel
from affinitas.runtime.simd import LANES, any_above, highest_bit, load, spread, store
from affinitas.search.base import Similarity, pick
from affinitas.search.selection import Scores, Shortlist, ranked, tighten, trim
from affinitas.search.spanning import prim
from affinitas.search.tree import MAX_DIMENSIONS, by_axis
from affinitas.search.vectors import Vectors

_DIRECT_SHARE = 0.001
#: How many columns share one bound on their paths.
_STRIDE = 128


class Places(NamedTuple):
    """Where points sit in Prim's order. A new point takes one step to its nearest old one."""

    place: Indices
    step: Floats


class SpanningOrder(NamedTuple):
    """The training points, their places, and the longest edge in every run of 2^j places."""

    points: Vectors
    place: Indices
    longest: Floats

    @classmethod
    def of(cls, points: Vectors) -> SpanningOrder:
        size = points.shape[0]
        longest = np.zeros((size.bit_length(), size))
        place, longest[0] = prim(points)
        for level in range(1, len(longest)):
            half, below = 1 << (level - 1), longest[level - 1]
            longest[level, :-half] = np.maximum(below[:-half], below[half:])
        return cls(points, place, longest)

    def places(self, data: Any) -> Places:
        nearest, value = self.points.extend(data).assign()
        return Places(self.place[nearest], np.sqrt(-value))


@dataclass(frozen=True, eq=False)
class Minimax(Metric):
    #: A copy of the training points, through which every path runs.
    training: Any = None

    def fit(self, data: Any, check: Callable[..., Any] = check_array) -> PointSet:
        data = self.validate(data, check)
        if self._was_fitted_on(data):
            return PointSet(self, data)
        return PointSet(replace(self, training=frozen(coordinates(data).copy())), data)

    def _was_fitted_on(self, data: Any) -> bool:
        same_shape = self.training is not None and data.shape == self.training.shape
        return same_shape and np.array_equal(coordinates(data), self.training)

    @cached_property
    def _order(self) -> SpanningOrder:
        return SpanningOrder.of(Vectors.among(self.training, coordinates))

    def among(self, data: Any) -> Similarity:
        order = self._order
        if self._was_fitted_on(data):
            direct, places = order.points, Places(order.place, np.zeros(len(order.place)))
        else:
            direct, places = Vectors.among(data, coordinates), order.places(data)
        return _Paths(direct, order, places, places.place)

    def state(self) -> dict[str, Array]:
        return {"training": self.training}

    def restored(self, state: Mapping[str, Array], width: int | None) -> Self:
        if state["training"].shape[1] != width:
            raise ValueError("the training points have another width than the exemplars")
        return replace(self, training=coordinates(self.validate(state["training"])))


class Line(NamedTuple):
    """The columns by rising place. The coordinates have a row for each axis, padded by a vector."""

    column: Columns
    place: Indices
    coordinates: Floats
    longest: Floats


class _Paths(Similarity):
    peaks_at_self = True

    def __init__(self, direct: Vectors, order: SpanningOrder, rows: Places, columns: Indices):
        self._direct, self._order, self._rows, self._columns = direct, order, rows, columns
        self.shape, self.exhaustive = direct.shape, direct.targets.shape[1] > MAX_DIMENSIONS

    def values(self, rows: Indices, columns: Indices) -> Floats:
        found = -_DIRECT_SHARE * np.sqrt(-self._direct.values(rows, columns))
        places = Places(self._rows.place[rows], self._rows.step[rows])
        _subtract_paths(frozen(self._order.longest), places, self._columns[columns], found)
        return found

    def scores(self, rows: Indices, first: int = 0) -> Scores:
        squared = self._direct.scores(rows, first)
        factor = _DIRECT_SHARE * np.sqrt(squared.unit)
        block = np.empty((len(rows), self.shape[1] - first))
        places = Places(self._rows.place[rows], self._rows.step[rows])
        longest, columns = frozen(self._order.longest), frozen(self._columns[first:])
        _score_paths(longest, places, columns, squared, factor, block)
        absolute = factor * np.sqrt(squared.absolute)
        return Scores(block, np.arange(len(rows)), absolute, squared.relative, 1.0)

    def scoring(self) -> AbstractContextManager[None]:
        return self._direct.scoring()

    @cached_property
    def _line(self) -> Line:
        order = np.argsort(self._columns, kind="stable")
        axes = by_axis(self._direct.targets[order])
        return Line(
            order.astype(np.uint32), self._columns[order], axes, frozen(self._order.longest)
        )

    def searching(self) -> AbstractContextManager[None]:
        if self.exhaustive:
            return self.scoring()
        _ = self._line
        return nullcontext()

    def search(self, rows: Indices, columns: Columns, values: Floats) -> None:
        if self.exhaustive:
            return super().search(rows, columns, values)
        queries = self._direct.queries[rows].astype(np.float64)
        place, step = self._rows.place[rows], self._rows.step[rows]

        def walk(first: int, found: Shortlist) -> int:
            places = Places(place[first:], step[first:])
            return _walk(self._line, queries[first:], places, columns.shape[1], found)

        return ranked(walk, self.shape[1], columns, values)

    def select(self, rows: Indices | None, columns: Indices | None) -> _Paths:
        places = Places(pick(self._rows.place, rows), pick(self._rows.step, rows))
        direct = self._direct.select(rows, columns)
        return _Paths(direct, self._order, places, pick(self._columns, columns))

    def extend(self, data: Any) -> _Paths:
        places = self._order.places(data)
        return _Paths(self._direct.extend(data), self._order, places, self._columns)

    def twins(self) -> Indices:
        return self._direct.twins()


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


@helper
def _scan(
    line: Line,
    part: range,
    query: Floats,
    at: int,
    step: float,
    level: float,
    columns: Columns,
    values: Floats,
) -> int:
    """Write the part's columns that reach `level` to the front of the lists, and count them."""
    nearest = min(max(at, line.place[part.start]), line.place[part.stop - 1])
    radius = (-level * (1 + 1e-12) - _path(line.longest, at, nearest, step)) / _DIRECT_SHARE
    below, found = np.nextafter(-radius * radius, -np.inf), 0
    for first in range(part.start, part.stop, LANES):
        total = spread(0.0)
        for axis in range(len(query)):
            gap = load(line.coordinates[axis], first) - query[axis]
            total = total - gap * gap
        if any_above(total, below):
            store(values, found, total)
            for lane, squared in enumerate(values[found : found + min(LANES, part.stop - first)]):
                if squared > below:
                    path = _path(line.longest, at, line.place[first + lane], step)
                    value = -_DIRECT_SHARE * np.sqrt(-squared) - path
                    columns[found], values[found] = line.column[first + lane], value
                    found += value >= level
    return found


@kernel
def _walk(line: Line, queries: Floats, rows: Places, count: int, out: Shortlist) -> int:
    """List each row's best `count` columns and a few more; return how many rows fitted.

    Paths only grow on the way out from a row's place, so the walk ends where they alone lose.
    """
    width, filled = len(line.column), 0
    for r in range(len(queries)):
        if filled + width + LANES >= len(out.columns):
            return r
        at, step, columns, values = (
            rows.place[r],
            rows.step[r],
            out.columns[filled:],
            out.values[filled:],
        )
        left = right = np.searchsorted(line.place, at)
        level, found, kept = -np.inf, 0, 0
        while left > 0 or right < width:
            back = _path(line.longest, at, line.place[left - 1], step) if left else np.inf
            on = _path(line.longest, at, line.place[right], step) if right < width else np.inf
            if -min(back, on) < level:
                break
            if back < on:
                part, left = range(max(0, left - _STRIDE), left), max(0, left - _STRIDE)
            else:
                part, right = range(right, min(width, right + _STRIDE)), min(width, right + _STRIDE)
            found += _scan(line, part, queries[r], at, step, level, columns[found:], values[found:])
            level, found, kept = tighten(columns, values[:found], count, level, kept)
        filled += trim(columns, values[:found], count, kept)
        out.ends[r + 1] = filled
    return len(queries)
