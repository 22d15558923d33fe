"""Kernels that add, drop and swap exemplars on a table of all pairs.

The profit of every possible move is kept up to date, a whole row of the table at a time.
"""

from typing import NamedTuple

import numpy as np

from affinitas.runtime.arrays import Floats, Indices
from affinitas.runtime.jit import helper, inline, kernel
from affinitas.runtime.simd import LANES, load, maximum, minimum, store

VACANT = -1


class Table(NamedTuple):
    """As in `moves`, a point has its `top` value from itself, and never less than its `floor`."""

    similarity: Floats
    weight: Floats
    top: Floats
    floor: Floats
    cost: Floats
    tolerance: float
    free: bool  # whether the count may change


class Board(NamedTuple):
    """Exemplars sit in slots. Each point has the slot of its best one, and two best values."""

    exemplar: Indices
    offer: Floats  # slots x points: what each exemplar is worth to each point
    slot: Indices
    best: Floats
    backup: Floats
    gain: Floats  # what the points would gain if this column opened
    loss: Floats  # slots x columns: what they would then lose if the slot were vacated
    scratch: Floats


@inline
def _higher(a: float, b: float) -> float:
    """`max`, in the form that vectorises."""
    return a if a > b else b


@helper
def _ramp(table: Table, i: int, sums: Floats, start: float, end: float, factor: float) -> None:
    """Add `factor` times how far each value in row `i` is on the way from `start` to `end`."""
    row, low, high, own = table.similarity[i], min(start, end), max(start, end), sums[i]
    if low == high:
        return
    whole = len(row) - len(row) % LANES
    for k in range(0, whole, LANES):
        store(sums, k, load(sums, k) + (minimum(maximum(load(row, k), low), high) - start) * factor)
    for k in range(whole, len(row)):
        sums[k] += (min(max(row[k], low), high) - start) * factor
    sums[i] = own + (high - start) * factor


@inline
def _serve(table: Table, board: Board, i: int, slot: int, best: float, backup: float) -> None:
    """Give a point other exemplars, and change its part in all gains and losses."""
    weight, loss, was, spare = table.weight[i], board.loss[slot], board.best[i], board.backup[i]
    if slot == board.slot[i] and best == was:
        factor = weight if backup > spare else -weight
        _ramp(table, i, loss, max(backup, spare), min(backup, spare), factor)
    else:
        _ramp(
            table, i, board.gain, min(best, was), max(best, was), -weight if best > was else weight
        )
        _ramp(table, i, board.loss[board.slot[i]], was, spare, weight)
        _ramp(table, i, loss, best, backup, -weight)
    board.slot[i], board.best[i], board.backup[i] = slot, best, backup


@helper
def _seat(table: Table, board: Board, exemplars: Indices) -> tuple[float, int]:
    """Put these exemplars in the slots. Returns their regret, and the work in rows read."""
    size, regret, changed = len(table.top), 0.0, 0
    slots, bests, backups = board.scratch[0], board.scratch[1], board.scratch[2]
    for i in range(size):
        slots[i], bests[i], backups[i] = 0.0, table.floor[i], table.floor[i]
    for slot, k in enumerate(exemplars):
        offer, was, board.exemplar[slot] = board.offer[slot], board.exemplar[slot], k
        if k == VACANT:
            continue
        if k != was:
            for i in range(size):
                offer[i] = table.similarity[i, k]
            offer[k] = table.top[k]
        regret += table.cost[k]
        for i in range(size):
            value, best = offer[i], bests[i]
            slots[i] = slot if value > best else slots[i]
            backups[i] = _higher(backups[i], best if value > best else value)
            bests[i] = _higher(value, best)
    for i in range(size):
        regret += table.weight[i] * (table.top[i] - bests[i])
        if bests[i] != board.best[i] or backups[i] != board.backup[i] or slots[i] != board.slot[i]:
            _serve(table, board, i, int(slots[i]), bests[i], backups[i])
            changed += 1
    return regret, changed + len(exemplars) + 16


@helper
def _best_move(table: Table, board: Board, locked: int) -> tuple[int, int]:
    """The slot to change and its new exemplar; the slot is `VACANT` if no move helps."""
    cheapest, missed, tolerance = board.scratch[0], board.scratch[1], table.tolerance
    cheapest[:], missed[:] = np.inf, 0.0
    for i in range(len(cheapest) if table.free else 0):
        missed[board.slot[i]] += table.weight[i] * (board.best[i] - board.backup[i])
    # A move must beat the one before it by more than rounding, so that order alone breaks ties.
    profit, chosen, enters, vacancy = 0.0, VACANT, VACANT, VACANT
    for slot, k in enumerate(board.exemplar):
        if k == VACANT:
            vacancy = slot
        elif slot != locked:
            loss, saved = board.loss[slot], table.cost[k]
            for j in range(len(cheapest)):
                cheapest[j] = -_higher(saved - loss[j], -cheapest[j])
            if table.free and saved - missed[slot] > profit + tolerance:
                profit, chosen = saved - missed[slot], slot
    for k in board.exemplar:
        if k != VACANT:
            missed[k] = -np.inf
    for j in range(len(cheapest)):
        cheapest[j] = cheapest[j] if vacancy == VACANT or cheapest[j] < -tolerance else 0.0
        value = board.gain[j] - table.cost[j] - cheapest[j]
        if value > profit + tolerance and missed[j] > -np.inf:
            profit, enters = value, j
    if enters == VACANT:
        return chosen, enters
    for slot, k in enumerate(board.exemplar):
        swaps = k != VACANT and slot != locked
        if swaps and board.loss[slot, enters] - table.cost[k] <= cheapest[enters] + tolerance / 2:
            return slot, enters
    return vacancy, enters


@helper
def _descend(table: Table, board: Board, seats: Indices, locked: int) -> tuple[float, int]:
    """Improve `seats` in place, but for one slot. Returns the regret, and the rows read."""
    regret, work = _seat(table, board, seats)
    while True:
        slot, enters = _best_move(table, board, locked)
        if slot == VACANT:
            break
        leaves, seats[slot] = seats[slot], enters
        lower, rows = _seat(table, board, seats)
        work += rows
        if lower > regret - table.tolerance / 2:  # the promise was rounding in the sums
            seats[slot] = leaves
            break
        regret = lower
    return regret, work


@inline
def _needy(table: Table, board: Board, chance: float) -> int:
    """A point that may be an exemplar, drawn by how badly it is served, or `VACANT`."""
    need, total = board.scratch[0], 0.0
    for i in range(len(need)):
        total += table.weight[i] * (table.top[i] - board.best[i]) * (table.cost[i] < np.inf)
        need[i] = total
    drawn = int(np.searchsorted(need, chance * total, side="right"))
    return drawn if drawn < len(need) else VACANT


@kernel
def search(table: Table, board: Board, seats: Indices, chances: Floats, work: float) -> float:
    """Descend from `seats`, and then kick until about `work` rows are read. Returns the regret.

    A kick moves an exemplar to a badly served point, or several after many failures, as its
    `chances` decide. First the others and then all may settle, and the result stays unless it is
    worse. The first row of `seats` holds the best so far, and the second is scratch.
    """
    best, tried = seats[0], seats[1]
    least, _ = _descend(table, board, best, VACANT)
    failures = 0
    for chance in chances:
        if work <= 0:
            break
        for j, k in enumerate(best):
            tried[j] = k
        slot, failures = VACANT, failures + 1
        for move in range(1 + failures // 8 % len(chance)):
            enters = _needy(table, board, chance[move, 0])
            for k in tried:
                enters = VACANT if k == enters else enters
            if enters != VACANT:
                slot = int(chance[move, 1] * len(tried))
                tried[slot] = enters
        for locked in (slot, VACANT):
            regret, rows = _descend(table, board, tried, locked)
            work -= rows
        if regret < least + table.tolerance / 16:  # sideways steps are welcome
            least, failures = min(least, regret), failures * (regret > least - table.tolerance)
            for j, k in enumerate(tried):
                best[j] = k
    _seat(table, board, best)
    return least
