"""A precomputed sparse matrix, in which absent pairs are forbidden."""

from typing import Any

import numpy as np
from scipy import sparse

from affinitas.runtime.arrays import Columns, Floats, Indices
from affinitas.search.base import Similarity, exact_scores, not_finite, pick
from affinitas.search.selection import Scores, Shortlist, Sorter, rank


class Graph(Similarity):
    symmetric = complete = exhaustive = False

    def __init__(self, matrix: Any, negated: bool = False):
        padded = matrix.format in ("bsr", "dia")  # their zeros only fill blocks and diagonals
        matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
        if padded:
            matrix.eliminate_zeros()
        matrix.sum_duplicates()
        if negated:
            np.subtract(0.0, matrix.data, out=matrix.data)
        self.shape = matrix.shape
        rows = np.repeat(np.arange(self.shape[0]), np.diff(matrix.indptr))
        if len(broken := np.flatnonzero(~(matrix.data < np.inf))):
            raise not_finite(rows[broken[0]], matrix.indices[broken[0]], matrix.data[broken[0]])
        allowed = matrix.data > -np.inf
        self.stored_rows: Indices = rows[allowed]
        self.stored_columns: Indices = matrix.indices[allowed].astype(np.intp)
        self.stored: Floats = matrix.data[allowed]
        self._ends = np.searchsorted(self.stored_rows, np.arange(self.shape[0] + 1))
        self._keys = np.append(self.stored_rows * self.shape[1] + self.stored_columns, 1 << 62)

    def _entries(self, rows: Indices) -> tuple[Indices, Indices]:
        """Where the entries of these rows are stored, and where each row ends among them."""
        sizes = self._ends[rows + 1] - self._ends[rows]
        ends = np.append(0, np.cumsum(sizes))
        return np.arange(ends[-1]) + np.repeat(self._ends[rows] - ends[:-1], sizes), ends

    def values(self, rows: Indices, columns: Indices) -> Floats:
        keys = rows * self.shape[1] + columns
        place = np.searchsorted(self._keys, keys)
        present = self._keys[place] == keys
        found = np.full(len(rows), -np.inf)
        found[present] = self.stored[place[present]]
        return found

    def scores(self, rows: Indices, first: int = 0) -> Scores:
        entries, ends = self._entries(rows)
        block = np.full((len(rows), self.shape[1]), -np.inf)
        owners = np.repeat(np.arange(len(rows)), np.diff(ends))
        block[owners, self.stored_columns[entries]] = self.stored[entries]
        return exact_scores(np.ascontiguousarray(block[:, first:]))

    def search(self, rows: Indices, columns: Columns, values: Floats) -> None:
        entries, ends = self._entries(rows)
        found = Shortlist(
            ends, self.stored_columns[entries].astype(np.uint32), self.stored[entries]
        )
        rank(found, Sorter.empty(int(np.diff(ends).max())), columns, values)

    def listed(self) -> tuple[Indices, Indices]:
        return self.stored_rows, self.stored_columns

    def select(self, rows: Indices | None, columns: Indices | None) -> Graph:
        matrix = sparse.csr_array((self.stored, self.stored_columns, self._ends), shape=self.shape)
        matrix = pick(matrix, rows)
        return Graph(matrix if columns is None else matrix[:, columns])
