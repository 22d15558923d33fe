"""The layout, as the page's canvas takes it."""

from typing import Any

import numpy as np

from affinitas.plot.layout import PALETTE, Layout
from affinitas.plot.scale import Compressed, labelled
from affinitas.report.page import packed
from affinitas.runtime.arrays import Array, Floats, Indices


def describe(placed: Layout, rows: Indices, features: dict[str, Array]) -> dict[str, Any]:
    """These rows in the unit square, and what its sides stand for."""
    unit, low, span = _unit_square(placed.drawn[rows])
    shape = placed.aspect and placed.aspect * span[1] / span[0]
    axes = list(placed.axes) if placed.kind == "map" else None
    ticks: list[Any] = [None, None]
    if placed.kind == "plane" and len(features) == 2:
        # If the points are these features rescaled, the axes can be in the reader's units.
        own = _unit_square(np.column_stack([column[rows] for column in features.values()]))
        ours = _unit_square(placed.points[rows])
        if np.allclose(own[0], ours[0], atol=1e-5):
            axes, gain = (
                list(map(labelled, features, placed.scales, strict=False)),
                own[2] / ours[2],
            )
            offset = own[1] - gain * ours[1]
            for j, scale in enumerate(placed.scales):
                if scale:
                    ticks[j] = _ticks(scale.converted(gain[j], offset[j]), low[j], span[j])
            _, low, span = own
    return {
        "x": packed(unit[:, 0], "<f4"),
        "y": packed(unit[:, 1], "<f4"),
        "low": low.tolist(),
        "span": span.tolist(),
        "ticks": ticks,
        "shape": shape,
        "axes": axes,
        "geographic": placed.kind == "map",
        "caption": "" if axes else placed.caption,
        "palette": PALETTE,
    }


def _ticks(scale: Compressed, low: float, span: float) -> Any:
    """Each tick's value, and its place from 0 to 1. The page finds a linear axis's own."""
    values = scale.ticks()
    return np.column_stack([values, (scale.forward(values) - low) / span]).tolist()


def _unit_square(points: Array) -> tuple[Floats, Floats, Floats]:
    """The points scaled to fill it, and the corner and the sides of what it stands for."""
    low, high = (bound(points, axis=0).astype(np.float64) for bound in (np.min, np.max))
    span = np.where(high > low, high - low, (high - low).max() or 1)
    low = (low + high - span) / 2
    return (points - low) / span, low, span
