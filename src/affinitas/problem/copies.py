"""From the user's points, weights and preferences to a problem, and from its exemplars back."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from affinitas.problem.problem import NoExemplarError, Problem, check_count
from affinitas.problem.scale import check_range
from affinitas.runtime.arrays import Flags, Floats, Indices, best_per_group, how_many, totals_by
from affinitas.search.base import Similarity
from affinitas.search.quantile import quantile


class Roles(NamedTuple):
    """How much each point counts, whether it may be an exemplar, and whether it must."""

    weight: Floats
    allowed: Flags
    fixed: Flags


class MergedPoints:
    """Points to cluster. Identical ones are merged into one that carries their weight."""

    def __init__(
        self,
        source: Similarity,
        roles: Roles,
        n_neighbors: int | None = None,
        *,
        merge: bool = True,
        unit: float = 1.0,
    ):
        """Weights count in multiples of `unit`, and preferences are for a point of that weight."""
        self.original, self.roles, self.unit = source, roles, unit
        self.weight, self.n_neighbors = roles.weight / unit, n_neighbors
        points = np.arange(len(self.weight))
        first = first_copies(source, roles.fixed) if merge else points
        #: The first point of each group of identical ones, and each point's group.
        self.heads = np.flatnonzero(first == points)
        self.merged = len(self.heads) < len(points)
        self.group = (np.cumsum(first == points) - 1)[first] if self.merged else points
        self.source = source.select(self.heads, self.heads) if self.merged else source
        self.group_weight = totals_by(self.group, self.weight) if self.merged else self.weight

    @cached_property
    def diagonal(self) -> Floats:
        return self.source.diagonal()

    @cached_property
    def neutral(self) -> float:
        """The preference at which being an exemplar costs nothing: a point's own similarity."""
        return float(np.sort(self.diagonal)[len(self.diagonal) // 2])

    def absolute(self, preference: Any, own: Any = None) -> Any:
        """The same preference for weights as they were given, counted from `own` or `neutral`."""
        own = self.neutral if own is None else own
        return preference if self.unit == 1 else own + (preference - own) * self.unit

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
        own, other, weight = self.diagonal[linked], other[linked], weight[linked]
        even = np.where(other > own, other, own + weight * self.unit * (other - own))
        copied = self.diagonal[np.bincount(self.group) > 1]
        return float(np.append(even, copied).max()) if len(even) + len(copied) else self.neutral

    def problem(self, preference: float | Floats, n_clusters: int | None = None) -> Problem:
        """An exemplar of weight `w` is one copy at its preference, and `w - 1` at their best."""
        own = preference = self._of_each(preference)
        leaders, shared = self._leaders(preference), 0.0
        fixed, offers = self.roles.fixed[leaders], preference[leaders]
        check_count(n_clusters, how_many(offers > -np.inf), how_many(fixed), len(self.weight))
        free = (n_clusters or 0) - how_many(fixed)
        if free > 0 and (last := np.partition(offers[~fixed], -free)[-free]) != self.neutral:
            # Every solution pays for as many exemplars, so only the differences matter.
            own = preference = preference - last + self.neutral
            shared = float(self.neutral - last) * self.unit
        if self.merged or (self.weight != 1).any():
            surplus = preference - self.diagonal[self.group]
            own = surplus[leaders]
            if not n_clusters:
                apart = totals_by(self.group, np.maximum(surplus, 0) * self.weight)
                own = np.where(own > 0, apart, own)
            own = own + self.group_weight * self.diagonal
        rules = self.n_neighbors, n_clusters
        return Problem(
            self.source,
            own,
            self.group_weight,
            fixed,
            self.heads,
            *rules,
            1 / self.unit,
            -shared * how_many(fixed),
            shared,
        )

    def expand(
        self, owner: Indices, preference: float | Floats, n_clusters: int | None
    ) -> tuple[Indices, Indices]:
        """The exemplars and labels of all points, given each group's exemplar."""
        self.original.verify()
        if (owner < 0).any():
            raise NoExemplarError(self.heads[np.argmin(owner)], n_clusters)
        points = np.arange(len(self.weight))
        if self.merged:
            preference, is_exemplar = self._of_each(preference), owner == np.arange(len(owner))
            leaders = self._leaders(preference)
            owner = leaders[owner][self.group]
            if not n_clusters:
                alone = is_exemplar[self.group] & (preference > self.diagonal[self.group])
                owner = np.where(alone, points, owner)
            if (leaders != self.heads).any():
                # Ties go to the first exemplar, and the leaders stand in another order.
                exemplars, members = points[owner == points], points[owner != points]
                owner[members] = exemplars[self.original.select(members, exemplars).assign()[0]]
        return np.flatnonzero(owner == points), (np.cumsum(owner == points) - 1)[owner]

    def _of_each(self, preference: float | Floats) -> Floats:
        return np.where(self.roles.allowed, preference, -np.inf)

    def _leaders(self, preference: Floats) -> Indices:
        """The point that would be each group's exemplar."""
        if not self.merged:
            return self.heads
        return best_per_group(self.group, np.where(self.roles.fixed, np.inf, preference))


def first_copies(source: Similarity, fixed: Flags) -> Indices:
    """For each point the first that is identical to it, except that fixed points stay apart."""
    first, kept = source.twins(), np.flatnonzero(fixed)
    later = np.delete(kept, np.unique(first[kept], return_index=True)[1]) if len(kept) else kept
    first[later] = later
    return first
