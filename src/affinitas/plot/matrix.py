"""The similarity matrix, ordered by cluster."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import BoundaryNorm
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from affinitas.estimator import AffinityPropagation
from affinitas.plot import style
from affinitas.plot.fitted import Fitted
from affinitas.plot.layout import PALETTE
from affinitas.runtime.arrays import Floats

#: About one row for each pixel.
_ROWS = 600


def heatmap(model: AffinityPropagation, X: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the similarities, with each cluster a box on the diagonal beside those like it.

    Beyond 600 points the rows are a sample. Forbidden pairs are grey.
    """
    fitted = Fitted(model, X)
    rows = np.random.default_rng(0).choice(fitted.size, min(fitted.size, _ROWS), replace=False)
    present, group = np.unique(fitted.labels[rows], return_inverse=True)
    exemplars, order = fitted.exemplars[present], np.arange(len(present))
    if len(present) > 2:
        apart = fitted.source.select(exemplars, exemplars).distances(order)
        order = leaves_list(linkage(squareform(apart + apart.T, checks=False), "average"))
    closeness = np.where(
        rows == exemplars[group], np.inf, fitted.source.pairs(rows, exemplars[group])
    )
    rows = rows[np.lexsort((-closeness, np.argsort(order)[group]))]
    matrix = np.ma.masked_invalid(fitted.source.select(rows, rows).dense())

    ax = style.axes(ax, (7.2, 6))
    levels = _levels(matrix, len(present))
    colours = colormaps["Blues"].with_extremes(bad="#e3e3e3")
    norm = BoundaryNorm(levels, colours.N, extend="both")
    image = ax.imshow(matrix, colours, norm, interpolation="nearest")
    bar = ax.figure.colorbar(image, ax=ax, label="similarity", shrink=0.7, format="%.3g")
    bar.ax.set_frame_on(False)
    bar.ax.tick_params(color=style.RULE, labelcolor=style.FAINT, labelsize=9)

    sizes = np.bincount(group)[order]
    ends = np.cumsum(sizes) - 0.5
    boxes = [[(a, a), (a, b), (b, b), (b, a)] for a, b in zip(ends - sizes, ends, strict=True)]
    width = float(np.clip(4 / np.sqrt(len(boxes)), 0.4, 1.4))
    ax.add_collection(PolyCollection(boxes, facecolors="none", edgecolors=PALETTE[1], lw=width))
    roomy = sizes >= len(rows) / 40
    ticks, numbers = (ends - sizes / 2)[roomy], [str(j) for j in present[order][roomy]]
    crowded = (np.diff(ticks) < len(rows) / 12).any()
    ax.set_xticks(ticks, numbers, fontsize=8, rotation=90 if crowded else 0)
    ax.set_yticks(ticks, numbers, fontsize=8)
    ax.set(xlabel="possible exemplars, by cluster", ylabel="points, by cluster", frame_on=False)
    drawn = f" ({len(rows):,} of {fitted.size:,} points)" if len(rows) < fitted.size else ""
    style.title(ax, f"Similarities in {style.counted(len(fitted.sizes), 'cluster')}{drawn}")
    return ax


def _levels(matrix: Any, count: int) -> Floats:
    """Steps of colour that crowd towards the top, where one pair in `count` shares a cluster."""
    values = matrix[~np.eye(len(matrix), dtype=bool)].compressed()
    shares = np.geomspace(0.7, 0.3 / count, 12)
    levels: Floats = np.unique(np.quantile(values, 1 - shares)) if len(values) else np.zeros(1)
    return levels if len(levels) > 1 else levels + np.array([-1, 1])
