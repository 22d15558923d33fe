"""The similarities that users can name: a module for each kind, and this registry.

A metric's module loads when the metric is first used, so the names alone cost nothing.
"""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

lazy from affinitas.metrics.base import Metric
lazy from affinitas.metrics.function import Function

_CLASSES = {
    "euclidean": "coordinates:Euclidean",
    "l2": "coordinates:PlainEuclidean",
    "manhattan": "coordinates:Manhattan",
    "chebyshev": "chebyshev:Chebyshev",
    "cosine": "directions:Cosine",
    "correlation": "directions:Correlation",
    "haversine": "places:Haversine",
    "minimax": "minimax:Minimax",
    "levenshtein": "spellings:Levenshtein",
    "jaro_winkler": "spellings:JaroWinkler",
    "precomputed": "precomputed:Precomputed",
}
NAMES = tuple(_CLASSES)

type Affinity = str | Callable[..., Any]


def resolve(affinity: Affinity, distances: bool | None = None) -> Metric:
    """The metric of a name or a function, not yet fitted."""
    if callable(affinity):
        return Function(getattr(affinity, "__name__", repr(affinity)), distances, affinity)
    metric: Metric = resolve_name(f"{__name__}.{_CLASSES[affinity]}")(affinity, distances)
    return metric
