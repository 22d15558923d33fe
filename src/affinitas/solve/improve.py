"""Getting past the first local optimum, and proving how good the result is.

Two searches run side by side in each round. One disturbs the best solution so far. The other
lowers the upper bound, and starts afresh from the columns that the bound's prices favour. Their
length is counted in pairs visited, never in time, so every machine finds the same answer.
"""

import numpy as np

from affinitas.runtime import threads
from affinitas.runtime.arrays import Floats
from affinitas.solve.bound import Bound
from affinitas.solve.polish import LocalSearch, polish
from affinitas.solve.problem import Settings
from affinitas.solve.rows import Rows

#: A solution this close to the bound is optimal but for rounding.
PROVEN = 1 - 1e-9


def allowance(rows: Rows, certify: bool) -> float:
    """Extra work for small problems, where it costs milliseconds and often finds the optimum."""
    size = rows.problem.size
    work = np.clip(40.0 * size**2, 4e5, 2e7) * min(1, 1500 / size) ** 2
    return float(work * (2 if rows.problem.n_clusters else 1) * (3 if certify else 1))


def improve(rows: Rows, best: LocalSearch, settings: Settings) -> tuple[LocalSearch, float]:
    """A polished solution at least as good as `best`, and a regret that none gets below."""
    if best.regret == 0 or not best.feasible:
        return best, 0.0
    bound, start, extra = Bound(best), best.regret, allowance(rows, settings.certify)
    rounds = int(np.clip(extra / (100 * rows.stored), 1, 6))
    count = int(np.clip(extra / rows.stored / rounds, 40, 60))
    schedule = np.split(np.geomspace(0.15, 0.003 if rounds == 1 else 0.001, rounds * count), rounds)
    if settings.certify:
        schedule = np.split(np.geomspace(0.15, 1e-4, 600 if extra < 100 * rows.stored else 1500), 6)
    kicks = (6 * rows.stored * (3 if settings.certify else 1) + extra) / len(schedule)

    for turn, steps in enumerate(schedule):
        settings.progress("Certifying" if settings.certify else "Polishing", turn, len(schedule))
        seed, rival = settings.seed + 2 * turn, best.emptied()

        def disturb(best: LocalSearch = best, seed: int = seed, steps: int = len(steps)) -> None:
            best.kick(kicks + min(steps, 40) * rows.stored / 4, seed + 1)

        def round_off(rival: LocalSearch = rival, seed: int = seed, steps: Floats = steps) -> None:
            bound.advance(rows.pool, steps)
            if bound.proven < start * PROVEN:
                rival.seed(bound.offers(), bound.level)
                rival.kick(kicks / 2, seed + 2)

        tasks = (
            [disturb, round_off] if settings.polish else [lambda: bound.advance(rows.pool, steps)]
        )  # noqa: B023
        with threads.limit(threads.count() if rows.problem.size > 200 else 1):
            threads.run(lambda task: task(), tasks)
        if settings.polish and rival.regret < best.regret * PROVEN and rival.feasible:
            best = rival
        if bound.proven >= best.regret * PROVEN:
            break
        if settings.certify and turn + 1 < len(schedule) and len(held := bound.held_back()):
            rows.deepen(held)
            best = LocalSearch(rows.problem, rows.pool, best.is_exemplar)
            if settings.polish:
                best.descend()
    if settings.polish and best.regret < start:
        best = polish(rows, best)
    return best, bound.proven
