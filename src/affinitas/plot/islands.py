"""A schematic map from similarities alone, at a cost linear in the number of points.

Each cluster is a disc with its exemplar in the middle and an area in proportion to its size.
"""

import numpy as np
from scipy.spatial import KDTree

from affinitas.plot.fitted import Fitted
from affinitas.runtime.arrays import Array, Floats, Indices
from affinitas.search.base import Similarity

#: The share of the page that the discs cover, and the page's width over its height.
_FILL, _ASPECT = 0.68, 1.2
_TURN = np.pi * (3 - np.sqrt(5))


def islands(fitted: Fitted) -> Floats:
    sizes, labels = fitted.sizes, fitted.labels
    radii = np.sqrt(sizes)
    among = fitted.source.select(fitted.exemplars, fitted.exemplars)
    centres = _centres(among, radii + 0.1 * radii.mean() + 0.4)
    rank = fitted.ranks(fitted.typicality)
    reach = radii[labels] * (rank / sizes[labels]) ** 0.6
    points = centres[labels] + reach * np.exp(1j * _bearings(fitted))
    return np.column_stack([points.real, points.imag])


def _bearings(fitted: Fitted) -> Floats:
    """Angles that fill the circle evenly and keep similar members on the same side."""
    rows, sizes, labels = np.arange(fitted.size), fitted.sizes, fitted.labels
    rng = np.random.default_rng(0)
    members, starts = np.argsort(labels, kind="stable"), np.cumsum(sizes) - sizes
    pivots = members[starts + rng.integers(sizes, size=(4, len(sizes)))]
    east, north, west, south = (fitted.source.pairs(rows, pivot[labels]) for pivot in pivots)
    with np.errstate(invalid="ignore"):  # forbidden pairs say nothing about direction
        angle = np.nan_to_num(np.arctan2(north - south, east - west))
    turns = fitted.ranks(angle + rng.normal(0, 0.3, fitted.size)) / sizes[labels]
    return np.asarray(2 * np.pi * turns + _TURN * labels)


def _centres(among: Similarity, radii: Floats) -> Array:
    """Discs that do not overlap, as complex numbers, each drawn towards its most similar."""
    count = len(radii)
    if count == 1:
        return np.zeros(1, complex)
    rows = np.arange(count)
    columns, values = among.nearest(rows, min(count, 4))
    friends = np.where(values > -np.inf, columns, rows[:, None]).astype(np.intp)
    centres = _spread(_scaled(among), radii)
    for _ in range(12):
        centres = _spread(0.6 * centres + 0.4 * centres[friends].mean(axis=1), radii)
    largest = np.argsort(-radii)[:16]
    for step in range(300 if count < 2000 else 60):
        if step % 5 == 0:
            others = _neighbours(centres, largest)
            room = radii[:, None] + radii[others]
            give = np.where(others == rows[:, None], 0, (radii[others] / room) ** 2)
            give /= give + (radii[:, None] / room) ** 2
        apart = centres[:, None] - centres[others]
        distance = np.abs(apart) + 1e-9
        push = np.maximum(room - distance, 0) * give
        if step % 5 == 0 and (push / room).max() < 0.005:
            break
        centres += 0.8 * (apart * (push / distance)).sum(axis=1)
    return centres


def _neighbours(centres: Array, largest: Indices) -> Indices:
    """The discs that each may touch: the nearest, and the largest, whose centres can be far."""
    plane = np.column_stack([centres.real, centres.imag])
    near = KDTree(plane).query(plane, min(len(plane), 12))[1]
    listed = (near[:, :, None] == largest).any(axis=1)
    return np.hstack([near, np.where(listed, np.arange(len(plane))[:, None], largest)])


def _scaled(among: Similarity) -> Array:
    """Classical scaling from a few pivots (Brandes and Pich)."""
    count = among.shape[0]
    pivots = np.linspace(0, count - 1, min(count, 100)).astype(np.intp)
    squares = among.distances(pivots) ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    squares /= np.abs(squares).max() or 1.0
    x, y = np.linalg.eigh(squares @ squares.T)[1][:, :-3:-1].T @ squares
    x, y = (axis * np.sign(axis[np.argmax(np.abs(axis))]) / (axis.std() or 1) for axis in (x, y))
    return np.asarray(x + 1j * y + 1e-3 * np.exp(1j * _TURN * np.arange(count)))


def _spread(centres: Array, radii: Floats) -> Array:
    """The same arrangement, with the discs' area spread evenly over an ellipse."""
    area = radii**2
    centres = centres - np.average(centres, weights=area)
    centres = centres.real / _ASPECT + 1j * centres.imag

    # Each ring is evened out on its own, or tight groups of thousands would stay piled up.
    outward = _shares(np.abs(centres), area)
    rings = (np.sqrt(outward) * max(1, np.sqrt(len(area)) // 14)).astype(np.intp)
    around = np.empty(len(area))
    for ring in np.unique(rings):
        inside = rings == ring
        around[inside] = _shares(np.angle(centres[inside]), area[inside])
    even = np.sqrt(outward) * np.exp(2j * np.pi * around)
    return np.asarray(
        -(even.real * _ASPECT + 1j * even.imag) * np.sqrt(area.sum() / _FILL / _ASPECT)
    )


def _shares(key: Floats, area: Floats) -> Floats:
    """The share of the area that comes before each disc's middle, by rising key."""
    order, found = np.argsort(key, kind="stable"), np.empty(len(key))
    found[order] = (np.cumsum(area[order]) - area[order] / 2) / area.sum()
    return found
