"""A set of exemplars under search, and the descent to one that no move improves."""

from copy import copy

import numpy as np

from affinitas.problem.problem import Problem
from affinitas.runtime import memory, threads
from affinitas.runtime.arrays import Flags, Floats, Indices, aligned, frozen, how_many
from affinitas.runtime.simd import LANES
from affinitas.solve.local import moves, on_rows, on_table
from affinitas.solve.local.state import TALLY, Ledger, Search, Served, Sites, Table
from affinitas.solve.rows import NO_ROWS, Rows

#: Work done in one call of the kernel, so that Ctrl-C is answered promptly.
_CALL_WORK = 100_000_000
#: Gains below this share of the regret are rounding. After the regret has fallen to a `_FALL`th,
#: that tolerance and the running sums are too coarse, and the search is set up anew.
_ROUNDING, _FALL = 1e-12, 16
#: With more than this share of rows too shallow, adding exemplars cures them more cheaply than
#: deepening does. A rough descent is content with the second share.
_MANY_SHALLOW, _FEW_SHALLOW = 1 / 4, 1 / 50
_NOBODY = np.empty(0, np.intp)
_NO_TABLE = Table(frozen(np.empty((0, 0))), np.empty(0), False)


def _padded(values: Floats, beyond: float) -> Floats:
    """A copy from which whole vectors can be loaded up to its very end."""
    room = aligned(len(values) + LANES)
    room[: len(values)], room[len(values) :] = values, beyond
    return room[: len(values)]


class LocalSearch:
    """Exemplars on pairs that stay as they are. `regret` is the ceiling less the net similarity."""

    def __init__(self, problem: Problem, pairs: Rows | Floats, is_exemplar: Flags):
        """`pairs` are sorted rows, or the table of all similarities."""
        self.problem, self.pairs, size = problem, pairs, problem.size
        self.is_exemplar = is_exemplar | problem.fixed
        if isinstance(pairs, Rows):
            self.pool, self._table, top = pairs.pool, _NO_TABLE, pairs.top()
        else:
            source = problem.source
            self.pool, self._table = NO_ROWS, Table(pairs, problem.weight, source.symmetric)
            best = source.diagonal() if source.peaks_at_self else pairs.max(axis=1)
            top = np.maximum(problem.preference, problem.weight * best)
        self._cost = _padded(top - problem.preference, np.inf)
        # With a free count, a point can always stand alone.
        alone = np.full(size, -np.inf) if problem.n_clusters else problem.preference
        places, values = np.empty((3, size), np.intp), np.empty((2, size))
        self.served = Served(top, alone.copy(), *places, *values)
        self._locate()
        self.scale = self.regret
        if self.scale == np.inf or how_many(self.is_exemplar) > (problem.n_clusters or size):
            self.scale = self._worst_regret(alone)
        # A link that loses more than a whole solution does is as bad as none. Capping such losses
        # keeps an outlier's magnitudes from wiping out the digits of the running sums.
        hopeless = top - 2 * self.scale - 1e-9 * np.abs(top) - 1e-300
        np.maximum(alone, hopeless, out=self.served.floor)
        self._locate()
        self._tally = np.zeros(1, TALLY)
        self._tally["tolerance"] = max(_ROUNDING * self.scale, 1e-290)
        self._search: Search | None = None

    @property
    def is_on_table(self) -> bool:
        return self._table is not _NO_TABLE

    def _locate(self) -> None:
        if self.is_on_table:
            opened = np.flatnonzero(self.is_exemplar).astype(np.uint32)
            on_table.locate(self._table, self.served, opened)
        else:
            on_rows.locate(self.pool, self.served, self.is_exemplar)

    def _worst_regret(self, alone: Floats) -> float:
        """Where no solution is at hand: that of one exemplar, or the worst that the rows allow."""
        if self.is_on_table:
            last = self.problem.weight * self._table.similarity[:, np.argmin(self._cost)]
        else:
            last = self.pool.similarity[self.pool.start + self.served.reach - 1]
            last = np.where(self.pool.limit > alone, self.pool.limit, last)
        return float((self.served.top - last).sum() + self._cost[self._cost < np.inf].sum()) or 1.0

    @property
    def regret(self) -> float:
        served = self.served
        return float((served.top - served.best).sum() + self._cost[self.is_exemplar].sum())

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
        if self.is_on_table:
            return _NOBODY
        served = self.served
        return np.flatnonzero((served.second == served.reach) & (self.pool.limit > served.floor))

    def unserved(self) -> Flags:
        return self.served.first == self.served.reach  # type: ignore[no-any-return]

    def marginal_value(self) -> float:
        """At a local optimum, a cost per exemplar at which neither one more nor one fewer pays."""
        if not self.problem.n_clusters:
            return 0.0
        sites = self._prepare().sites
        more = (sites.gain - sites.cost)[~self.is_exemplar].max(initial=0.0)
        fewer = sites.loss[self.is_exemplar & ~self.problem.fixed].min(initial=np.inf)
        if more > 0:
            return float(min((more + fewer) / 2, 2 * more))
        return float(fewer / 2) if fewer < np.inf else 0.0

    def _prepare(self) -> Search:
        if self._search is None:
            pairs = 0 if self.is_on_table else int(self.served.reach.sum())
            memory.require(8 * pairs, "Polishing", "Use method='approximate' or polish=False.")
            ends, entries = np.zeros(self.problem.size + 2, np.intp), np.empty(pairs, np.intp)
            if pairs:
                on_rows.index_columns(self.pool, self.served.reach, ends, entries)
            self._tally["wanted"] = self.problem.n_clusters or 0
            self._search = self._new_search(ends, entries)
        return self._search

    def _new_search(self, ends: Indices, entries: Indices) -> Search:
        size, self._counted = self.problem.size, False
        gain, (loss, extra) = _padded(np.zeros(size), 0.0), np.zeros((2, size))
        locked, queued = self.problem.fixed.copy(), np.zeros(size, bool)
        sites = Sites(
            self._cost, self.is_exemplar, locked, gain, loss, extra, queued, ends, entries
        )
        scratch = np.empty((3, 4 * size + 256), np.uint32)
        self._tally["opened"] = how_many(self.is_exemplar)
        candidates = np.flatnonzero(self._cost < np.inf)
        return Search(
            self.pool,
            self._table,
            self._new_ledger(),
            self.served,
            sites,
            candidates,
            *scratch,
            self._tally,
        )  # type: ignore[call-arg]

    def _new_ledger(self) -> Ledger:
        """Nothing is counted yet. The rows of `extras` take memory only once they are used."""
        size = len(self._table.weight)
        extras = aligned(size * (width := size + -size % LANES)).reshape(size, width)
        line, first = np.full(size, -1), np.full(size, size)
        return Ledger(
            extras, line, np.arange(size, -1, -1), first, *np.tile(self.served.top[:size], (2, 1))
        )

    def emptied(self) -> LocalSearch:
        """A second search with no exemplars yet, which shares this one's index of the columns."""
        sites, other = self._prepare().sites, copy(self)
        other.is_exemplar, other._tally = np.zeros(self.problem.size, bool), self._tally.copy()
        top, floor, reach, *_ = self.served
        other.served = Served(
            top, floor, reach, reach.copy(), reach.copy(), floor.copy(), floor.copy()
        )
        other._search = other._new_search(sites.ends, sites.entries)
        return other

    def _work(self, offers: Indices, price: float) -> None:
        search = self._prepare()
        if not (self._counted or self.is_on_table):
            on_rows.count_gains(self.pool, self.served, search.sites.gain)
            self._counted = True
        while not moves.work(search, offers, price, False, self.work + _CALL_WORK):
            offers = _NOBODY
            threads.checkpoint()

    def seed(self, offers: Indices, price: float) -> None:
        """Open, in order, each column that gains more than `price`, and descend from there."""
        others = _NOBODY if self.problem.n_clusters else self._prepare().candidates
        self._work(np.concatenate([np.flatnonzero(self.problem.fixed), offers, others]), price)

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
        if not self.regret:  # nothing is better, and floors set for no regret would hide any loss
            return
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


def polish(search: LocalSearch, *, roughly: bool = False) -> LocalSearch:
    """Descend to a set that no add, drop or swap improves, deepening rows as that needs.

    `roughly` is content with one pass, and with a few rows that are too shallow.
    """
    problem, pairs = search.problem, search.pairs
    while True:
        if not 0 < len(shallow := search.shallow_rows()) < _MANY_SHALLOW * problem.size:
            while search.descend() and search.regret > search.scale / _FALL and not roughly:
                pass
            shallow = search.shallow_rows()
            deep = len(shallow) <= roughly * _FEW_SHALLOW * problem.size
            served = not search.unserved()[shallow].any()
            if deep and served and not 0 < search.regret <= search.scale / _FALL:
                return search
        is_exemplar = search.exemplars()
        del search
        if isinstance(pairs, Rows) and len(shallow):
            pairs.deepen(shallow)
        search = LocalSearch(problem, pairs, is_exemplar)
