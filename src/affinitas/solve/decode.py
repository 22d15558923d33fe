"""From a set of exemplars to a cluster for every point."""

from typing import NamedTuple

import numpy as np

from affinitas.runtime.arrays import Flags, Floats, Indices, best_per_group, slices, totals_by
from affinitas.runtime.jit import kernel
from affinitas.runtime.simd import LANES
from affinitas.solve.problem import NoExemplarError, Problem
from affinitas.solve.rows import Pool, Rows


class Assignment(NamedTuple):
    owner: Indices  # each point's exemplar, or -1
    value: Floats  # what each point adds to the net similarity

    @property
    def exemplars(self) -> Indices:
        return np.flatnonzero(self.owner == np.arange(len(self.owner)))

    @property
    def labels(self) -> Indices:
        """Each point's position among the exemplars, or one past the last if it has none."""
        exemplars = self.exemplars
        position = np.full(len(self.owner) + 1, len(exemplars))
        position[exemplars] = np.arange(len(exemplars))
        return position[self.owner]


def assign(problem: Problem, is_exemplar: Flags, rows: Rows | None = None) -> Assignment:
    """Give each point its best exemplar: from its row if that holds one, or from the source."""
    exemplars = np.flatnonzero(is_exemplar)
    if rows is None:
        owner, value, missing = np.empty(problem.size, np.intp), np.empty(problem.size), None
    else:
        owner, value = rows.first_open(is_exemplar)
        missing = np.flatnonzero((owner < 0) & (rows.pool.limit > -np.inf))
        if not (len(missing) and len(exemplars)):
            return Assignment(owner, value)
        if problem.n_neighbors:
            rows.fill(problem.n_neighbors + 1)
            return Assignment(*rows.first_open(is_exemplar))
    best, similarity = problem.source.select(missing, exemplars).assign()
    where = slice(None) if missing is None else missing
    owner[where] = np.where(best < 0, -1, exemplars[best])
    value[where] = problem.weighted(similarity, where)
    owner[exemplars], value[exemplars] = exemplars, problem.preference[exemplars]
    return Assignment(owner, value)


def cover(rows: Rows, is_exemplar: Flags, belief: Floats) -> Assignment:
    """Assign every point. Where some may link to no exemplar, add the most believed."""
    problem, is_exemplar = rows.problem, is_exemplar.copy()
    if not is_exemplar.any():
        is_exemplar[np.argmax(belief)] = True
    while len(left := np.flatnonzero((found := assign(problem, is_exemplar, rows)).owner < 0)):
        order = left[np.argsort(-belief[left], kind="stable")]
        _open_for(rows.pool, order, problem.allowed, is_exemplar)
    return found


def require_choices(rows: Rows) -> None:
    """Raise unless every point may be an exemplar or link to one."""
    stranded = ~rows.problem.allowed & (rows.pool.similarity[rows.pool.start + 1] == -np.inf)
    if stranded.any():
        raise NoExemplarError(int(np.argmax(stranded)))


@kernel
def _open_for(pool: Pool, points: Indices, allowed: Flags, is_exemplar: Flags) -> None:
    for i in points:
        columns, served = pool.column[pool.start[i] : pool.start[i] + pool.size[i]], False
        for k in columns:
            served |= is_exemplar[k]
        if not served:
            is_exemplar[columns[0 if allowed[i] else 1]] = True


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


def medoids(rows: Rows, owner: Indices) -> Flags:
    """The member of each cluster that would serve it best.

    The stored rows bound every member's sum from above, so only a few are added up in full.
    """
    problem = rows.problem
    members, sizes = np.argsort(owner, kind="stable"), np.bincount(owner, minlength=problem.size)
    starts = np.cumsum(sizes) - sizes

    def full_sums(candidates: Indices) -> Floats:
        sums = problem.preference[candidates]
        for part in slices(len(candidates), (1 << 21) // int(sizes.max())):
            counts, first = sizes[owner[candidates[part]]], starts[owner[candidates[part]]]
            which = np.repeat(np.arange(len(counts)), counts)
            i = members[np.arange(len(which)) + (first + counts - np.cumsum(counts))[which]]
            k = candidates[part][which]
            values = problem.weighted(np.where(i == k, 0.0, problem.source.pairs(i, k)), i)
            sums[part] += totals_by(which, values)
        return sums

    candidates = np.arange(problem.size)
    if sizes @ sizes > 4096:
        last, above = np.zeros((2, problem.size))
        _bound_sums(rows.pool, owner, sizes, last, above)
        shared, exemplars = totals_by(owner, last)[owner], np.flatnonzero(sizes)
        bound = problem.preference + above + shared - last + 1e-12 * (np.abs(shared) + above)
        bound[exemplars], reached = np.inf, np.empty(problem.size)
        reached[exemplars] = full_sums(exemplars)
        candidates = np.flatnonzero(bound >= reached[owner])
    return problem.flags(candidates[best_per_group(owner[candidates], full_sums(candidates))])
