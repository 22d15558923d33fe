"""Message passing: the state that `sweep` works on, and the rows it asks to grow."""

from itertools import pairwise

import numpy as np

from affinitas.runtime import memory, threads
from affinitas.runtime.arrays import Array, Flags, Floats, aligned
from affinitas.runtime.simd import LANES
from affinitas.solve.messages import sweep
from affinitas.solve.rows import Rows

#: Pairs visited in one call of the kernel, so that Ctrl-C is answered promptly.
_CALL_PAIRS, _CALL_ITERATIONS = 100_000_000, 64
#: How many blocks of rows from what size on. Each has its own sums for all columns to add up.
_BLOCKS = {16: 16384, 8: 2048, 4: 256, 1: 0}
#: A thread stops waiting for the others after this many turns, and this many for each pair in a
#: block, which is several times what the block takes.
_WAITS, _WAITS_PER_PAIR = 200_000, 8
#: Stored deficits are rescaled before their unit underflows.
_LEAST_DECAY = 2.0**-64
#: How many times deeper a starved row grows. An exemplar's row starves soonest.
_GROWTH, _EXEMPLAR_GROWTH = 2.0, 4.0


class Messages:
    """All responsibilities and availabilities, starting from zero, on rows that are filled."""

    def __init__(self, rows: Rows, preference: Floats, budget: int | None = None):
        """Once `budget` pairs are stored, rows that starve are treated as complete instead."""
        self.rows, self._budget, size = rows, budget, rows.problem.size
        self.is_cut_short = np.zeros(size, bool)
        pool = rows.pool
        # A point with a single finite choice would send it an infinite responsibility.
        links = (pool.similarity[pool.start + 1] > -np.inf).astype(int)
        links += pool.similarity[pool.start + 2] > -np.inf
        single = links + (preference > -np.inf) == 1
        self._only = np.where(single, pool.column[pool.start + links].astype(np.intp), -1)
        forced = rows.problem.fixed.copy()
        forced[self._only[single]] = True
        r, a, total, idle, level = np.zeros((5, size))
        self.points = sweep.PointState(
            preference=preference,
            own_responsibility=r,
            own_availability=a,
            total=total,
            idle=idle,
            level=level,
            positive=np.zeros(size, np.intp),
            rival=np.zeros(size, np.intp),
            searched=np.zeros(size, np.intp),
            ceiling=np.full(size, -np.inf),
            runner=np.zeros(size),
            is_exemplar=np.zeros(size, bool),
            forced=forced,
            settled=forced | single,
            starved=np.zeros(size, bool),
        )
        self._settled_net = float(
            preference[forced].sum() + pool.similarity[pool.start[single & ~forced] + 1].sum()
        )
        blocks = next(count for count, least in _BLOCKS.items() if size >= least)
        self._shared = sweep.Blocks(
            edges=np.arange(blocks + 1) * size // blocks,
            support=np.zeros((blocks, size)),
            sums=np.zeros((blocks, 8)),
            counters=np.zeros(sweep.CLAIMS + 8 * blocks, np.intp),
            clock=np.zeros(1, sweep.CLOCK),
            history=np.zeros(0, sweep.RECORD),
        )
        self._clock = self._shared.clock[0]
        self._clock["decay"] = 1.0
        self._awake = sweep.Awake(
            np.zeros(size, np.intp), np.empty(0, np.uint32), *np.empty((3, 0))
        )
        self._widen(2 * LANES)

    @property
    def iteration(self) -> int:
        return int(self._clock["iteration"])

    @property
    def is_exemplar(self) -> Flags:
        return self.points.is_exemplar

    @property
    def belief(self) -> Floats:
        """`a(k, k) + r(k, k)`, which is positive for exemplars."""
        return self.points.own_availability + self.points.own_responsibility

    @property
    def history(self) -> Array:
        history = self._shared.history[: self.iteration].copy()
        history["net_similarity"] += self._settled_net
        return history

    def has_stood(self, window: int) -> bool:
        """scikit-learn's rule: a non-empty exemplar set unchanged for `window` iterations."""
        stood = self._clock["still"] >= window and self.iteration > window
        return bool(stood and self.is_exemplar.any())

    def advance(self, iterations: int, damping: float, window: int | None = None) -> None:
        """Iterate, stopping early if a non-empty exemplar set has stood for `window`."""
        clock, last = self._clock, self.iteration + iterations
        clock["damping"], clock["window"] = damping, window or 1 << 62
        if last > len(self._shared.history):
            self._shared = self._shared._replace(history=np.resize(self._shared.history, 2 * last))
        while self.iteration < last and not (window and self.has_stood(window)):
            if clock["decay"] < _LEAST_DECAY and not clock["starved"]:
                self.rows.scale_deficits(clock["decay"])
                clock["decay"] = 1.0
            stored = self.rows.stored
            clock["last"] = min(
                last, self.iteration + min(_CALL_ITERATIONS, 1 + _CALL_PAIRS // stored)
            )
            self._call(stored)
            if clock["starved"]:
                self._feed()

    def _call(self, stored: int) -> None:
        shared, blocks = self._shared, len(self._shared.support)
        shared.counters[:] = 0
        patience, workers = (
            _WAITS + _WAITS_PER_PAIR * stored // blocks,
            min(blocks, threads.count()),
        )
        homes = list(pairwise(worker * blocks // workers for worker in range(workers + 1)))
        pool = self.rows.pool
        if self.is_cut_short.any():
            pool = pool._replace(limit=np.where(self.is_cut_short, -np.inf, pool.limit))
        state = pool, self._awake, self.points, shared
        threads.run(lambda home: sweep.iterate(*state, home, patience), homes)

    def _widen(self, room: int) -> None:
        count = self._awake.size
        arrays: tuple[Array, ...] = self._awake[1:]
        memory.require(28 * room * len(count), "Keeping the awake pairs", "Raise the damping.")
        wider = [aligned(room * len(count), array.dtype.type) for array in arrays]
        for new, old in zip(wider, arrays, strict=True):
            new[: len(old)] = old
        self._awake = sweep.Awake(count, *wider)

    def _feed(self) -> None:
        """Make room for the rows that starved."""
        starved, count = np.flatnonzero(self.points.starved), self._awake.size
        room = len(self._awake.column) // len(count)
        if count[starved].max() == room:
            self._widen(2 * room)
        elif self._budget and self.rows.stored + self.rows.pool.size[starved].sum() > self._budget:
            self.is_cut_short[starved] = True
        else:
            self.rows.deepen(
                starved, np.where(self.is_exemplar[starved], _EXEMPLAR_GROWTH, _GROWTH)
            )

    def matrices(self) -> tuple[Floats, Floats]:
        """The dense responsibilities and availabilities, dormant pairs included."""
        pool, points, clock, problem = self.rows.pool, self.points, self._clock, self.rows.problem
        awake = self._awake
        barred = points.preference == -np.inf
        similarity = np.where(barred, -np.inf, problem.source.dense())
        responsibility = clock["gain"] * similarity - points.level[:, None]
        owed = np.maximum(responsibility - np.maximum(points.total, 0), 0)
        kept, size = clock["pending"], problem.size
        availability = points.idle - owed * (1 - kept)
        for i, start in enumerate(pool.start):
            pairs = slice(start + 1, start + pool.size[i])
            np.subtract.at(
                availability[i], pool.column[pairs], pool.deficit[pairs] * clock["decay"]
            )
            vector, lane = np.divmod(np.arange(awake.size[i]), LANES)
            slots = (vector * size + i) * LANES + lane
            columns = awake.column[slots]
            fresh = np.minimum(
                points.total[columns] - np.maximum(awake.responsibility[slots], 0), 0
            )
            responsibility[i, columns] = awake.responsibility[slots]
            availability[i, columns] = awake.availability[slots] * kept + fresh * (1 - kept)
        availability[:, barred] = -np.inf
        np.fill_diagonal(responsibility, points.own_responsibility)
        np.fill_diagonal(availability, points.own_availability)
        settled = np.flatnonzero(points.settled)
        responsibility[settled] = -np.inf
        choice = np.where(points.forced[settled], settled, self._only[settled])
        responsibility[settled, choice] = np.inf
        return responsibility, availability
