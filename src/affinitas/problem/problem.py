"""The problem that every stage sees."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from affinitas.runtime.arrays import Flags, Floats, Indices, how_many
from affinitas.search.base import Similarity


@dataclass(frozen=True, eq=False)
class Problem:
    """Maximise the exemplars' `preference` plus every other point's weighted similarity."""

    source: Similarity
    preference: Floats  # all that an exemplar contributes, its weight included; -inf bars it
    weight: Floats
    fixed: Flags  # the points that must be exemplars
    origin: Indices  # each point's row in the user's data
    n_neighbors: int | None = None
    n_clusters: int | None = None
    # In the user's terms a net similarity is that here over `unit`, plus `offset`, less
    # `shared_cost` for each exemplar that is not fixed.
    unit: float = 1.0
    offset: float = 0.0
    shared_cost: float = 0.0

    @property
    def size(self) -> int:
        return len(self.weight)

    @cached_property
    def allowed(self) -> Flags:
        return self.preference > -np.inf

    @cached_property
    def opening_cost(self) -> Floats:
        """What each point has less as an exemplar than from an exemplar just like it."""
        return self.weight * self.source.diagonal() - self.preference

    @property
    def can_be_sampled(self) -> bool:
        """Whether some of the points resemble the whole."""
        return self.source.complete and not self.n_neighbors

    def in_user_terms(self, net: Any, n_clusters: Any) -> Any:
        chosen = n_clusters - how_many(self.fixed)
        with np.errstate(over="ignore"):  # the messages' early estimates may lie beyond float64
            return net / self.unit + (self.offset - self.shared_cost * chosen)

    def weighted(self, values: Floats, rows: Indices | slice = slice(None)) -> Floats:
        """Multiply these rows' similarities by their weights, in place, leaving `-inf` alone."""
        return np.multiply(values, self.weight[rows], out=values, where=values > -np.inf)

    def narrowed(self, kept: Flags) -> Problem:
        """The same with all but the kept points barred."""
        return replace(self, preference=np.where(kept, self.preference, -np.inf))

    def among(self, points: Indices, preference: Floats, weight: Floats) -> Problem:
        """A problem on these points alone."""
        source, fixed, origin = self.source.select(points, points), self.fixed, self.origin
        parts = {"preference": preference, "weight": weight}
        return replace(self, source=source, fixed=fixed[points], origin=origin[points], **parts)  # type: ignore[arg-type]

    def flags(self, points: Indices) -> Flags:
        flags = np.zeros(self.size, bool)
        flags[points] = True
        return flags


def check_count(n_clusters: int | None, possible: int, fixed: int, size: int) -> None:
    """Raise unless a count suits the points that may, and that must, be exemplars."""
    if not possible:
        raise ValueError(
            "Every point is barred or not a candidate, so no point may be an exemplar."
        )
    if n_clusters and n_clusters > possible:
        raise ValueError(
            f"n_clusters={n_clusters} is more than the {possible} distinct "
            f"point{'s' if possible > 1 else ''} that may be exemplars (n_samples={size})."
        )
    if n_clusters and n_clusters < fixed:
        raise ValueError(
            f"n_clusters={n_clusters} counts the fixed exemplars, and there are {fixed}."
        )


class NoExemplarError(ValueError):
    """Some row of the user's data cannot be given an exemplar."""

    def __init__(self, point: int, n_clusters: int | None = None):
        super().__init__(int(point), n_clusters)
        self.point, self.n_clusters = int(point), n_clusters

    def __str__(self) -> str:
        if self.n_clusters:
            return (
                f"Found no {self.n_clusters} exemplars that reach every point: point {self.point} "
                "may link to none of them. Raise n_clusters, or allow more pairs."
            )
        return (
            f"Point {self.point} is barred from being an exemplar (its preference is -inf) and may "
            "not link to any point that can be one."
        )
