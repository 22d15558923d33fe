"""From a folder to the points that are clustered, which stay on the workers."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
lazy import dask.array

from affinitas import tables
from affinitas.cli import dataset
from affinitas.cli.options import Choice
from affinitas.runtime.arrays import Array, Indices
from affinitas.tables.columns import require_candidate, require_weight
from affinitas.tables.folder import Part
from affinitas.tables.vectors import as_vectors
lazy from affinitas.distributed.blocks import opaque


class _Counts(NamedTuple):
    kept: int
    imputed: int
    absent: int  # weights
    weighty: int
    allowed: int


@dataclass(frozen=True)
class _Recipe:
    source: tables.Preparation | str  # the columns and their scaling, or the name of an embedding
    choice: Choice
    missing: tables.Missing

    def points(self, table: tables.Table) -> tuple[Array, Indices, int]:
        """The points, their rows, and how many cells were filled in."""
        if isinstance(self.source, str):
            values, rows = tables.read_embedding(table, self.source, self.missing)
            return values.astype(float), rows, 0
        features = self.source.apply(table, self.missing)
        return features.values, features.rows, features.imputed

    def cook(self, table: tables.Table) -> tuple[dict[str, Array], _Counts]:
        """One part's share of the fields of a `Dataset`."""
        (values, rows, imputed), choice = self.points(table), self.choice
        weight, absent, allowed = np.ones(len(table)), 0, np.ones(len(table), bool)
        if choice.weight:
            weight, absent = tables.read_weights(table, choice.weight)
        if choice.candidates:
            allowed = tables.read_candidates(table, choice.candidates)
        weight, allowed = weight[rows], allowed[rows]
        counts = len(weight), imputed, absent, int((weight > 0).sum()), int(allowed.sum())
        return {"X": values, "weight": weight, "candidates": allowed}, _Counts(*counts)

    def arrays(self, part: Part) -> dict[str, Array]:
        return self.cook(part.read())[0]


def _has_lists(table: tables.Table) -> bool:
    return any(as_vectors(column) is not None for column in table.cells.columns)


def _find_embedding(choice: Choice, table: tables.Table) -> tuple[str, int] | None:
    """Its column and its width."""
    if (column := dataset.find_embedding(table, choice)) is None:
        return None
    width = tables.read_embedding(table, column, "skip")[0].shape[1]
    return (column, width) if width else None


class Points:
    """`data` has Dask arrays for its points, and neither the table's rows nor their positions."""

    def __init__(self, folder: tables.Folder, choice: Choice, missing: tables.Missing) -> None:
        head = folder.head
        embeddings = folder.each(partial(_find_embedding, choice)) if _has_lists(head) else ()
        if found := set(filter(None, embeddings)):
            (source, width), *others = found
            if others:
                raise ValueError(f"{head.source}: the files' embeddings differ; see --columns")
            recipe = _Recipe(source, choice, missing)
        else:
            options = dataset.feature_options(head, choice)
            preparation, left_out = tables.learn(folder, missing=missing, **options)
            folder.check_notation(preparation.columns)
            recipe, width = _Recipe(preparation, choice, missing), len(preparation.columns)
        folder.check_notation(filter(None, [choice.weight]))
        counts = folder.each(lambda table: recipe.cook(table)[1])
        total = _Counts(*map(sum, zip(*counts, strict=True)))
        if choice.weight:
            require_weight(head, choice.weight, total.weighty > 0)
        if choice.candidates:
            require_candidate(head, choice.candidates, total.allowed > 0)
        self._folder, self._recipe, self._lengths = folder, recipe, [each.kept for each in counts]
        self.size, rows = total.kept, np.empty(0, np.intp)

        X, weight, candidates = self._arrays(width)
        if found:
            data = dataset.from_embedding(head, source, choice, X, rows)
        else:
            features = tables.Features(X, rows, preparation, left_out, total.imputed)
            data = dataset.from_features(head, features, choice)
        data = replace(
            data,
            weight=weight if choice.weight else None,
            candidates=candidates if choice.candidates else None,
        )
        skipped = folder.rows - total.kept
        self.data = dataset.annotate(data, choice, skipped, total.absent, total.allowed)

    def _arrays(self, width: int) -> list[Any]:
        read = dask.delayed(self._recipe.arrays, pure=False)
        pieces = zip(self._folder.parts, self._lengths, strict=True)
        blocks = [(read(opaque(part)), length) for part, length in pieces if length]
        fields = ("X", (width,), float), ("weight", (), float), ("candidates", (), bool)
        return [
            dask.array.concatenate(
                [dask.array.from_delayed(block[name], (n, *shape), kind) for block, n in blocks]
            )
            for name, shape, kind in fields
        ]

    def rows(self, points: Indices) -> Indices:
        """The folder's rows for these ascending points. They differ if rows were skipped."""
        if self.size == self._folder.rows:
            return points
        recipe, starts = self._recipe, np.cumsum([0, *self._lengths])

        def locate(part: Part) -> Indices:
            start, stop = starts[part.number : part.number + 2]
            kept = recipe.points(part.read())[1]
            rows: Indices = kept[points[(start <= points) & (points < stop)] - start]
            return part.offset + rows

        return np.concatenate(list(self._folder.run(locate, self._folder.parts)))
