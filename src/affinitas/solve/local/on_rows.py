"""The search's sums on sorted rows, where only a prefix of each row can matter."""

import numpy as np

from affinitas.runtime.arrays import Flags, Floats, Indices
from affinitas.runtime.jit import inline, kernel
from affinitas.solve.local.state import ROW_WORK, Search, Served, draw, enqueue, signed
from affinitas.solve.rows import Pool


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
def serve(search: Search, k: int, gained: float) -> float:
    """Follow up on a column that has opened or closed, and add what the points gain by it."""
    pool, served, sites, work = search.pool, search.served, search.sites, 0
    opening = sites.is_open[k]
    for entry in sites.entries[sites.ends[k] : sites.ends[k + 1]]:
        i, offset = (entry >> 32) & 0xFFFFFFFF, entry & 0xFFFFFFFF
        first, second, reach = served.first[i], served.second[i], served.reach[i]
        was_first, work = first, work + 1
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
                enqueue(search, signed(column[was_first]))
        if first < reach:
            enqueue(search, signed(column[first]))
        served.first[i], served.second[i] = first, second
        served.backup[i] = _value(pool, served, i, second)
        work += ROW_WORK + second
    search.tally[0].work += work
    return gained


@inline
def tally_cluster(search: Search, exemplar: int) -> int:
    """Set an exemplar's `loss`, and the columns' `extra`. Returns how many were `touched`."""
    pool, served, sites = search.pool, search.served, search.sites
    extra, touched = sites.extra, search.touched
    loss, count, work = -sites.cost[exemplar], 0, 0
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
            work += ROW_WORK + served.second[i]
    sites.loss[exemplar] = loss
    search.tally[0].work += work + 2 * count
    return count


@inline
def count_loss(search: Search, exemplar: int) -> None:
    served, sites = search.served, search.sites
    sites.loss[exemplar] = -sites.cost[exemplar]
    for entry in sites.entries[sites.ends[exemplar] : sites.ends[exemplar + 1]]:
        if served.first[entry >> 32] == entry & 0xFFFFFFFF:
            sites.loss[exemplar] += served.best[entry >> 32] - served.backup[entry >> 32]
    search.tally[0].work += sites.ends[exemplar + 1] - sites.ends[exemplar]


@inline
def draw_move(search: Search, i: int) -> tuple[int, int]:
    """A random column that suits a point as well as its second exemplar, and its first, or -1."""
    served, column = search.served, search.pool.column[search.pool.start[i] :]
    enters = signed(column[draw(search, min(served.second[i] + 1, served.reach[i]))])
    return enters, signed(column[served.first[i]]) if served.first[i] < served.reach[i] else -1


@inline
def draw_point_near(search: Search, k: int) -> int:
    rows = search.sites.entries[search.sites.ends[k] : search.sites.ends[k + 1]]
    return int(rows[draw(search, len(rows))] >> 32)
