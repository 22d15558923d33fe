"""Quantiles of all finite similarities, the diagonal included, without storing them.

A sample brackets the answer. One pass over the scores then weighs what lies clearly outside the
bracket and looks up exact values for the rest.
"""

from typing import NamedTuple

import numpy as np

from affinitas.runtime import threads
from affinitas.runtime.arrays import Floats, Indices, slices
from affinitas.search.base import Similarity

#: Beyond this many points a sample of `_SAMPLE` pairs stands in for all of them.
EXACT_POINTS = 50_000
_SAMPLE = 1 << 20


class Tally(NamedTuple):
    """The values inside a bracket with their masses, and the mass on either side of it."""

    values: Floats
    masses: Floats
    below: float = 0.0
    above: float = 0.0


def quantile(source: Similarity, level: float, mass: Floats, seed: int) -> float:
    """`np.quantile` of the similarities, with pair `(i, k)` counted `mass[i] * mass[k]` times.

    NaN if every pair is forbidden.
    """
    size = source.shape[0]
    if (listed := source.listed()) is not None:
        return _read(source, _weigh(source, *listed, mass), level)  # type: ignore[return-value]
    rng = np.random.default_rng(seed)
    draws = _SAMPLE if size > EXACT_POINTS else min(_SAMPLE, int(size ** (4 / 3)))
    if mass.min() == mass.max():
        rows, columns = rng.integers(size, size=(2, draws))
    else:
        pool = np.repeat(np.arange(size), rng.multinomial(2 * draws, mass / mass.sum()))
        rows, columns = rng.permutation(pool).reshape(2, draws)
    sample = source.raw_pairs(rows, columns)
    if size > EXACT_POINTS and level in (0, 1):
        return _extreme(source, rows, sample, np.flatnonzero(mass), 1 if level else -1)
    sample = np.sort(sample[np.isfinite(sample)])
    if size > EXACT_POINTS and len(sample) > 1000:
        return float(np.quantile(source.finish(sample), level))
    margin = 4 * np.sqrt(len(sample) * level * (1 - level)) + 4
    # Where ties fill twice the margin on both sides, a pass could only confirm them.
    left, right = int(level * len(sample) - 2 * margin), int(level * len(sample) + 2 * margin)
    if left > 0 and right < len(sample) and sample[left] == sample[right]:
        return float(source.finish(sample[[left]])[0])
    while True:
        left, right = int(level * len(sample) - margin), int(level * len(sample) + margin)
        low = sample[left] if left > 0 else -np.inf
        high = sample[right] if right < len(sample) else np.inf
        if (found := _read(source, _tally(source, mass, low, high), level)) is not None:
            return found
        margin *= 4


def _extreme(source: Similarity, rows: Indices, sample: Floats, kept: Indices, sign: int) -> float:
    """The highest (`sign` 1) or lowest value seen while climbing from the sample's extreme."""
    seen = [source.values(kept, kept), sample]
    point = rows[np.argmax(np.where(np.isfinite(sample), sign * sample, -np.inf))]
    for _ in range(4):
        seen.append(row := source.values(np.full(len(kept), point), kept))
        point = kept[np.argmax(np.where(np.isfinite(row), sign * row, -np.inf))]
    values = np.concatenate(seen)
    return float(source.finish(sign * (sign * values[np.isfinite(values)]).max(keepdims=True))[0])


def _weigh(source: Similarity, rows: Indices, columns: Indices, mass: Floats) -> Tally:
    values, masses = source.raw_pairs(rows, columns), mass[rows] * mass[columns]
    counted = np.isfinite(values) & (masses > 0)
    return Tally(values[counted], masses[counted])


def _read(source: Similarity, tally: Tally, level: float) -> float | None:
    """The quantile, or None if it lies outside the tally's bracket."""
    values, masses, below, above = tally
    if not len(values):
        return None if below or above else np.nan
    if masses.min() == masses.max():
        values = np.sort(values)
    else:
        order = np.argsort(values)
        values, masses = values[order], masses[order]
    ends = below + np.cumsum(masses)
    total = ends[-1] + above
    position = level * max(total - 1, 0.0)
    # Half-way between ranks, so that rounding in the masses cannot shift the choice.
    ranks = np.clip(np.floor(position) + np.array([0.5, 1.5]), 0, max(total - 0.5, total / 2))
    if level in (0, 1):
        ranks[:] = level * total
    if ranks[0] < below or (above and ranks[1] >= ends[-1]):
        return None
    lower, upper = source.finish(values[np.searchsorted(ends[:-1], ranks, side="right")])
    share = position % 1
    return float(lower if lower == upper else lower * (1 - share) + upper * share)


def _tally(source: Similarity, mass: Floats, low: float, high: float) -> Tally:
    size = source.shape[0]

    def count(part: slice) -> Tally:
        rows = np.arange(part.start, part.stop)
        first = part.start if source.symmetric else 0
        column_mass = mass[first:].copy()
        if source.symmetric:
            column_mass[len(rows) :] *= 2
        sides, i, k, values = source.sift(rows, first, (low, high), column_mass)
        masses = mass[rows[i]] * column_mass[k]
        below, above = (sides * mass[rows, None]).sum(axis=0)
        below += masses[(values < low) & (values > -np.inf)].sum()
        above += masses[values > high].sum()
        # Heavy ties sit at the bracket's ends: one entry for each end keeps memory small.
        inside = (values > low) & (values < high)
        tied = np.array([edge for edge in {low, high} if np.isfinite(edge)])
        values, masses = (
            np.append(values[inside], tied),
            np.append(masses[inside], [masses[values == edge].sum() for edge in tied]),
        )
        return Tally(values[masses > 0], masses[masses > 0], below, above)

    step = min(source.block_rows(), 256, max(1, (1 << 22) // size))
    with source.scoring():
        values, masses, below, above = zip(*threads.run(count, slices(size, step)), strict=True)
    return Tally(np.concatenate(values), np.concatenate(masses), sum(below), sum(above))
