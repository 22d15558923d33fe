"""Kernels that add, drop and swap exemplars, with Resende and Werneck's bookkeeping.

They see facility location in its plain form. A row's own slot holds its highest value, so an
exemplar always serves itself, and pays `cost` for that. A point with no exemplar in its row gets
its `floor`, which is never more than it could really have: every gain found here is real.
"""

from typing import Any, NamedTuple

import numpy as np

from affinitas.runtime.arrays import Array, Columns, Flags, Floats, Indices
from affinitas.runtime.jit import helper, inline, kernel
from affinitas.solve.rows import Pool

TALLY = np.dtype(
    [
        ("gained", np.float64),  # since the search was set up
        ("tolerance", np.float64),  # smaller gains are rounding
        ("wanted", np.int64),  # the number of exemplars, or 0 if it is free
        ("opened", np.int64),
        ("queued", np.int64),
        ("logged", np.int64),
        ("work", np.int64),  # pairs visited: a clock that reads the same on every machine
        ("random", np.uint64),
    ]
)

#: How many candidates a hurried drop chooses from.
_WINDOW = 4096


class Served(NamedTuple):
    """For each row, the offsets of its two best exemplars (`reach` for none) and their values."""

    floor: Floats
    reach: Indices  # how many slots beat the floor
    first: Indices
    second: Indices
    best: Floats
    backup: Floats


class Sites(NamedTuple):
    """For each column: its state, and the rows it is in."""

    cost: Floats
    is_open: Flags
    locked: Flags  # may not change for now
    gain: Floats  # what the rows would gain if it opened
    loss: Floats  # what they would lose if it closed; up to date unless it is queued
    extra: Floats  # scratch, zero between uses
    queued: Flags
    ends: Indices
    entries: Array  # row << 32 | offset


class Search(NamedTuple):
    pool: Pool
    served: Served
    sites: Sites
    candidates: Indices  # the columns that are in any row
    queue: Columns  # exemplars whose clusters changed since they were last examined
    touched: Columns
    log: Columns  # the columns flipped by the current kick
    tally: Array


@inline
def _signed(column: Any) -> Any:
    """One integer type for columns, so that each helper is compiled once."""
    return np.intp(column)


@inline
def _next_open(pool: Pool, is_open: Flags, i: int, offset: int, reach: int) -> int:
    for j, k in enumerate(pool.column[pool.start[i] + offset : pool.start[i] + reach]):
        if is_open[k]:
            return offset + j
    return reach


@inline
def _value(pool: Pool, served: Served, i: int, offset: int) -> float:
    return float(
        pool.similarity[pool.start[i] + offset] if offset < served.reach[i] else served.floor[i]
    )


@kernel
def locate(pool: Pool, served: Served, is_open: Flags) -> None:
    """Fill in `served` from its floors."""
    for i in range(len(is_open)):
        similarity = pool.similarity[pool.start[i] : pool.start[i] + pool.size[i]]
        reach, beyond = 1, len(similarity)
        while reach < beyond:
            middle = (reach + beyond) // 2
            reach, beyond = (
                (middle + 1, beyond) if similarity[middle] > served.floor[i] else (reach, middle)
            )
        served.reach[i] = reach
        served.first[i] = first = _next_open(pool, is_open, i, 0, reach)
        served.second[i] = second = _next_open(pool, is_open, i, first + 1, reach)
        served.best[i] = _value(pool, served, i, first)
        served.backup[i] = _value(pool, served, i, second)


@kernel
def index_columns(pool: Pool, reach: Indices, ends: Indices, entries: Indices) -> None:
    """Fill in a `Sites`' zeroed `ends`, and its `entries`."""
    for i in range(len(reach)):
        for k in pool.column[pool.start[i] : pool.start[i] + reach[i]]:
            ends[k + np.uint32(2)] += 1
    for k in range(2, len(ends)):
        ends[k] += ends[k - 1]
    for i in range(len(reach)):
        column = pool.column[pool.start[i] :]
        for j in range(reach[i]):
            after = column[j] + np.uint32(1)
            entries[np.uintp(ends[after])] = i << 32 | j
            ends[after] += 1


@kernel
def count_gains(pool: Pool, served: Served, gain: Floats) -> None:
    for i in range(len(gain)):
        column, similarity = pool.column[pool.start[i] :], pool.similarity[pool.start[i] :]
        for j in range(served.first[i]):
            gain[column[j]] += similarity[j] - served.best[i]


@inline
def _enqueue(search: Search, k: int) -> None:
    if not search.sites.queued[k]:
        tally = search.tally[0]
        search.sites.queued[k], search.queue[tally.queued] = True, k
        tally.queued += 1


@helper
def _flip(search: Search, k: int) -> None:
    """Open or close one column, and queue the clusters that this affects."""
    pool, served, sites, tally = search.pool, search.served, search.sites, search.tally[0]
    sites.is_open[k] = opening = not sites.is_open[k]
    gained, work = -sites.cost[k] if opening else sites.cost[k], 50
    for entry in sites.entries[sites.ends[k] : sites.ends[k + 1]]:
        i, offset = (entry >> 32) & 0xFFFFFFFF, entry & 0xFFFFFFFF
        was_first, first, second, reach = (
            served.first[i],
            served.first[i],
            served.second[i],
            served.reach[i],
        )
        work += 1
        if offset > second:
            continue
        if opening:
            first, second = min(first, offset), max(first, offset)
        else:
            first = second if offset == first else first
            second = _next_open(pool, sites.is_open, i, second + 1, reach)
        column, similarity = pool.column[pool.start[i] :], pool.similarity[pool.start[i] :]
        if first != was_first:
            was, best = served.best[i], _value(pool, served, i, first)
            for j in range(max(first, was_first)):
                sites.gain[column[j]] += min(similarity[j], was) - min(similarity[j], best)
            served.best[i] = best
            gained += best - was
            if opening and was_first < reach:
                _enqueue(search, _signed(column[was_first]))
        if first < reach:
            _enqueue(search, _signed(column[first]))
        served.first[i], served.second[i] = first, second
        served.backup[i] = _value(pool, served, i, second)
        work += 16 + second
    tally.gained += gained
    tally.opened += 1 if opening else -1
    tally.work += work
    if tally.logged < len(search.log):
        search.log[tally.logged] = k
    tally.logged += 1


@helper
def _move(search: Search, enters: int, leaves: int, promised: bool) -> None:
    """Open one column and close another; -1 is none."""
    tally = search.tally[0]
    before = tally.gained
    if enters >= 0:
        _flip(search, enters)
    if leaves >= 0:
        _flip(search, leaves)
    # A promised gain that fails to come was rounding in the sums. Asking for more ends any cycle.
    if promised and tally.gained - before <= tally.tolerance / 2:
        tally.tolerance *= 2


@helper
def _examine(search: Search, exemplar: int) -> None:
    """Make the best move, if any helps, that closes this exemplar or opens a column near it."""
    pool, served, sites, tally = search.pool, search.served, search.sites, search.tally[0]
    extra, touched = sites.extra, search.touched
    loss, count, work = -sites.cost[exemplar], 0, 50
    for entry in sites.entries[sites.ends[exemplar] : sites.ends[exemplar + 1]]:
        i = (entry >> 32) & 0xFFFFFFFF
        work += 1
        if served.first[i] == entry & 0xFFFFFFFF:
            best, backup = served.best[i], served.backup[i]
            column, similarity = pool.column[pool.start[i] :], pool.similarity[pool.start[i] :]
            loss += best - backup
            for j in range(served.second[i]):
                k = column[j]
                touched[np.uintp(count)] = k
                count += extra[k] == 0
                extra[k] = extra[k] + (min(similarity[j], best) - backup) + 1e-300
            work += 16 + served.second[i]
    sites.loss[exemplar] = loss
    if sites.locked[exemplar]:
        loss = np.inf

    free = tally.wanted == 0
    # A move must beat the one before it by more than rounding, so that order alone breaks ties.
    profit, enters, leaves = 0.0, -1, False
    if free and -loss > tally.tolerance:
        profit, leaves = -loss, True
    for k in touched[:count]:
        gain, spared = sites.gain[k] - sites.cost[k], extra[k] - loss
        extra[k] = 0.0
        swap = spared > tally.tolerance or not free
        gain += spared if swap else 0.0
        if gain > profit + tally.tolerance and not (sites.is_open[k] or sites.locked[k]):
            profit, enters, leaves = gain, _signed(k), swap
    tally.work += work + 2 * count
    if enters >= 0 or leaves:
        _move(search, enters, exemplar if leaves else -1, True)


@helper
def _rebalance(search: Search) -> bool:
    """For a fixed count: approach it, or trade the best column for the least useful exemplar."""
    sites, tally = search.sites, search.tally[0]
    gain, loss, enters, leaves = -np.inf, np.inf, -1, -1
    candidates = search.candidates
    # Thousands of drops cannot each look at every exemplar. Later trades mend a poor choice.
    hurried = len(candidates) > 8 * _WINDOW and tally.opened > max(
        tally.wanted + 8, len(candidates) // 64
    )
    if hurried:
        first = _draw(search, len(candidates) - _WINDOW + 1)
        candidates = candidates[first : first + _WINDOW]
    for signed in candidates:
        # Whether a column is open is a coin toss, so no branch depends on that alone.
        k = signed & 0xFFFFFFFF
        cheaper = sites.loss[k] < loss - tally.tolerance
        richer = sites.gain[k] - sites.cost[k] > gain + tally.tolerance
        if ((cheaper & sites.is_open[k]) | (richer & ~sites.is_open[k])) and not sites.locked[k]:
            if sites.is_open[k]:
                loss, leaves = sites.loss[k], k
            else:
                gain, enters = sites.gain[k] - sites.cost[k], k
    tally.work += len(candidates)
    trade = tally.opened == tally.wanted and gain - loss > tally.tolerance
    add, drop = trade or tally.opened < tally.wanted, trade or tally.opened > tally.wanted
    enters, leaves = enters if add else -1, leaves if drop else -1
    _move(search, enters, leaves, trade)
    return bool(enters >= 0 or leaves >= 0 or hurried)


@helper
def _descend(search: Search, deadline: int) -> bool:
    """Examine queued clusters until none is left; False if the deadline came first."""
    sites, tally = search.sites, search.tally[0]
    while tally.work < deadline:
        if tally.queued:
            # Taking a random one spreads the work, where a stack would polish one spot too early.
            place = _draw(search, tally.queued)
            exemplar = _signed(search.queue[place])
            tally.queued -= 1
            search.queue[place], sites.queued[exemplar] = search.queue[tally.queued], False
            if sites.is_open[exemplar]:
                _examine(search, exemplar)
        elif tally.wanted == 0 or not _rebalance(search):
            return True
    return False


@inline
def _draw(search: Search, below: int) -> int:
    tally = search.tally[0]
    tally.random = tally.random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.intp(tally.random >> np.uint64(32)) * below >> 32)


@helper
def _kick(search: Search, deadline: int) -> None:
    """Force a few changes in one region, let it settle, and undo everything if that lost."""
    pool, served, sites, tally = search.pool, search.served, search.sites, search.tally[0]
    before, tally.logged = tally.gained, 0
    size = len(served.first)
    i = _draw(search, size)
    for _ in range(1 + _draw(search, 2)):
        column = pool.column[pool.start[i] :]
        enters = _signed(column[_draw(search, min(served.second[i] + 1, served.reach[i]))])
        kind = _draw(
            search, 3
        )  # add, drop or swap; with a fixed count the rest is made up elsewhere
        if kind != 0 and served.first[i] < served.reach[i]:
            leaves = _signed(column[served.first[i]])
            if not sites.locked[leaves]:
                sites.locked[leaves] = True
                _flip(search, leaves)
        if (
            kind != 1
            and sites.cost[enters] < np.inf
            and not (sites.is_open[enters] or sites.locked[enters])
        ):
            sites.locked[enters] = True
            _flip(search, enters)
        rows = sites.entries[sites.ends[enters] : sites.ends[enters + 1]]
        i = rows[_draw(search, len(rows))] >> 32
    forced = search.log[: tally.logged]
    _descend(search, deadline)
    for k in forced:
        sites.locked[k] = False
        if sites.is_open[k]:
            _enqueue(search, _signed(k))
    before -= tally.tolerance / 16  # sideways steps are welcome
    if tally.gained >= before:
        _descend(search, deadline)
    tally.work += 100
    lost = tally.gained < before or (tally.wanted > 0 and tally.opened != tally.wanted)
    if lost and tally.logged <= len(search.log):
        for step in range(tally.logged - 1, -1, -1):
            _flip(search, _signed(search.log[step]))
    # Only a fixed count needs the losses of the restored clusters.
    while tally.queued:
        tally.queued -= 1
        exemplar = _signed(search.queue[tally.queued])
        sites.queued[exemplar] = False
        if tally.wanted:
            sites.loss[exemplar] = -sites.cost[exemplar]
            for entry in sites.entries[sites.ends[exemplar] : sites.ends[exemplar + 1]]:
                i = entry >> 32
                if served.first[i] == entry & 0xFFFFFFFF:
                    sites.loss[exemplar] += served.best[i] - served.backup[i]
            tally.work += sites.ends[exemplar + 1] - sites.ends[exemplar]


@kernel
def work(search: Search, offers: Indices, price: float, kicks: bool, deadline: int) -> bool:
    """Open each of `offers` that gains more than `price`, descend, and then kick if asked to.

    Returns whether the descent ended before the work counter reached `deadline`.
    """
    sites, tally = search.sites, search.tally[0]
    for k in offers:
        if not sites.is_open[k] and sites.gain[k] - sites.cost[k] > price + tally.tolerance:
            _flip(search, k)
    if not _descend(search, deadline):
        return False
    while kicks and tally.work < deadline:
        _kick(search, tally.work + 100_000_000)
    return True
