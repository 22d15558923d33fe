"""The settings and the quality of a run, as lines for a reader."""

import numpy as np

from affinitas import __version__
from affinitas.choose.silhouette import Silhouettes
from affinitas.estimator import AffinityPropagation
from affinitas.plot.fitted import Fitted
from affinitas.plot.style import counted
from affinitas.solve.solution import STOPS

#: The silhouette keeps some hundred distances for each point, so beyond this it takes a sample.
_SILHOUETTE_POINTS = 30_000


def silhouette(fitted: Fitted) -> float | None:
    (rows, stands_for), source = fitted.sample(_SILHOUETTE_POINTS), fitted.source
    weight, sampled = fitted.weight[rows] * stands_for, len(rows) < fitted.size
    if sampled and not (source.complete and weight.any() and len(fitted.sizes) < len(rows) / 4):
        return None  # a sample would leave too few neighbours in each cluster
    source = source.select(rows, rows) if sampled else source
    value = Silhouettes(source, weight, 0)(fitted.labels[rows])
    return value if np.isfinite(value) else None


def quality(model: AffinityPropagation, fitted: Fitted) -> dict[str, str]:
    sizes = fitted.sizes
    lines = {
        "Net similarity": f"{model.net_similarity_:,.8g}",
        "Stopped": f"{STOPS[model.stop_reason_]}, after {counted(model.n_iter_, 'iteration')}",
        "Cluster sizes": f"{sizes.min():,} to {sizes.max():,}, median {np.median(sizes):,g}",
        "Single-row clusters": f"{np.count_nonzero(sizes == 1):,}",
    }
    if hasattr(model, "optimality_gap_"):
        lines["Optimality gap"] = f"proved to be at most {model.optimality_gap_:.3%}"
    if hasattr(model, "shortlist_"):
        verdict = "Natural counts" if model.stands_out_ else "No count stands out; try"
        lines[verdict] = ", ".join(map(str, model.shortlist_))
    return lines


def settings(model: AffinityPropagation) -> dict[str, str]:
    """How the model was set: the essentials, then whatever else is not a default."""
    used, chosen = model.preference_, model.preference
    preference = "one for each row" if np.ndim(used) else f"{used:,.6g}"
    lines = {
        "Affinity": model.as_model().affinity,
        "Preference": preference + (f" ({chosen})" if isinstance(chosen, str) else ""),
        "Method": model.method_,
    }
    defaults = AffinityPropagation().get_params()
    for name, value in model.get_params(deep=False).items():
        told = name in ("affinity", "preference", "method", "verbose", "copy", "n_jobs")
        if not told and value != defaults[name]:
            lines[name] = str(value)
    return lines | {"Made with": f"affinitas {__version__}"}
