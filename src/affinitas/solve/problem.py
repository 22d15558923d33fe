"""What the solver is asked, how it should work, and what it answers."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from affinitas.runtime.arrays import Array, Flags, Floats, Indices
from affinitas.runtime.progress import Progress, silent
from affinitas.search.base import Similarity

Method = Literal["auto", "exact", "approximate"]


@dataclass(frozen=True)
class Problem:
    """Maximise the exemplars' `preference` plus every other point's weighted similarity."""

    source: Similarity
    preference: Floats  # all that an exemplar contributes, its weight included; -inf bars it
    weight: Floats
    n_neighbors: int | None = None
    n_clusters: int | None = None

    @property
    def size(self) -> int:
        return len(self.weight)

    @property
    def allowed(self) -> Flags:
        return self.preference > -np.inf

    def weighted(self, values: Floats, rows: Indices | slice = slice(None)) -> Floats:
        """Multiply these rows' similarities by their weights, in place, leaving `-inf` alone."""
        return np.multiply(values, self.weight[rows], out=values, where=values > -np.inf)

    def narrowed(self, kept: Flags) -> Problem:
        """The same with all but the kept points barred."""
        return replace(self, preference=np.where(kept, self.preference, -np.inf))

    def flags(self, points: Indices) -> Flags:
        flags = np.zeros(self.size, bool)
        flags[points] = True
        return flags


@dataclass(frozen=True)
class Settings:
    """None leaves a number to the solver."""

    damping: float | None = None
    max_iter: int | None = None
    convergence_iter: int | None = None
    polish: bool = True
    certify: bool = False
    method: Method = "auto"
    seed: int = 0
    progress: Progress = silent
    effort: float = 1.0  # lengthens the search on a table that stands for a larger problem

    @property
    def textbook(self) -> bool:
        """Whether the user asked for Frey and Dueck's algorithm and nothing else."""
        numbers = (self.damping, self.max_iter, self.convergence_iter)
        return not self.polish and self.method == "exact" and None not in numbers


@dataclass(frozen=True)
class Run:
    """How message passing went."""

    history: Array
    converged: bool
    exact: bool


@dataclass(frozen=True)
class Result:
    exemplars: Indices  # ascending
    labels: Indices
    net_similarity: float
    run: Run
    price: float = 0.0  # with a fixed count: about what one more exemplar would gain
    upper_bound: float | None = None
    optimality_gap: float | None = None


def check_count(n_clusters: int | None, possible: int, size: int) -> None:
    """Raise unless enough of `size` points may be exemplars."""
    if not possible:
        raise ValueError(
            "Every point is barred or not a candidate, so no point may be an exemplar."
        )
    if n_clusters and n_clusters > possible:
        raise ValueError(
            f"n_clusters={n_clusters} is more than the {possible} distinct "
            f"point{'s' if possible > 1 else ''} that may be exemplars (n_samples={size})."
        )


def check_range(preference: float) -> None:
    """Raise if a preference that came from the similarities leaves no room to add up."""
    if abs(preference) > 1e306:
        raise ValueError(
            "The similarities are too large for float64 to add up. If the lowest float stands for "
            "pairs that may not be linked, use -inf for those instead."
        )


class NoExemplarError(ValueError):
    """Some point cannot be given an exemplar."""

    def __init__(self, point: int, n_clusters: int | None = None):
        super().__init__(point, n_clusters)
        self.point, self.n_clusters = point, n_clusters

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
