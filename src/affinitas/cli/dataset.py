"""From the input file and the user's choices to the points that are clustered."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from affinitas import metrics, tables
from affinitas.runtime.arrays import Floats, Indices
from affinitas.tables.table import from_array
from affinitas.tables.vectors import as_vectors
lazy from affinitas import inputs
lazy from affinitas.metrics.base import Metric, PointSet
lazy from affinitas.metrics.precomputed import ListedPairs, Precomputed
lazy from affinitas.text import TextEncoder

from . import roles
from .messages import complain, count, listing
from .options import Choice, Reading
from .screen import Screen

# `dataclass` would load a lazy name in an annotation, but leaves an alias alone.
type _Encoder = TextEncoder
type _Metric = Metric


@dataclass(frozen=True, eq=False)
class Dataset:
    """Points for the estimator. Every array and list has one item for each point."""

    X: Any
    metric: _Metric
    rows: Indices  # positions in the table; skipped rows are absent
    used: str  # what the points are, for the summary
    table: tables.Table | None = None
    preparation: tables.Preparation | None = None
    text_column: str | None = None
    embedding_column: str | None = None
    texts: list[str] | None = None
    encoder: _Encoder | None = None
    roles: dict[str, Any] = field(default_factory=dict)  # the keywords of `fit`
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def weight(self) -> Floats | None:
        return self.roles.get("sample_weight")

    @cached_property
    def points(self) -> PointSet:
        """`X` under the metric, once for the fit, the summary, the picture and the report."""
        return inputs.check_points(self.X, self.metric)

    def cells(self, column: str, points: Indices | None = None) -> list[str]:
        """What the user wrote in this column, for these points or for all."""
        assert self.table is not None
        rows = self.rows if points is None else self.rows[points]
        return list(self.table.text(column).take(rows).to_pylist())

    @cached_property
    def name_column(self) -> str | None:
        """The column that best tells a person which row is which."""
        if self.table is None or self.texts is not None:
            return self.text_column
        if not (self.preparation or self.embedding_column):  # the table only names the points
            return self.table.names[0]
        head = replace(self.table, cells=self.table.cells[:200])
        words = [name for name in self.left_out if tables.is_text(head, name)]
        distinct = [name for name in words if 2 * len(head.text(name).unique()) > len(head)]
        ids = [name for name, why in self.left_out.items() if why == "id"]
        return next(iter(distinct + ids + words), None)

    def names(self) -> list[str] | None:
        return self.cells(self.name_column) if self.name_column else None

    def features(self) -> dict[str, Floats]:
        """A table's feature columns, back in the user's units."""
        if (prepared := self.preparation) is None:
            return {}
        values = self.X * prepared.scale + prepared.centre
        return dict(zip(prepared.columns, values.T, strict=True))

    def describe(self) -> dict[str, str]:
        """What was used, left out and assumed."""
        by_reason = defaultdict(list)
        for name, why in self.left_out.items():
            by_reason["not numeric" if why.startswith("not numeric") else why].append(name)
        left_out = "; ".join(f"{listing(names, 8)} ({why})" for why, names in by_reason.items())
        facts = {"Used": self.used, "Left out": left_out, "Notes": "; ".join(self.notes)}
        return {heading: text for heading, text in facts.items() if text}


def load(reading: Reading, choice: Choice, screen: Screen) -> Dataset:
    """Read the input and choose its points. Texts still have to pass through `encode`."""
    with screen.busy("Reading"):
        data = _from_pairs(reading, choice) if choice.reads_pairs else _from_points(reading, choice)
    announce_encoding(data.table, screen)
    return data


def announce_encoding(table: tables.Table | None, screen: Screen) -> None:
    """A wrong guess would garble the output, so even a quiet run makes it known."""
    if screen.quiet and table is not None and table.guessed_encoding:
        complain(next(note for note in table.notes if table.guessed_encoding in note))


def _from_pairs(reading: Reading, choice: Choice) -> Dataset:
    if choice.triplets:
        how = {"mirror": not choice.directed, "refuse_distances": choice.distances is None}
        matrix, table = tables.read_triplets(reading.file, reading.options, **how)
    else:
        matrix, table = tables.read_matrix(reading.file, reading.options)
    what = "distances" if choice.distances else "similarities"
    _refuse_columns(choice, what)
    metric = (ListedPairs if choice.triplets else Precomputed)("precomputed", choice.distances)
    matrix = metric.fit(matrix).data if matrix.ndim == 1 else matrix  # condensed distances
    notes = list(table.notes if table else ())
    return Dataset(
        matrix, metric, np.arange(matrix.shape[0]), f"the {what}, as given", table, notes=notes
    )


def _from_points(reading: Reading, choice: Choice) -> Dataset:
    content = tables.read(reading.file, reading.options)
    if isinstance(content, tables.Table):
        return _from_table(content, choice, reading.missing)
    _refuse_columns(choice, "an array")
    if _takes(choice, "strings"):
        raise ValueError(
            f"--affinity {choice.affinity} compares strings, but the input holds numbers"
        )
    if isinstance(content, np.ndarray) and np.isnan(content.min()):
        # As a table, its gaps can be named, filled in or skipped.
        table = from_array(content, reading.file)
        whole = replace(choice, columns=table.names, standardize=False)
        return _from_table(table, whole, reading.missing)
    metric, (size, width) = metrics.resolve(choice.affinity or "euclidean"), content.shape
    return Dataset(content, metric, np.arange(size), f"{count(width, 'column')}, as given")


def _takes(choice: Choice, kind: str) -> bool:
    return choice.affinity is not None and metrics.resolve(choice.affinity).takes == kind


def encode(data: Dataset, choice: Choice, device: str | None, screen: Screen) -> Dataset:
    """Turn texts into vectors, unless they are compared letter by letter."""
    if data.texts is None or data.metric.takes == "strings":
        return data
    with screen.busy("Encoding the texts"):
        encoder = TextEncoder(choice.model, device=device)
        return replace(data, X=encoder.fit_transform(data.texts), encoder=encoder)


def _refuse_columns(choice: Choice, what: str) -> None:
    for name in ("columns", "ignore", "text", "model", "weight", "candidates", "fixed"):
        if getattr(choice, name):
            raise ValueError(f"--{name} needs a table with columns, but the input holds {what}")


def _from_table(table: tables.Table, choice: Choice, missing: tables.Missing) -> Dataset:
    if choice.text or choice.model or _takes(choice, "strings"):
        data = _from_texts(table, choice)
    elif column := find_embedding(table, choice):
        data = from_embedding(table, column, choice, *tables.read_embedding(table, column, missing))
    elif _is_list(table, choice):
        data = _from_texts(table, choice)
    else:
        features = tables.prepare(table, missing=missing, **feature_options(table, choice))
        data = from_features(table, features, choice)
    return with_roles(data, choice, *roles.read(table, choice, data.rows))


def with_roles(
    data: Dataset, choice: Choice, given: dict[str, Any], counts: Counter[str]
) -> Dataset:
    """Also note the rows that were skipped, and what the roles came to."""
    table = data.table
    assert table is not None
    why = "missing values" if data.texts is None else "no text"
    skipped = [f"skipped {count(counts['skipped'], 'row')} with {why}"] * bool(counts["skipped"])
    notes = [*table.notes, *data.notes, *skipped, *roles.notes(table, choice, counts)]
    used = roles.columns(table, choice)
    left_out = {name: why for name, why in data.left_out.items() if name not in used}
    return replace(data, roles=given, left_out=left_out, notes=notes)


def _is_list(table: tables.Table, choice: Choice) -> bool:
    """Whether the table is one column of words, which can only be meant as texts."""
    return len(table.names) == 1 and not choice.columns and tables.is_text(table, table.names[0])


def _from_texts(table: tables.Table, choice: Choice) -> Dataset:
    metric = metrics.resolve(affinity := choice.affinity or "cosine")
    if choice.columns:
        raise ValueError("name the column of texts with --text, not --columns")
    if affinity != "cosine" and metric.takes != "strings":
        raise ValueError(
            f"texts take --affinity cosine, or one that compares strings, not {affinity}"
        )
    if choice.model and affinity != "cosine":
        raise ValueError(f"--model has no use with --affinity {affinity}")
    column, texts, rows = tables.read_texts(table, choice.text)
    how = "spelling" if metric.takes == "strings" else choice.model or "TF-IDF"
    used = f"{column}, compared by {how}"
    others = {name: "not chosen" for name in table.names if name != column}
    strings = np.array(texts, object)
    return Dataset(
        strings, metric, rows, used, table, text_column=column, texts=texts, left_out=others
    )


def find_embedding(table: tables.Table, choice: Choice) -> str | None:
    """The column of lists to cluster by, if the table has one and the user chose no other."""
    chosen = list(map(table.find, _column_names(table, choice.columns)))
    if chosen:
        lists = [name for name in chosen if as_vectors(table.cells[name]) is not None]
        if lists and len(chosen) > 1:
            raise ValueError(f"column {lists[0]!r} holds lists, so it must be alone in --columns")
        return next(iter(lists), None)
    ignored = set(map(table.find, _column_names(table, choice.ignore)))
    if _takes(choice, "degrees"):
        return None
    found = [name for name in tables.find_embeddings(table) if name not in ignored]
    if len(found) > 1:
        raise ValueError(
            f"{table.source} has the embeddings {listing(found, 5)}; pick with --columns"
        )
    return next(iter(found), None)


def from_embedding(
    table: tables.Table, column: str, choice: Choice, X: Any, rows: Indices
) -> Dataset:
    metric = metrics.resolve(choice.affinity or "cosine")
    used = f"{column} alone, an embedding of {count(X.shape[1], 'number')}; see --columns"
    others = {name: "not the embedding" for name in table.names if name != column}
    return Dataset(X, metric, rows, used, table, embedding_column=column, left_out=others)


def feature_options(table: tables.Table, choice: Choice) -> dict[str, Any]:
    """The user's choices as `tables.learn` takes them."""
    return {
        "columns": _column_names(table, choice.columns),
        "ignore": _column_names(table, choice.ignore) + roles.columns(table, choice),
        "coordinates": _takes(choice, "degrees"),
        "standardize": choice.standardize,
    }


def _column_names(table: tables.Table, items: tuple[str, ...]) -> list[str]:
    """A name that contains a comma is taken whole."""
    lists = ([item] if item in table.names else item.split(",") for item in items)
    return [name for names in lists for name in names if name.strip()]


def from_features(table: tables.Table, features: tables.Features, choice: Choice) -> Dataset:
    coordinates = features.preparation.coordinates
    scale = "in degrees" if coordinates else "standardised" if choice.standardize else "as written"
    return Dataset(
        features.values,
        metrics.resolve(choice.affinity or "euclidean"),
        features.rows,
        f"{listing(features.preparation.columns, 12)} ({scale})",
        table,
        features.preparation,
        left_out=features.left_out,
        notes=[f"filled in {count(features.imputed, 'missing value')}"] * bool(features.imputed),
    )
