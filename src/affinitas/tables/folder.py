"""A folder of Parquet files as parts, which are read wherever the work on them is done."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from .numbers import is_typed, notation
from .parquet import ParquetFile, common_schema, open_parquet, require_room
from .source import blaming_damage, format_of, local_path
from .table import Table, some

_PART_CELLS = 1 << 23


@dataclass(frozen=True, eq=False)
class Part:
    """Some row groups of one file."""

    file: ParquetFile
    groups: list[int]
    schema: pa.Schema
    decimal: str | None
    number: int  # among the parts
    start: int  # rows above it in the file
    offset: int  # rows above it in the folder

    def read(self) -> Table:
        name = str(self.file.place)
        with blaming_damage(name):
            require_room(self.file.measure(name, self.groups), name)
            cells = self.file.read(self.schema, self.groups, use_threads=False)
        return Table(
            cells, name, decimal=self.decimal, is_part=True, start=self.start, is_typed=True
        )


class Folder:
    """Reads only the files' footers. `run` maps a function over parts, like `map`."""

    def __init__(
        self,
        path: str,
        decimal: str | None = None,
        run: Callable[[Callable[[Part], Any], Sequence[Part]], Iterable[Any]] = map,
    ) -> None:
        place = local_path(path)
        if not place.is_dir() and not (place.is_file() and format_of(place) == "parquet"):
            raise ValueError(f"{path} is not a folder of Parquet files")
        self.run, self.rows = run, 0
        self.parts: list[Part] = []
        with blaming_damage(path):
            # Absolute, because workers have working directories of their own.
            files = open_parquet(place.absolute())
            schema = common_schema(files)
            for file in files:
                top = self.rows
                for groups, rows in _batches(file.row_counts(), _PART_CELLS // max(len(schema), 1)):
                    where = len(self.parts), self.rows - top, self.rows
                    self.parts.append(Part(file, groups, schema, decimal, *where))
                    self.rows += rows
        if not self.rows:
            raise ValueError(f"{path} has no rows")
        self.head = Table(schema.empty_table(), path, decimal=decimal, is_typed=True)

    def each[T](self, function: Callable[[Table], T]) -> list[T]:
        return list(self.run(lambda part: function(part.read()), self.parts))

    def check_notation(self, names: Iterable[str]) -> None:
        """Each part settles by itself how text spells a number, so they have to agree."""
        for name in map(self.head.find, names):
            if is_typed(self.head.cells[name]):
                continue
            found = zip(*self.each(partial(notation, name=name)), strict=True)
            units, marks = (sorted(set(filter(None, each))) for each in found)
            where = f"{self.head.source}: the files write column {name!r}"
            if len(units) > 1:
                raise ValueError(f"{where} in different units, {some(units)}")
            if len(marks) > 1:
                raise ValueError(f"{where} with either mark; pass --decimal . or --decimal ,")


def _batches(row_counts: Iterable[int], enough: int) -> Iterator[tuple[list[int], int]]:
    """Runs of row groups, with the number of rows in each."""
    ids, rows = [], 0
    for group, count in enumerate(row_counts):
        ids.append(group)
        rows += count
        if rows > enough:
            yield ids, rows
            ids, rows = [], 0
    if rows:
        yield ids, rows
