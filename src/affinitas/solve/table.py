"""Polishing on a table of all pairs: for few points, or a few thousand in few clusters.

Sorted rows would then be nearly as deep as the table is wide, and sorting them would outlast the
whole search.
"""

import numpy as np

from affinitas.runtime import threads
from affinitas.runtime.arrays import Floats, Indices, aligned, frozen, totals_by
from affinitas.runtime.simd import LANES
from affinitas.solve import swaps
from affinitas.solve.polish import price_between
from affinitas.solve.problem import Problem, Settings
from affinitas.solve.sizing import FEW, LARGE_CLUSTER, Forecast
from affinitas.solve.swaps import VACANT, Board, Table

#: The table then takes 82 MB.
_POINTS = 3200
#: With more, sorted rows are short enough to be faster.
_CLUSTERS = 40
#: The most exemplars that one kick moves.
_MOVES = 4


def tabulated(problem: Problem, expected: Forecast, settings: Settings) -> Table | None:
    """The problem as a table, if that is the faster way and no pair is forbidden."""
    source, free = problem.source, not problem.n_clusters
    large = not free or (settings.polish and expected.size > LARGE_CLUSTER)
    pays = large and expected.clusters <= _CLUSTERS and problem.size <= _POINTS
    if problem.n_neighbors or not source.complete or not (pays or problem.size <= FEW):
        return None
    similarity = frozen(source.dense())
    top = source.diagonal() if source.peaks_at_self else similarity.max(axis=1)
    if not (source.peaks_at_self or (similarity.min() > -np.inf and top.max() < np.inf)):
        return None
    return Table(
        similarity, problem.weight, top, top, problem.weight * top - problem.preference, 0.0, free
    )


def polish_table(table: Table, start: Indices, settings: Settings) -> tuple[Indices, float]:
    """Exemplars that no add, drop or swap improves, and about what one more would gain."""
    size, shortfall = len(table.top), table.top - table.similarity[:, start].max(axis=1)
    shortfall[start] = 0.0
    best = _Search.settled(table, start, float(table.weight @ shortfall + table.cost[start].sum()))
    if settings.polish:
        # About as long as the descent took, and half a millisecond more.
        work, before = settings.effort * (3 * size + 3e6 / (size + 64)), best.regret
        searches = [best, best.fresh()] if size > 400 else [best]
        rng = np.random.default_rng(settings.seed)
        chances = rng.random((len(searches), 2 + int(work / 100), _MOVES, 2))
        threads.run(lambda j: searches[j].run(chances[j], work), range(len(searches)))
        if searches[-1].regret < best.regret - best.table.tolerance:
            best = searches[-1]
        if best.regret < before - best.scale / 2 or best.crowded:
            best = _Search.settled(table, best.exemplars, best.regret)
    return best.exemplars, best.price()


class _Search:
    """Exemplars on a table, and how far their net similarity is below every point's top value."""

    def __init__(self, table: Table, exemplars: Indices, regret: float):
        """Floors and the tolerance suit this regret."""
        size, top, weight = len(table.top), table.top, table.weight
        self.regret, self.scale = regret, regret - float(np.minimum(table.cost, 0).sum())
        # As in `polish`, capping hopeless links keeps an outlier from wiping out the sums' digits.
        with np.errstate(over="ignore"):
            floor = top - 2 * self.scale / np.maximum(weight, 1e-12 * weight.max())
            floor = np.maximum(floor - 1e-9 * np.abs(top) - 1e-300, np.finfo(float).min)
        self.table = table._replace(floor=floor, tolerance=max(1e-12 * self.scale, 1e-290))
        slots = min(size, len(exemplars) + table.free * (4 + len(exemplars) // 4))
        self._seats = np.full((3, slots), VACANT)
        self._seats[0, : len(exemplars)] = exemplars
        sums = aligned((slots + 1) * (size + -size % LANES)).reshape(slots + 1, -1)
        sums[:] = 0.0
        # Every point starts at its top value, where it has no part in any gain or loss.
        served = np.zeros(size, np.intp), top.copy(), top.copy()
        offer, scratch = np.empty((slots, size)), np.empty((3, size))
        self._board = Board(self._seats[2], offer, *served, sums[0], sums[1:], scratch)

    @classmethod
    def settled(cls, table: Table, exemplars: Indices, regret: float) -> _Search:
        """A local optimum. After a great fall in regret the sums are too coarse, so start anew."""
        while True:
            search = cls(table, exemplars, regret)
            search.run(np.empty((0, _MOVES, 2)), 0.0)
            if not (search.crowded or regret - search.regret > 15 / 16 * search.scale > 0):
                return search
            exemplars, regret = search.exemplars, search.regret

    def fresh(self) -> _Search:
        return _Search(self.table, self.exemplars, self.regret)

    def run(self, chances: Floats, work: float) -> None:
        self.regret = swaps.search(self.table, self._board, self._seats, chances, work)

    @property
    def exemplars(self) -> Indices:
        return np.extract(self._seats[0] != VACANT, self._seats[0])

    @property
    def crowded(self) -> bool:
        """Whether one more exemplar would have no slot."""
        return self.table.free and self._seats.shape[1] == len(self.exemplars) < len(self.table.top)

    def price(self) -> float:
        table, board, exemplars = self.table, self._board, self.exemplars
        if table.free:
            return 0.0
        more = board.gain[: len(table.cost)] - table.cost
        more[exemplars] = 0.0
        missed = totals_by(board.slot, table.weight * (board.best - board.backup), len(exemplars))
        return price_between(more.max(), (missed - table.cost[exemplars]).min())
