"""The cosine and the correlation: squared distances between rows of length one."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from affinitas.metrics.base import Metric
from affinitas.metrics.checking import as_dense
from affinitas.runtime.arrays import Array, Floats, slices
from affinitas.search.base import Similarity
from affinitas.search.sparse_vectors import DOT, SparseVectors, as_rows, is_wide
from affinitas.search.vectors import Vectors, cosine_curve


def _directions(data: Any, centred: bool = False) -> Array:
    """Rows of length one. Zero rows all point along an extra axis, unrelated to the others."""
    data = as_dense(data)
    points = np.zeros((len(data), data.shape[1] + 1))
    for part in slices(len(data), (1 << 18) // data.shape[1]):
        rows = data[part].astype(np.float64)
        rows /= np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-300)
        if centred:
            rows -= rows[:, :1].copy()  # so that a constant row becomes exactly zero
            rows -= rows.mean(axis=1, keepdims=True)
        length = np.linalg.norm(np.ascontiguousarray(rows), axis=1)
        points[part, :-1] = rows / np.where(length, length, 1)[:, None]
        points[part, -1] = length == 0
    return points


def _sparse_directions(data: Any) -> Any:
    rows = as_rows(data)
    sizes = np.diff(rows.indptr)
    rows.data /= np.repeat(abs(rows).max(axis=1).toarray().ravel(), sizes)
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), sizes)
    return as_rows(sparse.hstack([rows, sparse.csr_array((sizes == 0)[:, None])], format="csr"))


class _Angle(Metric):
    serves_partitions = True

    def distance(self, similarity: Floats) -> Floats:
        return 1 - similarity


class Cosine(_Angle):
    def among(self, data: Any) -> Similarity:
        if not is_wide(data):
            return Vectors.among(data, _directions, cosine_curve)
        rows = _sparse_directions(data)
        return SparseVectors(rows, rows, _sparse_directions, None, DOT)


class Correlation(_Angle):
    def among(self, data: Any) -> Similarity:
        return Vectors.among(data, partial(_directions, centred=True), cosine_curve)
