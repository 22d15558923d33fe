"""The dendrogram over a model's exemplars."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.cluster.hierarchy import leaves_list

from affinitas.hierarchy import Hierarchy
from affinitas.plot import style
from affinitas.plot.layout import PALETTE
from affinitas.plot.scale import Compressed

#: The height of a line of leaf labels, in points.
_LINE = 10


def dendrogram(
    hierarchy: Hierarchy,
    *,
    ax: Axes | None = None,
    names: Sequence[str] | None = None,
    n_clusters: int | None = None,
) -> Axes:
    """Draw how the clusters merge. Where leaves are crowded, the largest are labelled.

    `names` says what to call each row of the data. The branches are coloured as
    `hierarchy.cut(n_clusters)` would group them; by default, at the widest gap between merges.
    """
    linkage, leaves = hierarchy.linkage, len(hierarchy.exemplars)
    if names is not None and len(names) != (size := len(hierarchy._labels)):
        raise ValueError(f"names must hold one value for each of the {size} points.")
    if n_clusters is None:
        gaps = np.diff(np.log(linkage[-len(PALETTE) :, 2] + 1e-300))[::-1]
        n_clusters = int(np.argmax(gaps[1:])) + 3 if leaves > len(PALETTE) else leaves
    if not 1 <= n_clusters <= leaves:
        raise ValueError(f"n_clusters must be from 1 to {leaves}; got {n_clusters}.")
    ax = style.axes(ax, (8, float(np.clip(1.5 + 0.2 * leaves, 3, 9))))

    children = linkage[:, :2].astype(np.intp)
    height, place = np.append(np.zeros(leaves), linkage[:, 2]), np.zeros(2 * leaves - 1)
    place[leaves_list(linkage) if leaves > 1 else 0] = np.arange(leaves).squeeze()
    parent = np.arange(2 * leaves - 1)
    for node, pair in enumerate(children, leaves):
        place[node], parent[pair] = place[pair].mean(), node
    first_above = 2 * leaves - n_clusters
    top = np.arange(2 * leaves - 1)
    for node in reversed(range(first_above)):
        top[node] = top[parent[node]] if parent[node] < first_above else node
    group = np.unique(place[top[:first_above]], return_inverse=True)[1]
    colours = [PALETTE[j % len(PALETTE)] for j in group] + [style.FAINT] * (n_clusters - 1)
    elbows = np.array([(height, place), (height[parent], place), (height[parent], place[parent])])
    lines = LineCollection(list(elbows.transpose(2, 0, 1)), colors=colours)
    lines.set_linewidth(float(np.clip(12 / np.sqrt(leaves), 0.5, 1.8)))
    ax.add_collection(lines)
    style.label_axis(ax, "x", "merge height", Compressed.fitting(height))
    ax.set(xlim=(0, 1.03 * height.max() or 1), ylim=(leaves - 0.5, -0.5))

    spacing, shown = _LINE * leaves / (72 * ax.bbox.height / ax.figure.dpi), []
    free = np.ones(leaves, bool)
    for leaf in np.argsort(-hierarchy.sizes, kind="stable"):
        if free[leaf]:
            shown.append(leaf)
            free &= np.abs(place[:leaves] - place[leaf]) >= spacing
    called = [f"cluster {j}" for j in shown]
    if names is not None:
        called = [
            style.short(name, 40) for name in np.array(names, object)[hierarchy.exemplars[shown]]
        ]
    sizes = [f"{size:,.0f}" if size >= 100 else f"{size:.3g}" for size in hierarchy.sizes[shown]]
    labels = [f"{name} ({size})" for name, size in zip(called, sizes, strict=True)]
    ax.set_yticks(place[shown], labels, fontsize=8, color=style.INK, **style.verbatim())
    ax.spines["left"].set_visible(False)
    some = f" ({len(shown)} labelled)" if len(shown) < leaves else ""
    style.title(ax, f"Hierarchy of {style.counted(leaves, 'cluster')}{some}")
    return ax
