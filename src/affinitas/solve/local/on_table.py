"""The search's sums on a table of all pairs, a whole row at a time.

With few points or few clusters, sorted rows would be nearly whole, and sorting them would outlast
the search.
"""

from typing import Any

import numpy as np

from affinitas.runtime.arrays import Columns, Floats
from affinitas.runtime.jit import helper, inline, kernel
from affinitas.runtime.simd import LANES, any_above, largest, load, maximum, minimum, spread, store
from affinitas.solve.local.state import ROW_WORK, Search, Served, Table, draw, enqueue, signed


@inline
def _value(table: Table, served: Served, i: int, k: int) -> float:
    # Callers run down a column, which in a symmetric table can be read as a row.
    pair = table.similarity[k, i] if table.symmetric else table.similarity[i, k]
    return float(served.top[i] if i == k else pair * table.weight[i])


@helper
def _ramp(table: Table, i: int, sums: Floats, start: float, end: float) -> None:
    """Add how far each value in row `i` is above `start`, less how far it is above `end`."""
    if start == end:
        return
    row, weight, own = table.similarity[i], table.weight[i], sums[i]
    low, high, sign = min(start, end), max(start, end), 1.0 if start < end else -1.0
    whole = len(row) - len(row) % LANES
    for k in range(0, whole, LANES):
        rise = minimum(maximum(load(row, k) * weight, low), high) - low
        store(sums, k, load(sums, k) + rise * sign)
    for k in range(whole, len(row)):
        sums[k] += (min(max(row[k] * weight, low), high) - low) * sign
    sums[i] = own + (end - start)


@inline
def _offer(served: Served, i: int, k: int, value: float) -> None:
    if value > served.best[i]:
        served.second[i], served.backup[i] = served.first[i], served.best[i]
        served.first[i], served.best[i] = k, value
    elif value > served.backup[i]:
        served.second[i], served.backup[i] = k, value


@inline
def _find_two_best(table: Table, served: Served, i: int, opened: Columns) -> None:
    served.first[i] = served.second[i] = served.reach[i]
    served.best[i] = served.backup[i] = served.floor[i]
    for k in opened:
        _offer(served, i, signed(k), _value(table, served, i, signed(k)))


@kernel
def locate(table: Table, served: Served, opened: Columns) -> None:
    """Fill in `served` from its floors."""
    served.reach[:] = len(served.reach)
    for i in range(len(served.reach)):
        _find_two_best(table, served, i, opened)


@inline
def serve(search: Search, k: int, gained: float) -> float:
    """Follow up on a column that has opened or closed, and add what the points gain by it."""
    table, served, is_open = search.table, search.served, search.sites.is_open
    size, count = len(is_open), 0
    if is_open[k]:
        for i in range(size):
            was = served.best[i]
            _offer(served, i, k, _value(table, served, i, k))
            gained += served.best[i] - was
    else:
        for j in range(size):
            search.touched[np.uintp(count)] = j
            count += is_open[j]
        for i in range(size):
            if served.first[i] == k or served.second[i] == k:
                was = served.best[i]
                _find_two_best(table, served, i, search.touched[:count])
                gained += served.best[i] - was
    search.tally[0].work += size
    return gained


@helper
def settle(search: Search) -> None:
    """Bring the gains and extras up to date, and queue the clusters that have changed."""
    table, ledger, served, sites = search.table, search.ledger, search.served, search.sites
    size, changed = len(table.weight), 0
    for k in range(size):
        if (ledger.line[k] >= 0) == sites.is_open[k]:
            continue
        if not sites.is_open[k]:
            ledger.spare[0] += 1
            ledger.spare[ledger.spare[0]], ledger.line[k] = ledger.line[k], -1
        else:
            ledger.line[k] = ledger.spare[ledger.spare[0]]
            ledger.spare[0] -= 1
            ledger.extras[ledger.line[k]] = 0.0
            enqueue(search, k)
    for i in range(size):
        first, best, backup = served.first[i], served.best[i], served.backup[i]
        old_first, old_best, old_backup = ledger.first[i], ledger.best[i], ledger.backup[i]
        if first == old_first and best == old_best and backup == old_backup:
            continue
        _ramp(table, i, sites.gain, best, old_best)
        if first == old_first < size:
            extra = ledger.extras[ledger.line[first]]
            _ramp(table, i, extra, backup, old_backup)
            _ramp(table, i, extra, old_best, best)
        elif first < size:
            _ramp(table, i, ledger.extras[ledger.line[first]], backup, best)
        if first != old_first < size and sites.is_open[old_first]:
            _ramp(table, i, ledger.extras[ledger.line[old_first]], old_best, old_backup)
            enqueue(search, old_first)
        if first < size:
            enqueue(search, first)
        ledger.first[i], ledger.best[i], ledger.backup[i] = first, best, backup
        changed += 1
    search.tally[0].work += size + changed * (ROW_WORK + size // LANES)


@inline
def _profits(search: Search, extra: Floats, loss: float, start: int) -> Any:
    """What the best move with each of eight columns and this exemplar would gain."""
    least = -np.inf if search.tally[0].wanted else 0.0
    gain = load(search.sites.gain, start) - load(search.sites.cost, start)
    return gain + maximum(load(extra, start) - loss, least)


@inline
def _loss(search: Search, exemplar: int) -> float:
    """Set its `loss`, which is its `extra` for itself. A locked one never leaves."""
    sites, extra = search.sites, search.ledger.extras[search.ledger.line[exemplar]]
    sites.loss[exemplar] = extra[exemplar] - sites.cost[exemplar]
    return np.inf if sites.locked[exemplar] else float(sites.loss[exemplar])


@inline
def most_promising(search: Search) -> int:
    """The place of the queued exemplar with the best move. The others with none leave the queue.

    Here a look costs far less than a move, so it pays to make the best one first.
    """
    sites, tally, kept, chosen, highest = search.sites, search.tally[0], 0, 0, -np.inf
    for place in range(tally.queued):
        k, profit = signed(search.queue[place]), -np.inf
        if sites.is_open[k]:
            extra, loss = search.ledger.extras[search.ledger.line[k]], _loss(search, k)
            profits = spread(-np.inf if tally.wanted else -loss)
            for start in range(0, len(sites.cost), LANES):
                profits = maximum(_profits(search, extra, loss, start), profits)
            profit = largest(profits)
        if place and profit <= tally.tolerance:
            sites.queued[k] = False
            continue
        if profit > highest + tally.tolerance:
            chosen, highest = kept, profit
        search.queue[kept] = k
        kept += 1
    tally.work += tally.queued * (ROW_WORK + len(sites.cost) // LANES)
    tally.queued = kept
    return chosen


@inline
def tally_cluster(search: Search, exemplar: int) -> int:
    """Set an exemplar's `loss`, and `extra` for the columns that a move could gain by.

    Returns how many of those were `touched`.
    """
    sites, extra = search.sites, search.ledger.extras[search.ledger.line[exemplar]]
    loss, count = _loss(search, exemplar), 0
    for start in range(0, len(sites.cost), LANES):
        if any_above(_profits(search, extra, loss, start), 0.0):
            for k in range(start, min(start + LANES, len(sites.cost))):
                search.touched[np.uintp(count)], sites.extra[k] = k, extra[k]
                count += 1
    search.tally[0].work += count
    return count


@inline
def draw_move(search: Search) -> tuple[int, int]:
    """A candidate, drawn by how badly it is served, and any exemplar, or -1."""
    served, total, enters = search.served, 0.0, search.candidates[0]
    for k in search.candidates:
        total += served.top[k] - served.best[k]
    total *= draw(search, 1 << 30) / (1 << 30)
    for enters in search.candidates:
        total -= served.top[enters] - served.best[enters]
        if total < 0:
            break
    rank = draw(search, search.tally[0].opened)
    for leaves in search.candidates:
        rank -= search.sites.is_open[leaves]
        if rank < 0:
            return enters, leaves
    return enters, -1
