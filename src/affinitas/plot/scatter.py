"""The clusters, with spokes to their starred exemplars."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.transforms import Bbox

from affinitas.estimator import AffinityPropagation
from affinitas.plot import style
from affinitas.plot.fitted import Fitted
from affinitas.plot.label import Label
from affinitas.plot.layout import PALETTE, Projection, layout

#: More of each would only hide the others.
_POINTS, _SPOKES, _LABELS, _NUMBERS = 30_000, 3_000, 60, 30


def clusters(
    model: AffinityPropagation,
    X: Any,
    *,
    ax: Axes | None = None,
    names: Sequence[str] | None = None,
    axis_names: Sequence[str] | None = None,
    projection: Projection = "auto",
) -> Axes:
    """Draw the points by cluster, each joined to its starred exemplar.

    Parameters
    ----------
    model, X : a fitted model, and the data it was fitted on
    ax : Axes, optional
    names : sequence of shape (n_samples,), optional
        What to call each row. The largest clusters are labelled with their exemplar's name.
        Without names, up to 30 clusters are labelled with their number.
    axis_names : sequence of str, optional
        The features' names, used when the features themselves are the axes.
    projection : "auto", "pca" or "islands"
        "auto" draws one or two features as they are, and otherwise takes principal components if
        they keep the clusters apart. "islands" is a schematic made from the similarities alone.
    """
    fitted = Fitted(model, X)
    if axis_names is not None:
        fitted.columns = list(axis_names)
        if fitted.tabular and len(axis_names) != (width := fitted.data.shape[1]):
            raise ValueError(f"axis_names must hold a name for each of the {width} features.")
    called, placed = fitted.names(names), layout(fitted, projection)
    points, labels, count = placed.points, fitted.labels, len(fitted.sizes)
    colours, centres = to_rgba_array(PALETTE)[placed.colours], points[fitted.exemplars]
    x, y = points.T
    ax = style.axes(ax, (11, 5.5) if placed.kind == "map" else (8, 6))
    style.label_axis(ax, "x", placed.axes[0], placed.scales[0])
    style.label_axis(ax, "y", placed.axes[1], placed.scales[1])

    rows = fitted.sample(_SPOKES).rows
    spokes = np.stack([points[rows], centres[labels[rows]]], axis=1)
    faint = float(np.clip(8 / np.sqrt(len(rows)), 0.2, 0.5))
    lines = LineCollection(
        list(spokes), colors=colours[labels[rows]], lw=0.5, alpha=faint, zorder=1
    )
    ax.add_collection(lines, autolim=False)
    rows = fitted.sample(_POINTS).rows
    dot = np.clip(600 / len(rows) ** 0.58, 1.5, 26)
    for colour in np.unique(placed.colours):  # one colour a call lets matplotlib stamp the dots
        own = rows[placed.colours[labels[rows]] == colour]
        ax.scatter(
            x[own],
            y[own],
            s=dot,
            color=PALETTE[colour],
            lw=0,
            alpha=0.8,
            rasterized=len(rows) > 5000,
        )
    star = np.clip(700 / np.sqrt(count), 4, 230)
    rim = np.sqrt(star) / 18 if star > 20 else 0  # the rims of tiny stars would hide their colour
    own = fitted.exemplars
    ax.scatter(
        x[own], y[own], s=star, c=colours, marker="*", edgecolors=style.INK, lw=rim, zorder=3
    )

    text = style.verbatim()
    if called is not None or count <= _NUMBERS:
        taken: list[Bbox] = []
        for j in np.argsort(-fitted.sizes, kind="stable")[:_LABELS]:
            name = style.short(j if called is None else called[fitted.exemplars[j]])
            ax.add_artist(Label(name, centres[j], np.sqrt(star) / 2 + 2, taken, **text))

    if placed.aspect:
        ax.set_aspect(placed.aspect, adjustable="box" if placed.kind == "map" else "datalim")
    if placed.kind == "map":
        ax.grid(color=style.RULE, lw=0.4)
        ax.set_axisbelow(True)
    if placed.kind == "islands":
        ax.set(xticks=[], yticks=[], frame_on=False)
        ax.margins(0.02)
        ax.set_xlabel(placed.caption.replace(", and ", ",\nand "), color=style.FAINT, fontsize=8)
    drawn = f" ({len(rows):,} drawn)" if len(rows) < fitted.size else ""
    style.title(
        ax, f"{style.counted(count, 'cluster')} of {style.counted(fitted.size, 'point')}{drawn}"
    )
    return ax
