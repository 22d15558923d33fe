"""From a set of exemplars to a cluster for every point."""

import numpy as np

from affinitas.problem.problem import Problem
from affinitas.runtime.arrays import Flags, Floats, Indices
from affinitas.runtime.jit import kernel
from affinitas.solve.rows import Pool, Rows
from affinitas.solve.solution import Solution


def assign(problem: Problem, is_exemplar: Flags, rows: Rows | None = None) -> Solution:
    """Give each point its best exemplar: from its row if that holds one, or from the source."""
    exemplars = np.flatnonzero(is_exemplar)
    if rows is None:
        owner, value, missing = np.empty(problem.size, np.intp), np.empty(problem.size), None
    else:
        owner, value = rows.first_open(is_exemplar)
        missing = np.flatnonzero((owner < 0) & (rows.pool.limit > -np.inf))
        if not (len(missing) and len(exemplars)):
            return Solution(problem, owner, value)
        if n_neighbors := rows.problem.n_neighbors:
            rows.fill(n_neighbors + 1)
            return Solution(problem, *rows.first_open(is_exemplar))
    best, similarity = problem.source.select(missing, exemplars).assign()
    where = slice(None) if missing is None else missing
    owner[where] = np.where(best < 0, -1, exemplars[best])
    value[where] = problem.weighted(similarity, where)
    owner[exemplars], value[exemplars] = exemplars, problem.preference[exemplars]
    return Solution(problem, owner, value)


def cover(rows: Rows, is_exemplar: Flags, belief: Floats) -> Solution:
    """Assign every point. Where some may link to no exemplar, add the most believed."""
    problem, is_exemplar = rows.problem, is_exemplar.copy()
    if not is_exemplar.any():
        is_exemplar[np.argmax(belief)] = True
    while len(left := np.flatnonzero((found := assign(problem, is_exemplar, rows)).owner < 0)):
        order = left[np.argsort(-belief[left], kind="stable")]
        _open_for(rows.pool, order, problem.allowed, is_exemplar)
    return found


@kernel
def _open_for(pool: Pool, points: Indices, allowed: Flags, is_exemplar: Flags) -> None:
    for i in points:
        columns, served = pool.column[pool.start[i] : pool.start[i] + pool.size[i]], False
        for k in columns:
            served |= is_exemplar[k]
        if not served:
            is_exemplar[columns[0 if allowed[i] else 1]] = True
