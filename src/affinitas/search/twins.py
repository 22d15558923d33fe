"""Finding identical rows: hash them, then compare the ones that collide."""

from collections.abc import Callable

import numpy as np

from affinitas.runtime.arrays import Array, Flags, Floats, Indices, slices
from affinitas.runtime.jit import inline, kernel


@inline
def _mix(state: np.uint64) -> np.uint64:
    state = (state ^ (state >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return state ^ (state >> np.uint64(29))


@kernel
def _hash_rows(bits: Array, keys: Array) -> None:
    for i in range(len(keys)):
        key = np.uint64(0)
        for j in range(bits.shape[1]):
            key += _mix(_mix(bits[i, j] + np.uint64(j)))
        keys[i] = key


@kernel
def _first_with_key(keys: Array, table: Indices, first: Indices) -> None:
    for i in range(len(keys)):
        slot = np.intp(_mix(keys[i]) >> np.uint64(1)) & (len(table) - 1)
        while table[slot] >= 0 and keys[table[slot]] != keys[i]:
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot] = i
        first[i] = table[slot]


def row_keys(block: Array) -> Array:
    """A 64-bit hash of each row, equal for rows that compare equal."""
    keys = np.empty(len(block), np.uint64)
    # Adding zero turns -0.0 into 0.0.
    _hash_rows(np.add(block, 0.0, dtype=np.float64, order="C").view(np.uint64), keys)
    return keys


def first_equal(keys: Array, equal: Callable[[Indices, Indices], Flags], width: int) -> Indices:
    """For each item, the first with its key, provided that `equal` confirms the match."""
    first = np.empty(len(keys), np.intp)
    _first_with_key(keys, np.full(1 << (len(keys) * 3 // 2).bit_length(), -1), first)
    later = np.flatnonzero(first != np.arange(len(keys)))
    for part in slices(len(later), (1 << 20) // width):
        different = later[part][~equal(later[part], first[later[part]])]
        first[different] = different
    return first


def identical_rows(data: Array | Floats) -> Indices:
    """For each row of a dense array, the first row equal to it."""
    height, width = data.shape
    keys = np.concatenate([row_keys(data[part]) for part in slices(height, (1 << 16) // width)])
    return first_equal(keys, lambda a, b: (data[a] == data[b]).all(axis=1), width)
