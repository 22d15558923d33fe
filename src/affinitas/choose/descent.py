"""Good exemplars for every count, from many down to one, in a single search.

Exemplars are dropped one at a time and the rest are swapped into place. As clusters grow, the
candidates are thinned to a dozen around each exemplar, so rows stay shallow all the way down.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from affinitas.problem.problem import Problem
from affinitas.runtime.arrays import Flags, Floats, Indices, how_many
from affinitas.solve.assign import assign
from affinitas.solve.candidates import promising
from affinitas.solve.forecast import forecast
from affinitas.solve.local.search import LocalSearch, polish
from affinitas.solve.messages.stopping import pass_messages
from affinitas.solve.rows import Rows, build_rows
from affinitas.solve.solution import Settings

#: Candidates for each exemplar, and in all at least. Rows reach past a halving of their clusters.
_CANDIDATES, _LEAST_CANDIDATES, _DEPTH = 12, 48, 72
#: Among pairs of points, this many iterations of messages give a start as good as any.
_ITERATIONS = 24
#: From this count on, exemplars are dropped several at a time.
_STRIDE = 512


class Descent(NamedTuple):
    """Solutions by falling count. Only the differences between costs have meaning."""

    exemplars: list[Indices]
    cost: Floats


def descend(problem: Problem, most: int, settings: Settings) -> Descent:
    """From `most` exemplars to one, to the fixed ones, or to the fewest that reach every point."""
    problem = replace(problem, n_clusters=most)
    rows = build_rows(problem, _DEPTH // 2, settings.progress, messages=True)
    brief = Settings(max_iter=_ITERATIONS, seed=settings.seed, progress=settings.progress)
    is_exemplar = pass_messages(rows, forecast(problem), brief, exact=False)[0]
    fewest = max(1, how_many(problem.fixed))
    rows.drop_messages()
    search = _polished(rows, is_exemplar, most)
    if not search.feasible:
        return Descent([], np.empty(0))
    found, costs = [np.flatnonzero(search.is_exemplar)], [0.0]
    while (count := len(found[-1])) > fewest:
        settings.progress("Scanning preferences", np.log(most / count), np.log(most))
        steps = list(_halving(rows, search.is_exemplar, fewest))
        # New candidates lower the cost at the same count; that is no plateau, so it is left out.
        found[-1], offset = steps[0][0], costs[-1] - steps[0][1]
        if len(steps) == 1:  # the rows are too shallow for even one step
            search = _polished(rows, search.is_exemplar, count - 1)
            if not search.feasible:
                break
            steps.append((np.flatnonzero(search.is_exemplar), search.regret))
        found += [exemplars for exemplars, _ in steps[1:]]
        costs += [regret + offset for _, regret in steps[1:]]
        if (count := len(found[-1])) > fewest:
            rows = _candidates(problem, rows, found[-1], settings)
            search = _polished(rows, problem.flags(found[-1]), count)
    return Descent(found, np.array(costs))


def _polished(rows: Rows, is_exemplar: Flags, count: int) -> LocalSearch:
    return polish(
        LocalSearch(replace(rows.problem, n_clusters=count), rows, is_exemplar), roughly=True
    )


def _halving(rows: Rows, is_exemplar: Flags, fewest: int) -> Iterator[tuple[Indices, float]]:
    """Exemplars and regrets from this count to half of it, or until a row has no exemplar."""
    count = how_many(is_exemplar)
    least = max(fewest, count // 2)
    search = LocalSearch(replace(rows.problem, n_clusters=least), rows, is_exemplar)
    search.descend(count)
    yield np.flatnonzero(search.is_exemplar), search.regret
    while count > least:
        count = max(least, count - 1 - count // _STRIDE)
        search.descend(count, everywhere=False)
        if search.unserved().any():
            return
        yield np.flatnonzero(search.is_exemplar), search.regret


def _candidates(problem: Problem, rows: Rows, exemplars: Indices, settings: Settings) -> Rows:
    """Rows that are deep enough for the next halving."""
    if not problem.can_be_sampled or 2 * _CANDIDATES * len(exemplars) >= how_many(problem.allowed):
        rows.fill(_DEPTH)
        return rows
    each = max(_CANDIDATES, _LEAST_CANDIDATES // len(exemplars))
    kept = promising(assign(problem, problem.flags(exemplars), rows), each, settings.seed)
    return build_rows(problem.narrowed(kept), _DEPTH, settings.progress)
