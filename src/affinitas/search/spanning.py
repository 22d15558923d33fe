"""The order in which Prim's algorithm reaches the points, and the edges that it reaches them by."""

import numpy as np

from affinitas.runtime.arrays import Columns, Floats, Indices, frozen, slices
from affinitas.runtime.jit import kernel
from affinitas.runtime.simd import LANES, gather, largest, load, maximum, spread, store
from affinitas.search.tree import by_axis
from affinitas.search.vectors import Vectors


def prim(points: Vectors) -> tuple[Indices, Floats]:
    """Each point's place in that order, and the length of the edge to each place."""
    size, tabled = points.shape[0], points.has_long_points
    table = frozen(points.dense() if tabled else np.empty((0, 0)))
    coordinates = by_axis(points.queries[:, :0] if tabled else points.queries)
    order, closeness = np.zeros(size + LANES, np.uint32), np.full(size + LANES, -np.inf)
    order[:size], closeness[0] = np.arange(size), 0.0
    for part in slices(size - 1, (1 << 29) // (size + coordinates.size)):
        _grow(coordinates, table, order, closeness, part.start, part.stop)
    return np.argsort(order[:size]), np.sqrt(-closeness[:size])


@kernel
def _grow(
    coordinates: Floats, table: Floats, order: Columns, closeness: Floats, start: int, stop: int
) -> None:
    """Places up to `start` are settled; bring the closest other point to each next place.

    Squared distances come from the table, or else from the coordinates.
    """
    size = len(order) - LANES
    for last in range(start, stop):
        for j in range(last + 1, size, LANES):
            total = gather(table[order[last]], order, j) if len(table) else spread(0.0)
            for axis in range(len(coordinates)):
                gap = load(coordinates[axis], j) - coordinates[axis, last]
                total = total - gap * gap
            store(closeness, j, maximum(total, load(closeness, j)))
        closeness[size:], closest = -np.inf, spread(-np.inf)
        for j in range(last + 1, size, LANES):
            closest = maximum(closest, load(closeness, j))
        wanted, j, here = largest(closest), last + 1, last + 1
        while largest(load(closeness, j)) < wanted:
            j += LANES
        while closeness[j] < wanted:
            j += 1
        order[here], order[j] = order[j], order[here]
        closeness[here], closeness[j] = closeness[j], closeness[here]
        for values in coordinates:
            values[here], values[j] = values[j], values[here]
