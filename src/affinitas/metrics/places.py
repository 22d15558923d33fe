"""Kilometres over the Earth, ranked by the straight line through it."""

from typing import Any

import numpy as np

from affinitas.metrics.base import Metric
from affinitas.metrics.checking import as_dense
from affinitas.runtime.arrays import Array, Floats
from affinitas.search.base import Similarity
from affinitas.search.vectors import Vectors

EARTH_RADIUS_KM = 6371.0088


def _on_sphere(data: Any) -> Array:
    data = as_dense(data).astype(np.float64)
    if data.shape[1] != 2:
        raise ValueError(f"'haversine' takes latitude and longitude, not {data.shape[1]} columns.")
    for axis, (name, most) in enumerate((("latitude", 90), ("longitude", 360))):
        if len(outside := np.flatnonzero(np.abs(data[:, axis]) > most)):
            raise ValueError(
                f"Row {outside[0]} has {name} {data[outside[0], axis]:g}. 'haversine' takes "
                "latitude and then longitude, in degrees."
            )
    latitude, longitude = np.radians(data.T)
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def _kilometres(values: Floats) -> Floats:
    return 0.0 - 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(np.sqrt(-values) / 2, 1.0))


class Haversine(Metric):
    takes, unit, serves_partitions = "degrees", "km", True

    def among(self, data: Any) -> Similarity:
        return Vectors.among(data, _on_sphere, _kilometres)
