"""A matrix of similarities, or of distances, that the user computed."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import squareform
from sklearn.utils import check_array

from affinitas.metrics.base import Metric, PointSet
from affinitas.metrics.checking import check_numbers, condensed_size, from_tensor
from affinitas.runtime import memory
from affinitas.runtime.pairs import ends_overlap, mirrored
from affinitas.search.base import Similarity
from affinitas.search.graph import Graph
from affinitas.search.matrix import Matrix


class Precomputed(Metric):
    takes, is_supplied = "pairs", True
    #: Whether distances on one side of the diagonal are taken for a triangle.
    mirrors = True

    def validate(self, data: Any, check: Callable[..., Any] = check_array) -> Any:
        data = from_tensor(data)
        if np.ndim(data) == 1 and not sparse.issparse(data):
            data = self._square_of(np.asarray(data))
        matrix = check_numbers(data, self.name, check, accept_sparse=True, ensure_all_finite=False)
        mirrors = self.distances and self.mirrors and matrix.shape[0] == matrix.shape[1]
        return _with_both_triangles(matrix) if mirrors else matrix

    def fit(self, data: Any, check: Callable[..., Any] = check_array) -> PointSet:
        points = super().fit(data, check)
        if len(set(shape := points.data.shape)) > 1:
            raise ValueError(f"The precomputed matrix must be square; got shape {shape}.")
        return points

    def among(self, data: Any) -> Similarity:
        negated = bool(self.distances)
        return Graph(data, negated) if sparse.issparse(data) else Matrix(data, negated=negated)

    def _square_of(self, vector: Any) -> Any:
        if vector.dtype.kind not in "biuf":
            return vector
        if not (size := condensed_size(len(vector))):
            raise ValueError(
                f"X is a vector of {len(vector):,} numbers, which is neither a square matrix nor "
                "the n(n-1)/2 condensed distances of n points."
            )
        if not self.distances:
            raise ValueError(
                f"X looks like the condensed distances of {size:,} points, as from pdist: pass "
                "distances=True. Similarities go in a square matrix."
            )
        memory.require(vector.itemsize * size**2, "The square matrix", "Pass the points instead.")
        return squareform(vector)


class ListedPairs(Precomputed):
    """Pairs whose reader has settled which ways they hold."""

    mirrors = False


def _with_both_triangles(matrix: Any) -> Any:
    """Distances that fill only one side of the diagonal hold for the other side too."""
    if sparse.issparse(matrix):
        stored, padded = sparse.coo_array(matrix), matrix.format in ("bsr", "dia")
        if padded or ((stored.row < stored.col).any() and (stored.row > stored.col).any()):
            return matrix
        return mirrored(stored) if ends_overlap(stored) else matrix
    # New points that happen to be as many as the old ones are not at no distance from them.
    own = matrix.diagonal()
    if ((own > 0) & (own < np.inf)).any():
        return matrix
    for lower in (matrix, matrix.T):
        # The first row nearly always shows that the upper side is in use.
        if not any((np.abs(lower[i, i + 1 :]) > 0).any() for i in range(len(lower))):
            memory.require(2 * matrix.nbytes, "Mirroring the triangle", "Fill in both sides.")
            return np.where(np.tri(len(lower), dtype=bool), lower, lower.T)
    return matrix
