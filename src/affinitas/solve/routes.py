"""The ways from a problem to its exemplars, and the choice among them."""

from dataclasses import dataclass, replace

import numpy as np

from affinitas.runtime.arrays import Flags, Floats, Indices
from affinitas.similarity.neighbours import Neighbours, can_approximate, is_huge, pays
from affinitas.solve import sweep
from affinitas.solve.coarsen import condense, promising, recentre, sampled
from affinitas.solve.decode import Assignment, assign, cover, medoids, require_choices
from affinitas.solve.improve import certify, improve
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
#: Roughly the most pairs that repeated assignment may compare.
_ASSIGNING_PAIRS = 4e9


@dataclass(frozen=True)
class Proof:
    """No clustering comes closer than `shortfall` to giving every point its `top` value."""

    top: Floats
    shortfall: float


@dataclass(frozen=True)
class Outcome:
    assignment: Assignment
    run: Run
    price: float = 0.0
    proof: Proof | None = None


def solve(problem: Problem, settings: Settings) -> Outcome:
    """Choose a route from the data and the settings alone, never from the machine."""
    expected = forecast(problem)
    if problem.n_neighbors:
        many = settings.method == "approximate" or (
            settings.method == "auto" and is_huge(problem.source)
        )
        if many and can_approximate(problem.source):
            return _by_neighbours(problem, expected, settings)
        return _direct(problem, expected, settings)
    if settings.method == "exact" or not problem.source.complete:
        return _direct(problem, expected, settings)
    huge, willing = is_huge(problem.source), settings.method == "approximate"
    size = expected.size * problem.allowed.mean()
    count = max(400, int(_REPRESENTATIVES * expected.clusters))
    if huge:
        count = min(count, max(30_000, int(10 * expected.clusters)))
    if size > _LARGE_CLUSTER and count < problem.size / 2.5:
        return _coarsened(problem, expected, count, settings)
    if size > 4 * _LARGE_CLUSTER and problem.size > max(
        1000, 5 * expected.clusters * bool(problem.n_clusters)
    ):
        # A few huge clusters among many small ones.
        return _coarsened(problem, expected, int(problem.size / 2.5), settings)
    if willing and count < 0.8 * problem.size:
        return _coarsened(problem, expected, count, settings)
    if (huge or willing) and can_approximate(problem.source):
        return _by_neighbours(problem, expected, settings)
    return _direct(problem, expected, settings)


def _by_neighbours(problem: Problem, expected: Forecast, settings: Settings) -> Outcome:
    """Solve on a graph of approximate neighbours, then give each point its truly best exemplar."""
    depth = problem.n_neighbors or min(120, int(2 * expected.size) + 24)
    source = Neighbours(problem.source, depth + 1, settings.seed, settings.progress)
    graph = replace(problem, source=source, n_neighbors=depth)
    found = _direct(
        graph, replace(expected, typical_size=problem.size), replace(settings, certify=False)
    )
    del source, graph
    settings.progress("Assigning", 0, 1)
    start = problem.flags(found.assignment.exemplars)
    exact = recentre(
        replace(problem, n_neighbors=None), start, _rounds(problem, start, 0, 2), settings.progress
    )
    outcome = Outcome(exact, replace(found.run, exact=False), found.price)
    if settings.certify:
        return _certified(filled(problem, expected.depth(problem), settings), outcome, settings)[0]
    return outcome


def _rounds(problem: Problem, is_exemplar: Flags, least: int, most: int) -> int:
    """How often assigning every point again is affordable."""
    if not problem.source.exhaustive:
        return most
    return int(
        np.clip(_ASSIGNING_PAIRS / problem.size / np.count_nonzero(is_exemplar), least, most)
    )


def filled(problem: Problem, depth: int, settings: Settings, *, messages: bool = False) -> Rows:
    rows = Rows(problem, messages=messages)
    rows.fill(depth, settings.progress)
    require_choices(rows)
    return rows


def _direct(problem: Problem, expected: Forecast, settings: Settings) -> Outcome:
    rows = filled(problem, expected.depth(problem), settings, messages=True)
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
    if settings.polish or problem.n_clusters:
        outcome = _searched(rows, is_exemplar, run, settings, harder=settings.polish)
    else:
        if len(run.history):
            # scikit-learn's last steps: assign, move to the medoids, and assign again.
            is_exemplar = medoids(rows, cover(rows, is_exemplar, belief).owner)
        outcome = Outcome(cover(rows, is_exemplar, belief), run)
    if settings.certify and not settings.polish:
        return _certified(rows, outcome, settings)[0]
    return outcome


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


def _searched(
    rows: Rows, is_exemplar: Flags, run: Run, settings: Settings, *, harder: bool
) -> Outcome:
    """Polish these exemplars; `harder` first looks beyond the nearest local optimum."""
    problem, shortfall = rows.problem, None
    search = LocalSearch(problem, rows.pool, is_exemplar)
    if harder:
        search, shortfall = improve(rows, polish(rows, search, roughly=True), settings)
    search = polish(rows, search)
    found = assign(problem, search.exemplars(), rows)
    outcome = Outcome(found, run, search.marginal_value())
    if shortfall is None or not settings.certify:
        return outcome
    return replace(outcome, proof=Proof(rows.pool.similarity[rows.pool.start], shortfall))


def _certified(rows: Rows, outcome: Outcome, settings: Settings) -> tuple[Outcome, Indices]:
    """Add a proof without changing the answer. Also returns the columns that the proof favours."""
    problem, is_exemplar = rows.problem, rows.problem.flags(outcome.assignment.exemplars)
    while len(
        short := np.flatnonzero((rows.first_open(is_exemplar)[0] < 0) & (rows.pool.limit > -np.inf))
    ):
        rows.deepen(short)
    bound = certify(rows, LocalSearch(problem, rows.pool, is_exemplar), outcome.price, settings)
    proof = Proof(rows.pool.similarity[rows.pool.start], bound.proven)
    return replace(outcome, proof=proof), bound.offers()


def _coarsened(problem: Problem, expected: Forecast, count: int, settings: Settings) -> Outcome:
    settings.progress("Choosing representatives", 0, 1)
    coarse, points = condense(problem, count, settings.seed)
    try:
        first = solve(coarse, replace(settings, certify=False, method="auto"))
    except NoExemplarError:  # forbidden pairs defeat the sample, but perhaps not the whole
        return _direct(problem, expected, settings)
    run = replace(first.run, exact=False)
    pairs = max(150 * problem.size, _REFINING_PAIRS // 4) if problem.n_clusters else _REFINING_PAIRS
    budget = min(pairs, _REFINING_PAIRS) // problem.size
    searching = settings.polish and budget >= 40
    start = problem.flags(points[first.assignment.exemplars])
    found = recentre(
        problem,
        start,
        _rounds(problem, start, 2, 3 if searching or problem.source.exhaustive else 20),
        settings.progress,
    )
    outcome = Outcome(found, run, first.price)

    clusters = len(found.exemplars)
    sizes = np.bincount(found.owner[found.owner >= 0])
    allowed = np.count_nonzero(problem.allowed)
    depth = (
        int(min(2.5 * (sizes @ sizes) / problem.size, problem.size) * allowed / problem.size) + 24
    )
    typical = int(np.median(sizes[found.owner]) * allowed / problem.size)
    if (searching and depth <= budget) or (found.owner < 0).any():
        rows = filled(problem, min(depth, int(2.5 * typical) + 24), settings)
        # The sample has had the long search; repeating it pays only where it is cheap or asked for.
        harder = settings.polish and bool(
            settings.certify or problem.n_clusters or problem.size < 4000
        )
        outcome = _searched(rows, problem.flags(found.exemplars), run, settings, harder=harder)
    elif searching:
        each = int(min(budget / 2.5, 24 + 400 / clusters))
        for turn in range(3):
            before = outcome.assignment
            kept = promising(
                problem, before, each if turn == 0 else each // 2, settings.seed + turn
            )
            outcome = _refined(problem, outcome, kept, settings, harder=turn == 0)
            if (
                turn
                and len(np.setdiff1d(outcome.assignment.exemplars, before.exemplars))
                <= clusters / 20
            ):
                break
    elif settings.polish and problem.source.exhaustive:
        outcome = _refined_on_sample(problem, outcome, settings)
    if settings.certify and outcome.proof is None:
        outcome, offers = _certified(
            filled(problem, int(1.2 * typical) + 24, settings), outcome, settings
        )
        if searching:
            kept = problem.flags(np.append(offers[: 30 * clusters], outcome.assignment.exemplars))
            outcome = _refined(problem, outcome, kept, settings, harder=True)
    return outcome


def _refined_on_sample(problem: Problem, outcome: Outcome, settings: Settings) -> Outcome:
    """Search among central points on a sample of the rows, and keep the result if it is better.

    In many dimensions representatives misjudge how many exemplars pay; real rows do not.
    """
    before, rows = outcome.assignment, _REFINING_PAIRS // 64
    kept = promising(problem, before, 16, settings.seed)
    small, points = sampled(
        problem, before, kept, min(rows, 400 * len(before.exemplars)), settings.seed
    )
    start = replace(outcome, assignment=assign(small, problem.flags(before.exemplars)[points]))
    better = _refined(small, start, kept[points], settings, harder=True)
    is_exemplar = problem.flags(points[better.assignment.exemplars])
    after = recentre(problem, is_exemplar, _rounds(problem, is_exemplar, 1, 8), settings.progress)
    return replace(better, assignment=after) if after.value.sum() > before.value.sum() else outcome


def _refined(
    problem: Problem, outcome: Outcome, kept: Flags, settings: Settings, *, harder: bool
) -> Outcome:
    """Search on all the rows but only the kept columns."""
    exemplars = outcome.assignment.exemplars
    narrow = problem.narrowed(kept)
    depth = int(2.5 * np.count_nonzero(kept) / len(exemplars)) + 8
    if rough := pays(problem.source, int(np.count_nonzero(kept))):
        source = Neighbours(problem.source, depth + 1, settings.seed, settings.progress)
        narrow = replace(narrow, source=source, n_neighbors=depth)
    rows, settings = filled(narrow, depth, settings), replace(settings, certify=False)
    better = _searched(rows, problem.flags(exemplars), outcome.run, settings, harder=harder)
    if rough:
        better = replace(better, assignment=assign(problem, problem.flags(better.assignment.exemplars)))
    if better.assignment.value.sum() < outcome.assignment.value.sum():
        return outcome
    return replace(better, proof=outcome.proof)
