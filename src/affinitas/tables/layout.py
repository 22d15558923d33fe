"""Where the table is in a grid of cells: below a title, with or without a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .numbers import is_missing, is_number, numbers
from .source import Source
from .table import Table, as_text, some

SAMPLE_ROWS = 50
TITLE_LINES = 5
YEARS = range(1900, 2051)
FIGURE = re.compile(r"\W*\d")  # how a number starts, where `is_number` would be too slow
TOTAL = re.compile(r"(?i)\s*((grand )?totals?|sum|summe|gesamt|合计|总计)\b")
FOOTNOTE = re.compile(r"(?i)\s*((sources?|notes?|quelle|(资料|数据)?来源|备?注) ?[:：]|\*+ )")
Rows = Sequence[Sequence[str]]


class Layout(NamedTuple):
    title: list[str]  # one entry for each row above the table
    header: list[str] | None
    width: int

    @property
    def start(self) -> int:
        return len(self.title) + (self.header is not None)


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Rows) -> int:
    lengths = Counter(map(len, rows))
    return max(lengths, key=lambda length: (lengths[length], length))


def classify_cells(rows: Rows, width: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which cells are numbers and which are missing, with the rows cut or padded to the width."""
    cells = pa.array([cell for row in rows for cell in _fit(row, width)], pa.large_string())
    return is_number(cells).reshape(len(rows), width), is_missing(cells).reshape(len(rows), width)


def find_numeric_columns(
    number: NDArray[np.bool_], missing: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    return np.asarray(2 * number.sum(axis=0) > (~missing).sum(axis=0))


def _fit(row: Sequence[str], width: int) -> list[str]:
    return [*row, *[""] * (width - len(row))][:width]


def find_layout(rows: Rows, source: Source) -> Layout:
    """Lay out a table from its first non-empty rows."""
    if not rows:
        raise ValueError(f"{source.name} has no rows")
    usual = usual_width(rows)
    top = _count_title_rows(rows, usual, source)
    first, body = list(rows[top]), rows[top + 1 :]
    header = source.options.header
    if header is None:
        header = _is_header(first, body, source) is not False
    if header and _has_row_names(first, body):
        first.insert(0, "")
    title = [" ".join(row).strip() for row in rows[:top]]
    width = max(len(first), usual) if header else usual_width(rows[top:])
    return Layout(title, first if header else None, width)


def _has_row_names(header: Sequence[str], body: Rows) -> bool:
    """R leaves the column of row names out of the header. Measurements are no names."""
    return {len(row) for row in body} == {len(header) + 1} and all(
        row[-1] and not re.fullmatch(r"-?\d*[.,]\d+", row[0]) for row in body
    )


def _count_title_rows(rows: Rows, width: int, source: Source) -> int:
    """Sparse leading rows are a title only on evidence: they could be rows with gaps."""
    fullest = max(map(filled, rows))
    dense = next(i for i, row in enumerate(rows) if 2 * filled(row) > fullest)
    if dense and source.options.header is not False:
        verdict = _is_header(rows[dense], rows[dense + 1 :], source)
        if verdict or (verdict is None and all(filled(row[1:]) == 0 for row in rows[:dense])):
            return dense
    return next(i for i, row in enumerate(rows) if len(row) > 1 or width == 1)


def _is_header(first: Sequence[str], body: Rows, source: Source) -> bool | None:
    """Compare a row with the columns below it. `None` means that nothing tells."""
    width = len(first)
    grid = [_fit(row, width) for row in (first, *body)]
    number, missing = classify_cells(grid, width)
    numeric = find_numeric_columns(number[1:], missing[1:])
    words = int((numeric & ~number[0] & ~missing[0]).sum())
    figures = [column for column in range(width) if number[0, column]]
    if not figures:
        if words:
            return True
        repeats = any(a == b != "" for row in body for a, b in zip(first, row, strict=False))
        gaps = numeric.any() and not filled(first[1:])
        sentence = width == 1 and len(first[0].split()) > 3
        return False if repeats or gaps or sentence else None
    if words >= len(figures) or _are_labels([[row[c] for c in figures] for row in grid]):
        return True
    if words and source.options.header is None:
        raise ValueError(
            f"{source.name}: the row {some(first)} could be a header or data; "
            "pass --header or --no-header"
        )
    return False


def _are_labels(grid: Rows) -> bool:
    """Whether a row of numbers names its columns, as 2019, 2020 or pandas' 0, 1, 2 do."""
    first, *body = ([int(c) if c.isdecimal() else None for c in row] for row in grid)
    labels = [label for label in first if label is not None]
    below = [cell for row in body for cell in row]
    if len(labels) < max(2, len(first)) or any(a >= b for a, b in pairwise(labels)):
        return False
    if all(label in YEARS for label in labels):
        return 2 * sum(cell in YEARS for cell in below) < len(below)
    return labels == list(range(len(labels))) and 2 * below.count(None) > len(below)


def assemble(
    columns: Sequence[pa.ChunkedArray], layout: Layout, source: Source, delimiter: str | None = None
) -> Table:
    """Name the columns, and drop the rows and unnamed columns that hold nothing."""
    header = [*(layout.header or ()), *[""] * len(columns)]
    kept, occupied = [], None
    for name, column in zip(header, columns, strict=False):
        present = pc.not_equal(pc.utf8_trim_whitespace(as_text(column)), "")
        occupied = present if occupied is None else pc.or_(occupied, present)
        if name.strip() or pc.any(present).as_py():
            kept.append((name, column))
    cells = pa.table([column for _, column in kept], names=unique([name for name, _ in kept]))
    if kept and not pc.all(occupied).as_py():
        cells = cells.filter(occupied)
    notes = source.notes
    if layout.title:
        notes.append(f"passed over {some(layout.title)} above the table")
    if layout.header is None:
        notes.append("found no header, so the columns are column_1, column_2, ...")
    elif len(kept) == 1:
        notes.append(f"took {some(cells.column_names)} for a header; --no-header makes it a row")
    table = Table(cells, source.name, layout.header is not None, delimiter, source.options.decimal)
    return _without_footer(table, notes)


def _without_footer(table: Table, notes: list[str]) -> Table:
    """Rows of one cell are footnotes only on evidence: they could be rows with gaps."""
    tail = zip(
        *(as_text(column[-SAMPLE_ROWS:]).to_pylist() for column in table.cells.columns), strict=True
    )
    lone = [row[0] for row in takewhile(lambda row: not filled(row[1:]), reversed(list(tail)))][
        ::-1
    ]
    if len(lone) == min(len(table), SAMPLE_ROWS):
        lone = []
    above = replace(table, cells=table.cells[: len(table) - len(lone)])
    if totals := _ends_in_totals(above):
        notes.append("passed over a last row of totals")
    else:
        lone = list(dropwhile(lambda cell: not FOOTNOTE.match(cell), lone))
    if lone:
        notes.append(f"passed over {some(lone)} below the table")
    return replace(table, cells=table.cells[: len(table) - len(lone) - totals])


def _ends_in_totals(table: Table) -> bool:
    """The row must say so and add up, since Total is also the name of a company."""
    if len(table) < 3:
        return False
    if not any(TOTAL.match(as_text(column[-1:])[0].as_py()) for column in table.cells.columns):
        return False
    columns = (numbers(table, name).values for name in table.names)
    return any(c[-1] != 0 and np.isclose(c[-1], np.nansum(c[:-1]), 1e-3, 0) for c in columns)


def unique(names: Sequence[str]) -> list[str]:
    """Give blank and repeated names their column's number, leaving the others alone."""
    taken, result = set(names), dict[str, None]()
    for position, name in enumerate(names, 1):
        if not name.strip() or name in result:
            name = f"{name.strip() or 'column'}_{position}"
            while name in taken:
                name += "_"
            taken.add(name)
        result[name] = None
    return list(result)
