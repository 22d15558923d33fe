"""A dataset with its clusters."""

from dataclasses import dataclass
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np
from numba.core.event import install_timer
lazy from matplotlib.axes import Axes

from affinitas import inputs, tables
from affinitas.estimator import AffinityPropagation
from affinitas.problem.problem import NoExemplarError
from affinitas.runtime import threads
from affinitas.runtime.arrays import Floats, Indices
lazy from affinitas import plot
lazy from affinitas.text import distinctive_terms

from .dataset import Dataset


@dataclass(frozen=True, eq=False)
class Clustering:
    data: Dataset
    model: AffinityPropagation
    seconds: float
    compiling: float  # of those seconds; none once numba has cached the kernels

    @property
    def labels(self) -> Indices:
        return self.model.labels_

    @property
    def exemplars(self) -> Indices:
        return self.model.cluster_centers_indices_

    @cached_property
    def similarity(self) -> Floats:
        """Of each point to its own exemplar, which for an exemplar is itself."""
        source, owner = self.data.points.source, self.exemplars[self.labels]
        with threads.limit(self.model.n_jobs):
            values = source.pairs(np.arange(len(owner)), owner)
            if self.data.metric.takes == "pairs":  # whose diagonal may be absent
                values[self.exemplars] = source.diagonal()[self.exemplars]
        return values + 0.0  # never -0

    @cached_property
    def terms(self) -> list[list[str]] | None:
        """What sets each cluster of texts apart."""
        if self.data.encoder is None or self.data.texts is None:
            return None
        return distinctive_terms(self.data.texts, self.labels)

    def table(self) -> tables.Table:
        """The user's rows with their clusters."""
        data, owner = self.data, self.exemplars[self.labels]
        return tables.with_clusters(
            data.table,
            cluster=self.labels,
            exemplar_row=data.rows[owner],
            is_exemplar=owner == np.arange(len(owner)),
            similarity=self.similarity,
            canonical=data.X[owner] if data.metric.takes == "strings" else None,
            rows=data.rows,
        )

    def draw(self, ax: Axes) -> None:
        data, features = self.data, self.data.features()
        # One or two features are themselves the axes, and read best in the user's units.
        X = (
            np.column_stack(list(features.values()))
            if features and len(features) <= 2
            else data.points
        )
        plot.clusters(self.model, X, ax=ax, names=data.names(), axis_names=list(features) or None)


def fit(data: Dataset, **parameters: Any) -> Clustering:
    metric = data.metric
    model = AffinityPropagation(
        affinity=metric.name, distances=metric.distances, copy=False, **parameters
    )
    if (model.n_clusters, model.preference, model.preference_quantile) == (None, None, None):
        model.preference = metric.merging_preference(data.X) or "auto"
    start, compiling = perf_counter(), list[float]()
    try:
        with install_timer("numba:compile", compiling.append):
            points = data.X if inputs.is_distributed(data.X) else data.points
            model.fit(points, **data.roles)
    except NoExemplarError as error:
        raise ValueError(
            f"point {data.rows[error.point] + 1} may link to none of the exemplars; "
            "raise -k, or give more pairs"
        ) from None
    return Clustering(data, model, perf_counter() - start, sum(compiling))
