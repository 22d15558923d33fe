"""What the search's kernels work on.

They see facility location in its plain form. A point has its `top` value from itself, so an
exemplar always serves itself, and pays `cost` for that. A point with no exemplar in reach gets its
`floor`, which is never more than it could really have: every gain found here is real.
"""

from typing import Any, NamedTuple

import numpy as np

from affinitas.runtime.arrays import Array, Columns, Flags, Floats, Indices
from affinitas.runtime.jit import inline
from affinitas.solve.rows import Pool

TALLY = np.dtype(
    [
        ("gained", np.float64),  # since the search was set up
        ("tolerance", np.float64),  # smaller gains are rounding
        ("wanted", np.int64),  # the number of exemplars, or 0 if it is free
        ("opened", np.int64),
        ("queued", np.int64),
        ("logged", np.int64),
        ("failed", np.int64),  # kicks since one last gained
        ("work", np.int64),  # pairs visited: a clock that reads the same on every machine
        ("random", np.uint64),
    ]
)
#: What a call, and a row's bookkeeping, count for on that clock.
CALL_WORK, ROW_WORK = 50, 16


class Table(NamedTuple):
    """All pairs, unweighted and in no order. Empty where the search runs on sorted rows."""

    similarity: Floats
    weight: Floats
    symmetric: bool


class Ledger(NamedTuple):
    """On a table, every exemplar's `extra` is kept, and follows the flips only when it must."""

    extras: Floats  # a row for each exemplar
    line: Indices  # which row that is, or -1
    spare: Indices  # how many rows are free, and then those rows
    # What the gains and extras count for each point.
    first: Indices
    best: Floats
    backup: Floats


class Served(NamedTuple):
    """Each point's two best exemplars and their values.

    They are offsets in a sorted row, or columns of a table; `reach` stands for none.
    """

    top: Floats
    floor: Floats
    reach: Indices  # in a sorted row, how many slots beat the floor
    first: Indices
    second: Indices
    best: Floats
    backup: Floats


class Sites(NamedTuple):
    """For each column: its state, and the sorted rows that it is in."""

    cost: Floats
    is_open: Flags
    locked: Flags  # may not change: for now, or never
    gain: Floats  # what the rows would gain if it opened
    loss: Floats  # what they would lose if it closed; up to date unless it is queued
    extra: Floats  # what it would make good of one exemplar's loss; zero between uses
    queued: Flags
    ends: Indices
    entries: Array  # row << 32 | offset


class Search(NamedTuple):
    pool: Pool
    table: Table
    ledger: Ledger
    served: Served
    sites: Sites
    candidates: Indices  # the columns that may open
    queue: Columns  # exemplars whose clusters changed since they were last examined
    touched: Columns  # scratch: the columns with an `extra`
    log: Columns  # the columns flipped by the current kick
    tally: Array


@inline
def signed(column: Any) -> Any:
    """One integer type for columns, so that each helper is compiled once."""
    return np.intp(column)


@inline
def enqueue(search: Search, k: int) -> None:
    if not search.sites.queued[k]:
        tally = search.tally[0]
        search.sites.queued[k], search.queue[tally.queued] = True, k
        tally.queued += 1


@inline
def draw(search: Search, below: int) -> int:
    """A random number from Knuth's linear congruential generator."""
    tally = search.tally[0]
    tally.random = tally.random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.intp(tally.random >> np.uint64(32)) * below >> 32)
