"""Good exemplars for every count, from many down to one, in a single search.

Exemplars are dropped one at a time and the rest are swapped into place. As clusters grow, the
candidates are thinned to a dozen around each exemplar, so rows stay shallow all the way down.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from affinitas.runtime.arrays import Flags, Floats, Indices, how_many
from affinitas.solve.coarsen import promising
from affinitas.solve.decode import assign
from affinitas.solve.direct import filled
from affinitas.solve.polish import LocalSearch, polish
from affinitas.solve.problem import Problem, Settings
from affinitas.solve.rows import Rows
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
    search = _polished(rows, is_exemplar, most)
    if not search.feasible:
        return Descent([], np.empty(0))
    found, costs = [np.flatnonzero(search.is_exemplar)], [0.0]
    while (count := len(found[-1])) > 1:
        settings.progress("Scanning preferences", np.log(most / count), np.log(most))
        steps = list(_halving(rows, search.is_exemplar))
        # New candidates lower the cost at the same count; that is no plateau, so it is left out.
        found[-1], offset = steps[0][0], costs[-1] - steps[0][1]
        if len(steps) == 1:  # the rows are too shallow for even one step
            search = _polished(rows, search.is_exemplar, count - 1)
            if not search.feasible:
                break
            steps.append((np.flatnonzero(search.is_exemplar), search.regret))
        found += [exemplars for exemplars, _ in steps[1:]]
        costs += [regret + offset for _, regret in steps[1:]]
        if (count := len(found[-1])) > 1:
            rows = _candidates(problem, rows, found[-1], settings)
            search = _polished(rows, problem.flags(found[-1]), count)
    return Descent(found, np.array(costs))


def _polished(rows: Rows, is_exemplar: Flags, count: int) -> LocalSearch:
    rows.problem = replace(rows.problem, n_clusters=count)
    return polish(rows, LocalSearch(rows.problem, rows.pool, is_exemplar), roughly=True)


def _halving(rows: Rows, is_exemplar: Flags) -> Iterator[tuple[Indices, float]]:
    """Exemplars and regrets from this count to half of it, or until a row has no exemplar."""
    count = how_many(is_exemplar)
    least = count // 2 if count > 3 else 1
    search = LocalSearch(replace(rows.problem, n_clusters=least), rows.pool, is_exemplar)
    search.descend(count)
    yield np.flatnonzero(search.is_exemplar), search.regret
    while count > least:
        count = max(least, count - 1 - count // 512)
        search.descend(count, everywhere=False)
        if search.unserved().any():
            return
        yield np.flatnonzero(search.is_exemplar), search.regret


def _candidates(problem: Problem, rows: Rows, exemplars: Indices, settings: Settings) -> Rows:
    """Rows that are deep enough for the next halving."""
    dense = problem.source.complete and not problem.n_neighbors
    if not dense or 2 * _CANDIDATES * len(exemplars) >= how_many(problem.allowed):
        rows.fill(_DEPTH)
        return rows
    each = max(_CANDIDATES, 4 * _CANDIDATES // len(exemplars))
    kept = promising(problem, assign(problem, problem.flags(exemplars), rows), each, settings.seed)
    return filled(problem.narrowed(kept), _DEPTH, settings)
