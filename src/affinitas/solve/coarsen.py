"""Large clusters: solve a small weighted copy of the problem, then refine on all the points."""

from dataclasses import replace

import numpy as np

from affinitas.runtime.arrays import Flags, Floats, Indices, best_per_group, how_many, totals_by
from affinitas.runtime.progress import Progress
from affinitas.search.neighbours import Neighbours, pays
from affinitas.solve.decode import Assignment, assign
from affinitas.solve.problem import Problem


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
            vast = pays(source, len(points))
            best, value = (
                (Neighbours(source, 1, seed) if vast else source).select(None, points).assign()
            )
            closer = np.flatnonzero(value > similarity)
            cell[closer], similarity[closer] = points[best[closer]], value[closer]

    add(_draw(rng, problem.weight, count // 2))
    for share in (0.25, 0.25) if source.peaks_at_self else (0.5,):
        loss = np.where(cell < 0, 0.0, np.maximum(own - similarity, 0.0))
        add(_draw(rng, np.where(taken, 0.0, problem.weight * loss), int(count * share)))
    needed = [np.flatnonzero(cell < 0)]
    if (bonus := problem.preference - problem.weight * own).min() < bonus.max():
        # Preferences differ: take the most favoured points, and a site near each barred one.
        allowed = np.flatnonzero(problem.allowed)
        favoured = allowed[bonus[allowed] > np.median(bonus[allowed])]
        needed.append(favoured[np.argsort(-bonus[favoured], kind="stable")[: count // 8]])
        if len(barred := np.flatnonzero(taken & ~problem.allowed)):
            needed.append(allowed[source.select(barred, allowed).assign()[0]])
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
    return replace(
        problem,
        source=problem.source.select(points, points),
        preference=totals_by(cell, earned, size)[points],
        weight=totals_by(cell, problem.weight, size)[points],
    )


def sampled(
    problem: Problem, found: Assignment, kept: Flags, count: int, seed: int
) -> tuple[Problem, Indices]:
    """The problem on the kept points and about `count` others, weighted to stand for the rest."""
    loss = np.where(kept, 0.0, problem.weight * problem.source.diagonal() - found.value)
    chance = np.where(kept, 1.0, chances(problem.weight, loss, found.labels, count))
    points = np.flatnonzero(np.random.default_rng(seed).random(problem.size) < chance)
    weight = problem.weight[points] / chance[points]
    source = problem.source.select(points, points)
    return replace(
        problem, source=source, preference=problem.preference[points], weight=weight
    ), points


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


def recentre(problem: Problem, is_exemplar: Flags, rounds: int, progress: Progress) -> Assignment:
    """Move exemplars to the middle of their clusters and assign again, while that still pays."""
    found, ceiling = assign(problem, is_exemplar), problem.weight @ problem.source.diagonal()
    for turn in range(rounds):
        progress("Refining", turn, rounds)
        better, gained = central_members(problem, found, problem.source.centre_tries)
        is_exemplar = problem.flags(better)
        # Those better off alone are taken a few at a time, since one may serve the others.
        alone = np.flatnonzero((found.value < problem.preference) & (not problem.n_clusters))
        is_exemplar[alone[best_per_group(found.labels[alone], -found.value[alone])]] = True
        if gained or len(alone):
            found = assign(problem, is_exemplar)
        if gained <= 2e-4 * abs(ceiling - found.value.sum()) and not len(alone):
            break
    return found


def central_members(problem: Problem, found: Assignment, tries: int) -> tuple[Indices, float]:
    """For each cluster the best of its exemplar and its most central members, and the gain."""
    better, labels, points = found.exemplars, found.labels, np.arange(problem.size)
    sums, score = totals_by(labels, found.value)[: len(better)], _centrality(problem, found)
    gained = 0.0
    for _ in range(tries):
        tried = best_per_group(labels, score)
        score[tried] = -np.inf
        values = problem.weighted(problem.source.pairs(points, tried[labels]))
        values[tried] = problem.preference[tried]
        tried_sums = totals_by(labels, values)[: len(better)]
        wins = np.flatnonzero(tried_sums > sums * (1 + 1e-12 * np.sign(sums)))
        gained += float((tried_sums[wins] - sums[wins]).sum())
        better[wins], sums[wins] = tried[wins], tried_sums[wins]
    return better, gained


def _centrality(problem: Problem, found: Assignment) -> Floats:
    """An estimate of what each point's cluster would have with it as the exemplar."""
    source = problem.source
    bonus = problem.preference - problem.weight * source.diagonal()
    return source.centrality(found.labels, problem.weight) + bonus


def promising(problem: Problem, found: Assignment, each: int, seed: int) -> Flags:
    """About `each` candidates a cluster: central members, the exemplar's neighbours, and others."""
    exemplars, labels = found.exemplars, found.labels
    rng, kept = np.random.default_rng(seed), problem.flags(exemplars)
    with np.errstate(divide="ignore", invalid="ignore"):
        closeness = found.value / problem.weight
        need = np.log(problem.weight * np.abs(problem.source.diagonal() - closeness))
    scores = _centrality(problem, found), closeness, need + rng.gumbel(size=problem.size)
    for score, share in zip(scores, (0.5, 0.3, 0.4), strict=True):
        order = np.lexsort((-np.where(problem.allowed, score, -np.inf), labels))
        place = np.arange(problem.size) - np.searchsorted(labels[order], labels[order])
        kept[order[place < share * each]] = True
    if len(stranded := np.flatnonzero(found.owner < 0)):
        allowed = np.flatnonzero(problem.allowed)
        kept[stranded] = kept[allowed[problem.source.select(stranded, allowed).assign()[0]]] = True
    return kept & problem.allowed
