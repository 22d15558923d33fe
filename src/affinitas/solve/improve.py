"""Getting past the first local optimum, and proving how good the result is.

Two searches run side by side in each round. One disturbs the best solution so far. The other
lowers the upper bound, and starts afresh from the columns that the bound's prices favour. Their
length is counted in pairs visited, never in time, so every machine finds the same answer.
"""

from functools import partial

import numpy as np

from affinitas.runtime import threads
from affinitas.runtime.arrays import Floats
from affinitas.solve.bound import Bound
from affinitas.solve.polish import LocalSearch
from affinitas.solve.problem import Settings
from affinitas.solve.rows import Rows

#: A solution this close to the bound is optimal but for rounding.
PROVEN = 1 - 1e-9


def _allowance(rows: Rows) -> float:
    """Extra work for small problems, where it costs milliseconds and often finds the optimum."""
    size = rows.problem.size
    if size < 100:
        return 5e6
    if rows.problem.n_clusters:
        work = min(0.014 * size**3, 6e7)
    else:
        work = min(24.0 * size**2, 0.12 * size**3, 2e7)
    return float(work * min(1, 1500 / size) ** 2)


def _certifying_steps(rows: Rows, share: float = 1.0) -> list[Floats]:
    """As many steps as take about as long as two or three fits, in rounds."""
    work = 1e8 + 100 * min(rows.stored, 200 * rows.problem.size + 1e6)
    count = int(np.clip(share * work / rows.stored, 24, 1500))
    return np.array_split(np.geomspace(0.1, max(1e-4, 0.1 / count), count), min(6, count // 64 + 1))


def certify(rows: Rows, search: LocalSearch, price: float, settings: Settings) -> Bound:
    """Only lower the bound."""
    bound, schedule = Bound(search, price), _certifying_steps(rows, 0.6)
    for turn, steps in enumerate(schedule):
        settings.progress("Certifying", turn, len(schedule))
        if turn and len(held := bound.held_back()):
            rows.deepen(held)
        bound.advance(rows.pool, steps)
        if bound.proven >= search.regret * PROVEN:
            break
    return bound


def improve(rows: Rows, best: LocalSearch, settings: Settings) -> tuple[LocalSearch, float]:
    """A solution at least as good as the local optimum `best`, and a regret none gets below."""
    if best.regret == 0 or not best.feasible:
        return best, 0.0
    extra = _allowance(rows)
    rounds = int(np.clip(extra / (100 * rows.stored), 1, 6))
    count = int(np.clip(extra / rows.stored / rounds, 24, 60))
    schedule = np.split(np.geomspace(0.15, 0.004 / rounds, rounds * count), rounds)
    work = 4 * rows.stored + extra + (12 * min(rows.stored, 2e6) if rows.problem.n_clusters else 0)
    kicks = work / rounds
    if settings.certify:
        schedule = _certifying_steps(rows)
        kicks = 2 * work / len(schedule)
    bound = Bound(best, best.marginal_value())

    def restart(rival: LocalSearch, steps: Floats, regret: float, seed: int) -> None:
        bound.advance(rows.pool, steps)
        if bound.proven < regret * PROVEN:
            rival.seed(bound.offers(), bound.level)
            rival.kick(kicks / 2, seed)

    for turn, steps in enumerate(schedule):
        settings.progress("Certifying" if settings.certify else "Polishing", turn, len(schedule))
        if turn and settings.certify and len(held := bound.held_back()):
            rows.deepen(held)
            best = LocalSearch(rows.problem, rows.pool, best.is_exemplar)
            best.descend()
        seed, rival = settings.seed + 2 * turn, best.emptied()
        tasks = (
            partial(
                best.kick, kicks + rows.stored * min(len(steps) / 3, 4 + len(steps) / 6), seed + 1
            ),
            partial(restart, rival, steps, best.regret, seed + 2),
        )
        with threads.limit(threads.count() if rows.problem.size > 200 else 1):
            threads.run(lambda task: task(), tasks)
        if rival.regret < best.regret * PROVEN and rival.feasible:
            best = rival
        if bound.proven >= best.regret * PROVEN:
            break
    return best, bound.proven
