"""Each point's best candidates, in order, fetched from the source only as deep as needed."""

from typing import NamedTuple

import numpy as np

from affinitas.problem.problem import NoExemplarError, Problem
from affinitas.runtime import memory, threads
from affinitas.runtime.arrays import Columns, Flags, Floats, Indices, aligned, slices
from affinitas.runtime.jit import inline, kernel
from affinitas.runtime.progress import Progress, silent
from affinitas.runtime.simd import LANES

#: A row that would hold this share of the candidates takes them all, and never has to grow.
_NEARLY_WHOLE = 0.8
#: One search fetches at most this much, which bounds its scratch space.
_BATCH_ROWS, _BATCH_PAIRS = 1 << 13, 1 << 21
_REMEDY = (
    "Rows grow deep when clusters are large or the messages oscillate. Use method='approximate', "
    "set n_neighbors, or raise the preference or the damping."
)


class Pool(NamedTuple):
    """Row `i` is `start[i] : start[i] + size[i]` of the pair arrays.

    Its first slot is the point's own, and holds the most that it can have: its preference, or its
    best link. `-inf` pads it to whole vectors. Similarities are multiplied by the row's weight.
    """

    start: Indices
    size: Indices
    limit: Floats  # no candidate beyond the row is better than this; -inf if there is none
    column: Columns
    similarity: Floats
    deficit: Floats  # see `sweep`; this and the next are empty unless messages are passed
    head: Floats  # the highest similarity in each vector, the own slot's aside


NO_ROWS = Pool(*np.empty((2, 0), np.intp), np.empty(0), np.empty(0, np.uint32), *np.empty((3, 0)))  # type: ignore[call-arg]


class Rows:
    """A pool that grows. Barred points are in nobody's row."""

    def __init__(self, problem: Problem, *, messages: bool = False):
        self.problem, self._messages = problem, messages
        self._allowed = np.flatnonzero(problem.allowed).astype(np.uint32)
        self._source = problem.source
        if len(self._allowed) < problem.size:
            self._source = problem.source.select(None, np.flatnonzero(problem.allowed))
        self._most = min(len(self._allowed), problem.n_neighbors or problem.size)
        start, size = np.zeros((2, problem.size), np.intp)
        self.pool = Pool(start, size, np.full(problem.size, np.inf), *self._arrays(0))
        self._end = 0

    @property
    def stored(self) -> int:
        return int(self.pool.size.sum())

    def top(self) -> Floats:
        return self.pool.similarity[self.pool.start]

    def _arrays(self, capacity: int) -> tuple[Columns, Floats, Floats, Floats]:
        state = capacity if self._messages else 0
        what = f"Keeping {capacity:,} candidate pairs"
        memory.require(12 * capacity + 9 * state, what, _REMEDY)
        return (
            aligned(capacity, np.uint32),
            aligned(capacity),
            aligned(state),
            np.empty(state // LANES),
        )

    def drop_messages(self) -> None:
        self._messages = False
        self.pool = self.pool._replace(deficit=np.empty(0), head=np.empty(0))

    def scale_deficits(self, factor: float) -> None:
        with np.errstate(all="ignore"):  # the holes between rows hold anything
            self.pool.deficit[: self._end] *= factor

    def fill(self, depth: int, progress: Progress = silent, labels: Indices | None = None) -> None:
        """Give every row at least `depth` slots. Rows of one label share much, so go together."""
        short = np.flatnonzero((self.pool.size < depth) & (self.pool.limit > -np.inf))
        if labels is not None:
            short = short[np.argsort(labels[short], kind="stable")]
        sizes = self._rounded(np.full(len(short), depth))
        self._fetch(short, sizes, progress)

    def deepen(self, rows: Indices, factor: Floats | float = 2.0) -> None:
        """Multiply the depth of these rows."""
        sizes = self._rounded((self.pool.size[rows] * factor).astype(np.intp))
        self._fetch(rows, sizes, silent)

    def _rounded(self, sizes: Indices) -> Indices:
        sizes = np.where(sizes > self._most * _NEARLY_WHOLE, self._most + 1, sizes)
        return sizes + -sizes % LANES

    def _fetch(self, rows: Indices, sizes: Indices, progress: Progress) -> None:
        self._reserve(int(sizes.sum()))
        # Rows of like depth share one search, since each search reads the whole source.
        classes = np.frexp(sizes)[1]
        for kind in np.flatnonzero(np.bincount(classes)):
            alike = np.flatnonzero(classes == kind)
            for part in slices(
                len(alike), min(_BATCH_ROWS, _BATCH_PAIRS // int(sizes[alike].max()))
            ):
                progress("Finding candidates", part.start, len(alike))
                self._fetch_batch(rows[alike[part]], sizes[alike[part]])

    def _fetch_batch(self, rows: Indices, sizes: Indices) -> None:
        count = min(int(sizes.max()), self._most + 1, len(self._allowed))
        columns, values = self._source.nearest(rows, count)
        problem, starts = self.problem, self._end + np.cumsum(sizes) - sizes
        self._end += int(sizes.sum())

        def install(part: slice) -> None:
            batch = _Batch(rows[part], starts[part], sizes[part], columns[part], values[part])
            _install(
                self.pool, batch, self._allowed, problem.weight, problem.preference, self._most
            )

        threads.run(install, slices(len(rows), _BATCH_PAIRS // 8 // count))

    def _reserve(self, extra: int) -> None:
        """Make room at the end, leaving behind the holes of rows that have moved."""
        if self._end + extra > len(self.pool.column):
            old, self._end = self.pool, self.stored
            arrays = self._arrays((self._end + extra) * 3 // 2)
            self.pool = Pool(np.cumsum(old.size) - old.size, old.size, old.limit, *arrays)
            if self._end:
                _compact(old, self.pool)

    def without(self, is_exemplar: Flags) -> Indices:
        """The rows that hold no exemplar, but could grow."""
        return np.flatnonzero((self.first_open(is_exemplar)[0] < 0) & (self.pool.limit > -np.inf))

    def first_open(self, is_exemplar: Flags) -> tuple[Indices, Floats]:
        """Each point's best stored exemplar, itself first, or -1; and the weighted similarity."""
        best, value = np.empty(len(is_exemplar), np.intp), np.empty(len(is_exemplar))
        _first_open(self.pool, is_exemplar, self.problem.preference, best, value)
        return best, value


def build_rows(
    problem: Problem,
    depth: int,
    progress: Progress = silent,
    labels: Indices | None = None,
    *,
    messages: bool = False,
) -> Rows:
    """Rows of this depth. Raises unless every point may be an exemplar or link to one."""
    rows = Rows(problem, messages=messages)
    rows.fill(depth, progress, labels)
    if (stranded := rows.top() == -np.inf).any():
        raise NoExemplarError(problem.origin[np.argmax(stranded)])
    return rows


class _Batch(NamedTuple):
    rows: Indices
    starts: Indices
    sizes: Indices
    columns: Columns
    values: Floats


@inline
def _copy(
    columns: Columns, values: Floats, allowed: Columns, weight: float, to: Columns, scaled: Floats
) -> None:
    for j in range(len(columns)):
        to[j] = allowed[columns[j]]
    for j in range(len(columns)):
        scaled[j] = values[j] * weight


@kernel
def _install(
    pool: Pool, batch: _Batch, allowed: Columns, weight: Floats, preference: Floats, most: int
) -> None:
    """Write freshly searched rows at their new places, and bring their messages along."""
    for r, i in enumerate(batch.rows):
        start, size = batch.starts[r], batch.sizes[r]
        columns, values = batch.columns[r], batch.values[r]
        column, similarity = pool.column[start:], pool.similarity[start:]
        column[0] = i
        valid, own = len(values), 0
        while valid and values[valid - 1] == -np.inf:
            valid -= 1
        while own < valid and allowed[columns[own]] != i:
            own += 1
        filled = 1 + min(valid - (own < valid), size - 1, most)
        unused = filled if own < min(valid, filled) else filled - 1
        own = min(own, filled - 1)
        _copy(columns[:own], values, allowed, weight[i], column[1:], similarity[1:])
        after = slice(own + 1, filled)
        _copy(columns[after], values[after], allowed, weight[i], column[after], similarity[after])
        limit = values[min(unused, len(values) - 1)]
        limit = limit * weight[i] if limit > -np.inf else limit
        pool.limit[i] = -np.inf if size > most else limit
        column[filled:size] = i
        similarity[filled:size] = -np.inf
        similarity[0] = max(preference[i], similarity[1])
        if len(pool.deficit):
            old, new = pool.deficit[pool.start[i] :], pool.deficit[start : start + size]
            for j in range(pool.size[i]):
                new[j] = old[j]
            new[pool.size[i] :] = 0.0
            new[0] = np.inf  # like an awake pair, a point has messages of its own to itself
            for j in range(0, size, LANES):
                pool.head[(start + j) // LANES] = similarity[max(j, 1)]
        pool.start[i], pool.size[i] = start, filled + -filled % LANES


@kernel
def _compact(old: Pool, new: Pool) -> None:
    for i in range(len(old.size)):
        source, target = np.uintp(old.start[i]), np.uintp(new.start[i])
        for j in range(np.uintp(old.size[i])):
            new.column[target + j] = old.column[source + j]
            new.similarity[target + j] = old.similarity[source + j]
            if len(new.deficit):
                new.deficit[target + j] = old.deficit[source + j]
        for j in range(old.size[i] // LANES if len(new.head) else 0):
            new.head[new.start[i] // LANES + j] = old.head[old.start[i] // LANES + j]


@kernel
def _first_open(pool: Pool, is_exemplar: Flags, own: Floats, best: Indices, value: Floats) -> None:
    for i in range(len(best)):
        best[i], value[i] = -1, -np.inf
        for j, k in enumerate(pool.column[pool.start[i] : pool.start[i] + pool.size[i]]):
            if is_exemplar[k]:
                best[i], value[i] = k, pool.similarity[pool.start[i] + j] if j else own[i]
                break
