"""The stages of a plan. Each takes a solution, and returns one that is no worse."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from affinitas.problem.representatives import sampled
from affinitas.runtime.arrays import Flags, Floats, how_many
from affinitas.search.neighbours import Neighbours, is_worth_approximating
from affinitas.solve import limits
from affinitas.solve.assign import assign, cover
from affinitas.solve.bound import Prices
from affinitas.solve.candidates import promising
from affinitas.solve.forecast import Forecast
from affinitas.solve.local.improve import certifying_rounds, disturb, improve, searching_rounds
from affinitas.solve.local.search import LocalSearch, polish
from affinitas.solve.messages.stopping import pass_messages
from affinitas.solve.recentre import medoids, recentre
from affinitas.solve.rows import Rows, build_rows
from affinitas.solve.solution import Settings, Solution


@dataclass
class Workspace:
    """What the stages on one problem hand on to each other, besides the solution."""

    settings: Settings
    table: Floats | None = None  # of all similarities
    rows: Rows | None = None  # of all points and candidates, deep enough for a search
    belief: Floats = field(default_factory=lambda: np.empty(0))  # of the messages, in each point


class Stage(Protocol):
    """Its `str` says in plain words what it does."""

    def __call__(self, found: Solution, space: Workspace) -> Solution: ...


@dataclass(frozen=True)
class PassMessages:
    forecast: Forecast
    depth: int
    exact: bool  # whether rows must grow as deep as the messages ask

    def __str__(self) -> str:
        return "pass messages"

    def __call__(self, found: Solution, space: Workspace) -> Solution:
        problem, settings = found.problem, space.settings
        space.rows = rows = build_rows(problem, self.depth, settings.progress, messages=True)
        is_exemplar, space.belief, run = pass_messages(rows, self.forecast, settings, self.exact)
        rows.drop_messages()
        return replace(assign(problem, is_exemplar, rows), messages=run)


@dataclass(frozen=True)
class MoveToMedoids:
    """scikit-learn's last steps: assign, move to the medoids, and assign again."""

    def __str__(self) -> str:
        return "move each exemplar to its cluster's medoid"

    def __call__(self, found: Solution, space: Workspace) -> Solution:
        assert space.rows is not None
        if not len(found.messages.history):  # all was alike, and scikit-learn stops there
            return found
        start = cover(space.rows, found.is_exemplar, space.belief) if found.broken_rules else found
        return found.moved_to(cover(space.rows, medoids(start, space.rows), space.belief))


@dataclass(frozen=True)
class Recentre:
    rounds: tuple[int, int]  # at least and at most

    def __str__(self) -> str:
        return "move exemplars to their clusters' centres"

    def __call__(self, found: Solution, space: Workspace) -> Solution:
        problem, (least, most) = found.problem, self.rounds
        if problem.source.exhaustive:
            affordable = limits.COMPARISONS / problem.size / len(found.exemplars)
            most = int(np.clip(affordable, least, most))
        return recentre(found, most, space.settings.progress)


@dataclass(frozen=True)
class SearchTable:
    work: float  # of the kicks

    def __str__(self) -> str:
        return "add, drop and swap exemplars on a table of all pairs"

    def __call__(self, found: Solution, space: Workspace) -> Solution:
        assert space.table is not None
        search = LocalSearch(found.problem, space.table, found.is_exemplar)
        if self.work:
            search = disturb(polish(search, roughly=True), self.work, space.settings.seed)
        return _finish(found, polish(search))


@dataclass(frozen=True)
class SearchRows:
    kicks: bool

    def __str__(self) -> str:
        return "add, drop and swap exemplars"

    def __call__(self, found: Solution, space: Workspace) -> Solution:
        assert space.rows is not None
        search = LocalSearch(found.problem, space.rows, found.is_exemplar)
        if self.kicks:
            search = polish(search, roughly=True)
        if self.kicks and search.regret and search.feasible:
            prices, rounds = Prices(search, search.marginal_value()), searching_rounds(space.rows)
            search = improve(search, rounds, prices, space.settings, "Polishing")
            found = replace(found, bound=prices.bound())
        return _finish(found, polish(search))


@dataclass(frozen=True)
class SearchWithinBudget:
    """Among promising candidates, and then among all if their rows fit in `pairs`.

    How deep those rows are shows only once the clusters are known.
    """

    pairs: int

    def __str__(self) -> str:
        return f"add, drop and swap exemplars within a budget of {self.pairs:,} pairs"

    def __call__(self, found: Solution, space: Workspace) -> Solution:
        problem, settings = found.problem, space.settings
        mean, median = _depths(found, limits.SEARCH_CLUSTERS)
        fits = mean * problem.size <= self.pairs
        small = problem.size < limits.SMALL_POINTS and mean * problem.size <= limits.PAIRS // 4
        if not small and (problem.n_clusters or not fits):
            found = _search_promising(found, 1 if fits else limits.PROMISING_TURNS, settings)
        return _search_all(found, min(mean, median), space, kicks=small) if fits else found


@dataclass(frozen=True)
class SearchSample:
    """In many dimensions representatives misjudge how many exemplars pay; real rows do not."""

    def __str__(self) -> str:
        return "add, drop and swap central candidates on a sample of the points"

    def __call__(self, found: Solution, space: Workspace) -> Solution:
        problem, settings = found.problem, space.settings
        kept = promising(found, limits.SAMPLE_CANDIDATES, settings.seed)
        count = min(limits.PAIRS // limits.SAMPLE_DEPTH, limits.SAMPLE_ROWS * len(found.exemplars))
        small, points = sampled(problem, found.value, found.labels, kept, count, settings.seed)
        best = _search_among(assign(small, found.is_exemplar[points]), kept[points], settings)
        start = assign(problem, problem.flags(points[best.exemplars]))
        return found.improved_by(Recentre(limits.SAMPLE_ROUNDS)(start, space), price=best.price)


@dataclass(frozen=True)
class ServeStranded:
    """Forbidden pairs can leave points that the exemplars of a smaller problem do not reach."""

    def __str__(self) -> str:
        return ""

    def __call__(self, found: Solution, space: Workspace) -> Solution:
        if not found.broken_rules or found.is_local_optimum:
            return found
        return _search_all(found, min(_depths(found, limits.SEARCH_CLUSTERS)), space, kicks=False)


@dataclass(frozen=True)
class Certify:
    searches: bool  # whether to try the columns that the bound favours

    def __str__(self) -> str:
        return "prove a bound" + self.searches * " and try the exemplars that it favours"

    def __call__(self, found: Solution, space: Workspace) -> Solution:
        problem, settings, rows = found.problem, space.settings, space.rows
        if found.broken_rules or (found.bound and not found.certificate()[1]):
            return found
        in_rounds = self.searches and rows is not None
        if rows is None:
            depth = _depths(found, limits.BOUND_CLUSTERS)[1]
            rows = build_rows(problem, depth, settings.progress, found.owner)
        while len(short := rows.without(found.is_exemplar)):
            rows.deepen(short)
        search = LocalSearch(problem, rows, found.is_exemplar)
        search = polish(search, roughly=True) if in_rounds else search
        prices, rounds = Prices(search, found.price), certifying_rounds(rows, searches=in_rounds)
        search = improve(search, rounds, prices, settings, "Certifying")
        found = replace(found, bound=(bound := prices.bound()))
        if in_rounds:
            return _finish(found, polish(search))
        del search, prices, rows
        if not self.searches or not found.certificate()[1]:
            return found
        count = len(found.exemplars)
        if space.table is not None:
            start = assign(problem, problem.flags(bound.favoured[:count]) | problem.fixed)
            best = SearchTable(limits.table_work(problem.size, 0))(start, space)
            return found.improved_by(best, price=best.price, is_local_optimum=True)
        kept = problem.flags(bound.favoured[: limits.FAVOURED * count]) | found.is_exemplar
        return _search_among(found, kept, settings)


def _depths(found: Solution, clusters: float) -> tuple[int, int]:
    """The depth of rows that span this many clusters, for the mean and the median point."""
    problem, sizes = found.problem, np.bincount(found.labels)[found.labels]
    mean, median = min(sizes.mean(), problem.size / clusters), np.median(sizes)
    share = problem.allowed.mean()
    return limits.row_depth(mean * share, clusters), limits.row_depth(int(median * share), clusters)


def _finish(found: Solution, search: LocalSearch) -> Solution:
    rows = search.pairs if isinstance(search.pairs, Rows) else None
    best = assign(search.problem, search.exemplars(), rows)
    return found.moved_to(best, is_local_optimum=True, price=search.marginal_value())


def _search_all(found: Solution, depth: int, space: Workspace, *, kicks: bool) -> Solution:
    space.rows = build_rows(found.problem, depth, space.settings.progress, found.owner)
    return SearchRows(kicks)(found, space)


def _search_promising(found: Solution, turns: int, settings: Settings) -> Solution:
    """Search among candidates chosen anew around each solution, until it stays put."""
    size, clusters = found.problem.size, len(found.exemplars)
    affordable = limits.PAIRS / size / limits.SEARCH_CLUSTERS
    each = int(min(affordable, limits.PROMISING + limits.PROMISING_IN_ALL / clusters))
    kicks = clusters > limits.TABLE_CLUSTERS or size < limits.HUGE_CLUSTER * clusters
    for turn in range(turns):
        before, kept = found, promising(found, each // 2 if turn else each, settings.seed + turn)
        found = _search_among(found, kept, settings, kicks=kicks and not turn)
        moved = how_many(found.is_exemplar & ~before.is_exemplar)
        if turn and moved <= limits.SETTLED_SHARE * clusters:
            break
    return found


def _search_among(found: Solution, kept: Flags, settings: Settings, kicks: bool = True) -> Solution:
    """Search on all the rows but only the kept columns."""
    problem, narrow, count = found.problem, found.problem.narrowed(kept), how_many(kept)
    each, spare = count / len(found.exemplars), limits.THINNED_SPARE_SLOTS
    depth = limits.row_depth(each, limits.SEARCH_CLUSTERS, spare)
    if rough := is_worth_approximating(problem.source, count):
        source = Neighbours(problem.source, depth + 1, settings.seed, settings.progress)
        narrow = replace(narrow, source=source, n_neighbors=depth)
    best = _search_all(replace(found, problem=narrow), depth, Workspace(settings), kicks=kicks)
    whole = assign(problem, best.is_exemplar) if rough else replace(best, problem=problem)
    return found.improved_by(whole, price=best.price)
