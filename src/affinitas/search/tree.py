"""A k-d tree for deep searches in few dimensions.

Rows ask for hundreds of neighbours, where a heap per query, as in SciPy's tree, costs several
times more than scanning whole leaves in vector registers and selecting once.
"""

from typing import NamedTuple

import numpy as np

from affinitas.runtime.arrays import Array, Columns, Floats, Indices
from affinitas.runtime.jit import helper, inline, kernel
from affinitas.runtime.simd import LANES, any_above, load, maximum, spread, store
from affinitas.search.selection import Shortlist, ranked, tighten, trim

#: Beyond this, boxes prune too little to beat a matrix product.
MAX_DIMENSIONS = 10
#: Beyond this, they do only among this many points.
_FEW_DIMENSIONS, _MANY_POINTS = 7, 50_000
_LEAF = 32


def beats_all_pairs(size: int, axes: int) -> bool:
    """Whether a tree beats comparing all pairs. More axes take more points to pay."""
    return axes <= _FEW_DIMENSIONS or (axes <= MAX_DIMENSIONS and size >= _MANY_POINTS)


def by_axis(points: Array) -> Floats:
    """One row for each axis, padded so that a whole vector can be loaded at any point."""
    coordinates = np.zeros((points.shape[1], len(points) + LANES))
    coordinates[:, : len(points)] = points.T
    return coordinates


class Tree(NamedTuple):
    """A complete binary tree: node `v` has children `2v` and `2v + 1`, and the root is 1."""

    coordinates: Floats  # one row per axis, in tree order, padded by one vector
    order: Columns
    bounds: Indices  # each node's first and last-plus-one position
    boxes: Floats  # each node's lowest and highest corner
    squared: bool  # squared Euclidean distance, or else Manhattan

    @staticmethod
    def build(points: Array, squared: bool) -> Tree:
        size, axes = points.shape
        nodes = 2 << ((max(size, 1) - 1) // _LEAF).bit_length()
        order = np.arange(size, dtype=np.uint32)
        bounds, boxes = np.zeros((nodes, 2), np.intp), np.empty((nodes, 2, axes))
        tree = Tree(by_axis(points), order, bounds, boxes, squared)
        _split(tree)
        return tree

    def search(self, queries: Array, columns: Columns, values: Floats) -> None:
        """Fill in each query's nearest points, and minus their distances."""
        queries, stack = np.ascontiguousarray(queries, np.float64), np.empty(128, np.intp)

        def enlist(first: int, found: Shortlist) -> int:
            return _shortlist(self, queries[first:], columns.shape[1], stack, found)

        ranked(enlist, len(self.order), columns, values)


@kernel
def _split(tree: Tree) -> None:
    """Halve each node along its longest side."""
    points, order = tree.coordinates, tree.order
    tree.bounds[1, 1] = len(order)
    for node in range(1, len(tree.bounds)):
        start, stop = tree.bounds[node, 0], tree.bounds[node, 1]
        longest, length = 0, -1.0
        for axis in range(len(points)):
            low, high = np.inf, -np.inf
            for value in points[axis, start:stop]:
                low, high = min(low, value), max(high, value)
            tree.boxes[node, 0, axis], tree.boxes[node, 1, axis] = low, high
            if high - low > length:
                longest, length = axis, high - low
        if 2 * node >= len(tree.bounds):
            continue
        key, middle = points[longest], (start + stop) // 2
        left, right = start, stop - 1
        while left < right:
            pivot = key[left + int((right - left) * 0.382)]
            i, j = left, right
            while i <= j:
                while key[i] < pivot:
                    i += 1
                while key[j] > pivot:
                    j -= 1
                if i <= j:
                    order[i], order[j] = order[j], order[i]
                    for axis in range(len(points)):
                        points[axis, i], points[axis, j] = points[axis, j], points[axis, i]
                    i, j = i + 1, j - 1
            if j < middle:
                left = i
            if middle < i:
                right = j
        tree.bounds[2 * node, 0], tree.bounds[2 * node, 1] = start, middle
        tree.bounds[2 * node + 1, 0], tree.bounds[2 * node + 1, 1] = middle, stop


@inline
def reach(tree: Tree, node: int, query: Floats) -> float:
    """The highest value that a point in this node can have."""
    total = 0.0
    for axis in range(len(query)):
        below, above = (
            tree.boxes[node, 0, axis] - query[axis],
            query[axis] - tree.boxes[node, 1, axis],
        )
        gap = max(below, above, 0.0)
        total -= gap * gap if tree.squared else gap
    return total


@helper
def _scan(
    tree: Tree, node: int, query: Floats, level: float, columns: Columns, values: Floats
) -> int:
    """Write the node's points that reach `level` to the front of the lists, and count them."""
    start, stop = tree.bounds[node, 0], tree.bounds[node, 1]
    found = 0
    below = np.nextafter(level, -np.inf)
    for first in range(start, stop, LANES):
        total = spread(0.0)
        for axis in range(len(query)):
            gap = load(tree.coordinates[axis], first) - query[axis]
            total = total - (gap * gap if tree.squared else maximum(gap, 0.0 - gap))
        if any_above(total, below):
            store(values, found, total)
            fresh, order = values[found:], tree.order[first:stop]
            for lane in range(min(LANES, len(order))):
                value = fresh[lane]
                columns[np.uintp(found)], values[np.uintp(found)] = order[lane], value
                found += value >= level
    return found


@kernel
def _shortlist(tree: Tree, queries: Floats, count: int, stack: Indices, out: Shortlist) -> int:
    """List each query's nearest `count` points and a few more; return how many queries fitted."""
    leaves, filled = len(tree.bounds) // 2, 0
    for r in range(len(queries)):
        if filled + len(tree.order) + LANES >= len(out.columns):
            return r
        query, columns, values = queries[r], out.columns[filled:], out.values[filled:]
        level, found, kept = -np.inf, 0, 0
        stack[0], top = 1, 1
        while top:
            top -= 1
            node = stack[top]
            if reach(tree, node, query) < level:
                continue
            while node < leaves and tree.bounds[node, 1] - tree.bounds[node, 0] > count // 4:
                node *= 2
                node += reach(tree, node + 1, query) > reach(tree, node, query)
                stack[top] = node ^ 1
                top += 1
            found += _scan(tree, node, query, level, columns[found:], values[found:])
            level, found, kept = tighten(columns, values[:found], count, level, kept)
        filled += trim(columns, values[:found], count, kept)
        out.ends[r + 1] = filled
    return len(queries)
