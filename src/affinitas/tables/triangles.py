"""Matrices whose lines differ in length: one triangle, and PHYLIP's count above named rows."""

import csv
import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .delimited import ONE_COLUMN, find_delimiter
from .numbers import numbers
from .source import Source, lines
from .table import Table

_NUMBER = re.compile(r"(?i)[-+]?(\d*[.,]?\d+\.?(e[-+]?\d+)?|inf)")
#: The lines that show whether a matrix is a triangle, and those that may lie above it.
_SAMPLE_LINES, _TITLE_LINES = 12, 4


@dataclass(frozen=True)
class _Row:
    line: int
    cells: pa.Array  # without the empty ones

    def __len__(self) -> int:
        return len(self.cells)

    def cell(self, position: int) -> str:
        return str(self.cells[position].as_py())


class Labelled(NamedTuple):
    matrix: NDArray[np.float64]
    labels: list[str] | None


def read_uneven(source: Source) -> Labelled | None:
    """The whole square, or None if the text is neither a triangle nor in PHYLIP's format."""
    rows = _rows(source.text())
    head = list(islice(rows, _SAMPLE_LINES))
    if len(head) > 2 and len(head[0]) == 1 and _is_count(head[0].cell(0), head[1:]):
        return _phylip(int(head[0].cell(0)), [*head[1:], *rows], source)
    for top in range(min(_TITLE_LINES, len(head) - 1)):
        if _is_staircase(head[top:]) and not _is_heading(head[top], head[top + 1 :]):
            header = head[top - 1].cells.to_pylist() if top and len(head[top - 1]) > 1 else None
            return _triangle([*head[top:], *rows], header, source)
    return None


def _rows(text: str) -> Iterator[_Row]:
    delimiter = find_delimiter(text).replace(ONE_COLUMN, " ")
    reader = csv.reader(lines(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if cells := [cell for cell in map(str.strip, row) if cell]:
            words = next((j for j, cell in enumerate(cells) if _NUMBER.fullmatch(cell)), 0)
            if delimiter == " " and words > 1:  # a name with spaces
                cells[:words] = [" ".join(cells[:words])]
            yield _Row(reader.line_num, pa.array(cells, pa.string()))


def _is_count(cell: str, below: Sequence[_Row]) -> bool:
    """Rather than the lone first number of a triangle, below which come two."""
    numeric = len(below[0]) == 2 and _NUMBER.fullmatch(below[0].cell(0))
    return cell.isdecimal() and int(cell) > 1 and not numeric


def _is_staircase(rows: Sequence[_Row]) -> bool:
    steps = {len(b) - len(a) for a, b in pairwise(rows)}
    return len(rows) > 2 and steps in ({1}, {-1})


def _is_heading(row: _Row, below: Sequence[_Row]) -> bool:
    """Whether a line that continues the staircase is a header or a title all the same."""
    if len(row) > 1:
        return not _NUMBER.fullmatch(row.cell(-1))
    return not _NUMBER.fullmatch(row.cell(0)) and all(_is_zero(each.cell(-1)) for each in below)


def _is_zero(cell: str) -> bool:
    return not cell.strip("0.,")


def _phylip(size: int, rows: list[_Row], source: Source) -> Labelled:
    if len(rows) > size:  # long rows go on in lines that have no name
        starts = [j for j, row in enumerate(rows) if not j or not _NUMBER.fullmatch(row.cell(0))]
        rows = [
            _Row(rows[a].line, pa.concat_arrays([row.cells for row in rows[a:b]]))
            for a, b in pairwise([*starts, len(rows)])
        ]
    if len(rows) != size:
        raise ValueError(
            f"{source.name} starts with the count {size:,}, but has {len(rows):,} rows"
        )
    if min(len(rows[0]), len(rows[-1])) < size:
        return _triangle(rows, None, source, named=True)
    for row in (row for row in rows if len(row) <= size):
        raise ValueError(f"{source.name}: line {row.line} lacks a name or some of {size:,} numbers")
    labels = [" ".join(row.cells[:-size].to_pylist()) for row in rows]
    values = _numbers([replace(row, cells=row.cells[-size:]) for row in rows], source)
    return Labelled(values.reshape(size, size), labels)


def _triangle(
    rows: list[_Row], header: list[str] | None, source: Source, *, named: bool = False
) -> Labelled:
    step = 1 if len(rows[0]) < len(rows[-1]) else -1
    for above, row in pairwise(rows):
        if len(row) != len(above) + step:
            raise ValueError(
                f"{source.name}: line {row.line} has {len(row):,} cells, where this triangle "
                f"needs {len(above) + step:,}"
            )
    firsts = [row.cell(0) for row in rows]
    named = named or min(map(len, rows)) == 2 or not all(map(_NUMBER.fullmatch, firsts))
    # An upper triangle is a lower one when it is read backwards.
    rows = [replace(row, cells=row.cells[named:][::step]) for row in rows[::step]]
    labels = firsts[::step] if named else None
    if len(rows[0]) > 1:
        raise ValueError(f"{source.name} ends before its triangle does")
    values = _numbers(rows, source)
    if len(rows[0]) == 0:
        has_diagonal = False
    elif labels and header:
        # R names no row for the first point, and no column for the last.
        has_diagonal = labels[0] in header and labels[-1] in header
        labels = labels if has_diagonal else [_unlisted(header[::step], labels), *labels]
    else:
        ends = np.cumsum([len(row) for row in rows]) - 1
        has_diagonal = named or _is_diagonal(values, ends)
    size = len(rows) + (not has_diagonal and len(rows[0]) > 0)
    if labels is None and header and len(header) == size:
        labels = header[::step]
    matrix, lower = np.zeros((size, size)), np.tri(size, k=has_diagonal - 1, dtype=bool)
    matrix[lower] = matrix.T[lower] = values
    return Labelled(np.ascontiguousarray(matrix[::step, ::step]), labels and labels[::step])


def _unlisted(header: list[str], labels: list[str]) -> str:
    """The point that has a column but no row, next to the first that has both."""
    return header[max(header.index(labels[0]) - 1, 0) if labels[0] in header else 0]


def _is_diagonal(values: NDArray[np.float64], ends: NDArray[np.intp]) -> bool:
    """Whether rows end with each point against itself: all zero, or higher than the rest."""
    highest = np.maximum.reduceat(values, np.append(0, ends[:-1] + 1))
    return bool(not values[ends].any() or (values[ends] == highest).all())


def _numbers(rows: Sequence[_Row], source: Source) -> NDArray[np.float64]:
    cells = pa.chunked_array([row.cells for row in rows], pa.string())
    table = Table(pa.table({"cells": cells}), source.name, decimal=source.options.decimal)
    values = numbers(table, "cells").values
    if (absent := np.isnan(values)).any():
        place = int(absent.argmax())
        row = rows[bisect(list(accumulate(map(len, rows))), place)]
        cell = cells[place].as_py()[:40]
        raise ValueError(f"{source.name}: line {row.line} holds {cell!r}, which is not a number")
    return values
