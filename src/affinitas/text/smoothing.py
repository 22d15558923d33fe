"""Moving each text towards the texts like it.

One short text is a poor stand-in for its topic, and an exemplar is one text. Blended with its
neighbours it stands for the topic about as well as a mean does. The neighbours come from a fixed
set of landmarks, so the cost is linear and a new text is treated like a training text.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from affinitas.runtime.arrays import Array, slices

_MOST_LANDMARKS = 5_000
#: Unit vectors are scaled by this and rounded. Their products then stay below 2**24, which float32
#: sums exactly in any order, so a text's neighbours do not depend on how BLAS splits the batch.
_SCALE = 2048
#: A text keeps this share of itself, so that it stays apart if it has no close neighbours.
_OWN = 0.05
#: Each round lets a landmark feel neighbours one step further away.
_ROUNDS = 3


def _whole(rows: Array) -> Array:
    return np.asarray(np.rint(rows * _SCALE), np.float32)


class Landmarks(NamedTuple):
    """Where each landmark is, and where it draws its neighbours to."""

    places: Array
    targets: Array

    @classmethod
    def fit(cls, rows: Array) -> Self:
        """From unit rows in random order."""
        rows = rows[:_MOST_LANDMARKS]
        places, targets = _whole(rows).astype(np.int16), rows
        links = list(_links(rows, places))
        for _ in range(_ROUNDS):
            targets = _blended(rows, links, targets).astype(np.float16)
        return cls(places, targets)

    def smooth(self, rows: Array) -> Array:
        """Unit rows, each blended with its nearest landmarks' targets. Zero rows stay zero."""
        return _blended(rows, _links(rows, self.places), self.targets)


def _links(rows: Array, places: Array) -> Iterator[tuple[slice, Any]]:
    """Blocks of rows, each with a sparse matrix of their weights on their nearest landmarks."""
    count, columns = 1 + round(0.35 * len(places) ** 0.5), places.T.astype(np.float32)
    for part in slices(len(rows), 256):
        products = _whole(rows[part]) @ columns
        least = np.partition(products, -count)[:, [-count]]
        near = np.flatnonzero(products >= np.maximum(least, 1))
        weights = (products.ravel()[near] / _SCALE**2) ** 2 / count
        yield part, sparse.csr_array((weights, np.divmod(near, len(places))), products.shape)


def _blended(rows: Array, links: Iterable[tuple[slice, Any]], targets: Array) -> Array:
    blended, targets = _OWN * rows, targets.astype(np.float32)
    for part, weights in links:
        blended[part] += weights @ targets
    return np.asarray(normalize(blended))
