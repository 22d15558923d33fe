"""All that is needed to assign new rows, and nothing else of a fit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from affinitas import inputs
from affinitas.metrics.base import Metric
from affinitas.metrics.checking import as_dense, column_names
from affinitas.runtime import memory, threads
from affinitas.runtime.arrays import Array, Floats, Indices, slices
from affinitas.search.base import Similarity
from affinitas.search.placement import on_device
lazy from affinitas import tables

# `dataclass` would load a lazy module that an annotation names, but leaves an alias alone.
type _Preparation = tables.Preparation

#: New points are converted this many at a time, or more if that would not pay for the exemplars.
_BLOCK = 1 << 16
#: What the file layer's messages call the command line's options, in Python's words.
_OPTIONS = {"--impute": "missing='impute'", "--skip-missing": "missing='skip'"}


class Encoder(Protocol):
    """From texts to vectors."""

    def transform(self, texts: Any) -> Array: ...

    def state(self) -> Mapping[str, Array]: ...


class _Usable(NamedTuple):
    """The points of those among `size` rows that have one."""

    points: Any
    rows: Indices | slice
    size: int


@dataclass(eq=False, repr=False)
class Model(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """What `load_model` returns: a scikit-learn estimator that is fitted once and for all.

    Attributes
    ----------
    affinity : str
    exemplars : ndarray of shape (n_clusters,)
        The exemplars' positions among the points that were clustered.
    exemplar_rows : ndarray of shape (n_clusters,)
        Their positions in the table, from 0. These differ if rows were skipped.
    points : array, sparse matrix or None
        The exemplars as they were clustered; None for "precomputed".
    width : int or None
        How many numbers a clustered point has. None for strings.
    columns : tuple of str or None
        The names of those numbers, if the estimator was fitted on a DataFrame.
    scaling : ndarray of shape (n_scalers, 4, width), or None
        A pipeline's scalers, each as its centre, scale, least and greatest result.
    preparation : Preparation or None
        The columns and scaling that the command line chose.
    text_column, embedding_column : str or None
    encoder : TextEncoder or None
    """

    metric: Metric
    exemplars: Indices
    exemplar_rows: Indices
    points: Any
    width: int | None
    columns: tuple[str, ...] | None = None
    scaling: Floats | None = None
    preparation: _Preparation | None = None
    text_column: str | None = None
    embedding_column: str | None = None
    encoder: Encoder | None = None

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return f"<affinitas model: {len(self.exemplars):,} clusters, affinity {self.affinity!r}>"

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer"
        return tags

    @property
    def affinity(self) -> str:
        return self.metric.name

    @property
    def takes_text(self) -> bool:
        return self.encoder is not None or self.metric.takes == "strings"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Change nothing, so that a pipeline can be fitted around this model."""
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Indices:
        return self.predict(X)

    def predict(
        self, X: Any, *, missing: tables.Missing = "error", n_jobs: int | None = -1
    ) -> Indices:
        """The cluster of each row's most similar exemplar, or -1 if the row gets none.

        Parameters
        ----------
        X : DataFrame, Arrow table, array, sparse matrix or list of texts
            In the units of the original file. Named columns are found by name.
        missing : "error", "impute" or "skip"
            What to do with gaps. Only a model made by the command line has medians to impute.
        n_jobs : int or None
        """
        return self.nearest_exemplar(X, missing=missing, n_jobs=n_jobs)[0]

    def nearest_exemplar(
        self, X: Any, *, missing: tables.Missing = "error", n_jobs: int | None = -1
    ) -> tuple[Indices, Floats]:
        """The clusters, as from `predict`, and each row's similarity to its exemplar."""
        return self._assign_usable(self._usable_in_python(X, missing), n_jobs)

    def transform(self, X: Any) -> Floats:
        """The distance from each row to each exemplar."""
        usable = self._usable_in_python(X, "error")
        distances = np.full((usable.size, len(self.exemplars)), np.nan)
        distances[usable.rows] = self.distances(usable.points)
        return distances

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names that the estimator gives to the columns of `transform`."""
        return np.array([f"affinitypropagation{j}" for j in range(len(self.exemplars))], object)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The weighted sum of each row's similarity to its exemplar."""
        return total_similarity(self.nearest_exemplar(X)[1], sample_weight)

    def assign_file(
        self, content: Any, missing: tables.Missing, n_jobs: int | None
    ) -> tuple[Indices, Floats]:
        """`nearest_exemplar` for what the command line has read, with errors in its words."""
        return self._assign_usable(self._usable(content, missing), n_jobs)

    def assign(self, points: Any, device: Any = "cpu") -> tuple[Indices, Floats]:
        """The nearest exemplar of points that are as the clustered ones were, and validated."""
        found = (source.assign() for source in self._sources(points, device))
        labels, similarity = zip(*found, strict=True)
        return np.concatenate(labels), np.concatenate(similarity)

    def distances(self, points: Any) -> Floats:
        """From such points to every exemplar."""
        size = 16 * points.shape[0] * len(self.exemplars)
        memory.require(size, "The distances to all exemplars", "Use nearest_exemplar instead.")
        blocks = [self.metric.distance(source.dense()) for source in self._sources(points, "cpu")]
        return np.concatenate(blocks)

    @cached_property
    def _exemplar_source(self) -> Similarity:
        return self.metric.among(self.points)

    def _sources(self, points: Any, device: Any) -> Iterator[Similarity]:
        """Blocks of these rows against the exemplars."""
        if self.points is None:
            yield self.metric.among(points).select(None, self.exemplars)
            return
        exemplars = on_device(self._exemplar_source, device)
        for rows in slices(points.shape[0], max(_BLOCK, 4 * len(self.exemplars))):
            yield exemplars.extend(points[rows])

    def _assign_usable(self, usable: _Usable, n_jobs: int | None) -> tuple[Indices, Floats]:
        labels, similarity = np.full(usable.size, -1, np.intp), np.full(usable.size, np.nan)
        if usable.points is not None:
            with threads.limit(n_jobs):
                labels[usable.rows], similarity[usable.rows] = self.assign(usable.points)
        return labels, similarity

    def _usable_in_python(self, X: Any, missing: tables.Missing) -> _Usable:
        if missing not in ("error", "impute", "skip"):
            raise ValueError(f"missing must be 'error', 'impute' or 'skip'; got {missing!r}.")
        try:
            return self._usable(X, missing)
        except ValueError as error:
            message = str(error)
            for option, words in _OPTIONS.items():
                message = message.replace(option, words)
            raise ValueError(message) from error.__cause__

    def _usable(self, X: Any, missing: tables.Missing) -> _Usable:
        if not isinstance(X, tables.Table):
            skips = missing == "skip" and not self.takes_text and not sparse.issparse(X)
            if not (column_names(X) or self.preparation or skips):
                points = self._encoded(X)
                return _Usable(points, slice(None), points.shape[0])
            X = self._tabulate(X)
        points, rows = self._read(X, missing)
        return _Usable(self._encoded(points) if len(rows) else None, rows, len(X))

    def _tabulate(self, X: Any) -> tables.Table:
        """A DataFrame's columns keep their names, and an array's take the model's."""
        if column_names(X):
            return tables.from_frame(X, "X")
        if (X := as_dense(X)).ndim != 2:
            raise ValueError(f"The model takes rows of numbers; got shape {X.shape}.")
        self.check_width(X.shape[1])
        names = self.preparation.columns if self.preparation else self.columns
        return tables.from_columns(
            dict(zip(names or map(str, range(X.shape[1])), X.T, strict=True)), "X"
        )

    def _read(self, table: tables.Table, missing: tables.Missing) -> tuple[Any, Indices]:
        """A table's points, and the rows that they come from."""
        if self.takes_text:
            return tables.read_texts(table, self.text_column if len(table.names) > 1 else None)[1:]
        if self.embedding_column:
            return tables.read_embedding(table, self.embedding_column, missing)
        if self.preparation:
            features = self.preparation.apply(table, missing)
            return features.values, features.rows
        if self.columns and table.has_header:
            names = list(map(table.find, self.columns))
        elif len(names := list(table.names)) != self.width:
            names = [name for name in names if not tables.is_text(table, name)]
            self.check_width(len(names))
        values = np.column_stack([tables.strict_numbers(table, name) for name in names])
        complete = ~np.isnan(values).any(axis=1)
        if missing != "skip" and not complete.all():
            raise ValueError(
                f"{table.source}: row {complete.argmin() + 1} lacks a value, and this model has no "
                "medians to fill in; pass --skip-missing"
            )
        return values[complete], np.flatnonzero(complete)

    def _encoded(self, X: Any) -> Any:
        """Texts or numbers in the user's units, as the points that were clustered."""
        X = self.metric.validate(X if self.encoder is None else self.encoder.transform(X))
        if self.width is not None:
            self.check_width(X.shape[1])
        for centre, scale, least, greatest in () if self.scaling is None else self.scaling:
            if sparse.issparse(X) and not centre.any():
                X = sparse.csr_array(X, dtype=np.float64, copy=True)
                at = X.indices
                X.data = np.clip(X.data / scale[at], least[at], greatest[at])
            else:
                X = np.clip((as_dense(X) - centre) / scale, least, greatest)
        return X

    def check_width(self, width: int) -> None:
        if width != self.width:
            raise ValueError(f"The model takes {self.width:,} numbers a row; got {width:,}.")


def total_similarity(similarity: Floats, sample_weight: Any) -> float:
    weight = inputs.check_weights(sample_weight, len(similarity))
    return float(weight[weight > 0] @ similarity[weight > 0])
