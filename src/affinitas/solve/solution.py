"""How the user wants the solver to work, and what it answers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from affinitas.problem.problem import Problem
from affinitas.problem.scale import DWARFING
from affinitas.runtime.arrays import Array, Flags, Floats, Indices, how_many
from affinitas.runtime.progress import Progress, silent

type Method = Literal["auto", "exact", "approximate"]
type Stop = Literal["settled", "local_optimum", "budget", "max_iter"]

#: Why the work stopped, in plain words.
STOPS: dict[Stop, str] = {
    "local_optimum": "no add, drop or swap helps",
    "settled": "the messages settled",
    "budget": "the search ended on its budget",
    "max_iter": "the messages ran out of iterations",
}
#: A solution this close to the bound is optimal but for rounding.
PROVEN = 1 - 1e-9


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

    @property
    def textbook(self) -> bool:
        """Whether the user asked for Frey and Dueck's algorithm and nothing else."""
        numbers = (self.damping, self.max_iter, self.convergence_iter)
        return not self.polish and self.method == "exact" and None not in numbers


class MessageRun(NamedTuple):
    history: Array
    stop: Stop
    exact: bool  # whether every message of the whole problem was passed


_NO_MESSAGES = MessageRun(np.empty(0), "budget", exact=False)


class Bound(NamedTuple):
    """No clustering comes closer than `shortfall` to giving every point its `top` value."""

    top: Floats
    shortfall: float
    favoured: Indices  # the columns that the proof chose most often, the best first


@dataclass(frozen=True, eq=False)
class Solution:
    problem: Problem
    owner: Indices  # each point's exemplar, or -1
    value: Floats  # what each point adds to the net similarity
    messages: MessageRun = _NO_MESSAGES
    #: Whether a search among all points and candidates ended here with no move left to make.
    is_local_optimum: bool = False
    price: float = 0.0  # with a fixed count: about what one more exemplar would gain
    bound: Bound | None = None

    @cached_property
    def is_exemplar(self) -> Flags:
        return self.owner == np.arange(len(self.owner))  # type: ignore[no-any-return]

    @cached_property
    def exemplars(self) -> Indices:
        return np.flatnonzero(self.is_exemplar)

    @cached_property
    def labels(self) -> Indices:
        """Each point's position among the exemplars, or one past the last if it has none."""
        position = np.full(len(self.owner) + 1, len(self.exemplars))
        position[self.exemplars] = np.arange(len(self.exemplars))
        return position[self.owner]

    @property
    def broken_rules(self) -> int:
        """Points with no exemplar, fixed points that are none, and exemplars off the count."""
        count, fixed = len(self.exemplars), self.problem.fixed
        missing = how_many(self.owner < 0) + how_many(fixed & ~self.is_exemplar)
        return missing + abs(count - (self.problem.n_clusters or count))

    def is_worse_than(self, other: Solution) -> bool:
        """First by broken rules, then by cost."""
        if (broken := self.broken_rules) != other.broken_rules:
            return broken > other.broken_rules
        # Point by point, so that what both have in common costs no digits.
        return not broken and bool((self.value - other.value).sum() < 0)

    def moved_to(self, found: Solution, **changes: object) -> Solution:
        """With the exemplars of another solution, and all else that is known kept."""
        new = {"owner": found.owner, "value": found.value, "is_local_optimum": False} | changes
        return replace(self, **new)  # type: ignore[arg-type]

    def improved_by(self, found: Solution, **changes: object) -> Solution:
        return self if found.is_worse_than(self) else self.moved_to(found, **changes)

    def stop_reason(self, settings: Settings) -> Stop:
        if self.messages.stop == "max_iter":
            return "max_iter"
        if self.is_local_optimum:
            return "local_optimum"
        return "budget" if settings.polish else self.messages.stop

    @property
    def net_similarity(self) -> float:
        """In the user's terms."""
        return float(self.problem.in_user_terms(self.value.sum(), len(self.exemplars)))

    def certificate(self) -> tuple[float, float]:
        """A net similarity that nothing exceeds, and the share of the cost that could be saved."""
        assert self.bound is not None
        problem, (top, proven, _) = self.problem, self.bound
        regret = float((top - self.value).sum())
        if proven >= regret * PROVEN:
            return self.net_similarity, 0.0
        # The ceiling counts each point's similarity to itself, which the solver's regret does not.
        ceiling = np.maximum(top, problem.weight * problem.source.diagonal())
        slack, cost = regret - proven, float((ceiling - self.value).sum()) / problem.unit
        shared, fewer = max(problem.shared_cost, 0.0), 0
        if shared and not problem.n_clusters:
            # A slack as large as what was left of that cost may stand for a whole exemplar.
            fewer = int(slack / problem.opening_cost[~problem.fixed].min() + 1 / DWARFING)
        slack = slack / problem.unit + fewer * shared
        cost += shared * how_many(self.is_exemplar & ~problem.fixed)
        return self.net_similarity + slack, slack / cost
