"""Array types shared by every layer, and the few conversions that kernels rely on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Flags = NDArray[np.bool_]
#: Stored column numbers. Unsigned, so that kernels index with them without a sign check.
type Columns = NDArray[np.uint32]


def frozen(array: Array) -> Array:
    """A read-only view: the caller's data stays safe, and numba compiles one variant."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def aligned(size: int, dtype: type[np.generic] = np.float64) -> Array:
    """An uninitialised vector that starts on a cache line."""
    width = np.dtype(dtype).itemsize
    raw = np.empty(size + 64 // width, dtype)
    first = -raw.__array_interface__["data"][0] % 64 // width
    return raw[first : first + size]


def slices(length: int, step: int) -> list[slice]:
    """Consecutive slices of at most `step` items that cover `range(length)`."""
    step = max(1, step)
    return [slice(first, min(first + step, length)) for first in range(0, length, step)]


def how_many(flags: Array) -> int:
    return int(np.count_nonzero(flags))


def totals_by(group: Indices, values: Array, groups: int = 0) -> Floats:
    """The sum of the values in each group, for at least `groups` groups."""
    return np.bincount(group, values, groups).astype(np.float64, copy=False)


def best_per_group(group: Indices, score: Floats) -> Indices:
    """The position of the highest score in each group present, the first among equals."""
    if len(group) <= 256:
        order: Indices = np.lexsort((-score, group))
        ordered, first = group[order], np.ones(len(order), bool)
        first[1:] = ordered[1:] != ordered[:-1]
        return order[first]
    highest = np.full(group.max(initial=-1) + 1, -np.inf)
    np.maximum.at(highest, group, score)
    winners = np.flatnonzero(score == highest[group])
    return winners[np.unique(group[winners], return_index=True)[1]]
