"""The protocol between the solver and a source of similarities."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Self

import numpy as np

from affinitas.runtime import threads
from affinitas.runtime.arrays import Columns, Floats, Indices, frozen, slices, totals_by
from affinitas.search.selection import Scores, Shortlist, ranked, shortlist, split

#: An increasing function from a source's own values to similarities.
Curve = Callable[[Floats], Floats]
#: How many members of its cluster a point is compared with, to estimate how central it is.
_CENTRALITY_DRAWS = 16


class Sifted(NamedTuple):
    sides: Floats  # for each row, the mass of the columns below and above the bracket
    rows: Indices  # the other pairs, as positions in the block, and their values
    columns: Indices
    values: Floats


class Similarity(ABC):
    """How well each column (a possible exemplar) represents each row (a point).

    A source is never held as a matrix. It supplies `values`, `scores` and `select`;
    everything else has a default built on those. `-inf` marks a forbidden pair.
    """

    shape: tuple[int, int]
    #: Whether the full source equals its transpose, which halves the search for a quantile.
    symmetric = True
    #: Whether no point is more similar to another than to itself.
    peaks_at_self = False
    #: Whether similarities are minus a squared distance.
    quadratic = False
    #: Whether `nearest` compares each row with every column.
    exhaustive = True
    #: Whether clusters are expected to be a few variants of one item, such as its spellings.
    variants = False
    #: Whether pairs are allowed as a rule, so that a sample of the points resembles the whole.
    complete = True
    #: How many of the most central members to try, to be fairly sure of a cluster's medoid.
    centre_tries = 4
    #: Set where ranking is cheaper on other values, such as squared distances for plain ones.
    curve: Curve | None = None
    _diagonal: Floats | None = None

    @abstractmethod
    def values(self, rows: Indices, columns: Indices) -> Floats:
        """The exact value of each pair `(rows[j], columns[j])`, before the curve."""

    @abstractmethod
    def scores(self, rows: Indices, first: int = 0) -> Scores:
        """The values of these rows from column `first` on, or quick estimates of them."""

    @abstractmethod
    def select(self, rows: Indices | None, columns: Indices | None) -> Similarity:
        """The source of these rows and columns, renumbered. None keeps them all."""

    def extend(self, data: Any) -> Similarity:
        """The source with the same columns and new points as its rows, if it is made of points."""
        raise TypeError("Precomputed similarities say nothing about new points.")

    def verify(self) -> None:  # noqa: B027
        """Raise if any similarity that has not been looked at yet is NaN or `+inf`."""

    def twins(self) -> Indices:
        """For each point, the first point identical to it."""
        return np.arange(self.shape[0])

    def sound_twins(self, first: Indices) -> Indices:
        """Leave apart the copies that may not link to their twin, or that another suits better."""
        later = np.flatnonzero(first != np.arange(len(first)))
        if len(later):
            mutual = self.pairs(later, later)
            apart = later[(mutual == -np.inf) | (mutual < self.nearest(later, 1)[1][:, 0])]
            first[apart] = apart
        return first

    def diagonal(self) -> Floats:
        """The similarity of each point to a copy of itself.

        Where that pair is forbidden or absent: zero, or the point's best similarity if higher.
        """
        if self._diagonal is None:
            points = np.arange(self.shape[0])
            self._diagonal = self.pairs(points, points)
            if len(absent := np.flatnonzero(self._diagonal == -np.inf)):
                self._diagonal[absent] = np.maximum(self.nearest(absent, 1)[1][:, 0], 0.0)
        return self._diagonal

    def centrality(self, labels: Indices, weight: Floats) -> Floats:
        """An estimate of the weighted similarity that each point's cluster has to it."""
        order, totals = np.argsort(labels, kind="stable"), totals_by(labels, weight)
        ends, draws = np.cumsum(weight[order]), _CENTRALITY_DRAWS
        sizes = np.bincount(labels)
        points, found = np.arange(len(labels)), np.zeros(len(labels))
        for share in (np.arange(draws) + np.random.default_rng(0).random(draws)) / draws:
            place = np.searchsorted(ends, np.cumsum(totals) - share * totals)
            members = order[np.clip(place, np.cumsum(sizes) - sizes, np.cumsum(sizes) - 1)]
            found += self.pairs(members[labels], points)
        return np.multiply(found, totals[labels] / draws, out=found, where=found > -np.inf)

    def block_rows(self) -> int:
        """How many rows to score at a time."""
        return max(1, min(512, (1 << 19) // max(1, self.shape[1])))

    def scoring(self) -> AbstractContextManager[None]:
        """Entered once, by one thread, around many parallel calls of `scores`."""
        return nullcontext()

    def searching(self) -> AbstractContextManager[None]:
        """Likewise around calls of `search`."""
        return self.scoring()

    def listed(self) -> tuple[Indices, Indices] | None:
        """Every pair that may be allowed, if they are few enough to list."""
        height, width = self.shape
        return np.divmod(np.arange(height * width), width) if height * width <= 1 << 15 else None

    def finish(self, values: Floats) -> Floats:
        """Turn the source's own values into similarities."""
        return values if self.curve is None else self.curve(values)

    def pairs(self, rows: Indices, columns: Indices) -> Floats:
        """The similarity of each pair `(rows[j], columns[j])`."""
        return self.finish(self.raw_pairs(rows, columns))

    def raw_pairs(self, rows: Indices, columns: Indices) -> Floats:
        """`values`, on all threads."""
        parts = slices(len(rows), 1 << 14)
        found = threads.run(lambda part: self.values(rows[part], columns[part]), parts)
        return np.concatenate(found) if found else np.empty(0)

    def dense(self) -> Floats:
        """The whole matrix, for small sources. It may be shared, so leave it unchanged."""
        matrix, width = np.empty(self.shape), self.shape[1]

        def fill(part: slice) -> None:
            scores = self.scores(np.arange(part.start, part.stop))
            if scores.relative:
                pairs = np.divmod(np.arange(part.start * width, part.stop * width), width)
                matrix[part] = self.pairs(*pairs).reshape(-1, width)
            else:
                matrix[part] = self.finish(scores.values[scores.rows])

        with self.scoring():
            threads.run(fill, slices(self.shape[0], min(self.block_rows(), (1 << 18) // width)))
        return matrix

    def distances(self, rows: Indices) -> Floats:
        """How far these rows of a square source are from every point, for describing clusters.

        That is a point's own similarity, or failing that the highest of all, less the pair's,
        unsquared if similarities are squares.
        Forbidden pairs count as twice the farthest other.
        """

        def block(part: slice) -> Floats:
            scores = self.scores(rows[part])
            values = scores.values[scores.rows].astype(np.float64) * scores.unit
            return self.finish(np.minimum(values, 0.0) if scores.relative else values)

        with self.scoring():
            found: Floats = np.concatenate(
                threads.run(block, slices(len(rows), min(128, self.block_rows())))
            )
        itself = np.arange(len(rows)), rows
        found[itself] = self.diagonal()[rows] if self.peaks_at_self else -np.inf
        best, own = found.max(axis=1), self.diagonal()[rows]
        # Counted from its own best neighbour, every point would seem to have a twin.
        top = np.where(self.peaks_at_self | (own > best), own, np.maximum(own, best.max()))
        np.subtract(top[:, None], found, out=found)
        found[itself] = 0.0
        if found.max() == np.inf:
            found[found == np.inf] = 2 * found[found < np.inf].max() or 1.0
        if self.quadratic:
            np.sqrt(found, out=found)
        return found

    def nearest(self, rows: Indices, count: int) -> tuple[Columns, Floats]:
        """The best `count` columns of each row in order, and their similarities, `-inf`-padded."""
        columns = np.empty((len(rows), count), np.uint32)
        values = np.empty((len(rows), count))

        def fill(part: slice) -> None:
            self.search(rows[part], columns[part], values[part])
            if self.curve is not None:
                values[part] = self.curve(values[part])

        step = (
            min(self.block_rows(), max(1, (1 << 17) // count))
            if self.exhaustive
            else max(1, (1 << 15) // count)
        )
        if len(rows) * (self.shape[1] + 32 * count) > 1 << 18:
            step = min(step, -(-len(rows) // threads.count()))
        with self.searching():
            threads.run(fill, slices(len(rows), step))
        return columns, values

    def assign(self) -> tuple[Indices, Floats]:
        """The best column of every row, or -1 where all are forbidden, and its similarity."""
        columns, values = self.nearest(np.arange(self.shape[0]), 1)
        return np.where(values[:, 0] > -np.inf, columns[:, 0].astype(np.intp), -1), values[:, 0]

    def search(self, rows: Indices, columns: Columns, values: Floats) -> None:
        """Fill one block of `nearest`: filter on scores, then rank on exact values."""
        count, scores = columns.shape[1], self.scores(rows)
        scores = scores._replace(values=frozen(scores.values))
        peaks = np.empty(64 * (count // 24 + 2), scores.values.dtype)

        def enlist(first: int, found: Shortlist) -> int:
            done = shortlist(scores, first, count, peaks, found)
            if done < 0:
                raise self.not_finite(rows)
            if scores.relative:
                self.make_exact(rows[first : first + done], found)
            return done

        ranked(enlist, self.shape[1], columns, values)

    def make_exact(self, rows: Indices, found: Shortlist) -> None:
        """Replace the scores of these rows' shortlist by values."""
        listed = slice(found.ends[len(rows)])
        owners = np.repeat(rows, np.diff(found.ends[: len(rows) + 1]))
        found.values[listed] = self.values(owners, found.columns[listed].astype(np.intp))

    def sift(self, rows: Indices, first: int, bracket: tuple[float, float], mass: Floats) -> Sifted:
        """Weigh what is surely outside a bracket of values, from column `first` on."""
        scores = self.scores(rows, first)
        scores = scores._replace(values=frozen(scores.values))
        sides, doubtful = np.empty((len(rows), 2)), np.empty(len(rows) * len(mass), np.uint32)
        found = split(scores, scores.edges(bracket, scores.values.dtype), mass, sides, doubtful)
        i, k = np.divmod(doubtful[:found].astype(np.intp), len(mass))
        if scores.relative:
            return Sifted(sides, i, k, self.values(rows[i], k + first))
        return Sifted(sides, i, k, scores.values[scores.rows[i], k].astype(np.float64))

    def not_finite(self, rows: Indices) -> ValueError:
        """The error for NaN or `+inf` somewhere in these rows."""
        scores = self.scores(rows)
        block = scores.values[scores.rows]
        row, column = np.argwhere(~(block < np.inf))[0]
        return not_finite(rows[row], column, block[row, column])


class PointSource(Similarity):
    """A source whose rows and columns are points. `embed` makes such points of the user's data."""

    def __init__(
        self, queries: Any, targets: Any, embed: Callable[[Any], Any], curve: Curve | None = None
    ):
        self.queries, self.targets, self.embed, self.curve = queries, targets, embed, curve
        self.shape, self.is_square = (queries.shape[0], targets.shape[0]), queries is targets

    @classmethod
    def among(cls, data: Any, embed: Callable[[Any], Any], curve: Curve | None = None) -> Self:
        points = embed(data)
        return cls(points, points, embed, curve)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the indexes and tables that a search may have built."""
        return type(self), (self.queries, self.targets, *self._settings())

    def _settings(self) -> tuple[Any, ...]:
        """The constructor's arguments after the points."""
        return self.embed, self.curve

    def between(self, queries: Any, targets: Any) -> Self:
        """The same similarity for other embedded points."""
        return type(self)(queries, targets, *self._settings())

    def select(self, rows: Indices | None, columns: Indices | None) -> Self:
        queries = pick(self.queries, rows)
        same = self.is_square and rows is columns
        return self.between(queries, queries if same else pick(self.targets, columns))

    def extend(self, data: Any) -> Self:
        return self.between(self.embed(data), self.targets)


def not_finite(row: int, column: int, value: float) -> ValueError:
    return ValueError(
        f"The similarity at row {row}, column {column} is "
        f"{'NaN' if np.isnan(value) else 'infinity'}. "
        "Similarities must be finite, or -inf for a pair that may not be linked; with "
        "distances=True, that is inf."
    )


def exact_scores(block: Any, rows: Indices | None = None) -> Scores:
    """Scores that are the values themselves."""
    rows = np.arange(len(block)) if rows is None else rows
    return Scores(block, rows, np.zeros(len(rows)), 0.0, 1.0)


def pick(items: Any, index: Indices | None) -> Any:
    """`items[index]`, or all of them for None."""
    return items if index is None else items[index]
