"""How a run settled, and how the clustering changes with the preference."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter
from matplotlib.transforms import Bbox
from sklearn.utils.validation import check_is_fitted

from affinitas.estimator import AffinityPropagation
from affinitas.path import PreferencePath
from affinitas.plot import style
from affinitas.plot.label import Label
from affinitas.plot.layout import PALETTE

_BLUE, _ORANGE = PALETTE[:2]


def convergence(model: AffinityPropagation, *, ax: Axes | None = None) -> Axes:
    """Draw the net similarity and the number of exemplars at each iteration."""
    check_is_fitted(model, "labels_")
    ax = style.axes(ax, (8, 4.5))
    net, counts = model.history_["net_similarity"], model.history_["n_clusters"]
    steps, known = np.arange(1, len(net) + 1), np.isfinite(net)
    ax.plot(steps[known], net[known], color=_BLUE)
    ax.set_xlabel("iteration")
    ax.set_ylabel("net similarity, as the messages estimate it", color=_BLUE)
    ax.locator_params("x", integer=True, steps=[1, 2, 5, 10])

    right = _twin(ax, "exemplars")
    right.plot(steps, counts, color=_ORANGE, drawstyle="steps-mid")
    right.set_ylim(np.array([-0.03, 1.3]) * counts.max(initial=1))
    right.locator_params("y", integer=True)
    outcome = "Did not converge in" if model.stop_reason_ == "max_iter" else "Messages ran for"
    found = style.counted(len(model.cluster_centers_indices_), "cluster")
    style.title(
        ax, f"{outcome} {style.counted(model.n_iter_, 'iteration')}; the result has {found}"
    )
    return ax


def path(preference_path: PreferencePath, *, ax: Axes | None = None) -> Axes:
    """Draw the silhouette of each count, and the plateau of preferences that gives it."""
    found, ax = preference_path, style.axes(ax, (8, 4.5))
    counts = found.n_clusters
    ax.plot(counts, found.silhouette, ".-", color=_BLUE, ms=4, lw=1.3)
    taken: list[Bbox] = []
    for place, count in enumerate(found.shortlist):
        point = count, found.silhouette[found.row(count)]
        ax.plot(*point, "*", color=_BLUE, mec=style.INK, mew=0.7, ms=11 if place else 16)
        ax.add_artist(Label(str(count), point, 10, taken))
    ax.set(xscale="log", xlabel="clusters")
    ax.set_ylabel("silhouette", color=_BLUE)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if counts.max() < 3000 else (1,)))
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    low, high = ax.get_ylim()
    ax.set_ylim(low - 0.45 * (high - low), high + 0.12 * (high - low))

    right, widths = _twin(ax, "plateau width (log ratio)"), np.nan_to_num(found.plateau_width)
    right.vlines(counts, 0, widths, color=_ORANGE, lw=2.5 if len(counts) < 60 else 1.5)
    right.set_ylim(0, 3.2 * (widths.max() or 1))
    verdict = "Natural counts" if found.stands_out else "No granularity stands out; try"
    style.title(ax, f"{verdict}: {', '.join(map(str, found.shortlist))}")
    return ax


def _twin(ax: Axes, label: str) -> Axes:
    right = style.axes(ax.twinx())
    right.spines["right"].set_visible(True)
    right.set_ylabel(label, color=_ORANGE)
    return right
