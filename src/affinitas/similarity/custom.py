"""Similarities from the user's own function."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from affinitas.runtime.arrays import Floats, Indices
from affinitas.similarity.base import Similarity, exact_scores, not_finite, pick
from affinitas.similarity.selection import Scores
from affinitas.similarity.twins import identical_rows

#: The function need not be safe to call from two threads.
_CALLING = threading.RLock()


class Custom(Similarity):
    """`function(points, candidates)` gives a matrix if `blockwise`, or else one pair's number."""

    symmetric = False

    def __init__(self, queries: Any, targets: Any, function: Callable[..., Any], blockwise: bool):
        self.queries, self.targets = queries, targets
        self.function, self.blockwise = function, blockwise
        self.shape = (queries.shape[0], targets.shape[0])

    @classmethod
    def probed(cls, data: Any, function: Callable[..., Any]) -> Custom:
        """Find out which of the two forms the function has."""
        blocks = data[np.arange(2) % data.shape[0]], data[np.arange(3) % data.shape[0]]
        try:
            blockwise = np.shape(function(*blocks)) == (2, 3)
        except Exception:  # a function of two points may fail on blocks in any way
            blockwise = False
        if not blockwise and np.size(single := function(data[0], data[0])) != 1:
            raise ValueError(
                "affinity must return one number for two points, or an m x n matrix for blocks of "
                f"m and n points; for two points it returned shape {np.shape(single)}."
            )
        return cls(data, data, function, blockwise)

    def _block(self, rows: Indices, columns: Indices) -> Floats:
        with _CALLING:
            if self.blockwise:
                found = self.function(self.queries[rows], self.targets[columns])
            else:
                targets = [self.targets[k] for k in columns]
                found = [[self.function(self.queries[i], y) for y in targets] for i in rows]
        found = found.toarray() if sparse.issparse(found) else found
        block = np.array(found, np.float64, order="C").reshape(len(rows), len(columns))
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
        return super().block_rows() if self.blockwise else max(1, 20_000 // max(1, self.shape[1]))

    def select(self, rows: Indices | None, columns: Indices | None) -> Custom:
        queries, targets = pick(self.queries, rows), pick(self.targets, columns)
        return Custom(queries, targets, self.function, self.blockwise)

    def extend(self, data: Any) -> Custom:
        return Custom(data, self.targets, self.function, self.blockwise)

    def twins(self) -> Indices:
        if sparse.issparse(self.queries) or self.queries.dtype == object:
            return super().twins()
        return self.sound_twins(identical_rows(self.queries))
