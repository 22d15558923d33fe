"""From exemplars found on representatives to good ones for all the points, within a memory budget.

While rows of all points and all candidates fit the budget, the result is fully polished. Beyond
that the candidates are thinned; beyond that the rows are sampled, or exemplars only recentred.
"""

from dataclasses import replace

import numpy as np

from affinitas.runtime.arrays import Flags, how_many
from affinitas.search.neighbours import Neighbours, pays
from affinitas.solve.coarsen import promising, recentre, sampled
from affinitas.solve.decode import Assignment, assign
from affinitas.solve.direct import Outcome, better, certified, filled, searched
from affinitas.solve.problem import Problem, Settings

#: The most pairs that refining keeps at once.
_PAIRS = 12_000_000
#: Roughly the most pairs that repeated assignment may compare.
_COMPARISONS = 4e9


def recentred(
    problem: Problem, start: Flags, least: int, most: int, settings: Settings
) -> Assignment:
    """`recentre`, for as many rounds as assigning every point again is affordable."""
    if problem.source.exhaustive:
        most = int(np.clip(_COMPARISONS / problem.size / how_many(start), least, most))
    return recentre(problem, start, most, settings.progress)


def refine(problem: Problem, start: Flags, coarse: Outcome, settings: Settings) -> Outcome:
    searching = settings.polish and 40 * problem.size <= _PAIRS
    found = recentred(
        problem, start, 2, 3 if searching or problem.source.exhaustive else 20, settings
    )
    outcome = Outcome(found, replace(coarse.run, exact=False), coarse.price)

    clusters, share = len(found.exemplars), problem.allowed.mean()
    sizes = np.bincount(found.labels)[found.labels]
    depth = int(min(2.5 * sizes.mean(), problem.size) * share) + 24
    typical = int(np.median(sizes) * share)
    # A given count should cost little more than a default fit, however few its clusters are.
    fits = depth * problem.size <= (_PAIRS // 2 if 0 < (problem.n_clusters or 0) < 30 else _PAIRS)
    small = problem.size < 4000 and depth * problem.size <= _PAIRS // 4
    if searching and not small and (problem.n_clusters or not fits):
        outcome = _among_promising(problem, outcome, 1 if fits else 3, settings)
    elif settings.polish and not searching and problem.source.exhaustive:
        outcome = _on_sample(problem, outcome, settings)
    if (searching and fits) or (outcome.assignment.owner < 0).any():
        rows = filled(problem, min(depth, int(2.5 * typical) + 24), settings, outcome)
        start = problem.flags(outcome.assignment.exemplars)
        harder = settings.polish and (settings.certify or small)
        outcome = searched(rows, start, outcome.run, settings, harder=harder)
    if settings.certify and outcome.proof is None:
        outcome, offers = certified(
            filled(problem, int(1.2 * typical) + 24, settings, outcome), outcome, settings
        )
        if searching:
            kept = problem.flags(np.append(offers[: 30 * clusters], outcome.assignment.exemplars))
            outcome = _among(problem, outcome, kept, settings, harder=True)
    return outcome


def _among_promising(problem: Problem, outcome: Outcome, turns: int, settings: Settings) -> Outcome:
    """Search among candidates chosen anew around each solution, until it stays put."""
    clusters = len(outcome.assignment.exemplars)
    each = int(min(_PAIRS / problem.size / 2.5, 24 + 400 / clusters))
    for turn in range(turns):
        before = outcome.assignment
        kept = promising(problem, before, each if turn == 0 else each // 2, settings.seed + turn)
        # Where a few clusters are huge, the search on representatives has found the better region.
        harder = turn == 0 and (clusters > 40 or problem.size < 2000 * clusters)
        outcome = _among(problem, outcome, kept, settings, harder=harder)
        moved = np.setdiff1d(outcome.assignment.exemplars, before.exemplars)
        if turn and len(moved) <= clusters / 20:
            break
    return outcome


def _on_sample(problem: Problem, outcome: Outcome, settings: Settings) -> Outcome:
    """Search among central points on a sample of the rows.

    In many dimensions representatives misjudge how many exemplars pay; real rows do not.
    """
    before = outcome.assignment
    kept = promising(problem, before, 16, settings.seed)
    rows = min(_PAIRS // 64, 400 * len(before.exemplars))
    small, points = sampled(problem, before, kept, rows, settings.seed)
    start = replace(outcome, assignment=assign(small, problem.flags(before.exemplars)[points]))
    found = _among(small, start, kept[points], settings, harder=True)
    after = recentred(problem, problem.flags(points[found.assignment.exemplars]), 1, 8, settings)
    return better(outcome, replace(found, assignment=after))


def _among(
    problem: Problem, outcome: Outcome, kept: Flags, settings: Settings, *, harder: bool
) -> Outcome:
    """Search on all the rows but only the kept columns."""
    exemplars, narrow = outcome.assignment.exemplars, problem.narrowed(kept)
    depth = int(2.5 * how_many(kept) / len(exemplars)) + 8
    if rough := pays(problem.source, how_many(kept)):
        source = Neighbours(problem.source, depth + 1, settings.seed, settings.progress)
        narrow = replace(narrow, source=source, n_neighbors=depth)
    rows, settings = filled(narrow, depth, settings, outcome), replace(settings, certify=False)
    found = searched(rows, problem.flags(exemplars), outcome.run, settings, harder=harder)
    if rough:
        found = replace(
            found, assignment=assign(problem, problem.flags(found.assignment.exemplars))
        )
    return better(outcome, found)
