"""Affinity Propagation clustering: fast, right by default, and without n-by-n matrices."""

# Lazy, so that `affinitas --help` does not wait for scikit-learn and numba.
lazy from affinitas.estimator import AffinityPropagation
lazy from affinitas.functions import affinity_propagation, message_matrices
lazy from affinitas.hierarchy import Hierarchy, exemplar_hierarchy
lazy from affinitas.path import PreferencePath, preference_path, preference_range
lazy from affinitas.saved import load_model, save_model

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
