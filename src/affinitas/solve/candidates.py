"""Thinning the candidates, so that rows stay shallow however large the clusters are."""

import numpy as np

from affinitas.runtime.arrays import Flags
from affinitas.solve.recentre import centrality
from affinitas.solve.solution import Solution

#: The shares of central members, of the exemplar's neighbours, and of badly served members. They
#: overlap, so they add up to more than one.
_SHARES = (0.5, 0.3, 0.4)


def promising(found: Solution, each: int, seed: int) -> Flags:
    """The exemplars, and about `each` other candidates for each."""
    problem, labels = found.problem, found.labels
    rng, kept = np.random.default_rng(seed), found.is_exemplar.copy()
    with np.errstate(divide="ignore", invalid="ignore"):
        closeness = found.value / problem.weight
        need = np.log(problem.weight * np.abs(problem.source.diagonal() - closeness))
    scores = centrality(found), closeness, need + rng.gumbel(size=problem.size)
    for score, share in zip(scores, _SHARES, strict=True):
        order = np.lexsort((-np.where(problem.allowed, score, -np.inf), labels))
        place = np.arange(problem.size) - np.searchsorted(labels[order], labels[order])
        kept[order[place < share * each]] = True
    if len(stranded := np.flatnonzero(found.owner < 0)):
        allowed = np.flatnonzero(problem.allowed)
        kept[stranded] = kept[allowed[problem.source.select(stranded, allowed).assign()[0]]] = True
    return kept & problem.allowed
