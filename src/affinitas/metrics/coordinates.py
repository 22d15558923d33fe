"""Distances between points in space, dense or sparse."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_array

from affinitas.metrics.base import Metric, PointSet
from affinitas.metrics.checking import as_dense, check_magnitude
from affinitas.runtime.arrays import Array, Floats
from affinitas.search.base import Curve, Similarity
from affinitas.search.manhattan import ManhattanVectors
from affinitas.search.sparse_vectors import MANHATTAN, SQUARED, SparseVectors, as_rows, is_wide
from affinitas.search.vectors import Vectors, as_points

#: Below this, squares vanish in float64. The first rows show whether all the data is so small.
_SMALLEST, _FIRST_ROWS = 1e-157, 1000


def coordinates(data: Any) -> Array:
    return as_points(as_dense(check_magnitude(data)))


def _sparse_coordinates(data: Any) -> Any:
    return as_rows(check_magnitude(data))


def _root(values: Floats) -> Floats:
    return 0.0 - np.sqrt(-values)


class _Coordinates(Metric):
    serves_partitions = True
    squared: ClassVar[bool] = True
    curve: ClassVar[Curve | None] = None

    def fit(self, data: Any, check: Callable[..., Any] = check_array) -> PointSet:
        points = super().fit(data, check)
        check_magnitude(points.data[:_FIRST_ROWS], least=_SMALLEST)
        return points

    def among(self, data: Any) -> Similarity:
        curve = type(self).curve
        if is_wide(data):
            rows, kind = _sparse_coordinates(data), SQUARED if self.squared else MANHATTAN
            return SparseVectors(rows, rows, _sparse_coordinates, curve, kind)
        return (Vectors if self.squared else ManhattanVectors).among(data, coordinates, curve)


class Euclidean(_Coordinates):
    """Minus the squared distance, as in scikit-learn."""

    def distance(self, similarity: Floats) -> Floats:
        return np.sqrt(0.0 - similarity)


class PlainEuclidean(_Coordinates):
    curve = _root


class Manhattan(_Coordinates):
    squared = False
