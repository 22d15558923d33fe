"""Sparse vectors, such as word counts, under squared Euclidean distance or cosine similarity."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from affinitas.runtime.arrays import Array, Columns, Floats, Indices, frozen
from affinitas.runtime.jit import inline, kernel
from affinitas.search.base import Curve, PointSource, exact_scores
from affinitas.search.selection import Scores
from affinitas.search.twins import first_equal, row_keys

#: The kinds of value: minus the squared or the Manhattan distance, or the dot product.
SQUARED, MANHATTAN, DOT = range(3)
#: Sparse data with no more columns than this is faster as a dense array.
_NARROW = 32


def is_wide(data: Any) -> bool:
    return bool(sparse.issparse(data) and data.shape[1] > _NARROW)


def as_rows(data: Any) -> Any:
    """A float64 CSR copy with sorted indices and no stored zeros."""
    if data.shape[1] >= 2**32:
        raise ValueError(f"Sparse features may have 4,294,967,295 columns; got {data.shape[1]:,}.")
    matrix = sparse.csr_array(data, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


class _Lists(NamedTuple):
    ends: Indices
    keys: Columns
    data: Floats

    @staticmethod
    def of(matrix: Any) -> _Lists:
        arrays = matrix.indptr.astype(np.intp), matrix.indices.astype(np.uint32), matrix.data
        return _Lists(*map(frozen, arrays))


class SparseVectors(PointSource):
    peaks_at_self = True

    def __init__(
        self,
        queries: Any,
        targets: Any,
        embed: Callable[[Any], Any],
        curve: Curve | None,
        kind: int,
    ):
        super().__init__(queries, targets, embed, curve)
        self.kind, self.quadratic = kind, kind == SQUARED and curve is None
        self._queries = _Lists.of(queries)
        self._targets = self._queries if self.is_square else _Lists.of(targets)

    def _settings(self) -> tuple[Any, ...]:
        return self.embed, self.curve, self.kind

    def twins(self) -> Indices:
        matrix = self.queries
        entries = row_keys(np.column_stack([matrix.indices, matrix.data]))
        keys = np.diff(np.append(np.uint64(0), np.cumsum(entries))[matrix.indptr])
        width = 1 + matrix.nnz // self.shape[0]
        return first_equal(keys, lambda a, b: np.diff((matrix[a] != matrix[b]).indptr) == 0, width)

    def values(self, rows: Indices, columns: Indices) -> Floats:
        found = np.empty(len(rows))
        rows, columns = frozen(np.ascontiguousarray(rows)), frozen(np.ascontiguousarray(columns))
        _pair_values(self._queries, self._targets, rows, columns, self.kind, found)
        return found

    def _lengths(self, matrix: Any) -> Floats:
        return np.asarray(abs(matrix).power(2 if self.kind == SQUARED else 1).sum(axis=1))

    @cached_property
    def _by_feature(self) -> tuple[_Lists, Floats]:
        return _Lists.of(self.targets.tocsc()), self._lengths(self.targets)

    @contextmanager
    def scoring(self) -> Iterator[None]:
        _ = self._by_feature
        yield

    def scores(self, rows: Indices, first: int = 0) -> Scores:
        """Only shared features are visited; a distance is then the two lengths less the overlap."""
        by_feature, lengths = self._by_feature
        block = np.zeros((len(rows), self.shape[1] - first))
        _overlaps(self._queries, by_feature, frozen(rows), first, self.kind, block)
        if self.kind == DOT:
            return exact_scores(block)
        own = self._lengths(self.queries[rows])
        block -= lengths[first:]
        block -= own[:, None]
        error = 1e-10
        return Scores(block, np.arange(len(rows)), 3 * error * own, 2 * error, 1.0)

    def centrality(self, labels: Indices, weight: Floats) -> Floats:
        if self.kind != DOT:
            return super().centrality(labels, weight)
        members = sparse.csr_array((weight, (labels, np.arange(len(labels)))))
        sums, found = as_rows(members @ self.queries), np.empty(len(labels))
        points = frozen(np.arange(len(labels)))
        _pair_values(self._queries, _Lists.of(sums), points, frozen(labels), DOT, found)
        return found


@kernel
def _overlaps(
    queries: _Lists, by_feature: _Lists, rows: Indices, first: int, kind: int, block: Array
) -> None:
    for r, i in enumerate(rows):
        out = block[r]
        for entry in range(queries.ends[i], queries.ends[i + 1]):
            feature, x = queries.keys[entry], queries.data[entry]
            stop = by_feature.ends[feature + 1]
            start = _skip(by_feature.keys, by_feature.ends[feature], stop, first)
            columns, data = by_feature.keys[start:stop], by_feature.data[start:stop]
            if kind == MANHATTAN:
                for j in range(len(columns)):
                    out[columns[j] - first] += abs(x) + abs(data[j]) - abs(x - data[j])
            else:
                x *= 2 if kind == SQUARED else 1
                for j in range(len(columns)):
                    out[np.uintp(columns[j] - first)] += x * data[j]


@inline
def _skip(index: Columns, start: int, stop: int, wanted: int) -> int:
    """The first position from `start` whose index is at least `wanted`."""
    step = 1
    while step:
        if start + step <= stop and index[np.uintp(start + step - 1)] < wanted:
            start, step = start + step, step * 2
        else:
            step //= 2
    return start


@kernel
def _pair_values(
    queries: _Lists, targets: _Lists, rows: Indices, columns: Indices, kind: int, out: Floats
) -> None:
    """Dot products add their terms in the same order as `_overlaps`, and so agree exactly."""
    for pair in range(len(out)):
        a, a_stop = queries.ends[rows[pair]], queries.ends[rows[pair] + 1]
        b, b_stop = targets.ends[columns[pair]], targets.ends[columns[pair] + 1]
        total = 0.0
        if kind == DOT:
            for entry in range(a, a_stop):
                b = _skip(targets.keys, b, b_stop, queries.keys[entry])
                if b < b_stop and targets.keys[b] == queries.keys[entry]:
                    total += queries.data[entry] * targets.data[b]
        while kind != DOT and (a < a_stop or b < b_stop):
            left = b == b_stop or (a < a_stop and queries.keys[a] <= targets.keys[b])
            right = a == a_stop or (b < b_stop and targets.keys[b] <= queries.keys[a])
            gap = (queries.data[a] if left else 0.0) - (targets.data[b] if right else 0.0)
            total -= gap * gap if kind == SQUARED else abs(gap)
            a, b = a + left, b + right
        out[pair] = total
