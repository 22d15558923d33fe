"""Local search: add, drop and swap exemplars until no move helps."""

from copy import copy

import numpy as np

from affinitas.runtime import memory, threads
from affinitas.runtime.arrays import Flags, Indices, how_many
from affinitas.solve import moves
from affinitas.solve.problem import Problem
from affinitas.solve.rows import Pool, Rows

#: Work done in one call of the kernel, so that Ctrl-C is answered promptly.
_CALL_WORK = 100_000_000
_NOBODY = np.empty(0, np.intp)


def price_between(more: float, fewer: float) -> float:
    """A cost per exemplar, from what one more would gain and what one fewer would lose."""
    return float(min((more + fewer) / 2, 2 * more) if more > 0 else fewer / 2)


class LocalSearch:
    """A set of exemplars on a fixed pool. `regret` is the ceiling minus its net similarity."""

    def __init__(self, problem: Problem, pool: Pool, is_exemplar: Flags):
        self.problem, self.pool, size = problem, pool, problem.size
        self.is_exemplar = is_exemplar.copy()
        self.top = np.maximum(problem.preference, pool.similarity[pool.start + 1])
        pool.similarity[pool.start] = self.top
        self._cost = self.top - problem.preference
        # With a free count, a point can always stand alone.
        alone = np.full(size, -np.inf) if problem.n_clusters else problem.preference
        self.served = moves.Served(
            alone.copy(), *np.empty((3, size), np.intp), *np.empty((2, size))
        )
        moves.locate(pool, self.served, self.is_exemplar)
        scale = self.regret
        if scale == np.inf or how_many(is_exemplar) > (problem.n_clusters or size):
            # No solution is at hand, so take the worst that the stored pairs allow.
            last = pool.similarity[pool.start + self.served.reach - 1]
            last = np.where(pool.limit > alone, pool.limit, last)
            scale = float((self.top - last).sum() + self._cost[self._cost < np.inf].sum()) or 1.0
        self.scale = scale
        # A link that loses more than a whole solution does is as bad as none. Capping such losses
        # keeps an outlier's magnitudes from wiping out the digits of the running sums.
        np.maximum(
            alone, self.top - 2 * scale - 1e-9 * np.abs(self.top) - 1e-300, out=self.served.floor
        )
        moves.locate(pool, self.served, self.is_exemplar)
        self._tally = np.zeros(1, moves.TALLY)
        self._tally["tolerance"] = max(1e-12 * scale, 1e-290)
        self._search: moves.Search | None = None

    @property
    def regret(self) -> float:
        return float((self.top - self.served.best).sum() + self._cost[self.is_exemplar].sum())

    @property
    def feasible(self) -> bool:
        """Whether every point has an exemplar or may stand alone, and the count is right."""
        if count := self.problem.n_clusters:
            return how_many(self.is_exemplar) == count and not self.unserved().any()
        return not (self.unserved() & (self.served.floor > self.problem.preference)).any()

    @property
    def work(self) -> int:
        return int(self._tally["work"][0])

    def shallow_rows(self) -> Indices:
        """The rows whose second-best exemplar may lie beyond what is stored."""
        served = self.served
        return np.flatnonzero((served.second == served.reach) & (self.pool.limit > served.floor))

    def unserved(self) -> Flags:
        return self.served.first == self.served.reach  # type: ignore[no-any-return]

    def owners(self) -> Indices:
        """Each served point's exemplar."""
        offset = np.minimum(self.served.first, self.served.reach - 1)
        return self.pool.column[self.pool.start + offset].astype(np.intp)

    def marginal_value(self) -> float:
        """At a local optimum, a cost per exemplar at which neither one more nor one fewer pays."""
        if not self.problem.n_clusters:
            return 0.0
        sites = self._prepare().sites
        more = (sites.gain - sites.cost)[~self.is_exemplar].max(initial=0.0)
        fewer = sites.loss[self.is_exemplar].min()
        return price_between(more, fewer)

    def _prepare(self) -> moves.Search:
        if self._search is None:
            size, pairs = self.problem.size, int(self.served.reach.sum())
            memory.require(8 * pairs, "Polishing", "Use method='approximate' or polish=False.")
            ends, entries = np.zeros(size + 2, np.intp), np.empty(pairs, np.intp)
            moves.index_columns(self.pool, self.served.reach, ends, entries)
            self._tally["wanted"] = self.problem.n_clusters or 0
            self._search = self._new_search(ends, entries)
        return self._search

    def _new_search(self, ends: Indices, entries: Indices) -> moves.Search:
        size, self._counted = self.problem.size, False
        (gain, loss, extra), (locked, queued) = np.zeros((3, size)), np.zeros((2, size), bool)
        sites = moves.Sites(
            self._cost, self.is_exemplar, locked, gain, loss, extra, queued, ends, entries
        )
        queue, touched, log = np.empty((3, 4 * size + 256), np.uint32)
        self._tally["opened"] = how_many(self.is_exemplar)
        candidates = np.flatnonzero(self._cost < np.inf)
        return moves.Search(
            self.pool, self.served, sites, candidates, queue, touched, log, self._tally
        )

    def emptied(self) -> LocalSearch:
        """A second search with no exemplars yet, which shares this one's index of the columns."""
        search, other, size = self._prepare(), copy(self), self.problem.size
        floor, reach = self.served.floor, self.served.reach
        other.is_exemplar, other._tally = np.zeros(size, bool), self._tally.copy()
        other.served = moves.Served(
            floor, reach, reach.copy(), reach.copy(), floor.copy(), floor.copy()
        )
        other._search = other._new_search(search.sites.ends, search.sites.entries)
        return other

    def _count_gains(self) -> None:
        if not self._counted:
            moves.count_gains(self.pool, self.served, self._prepare().sites.gain)
            self._counted = True

    def _work(self, offers: Indices, price: float) -> None:
        search = self._prepare()
        self._count_gains()
        while not moves.work(search, offers, price, False, self.work + _CALL_WORK):
            offers = _NOBODY
            threads.checkpoint()

    def seed(self, offers: Indices, price: float) -> None:
        """Open, in order, each column that gains more than `price`, and descend from there."""
        self._work(
            np.append(
                offers, offers[:0] if self.problem.n_clusters else self._prepare().candidates
            ),
            price,
        )

    def descend(self, n_clusters: int | None = None, *, everywhere: bool = True) -> bool:
        """Examine every cluster, or only those that a new count disturbs, and follow up on what
        changes. Returns whether anything did."""
        search, tally = self._prepare(), self._tally[0]
        if everywhere:
            exemplars = np.flatnonzero(self.is_exemplar)
            search.queue[: len(exemplars)], search.sites.queued[exemplars] = exemplars, True
            tally["queued"] = len(exemplars)
        tally["wanted"], tally["logged"] = n_clusters or tally["wanted"], 0
        self._work(_NOBODY if tally["wanted"] else search.candidates, 0.0)
        return bool(tally["logged"])

    def kick(self, work: float, seed: int) -> None:
        """From a local optimum, try random disturbances for this much work."""
        search, deadline = self._prepare(), self.work + int(work)
        self._tally["random"] = seed
        while self.work < deadline:
            threads.checkpoint()
            moves.work(search, _NOBODY, 0.0, True, min(deadline, self.work + _CALL_WORK))

    def exemplars(self) -> Flags:
        """The current exemplars, with the points that stand alone if the count is free."""
        if self.problem.n_clusters:
            return self.is_exemplar
        return self.is_exemplar | (self.unserved() & (self._cost < np.inf))


def polish(rows: Rows, search: LocalSearch, *, roughly: bool = False) -> LocalSearch:
    """Descend to a set that no add, drop or swap improves, deepening rows as that needs.

    `roughly` is content with one pass, and with a few rows that are too shallow.
    """
    while True:
        # Many shallow rows mean too few exemplars, which adding some cures more cheaply.
        if not 0 < len(shallow := search.shallow_rows()) < rows.problem.size / 4:
            while search.descend() and search.regret > search.scale / 16 and not roughly:
                pass
            shallow = search.shallow_rows()
            # After a great fall in regret, the tolerance and the running sums are too coarse.
            deep = (
                len(shallow) <= roughly * rows.problem.size / 50
                and not search.unserved()[shallow].any()
            )
            if deep and not 0 < search.regret <= search.scale / 16:
                return search
        is_exemplar = search.exemplars()
        del search
        if len(shallow):
            rows.deepen(shallow)
        search = LocalSearch(rows.problem, rows.pool, is_exemplar)
