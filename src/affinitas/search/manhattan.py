"""Dense vectors under Manhattan distance."""

from functools import cached_property

import numpy as np

from affinitas.runtime.arrays import Array, Indices
from affinitas.runtime.jit import kernel
from affinitas.search.selection import Scores
from affinitas.search.vectors import Vectors

_TILE = 256


class ManhattanVectors(Vectors):
    squared = False

    @cached_property
    def _by_axis(self) -> Array:
        return np.ascontiguousarray(self.lifted.targets[:, :-2].T)

    def estimates(self, rows: Indices, first: int) -> Scores:
        """Sums in float32, over the same centred coordinates as the Euclidean estimates."""
        lifted, too_far = self.lift(rows)
        points = np.ascontiguousarray(lifted[:, :-2])
        block = np.zeros((len(rows), self.shape[1] - first), np.float32)
        _subtract_distances(points, self._by_axis, first, block)
        absolute = np.where(too_far, np.inf, 2.0**-22 * np.abs(points).sum(axis=1) + 1e-30)
        relative = (points.shape[1] + 4) * 2.0**-24
        return Scores(block, np.arange(len(rows)), absolute, relative, 1 / self.lifted.scale)


@kernel
def _subtract_distances(points: Array, by_axis: Array, first: int, block: Array) -> None:
    axes = len(by_axis)
    for start in range(0, block.shape[1], _TILE):
        for r in range(len(points)):
            x, out, at = points[r], block[r, start : start + _TILE], first + start
            for axis in range(0, axes - 3, 4):
                a, b = by_axis[axis, at:], by_axis[axis + 1, at:]
                c, d = by_axis[axis + 2, at:], by_axis[axis + 3, at:]
                xa, xb, xc, xd = x[axis], x[axis + 1], x[axis + 2], x[axis + 3]
                for j in range(len(out)):
                    out[j] -= (abs(a[j] - xa) + abs(b[j] - xb)) + (abs(c[j] - xc) + abs(d[j] - xd))
            for axis in range(axes - axes % 4, axes):
                a, xa = by_axis[axis, at:], x[axis]
                for j in range(len(out)):
                    out[j] -= abs(a[j] - xa)
