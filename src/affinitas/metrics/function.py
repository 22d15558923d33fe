"""Similarities, or distances, from the user's own function."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from affinitas.metrics.base import Metric, PointSet
from affinitas.metrics.checking import check_objects, from_tensor
from affinitas.runtime.arrays import Floats, Indices
from affinitas.search.base import PointSource, Similarity, exact_scores, not_finite
from affinitas.search.selection import Scores
from affinitas.search.twins import identical_rows

#: The function need not be safe to call from two threads.
_CALLING = threading.RLock()
#: Calls of a function of two points between two looks for Ctrl-C.
_SINGLE_CALLS = 20_000


@dataclass(frozen=True, eq=False)
class Function(Metric):
    function: Any = None
    #: Whether it takes two blocks of points and gives a matrix, rather than one pair's number.
    blockwise: bool = False

    takes, is_supplied = "objects", True

    def validate(self, data: Any, check: Callable[..., Any] = check_array) -> Any:
        data = from_tensor(data)
        numeric = sparse.issparse(data) or _is_matrix(data)
        return super().validate(data, check) if numeric else check_objects(data)

    def fit(self, data: Any, check: Callable[..., Any] = check_array) -> PointSet:
        data = self.validate(data, check)
        return PointSet(replace(self, blockwise=self._takes_blocks(data)), data)

    def among(self, data: Any) -> Similarity:
        return _Calls(data, data, self)

    def _takes_blocks(self, data: Any) -> bool:
        # No trial block is as long as a point, or `np.dot` would seem to give the right shape.
        shape = tuple(size for size in (2, 3, 4) if size not in data.shape[1:])[:2]
        try:
            blocks = (data[np.arange(size) % data.shape[0]] for size in shape)
            if np.shape(self.function(*blocks)) == shape:
                return True
        except Exception:  # a function of two points may fail on blocks in any way
            pass
        if np.size(single := self.function(data[0], data[0])) != 1:
            raise ValueError(
                "affinity must return one number for two points, or an m x n matrix for blocks of "
                f"m and n points; for two points it returned shape {np.shape(single)}."
            )
        return False


def _is_matrix(data: Any) -> bool:
    try:
        array = np.asarray(data)
    except ValueError:  # rows of different lengths
        return False
    return array.ndim == 2 and array.dtype.kind in "biuf"


def _unchanged(data: Any) -> Any:
    return data


class _Calls(PointSource):
    symmetric = False

    def __init__(self, queries: Any, targets: Any, metric: Function):
        super().__init__(queries, targets, _unchanged)
        self._metric = metric

    def _settings(self) -> tuple[Any, ...]:
        return (self._metric,)

    def _block(self, rows: Indices, columns: Indices) -> Floats:
        function = self._metric.function
        with _CALLING:
            if self._metric.blockwise:
                found = function(self.queries[rows], self.targets[columns])
            else:
                targets = [self.targets[k] for k in columns]
                found = [[function(self.queries[i], y) for y in targets] for i in rows]
        found = found.toarray() if sparse.issparse(found) else found
        block = np.array(found, np.float64, order="C").reshape(len(rows), len(columns))
        if self._metric.distances:
            np.subtract(0.0, block, out=block)
        if not block.max() < np.inf:
            i, k = np.argwhere(~(block < np.inf))[0]
            raise not_finite(rows[i], columns[k], block[i, k])
        return block

    def values(self, rows: Indices, columns: Indices) -> Floats:
        """One call for each distinct row, or for each distinct column if those are fewer."""
        by_row = len(np.unique(rows)) <= len(np.unique(columns))
        keys, found = rows if by_row else columns, np.empty(len(rows))
        order = np.argsort(keys, kind="stable")
        for same in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(rows) else ():
            block = (rows[same[:1]], columns[same]) if by_row else (rows[same], columns[same[:1]])
            found[same] = self._block(*block).ravel()
        return found

    def scores(self, rows: Indices, first: int = 0) -> Scores:
        return exact_scores(self._block(rows, np.arange(first, self.shape[1])))

    def block_rows(self) -> int:
        if self._metric.blockwise:
            return super().block_rows()
        return max(1, _SINGLE_CALLS // max(1, self.shape[1]))

    def twins(self) -> Indices:
        if sparse.issparse(self.queries) or self.queries.dtype == object:
            return super().twins()
        return self.sound_twins(identical_rows(self.queries))
