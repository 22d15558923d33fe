"""The similarities that users can name, and the source that each makes of their data."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from affinitas.runtime import extras, memory, threads
from affinitas.runtime.arrays import Array, Floats, slices
from affinitas.similarity.base import Curve, Similarity
from affinitas.similarity.custom import Custom
from affinitas.similarity.graph import Graph
from affinitas.similarity.manhattan import Manhattan
from affinitas.similarity.matrix import Matrix
from affinitas.similarity.minimax import Minimax
from affinitas.similarity.sparse_vectors import DOT, MANHATTAN, SQUARED, SparseVectors, as_rows
from affinitas.similarity.vectors import Vectors, as_points
lazy from affinitas.similarity.device import DeviceVectors, resolve
lazy from affinitas.similarity.strings import Strings, composed

EARTH_RADIUS_KM = 6371.0088
#: Sparse data with no more columns than this is faster as a dense array.
_NARROW = 32


def _dense(data: Any) -> Array:
    if not sparse.issparse(data):
        return np.asarray(data)
    size = 8 * data.shape[0] * data.shape[1]
    memory.require(size, "Making the sparse input dense", "Use 'cosine' or 'euclidean'.")
    return np.asarray(data.toarray())


def _measurable(data: Any, least: float = 0.0) -> Any:
    """The data, unless it is so large, or smaller than `least`, that float64 cannot square it."""
    values = data.data if sparse.issparse(data) else data
    if values.dtype.itemsize >= 8 and values.dtype.kind == "f" and values.size:
        parts = slices(len(values), (1 << 17) * len(values) // values.size)
        size = max(threads.run(lambda part: max(-values[part].min(), values[part].max()), parts))
        if size > 2e153 / np.sqrt(data.shape[1]) or 0 < size < least:
            raise ValueError(
                f"The largest feature value is {size:.3g}, and squared distances at that scale do "
                "not fit in float64. Rescale the features."
            )
    return data


def _coordinates(data: Any) -> Array:
    return as_points(_dense(_measurable(data)))


def _sparse_coordinates(data: Any) -> Any:
    return as_rows(_measurable(data))


def _directions(data: Any, centred: bool = False) -> Array:
    """Rows of length one. Zero rows all point along an extra axis, unrelated to the others."""
    data = _dense(data)
    points = np.zeros((len(data), data.shape[1] + 1))
    for part in slices(len(data), (1 << 18) // data.shape[1]):
        rows = data[part].astype(np.float64)
        rows /= np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-300)
        if centred:
            rows -= rows[:, :1].copy()  # so that a constant row becomes exactly zero
            rows -= rows.mean(axis=1, keepdims=True)
        length = np.linalg.norm(np.ascontiguousarray(rows), axis=1)
        points[part, :-1], points[part, -1] = (
            rows / np.where(length, length, 1)[:, None],
            length == 0,
        )
    return points


def _sparse_directions(data: Any) -> Any:
    rows = as_rows(data)
    sizes = np.diff(rows.indptr)
    rows.data /= np.repeat(abs(rows).max(axis=1).toarray().ravel(), sizes)
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), sizes)
    return as_rows(sparse.hstack([rows, sparse.csr_array((sizes == 0)[:, None])], format="csr"))


def _on_sphere(data: Any) -> Array:
    data = _dense(data).astype(np.float64)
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


def _root(values: Floats) -> Floats:
    return 0.0 - np.sqrt(-values)


def _cosine(values: Floats) -> Floats:
    return 1 + values / 2


def _kilometres(values: Floats) -> Floats:
    return 0.0 - 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(np.sqrt(-values) / 2, 1.0))


def _vectors(
    data: Any,
    embed: Callable[[Any], Array] = _coordinates,
    curve: Curve | None = None,
    kind: type[Vectors] = Vectors,
) -> Vectors:
    points = embed(data)
    return kind(points, points, embed, curve)


def _is_wide(data: Any) -> bool:
    return bool(sparse.issparse(data) and data.shape[1] > _NARROW)


def _distance(data: Any, curve: Curve | None = None, kind: int = SQUARED) -> Similarity:
    _measurable(data[:1000], least=1e-157)
    if not _is_wide(data):
        return _vectors(data, curve=curve, kind=Vectors if kind == SQUARED else Manhattan)
    rows = _sparse_coordinates(data)
    return SparseVectors(rows, rows, _sparse_coordinates, curve, kind)


def _angle(data: Any) -> Similarity:
    if not _is_wide(data):
        return _vectors(data, _directions, _cosine)
    rows = _sparse_directions(data)
    return SparseVectors(rows, rows, _sparse_directions, None, DOT)


def _strings(data: Array, edits: bool) -> Similarity:
    texts = composed(data)
    return Strings(texts, texts, edits)


METRICS: dict[str, Callable[[Any], Similarity]] = {
    "euclidean": _distance,
    "l2": partial(_distance, curve=_root),
    "manhattan": partial(_distance, kind=MANHATTAN),
    "cosine": _angle,
    "correlation": partial(_vectors, embed=partial(_directions, centred=True), curve=_cosine),
    "haversine": partial(_vectors, embed=_on_sphere, curve=_kilometres),
    "minimax": lambda data: Minimax.through(_vectors(data)),
    "levenshtein": partial(_strings, edits=True),
    "jaro_winkler": partial(_strings, edits=False),
    "precomputed": lambda data: Graph(data) if sparse.issparse(data) else Matrix(data),
}
#: The metrics that take an object array of strings; the rest take a numeric matrix.
STRING_METRICS = ("levenshtein", "jaro_winkler")
#: The metrics under which dense rows are `Vectors`.
VECTOR_METRICS = ("euclidean", "l2", "manhattan", "cosine", "correlation", "haversine")


def on_device(source: Similarity, device: Any) -> Similarity:
    """The source with its products on a PyTorch device. The name "cpu" needs no PyTorch."""
    if isinstance(device, str) and device == "cpu":
        return source
    extras.require("torch", "gpu", f"device={device!r}")
    device = resolve(device)
    if type(source) is not Vectors:
        warnings.warn(
            "This similarity runs on the CPU: a device serves dense vectors under 'euclidean', "
            "'l2', 'cosine', 'correlation' and 'haversine'.",
            stacklevel=2,
        )
        return source
    return DeviceVectors.of(source, device)


def build(affinity: str | Callable[..., Any], data: Any) -> Similarity:
    """The source among all rows of validated data."""
    return Custom.probed(data, affinity) if callable(affinity) else METRICS[affinity](data)
