"""Reading Excel and OpenDocument workbooks."""

import datetime
from collections.abc import Sequence

import pyarrow as pa
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from .layout import SAMPLE_ROWS, assemble, find_layout
from .source import Source
from .table import Table, as_column, some


def read_workbook(source: Source) -> Table:
    """The sheet asked for, or the visible one with the most cells."""
    with CalamineWorkbook.from_object(source.file()) as book:
        grids = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        names = [s.name for s in grids if s.visible == SheetVisibleEnum.Visible]
        if wanted := source.options.sheet:
            if wanted not in book.sheet_names:
                raise ValueError(f"{source.name} has no sheet {wanted!r}; it has {some(names)}")
            names = [wanted]
        elif not names:
            raise ValueError(f"{source.name} shows no sheet of cells; name one with --sheet")
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        sheet = max(sheets, key=lambda s: s.height * s.width)
        grid = sheet.to_python(preserve_errors=True)
    if len(names) > 1:
        source.notes.append(f"read {sheet.name!r}, the largest of {some(names)}; see --sheet")
    rows = [row for row in grid if any(not isinstance(v, str) or v.strip() for v in row)]
    sample = [["" if v is None else str(v) for v in map(_cell, row)] for row in rows[:SAMPLE_ROWS]]
    layout = find_layout(sample, source)
    return assemble([*map(_column, zip(*rows[layout.start :], strict=True))], layout, source)


def _cell(value: object) -> object:
    if isinstance(value, float):  # as a workbook stores every number
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, CellError):
        return value.value
    return None if value == "" else value


def _column(cells: Sequence[object]) -> pa.Array:
    values = list(map(_cell, cells))
    if datetime.datetime in map(type, values):  # calamine gives midnight as a date
        day, midnight = datetime.date, datetime.time()
        values = [datetime.datetime.combine(v, midnight) if type(v) is day else v for v in values]
    return as_column(values)
