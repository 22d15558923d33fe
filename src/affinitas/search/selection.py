"""Kernels that sift blocks of scores: they pick each row's best columns and put them in order.

The order is by falling value, then by rising column. It is total, so a longer list of a row's
candidates always starts with the shorter one.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from affinitas.runtime.arrays import Array, Columns, Floats, Indices
from affinitas.runtime.jit import helper, inline, kernel
from affinitas.runtime.simd import (
    LANES,
    bits_at_least,
    count_bits,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    spread,
    summed,
    where_at_least,
)

_INSERTION = 24
#: Buckets for each item. With fewer, insertion mispredicts more than the buckets cost.
_SPREAD = 3
#: Two scores may each be off by their error; the rest covers the error at the lower one.
MARGIN = 2.5


class Scores(NamedTuple):
    """Some rows of a source, each value within `absolute + relative * abs(value)` of the truth."""

    values: Array
    rows: Indices  # which rows of `values` are meant
    absolute: Floats  # one for each of those rows
    relative: float
    unit: float  # what a score of 1 is worth as a value

    def edges(self, bracket: tuple[float, float], kind: Any) -> Array:
        """For each row, the scores below and from which a value is surely outside the bracket."""
        edges = np.empty((len(self.rows), 2), kind)
        with np.errstate(over="ignore"):
            for side, outward in enumerate((-1, 1)):
                edge = bracket[side] / self.unit
                slack = 1.5 * (self.absolute + self.relative * abs(edge)) if self.relative else 0
                edges[:, side] = np.nextafter(
                    np.asarray(edge + outward * slack, kind), outward * np.inf
                )
        edges[:, 0] = np.maximum(edges[:, 0], np.finfo(kind).min)
        return edges


class Shortlist(NamedTuple):
    """Unordered candidates of consecutive rows; row `r` has `ends[r]:ends[r + 1]`."""

    ends: Indices
    columns: Columns
    values: Floats

    @staticmethod
    def empty(rows: int, count: int, width: int) -> Shortlist:
        """Room for `rows` rows of about `count` items, and for one whole row of `width`."""
        size = width + 64 + rows * min(width, count + count // 4 + 8)
        return Shortlist(np.zeros(rows + 1, np.intp), np.empty(size, np.uint32), np.empty(size))


@helper
def cutoff(values: Array, count: int, spare: int) -> float:
    """A value that `count` of `values` reach, and at most `spare` more unless they tie."""
    size = len(values)
    low, high = -np.inf, np.inf
    if size < count:
        return low
    period = 4
    while period < size:
        period *= 2
    # Pivots come in a scrambled order that visits every position, so sorted input does no harm.
    position, stride = 0, int(period * 0.618) | 1
    whole = size - size % 64
    for _ in range(period):
        position = (position + stride) & (period - 1)
        if position < size and low < values[position] < high:
            pivot = values[position]
            reached = 0
            for first in range(0, whole, 64):
                reached += count_bits(bits_at_least(values, first, pivot))
            for value in values[whole:]:
                reached += value >= pivot
            if reached < count:
                high = pivot
            else:
                low = pivot
                if reached <= count + spare:
                    break
    return low


@inline
def keep_from(columns: Columns, values: Floats, level: float) -> int:
    """Move the items that reach `level` to the front, in order, and count them."""
    kept = 0
    for j in range(len(values)):
        value = values[j]
        columns[np.uintp(kept)], values[np.uintp(kept)] = columns[j], value
        kept += value >= level
    return kept


@inline
def _best(columns: Columns, values: Floats, count: int) -> tuple[float, int]:
    """Keep the best `count` items and a few more. Returns the level they reach, and how many."""
    level = cutoff(values, count, count // 16)
    return level, keep_from(columns, values, level)


@inline
def tighten(
    columns: Columns, values: Floats, count: int, level: float, kept: int
) -> tuple[float, int, int]:
    """Cut a growing list back once it is half as long again as when it was last `kept`.

    Returns the level for new items, the list's length, and the new `kept`.
    """
    if len(values) <= max(count, kept) * 3 // 2:
        return level, len(values), kept
    level, kept = _best(columns, values, count)
    return level, kept, kept


@inline
def trim(columns: Columns, values: Floats, count: int, kept: int) -> int:
    """Cut a finished list back if that saves sorting, and return its length."""
    if len(values) <= max(count + count // 8, kept):
        return len(values)
    return _best(columns, values, count)[1]


@kernel
def shortlist(scores: Scores, first: int, count: int, peaks: Array, out: Shortlist) -> int:
    """List, from row `first` on, every column that may be among its row's best `count`.

    Returns how many rows fitted in `out`, or -1 on meeting NaN or infinity. A row is dealt into
    `len(peaks)` groups; `count` groups' maxima reach the cutoff, so `count` values do.
    """
    width, groups = scores.values.shape[1], len(peaks)
    whole = width - width % 64
    filled = 0
    for r in range(first, len(scores.rows)):
        if filled + width >= len(out.columns):
            return r - first
        row = scores.values[scores.rows[r]]
        peaks[:] = -np.inf
        broken = False
        for start in range(0, width, groups):
            part = row[start : start + groups]
            for j in range(len(part)):
                value = part[j]
                peaks[j] = value if value > peaks[j] else peaks[j]
                broken |= not value < np.inf
        if broken:
            return -1

        # Rounding the level into the row's own type can only admit more; -inf is never admitted.
        level = _lowered(
            cutoff(peaks[:width], count, count // 8), scores.absolute[r], scores.relative
        )
        peaks[0] = max(level, np.finfo(peaks.dtype).min)
        rounded = peaks[0]
        columns, values = out.columns[filled:], out.values[filled:]
        found = 0
        for start in range(0, whole, 64):
            bits = bits_at_least(row, start, rounded)
            while bits:
                column = np.uintp(start + lowest_bit(bits))
                columns[np.uintp(found)], values[np.uintp(found)] = column, row[column]
                found += 1
                bits &= bits - 1
        for j in range(whole, width):
            columns[found], values[found] = j, row[j]
            found += row[j] >= rounded

        if found > count + count // 8:
            level = _lowered(
                cutoff(values[:found], count, count // 16), scores.absolute[r], scores.relative
            )
            found = keep_from(columns, values[:found], level)
        filled += found
        out.ends[r - first + 1] = filled
    return len(scores.rows) - first


@inline
def _lowered(level: float, absolute: float, relative: float) -> float:
    """The lowest score of a pair whose true value may beat that of a pair scoring `level`."""
    return level - MARGIN * (absolute + relative * abs(level)) if relative > 0 else level


@kernel
def split(scores: Scores, edges: Array, mass: Floats, sides: Floats, doubtful: Array) -> int:
    """Weigh each row's finite scores outside its edges; list the flat positions of the rest."""
    width, found = len(mass), 0
    whole, lowest = width - width % 64, np.finfo(np.float64).min
    for r in range(len(scores.rows)):
        row, low, high = scores.values[scores.rows[r]], edges[r, 0], edges[r, 1]
        under = over = spread(0.0)
        for start in range(0, whole, 64):
            for j in range(start, start + 64, LANES):
                values, masses = load(row, j), load(mass, j)
                over = over + where_at_least(values, np.float64(high), masses, 0.0)
                finite = where_at_least(values, lowest, masses, 0.0)
                under = under + where_at_least(values, np.float64(low), 0.0, finite)
            bits = bits_at_least(row, start, low) & ~bits_at_least(row, start, high)
            while bits:
                doubtful[found] = r * width + start + lowest_bit(bits)
                found += 1
                bits &= bits - 1
        sides[r, 0], sides[r, 1] = summed(under), summed(over)
        for j in range(whole, width):
            doubtful[found] = r * width + j
            found += 1
    return found


class Sorter(NamedTuple):
    """Scratch space for `rank`."""

    columns: Columns
    values: Floats
    bucket: Columns
    edges: Columns
    pending: Indices

    @staticmethod
    def empty(size: int) -> Sorter:
        columns, bucket = np.empty((2, size + 2), np.uint32)
        edges, pending = np.empty(_SPREAD * size + 2, np.uint32), np.empty(size // 8 + 4, np.intp)
        return Sorter(columns, np.empty(size), bucket, edges, pending)


@helper
def _distribute(columns: Columns, values: Floats, scratch: Sorter) -> int:
    """Spread the items over buckets, by value or else by column. Returns the fullest's size."""
    size, buckets = len(values), _SPREAD * len(values)
    lows = highs = load(values, size - LANES)
    for j in range(0, size - LANES, LANES):
        lows, highs = minimum(lows, load(values, j)), maximum(highs, load(values, j))
    low, high = -largest(0.0 - lows), largest(highs)
    bucket, edges, held_columns, held_values = (
        scratch.bucket,
        scratch.edges,
        scratch.columns,
        scratch.values,
    )
    for j in range(size):
        held_columns[j], held_values[j] = columns[j], values[j]
    if low < high:
        half = 0.5 if high - low == np.inf else 1.0
        span = high * half - low * half
        for j in range(size):
            bucket[j] = np.int32((high * half - values[j] * half) / span * (buckets - 1))
    else:
        least = most = columns[0]
        for j in range(size):
            least, most = min(least, columns[j]), max(most, columns[j])
        for j in range(size):
            bucket[j] = np.int32((columns[j] - least) / (most - least) * (buckets - 1))
    edges[:buckets] = 0
    for j in range(size):
        edges[bucket[j]] += 1
    fullest = np.uint32(0)
    for j in range(buckets):
        fullest = max(fullest, edges[j])
    before = 0
    for j in range(buckets):
        before, edges[j] = before + edges[j], before
    for j in range(size):
        place = edges[bucket[j]]
        edges[bucket[j]] = place + 1
        columns[place], values[place] = held_columns[j], held_values[j]
    return int(fullest)


@kernel
def rank(found: Shortlist, scratch: Sorter, best_columns: Columns, best_values: Floats) -> None:
    """Write each row's best items in order, padded with -inf. A bucket sort, linear in practice."""
    count, pending = best_columns.shape[1], scratch.pending
    for r in range(len(best_columns)):
        columns = found.columns[found.ends[r] : found.ends[r + 1]]
        values = found.values[found.ends[r] : found.ends[r + 1]]
        needed = len(values)
        pending[0], pending[1] = 0, needed
        top = 2 if needed > _INSERTION else 0
        while top:
            top -= 2
            start, stop = pending[top], pending[top + 1]
            if _distribute(columns[start:stop], values[start:stop], scratch) <= _INSERTION:
                continue
            left = start
            for j in range(_SPREAD * (stop - start)):
                right = start + scratch.edges[j]
                if right - left > _INSERTION:
                    pending[top], pending[top + 1] = left, right
                    top += 2
                left = right
                if left >= count:
                    needed = min(needed, left)
                    break
        for j in range(1, needed):
            column, value = columns[j], values[j]
            place = np.uintp(j)
            while place:
                ahead = place - np.uintp(1)
                if values[ahead] > value or (values[ahead] == value and columns[ahead] < column):
                    break
                columns[place], values[place] = columns[ahead], values[ahead]
                place = ahead
            columns[place], values[place] = column, value
        kept = min(needed, count)
        for j in range(kept):
            best_columns[r, j], best_values[r, j] = columns[j], values[j]
        best_columns[r, kept:] = 0
        best_values[r, kept:] = -np.inf


def ranked(
    enlist: Callable[[int, Shortlist], int], width: int, columns: Columns, values: Floats
) -> None:
    """Fill in each row's best items. `enlist` lists rows from a given one on, and counts them."""
    found, sorter, first = (
        Shortlist.empty(len(columns), columns.shape[1], width),
        Sorter.empty(width),
        0,
    )
    while first < len(columns):
        part = slice(first, first + enlist(first, found))
        rank(found, sorter, columns[part], values[part])
        first = part.stop
