"""Columns in which each cell is a list of numbers."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .features import Missing
from .table import Table, some
from .vectors import as_vectors, embedding_width, vector_lengths


def find_embeddings(table: Table) -> list[str]:
    """The columns whose lists all have one length, of 16 numbers or more. Gaps do not count."""
    return [name for name in table.names if embedding_width(table.cells[name])]


def read_embedding(
    table: Table, name: str, missing: Missing = "error"
) -> tuple[NDArray[np.floating[Any]], NDArray[np.intp]]:
    """A column of lists as rows of finite numbers, and the positions of those rows in the table.

    The numbers are float32 where that holds them exactly, and may be a read-only view of the table.
    A row with no list, or with a gap in its list, can be skipped but not filled in.
    """
    name = table.find(name)
    where = f"{table.source}: column {name!r}"
    if (column := as_vectors(table.cells[name])) is None:
        raise ValueError(f"{where} does not hold a list of numbers in each row")
    lengths = vector_lengths(column)
    rows = np.flatnonzero(lengths)
    widths, counts = np.unique(lengths[rows], return_counts=True)
    width = int(widths[counts.argmax()]) if len(rows) else 0
    if len(widths) > 1:
        row = rows[(lengths[rows] != width).argmax()]
        raise ValueError(
            f"{where} has {lengths[row]:,} numbers in row {table.start + row + 1} and {width:,} in "
            "others; give every list the same length, or choose other --columns"
        )

    numbers = pc.list_flatten(column)
    is_narrow = numbers.type.bit_width <= 16 or pa.types.is_float32(numbers.type)
    numbers = numbers.cast(pa.float32() if is_narrow else pa.float64(), safe=False)
    values = numbers.to_numpy().reshape(len(rows), width)
    # Unlike a test of each number, the extremes need no second array of this size.
    flawed = ~(np.isfinite(values.min(1, initial=0)) & np.isfinite(values.max(1, initial=0)))
    infinite = np.zeros(len(table), bool)
    infinite[rows[flawed]] = np.isinf(values[flawed]).any(axis=1)
    table.reject(name, infinite, "but its numbers must be finite")
    if flawed.any():
        values, rows = values[~flawed], rows[~flawed]

    if not len(rows) and not table.is_part:
        raise ValueError(f"{where} has no complete list of numbers")
    if len(rows) < len(table) and missing != "skip":
        absent = (table.start + np.delete(np.arange(len(table)), rows) + 1).tolist()
        raise ValueError(
            f"{where} lacks numbers in row{'s' * (len(absent) > 1)} {some(absent)}, and an "
            "embedding cannot be filled in; pass --skip-missing to leave rows out"
        )
    return values, rows
