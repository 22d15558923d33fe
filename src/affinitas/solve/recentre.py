"""Moving each exemplar to the member that serves its cluster best.

A few members of each cluster are nominated, by an estimate or by a bound, and only their sums are
added up in full.
"""

import numpy as np

from affinitas.problem.problem import Problem
from affinitas.runtime.arrays import Flags, Floats, Indices, best_per_group, slices, totals_by
from affinitas.runtime.jit import kernel
from affinitas.runtime.progress import Progress
from affinitas.runtime.simd import LANES
from affinitas.solve.assign import assign
from affinitas.solve.rows import Pool, Rows
from affinitas.solve.solution import Solution

#: Rounds end once one gains less than this share of the cost.
WORTHWHILE_GAIN = 2e-4
#: Up to this many pairs within clusters, adding them all up costs less than bounding them.
_FEW_PAIRS = 4096
_BLOCK_PAIRS = 1 << 21
#: Sums that differ by less than this share differ by rounding.
_ROUNDING = 1e-12


def recentre(found: Solution, rounds: int, progress: Progress) -> Solution:
    """Move exemplars to the middle of their clusters and assign again, while that still pays."""
    problem = found.problem
    ceiling = problem.weight @ problem.source.diagonal()
    for turn in range(rounds):
        progress("Refining", turn, rounds)
        members, gained = central_members(found, problem.source.centre_tries)
        is_exemplar = problem.flags(members)
        # Those better off alone are taken a few at a time, since one may serve the others.
        alone = np.flatnonzero((found.value < problem.preference) & (not problem.n_clusters))
        is_exemplar[alone[best_per_group(found.labels[alone], -found.value[alone])]] = True
        if gained or len(alone):
            found = found.moved_to(assign(problem, is_exemplar))
        if gained <= WORTHWHILE_GAIN * abs(ceiling - found.value.sum()) and not len(alone):
            break
    return found


def centrality(found: Solution) -> Floats:
    """An estimate of what each point's cluster would have with it as the exemplar."""
    problem = found.problem
    return problem.source.centrality(found.labels, problem.weight) - problem.opening_cost


def central_members(found: Solution, tries: int) -> tuple[Indices, float]:
    """For each cluster the best of its exemplar and its most central members, and the gain."""
    score, nominated = centrality(found), np.zeros(len(found.owner), bool)
    for _ in range(tries):
        tried = best_per_group(found.labels, score)
        score[tried], nominated[tried] = -np.inf, True
    members, sums = _best_nominees(found, nominated)
    present = totals_by(found.labels, found.value)[: len(members)]
    wins = sums > present * (1 + _ROUNDING * np.sign(present))
    return np.where(wins, members, found.exemplars), float((sums[wins] - present[wins]).sum())


def medoids(found: Solution, rows: Rows) -> Flags:
    """Each cluster's very best member, the first among equals. The rows bound every sum."""
    problem, owner = found.problem, found.owner
    sizes, nominated = np.bincount(owner, minlength=problem.size), np.ones(problem.size, bool)
    if sizes @ sizes > _FEW_PAIRS:
        last, above = np.zeros((2, problem.size))
        _bound_sums(rows.pool, owner, sizes, last, above)
        shared = totals_by(owner, last)[owner]
        present = totals_by(owner, found.value)[owner]
        slack = _ROUNDING * (np.abs(shared) + above + np.abs(present))
        nominated = problem.preference + above + shared - last + slack >= present
        nominated |= found.is_exemplar
    return problem.flags(_best_nominees(found, nominated)[0])


def _best_nominees(found: Solution, nominated: Flags) -> tuple[Indices, Floats]:
    """Each cluster's nominee with the highest sum, and that sum. A fixed exemplar has no rival."""
    problem, labels = found.problem, found.labels
    nominated = np.where(problem.fixed[found.owner], found.is_exemplar, nominated)
    nominees = np.flatnonzero(nominated & (found.owner >= 0))
    nominees = nominees[np.argsort(labels[nominees], kind="stable")]
    sums = problem.preference[nominees] + _member_sums(problem, labels, nominees)
    best = best_per_group(labels[nominees], sums)
    return nominees[best], sums[best]


def _member_sums(problem: Problem, labels: Indices, nominees: Indices) -> Floats:
    """What the other members of its cluster would have from each nominee. These come by label."""
    counts = np.bincount(labels[nominees], minlength=labels.max() + 1)
    ends, sums = np.cumsum(counts), np.zeros(len(nominees))
    for part in slices(problem.size, _BLOCK_PAIRS // int(counts.max())):
        own = labels[part]
        rows, which = np.arange(part.start, part.stop), own
        if (counts != 1).any():
            rows = rows.repeat(counts[own])
            which = np.arange(len(rows)) + (ends[own] - np.cumsum(counts[own])).repeat(counts[own])
        columns = nominees[which]
        values = problem.weighted(problem.source.pairs(rows, columns), rows)
        values[rows == columns] = 0.0
        sums += totals_by(which, values, len(sums))
    return sums


@kernel
def _bound_sums(pool: Pool, owner: Indices, members: Indices, last: Floats, above: Floats) -> None:
    """Each row's value a cluster deep, and how far a column's own cluster exceeds those values."""
    for i in range(len(owner)):
        column, similarity = pool.column[pool.start[i] :], pool.similarity[pool.start[i] :]
        size = min(pool.size[i], members[owner[i]] + LANES)
        while size > 1 and similarity[size - 1] == -np.inf:
            size -= 1
        last[i] = similarity[size - 1] if size > 1 else 0.0
        for j in range(1, size):
            above[column[j]] += similarity[j] - last[i] if owner[column[j]] == owner[i] else 0.0
