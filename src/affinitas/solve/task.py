"""From the user's points, weights and preferences to a problem, and from its outcome back."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from affinitas.runtime.arrays import Floats, Indices, best_per_group, how_many, totals_by
from affinitas.search.base import Similarity
from affinitas.search.quantile import quantile
from affinitas.solve import routes
from affinitas.solve.decode import Assignment, assign
from affinitas.solve.improve import PROVEN
from affinitas.solve.problem import (
    NoExemplarError,
    Problem,
    Result,
    Settings,
    check_count,
    check_range,
)


class Task:
    """Points to cluster. Identical ones are merged into one that carries their weight."""

    def __init__(
        self,
        source: Similarity,
        weight: Floats,
        n_neighbors: int | None = None,
        *,
        merge: bool = True,
        unit: float = 1.0,
    ):
        """Weights count in multiples of `unit`, and preferences are for a point of that weight."""
        weight = weight / unit
        self.original, self.weight, self.unit = source, weight, unit
        self.n_neighbors = n_neighbors
        points = np.arange(len(weight))
        first = source.twins() if merge else points
        #: The first point of each group of identical ones, and each point's group.
        self.heads = np.flatnonzero(first == points)
        self.merged = len(self.heads) < len(points)
        self.group = (np.cumsum(first == points) - 1)[first] if self.merged else points
        self.source = source.select(self.heads, self.heads) if self.merged else source
        self.group_weight: Floats = totals_by(self.group, weight) if self.merged else weight

    @cached_property
    def diagonal(self) -> Floats:
        return self.source.diagonal()

    @cached_property
    def neutral(self) -> float:
        """The preference at which being an exemplar costs nothing: a point's own similarity."""
        return float(np.sort(self.diagonal)[len(self.diagonal) // 2])

    def absolute(self, preference: Any) -> Any:
        """The same preference for weights that count as they were given."""
        return (
            preference if self.unit == 1 else self.neutral + (preference - self.neutral) * self.unit
        )

    def quantile(self, level: float, seed: int) -> float:
        """The weighted quantile of the similarities."""
        found = quantile(self.source, level, self.group_weight / self.weight.mean(), seed)
        check_range(found)
        # With no pair allowed every point stands alone, whatever the preference.
        return 0.0 if np.isnan(found) else found

    def highest_preference(self) -> float:
        """The preference above which every point is best off alone, for weights as given."""
        points, weight = np.arange(len(self.heads)), self.group_weight
        columns, values = self.source.nearest(points, min(2, len(points)))
        other = np.where(columns == points[:, None], -np.inf, values).max(axis=1)
        linked = other > -np.inf
        own = self.diagonal[linked]
        other, weight = other[linked], weight[linked]
        even = np.where(other > own, other, own + weight * self.unit * (other - own))
        copied = self.diagonal[np.bincount(self.group) > 1]
        return float(np.append(even, copied).max()) if len(even) + len(copied) else self.neutral

    def problem(self, preference: Floats, n_clusters: int | None = None) -> Problem:
        """An exemplar of weight `w` is one copy at its preference, and `w - 1` at their best."""
        own = preference
        if self.merged or (self.weight != 1).any():
            surplus = preference - self.diagonal[self.group]
            own = surplus[self.leaders(preference)]
            if not n_clusters:
                apart = totals_by(self.group, np.maximum(surplus, 0) * self.weight)
                own = np.where(own > 0, apart, own)
            own = own + self.group_weight * self.diagonal
        return Problem(self.source, own, self.group_weight, self.n_neighbors, n_clusters)

    def leaders(self, preference: Floats) -> Indices:
        """The most preferred point of each group."""
        return best_per_group(self.group, preference) if self.merged else self.heads

    def solve(self, preference: Floats, n_clusters: int | None, settings: Settings) -> Result:
        problem = self.problem(preference, n_clusters)
        check_count(n_clusters, how_many(problem.allowed), len(self.weight))
        problem, unit = self.scaled(problem)
        try:
            outcome = routes.solve(problem, settings)
        except NoExemplarError as error:
            raise NoExemplarError(int(self.heads[error.point])) from None
        self.original.verify()
        if not (n_clusters or settings.textbook) and self._is_dwarfed(problem, outcome.assignment):
            exemplars = self._placed(preference, outcome.assignment.exemplars, settings)
            outcome = replace(outcome, assignment=assign(problem, problem.flags(exemplars)))
        owner, value = outcome.assignment
        if (owner < 0).any():
            raise NoExemplarError(int(self.heads[np.argmin(owner)]), n_clusters)

        exemplars, labels = self.expand(owner, preference, split=not n_clusters)
        unit /= self.unit
        net = float(value.sum()) / unit
        result = Result(exemplars, labels, net, outcome.run, outcome.price / unit)
        with np.errstate(over="ignore"):  # early estimates may lie beyond float64
            outcome.run.history["net_similarity"] /= unit
        if outcome.proof is None:
            return result
        regret, proven = float((outcome.proof.top - value).sum()), outcome.proof.shortfall
        slack = regret - proven if proven < regret * PROVEN else 0.0
        # The ceiling counts each point's similarity to itself, which the solver's regret does not.
        ceiling = np.maximum(outcome.proof.top, problem.weight * self.diagonal)
        gap = slack / float((ceiling - value).sum()) if slack else 0.0
        return replace(result, upper_bound=net + slack / unit, optimality_gap=gap)

    def _is_dwarfed(self, problem: Problem, found: Assignment) -> bool:
        """Whether every exemplar costs so much that the search took the rest for rounding."""
        lost = problem.weight * self.diagonal - found.value
        lost[found.exemplars] = 0.0
        least = (problem.weight * self.diagonal - problem.preference).min()
        return not problem.n_neighbors and bool(0 < np.abs(lost).sum() < 1e-7 * least)

    def _placed(self, preference: Floats, exemplars: Indices, settings: Settings) -> Indices:
        """As many exemplars, placed without the part of the cost that they all share."""
        problem = self.problem(preference - preference.max() + self.neutral, len(exemplars))
        problem = self.scaled(problem)[0]
        old = assign(problem, problem.flags(exemplars))
        new = routes.solve(problem, replace(settings, certify=False)).assignment
        return new.exemplars if new.value.sum() > old.value.sum() else exemplars

    def expand(self, owner: Indices, preference: Floats, *, split: bool) -> tuple[Indices, Indices]:
        """The exemplars and labels of all points, given each group's exemplar."""
        points = np.arange(len(self.weight))
        if self.merged:
            is_exemplar = (owner == np.arange(len(owner)))[self.group]
            leaders = self.leaders(preference)
            owner = leaders[owner][self.group]
            if split:
                owner = np.where(
                    is_exemplar & (preference > self.diagonal[self.group]), points, owner
                )
            if (leaders != self.heads).any():
                # Ties go to the first exemplar, and the leaders stand in another order.
                exemplars, members = (
                    np.flatnonzero(owner == points),
                    np.flatnonzero(owner != points),
                )
                owner[members] = exemplars[self.original.select(members, exemplars).assign()[0]]
        return np.flatnonzero(owner == points), (np.cumsum(owner == points) - 1)[owner]

    def scaled(self, problem: Problem) -> tuple[Problem, float]:
        """The problem times a power of two that keeps sums clear of overflow and underflow."""
        size = float(np.abs(problem.preference[problem.allowed]).max())
        if problem.n_clusters or not size:
            few = np.arange(min(problem.size, 8))
            probes = self.source.pairs(few, problem.size - 1 - few)
            size = max(size, float(np.abs(probes[probes > -np.inf]).max(initial=0)))
        exponent = int(np.frexp(size)[1])
        # Users' own similarities may mark bad pairs with the lowest float, as `nan_to_num` does.
        headroom = 0 if self.source.peaks_at_self else 100
        unit = 2.0 ** (int(np.clip(exponent - headroom, -600, 700)) - exponent)
        if unit == 1:
            return problem, unit
        return replace(
            problem, preference=problem.preference * unit, weight=problem.weight * unit
        ), unit
