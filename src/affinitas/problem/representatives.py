"""Smaller problems on weighted points that stand for the others."""

import numpy as np

from affinitas.problem.problem import NoExemplarError, Problem
from affinitas.runtime.arrays import Flags, Floats, Indices, how_many, totals_by
from affinitas.search.neighbours import Neighbours, is_worth_approximating

#: The shares of the representatives that are drawn by weight, and that may be favoured sites.
_BY_WEIGHT, _FAVOURED = 1 / 2, 1 / 8


def condense(problem: Problem, count: int, seed: int) -> tuple[Problem, Indices]:
    """A problem on about `count` of the points, and which ones those are."""
    points, cell = represent(problem, count, seed)
    return pooled(problem, points, cell), points


def represent(problem: Problem, count: int, seed: int) -> tuple[Indices, Indices]:
    """About `count` representatives, and the nearest of them to each point.

    The first are drawn by weight, and the rest by how badly they are represented so far, so that
    outliers and small distant groups are there too.
    """
    rng, source, size = np.random.default_rng(seed), problem.source, problem.size
    own, taken = source.diagonal(), np.zeros(size, bool)
    cell, similarity = np.full(size, -1), np.full(size, -np.inf)

    def add(points: Indices) -> None:
        points = np.unique(points[~taken[points]])
        if len(points):
            taken[points] = True
            vast = is_worth_approximating(source, len(points))
            best, value = (
                (Neighbours(source, 1, seed) if vast else source).select(None, points).assign()
            )
            closer = np.flatnonzero(value > similarity)
            cell[closer], similarity[closer] = points[best[closer]], value[closer]

    add(_draw(rng, problem.weight, int(count * _BY_WEIGHT)))
    draws = 2 if source.peaks_at_self else 1
    for share in [(1 - _BY_WEIGHT) / draws] * draws:
        loss = np.where(cell < 0, 0.0, np.maximum(own - similarity, 0.0))
        add(_draw(rng, np.where(taken, 0.0, problem.weight * loss), int(count * share)))
    needed = [np.flatnonzero((cell < 0) | problem.fixed)]
    if (bonus := -problem.opening_cost).min() < bonus.max():
        # Preferences differ: take the most favoured points, and a site near each barred one.
        allowed = np.flatnonzero(problem.allowed)
        favoured = allowed[bonus[allowed] > np.median(bonus[allowed])]
        needed.append(
            favoured[np.argsort(-bonus[favoured], kind="stable")[: int(count * _FAVOURED)]]
        )
        if len(barred := np.flatnonzero((taken | (cell < 0)) & ~problem.allowed)):
            if (sites := source.select(barred, allowed).assign()[0]).min() < 0:
                raise NoExemplarError(problem.origin[barred[np.argmin(sites)]])
            needed.append(allowed[sites])
    if (lacking := (problem.n_clusters or 0) - how_many(taken & problem.allowed)) > 0:
        needed.append(rng.choice(np.flatnonzero(problem.allowed & ~taken), lacking, replace=False))
    add(np.concatenate(needed))

    return np.flatnonzero(taken), cell


def pooled(problem: Problem, points: Indices, cell: Indices) -> Problem:
    """The problem on these points, each carrying the weight of the others in its cell."""
    size, cell = problem.size, cell.copy()
    cell[points] = points
    # As an exemplar, a point earns what its cell really has: in many dimensions that is far from 0.
    earned = problem.weighted(problem.source.pairs(np.arange(size), cell))
    earned[points] = problem.preference[points]
    preference, weight = (totals_by(cell, each, size)[points] for each in (earned, problem.weight))
    return problem.among(points, preference, weight)


def sampled(
    problem: Problem, value: Floats, labels: Indices, kept: Flags, count: int, seed: int
) -> tuple[Problem, Indices]:
    """The problem on the kept points and about `count` others, weighted to stand for the rest."""
    loss = np.where(kept, 0.0, problem.weight * problem.source.diagonal() - value)
    chance = np.where(kept, 1.0, chances(problem.weight, loss, labels, count))
    points = np.flatnonzero(np.random.default_rng(seed).random(problem.size) < chance)
    weight = problem.weight[points] / chance[points]
    return problem.among(points, problem.preference[points], weight), points


def chances(weight: Floats, loss: Floats, labels: Indices, count: float) -> Floats:
    """Each point's chance to be among about `count`: highest if badly served, or a large part of
    its cluster."""
    share = weight / np.maximum(totals_by(labels, weight), 1e-300)[labels]
    odds: Floats = loss / (loss.sum() or 1.0) + share / (share.sum() or 1.0)
    return np.minimum(count / 2 * odds, 1.0)


def _draw(rng: np.random.Generator, odds: Floats, count: int) -> Indices:
    """Up to `count` points without replacement, in proportion to their odds."""
    possible = np.flatnonzero(odds)
    if len(possible) <= count:
        return possible
    keys = np.log(rng.exponential(size=len(possible))) - np.log(odds[possible])
    return possible[np.argpartition(keys, count)[:count]]
