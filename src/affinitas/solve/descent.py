"""Good exemplars for every count, from many down to one, in a single search.

Exemplars are dropped one at a time and the rest are swapped into place. As clusters grow, the
candidates are thinned to a dozen around each exemplar, so rows stay shallow all the way down.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from affinitas.runtime.arrays import Floats, Indices, how_many
from affinitas.solve.coarsen import promising
from affinitas.solve.decode import assign
from affinitas.solve.direct import filled
from affinitas.solve.polish import LocalSearch, polish
from affinitas.solve.problem import Problem, Settings
from affinitas.solve.sizing import forecast
from affinitas.solve.stopping import pass_messages

_CANDIDATES = 12
_DEPTH = 6 * _CANDIDATES


class Descent(NamedTuple):
    """Solutions by falling count. Only the differences between costs have meaning."""

    exemplars: list[Indices]
    cost: Floats


def descend(problem: Problem, most: int, settings: Settings) -> Descent:
    """From `most` exemplars to one, or to the fewest found that reach every point."""
    problem = replace(problem, n_clusters=most)
    rows = filled(problem, _DEPTH // 2, settings, messages=True)
    brief = replace(settings, damping=None, max_iter=24, convergence_iter=None, method="auto")
    is_exemplar = pass_messages(rows, forecast(problem), brief)[0].is_exemplar
    rows.drop_messages()
    thinning = problem.source.complete and not problem.n_neighbors
    found: list[Indices] = []
    costs: list[float] = []
    count = most
    while True:
        # A search holds while the count halves; by then its rows are too shallow.
        least = count // 2 if count > 3 else 1
        rows.problem = replace(rows.problem, n_clusters=count)
        search = polish(rows, LocalSearch(rows.problem, rows.pool, is_exemplar), roughly=True)
        if not search.feasible:
            break
        if not found:
            found, costs = [np.flatnonzero(search.is_exemplar)], [0.0]
        found[-1] = np.flatnonzero(search.is_exemplar)
        rows.problem = replace(rows.problem, n_clusters=least)
        search = LocalSearch(rows.problem, rows.pool, search.is_exemplar)
        search.descend(count)
        offset, started = costs[-1] - search.regret, count
        while count > least:
            settings.progress("Scanning preferences", np.log(most / count), np.log(most))
            fewer = max(least, count - 1 - count // 512)
            search.descend(fewer, everywhere=False)
            is_exemplar = search.is_exemplar.copy()
            if search.unserved().any():
                break
            found.append(np.flatnonzero(is_exemplar))
            costs.append(search.regret + offset)
            count = fewer
        if count == 1:
            break
        if count == started:  # not even one step: let a full polish with deeper rows try it
            rows.problem = replace(rows.problem, n_clusters=count - 1)
            search = polish(rows, LocalSearch(rows.problem, rows.pool, is_exemplar))
            if not search.feasible:
                break
            found.append(np.flatnonzero(search.is_exemplar))
            costs.append(search.regret + offset)
            count -= 1
        is_exemplar = problem.flags(found[-1])
        if thinning and 2 * _CANDIDATES * count < how_many(problem.allowed):
            each = max(_CANDIDATES, 4 * _CANDIDATES // count)
            kept = promising(problem, assign(problem, is_exemplar, rows), each, settings.seed)
            rows = filled(problem.narrowed(kept), _DEPTH, settings)
        else:
            rows.fill(_DEPTH)
    return Descent(found, np.array(costs))
