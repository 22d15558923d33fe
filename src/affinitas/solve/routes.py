"""Choosing among exact rows, representatives and approximate neighbours."""

from dataclasses import replace

from affinitas.search.matrix import Matrix
from affinitas.search.neighbours import Neighbours, can_approximate, is_huge
from affinitas.solve.coarsen import condense
from affinitas.solve.direct import Outcome, better, certified, directly, filled, on_table
from affinitas.solve.problem import NoExemplarError, Problem, Settings
from affinitas.solve.refine import recentred, refine
from affinitas.solve.sizing import LARGE_CLUSTER, Forecast, by_count, forecast
from affinitas.solve.swaps import Table
from affinitas.solve.table import tabulated


def solve(problem: Problem, settings: Settings) -> Outcome:
    """The route follows from the data and the settings alone, never from the machine."""
    if settings.method == "exact":
        return directly(problem, forecast(problem), settings)
    # A given count is enough to choose a table or representatives, which need no other forecast.
    expected = by_count(problem) if problem.n_clusters else forecast(problem)
    roomy, willing = problem.size > 10 * expected.clusters + 160, settings.method == "approximate"
    if roomy and (table := tabulated(problem, expected, settings)):
        return _by_table(problem, table, expected, settings)
    if problem.n_clusters and not _representatives(problem, expected, willing):
        expected = forecast(problem)
    if count := _representatives(problem, expected, willing):
        return _coarsened(problem, count, settings)
    if is_huge(problem.source) or (willing and can_approximate(problem.source)):
        return _by_neighbours(problem, expected, settings)
    return directly(problem, expected, settings)


def _representatives(problem: Problem, expected: Forecast, willing: bool) -> int:
    """How many to coarsen to, or zero if that does not pay."""
    if problem.n_neighbors or not problem.source.complete:
        return 0
    size = expected.size * problem.allowed.mean()
    count = max(400, min(1200, problem.size // 10), int(30 * expected.clusters))
    if is_huge(problem.source):
        count = min(count, max(30_000, int(10 * expected.clusters)))
    most = int(problem.size / 2.5)
    if (size > LARGE_CLUSTER and count < most) or (willing and count < 2 * most):
        return count
    # A few huge clusters among many small ones would make rows as deep as a matrix. With a given
    # count, outliers take more of the exemplars than a forecast sees, so the rest are larger still.
    deep = problem.n_clusters or size > 4 * LARGE_CLUSTER or size * problem.size > 5e6
    if deep and size > LARGE_CLUSTER and most > max(400, 2 * (problem.n_clusters or 0)):
        return most
    return 0


def _coarsened(problem: Problem, count: int, settings: Settings) -> Outcome:
    settings.progress("Choosing representatives", 0, 1)
    coarse, points = condense(problem, count, settings.seed)
    if coarse.size < 0.9 * problem.size:
        try:
            effort = min(1 + problem.size / 3000, 12)
            first = solve(coarse, replace(settings, certify=False, method="auto", effort=effort))
            return refine(
                problem, problem.flags(points[first.assignment.exemplars]), first, settings
            )
        except NoExemplarError:  # forbidden pairs defeat the sample, but perhaps not the whole
            pass
    return directly(problem, forecast(problem), settings)


def _by_table(problem: Problem, table: Table, expected: Forecast, settings: Settings) -> Outcome:
    """Solve on a few representatives, and go on from there with all pairs."""
    count = int(min(problem.size / 2.5, 12 * expected.clusters + 32))
    coarse, points = condense(
        replace(problem, source=Matrix(table.similarity)), count, settings.seed
    )
    first = solve(coarse, replace(settings, certify=False, method="exact"))
    start, run = points[first.assignment.exemplars], replace(first.run, exact=False)
    outcome = on_table(problem, table, start, run, settings)
    if not settings.certify:
        return outcome
    outcome, offers = certified(
        filled(problem, int(1.2 * expected.size) + 24, settings), outcome, settings
    )
    count = len(outcome.assignment.exemplars)
    if settings.polish and len(offers) >= count:
        return better(outcome, on_table(problem, table, offers[:count], run, settings))
    return outcome


def _by_neighbours(problem: Problem, expected: Forecast, settings: Settings) -> Outcome:
    """Solve on a graph of approximate neighbours, then give each point its truly best exemplar."""
    depth = problem.n_neighbors or min(120, int(2 * expected.size) + 24)
    source = Neighbours(problem.source, depth + 1, settings.seed, settings.progress)
    graph = replace(problem, source=source, n_neighbors=depth)
    found = directly(
        graph, replace(expected, typical_size=problem.size), replace(settings, certify=False)
    )
    del source, graph
    settings.progress("Assigning", 0, 1)
    start = problem.flags(found.assignment.exemplars)
    exact = recentred(
        replace(problem, n_neighbors=None), start, 0, 0 if problem.n_neighbors else 2, settings
    )
    outcome = Outcome(exact, replace(found.run, exact=False), found.price)
    if settings.certify:
        return certified(filled(problem, expected.depth(problem), settings), outcome, settings)[0]
    return outcome
