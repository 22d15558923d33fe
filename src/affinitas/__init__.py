"""Affinity Propagation clustering: fast, right by default, and without n-by-n matrices."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from affinitas.estimator import AffinityPropagation
    from affinitas.functions import affinity_propagation, message_matrices
    from affinitas.hierarchy import Hierarchy, exemplar_hierarchy
    from affinitas.path import PreferencePath, preference_path, preference_range
    from affinitas.saved import load_model, save_model

__version__ = "0.1.0"
__all__ = [
    "AffinityPropagation",
    "Hierarchy",
    "PreferencePath",
    "affinity_propagation",
    "exemplar_hierarchy",
    "load_model",
    "message_matrices",
    "preference_path",
    "preference_range",
    "save_model",
]

# Loaded on first use, so that `affinitas --help` does not wait for scikit-learn and numba.
_HOMES = {
    "AffinityPropagation": "estimator",
    "affinity_propagation": "functions",
    "message_matrices": "functions",
    "Hierarchy": "hierarchy",
    "exemplar_hierarchy": "hierarchy",
    "PreferencePath": "path",
    "preference_path": "path",
    "preference_range": "path",
    "load_model": "saved",
    "save_model": "saved",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'affinitas' has no attribute {name!r}")
    return getattr(import_module(f"affinitas.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
