"""The ways from a problem to its exemplars, and the choice among them."""

from dataclasses import dataclass, replace

import numpy as np

from affinitas.runtime.arrays import Flags
from affinitas.solve import sweep
from affinitas.solve.coarsen import condense, promising, recentre
from affinitas.solve.decode import Assignment, assign, cover, medoids, require_choices
from affinitas.solve.improve import improve
from affinitas.solve.polish import LocalSearch, polish
from affinitas.solve.problem import NoExemplarError, Problem, Run, Settings
from affinitas.solve.rows import Rows
from affinitas.solve.sizing import Forecast, forecast
from affinitas.solve.stopping import pass_messages

#: Representatives for each expected cluster.
_REPRESENTATIVES = 30
#: From this cluster size on, coarsening is faster than exact messages.
_LARGE_CLUSTER = 80
#: The most pairs that refining keeps: it limits the candidates, or on huge inputs is left out.
_REFINING_PAIRS = 12_000_000


@dataclass(frozen=True)
class Outcome:
    assignment: Assignment
    run: Run
    price: float = 0.0
    regrets: tuple[float, float] | None = None  # this solution's, and the least possible


def solve(problem: Problem, settings: Settings) -> Outcome:
    """Choose a route from the data and the settings alone, never from the machine."""
    expected = forecast(problem)
    count = max(400, int(_REPRESENTATIVES * expected.clusters))
    if settings.method == "approximate":
        coarsen = count < 0.8 * problem.size
    else:
        large = expected.size * problem.allowed.mean()
        coarsen = (
            settings.method == "auto" and large > _LARGE_CLUSTER and count < problem.size / 2.5
        )
        if (
            settings.method == "auto"
            and large * problem.size > _REFINING_PAIRS
            and large > 4 * _LARGE_CLUSTER
        ):
            # A few huge clusters among many small ones.
            coarsen, count = True, min(count, int(problem.size / 2.5))
    if coarsen and problem.source.complete and not problem.n_neighbors:
        return _coarsened(problem, expected, count, settings)
    return _direct(problem, expected, settings)


def _filled(problem: Problem, depth: int, settings: Settings, *, messages: bool = False) -> Rows:
    rows = Rows(problem, messages=messages)
    rows.fill(depth, settings.progress)
    require_choices(rows)
    return rows


def _direct(problem: Problem, expected: Forecast, settings: Settings) -> Outcome:
    rows = _filled(problem, expected.depth(problem), settings, messages=True)
    if settings.textbook and not problem.n_clusters and (plain := _all_alike(rows)) is not None:
        run, is_exemplar, belief = (
            Run(np.zeros(0, sweep.RECORD), True, True),
            plain,
            problem.preference,
        )
    else:
        messages, run = pass_messages(rows, expected, settings)
        is_exemplar, belief = messages.is_exemplar, messages.belief
        del messages
    rows.drop_messages()
    if not (settings.polish or problem.n_clusters) and len(run.history):
        # scikit-learn's last steps: assign, move to the medoids, and assign again.
        is_exemplar = medoids(rows, cover(rows, is_exemplar, belief).owner)
    if not (settings.polish or problem.n_clusters):
        found = cover(rows, is_exemplar, belief)
        if not settings.certify:
            return Outcome(found, run)
        is_exemplar = problem.flags(found.exemplars)
    return _searched(rows, is_exemplar, run, settings)


def _all_alike(rows: Rows) -> Flags | None:
    """scikit-learn's answer where all similarities, and all preferences, are equal."""
    problem, pool = rows.problem, rows.pool
    nearest, preference = pool.similarity[pool.start + 1], problem.preference
    if nearest.min() < nearest.max() or preference.min() < preference.max():
        return None
    points = np.arange(problem.size)
    for i in points:
        others = points[points != i]
        if (
            problem.source.pairs(np.full(len(others), i), others) * problem.weight[i] != nearest[0]
        ).any():
            return None
    return (points == 0) | (preference[0] > nearest[0])


def _searched(rows: Rows, is_exemplar: Flags, run: Run, settings: Settings) -> Outcome:
    """Polish, improve and certify, as far as the settings ask."""
    problem = rows.problem
    search = LocalSearch(problem, rows.pool, is_exemplar)
    if settings.polish or problem.n_clusters:
        search = polish(rows, search)
    else:
        while len(
            unserved := np.flatnonzero(search.unserved() & (rows.pool.limit > problem.preference))
        ):
            rows.deepen(unserved)
            search = LocalSearch(problem, rows.pool, is_exemplar)
    proven = 0.0
    if settings.polish or settings.certify:
        search, proven = improve(rows, search, settings)
    if settings.polish or problem.n_clusters:
        is_exemplar = search.exemplars()
    found = assign(problem, is_exemplar, rows)
    regret = float((rows.pool.similarity[rows.pool.start] - found.value).sum())
    price = search.marginal_value() if problem.n_clusters else 0.0
    return Outcome(found, run, price, (regret, proven) if settings.certify else None)


def _coarsened(problem: Problem, expected: Forecast, count: int, settings: Settings) -> Outcome:
    settings.progress("Choosing representatives", 0, 1)
    coarse, points = condense(problem, count, settings.seed)
    try:
        first = solve(coarse, replace(settings, certify=False, method="auto"))
    except NoExemplarError:  # forbidden pairs defeat the sample, but perhaps not the whole
        return _direct(problem, expected, settings)
    run = replace(first.run, exact=False)
    budget = min(max(150 * problem.size, 4_000_000), _REFINING_PAIRS) // problem.size
    searching = settings.polish and budget >= 40
    start = problem.flags(points[first.assignment.exemplars])
    found = recentre(problem, start, 3 if searching else 20, settings.progress)
    outcome = Outcome(found, run, first.price)

    clusters = len(found.exemplars)
    sizes = np.bincount(found.owner[found.owner >= 0])
    allowed = np.count_nonzero(problem.allowed)
    depth = (
        int(min(2.5 * (sizes @ sizes) / problem.size, problem.size) * allowed / problem.size) + 24
    )
    if searching and depth > budget:
        outcome = _refined(problem, outcome, int(budget / min(2.5, clusters)), settings)
    if settings.certify or (searching and depth <= budget) or (found.owner < 0).any():
        typical = int(np.median(sizes[found.owner]) * allowed / problem.size)
        rows = _filled(problem, min(depth, int(2.5 * typical) + 24), settings)
        outcome = _searched(rows, problem.flags(outcome.assignment.exemplars), run, settings)
    return outcome


def _refined(problem: Problem, outcome: Outcome, each: int, settings: Settings) -> Outcome:
    """Search on all the rows but only some columns, chosen anew around each solution."""
    for turn in range(3):
        found = outcome.assignment
        kept = promising(problem, found, each if turn == 0 else each // 3, settings.seed + turn)
        narrow = replace(problem, preference=np.where(kept, problem.preference, -np.inf))
        per_cluster = np.count_nonzero(kept) / len(found.exemplars)
        rows = _filled(narrow, int(2.5 * per_cluster) + 8, settings)
        search = polish(rows, LocalSearch(narrow, rows.pool, problem.flags(found.exemplars)))
        if turn == 0:
            search, _ = improve(rows, search, replace(settings, certify=False))
        better = assign(narrow, search.exemplars(), rows)
        price = search.marginal_value() if problem.n_clusters else 0.0
        outcome = Outcome(better, outcome.run, price)
        if not better.value.sum() > found.value.sum() + 1e-5 * search.regret:
            break
    return outcome
