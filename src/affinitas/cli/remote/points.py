"""From a folder to the points that are clustered, which stay on the workers."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
lazy import dask

from affinitas import tables
from affinitas.cli import dataset, roles
from affinitas.cli.options import Choice
from affinitas.runtime.arrays import Array, Indices
from affinitas.tables.columns import require_candidate, require_weight
from affinitas.tables.folder import Part
from affinitas.tables.vectors import as_vectors
lazy from affinitas.distributed import blocks


@dataclass(frozen=True)
class _PartReader:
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

    def count(self, table: tables.Table) -> Counter[str]:
        _, rows, imputed = self.points(table)
        return roles.read(table, self.choice, rows)[1] + Counter(imputed=imputed)

    def arrays(self, part: Part) -> dict[str, Array]:
        values, rows, _ = self.points(table := part.read())
        return {"X": values} | roles.read(table, self.choice, rows)[0]


def _has_lists(table: tables.Table) -> bool:
    return any(as_vectors(column) is not None for column in table.cells.columns)


def _find_embedding(choice: Choice, table: tables.Table) -> tuple[str, int] | None:
    """Its column and its width."""
    if (column := dataset.find_embedding(table, choice)) is None:
        return None
    width = tables.read_embedding(table, column, "skip")[0].shape[1]
    return (column, width) if width else None


class FolderPoints:
    """`data` has Dask arrays for its points, and neither the table's rows nor their positions."""

    def __init__(self, folder: tables.Folder, choice: Choice, missing: tables.Missing) -> None:
        head = folder.head
        embeddings = folder.each(partial(_find_embedding, choice)) if _has_lists(head) else ()
        if found := set(filter(None, embeddings)):
            (source, width), *others = found
            if others:
                raise ValueError(f"{head.source}: the files' embeddings differ; see --columns")
            reader = _PartReader(source, choice, missing)
        else:
            options = dataset.feature_options(head, choice)
            preparation, left_out = tables.learn(folder, missing=missing, **options)
            folder.check_notation(preparation.columns)
            reader, width = _PartReader(preparation, choice, missing), len(preparation.columns)
        folder.check_notation(filter(None, [choice.weight]))
        counts = folder.each(reader.count)
        total = sum(counts, Counter[str]())
        if choice.weight:
            require_weight(head, choice.weight, total["sample_weight"] > 0)
        if choice.candidates:
            require_candidate(head, choice.candidates, total["candidates"] > 0)
        self._folder, self._reader, self._lengths = folder, reader, [c["kept"] for c in counts]
        self.size, rows = total["kept"], np.empty(0, np.intp)

        kinds = {
            name: given.dtype
            for name, given in roles.read(replace(head, is_part=True), choice, rows)[0].items()
        }
        arrays = self._arrays(kinds, width)
        if found:
            data = dataset.from_embedding(head, source, choice, arrays.pop("X"), rows)
        else:
            features = tables.Features(
                arrays.pop("X"), rows, preparation, left_out, total["imputed"]
            )
            data = dataset.from_features(head, features, choice)
        self.data = dataset.with_roles(data, choice, arrays, total)

    def _arrays(self, kinds: dict[str, Any], width: int) -> dict[str, Any]:
        read = dask.delayed(self._reader.arrays, pure=False)
        pieces = zip(self._folder.parts, self._lengths, strict=True)
        parts, lengths = zip(*((read(blocks.opaque(p)), n) for p, n in pieces if n), strict=True)
        arrays = {"X": blocks.joined([part["X"] for part in parts], lengths, float, width)}
        for name, kind in kinds.items():
            arrays[name] = blocks.joined([part[name] for part in parts], lengths, kind)
        return arrays

    def rows(self, points: Indices) -> Indices:
        """The folder's rows for these ascending points. They differ if rows were skipped."""
        if self.size == self._folder.rows:
            return points
        reader, starts = self._reader, np.cumsum([0, *self._lengths])

        def locate(part: Part) -> Indices:
            start, stop = starts[part.number : part.number + 2]
            kept = reader.points(part.read())[1]
            rows: Indices = kept[points[(start <= points) & (points < stop)] - start]
            return part.offset + rows

        return np.concatenate(list(self._folder.run(locate, self._folder.parts)))
