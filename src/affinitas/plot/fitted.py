"""A fitted model together with its data: what every picture starts from."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from affinitas import inputs
from affinitas.estimator import AffinityPropagation
from affinitas.metrics.base import PointSet
from affinitas.metrics.checking import column_names
from affinitas.runtime.arrays import Array, Floats, Indices
from affinitas.search.base import Similarity


class Sample(NamedTuple):
    rows: Indices
    #: How many rows each one stands for. An average over the sample needs these as weights.
    stands_for: Floats


class Fitted:
    def __init__(self, model: AffinityPropagation, X: Any, sample_weight: Any = None):
        check_is_fitted(model, "labels_")
        if inputs.is_distributed(X):
            raise ValueError("A picture needs the data in one process; pass X.compute() instead.")
        self.metric = model.as_model().metric
        self._points = X if isinstance(X, PointSet) else self.metric.fit(X)
        self.data, self.weight = (
            self._points.data,
            inputs.check_roles(len(self._points), sample_weight).weight,
        )
        self.labels: Indices = np.asarray(model.labels_)  # lazy after a fit on Dask
        self.exemplars: Indices = model.cluster_centers_indices_
        self.sizes: Indices = np.bincount(self.labels)
        self.size = len(self.labels)
        self.columns = column_names(X)
        if (rows := self.data.shape[0]) != self.size:
            raise ValueError(f"The model was fitted on {self.size} points, but X has {rows}.")
        #: Whether the data's columns are features, rather than similarities or nothing at all.
        self.tabular = self.data.ndim == 2 and self.metric.takes != "pairs"
        if self.data.ndim == 2 and (width := self.data.shape[1]) != model.n_features_in_:
            raise ValueError(
                f"The model was fitted on {model.n_features_in_} columns, but X has {width}."
            )

    @property
    def source(self) -> Similarity:
        return self._points.source

    @cached_property
    def similarity(self) -> Floats:
        """Each point's similarity to its exemplar."""
        return self.source.pairs(np.arange(self.size), self.exemplars[self.labels])

    @cached_property
    def typicality(self) -> Floats:
        """Sorts a cluster's exemplar first and its least similar member last."""
        key = -self.similarity
        key[self.exemplars] = -np.inf
        return key

    def ranks(self, key: Array) -> Indices:
        """Each point's place within its cluster, by rising key."""
        order = np.argsort(key, kind="stable")
        narrow = self.labels.astype(np.min_scalar_type(len(self.sizes)))  # sorts by radix
        order = order[np.argsort(narrow[order], kind="stable")]
        ranks = np.empty(self.size, np.intp)
        ranks[order] = np.arange(self.size) - (np.cumsum(self.sizes) - self.sizes).repeat(
            self.sizes
        )
        return ranks

    def sample(self, count: int, also: Indices | None = None) -> Sample:
        """About `count` rows, ascending: every exemplar, and no small cluster left bare."""
        share = np.maximum(count / self.size, min(20, count / len(self.sizes) / 4) / self.sizes)
        chance = np.minimum(share, 1.0)[self.labels]
        chance[self.exemplars if also is None else np.append(self.exemplars, also)] = 1.0
        rows = np.flatnonzero(np.random.default_rng(0).random(self.size) < chance)
        return Sample(rows, 1 / chance[rows])

    def names(self, names: Any) -> Array | None:
        """What to call each row. Strings name themselves."""
        if names is None:
            return self.data if self.metric.takes == "strings" else None
        return self.per_row("names", names, object)

    def per_row(self, what: str, values: Any, dtype: type) -> Array:
        try:
            array: Array = np.asarray(values, dtype)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{what} must be numeric: {error}.") from None
        if array.shape != (self.size,):
            raise ValueError(
                f"{what} must hold one value for each of the {self.size} points; "
                f"got shape {array.shape}."
            )
        return array
