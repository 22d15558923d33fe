"""Where each point goes on the page, and in which colour."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.utils.extmath import randomized_svd

from affinitas.plot.fitted import Fitted
from affinitas.plot.islands import islands
from affinitas.plot.scale import Compressed
from affinitas.runtime.arrays import Floats, Indices, slices

PALETTE = (
    *("#3b75d1", "#f28e2b", "#2ca56b", "#e0504f", "#9467d6", "#22b2c9"),
    *("#e86fb0", "#a0694b", "#9db52c", "#d9ae14", "#5f7285", "#176f73"),
)
Kind = Literal["plane", "map", "pca", "islands"]
Projection = Literal["auto", "pca", "islands"]
#: A linear projection is shown if this share of the points stays nearest to its own exemplar.
_FAITHFUL = 0.8


@dataclass(frozen=True)
class Layout:
    points: Floats
    kind: Kind
    axes: tuple[str, str]
    #: Each cluster's place in `PALETTE`.
    colours: Indices
    #: How much longer a unit is up than across, or None if the axes have unrelated units.
    aspect: float | None
    #: For each axis, None if it is linear.
    scales: list[Compressed | None]
    #: The points after those scales.
    drawn: Floats

    @property
    def caption(self) -> str:
        caption = {
            "pca": "Projected on the first two principal components.",
            "islands": "Not to scale: similar clusters are neighbours, and typical members lie "
            "nearer their exemplar.",
        }.get(self.kind, "")
        return f"{caption} Far values are compressed.".strip() if any(self.scales) else caption


def layout(fitted: Fitted, projection: Projection = "auto") -> Layout:
    """The data's own plane if it has one, else a faithful linear projection, else islands."""
    if projection not in ("auto", "pca", "islands"):
        raise ValueError(f"projection must be 'auto', 'pca' or 'islands'; got {projection!r}.")
    width = fitted.data.shape[1] if fitted.tabular else 0
    linear = width > 2 and not sparse.issparse(fitted.data)
    if projection == "pca" and not linear:
        raise ValueError("projection='pca' needs dense data with three or more features.")

    def placed(points: Floats, kind: Kind, x: str = "", y: str = "") -> Layout:
        scales = [Compressed.fitting(a) if kind in ("plane", "pca") else None for a in points.T]
        drawn = np.column_stack(
            [scale.forward(a) if scale else a for scale, a in zip(scales, points.T, strict=True)]
        )
        spans = np.array([np.ptp(axis) for axis in drawn.T])
        square = kind != "plane" or (width == 2 and spans.max() <= 3 * spans.min())
        square = square and not any(scales)
        centres = drawn[fitted.exemplars] / (1 if square else np.where(spans, spans, 1))
        middle = np.clip(points[:, 1].min() + spans[1] / 2, -70, 70) if kind == "map" else 0
        aspect = 1 / np.cos(np.radians(middle)) if square else None
        return Layout(points, kind, (x, y), _colours(centres), aspect, scales, drawn)

    if projection == "auto" and width in (1, 2):
        points = (fitted.data.toarray() if sparse.issparse(fitted.data) else fitted.data) * 1.0
        if fitted.metric.takes == "degrees":
            return placed(_geographic(fitted, points), "map", "longitude", "latitude")
        if width == 1:
            points = np.column_stack([points, np.arange(fitted.size)])
        names = fitted.columns or [f"feature {j}" for j in range(width)]
        return placed(points.astype(np.float64), "plane", *[*names, "row"][:2])
    if linear and projection != "islands":
        directions, shares, faithful = _components(fitted)
        if faithful or projection == "pca":
            parts = slices(fitted.size, (1 << 22) // width)
            points = np.concatenate([fitted.data[part] @ directions for part in parts])
            names = [f"component {j + 1} ({s:.0%} of variance)" for j, s in enumerate(shares)]
            return placed(points - points.mean(axis=0), "pca", *names)
    return placed(islands(fitted), "islands")


def _geographic(fitted: Fitted, degrees: Floats) -> Floats:
    """Longitude and latitude, with each cluster kept on one side of the date line."""
    latitude, longitude = degrees.astype(np.float64).T
    frames = [(longitude[fitted.exemplars] + shift) % 360 - shift for shift in (180, 0)]
    home = frames[int(np.ptp(frames[1]) < np.ptp(frames[0]) / 2)][fitted.labels]
    return np.column_stack([home + (longitude - home + 180) % 360 - 180, latitude])


def _components(fitted: Fitted) -> tuple[Floats, Floats, bool]:
    """Two principal directions of a sample, their shares of variance, and whether to trust them."""
    rows, stands_for = fitted.sample(3000)
    centred = fitted.data[rows] - fitted.data[rows].mean(axis=0, dtype=np.float64)
    _, lengths, directions = randomized_svd(centred, 2, n_iter=3, random_state=0)
    if len(lengths) < 2 or not lengths[0]:
        return np.zeros((centred.shape[1], 2)), np.zeros(2), False
    points = centred @ directions.T
    nearest = KDTree(points[np.searchsorted(rows, fitted.exemplars)]).query(points)[1]
    kept = np.average(nearest == fitted.labels[rows], weights=stands_for)
    return directions.T, lengths**2 / np.sum(centred**2), bool(kept >= _FAITHFUL)


def _colours(centres: Floats) -> Indices:
    """Each cluster takes the colour whose nearest use so far is farthest away."""
    colours = np.arange(len(centres))
    if len(centres) > len(PALETTE):
        near = KDTree(centres).query(centres, min(len(centres), 3 * len(PALETTE)))[1]
        for j, others in enumerate(near[len(PALETTE) :], len(PALETTE)):
            used = dict.fromkeys(colours[others[others < j]].tolist())
            free = [colour for colour in range(len(PALETTE)) if colour not in used]
            colours[j] = free[j % len(free)] if free else list(used)[-1]
    return colours
