"""The largest difference in any one feature."""

from functools import cached_property
from typing import Any

import numpy as np

from affinitas.metrics.base import Metric
from affinitas.metrics.coordinates import coordinates
from affinitas.runtime.arrays import Array, Floats, Indices, frozen
from affinitas.runtime.jit import kernel
from affinitas.search.base import PointSource, Similarity, exact_scores
from affinitas.search.selection import Scores
from affinitas.search.twins import identical_rows

#: Columns compared at a time, so that their coordinates stay in the processor's cache.
_TILE = 256


class Chebyshev(Metric):
    def among(self, data: Any) -> Similarity:
        return _LargestGaps.among(data, coordinates)


class _LargestGaps(PointSource):
    peaks_at_self = True

    @cached_property
    def _by_axis(self) -> Floats:
        return np.ascontiguousarray(self.targets.T, np.float64)

    def twins(self) -> Indices:
        return identical_rows(self.queries)

    def values(self, rows: Indices, columns: Indices) -> Floats:
        found = np.empty(len(rows))
        rows, columns = frozen(np.ascontiguousarray(rows)), frozen(np.ascontiguousarray(columns))
        _of_pairs(frozen(self.queries), frozen(self.targets), rows, columns, found)
        return found

    def scores(self, rows: Indices, first: int = 0) -> Scores:
        block = np.zeros((len(rows), self.shape[1] - first))
        _of_block(self.queries[rows].astype(np.float64), self._by_axis, first, block)
        return exact_scores(block)


@kernel
def _of_pairs(
    queries: Array, targets: Array, rows: Indices, columns: Indices, found: Floats
) -> None:
    for j in range(len(found)):
        x, y, gap = queries[rows[j]], targets[columns[j]], 0.0
        for axis in range(len(x)):
            gap = max(gap, abs(np.float64(x[axis]) - np.float64(y[axis])))
        found[j] = 0.0 - gap


@kernel
def _of_block(points: Floats, by_axis: Floats, first: int, block: Floats) -> None:
    for start in range(0, block.shape[1], _TILE):
        for r in range(len(points)):
            out = block[r, start : start + _TILE]
            for axis in range(len(by_axis)):
                ys, x = by_axis[axis, first + start :], points[r, axis]
                for j in range(len(out)):
                    value = 0.0 - abs(ys[j] - x)
                    out[j] = value if value < out[j] else out[j]
