"""Solving on rows of all the points: messages, then a polish, then perhaps a proof."""

from dataclasses import dataclass, replace

import numpy as np

from affinitas.runtime.arrays import Flags, Floats, Indices, how_many
from affinitas.solve import sweep
from affinitas.solve.decode import Assignment, assign, cover, medoids, require_choices
from affinitas.solve.improve import certify, improve
from affinitas.solve.polish import LocalSearch, polish
from affinitas.solve.problem import Problem, Run, Settings
from affinitas.solve.rows import Rows
from affinitas.solve.sizing import FEW, Forecast
from affinitas.solve.stopping import pass_messages
from affinitas.solve.swaps import Table
from affinitas.solve.table import polish_table, tabulated


@dataclass(frozen=True)
class Proof:
    """No clustering comes closer than `shortfall` to giving every point its `top` value."""

    top: Floats
    shortfall: float


@dataclass(frozen=True)
class Outcome:
    assignment: Assignment
    run: Run
    price: float = 0.0  # with a fixed count: about what one more exemplar would gain
    proof: Proof | None = None


def better(old: Outcome, new: Outcome) -> Outcome:
    """The one with the higher net similarity, and the old one's proof."""
    if new.assignment.value.sum() < old.assignment.value.sum():
        return old
    return replace(new, proof=old.proof)


def filled(
    problem: Problem,
    depth: int,
    settings: Settings,
    near: Outcome | None = None,
    *,
    messages: bool = False,
) -> Rows:
    """Rows of this depth, found and stored cluster by cluster if a solution is `near` at hand."""
    rows = Rows(problem, messages=messages)
    rows.fill(depth, settings.progress, near.assignment.owner if near else None)
    require_choices(rows)
    return rows


def directly(problem: Problem, expected: Forecast, settings: Settings) -> Outcome:
    rows = filled(problem, expected.depth(problem), settings, messages=True)
    if settings.textbook and not problem.n_clusters and (plain := _all_alike(rows)) is not None:
        run = Run(np.zeros(0, sweep.RECORD), converged=True, exact=True)
        is_exemplar, belief = plain, problem.preference
    else:
        messages, run = pass_messages(rows, expected, settings)
        is_exemplar, belief = messages.is_exemplar, messages.belief
        del messages
    rows.drop_messages()
    if settings.polish or problem.n_clusters:
        if table := tabulated(problem, expected, settings):
            count = problem.n_clusters or int(np.clip(how_many(is_exemplar), 1, FEW))
            believed = np.lexsort((-belief, ~is_exemplar, ~problem.allowed))[:count]
            outcome = on_table(problem, table, believed, run, settings)
            if not settings.certify:
                return outcome
            is_exemplar = problem.flags(outcome.assignment.exemplars)
        outcome = searched(rows, is_exemplar, run, settings, harder=settings.polish)
    else:
        if len(run.history):
            # scikit-learn's last steps: assign, move to the medoids, and assign again.
            is_exemplar = medoids(rows, cover(rows, is_exemplar, belief).owner)
        outcome = Outcome(cover(rows, is_exemplar, belief), run)
    if settings.certify and not settings.polish:
        return certified(rows, outcome, settings)[0]
    return outcome


def _all_alike(rows: Rows) -> Flags | None:
    """scikit-learn's answer where all similarities, and all preferences, are equal."""
    problem, pool = rows.problem, rows.pool
    nearest, preference = pool.similarity[pool.start + 1], problem.preference
    if nearest.min() < nearest.max() or preference.min() < preference.max():
        return None
    points = np.arange(problem.size)
    for i in points:
        row = np.full(problem.size - 1, i)
        if (
            problem.weighted(problem.source.pairs(row, points[points != i]), row) != nearest[0]
        ).any():
            return None
    return problem.flags(points if preference[0] > nearest[0] else points[:1])


def on_table(
    problem: Problem, table: Table, start: Indices, run: Run, settings: Settings
) -> Outcome:
    exemplars, price = polish_table(table, start, settings)
    return Outcome(assign(problem, problem.flags(exemplars)), run, price)


def searched(
    rows: Rows, is_exemplar: Flags, run: Run, settings: Settings, *, harder: bool
) -> Outcome:
    """Polish these exemplars; `harder` first looks beyond the nearest local optimum."""
    problem, shortfall = rows.problem, None
    search = LocalSearch(problem, rows.pool, is_exemplar)
    if harder:
        search, shortfall = improve(rows, polish(rows, search, roughly=True), settings)
    search = polish(rows, search)
    outcome = Outcome(assign(problem, search.exemplars(), rows), run, search.marginal_value())
    if shortfall is None or not settings.certify:
        return outcome
    return replace(outcome, proof=Proof(search.top, shortfall))


def certified(rows: Rows, outcome: Outcome, settings: Settings) -> tuple[Outcome, Indices]:
    """Add a proof without changing the answer. Also returns the columns that the proof favours."""
    is_exemplar = rows.problem.flags(outcome.assignment.exemplars)
    while len(short := rows.without(is_exemplar)):
        rows.deepen(short)
    search = LocalSearch(rows.problem, rows.pool, is_exemplar)
    bound = certify(rows, search, outcome.price, settings)
    return replace(outcome, proof=Proof(search.top, bound.proven)), bound.offers()
