"""The user's rows, with every cell as it was written."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

OUTPUT_COLUMNS = ("cluster", "exemplar_row", "is_exemplar", "similarity")
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of cells: text if the file was text, the file's own types otherwise."""

    cells: pa.Table
    source: str
    has_header: bool = True
    delimiter: str | None = None
    decimal: str | None = None  # the user's word on the decimal mark
    notes: tuple[str, ...] = ()  # what the reader passed over, for a summary
    is_part: bool = False  # of a larger table, so it may well lack weights or complete rows
    start: int = 0  # rows of the source above these
    parsed: dict[str, Any] | None = None  # where `numbers` keeps its results, if it should

    def __len__(self) -> int:
        return int(self.cells.num_rows)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.cells.column_names)

    @property
    def head(self) -> "Table":
        return self

    def each(self, function: Callable[["Table"], T]) -> list[T]:
        return [function(self)]

    def find(self, name: str) -> str:
        """The column that `name` means: itself, or the only one that differs in case."""
        if name in self.names:
            return name
        alike = [n for n in self.names if n.strip().casefold() == name.strip().casefold()]
        if len(alike) != 1:
            raise ValueError(f"{self.source} has no column {name!r}; it has {some(self.names, 12)}")
        return alike[0]

    def text(self, name: str) -> pa.ChunkedArray:
        return as_text(self.cells[name])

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

    def each(self, function: Callable[[Table], T]) -> list[T]:
        """The function's result for every part, in order."""


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Any column as strings, with "" for nulls."""
    try:
        text = pc.cast(column, pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        text = pa.chunked_array([map(_spell, column.to_pylist())], pa.string())
    return pc.fill_null(text, "")


def as_column(values: Sequence[Any]) -> pa.Array:
    """Python values as a typed column, or as text where no one type keeps them all."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 1 or kinds == {int, float}:
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError):
            pass
    return pa.array(map(_spell, values), pa.string())


def _spell(value: object) -> str | None:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else str(value)


def some(items: Iterable[object], limit: int = 5) -> str:
    """The first few items for a message. `repr` keeps control codes out of the terminal."""
    listed = list(items)
    rest = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(map(repr, listed[:limit])) + rest
