"""Excel workbooks, in and out."""

import datetime
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter
from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from .layout import SAMPLE_ROWS, assemble, find_layout
from .numbers import is_missing, matches
from .source import Source
from .table import Table, as_column, some

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_DIGITS = 15  # Excel rounds longer whole numbers
_DATE_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}


def read_workbook(source: Source) -> Table:
    """The sheet asked for, or the visible one with the most cells."""
    with CalamineWorkbook.from_object(source.file()) as book:
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if wanted := source.options.sheet:
            if wanted not in book.sheet_names:
                raise ValueError(f"{source.name} has no sheet {wanted!r}; it has {some(names)}")
            names = [wanted]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        sheet = max(sheets, key=lambda s: s.height * s.width)
        grid = ([_cell(value) for value in row] for row in sheet.to_python(preserve_errors=True))
        rows = [row for row in grid if any(v is not None and str(v).strip() for v in row)]
    if len(names) > 1:
        source.notes.append(f"read {sheet.name!r}, the largest of {some(names)}; see --sheet")
    sample = [["" if value is None else str(value) for value in row] for row in rows[:SAMPLE_ROWS]]
    layout = find_layout(sample, source)
    columns = [as_column(values) for values in zip(*rows[layout.start :], strict=True)]
    return assemble(columns, layout, source)


def _cell(value: object) -> object:
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)  # a workbook stores every number as a float
    return None if value == "" else value


def check_fits(table: Table) -> None:
    """Refuse what Excel would cut off."""
    instead = "write .csv or .parquet instead"
    if len(table) > _MAX_ROWS or len(table.names) > _MAX_COLUMNS:
        raise ValueError(f"a sheet holds {_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} cells; {instead}")
    for name in table.names:
        long = pc.utf8_length(table.text(name)).to_numpy() > _MAX_CHARACTERS
        table.reject(name, long, f"over Excel's {_MAX_CHARACTERS:,} characters; {instead}")


def write_workbook(table: Table, path: Path) -> None:
    check_fits(table)
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        sheet = book.add_worksheet("clusters")
        sheet.freeze_panes(1, 0)
        style = cache(lambda code: book.add_format({"num_format": code}) if code else None)
        # `write` would make formulas and links of strings; this sends them to `write_string`.
        sheet.add_write_handler(str, _write_text)
        sheet.write_row(0, 0, table.names, book.add_format({"bold": True}))
        columns = [_styled_cells(table, name) for name in table.names]
        for row, cells in enumerate(zip(*columns, strict=True), 1):
            for column, (value, code) in enumerate(cells):
                sheet.write(row, column, value, style(code))


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> Any:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such a string for its own markup; as fragments, it is escaped.
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text, style) if text else 0


def _styled_cells(table: Table, name: str) -> Iterator[tuple[object, str | None]]:
    """Each cell's value and number format, such that Excel shows what was written."""
    column, text = table.cells[name], table.text(name)
    mark = table.decimal or ("," if table.delimiter == ";" else ".")
    plain = rf"^-?(0|[1-9][0-9]*)([{mark}][0-9]+)?$"
    untyped = table.delimiter is not None and pa.types.is_string(column.type)
    numeric = untyped and (matches(text, plain) | is_missing(text)).all()
    for cell, spelling in zip(column, text, strict=True):
        value, written = cell.as_py(), spelling.as_py()
        if numeric and re.match(plain, written) and sum(map(str.isdigit, written)) <= _DIGITS:
            whole, _, decimals = written.partition(mark)
            yield float(f"{whole}.{decimals}"), f"0.{'0' * len(decimals)}" if decimals else "0"
        elif isinstance(value, int | float) and abs(value) < 10**_DIGITS:
            yield value, None
        elif type(value) in _DATE_FORMATS and _is_excel_date(value):
            yield value, _DATE_FORMATS[type(value)]
        else:
            yield written, None


def _is_excel_date(value: object) -> bool:
    return getattr(value, "tzinfo", None) is None and getattr(value, "year", 2000) > 1900
