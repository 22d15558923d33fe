"""Which moves to make: Resende and Werneck's bookkeeping of gains, losses and extras.

`on_rows` and `on_table` keep those sums, each for its own way of storing the pairs.
"""

import numpy as np

from affinitas.runtime.arrays import Indices
from affinitas.runtime.jit import helper, inline, kernel
from affinitas.solve.local import on_rows, on_table
from affinitas.solve.local.state import CALL_WORK, Search, draw, enqueue, signed

#: Thousands of drops cannot each look at every exemplar: among eight times this many candidates,
#: while more than one in `_CROWD` is open, a drop chooses from this many. Trades mend its choice.
_WINDOW, _CROWD = 4096, 64
#: No kick takes longer than this to settle.
_KICK_WORK = 100_000_000
#: On a table, each run of this many failed kicks adds a change to the next, up to this many.
_PATIENCE, _MOST_CHANGES = 8, 4


@inline
def _settle(search: Search) -> None:
    """After some flips, and before the sums are read."""
    if len(search.table.weight):
        on_table.settle(search)


@helper
def _flip(search: Search, k: int) -> None:
    """Open or close one column, and queue the clusters that this affects."""
    sites, tally = search.sites, search.tally[0]
    sites.is_open[k] = opening = not sites.is_open[k]
    gained = -sites.cost[k] if opening else sites.cost[k]
    if len(search.table.weight):
        tally.gained += on_table.serve(search, k, gained)
    else:
        tally.gained += on_rows.serve(search, k, gained)
    tally.opened += 1 if opening else -1
    tally.work += CALL_WORK
    if tally.logged < len(search.log):
        search.log[tally.logged] = k
    tally.logged += 1


@inline
def _move(search: Search, enters: int, leaves: int, promised: bool) -> None:
    """Open one column and close another; -1 is none."""
    tally = search.tally[0]
    before = tally.gained
    if enters >= 0:
        _flip(search, enters)
    if leaves >= 0:
        _flip(search, leaves)
    _settle(search)
    # A promised gain that fails to come was rounding in the sums. Asking for more ends any cycle.
    if promised and tally.gained - before <= tally.tolerance / 2:
        tally.tolerance *= 2


@inline
def _examine(search: Search, exemplar: int) -> None:
    """Make the best move, if any helps, that closes this exemplar or opens a column near it."""
    sites, tally, extra = search.sites, search.tally[0], search.sites.extra
    if len(search.table.weight):
        count = on_table.tally_cluster(search, exemplar)
    else:
        count = on_rows.tally_cluster(search, exemplar)
    free = tally.wanted == 0
    loss = np.inf if sites.locked[exemplar] else sites.loss[exemplar]
    # A move must beat the one before it by more than rounding, so that order alone breaks ties.
    profit, enters, leaves = 0.0, -1, False
    if free and -loss > tally.tolerance:
        profit, leaves = -loss, True
    for k in search.touched[:count]:
        gain, spared = sites.gain[k] - sites.cost[k], extra[k] - loss
        extra[k] = 0.0
        swap = spared > tally.tolerance or not free
        gain += spared if swap else 0.0
        if gain > profit + tally.tolerance and not (sites.is_open[k] or sites.locked[k]):
            profit, enters, leaves = gain, signed(k), swap
    tally.work += CALL_WORK
    if enters >= 0 or leaves:
        _move(search, enters, exemplar if leaves else -1, True)


@inline
def _rebalance(search: Search) -> bool:
    """For a fixed count: approach it, or trade the best column for the least useful exemplar."""
    sites, tally, candidates = search.sites, search.tally[0], search.candidates
    gain, loss, enters, leaves = -np.inf, np.inf, -1, -1
    crowded = tally.opened > max(tally.wanted + 8, len(candidates) // _CROWD)
    hurried = crowded and len(candidates) > 8 * _WINDOW
    if hurried:
        first = draw(search, len(candidates) - _WINDOW + 1)
        candidates = candidates[first : first + _WINDOW]
    for place in candidates:
        # Whether a column is open is a coin toss, so no branch depends on that alone.
        k = place & 0xFFFFFFFF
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
    if enters >= 0 or leaves >= 0:
        _move(search, enters, leaves, trade)
    return bool(enters >= 0 or leaves >= 0 or hurried)


@helper
def _descend(search: Search, deadline: int) -> bool:
    """Examine queued clusters until none is left; False if the deadline came first."""
    sites, tally = search.sites, search.tally[0]
    while tally.work < deadline:
        if tally.queued:
            # Where a look costs as much as a move, a random one spreads the work, while a stack
            # would polish one spot too early.
            tabled = len(search.table.weight) > 0
            place = on_table.most_promising(search) if tabled else draw(search, tally.queued)
            exemplar = signed(search.queue[place])
            tally.queued -= 1
            search.queue[place], sites.queued[exemplar] = search.queue[tally.queued], False
            if sites.is_open[exemplar]:
                _examine(search, exemplar)
        elif tally.wanted == 0 or not _rebalance(search):
            return True
    return False


@inline
def _disturb(search: Search) -> None:
    """Force changes that the descent may not undo at once: on rows, one or two in one region."""
    sites, tabled = search.sites, len(search.table.weight) > 0
    i = draw(search, len(sites.cost))
    more = search.tally[0].failed // _PATIENCE % _MOST_CHANGES if tabled else draw(search, 2)
    for _ in range(1 + more):
        enters, leaves = on_table.draw_move(search) if tabled else on_rows.draw_move(search, i)
        # Add, drop or swap; with a fixed count the rest is made up elsewhere.
        kind = 2 if tabled and search.tally[0].wanted else draw(search, 3)
        if kind != 0 and leaves >= 0 and not sites.locked[leaves]:
            sites.locked[leaves] = kind == 1 or not tabled
            _flip(search, leaves)
        taken = sites.is_open[enters] or sites.locked[enters]
        if kind != 1 and sites.cost[enters] < np.inf and not taken:
            sites.locked[enters] = True
            _flip(search, enters)
        if not tabled:
            i = on_rows.draw_point_near(search, enters)


@inline
def _kick(search: Search, deadline: int) -> None:
    """Disturb a region, let it settle, and undo everything if that lost."""
    sites, tally = search.sites, search.tally[0]
    before, tally.logged = tally.gained, 0
    _disturb(search)
    _settle(search)
    forced = search.log[: tally.logged]
    _descend(search, deadline)
    for k in forced:
        sites.locked[k] = False
        if sites.is_open[k]:
            enqueue(search, signed(k))
    before -= tally.tolerance / 16  # sideways steps are welcome
    # In a large cluster a forced exemplar is far off centre, so only its release shows the gain.
    if tally.gained >= before or len(search.table.weight):
        _descend(search, deadline)
    tally.work += 2 * CALL_WORK
    lost = tally.gained < before or (tally.wanted > 0 and tally.opened != tally.wanted)
    tally.failed = tally.failed + 1 if lost or tally.gained < before + tally.tolerance else 0
    if lost and tally.logged <= len(search.log):
        for step in range(tally.logged - 1, -1, -1):
            _flip(search, signed(search.log[step]))
    # Only a fixed count needs the losses of the restored clusters. A table catches up later.
    while tally.queued:
        tally.queued -= 1
        exemplar = signed(search.queue[tally.queued])
        sites.queued[exemplar] = False
        if tally.wanted and not len(search.table.weight):
            on_rows.count_loss(search, exemplar)


@kernel
def work(search: Search, offers: Indices, price: float, kicks: bool, deadline: int) -> bool:
    """Open each of `offers` that is locked or gains more than `price`, descend, and then kick if
    asked to. Returns whether the descent ended before the work counter reached `deadline`."""
    sites, tally = search.sites, search.tally[0]
    _settle(search)
    for k in offers:
        pays = sites.gain[k] - sites.cost[k] > price + tally.tolerance
        if not sites.is_open[k] and (pays or sites.locked[k]):
            _flip(search, k)
            _settle(search)
    if not _descend(search, deadline):
        return False
    while kicks and tally.work < deadline:
        _kick(search, tally.work + _KICK_WORK)
    return True
