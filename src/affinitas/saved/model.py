"""All that is needed to assign new rows, and nothing else of a fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from affinitas import inputs, tables
from affinitas.estimator import AffinityPropagation
from affinitas.runtime import threads
from affinitas.runtime.arrays import Floats, Indices
from affinitas.similarity import metrics
from affinitas.similarity.base import Similarity
from affinitas.tables import Missing, Preparation, Table
lazy from affinitas.text import TextEncoder

# `dataclass` would load a lazy name in an annotation, but leaves an alias alone.
type _Encoder = TextEncoder


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `load_model` returns.

    Attributes
    ----------
    affinity : str
    exemplars : ndarray of shape (n_clusters,)
        The exemplars' positions among the points that were clustered.
    exemplar_rows : ndarray of shape (n_clusters,)
        Their positions in the table, from 0. These differ if rows were skipped.
    points : array, sparse matrix or None
        The exemplars as they were clustered; every point for "minimax"; None for "precomputed".
    width : int or None
        How many numbers a clustered point has. None for strings.
    columns : tuple of str or None
        The names of those numbers, if the estimator was fitted on a DataFrame.
    preparation : Preparation or None
        The columns and scaling that the command line chose.
    text_column : str or None
    encoder : TextEncoder or None
    """

    affinity: str
    exemplars: Indices
    exemplar_rows: Indices
    points: Any
    width: int | None
    columns: tuple[str, ...] | None = None
    preparation: Preparation | None = None
    text_column: str | None = None
    encoder: _Encoder | None = None

    @classmethod
    def of(cls, estimator: AffinityPropagation, X: Any = None) -> Self:
        """From a fitted estimator. Only "minimax" needs the training points `X`."""
        check_is_fitted(estimator)
        affinity, exemplars = estimator.affinity, estimator.cluster_centers_indices_
        if not isinstance(affinity, str):
            raise ValueError("A model whose affinity is a function cannot be saved without pickle.")
        points: Any = getattr(estimator, "cluster_centers_", None)
        if affinity == "minimax":
            points = _training_points(estimator, X)
        names = getattr(estimator, "feature_names_in_", None)
        columns = None if names is None else tuple(names)
        width = getattr(estimator, "n_features_in_", None)
        return cls(affinity, exemplars, exemplars, points, width, columns)

    def __repr__(self) -> str:
        return f"<affinitas model: {len(self.exemplars):,} clusters, affinity {self.affinity!r}>"

    @property
    def takes_text(self) -> bool:
        return self.encoder is not None or self.affinity in metrics.STRING_METRICS

    def predict(self, X: Any, *, missing: Missing = "error", n_jobs: int | None = -1) -> Indices:
        """The cluster of each row's most similar exemplar, or -1 if the row gets none.

        Parameters
        ----------
        X : DataFrame, array, sparse matrix or list of texts
            In the units of the original file. Named columns are found by name.
        missing : "error", "impute" or "skip"
            What to do with gaps. Only a model made by the command line has medians to impute.
        n_jobs : int or None
        """
        return self.nearest_exemplar(X, missing=missing, n_jobs=n_jobs)[0]

    def nearest_exemplar(
        self, X: Any, *, missing: Missing = "error", n_jobs: int | None = -1
    ) -> tuple[Indices, Floats]:
        """The clusters, as from `predict`, and each row's similarity to its exemplar."""
        if missing not in ("error", "impute", "skip"):
            raise ValueError(f"missing must be 'error', 'impute' or 'skip'; got {missing!r}.")
        skips = missing == "skip" and not self.takes_text and not sparse.issparse(X)
        if not isinstance(X, Table) and (hasattr(X, "columns") or self.preparation or skips):
            X = self._tabulate(X)
        if not isinstance(X, Table):
            return self._assign(X, n_jobs)
        points, rows = self._read(X, missing)
        labels, similarity = np.full(len(X), -1, np.intp), np.full(len(X), np.nan)
        if len(rows):
            labels[rows], similarity[rows] = self._assign(points, n_jobs)
        return labels, similarity

    def _tabulate(self, X: Any) -> Table:
        """A DataFrame's columns keep their names, and an array's take the model's."""
        if hasattr(X, "columns") and any(isinstance(name, str) for name in X.columns):
            return Table(pa.table({str(n): _as_column(X[n]) for n in X.columns}), "X")
        X = X.toarray() if sparse.issparse(X) else np.asarray(X)
        if X.ndim != 2:
            raise ValueError(f"The model takes rows of numbers; got shape {X.shape}.")
        names = self.preparation.columns if self.preparation else self.columns
        if names:
            self._check_width(X.shape[1])
        names = names or tuple(map(str, range(X.shape[1])))
        return Table(pa.table(list(map(_as_column, X.T)), names=names), "X")

    def _read(self, table: Table, missing: Missing) -> tuple[Any, Indices]:
        """A table's points, and the rows that they come from."""
        if self.takes_text:
            column = self.text_column if len(table.names) > 1 else None
            return tables.read_texts(table, column)[1:]
        if self.preparation:
            features = self.preparation.apply(table, missing)
            return features.values, features.rows
        if self.columns and table.has_header:
            names = list(map(table.find, self.columns))
        else:
            names = [name for name in table.names if not tables.is_text(table, name)]
            self._check_width(len(names))
        values = np.column_stack([tables.strict_numbers(table, name) for name in names])
        complete = ~np.isnan(values).any(axis=1)
        if missing != "skip" and not complete.all():
            raise ValueError(
                f"{table.source}: row {complete.argmin() + 1} lacks a value, and this model has no "
                "medians to fill in; pass --skip-missing"
            )
        return values[complete], np.flatnonzero(complete)

    def _check_width(self, width: int) -> None:
        if width != self.width:
            raise ValueError(f"The model takes {self.width:,} numbers a row; got {width:,}.")

    def _assign(self, X: Any, n_jobs: int | None) -> tuple[Indices, Floats]:
        if self.encoder is not None:
            X = self.encoder.transform(X)
        X = inputs.check_data(X, self.affinity)
        if self.width is not None:
            self._check_width(X.shape[1])
        with threads.limit(n_jobs):
            if self.affinity == "precomputed":
                return metrics.build(self.affinity, X).select(None, self.exemplars).assign()
            return self._source.assign_new(X)

    @cached_property
    def _source(self) -> Similarity:
        source = metrics.build(self.affinity, self.points)
        return source.select(None, self.exemplars) if self.affinity == "minimax" else source


def _as_column(values: Any) -> pa.Array:
    try:
        column = pa.array(values, from_pandas=True)
    except pa.ArrowException:  # mixed types, which the file layer reads as it would a CSV's cells
        return pa.array(map(str, values), pa.string())
    # The estimator took True and False as numbers, which the file layer would not.
    return column.cast(pa.int8()) if pa.types.is_boolean(column.type) else column


def _training_points(estimator: AffinityPropagation, X: Any) -> Any:
    if X is not None:
        X = inputs.check_data(X, "minimax")
        centres, exemplars = estimator.cluster_centers_, estimator.cluster_centers_indices_
        shaped = X.shape == (len(estimator.labels_), centres.shape[1])
        if shaped and not (X[exemplars] != centres).sum():
            return X
    raise ValueError("'minimax' paths run through the training points: pass them as X.")
