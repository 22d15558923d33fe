"""An upper bound on the net similarity, by Lagrangian relaxation.

Give each point any price `u`. A column's surplus is what the rows would gain over their prices
by choosing it, less its cost. No solution can beat the sum of the prices plus the positive
surpluses (with a fixed count, the largest `n_clusters` of them). Subgradient steps lower that
sum. They read only the pairs above a point's price, which are a prefix of its row.
"""

from typing import NamedTuple

import numpy as np

from affinitas.runtime import threads
from affinitas.runtime.arrays import Flags, Floats, Indices, slices, totals_by
from affinitas.runtime.jit import kernel
from affinitas.runtime.simd import (
    LANES,
    gather,
    load,
    maximum,
    scatter_add,
    spread,
    summed,
    where_at_least,
)
from affinitas.search.selection import cutoff
from affinitas.solve.local.search import LocalSearch
from affinitas.solve.rows import Pool
from affinitas.solve.solution import Bound

#: The share of a step's direction that the next keeps, and the most open columns that push a price.
_MOMENTUM, _MOST_CHOSEN = 0.75, 3.0
#: How quickly `frequency` forgets, where an exemplar's starts, and the least that is offered.
_FORGETTING, _FIRST_FREQUENCY, _LEAST_FREQUENCY = 0.03, 0.1, 1e-3
#: Exact shares of a cost would leave every surplus at zero, for rounding to tip either way.
_MOST_SHARE = 0.99
#: Pairs visited in one call of the kernel, so that Ctrl-C is answered promptly.
_CALL_PAIRS = 300_000_000


class Dual(NamedTuple):
    price: Floats
    lowest: Floats  # prices stay at or above this, so that no unstored pair counts
    stride: Floats  # how far a point's price moves in a step of length one
    momentum: Floats
    cost: Floats
    candidates: Indices  # the columns that may open
    fixed: Flags  # those that must
    surplus: Floats
    packed: Floats  # scratch: the candidates' surpluses
    is_open: Floats  # 0 or 1
    frequency: Floats  # a moving average of `is_open`


@kernel
def descend(pool: Pool, dual: Dual, count: int, steps: Floats) -> tuple[float, float]:
    """Move the prices by each step length. Returns how far below the ceiling the last prices
    prove every solution to be, and the surplus that a column needs to be chosen."""
    price, surplus, is_open = dual.price, dual.surplus, dual.is_open
    proven = level = 0.0
    for turn in range(len(steps) + 1):
        for k in dual.candidates:
            surplus[k] = -dual.cost[k]
        proven = 0.0
        for i in range(len(price)):
            start, own = pool.start[i], price[i]
            stop, top = start + pool.size[i], pool.similarity[np.uintp(start)]
            if turn:
                chosen = spread(0.0)
                for j in range(start, stop, LANES):
                    if pool.similarity[np.uintp(j)] <= own:
                        break
                    opened = gather(is_open, pool.column, j)
                    chosen = chosen + where_at_least(own, load(pool.similarity, j), 0.0, opened)
                excess = min(summed(chosen), _MOST_CHOSEN) - 1
                dual.momentum[i] = dual.momentum[i] * _MOMENTUM + excess * (1 - _MOMENTUM)
                own += steps[turn - 1] * dual.stride[i] * dual.momentum[i]
                price[i] = own = min(max(own, dual.lowest[i]), top)
            proven += top - own
            for j in range(start, stop, LANES):
                if pool.similarity[np.uintp(j)] <= own:
                    break
                scatter_add(surplus, pool.column, j, maximum(load(pool.similarity, j) - own, 0.0))
        if count:
            for place, k in enumerate(dual.candidates):
                dual.packed[place] = np.inf if dual.fixed[k] else surplus[k]
            level = cutoff(dual.packed[: len(dual.candidates)], count, 0)
            level = level if level > -np.inf else 0.0  # all are fixed
            proven -= count * level
        for k in dual.candidates:
            chosen_now = (surplus[k] >= level) | dual.fixed[k]
            proven -= surplus[k] - level if chosen_now else 0.0
            is_open[k] = chosen_now
            dual.frequency[k] += (is_open[k] - dual.frequency[k]) * _FORGETTING
    return proven, level


class Prices:
    """Prices that start from a local optimum. `proven` is a regret that no solution gets below."""

    def __init__(self, search: LocalSearch, level: float):
        """`level` is about what one more exemplar would gain, if the count is fixed."""
        problem, pool, served = search.problem, search.pool, search.served
        self._count, self.proven, self.level = problem.n_clusters or 0, 0.0, level
        size, top = problem.size, served.top
        cost = top - problem.preference
        # Members share their exemplar's cost by how much they would miss it.
        first = pool.column[pool.start + np.minimum(served.first, served.reach - 1)]
        owner, self._top = np.where(search.unserved(), np.arange(size), first), top
        missed = served.best - np.maximum(served.backup, np.minimum(pool.limit, served.best))
        need = totals_by(owner, missed, size)
        with np.errstate(over="ignore"):
            share = np.minimum(
                (cost + self.level)[owner] / np.maximum(need[owner], 1e-300), _MOST_SHARE
            )
        price = served.best - share * missed * np.random.default_rng(0).uniform(
            _MOST_SHARE, 1, size
        )
        unit = totals_by(owner, top - price, size) / np.maximum(
            totals_by(owner, problem.weight, size), 1e-300
        )
        momentum, surplus, packed, is_open = np.zeros((4, size))
        self._floor = served.floor if self._count else problem.preference
        self.dual = Dual(
            price=price,
            lowest=np.empty(size),
            stride=problem.weight * unit[owner],
            momentum=momentum,
            cost=cost,
            candidates=np.flatnonzero(cost < np.inf),
            fixed=problem.fixed,
            surplus=surplus,
            packed=packed,
            is_open=is_open,
            frequency=np.where(search.is_exemplar, _FIRST_FREQUENCY, 0.0),
        )

    def advance(self, pool: Pool, steps: Floats) -> None:
        """Take one step of each length."""
        np.maximum(self._floor, pool.limit, out=self.dual.lowest)
        np.maximum(self.dual.price, self.dual.lowest, out=self.dual.price)
        for part in slices(len(steps), _CALL_PAIRS // int(pool.size.sum())):
            threads.checkpoint()
            proven, self.level = descend(pool, self.dual, self._count, steps[part])
            self.proven = max(self.proven, proven)

    def held_back(self) -> Indices:
        """The rows whose price would fall further if they were deeper."""
        return np.flatnonzero(
            (self.dual.price <= self.dual.lowest) & (self.dual.lowest > self._floor)
        )

    def bound(self) -> Bound:
        return Bound(self._top, self.proven, self.offers())

    def offers(self) -> Indices:
        frequency = self.dual.frequency
        often = np.flatnonzero(frequency > _LEAST_FREQUENCY)
        return often[np.argsort(-frequency[often], kind="stable")]
