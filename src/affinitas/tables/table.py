"""The user's rows, with every cell as it was written."""

import datetime
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .spelling import as_text as as_text
from .spelling import spell_duration
from .vectors import abridge, embedding_width

OUTPUT_COLUMNS = ("cluster", "exemplar_row", "is_exemplar", "similarity")
_BATCH_CELLS, _BATCH_BYTES = 1 << 19, 1 << 22
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")  # JSON has these where an emoji was cut in two
_MAX_DEPTH = 30
_MAX_KEYS = 1000  # objects with more are keyed by data, and every row would hold every key


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of cells: text if the file was text, the file's own types otherwise."""

    cells: pa.Table
    source: str
    has_header: bool = True
    delimiter: str | None = None
    decimal: str | None = None  # the user's word on the decimal mark
    notes: tuple[str, ...] = ()  # what the reader passed over, for a summary
    guessed_encoding: str | None = None  # a legacy one, which only a person can confirm
    is_part: bool = False  # of a larger table, so it may well lack weights or complete rows
    start: int = 0  # rows of the source above these
    parsed: dict[str, Any] | None = None  # where `numbers` keeps its results, if it should
    is_typed: bool = False  # the file marked its text as text, which CSV cannot do
    copies: tuple[str, ...] = ()  # added columns that repeat the user's text

    def __len__(self) -> int:
        return int(self.cells.num_rows)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.cells.column_names)

    @property
    def head(self) -> Table:
        return self

    def each[T](self, function: Callable[[Table], T]) -> list[T]:
        return [function(self)]

    def batches(self) -> Iterator[pa.Table]:
        """The rows in runs that are small enough to hold as Python objects."""
        by_cells = max(256, _BATCH_CELLS // len(self.names))
        size = min(by_cells, 1 + len(self) * _BATCH_BYTES // max(self.cells.nbytes, 1))
        return (self.cells.slice(start, size) for start in range(0, len(self), size))

    def find(self, name: str) -> str:
        """The column that `name` means: itself, or the only one that differs in case."""
        if name in self.names:
            return name
        alike = [n for n in self.names if n.strip().casefold() == name.strip().casefold()]
        if len(alike) != 1:
            raise ValueError(f"{self.source} has no column {name!r}; it has {some(self.names, 12)}")
        return alike[0]

    def text(self, name: str) -> pa.ChunkedArray:
        """A column as a person reads it, so with only the start of each embedding."""
        column = self.cells[name]
        return abridge(column) if embedding_width(column) else as_text(column)

    def cell(self, name: str, row: int) -> str:
        """A cell and its place, for a message. Rows count from 1 below the header."""
        value = self.text(name)[int(row)].as_py()
        return f"{self.source}: row {self.start + row + 1} of column {name!r} holds {value[:40]!r}"

    def reject(self, name: str, wrong: NDArray[np.bool_], reason: str) -> None:
        """Raise for the first cell marked wrong, if there is one."""
        if count := int(wrong.sum()):
            more = f" ({count:,} such cells)" if count > 1 else ""
            raise ValueError(f"{self.cell(name, int(wrong.argmax()))}{more}, {reason}")


class Parts(Protocol):
    """A table in parts that may lie in other processes. A `Table` is its own only part."""

    @property
    def head(self) -> Table:
        """A table with the names and the source of the whole."""

    def each[T](self, function: Callable[[Table], T]) -> list[T]:
        """The function's result for every part, in order."""


def from_array(array: NDArray[Any], source: str) -> Table:
    native = array.astype(array.dtype.newbyteorder("="), copy=False)  # Arrow takes no other
    columns = {f"column_{n}": column for n, column in enumerate(native.T, 1)}
    return Table(pa.table(columns), source, has_header=False)


def as_column(values: Sequence[Any]) -> pa.Array:
    """Python values as a typed column, or as text where no one type keeps them all."""
    kinds = set(map(type, values)) - {type(None)}
    keys = set().union(*filter(None, values)) if kinds == {dict} else ()
    if (len(kinds) == 1 or kinds == {int, float}) and len(keys) <= _MAX_KEYS:
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            column = pa.array(values)
            if _is_storable(column.type):
                return column
    return pa.array(map(_spell, values), pa.string())


def _is_storable(kind: pa.DataType, depth: int = 0) -> bool:
    """Parquet cannot hold an empty object, and its readers limit nesting."""
    if depth > _MAX_DEPTH or kind == pa.struct([]):
        return False
    return all(_is_storable(kind.field(n).type, depth + 1) for n in range(kind.num_fields))


def _spell(value: object) -> str | None:
    if isinstance(value, bool | list | dict):
        finite = json.loads(json.dumps(value), parse_constant=lambda _: None)
        value = json.dumps(finite, ensure_ascii=False)
    if isinstance(value, datetime.timedelta):
        return spell_duration(value // datetime.timedelta.resolution, "us")
    return None if value is None else _HALF_CHARACTER.sub("\ufffd", str(value))


def some(items: Iterable[object], limit: int = 5) -> str:
    """The first few items for a message. `repr` keeps control codes out of the terminal."""
    listed = list(items)
    rest = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(map(repr, listed[:limit])) + rest
