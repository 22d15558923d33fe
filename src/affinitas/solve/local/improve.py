"""Getting past the first local optimum, and proving how good the result is.

Two searches run side by side in each round. One disturbs the best solution so far. On sorted rows
the other lowers the upper bound, and starts afresh from the columns that its prices favour.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from affinitas.runtime import threads
from affinitas.runtime.arrays import Floats
from affinitas.solve import limits
from affinitas.solve.bound import Prices
from affinitas.solve.local.search import LocalSearch
from affinitas.solve.rows import Rows
from affinitas.solve.solution import PROVEN, Settings


class Rounds(NamedTuple):
    """The lengths of the bound's steps in each round, and the work of a round's kicks."""

    steps: list[Floats]
    kicks: float
    #: Whether rows grow where they hold the bound back.
    deepens: bool = False


def improve(
    best: LocalSearch, rounds: Rounds, prices: Prices, settings: Settings, doing: str
) -> LocalSearch:
    """A solution at least as good as `best`, with the bound lowered on the way."""
    rows = best.pairs
    assert isinstance(rows, Rows)

    def restart(rival: LocalSearch, steps: Floats, regret: float, seed: int) -> None:
        prices.advance(rows.pool, steps)
        if prices.proven < regret * PROVEN:
            rival.seed(prices.offers(), prices.level)
            rival.kick(rounds.kicks / 2, seed)

    for turn, steps in enumerate(rounds.steps):
        settings.progress(doing, turn, len(rounds.steps))
        if turn and rounds.deepens and len(held := prices.held_back()):
            rows.deepen(held)
            if rounds.kicks:
                best = LocalSearch(best.problem, rows, best.is_exemplar)
                best.descend()
        if rounds.kicks:
            seed, rival = settings.seed + 2 * turn, best.emptied()
            # The kicks go on for about as long as the other thread takes over the bound.
            meanwhile = rows.stored * min(len(steps) / 3, 4 + len(steps) / 6)
            kick = partial(best.kick, rounds.kicks + meanwhile, seed + 1)
            best = _race(best, rival, [kick, partial(restart, rival, steps, best.regret, seed + 2)])
        else:
            prices.advance(rows.pool, steps)
        if prices.proven >= best.regret * PROVEN:
            break
    return best


def disturb(best: LocalSearch, work: float, seed: int) -> LocalSearch:
    """Only kick, as on a table, where the bound would need the rows sorted."""
    searches = [best]
    if best.problem.size > limits.THREADED_POINTS:
        searches.append(LocalSearch(best.problem, best.pairs, best.is_exemplar))

    def kick(j: int) -> None:
        if j:
            searches[j].descend()
        searches[j].kick(work, seed + j)

    return _race(best, searches[-1], [partial(kick, j) for j in range(len(searches))])


def _race(
    best: LocalSearch, rival: LocalSearch, tasks: Sequence[Callable[[], None]]
) -> LocalSearch:
    with threads.limit(threads.count() if best.problem.size > limits.THREADED_POINTS else 1):
        threads.run(lambda task: task(), tasks)
    return rival if rival.regret < best.regret * PROVEN and rival.feasible else best


def searching_rounds(rows: Rows) -> Rounds:
    """A few passes over the rows, and more where that costs milliseconds."""
    size, stored, counted = rows.problem.size, rows.stored, bool(rows.problem.n_clusters)
    extra = limits.extra_work(size, counted)
    rounds = int(np.clip(extra / (limits.ROUND_PASSES * stored), 1, limits.ROUNDS))
    steps = int(np.clip(extra / stored / rounds, *limits.ROUND_STEPS))
    first, last = limits.SEARCHING_STEP
    work = limits.kick_work(stored, counted) + extra
    return Rounds(
        np.split(np.geomspace(first, last / rounds, rounds * steps), rounds), work / rounds
    )


def certifying_rounds(rows: Rows, *, searches: bool) -> Rounds:
    work = limits.certifying_work(rows.problem.size, rows.stored, searches)
    count, first = (
        int(np.clip(work / rows.stored, *limits.CERTIFYING_STEPS)),
        limits.CERTIFYING_STEP,
    )
    lengths = np.geomspace(first, max(first / 1000, first / count), count)
    steps = np.array_split(lengths, min(limits.ROUNDS, count // limits.ROUND_STEPS[1] + 1))
    usual = searching_rounds(rows)
    kicks = limits.CERTIFYING_KICKS * usual.kicks * len(usual.steps) / len(steps)
    return Rounds(steps, searches * kicks, deepens=True)
