"""The message updates, exact, on lazy rows.

Every message is a damped sum, so most of them follow from a few damped numbers per point:

    responsibility(i, k) = gain * similarity(i, k) - level(i)   until k has been row i's best
    availability(i, k)   = idle(k) - deficit(i, k)

A deficit grows only while the responsibility is positive, which holds on a prefix of the sorted
row, and merely decays otherwise; it is stored divided by the decay so far, so that costs nothing.
The few pairs that have been their row's best are awake: they hold both messages themselves.

No availability off the diagonal exceeds `most_idle`, which tells a row where its search for the
two largest `a + s` can end. None rises faster than the fastest `idle`, which tells it how long
that search stays valid. Availabilities are brought up to date as the next sweep reads them.
"""

from typing import Any, NamedTuple

import numpy as np

from affinitas.runtime.arrays import Array, Columns, Flags, Floats, Indices
from affinitas.runtime.jit import helper, inline, kernel
from affinitas.runtime.simd import (
    LANES,
    any_above,
    atomic_add,
    atomic_claim,
    atomic_read,
    gather,
    largest,
    load,
    maximum,
    minimum,
    prefetch,
    runner_up,
    scatter_add,
    spread,
    store,
    where_at_least,
)
from affinitas.solve.rows import Pool

#: Stands in for -inf where it would be multiplied by zero.
LOWEST = float(np.finfo(np.float64).min)

#: One record an iteration. `net_similarity` adds up what each point currently chooses.
RECORD = np.dtype(
    [
        ("n_clusters", np.int64),
        ("changed", np.int64),
        ("active_pairs", np.int64),
        ("net_similarity", np.float64),
        ("drift", np.float64),
        ("damping", np.float64),
    ]
)
CLOCK = np.dtype(
    [
        ("damping", np.float64),
        ("pending", np.float64),  # the damping of the availability update that is still due
        ("gain", np.float64),
        ("decay", np.float64),  # what one unit of stored deficit is worth
        ("most_idle", np.float64),
        ("rise", np.float64),  # the most that any column's `idle` rose in the last iteration
        ("iteration", np.int64),
        ("last", np.int64),  # return after this iteration
        ("still", np.int64),  # for how many iterations the exemplar set has stood
        ("window", np.int64),  # return once a non-empty set has stood this long
        ("starved", np.int64),  # whether this iteration waits for some rows to grow
    ]
)
# The counters that threads meet on, a cache line apart. From CLAIMS on there is one for each block.
DONE, TURN, STOP, CLAIMS = 0, 8, 16, 24
_SHIFT = np.uintp(LANES.bit_length() - 1)


class PointState(NamedTuple):
    """The state kept for each point, as a row and as a column."""

    preference: Floats
    own_responsibility: Floats
    own_availability: Floats
    total: Floats
    idle: Floats
    level: Floats
    positive: Indices  # the length of the prefix with positive responsibilities
    rival: Indices  # the vector beyond that prefix that last held one of the two maxima
    searched: Indices  # how far the row was last searched
    ceiling: Floats  # no dormant `idle + s` is higher from the prefix to there, but the rival's
    runner: Floats  # the second largest `a + s`
    is_exemplar: Flags
    forced: Flags  # an exemplar because some point has no other choice
    settled: Flags  # a forced exemplar, or a point with one choice: its row sends nothing
    starved: Flags


class Awake(NamedTuple):
    """Vector `v` of row `i` starts at `(v * n + i) * LANES`. In the pool their deficit is inf."""

    size: Indices
    column: Columns
    similarity: Floats
    responsibility: Floats
    availability: Floats


class Blocks(NamedTuple):
    """Fixed runs of rows, whose sums are added in order, whichever thread computed them."""

    edges: Indices
    support: Floats  # blocks x points: sums of positive responsibilities
    sums: Floats  # blocks x (active pairs, net similarity, drift, starved rows)
    counters: Indices
    clock: Array
    history: Array


@inline
def _dormant_value(pool: Pool, points: PointState, j: int, decay: float) -> Any:
    availability = gather(points.idle, pool.column, j) - load(pool.deficit, j) * decay
    return availability + load(pool.similarity, j)


@inline
def _threat(pool: Pool, points: PointState, j: int) -> float:
    """The highest `a + s` that the dormant pairs of a vector would have without their deficits."""
    value = gather(points.idle, pool.column, j) + load(pool.similarity, j)
    return float(largest(where_at_least(load(pool.deficit, j), np.inf, -np.inf, value)))


@inline
def _two_best(
    pool: Pool, awake: Awake, points: PointState, i: int, clock: Any
) -> tuple[float, float, bool]:
    """Finish the row's availabilities; give the two largest `a + s`, and if a dormant pair won."""
    # A row that starved has had its availabilities updated already.
    kept, decay = 1.0 if clock.starved else clock.pending, clock.decay
    first = second = spread(-np.inf)
    for vector in range((awake.size[i] + LANES - 1) // LANES):
        j = (vector * len(awake.size) + i) * LANES
        fresh = gather(points.total, awake.column, j) - maximum(load(awake.responsibility, j), 0.0)
        availability = load(awake.availability, j) * kept + minimum(fresh, 0.0) * (1 - kept)
        store(awake.availability, j, availability)
        value = availability + load(awake.similarity, j)
        first, second = maximum(first, value), maximum(second, minimum(first, value))
    own = points.own_availability[i] + points.preference[i]
    held = max(largest(first), own)

    start, gain, level, share = pool.start[i], clock.gain, points.level[i], (1 - kept) / decay
    for j in range(start, start + points.positive[i], LANES):
        responsibility = load(pool.similarity, j) * gain - level
        owed = responsibility - maximum(gather(points.total, pool.column, j), 0.0)
        store(pool.deficit, j, load(pool.deficit, j) + maximum(owed, 0.0) * share)
        value = _dormant_value(pool, points, j, decay)
        first, second = maximum(first, value), maximum(second, minimum(first, value))
    rival, threat = start + points.rival[i], -np.inf
    if points.rival[i] >= points.positive[i]:
        value, threat = _dormant_value(pool, points, rival, decay), _threat(pool, points, rival)
        first, second = maximum(first, value), maximum(second, minimum(first, value))
    best = largest(first)
    best, runner = max(best, own), max(runner_up(first, second), min(best, own))

    # What was searched before is skipped while no column can have become idle enough to matter.
    j, stop = start + points.positive[i], start + pool.size[i]
    ceiling = spread(points.ceiling[i] + clock.rise)
    if any_above(ceiling, runner):
        ceiling = spread(-np.inf)
    else:
        j = max(j, start + points.searched[i])
    while j < stop and pool.head[np.uintp(j) >> _SHIFT] + clock.most_idle > runner:
        bound = gather(points.idle, pool.column, j) + pool.head[np.uintp(j) >> _SHIFT]
        if j == rival:
            pass
        elif any_above(bound, runner):
            value, other = _dormant_value(pool, points, j, decay), _threat(pool, points, j)
            top = largest(value)
            runner = max(runner, runner_up(value, spread(-np.inf)), min(best, top))
            best, ceiling = max(best, top), maximum(ceiling, min(threat, other))
            if other > threat:
                threat, points.rival[i] = other, j - start
        else:
            ceiling = maximum(ceiling, bound)
        j += LANES
    points.ceiling[i], points.searched[i], points.runner[i] = largest(ceiling), j - start, runner
    return best, runner, best > held


@helper
def _wake(pool: Pool, awake: Awake, points: PointState, i: int, best: float, clock: Any) -> None:
    """Give the dormant pair whose `a + s` is `best` messages of its own."""
    vector, lane = divmod(awake.size[i], LANES)
    slot = (vector * len(awake.size) + i) * LANES + lane
    if lane == 0:
        awake.column[slot : slot + LANES] = i
        store(awake.similarity, slot, spread(-np.inf))
        store(awake.responsibility, slot, spread(-np.inf))
        store(awake.availability, slot, spread(0.0))
    j = pool.start[i]
    while largest(_dormant_value(pool, points, j, clock.decay)) < best:
        j += LANES
    while True:
        availability = points.idle[pool.column[j]] - pool.deficit[j] * clock.decay
        if availability + pool.similarity[j] >= best:
            break
        j += 1
    awake.column[slot], awake.similarity[slot] = pool.column[j], pool.similarity[j]
    awake.responsibility[slot] = pool.similarity[j] * clock.gain - points.level[i]
    awake.availability[slot], pool.deficit[j] = availability, np.inf
    awake.size[i] += 1


@inline
def _prefetch_row(pool: Pool, points: PointState, i: int, rise: float) -> None:
    """Rows are too short for the processor to see them coming."""
    start, rival, searched = pool.start[i], points.rival[i], points.searched[i]
    for j in range(start, start + points.positive[i] + LANES, LANES):
        prefetch(pool.similarity, j)
        prefetch(pool.deficit, j)
        prefetch(pool.column, j)
    prefetch(pool.similarity, start + rival)
    prefetch(pool.deficit, start + rival)
    prefetch(pool.column, start + rival)
    prefetch(pool.head, (start + searched) // LANES)
    prefetch(pool.head, start // LANES)
    if points.ceiling[i] + rise > points.runner[i]:
        for j in range(start + points.positive[i], start + searched + 2 * LANES, 2 * LANES):
            prefetch(pool.column, j)
            prefetch(pool.head, j // LANES)


@helper
def _sweep_block(pool: Pool, awake: Awake, points: PointState, shared: Blocks, block: int) -> None:
    clock, support, sums = shared.clock[0], shared.support[block], shared.sums[block]
    size, damping = len(awake.size), clock.damping
    gain, room = clock.gain * damping + (1 - damping), len(awake.column) // size
    if not clock.starved:
        support[:] = 0.0
        sums[:] = 0.0
    pairs = net = drift = starved = 0.0
    for signed in range(shared.edges[block], shared.edges[block + 1]):
        i = signed & 0xFFFFFFFF  # tells LLVM that no index below is negative
        if points.settled[i] or (clock.starved and not points.starved[i]):
            continue
        _prefetch_row(pool, points, min(i + 1, size - 1), clock.rise)
        best, second, dormant = _two_best(pool, awake, points, i, clock)
        level, limit = points.level[i] * damping + best * (1 - damping), pool.limit[i]
        short = limit + clock.most_idle > second or limit * gain > level
        points.starved[i] = short or (dormant and awake.size[i] == room)
        if points.starved[i]:
            starved += 1
            continue
        if dormant:
            _wake(pool, awake, points, i, best, clock)

        chosen = spread(-np.inf)
        for vector in range((awake.size[i] + LANES - 1) // LANES):
            j = (vector * size + i) * LANES
            similarity = load(awake.similarity, j)
            value = load(awake.availability, j) + similarity
            chosen = where_at_least(value, best, similarity, chosen)
            fresh = similarity - where_at_least(value, best, second, best)
            responsibility = load(awake.responsibility, j) * damping + fresh * (1 - damping)
            store(awake.responsibility, j, responsibility)
            scatter_add(support, awake.column, j, maximum(responsibility, 0.0))
        j = start = pool.start[i]
        while j < start + pool.size[i] and pool.head[np.uintp(j) >> _SHIFT] * gain > level:
            responsibility = maximum(load(pool.similarity, j) * gain - level, 0.0)
            responsibility = where_at_least(load(pool.deficit, j), np.inf, 0.0, responsibility)
            scatter_add(support, pool.column, j, responsibility)
            j += LANES

        preference = points.preference[i]
        is_best = points.own_availability[i] + preference >= best
        own = preference - (second if is_best else best)
        points.own_responsibility[i] = points.own_responsibility[i] * damping + own * (1 - damping)
        pairs += j - start + awake.size[i]
        net += preference if is_best else largest(chosen)
        drift += abs(best * clock.gain - points.level[i])
        if j - start < points.positive[i]:
            points.ceiling[i] = np.inf
        points.level[i], points.positive[i] = level, j - start
    sums[0], sums[1], sums[2], sums[3] = sums[0] + pairs, sums[1] + net, sums[2] + drift, starved


@helper
def _close_iteration(points: PointState, shared: Blocks) -> bool:
    """Add up the columns and record the iteration. Returns whether to go on."""
    clock = shared.clock[0]
    pairs = net = drift = starved = 0.0
    for sums in shared.sums:
        pairs, net, drift, starved = (
            pairs + sums[0],
            net + sums[1],
            drift + sums[2],
            starved + sums[3],
        )
    clock.starved = starved > 0
    if clock.starved:
        return False

    support = shared.support[0]
    for block in range(1, len(shared.support)):
        other = shared.support[block]
        for k in range(len(support)):
            support[k] += other[k]
    damping, most_idle, rise, exemplars, changed = clock.damping, -np.inf, 0.0, 0, 0
    for k in range(len(support)):
        responsibility = points.own_responsibility[k]
        total = np.inf if points.forced[k] else max(responsibility + support[k], LOWEST / 4)
        idle = points.idle[k] * damping + min(total, 0.0) * (1 - damping)
        availability = points.own_availability[k] * damping + support[k] * (1 - damping)
        rise = max(rise, idle - points.idle[k] if points.preference[k] > -np.inf else -np.inf)
        points.total[k], points.idle[k], points.own_availability[k] = total, idle, availability
        most_idle = max(most_idle, idle)
        is_exemplar = points.forced[k] | (availability + responsibility > 0)
        exemplars += is_exemplar
        changed += is_exemplar != points.is_exemplar[k]
        points.is_exemplar[k] = is_exemplar

    record = shared.history[clock.iteration]
    record.n_clusters, record.changed, record.active_pairs = exemplars, changed, pairs
    record.net_similarity, record.drift, record.damping = net, drift, damping
    clock.pending, clock.most_idle, clock.rise = damping, most_idle, rise
    clock.gain = clock.gain * damping + (1 - damping)
    clock.decay *= damping
    clock.iteration += 1
    clock.still = 1 if changed else clock.still + 1
    stood = exemplars > 0 and clock.still >= clock.window and clock.iteration > clock.window
    return not stood and clock.iteration < clock.last


@kernel
def iterate(
    pool: Pool,
    awake: Awake,
    points: PointState,
    shared: Blocks,
    home: tuple[int, int],
    patience: int,
) -> None:
    """Run iterations until the clock says stop or a row starves. Any number of threads may call.

    Each claims its `home` blocks, which so stay in its cache, and then any that are left. Whoever
    finishes an iteration's last block opens the next iteration. Nobody needs anybody else, so a
    thread that has waited `patience` turns just leaves.
    """
    counters, blocks, waited, seen = shared.counters, len(shared.support), 0, -1
    first, stop = home
    while waited < patience and not atomic_read(counters, STOP):
        turn = atomic_read(counters, TURN)
        if turn == seen:
            waited += 1
            continue
        waited, seen = 0, turn
        for step in range(blocks):
            block = first + step if first + step < stop else (stop - 1 - step) % blocks
            if atomic_claim(counters, CLAIMS + 8 * block, turn):
                _sweep_block(pool, awake, points, shared, block)
                if (atomic_add(counters, DONE, 1) + 1) % blocks == 0:
                    atomic_add(counters, TURN if _close_iteration(points, shared) else STOP, 1)
