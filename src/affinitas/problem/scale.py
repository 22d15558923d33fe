"""The same problem in numbers that float64 can add up without losing what decides it."""

from dataclasses import replace

import numpy as np

from affinitas.problem.problem import Problem
from affinitas.runtime.arrays import how_many
from affinitas.search.quantile import quantile

#: A cost this many times all that any choice of exemplars could change decides by its sign alone.
DWARFING = 4
#: The exponents that leave room for sums and tolerances, and the room kept for users' own
#: similarities, which may mark bad pairs with the lowest float.
_EXPONENTS, _HEADROOM = (-600, 700), 100
_LARGEST_PREFERENCE = 1e306
_PROBES = 8


def check_range(preference: float) -> None:
    """Raise if a preference that came from the similarities leaves no room to add up."""
    if abs(preference) > _LARGEST_PREFERENCE:
        raise ValueError(
            "The similarities are too large for float64 to add up. If the lowest float stands for "
            "pairs that may not be linked, use -inf for those instead."
        )


def rescaled(problem: Problem) -> Problem:
    """The problem times a power of two that keeps sums clear of overflow and underflow."""
    size = float(np.abs(problem.preference[problem.allowed]).max())
    if problem.n_clusters or not size:
        few = np.arange(min(problem.size, _PROBES))
        probes = problem.source.pairs(few, problem.size - 1 - few)
        size = max(size, float(np.abs(probes[probes > -np.inf]).max(initial=0)))
    exponent, headroom = int(np.frexp(size)[1]), 0 if problem.source.peaks_at_self else _HEADROOM
    factor = 2.0 ** (int(np.clip(exponent - headroom, *_EXPONENTS)) - exponent)
    if factor == 1:
        return problem
    preference, weight = problem.preference * factor, problem.weight * factor
    return replace(problem, preference=preference, weight=weight, unit=problem.unit * factor)


def without_dwarfing_costs(problem: Problem) -> Problem:
    """Take out what a fixed exemplar earns, and whatever would drown the similarities.

    A point that earns that much is fixed. Of a cost that large which all other sites share, only
    enough stays to keep the exemplars as few as they can be.
    """
    if problem.n_clusters == how_many(problem.fixed):
        problem = replace(problem, preference=np.where(problem.fixed, problem.preference, -np.inf))
    fixed, cost, shared, count = problem.fixed, problem.opening_cost, 0.0, problem.n_clusters
    least = cost.min(where=problem.allowed & ~fixed, initial=np.inf)
    # With a given count, what sites share is out already.
    size = max(-least, 0.0) if count else abs(least)
    if size and 0 < (enough := DWARFING * _stake(problem, size)) < size < np.inf:
        earners = ~fixed & (cost < -enough)
        if least > 0:
            shared = least - enough
        elif how_many(fixed | earners) <= (count or problem.size):
            offset = problem.offset - problem.shared_cost * how_many(earners)
            return without_dwarfing_costs(replace(problem, fixed=fixed | earners, offset=offset))
    if not (shared or fixed.any()):
        return problem
    neutral = problem.weight * problem.source.diagonal()
    others = neutral - (cost - least + enough) if shared else problem.preference
    return replace(
        problem,
        preference=np.where(fixed, neutral, others),
        offset=problem.offset + float((problem.preference - neutral)[fixed].sum()) / problem.unit,
        shared_cost=problem.shared_cost + shared / problem.unit,
    )


def _stake(problem: Problem, cost: float) -> float:
    """No solution loses more than this beyond the cost that sites share, unless one is better.

    That is what the cheapest site alone would lose. It is infinite if it cannot dwarf `cost`.
    """
    source, points, costs = problem.source, np.arange(problem.size), problem.opening_cost
    site = np.argmin(np.where(problem.fixed, -np.inf, costs))
    worst, best = source.pairs(points, np.full(problem.size, site)), source.diagonal()
    linked = worst > -np.inf
    with np.errstate(over="ignore"):
        if DWARFING * (problem.weight[linked] @ np.abs(best - worst)[linked]) >= cost:
            return np.inf
        if not source.peaks_at_self:
            best = np.maximum(best, source.nearest(points, 1)[1][:, 0])
        if linked.all() and not problem.n_neighbors:
            return float(problem.weight @ (best - worst))
        # One site cannot serve all, so allow for any link and for any site's own costs.
        lowest = min(quantile(source, 0, np.ones(problem.size), 0), best.min())
        own = costs[problem.allowed & ~problem.fixed & (costs > 0)]
        return float(problem.weight @ (best - lowest) + (own - own.min(initial=np.inf)).sum())
