"""Dense vectors under squared Euclidean distance, or any similarity that falls as it grows."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from affinitas.runtime import threads
from affinitas.runtime.arrays import (
    Array,
    Columns,
    Flags,
    Floats,
    Indices,
    frozen,
    slices,
    totals_by,
)
from affinitas.runtime.jit import kernel
from affinitas.runtime.simd import LANES, load, spread, summed
from affinitas.search import distances
from affinitas.search.base import Curve, PointSource, exact_scores
from affinitas.search.selection import Scores
from affinitas.search.tree import Tree, beats_all_pairs
from affinitas.search.twins import identical_rows

#: How many times less a pair costs in a table of all of them than on its own.
_TABLE_SPEED = 12
#: Steps towards a cluster's median, the share of the mean distance that keeps them finite, and the
#: members nearest to that point among which the medoid nearly always is.
_MEDIAN_STEPS, _SMOOTHING, _MEDIAN_TRIES = 3, 0.01, 3
#: All pairs are kept for up to this many points, if they number at most this many for each axis.
_KEPT_POINTS, _POINTS_PER_AXIS = 8192, 8
#: Tiles of exact values assign fastest among this many columns, or this many coordinates in all.
_TILED_COLUMNS, _TILED_COORDINATES = 96, 8000


def cosine_curve(values: Floats) -> Floats:
    """For points of length one."""
    return 1 + values / 2


def as_points(data: Array) -> Array:
    """Contiguous float32 where that loses nothing, or else float64."""
    small = np.result_type(data.dtype, np.float32).itemsize == 4
    return frozen(np.ascontiguousarray(data, np.float32 if small else np.float64))


class Lifted(NamedTuple):
    """Centred and scaled float32 copies of the columns, whose products estimate the values."""

    targets: Array  # each row is (y, -1/2, -|y|^2/2)
    centre: Floats
    scale: float


class Vectors(PointSource):
    """`embed` maps the user's data to points, and `curve` maps their distances to similarities.

    Exact values come from coordinate differences in float64, so a far origin costs no precision.
    """

    peaks_at_self = squared = True
    queries: Array
    targets: Array
    #: Kept for all pairs of long points: exact values, or else float32 scores.
    _table: Floats | None = None
    _products: Array | None = None

    def __init__(
        self, queries: Array, targets: Array, embed: Callable[[Any], Any], curve: Curve | None
    ):
        super().__init__(queries, targets, embed, curve)
        self.queries, self.targets = frozen(queries), frozen(targets)
        self.quadratic = self.squared and curve is None
        #: Whether similarities fall in step with the squared distance.
        self.centres_at_mean = self.squared and curve in (None, cosine_curve)
        self.centre_tries = 1 if self.centres_at_mean else _MEDIAN_TRIES
        self.exhaustive = not beats_all_pairs(*targets.shape)

    def extend(self, data: Any) -> Self:
        extended = super().extend(data)
        if self.exhaustive:
            extended.lifted = self.lifted
        else:
            extended.tree = self.tree
        return extended

    def twins(self) -> Indices:
        return identical_rows(self.queries)

    def diagonal(self) -> Floats:
        return self.finish(np.zeros(self.shape[0]))

    def values(self, rows: Indices, columns: Indices) -> Floats:
        if self._table is not None:
            return self._table[rows, columns]
        found = np.empty(len(rows))
        rows, columns = frozen(np.ascontiguousarray(rows)), frozen(np.ascontiguousarray(columns))
        distances.of_pairs(self.queries, self.targets, rows, columns, self.squared, found)
        return found

    def centre_sums(self, labels: Indices, pull: Floats, count: int) -> Floats:
        """Each cluster's sum of rows times their pull, and of that pull. Partitions add up."""
        sums = np.zeros((count, self.queries.shape[1] + 1))
        _weighted_sums(self.queries, frozen(labels), frozen(pull), sums)
        return sums

    def closeness(self, sums: Floats, labels: Indices) -> Floats:
        """The value of each row from the centre that its cluster's `centre_sums` give."""
        centres = (sums[:, :-1] / np.maximum(sums[:, -1:], 1e-300)).astype(self.queries.dtype)
        return self.between(self.queries, centres).raw_pairs(np.arange(len(labels)), labels)

    def pull(self, weight: Floats, distance: Floats, smoothing: Floats | float) -> Floats:
        """Weights whose mean is the best centre, or one of Weiszfeld's steps towards it."""
        return weight if self.centres_at_mean else weight / (distance + smoothing + 1e-150)

    def centrality(self, labels: Indices, weight: Floats) -> Floats:
        totals = totals_by(labels, weight)
        values = self.closeness(self.centre_sums(labels, weight, len(totals)), labels)
        for _ in range(0 if self.centres_at_mean else _MEDIAN_STEPS):
            distance = np.sqrt(-values) if self.squared else -values
            pull = self.pull(weight, distance, _SMOOTHING * distance.mean())
            values = self.closeness(self.centre_sums(labels, pull, len(totals)), labels)
        return self.finish(values) * totals[labels]

    @cached_property
    def tree(self) -> Tree:
        return Tree.build(self.targets, self.squared)

    @cached_property
    def lifted(self) -> Lifted:
        targets = self.targets
        sample = targets[:: max(1, len(targets) // 32)]
        centre = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
        # Coordinates reach 2^40 at most, so their squares stay far inside float32 both ways.
        extent = float(targets.max()) - float(targets.min())
        scale = 2.0 ** min(500, 40 - int(np.frexp(extent)[1]))
        lifted = np.empty((len(targets), len(centre) + 2), np.float32)
        parts = slices(len(targets), (1 << 20) // len(centre))
        threads.run(lambda part: _lift(targets[part], centre, scale, lifted[part]), parts)
        lifted[:, -2:] = -0.5 * lifted[:, :-3:-1]
        return Lifted(lifted, centre, scale)

    def lift(self, rows: Indices) -> tuple[Array, Flags]:
        """These rows lifted as the targets are, and which of them are too far out for float32."""
        targets, centre, scale = self.lifted
        lifted = np.empty((len(rows), targets.shape[1]), np.float32)
        _lift(frozen(self.queries[rows]), centre, scale, lifted)
        too_far = ~(lifted[:, -2] < 1e36)
        lifted[too_far] = 0
        return lifted, too_far

    def factors(self, rows: Indices) -> Scores:
        """Scores whose values still have to be multiplied by the lifted targets.

        In float32 that product's error is at most `error * (|x|^2 + |y|^2)`, and
        `|y|^2 <= 2|x|^2 + 2|x - y|^2` turns that into a bound that outliers do not inflate."""
        (targets, _, scale), (lifted, too_far) = self.lifted, self.lift(rows)
        error = (targets.shape[1] + 4) * 2.0**-24
        absolute = np.where(too_far, np.inf, 3 * error * lifted[:, -2].astype(np.float64) + 1e-30)
        return Scores(lifted, np.arange(len(rows)), absolute, 4 * error, 2 / scale / scale)

    def scores(self, rows: Indices, first: int = 0) -> Scores:
        if self._table is None:
            return self.estimates(rows, first)
        return exact_scores(self._table[rows, first:]) if first else exact_scores(self._table, rows)

    def estimates(self, rows: Indices, first: int) -> Scores:
        scores = self.factors(rows)
        if self._products is None:
            return scores._replace(values=scores.values @ self.lifted.targets[first:].T)
        if first:
            return scores._replace(values=self._products[rows, first:])
        return scores._replace(values=self._products, rows=rows)

    @property
    def has_long_points(self) -> bool:
        """Whether points are so long that a value for each pair is little larger than the data."""
        return self.is_square and LANES <= self.shape[0] <= min(
            _POINTS_PER_AXIS * self.targets.shape[1], _KEPT_POINTS
        )

    def _expect(self, rows: int, pairs: int) -> None:
        """Before scoring this many rows and looking up this many pairs, keep all if that pays."""
        size = self.shape[0]
        if self.has_long_points and self._table is None:
            if pairs * _TABLE_SPEED > size**2 or size <= 100 * _TABLE_SPEED:
                self._tabulate()
            elif self.squared and self._products is None and rows > size / 8:
                self._products = self._multiplied()

    def _tabulate(self) -> Floats:
        """The values are the same bits as ever, so keeping them never shows in a result."""
        if self._table is None:
            self._products = None
            self._table = frozen(distances.of_all(self.targets, self.squared))
        return self._table

    def _multiplied(self) -> Array:
        """All scores, each computed once for both of its pairs."""
        size, targets = self.shape[0], self.lifted.targets
        products = np.empty(self.shape, np.float32)

        def fill(part: slice) -> None:
            lifted, later = self.lift(np.arange(part.start, part.stop))[0], slice(part.stop, size)
            np.matmul(lifted, targets[part.start :].T, out=products[part, part.start :])
            for tile in slices(size - part.stop, 256):
                products[later][tile, part] = products[part, later][:, tile].T

        with threads.serial_blas:
            threads.run(fill, slices(size, 384))
        return products

    def dense(self) -> Floats:
        if self.is_square and self.shape[0] >= LANES:
            return self.finish(self._tabulate())
        return super().dense()

    def nearest(self, rows: Indices, count: int) -> tuple[Columns, Floats]:
        self._expect(len(rows), len(rows) * count)
        return super().nearest(rows, count)

    def assign(self) -> tuple[Indices, Floats]:
        """Among few columns, all exact values cost less than any way to rule some out."""
        width, axes = self.targets.shape
        if not 0 < width <= max(_TILED_COLUMNS, _TILED_COORDINATES // (axes + 6)):
            return super().assign()
        best, values = distances.closest(self.queries, self.targets, self.squared)
        return best, self.finish(values)

    def raw_pairs(self, rows: Indices, columns: Indices) -> Floats:
        self._expect(0, len(rows))
        return super().raw_pairs(rows, columns)

    def _multiplying(self) -> AbstractContextManager[None]:
        if self._table is not None:
            return nullcontext()
        _ = self.lifted
        # BLAS starts no threads for small products, and asking it not to takes as long as one.
        small = self.shape[0] * self.targets.size < 1 << 18
        return nullcontext() if small else threads.serial_blas

    def scoring(self) -> AbstractContextManager[None]:
        self._expect(self.shape[0], 0)
        return self._multiplying()

    def searching(self) -> AbstractContextManager[None]:
        if self.exhaustive:
            return self._multiplying()
        _ = self.tree
        return nullcontext()

    def block_rows(self) -> int:
        # About 16 MB of scores, but enough rows to pay for packing the columns.
        width = max(1, self.shape[1])
        return max(32, min(512, (1 << 22) // width), min(160, (1 << 24) // width))

    def search(self, rows: Indices, columns: Columns, values: Floats) -> None:
        if self.exhaustive:
            super().search(rows, columns, values)
        else:
            self.tree.search(self.queries[rows], columns, values)


@kernel
def _weighted_sums(points: Array, labels: Indices, weight: Floats, sums: Floats) -> None:
    for i in range(len(points)):
        point, out, factor = points[i], sums[labels[i]], weight[i]
        for j in range(len(point)):
            out[j] += point[j] * factor
        out[len(point)] += factor


@kernel
def _lift(points: Array, centre: Floats, scale: float, lifted: Array) -> None:
    """Write each point as (x, |x|^2, 1), centred and scaled."""
    width = len(centre)
    whole = width - width % LANES
    for i in range(len(points)):
        point, out = points[i], lifted[i]
        for j in range(width):
            out[j] = (point[j] - centre[j]) * scale
        lanes = spread(0.0)
        for j in range(0, whole, LANES):
            lanes = lanes + load(out, j) * load(out, j)
        norm = summed(lanes)
        for value in out[whole:width]:
            norm += np.float64(value) * np.float64(value)
        out[width], out[width + 1] = norm, 1.0
