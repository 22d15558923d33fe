"""Reading Excel and OpenDocument workbooks."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from .layout import SAMPLE_ROWS, assemble, find_layout
from .sheets import prepare_workbook
from .source import Source
from .table import Table, as_column, some


def read_workbook(source: Source) -> Table:
    """The sheet asked for, or the visible one with the most cells."""
    with CalamineWorkbook.from_object(prepare_workbook(source)) as book:
        grids = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        names = [s.name for s in grids if s.visible == SheetVisibleEnum.Visible]
        if wanted := source.options.sheet:
            if wanted not in book.sheet_names:
                raise ValueError(f"{source.name} has no sheet {wanted!r}; it has {some(names)}")
            names = [wanted]
        elif not names:
            raise ValueError(f"{source.name} shows no sheet of cells; name one with --sheet")
        sheet = max((_load(book, n, source) for n in names), key=lambda s: s.height * s.width)
        rows = [row for row in sheet.iter_rows(preserve_errors=True) if _is_filled(row)]
    if len(names) > 1:
        source.notes.append(f"read {sheet.name!r}, the largest of {some(names)}; see --sheet")
    if strays := _pop_strays(rows):
        source.notes.append(f"passed over {some(strays)} outside the table")
    sample = [["" if v is None else str(v) for v in map(_cell, row)] for row in rows[:SAMPLE_ROWS]]
    layout = find_layout(sample, source)
    columns = [*map(_column, zip(*rows[layout.start :], strict=True))]
    return replace(assemble(columns, layout, source), is_typed=True)


def _load(book: CalamineWorkbook, name: str, source: Source) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        if "limit exceeded" not in str(error):
            raise
        raise ValueError(
            f"{source.name}: the sheet {name!r} spans over 100,000,000 cells; delete any stray "
            "cell far from the table (Ctrl+End finds it), or save the table as .csv"
        ) from None


def _is_filled(cells: list[Any]) -> bool:
    return cells.count("") < len(cells) and any(not isinstance(v, str) or v.strip() for v in cells)


def _pop_strays(rows: list[list[Any]]) -> list[object]:
    """Remove the last rows while each has one cell, in a column that has no other."""
    strays: list[object] = []
    while len(rows) > 1 and len(strays) < SAMPLE_ROWS:
        column, *others = (n for n, value in enumerate(rows[-1]) if _is_filled([value]))
        if others or _is_filled([row[column] for row in rows[:-1]]):
            break
        strays.insert(0, _cell(rows.pop()[column]))
    return strays


def _cell(value: object) -> object:
    if isinstance(value, float):  # as a workbook stores every number
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, CellError):
        return value.value
    return None if value == "" else value


def _column(cells: Sequence[object]) -> pa.Array:
    if cells.count("") == len(cells):
        return pa.nulls(len(cells), pa.string())
    values = list(map(_cell, cells))
    if datetime.datetime in map(type, values):  # calamine gives midnight as a date
        day, midnight = datetime.date, datetime.time()
        values = [datetime.datetime.combine(v, midnight) if type(v) is day else v for v in values]
    return as_column(values)
