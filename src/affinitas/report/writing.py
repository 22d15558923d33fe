"""Gathering what the report shows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from affinitas.estimator import AffinityPropagation
from affinitas.plot.fitted import Fitted
from affinitas.plot.layout import layout
from affinitas.report import facts, page, traits
from affinitas.report.map import describe
from affinitas.runtime import threads
from affinitas.runtime.arrays import Array
from affinitas.tables import atomic_write, check_writable
from affinitas.tables.source import StrPath

#: What a browser holds with ease. The page says so when it leaves something out.
_ROWS, _COLUMNS, _CHARACTERS = 120_000, 30, 500
#: The overview lists this many rows that are far from their exemplar.
_FARTHEST = 20


def write_report(
    path: StrPath,
    model: AffinityPropagation,
    X: Any,
    *,
    title: str = "Clusters",
    columns: Mapping[str, Sequence[str]] | None = None,
    row_numbers: Any = None,
    features: Mapping[str, Array] | None = None,
    terms: list[list[str]] | None = None,
    names: Sequence[str] | None = None,
    sample_weight: Any = None,
    settings: Mapping[str, str] | None = None,
    inputs: Iterable[StrPath] = (),
) -> None:
    """Write one HTML file with the map, the clusters, their members, search, and the run's facts.

    Parameters
    ----------
    path : str or path
    model, X : a fitted model, and the data it was fitted on
    title : str
    columns : mapping or DataFrame, optional
        The cells to list and search, one for each row. By default, the features.
    row_numbers : array of shape (n_samples,), optional
        The number to show for each row. By default they count from 1.
    features : mapping or DataFrame, optional
        Numeric columns in the reader's units, for saying what sets a cluster apart. By default,
        the columns of a dense `X`.
    terms : list of lists of str, optional
        Each cluster's distinctive terms.
    names : sequence of shape (n_samples,), optional
        What to call each row. A cluster goes by its exemplar's name.
    sample_weight : array of shape (n_samples,), optional
        As in the fit.
    settings : mapping, optional
        More lines about the run.
    inputs : paths
        Files that must not be overwritten.
    """
    inputs = list(inputs)
    check_writable(path, inputs)
    fitted = Fitted(model, X, sample_weight)
    labels, count = fitted.labels, len(fitted.sizes)
    if terms is not None and len(terms) != count:
        raise ValueError(f"terms must hold a list for each of {count} clusters; got {len(terms)}.")
    called, weight = fitted.names(names), fitted.weight
    numbers = np.arange(1, fitted.size + 1) if row_numbers is None else row_numbers
    numbers = fitted.per_row("row_numbers", numbers, np.int64)
    measured = _own_features(fitted) if features is None else _checked(fitted, features, float)
    table = measured if columns is None else _checked(fitted, columns, object)

    with threads.limit(model.n_jobs):
        placed, silhouette = layout(fitted), facts.silhouette(fitted)
        farthest = np.argsort(fitted.typicality, kind="stable")[-_FARTHEST:]
    rows, stands_for = fitted.sample(_ROWS, also=farthest)
    order = np.lexsort((fitted.typicality[rows], labels[rows]))
    rows, stands_for = rows[order], stands_for[order]
    cells = {name: _texts(table[name][rows]) for name in list(table)[:_COLUMNS]}
    others = {name: column for name, column in cells.items() if name not in measured}
    texts = None if called is None else _texts(called[rows])
    if texts is not None:  # the names come first, and only once
        heading = next((name for name, column in cells.items() if column == texts), None)
        cells = {heading or ("name" if "name" not in cells else "name "): texts} | cells

    notes = []
    if len(rows) < fitted.size:
        notes.append(
            f"The map, the lists and the search cover a sample of {len(rows):,} rows, with every "
            f"exemplar. Sizes and means are of all {fitted.size:,}."
        )
    if len(table) > _COLUMNS:
        notes.append(f"The first {_COLUMNS} of {len(table):,} columns are listed.")
    about: dict[str, Any] = {
        "size": fitted.sizes.tolist(),
        "listed": np.bincount(labels[rows]).tolist(),
        "weight": [None] * count if sample_weight is None else np.bincount(labels, weight).tolist(),
        "colour": placed.colours.tolist(),
        "terms": [[]] * count if terms is None else [list(map(str, each)) for each in terms],
        "numeric": traits.numeric(measured, labels, weight),
        "categorical": traits.categorical(others, labels[rows], weight[rows] * stands_for),
    }
    content = {
        "total": fitted.size,
        "silhouette": silhouette,
        "converged": bool(model.converged_),
        "notes": notes,
        "quality": list(facts.quality(model, fitted).items()),
        "settings": [
            (str(name), str(line))
            for name, line in {**facts.settings(model), **(settings or {})}.items()
        ],
        "map": describe(placed, rows, measured),
        "clusters": [
            dict(zip(about, each, strict=True)) for each in zip(*about.values(), strict=True)
        ],
        # By cluster, with each exemplar first and its least similar member last.
        "rows": {
            "number": page.packed(numbers[rows], "<f8"),
            "similarity": page.packed(fitted.similarity[rows], "<f4"),
            "named": texts is not None,
            "columns": list(cells.items()),
        },
    }
    with atomic_write(path, inputs) as scratch:
        scratch.write_bytes(page.render(title, content).encode(errors="replace"))


def _checked(fitted: Fitted, table: Mapping[str, Any], dtype: type) -> dict[str, Array]:
    return {
        str(name): fitted.per_row(f"Column {name!r}", column, dtype)
        for name, column in table.items()
    }


def _own_features(fitted: Fitted) -> dict[str, Array]:
    if not fitted.tabular or sparse.issparse(fitted.data):
        return {}
    unnamed = [f"feature {j}" for j in range(fitted.data.shape[1])]
    unnamed = ["latitude", "longitude"] if fitted.metric.takes == "degrees" else unnamed
    return dict(zip(fitted.columns or unnamed, fitted.data.T, strict=True))


def _texts(values: Array) -> list[str]:
    if values.dtype.kind == "f":
        # Seven digits hide rounding noise, but would cut an amount or a code short.
        return [f"{x:.0f}" if 1e7 <= abs(x) < 1e15 else f"{x:.7g}" for x in values.tolist()]
    texts = ["" if value is None else str(value) for value in values.tolist()]
    return [text if len(text) <= _CHARACTERS else text[:_CHARACTERS] + "…" for text in texts]
