"""What runs for a problem. It follows from the data and the settings, never from the machine."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from affinitas.problem.problem import Problem
from affinitas.problem.representatives import condense
from affinitas.problem.scale import rescaled, without_dwarfing_costs
from affinitas.runtime.arrays import Floats, Indices, frozen
from affinitas.search.matrix import Matrix
from affinitas.search.neighbours import Neighbours, can_approximate, is_huge
from affinitas.solve import limits, stages
from affinitas.solve.assign import assign
from affinitas.solve.forecast import Forecast, forecast, from_count
from affinitas.solve.solution import Settings, Solution
from affinitas.solve.stages import Stage, Workspace


class Level(NamedTuple):
    """The stages that run on one problem."""

    problem: Problem
    stages: list[Stage]
    table: Floats | None = None
    #: Where the points of the level before are among this one's. None if they are the same.
    points: Indices | None = None


@dataclass(frozen=True)
class Plan:
    """Levels from the smallest problem to the whole. Each starts from the last one's exemplars."""

    levels: list[Level]
    settings: Settings

    def __str__(self) -> str:
        sentences, whole = [], self.levels[-1].problem
        for problem, steps, *_ in self.levels:
            where = f"all {problem.size:,} distinct point{'s' * (problem.size > 1)}"
            if isinstance(problem.source, Neighbours):
                where = f"{problem.n_neighbors} approximate neighbours of each point"
            elif problem.size < whole.size:
                where = f"{problem.size:,} representatives"
            sentences.append(f"On {where}: {'; '.join(filter(None, map(str, steps))) or 'assign'}.")
        return " ".join(sentences)

    def run(self) -> Solution:
        found = None
        for level in self.levels:
            found, space = _start(level, found), Workspace(self.settings, level.table)
            for stage in level.stages:
                found = stage(found, space)
        assert found is not None
        return found


def _start(level: Level, before: Solution | None) -> Solution:
    problem = level.problem
    if before is None:
        return Solution(problem, np.full(problem.size, -1), np.full(problem.size, -np.inf))
    exemplars = before.exemplars if level.points is None else level.points[before.exemplars]
    found = assign(problem, problem.flags(exemplars))
    return replace(found, messages=before.messages._replace(exact=False), price=before.price)


def make_plan(problem: Problem, settings: Settings) -> Plan:
    """Draw smaller problems until messages on one are cheap, and list the stages for each."""
    problem = rescaled(problem if settings.textbook else without_dwarfing_costs(problem))
    levels: list[Level] = []
    whole, method, stands_for = problem, settings.method, 0
    while True:
        exact, eager = method == "exact", method == "approximate"
        # A given count is enough to choose a table or representatives.
        expected = from_count(problem) if problem.n_clusters and not exact else forecast(problem)
        table = _table(problem, expected, settings)
        search = stages.SearchTable(settings.polish * limits.table_work(problem.size, stands_for))
        room = problem.size > limits.TABLE_CELL * expected.clusters + limits.TABLE_SPARE_POINTS
        if exact:
            break
        if table is not None and room:
            count = limits.TABLE_REPRESENTATIVES * expected.clusters + limits.LEAST_ON_TABLE
            count = max(count, 0 if problem.n_clusters else problem.size / limits.MOST_TABLE_CELL)
            count = int(min(count, problem.size / limits.LEAST_CELL))
            coarse, points = condense(replace(problem, source=Matrix(table)), count, settings.seed)
            levels.append(Level(problem, [search], table, points))
            problem, method = coarse, "exact"
            continue
        if problem.n_clusters and not _representatives(problem, expected, eager):
            expected = forecast(problem)
        if count := _representatives(problem, expected, eager):
            settings.progress("Choosing representatives", 0, 1)
            coarse, points = condense(problem, count, settings.seed)
            if coarse.size < limits.MOST_KEPT * problem.size:
                levels.append(Level(problem, _refinement(problem, settings), None, points))
                problem, method, stands_for = coarse, "auto", problem.size
                continue
            expected = forecast(problem)
        elif is_huge(problem.source) or (eager and can_approximate(problem.source)):
            after = [] if problem.n_neighbors else [stages.Recentre(limits.NEIGHBOUR_ROUNDS)]
            levels.append(Level(problem, [*after]))
            problem, table = _on_neighbours(problem, expected, settings), None
            expected = replace(expected, typical_size=problem.size)
        break

    candidates = expected.typical_size * problem.allowed.mean()
    depth = limits.row_depth(candidates, limits.SEARCH_CLUSTERS)
    last: Stage = stages.SearchRows(settings.polish) if table is None else search
    if not (settings.polish or problem.n_clusters):
        last = stages.MoveToMedoids()
    levels.append(Level(problem, [stages.PassMessages(expected, depth, exact), last], table))
    if settings.certify:
        affordable = len(levels) == 1 or (_is_searchable(whole) and levels[0].points is not None)
        levels[0].stages.append(stages.Certify(searches=settings.polish and affordable))
    return Plan(levels[::-1], settings)


def _table(problem: Problem, expected: Forecast, settings: Settings) -> Floats | None:
    """All similarities, if a search will be faster on them and no pair is forbidden."""
    large = problem.n_clusters or expected.size > limits.LARGE_CLUSTER
    few = expected.clusters <= limits.TABLE_CLUSTERS and problem.size <= limits.TABLE_POINTS
    faster = (large and few) or problem.size <= limits.FEW_POINTS
    if not (faster and problem.can_be_sampled and (settings.polish or problem.n_clusters)):
        return None
    table = frozen(problem.source.dense())
    sound = problem.source.peaks_at_self or (table.min() > -np.inf and table.max() < np.inf)
    return table if sound else None


def _representatives(problem: Problem, expected: Forecast, eager: bool) -> int:
    """How many should stand for the points, or zero if that saves no time."""
    if not problem.can_be_sampled:
        return 0
    size, (least, usual) = expected.size * problem.allowed.mean(), limits.LEAST_REPRESENTATIVES
    count = max(
        least, min(usual, problem.size // 10), int(limits.REPRESENTATIVES * expected.clusters)
    )
    if is_huge(problem.source):
        enough = max(limits.LEAST_ON_HUGE, int(limits.HUGE_REPRESENTATIVES * expected.clusters))
        count = min(count, enough)
    most, large = int(problem.size / limits.LEAST_CELL), size > limits.LARGE_CLUSTER
    if (large and count < most) or (eager and count < 2 * most):
        return count
    # A few huge clusters among many small ones would make rows as deep as a matrix. With a given
    # count, outliers take more of the exemplars than a forecast sees, so the rest are larger still.
    given = problem.n_clusters or 0
    deep = given or size > limits.DEEP_CLUSTER or size * problem.size > limits.DEEP_PAIRS
    return most if deep and large and most > max(least, 2 * given) else 0


def _is_searchable(problem: Problem) -> bool:
    return limits.LEAST_DEPTH * problem.size <= limits.PAIRS


def _refinement(problem: Problem, settings: Settings) -> list[Stage]:
    """From the representatives' exemplars to good ones for all the points."""
    searches, exhaustive = settings.polish and _is_searchable(problem), problem.source.exhaustive
    rounds = limits.BRIEF_ROUNDS if searches or exhaustive else limits.TREE_ROUNDS
    steps: list[Stage] = [stages.Recentre(rounds)]
    if searches:
        few = 0 < (problem.n_clusters or 0) < limits.FEW_CLUSTERS
        steps.append(stages.SearchWithinBudget(limits.PAIRS // 2 if few else limits.PAIRS))
    elif settings.polish and exhaustive:
        steps.append(stages.SearchSample())
    return [*steps, stages.ServeStranded()]


def _on_neighbours(problem: Problem, expected: Forecast, settings: Settings) -> Problem:
    usual = min(limits.MOST_NEIGHBOURS, limits.row_depth(expected.size, limits.NEIGHBOUR_CLUSTERS))
    depth = problem.n_neighbors or usual
    source = Neighbours(problem.source, depth + 1, settings.seed, settings.progress)
    return replace(problem, source=source, n_neighbors=depth)
