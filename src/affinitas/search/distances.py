"""Minus the exact distances of dense vectors: for listed pairs, or in tiles of eight by eight.

Both add up in one order, so they agree to the last bit: every eighth axis into one of eight sums,
those sums pairwise, and then the remaining axes in turn. A tree's few axes all count as remaining.
"""

from typing import Any

import numpy as np

from affinitas.runtime import threads
from affinitas.runtime.arrays import Array, Floats, Indices, aligned, slices
from affinitas.runtime.jit import helper, inline, kernel
from affinitas.runtime.simd import (
    LANES,
    load,
    maximum,
    minus_square,
    spread,
    store,
    summed,
    where_at_least,
)
from affinitas.search.tree import MAX_DIMENSIONS

_TILE = LANES * LANES


@inline
def _interleaved(axes: int) -> int:
    """How many of the axes go into the eight sums."""
    return axes - axes % LANES if axes > MAX_DIMENSIONS else 0


@inline
def _less(total: Any, gaps: Any, squared: bool, fused: bool) -> Any:
    if squared and fused:
        return minus_square(total, gaps)
    return total - (gaps * gaps if squared else maximum(gaps, 0.0 - gaps))


@inline
def _completed(lanes: Any, x: Array, y: Array, squared: bool) -> float:
    total = summed(lanes)
    for j in range(_interleaved(len(x)), len(x)):
        gap = np.float64(x[np.uintp(j)]) - np.float64(y[np.uintp(j)])
        total -= gap * gap if squared else abs(gap)
    return float(total)


@kernel
def of_pairs(
    queries: Array, targets: Array, rows: Indices, columns: Indices, squared: bool, out: Floats
) -> None:
    """Four pairs of one row go together, since each sum must wait for its last step."""
    whole, at = _interleaved(queries.shape[1]), 0
    while at < len(out):
        x, y = queries[rows[at]], targets[columns[at]]
        a = b = c = d = spread(0.0)
        if at + 4 <= len(out) and rows[at] == rows[at + 1] == rows[at + 2] == rows[at + 3]:
            u, v, w = targets[columns[at + 1]], targets[columns[at + 2]], targets[columns[at + 3]]
            for j in range(0, whole, LANES):
                own = load(x, j)
                a = _less(a, own - load(y, j), squared, True)
                b = _less(b, own - load(u, j), squared, True)
                c = _less(c, own - load(v, j), squared, True)
                d = _less(d, own - load(w, j), squared, True)
            out[at], out[at + 1] = _completed(a, x, y, squared), _completed(b, x, u, squared)
            out[at + 2], out[at + 3] = _completed(c, x, v, squared), _completed(d, x, w, squared)
            at += 4
        else:
            for j in range(0, whole, LANES):
                a = _less(a, load(x, j) - load(y, j), squared, True)
            out[at] = _completed(a, x, y, squared)
            at += 1


def of_all(points: Array, squared: bool) -> Floats:
    """The square matrix for at least eight points."""
    (size, axes), panels = points.shape, _panels(points)
    table = np.empty((size, size))

    def fill(part: slice) -> None:
        _fill(panels, part.start, part.stop, squared, aligned(LANES * _TILE), table)

    threads.run(fill, slices(len(panels), max(4, (1 << 20) // (size * (axes + 8)))))
    return table


def closest(queries: Array, targets: Array, squared: bool) -> tuple[Indices, Floats]:
    """Each query's nearest target, the first among equals, and its value."""
    (size, axes), panels = queries.shape, _panels(targets)
    best, values = np.empty(size, np.intp), np.empty(size)

    def find(part: slice) -> None:
        scratch = aligned(LANES * (_TILE + axes))
        _closest(queries[part], panels, len(targets), squared, scratch, best[part], values[part])

    threads.run(find, slices(size, LANES * (1 + (1 << 19) // ((len(targets) + 32) * (axes + 8)))))
    return best, values


def _panels(points: Array) -> Floats:
    panels = aligned((len(points) + -len(points) % LANES) * points.shape[1])
    panels = panels.reshape(-1, LANES * points.shape[1])
    _pack_all(points, panels)
    return panels


@inline
def _first_point(panel: int, size: int) -> int:
    """The last panel overlaps the one before it, and so is full too."""
    return max(0, min(panel * LANES, size - LANES))


@helper
def _pack(points: Array, panel: Floats) -> None:
    """The first eight points side by side, with their axes in the order of adding."""
    whole = _interleaved(points.shape[1])
    for r in range(LANES):
        point, place = points[min(r, len(points) - 1)], np.uintp(r)
        for lane in range(LANES if whole else 0):
            for value in point[lane:whole:LANES]:
                panel[place], place = value, place + np.uintp(LANES)
        for value in point[whole:]:
            panel[place], place = value, place + np.uintp(LANES)


@kernel
def _pack_all(points: Array, panels: Floats) -> None:
    for p, panel in enumerate(panels):
        _pack(points[_first_point(p, len(points)) :], panel)


@inline
def _accumulate(x: Floats, y: Floats, tile: Floats, squared: bool, fused: bool) -> None:
    """Add these stretches of two panels to a tile, which stays in registers meanwhile."""
    a, b, c, d = load(tile, 0), load(tile, 8), load(tile, 16), load(tile, 24)
    e, f, g, h = load(tile, 32), load(tile, 40), load(tile, 48), load(tile, 56)
    for j in range(0, len(x), LANES):
        at, others = x[j & 0xFFFFFFFF :], load(y, j)
        a = _less(a, others - at[0], squared, fused)
        b = _less(b, others - at[1], squared, fused)
        c = _less(c, others - at[2], squared, fused)
        d = _less(d, others - at[3], squared, fused)
        e = _less(e, others - at[4], squared, fused)
        f = _less(f, others - at[5], squared, fused)
        g = _less(g, others - at[6], squared, fused)
        h = _less(h, others - at[7], squared, fused)
    for r, row in enumerate((a, b, c, d, e, f, g, h)):
        store(tile, r * LANES, row)


@helper
def _tile(x: Floats, y: Floats, squared: bool, tiles: Floats) -> None:
    """Leave the values of two panels in the first of eight tiles."""
    stretch = _interleaved(len(x) // LANES)
    for j in range(0, len(tiles) if stretch else _TILE, LANES):
        store(tiles, j, spread(0.0))
    if stretch:
        for lane in range(LANES):
            part = slice(lane * stretch, (lane + 1) * stretch)
            _accumulate(x[part], y[part], tiles[lane * _TILE :], squared, True)
        for half in (4 * _TILE, 2 * _TILE, _TILE):
            for j in range(0, half, LANES):
                store(tiles, j, load(tiles, j) + load(tiles, j + half))
    _accumulate(x[LANES * stretch :], y[LANES * stretch :], tiles, squared, False)


@kernel
def _fill(
    panels: Floats, first: int, stop: int, squared: bool, tiles: Floats, table: Floats
) -> None:
    """The rows of these panels. Where a tile takes longer than its mirror image, it is reused."""
    size, mirrored = len(table), panels.shape[1] > 32 * LANES
    for group in range(first, stop, 4):
        for q in range(group if mirrored else 0, len(panels)):
            for p in range(group, min(group + 4, stop)):
                _tile(panels[p], panels[q], squared, tiles)
                i, k = _first_point(p, size), _first_point(q, size)
                for r in range(LANES):
                    store(table[i + r], k, load(tiles, r * LANES))
                    for c in range(LANES if mirrored else 0):
                        table[np.uintp(k + r), np.uintp(i + c)] = tiles[c * LANES + r]


@kernel
def _closest(
    queries: Array,
    panels: Floats,
    width: int,
    squared: bool,
    scratch: Floats,
    best: Indices,
    values: Floats,
) -> None:
    tiles, panel = scratch[: LANES * _TILE], scratch[LANES * _TILE :]
    for first in range(0, len(queries), LANES):
        _pack(queries[first:], panel)
        highest, column = spread(-np.inf), spread(0.0)
        for p in range(len(panels)):
            _tile(panels[p], panel, squared, tiles)
            for r in range(LANES):
                value = load(tiles, r * LANES)
                column = where_at_least(highest, value, column, float(_first_point(p, width) + r))
                highest = maximum(value, highest)
        store(tiles, 0, highest)
        store(tiles, LANES, column)
        for r in range(min(LANES, len(queries) - first)):
            values[first + r], best[first + r] = tiles[r], tiles[LANES + r]
