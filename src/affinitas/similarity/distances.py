"""Minus the exact distances of dense vectors: for listed pairs, or for all at once.

Both add up in one order, so they agree to the last bit: every eighth axis into one of eight sums,
those sums pairwise, and then the remaining axes in turn. A tree's few axes all count as remaining.
"""

from typing import Any

import numpy as np

from affinitas.runtime import threads
from affinitas.runtime.arrays import Array, Floats, Indices, aligned, slices
from affinitas.runtime.jit import inline, kernel
from affinitas.runtime.simd import LANES, load, maximum, minus_square, spread, store, summed
from affinitas.similarity.tree import MAX_DIMENSIONS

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
    """The square matrix for at least eight points, in tiles of eight by eight."""
    (size, axes), count = points.shape, -(-len(points) // LANES)
    panels, table = aligned(count * axes * LANES).reshape(count, -1), np.empty((size, size))
    _pack(points, panels)

    def fill(part: slice) -> None:
        _fill(panels, part.start, part.stop, squared, aligned(LANES * _TILE), table)

    threads.run(fill, slices(count, max(4, (1 << 20) // (size * (axes + 8)))))
    return table


@inline
def _first_point(panel: int, size: int) -> int:
    """The last panel overlaps the one before it, and so is full too."""
    return min(panel * LANES, size - LANES)


@kernel
def _pack(points: Array, panels: Floats) -> None:
    """A panel is eight points side by side, with their axes in the order of adding."""
    size, axes = points.shape
    whole = _interleaved(axes)
    for p, panel in enumerate(panels):
        eight = points[_first_point(p, size) :]
        for axis in range(axes):
            place = axis % LANES * (whole // LANES) + axis // LANES if axis < whole else axis
            for r in range(LANES):
                panel[np.uintp(place * LANES + r)] = eight[r, axis]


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


@inline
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
