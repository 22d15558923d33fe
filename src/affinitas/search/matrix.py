"""A precomputed dense matrix, read in place or in blocks and never copied whole."""

from typing import Any

import numpy as np

from affinitas.runtime import threads
from affinitas.runtime.arrays import Array, Columns, Floats, Indices, frozen, slices
from affinitas.runtime.jit import kernel
from affinitas.search.base import Similarity, exact_scores
from affinitas.search.selection import Scores
from affinitas.search.twins import first_equal, identical_rows, row_keys


class Matrix(Similarity):
    """Some rows and columns of `matrix`; None stands for all of them. Distances are `negated`."""

    symmetric = False

    def __init__(
        self,
        matrix: Array,
        rows: Indices | None = None,
        columns: Indices | None = None,
        *,
        negated: bool = False,
    ):
        self._negated = negated
        self._matrix, self._rows, self._columns = frozen(matrix), rows, columns
        height, width = matrix.shape
        self.shape = (
            height if rows is None else len(rows),
            width if columns is None else len(columns),
        )
        self._kind = np.result_type(matrix.dtype, np.float32).newbyteorder("=")
        if self._kind != np.float32:
            self._kind = np.dtype(np.float64)
        # Searching the whole matrix finds NaN at no cost, so `verify` reads only the rest.
        doubtful = rows is None and columns is None and matrix.dtype.kind == "f"
        self._unsearched = np.full(self.shape[0], doubtful)

    def values(self, rows: Indices, columns: Indices) -> Floats:
        picked = self._matrix[_within(self._rows, rows), _within(self._columns, columns)]
        picked = np.subtract(0.0, picked, dtype=np.float64) if self._negated else picked
        if not picked.max(initial=0) < np.inf:
            raise self.not_finite(rows[~(picked < np.inf)][:1])
        return picked.astype(np.float64, copy=False)

    def scores(self, rows: Indices, first: int = 0) -> Scores:
        matrix, rows = self._matrix, _within(self._rows, rows)
        in_place = matrix.dtype == self._kind and matrix.flags.c_contiguous
        if self._columns is None and in_place and first == 0 and not self._negated:
            return exact_scores(matrix, rows)
        if self._columns is not None and in_place:
            block = np.empty((len(rows), self.shape[1] - first), self._kind)
            _gather(matrix, frozen(rows), self._columns[first:].astype(np.uint32), block)
        elif self._columns is not None:
            block = matrix[rows[:, None], self._columns[first:]]
        else:
            block = matrix[rows, first:]
        block = np.ascontiguousarray(block, self._kind)
        return exact_scores(np.subtract(0.0, block, out=block) if self._negated else block)

    def dense(self) -> Floats:
        matrix, whole = self._matrix, self._rows is None and self._columns is None
        whole &= not self._negated
        return (
            matrix
            if whole and matrix.dtype == float and matrix.flags.c_contiguous
            else super().dense()
        )

    def select(self, rows: Indices | None, columns: Indices | None) -> Matrix:
        kept_rows = self._rows if rows is None else _within(self._rows, rows)
        kept_columns = self._columns if columns is None else _within(self._columns, columns)
        return Matrix(self._matrix, kept_rows, kept_columns, negated=self._negated)

    def nearest(self, rows: Indices, count: int) -> tuple[Columns, Floats]:
        found = super().nearest(rows, count)
        self._unsearched[rows] = False
        return found

    def verify(self) -> None:
        def check(part: slice) -> None:
            if self._unsearched[part].any():
                block = self._matrix[part]
                if not (-block.min() if self._negated else block.max()) < np.inf:
                    raise self.not_finite(np.arange(part.start, part.stop))

        threads.run(check, slices(self.shape[0], self.block_rows()))
        self._unsearched[:] = False

    def not_finite(self, rows: Indices) -> ValueError:
        whole = Matrix(self._matrix, negated=self._negated)
        return Similarity.not_finite(whole, _within(self._rows, rows))

    def twins(self) -> Indices:
        matrix, size = self._matrix, self.shape[0]
        first = identical_rows(matrix[:, :: max(1, size // 16)])
        suspects = np.flatnonzero(np.bincount(first)[first] > 1)
        if not len(suspects):
            return first
        parts = slices(len(suspects), self.block_rows())
        keys = np.concatenate(threads.run(lambda part: row_keys(matrix[suspects[part]]), parts))

        def rows_agree(a: Indices, b: Indices) -> Any:
            return (matrix[suspects[a]] == matrix[suspects[b]]).all(axis=1)

        first[suspects] = suspects[first_equal(keys, rows_agree, size)]
        later = np.flatnonzero(first != np.arange(size))
        # A copy stands in for its twin only if their columns agree.
        agree = np.ones(len(later), bool)
        for part in slices(size if len(later) else 0, self.block_rows()):
            agree &= (matrix[part, later] == matrix[part, first[later]]).all(axis=0)
        first[later[~agree]] = later[~agree]
        return self.sound_twins(first)


@kernel
def _gather(matrix: Array, rows: Indices, columns: Columns, block: Array) -> None:
    for r, i in enumerate(rows):
        row, out = matrix[i], block[r]
        for j in range(len(columns)):
            out[j] = row[columns[j]]


def _within(selection: Indices | None, index: Indices) -> Indices:
    return index if selection is None else selection[index]
