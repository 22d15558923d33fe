"""Writing a workbook in which Excel shows what the user wrote."""

import datetime
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
lazy import xlsxwriter

from .numbers import is_missing, matches
from .table import Table, as_text, as_values

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_DIGITS = 15  # Excel rounds longer whole numbers
_TIME_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def check_fits(table: Table) -> None:
    """Refuse what Excel would cut off."""
    instead = "write .csv or .parquet instead"
    if len(table) > _MAX_ROWS or len(table.names) > _MAX_COLUMNS:
        raise ValueError(f"a sheet holds {_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} cells; {instead}")
    for name in table.names:
        if not pa.types.is_primitive(table.cells[name].type):
            text = table.text(name)
            # Excel counts in UTF-16, where an emoji is two characters.
            pairs = pc.count_substring_regex(text, r"[\x{10000}-\x{10ffff}]")
            long = pc.add(pc.utf8_length(text), pairs).to_numpy() > _MAX_CHARACTERS
            table.reject(name, long, f"over Excel's {_MAX_CHARACTERS:,} characters; {instead}")


def write_workbook(table: Table, path: Path) -> None:
    check_fits(table)
    marks = [_mark_of_numbers(table, name) for name in table.names]
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        sheet, rows = _Sheet(book), count(1)
        for column, name in enumerate(table.names):
            sheet.text(0, column, name, sheet.bold)
        for batch in table.batches():
            for cells in zip(*map(sheet.cells, batch.columns, marks, strict=True), strict=True):
                row = next(rows)
                for column, (write, value, style) in enumerate(cells):
                    write(row, column, value, style)


def _mark_of_numbers(table: Table, name: str) -> str | None:
    """The decimal mark, if this is a column of plain numbers that had to be held as text."""
    kind = table.cells[name].type
    if pa.types.is_decimal(kind):
        return "."
    if not pa.types.is_string(kind):
        return None
    text = table.text(name)
    missing = is_missing(text)
    if table.delimiter is not None:
        mark = table.decimal or ("," if table.delimiter == ";" else ".")
    elif pc.any(pc.not_equal(text.filter(missing), "")).as_py():
        mark = "."  # an `n/a` among the numbers of a typed file
    else:
        return None
    return mark if (matches(text, _plain(mark)) | missing).all() else None


def _plain(mark: str) -> str:
    return rf"^-?(0|[1-9][0-9]*)([{mark}][0-9]+)?$"


class _Sheet:
    """Each cell gets the writer for its type: XlsxWriter's `write` makes formulas of strings."""

    def __init__(self, book: Any) -> None:
        self._sheet = book.add_worksheet("clusters")
        self._sheet.freeze_panes(1, 0)
        self._style = cache(lambda code: book.add_format({"num_format": code}))
        self.bold = book.add_format({"bold": True})

    def text(self, row: int, column: int, text: str, style: Any) -> None:
        if text:
            self._sheet.write_string(row, column, text, style)

    def cells(
        self, column: pa.ChunkedArray, mark: str | None
    ) -> Iterator[tuple[Callable[..., object], object, Any]]:
        """Each cell's writer, value and style."""
        sheet, text = self._sheet, as_text(column)
        if mark:
            digits = pc.count_substring_regex(text, "[0-9]").to_numpy()
            fits = matches(text, _plain(mark)) & (digits <= _DIGITS)
            for written, is_number in zip(text.to_pylist(), fits.tolist(), strict=True):
                if is_number:
                    whole, _, decimals = written.partition(mark)
                    style = self._style(f"0.{'0' * len(decimals)}" if decimals else "0")
                    yield sheet.write_number, float(f"{whole}.{decimals}"), style
                else:
                    yield self.text, written, None
            return
        for value, written in zip(as_values(column), text.to_pylist(), strict=True):
            if isinstance(value, bool):
                yield sheet.write_boolean, value, None
            elif isinstance(value, int | float) and _is_excel_number(value):
                yield sheet.write_number, value, None
            elif (code := _TIME_FORMATS.get(type(value))) and _is_excel_time(value):
                yield sheet.write_datetime, value, self._style(code)
            else:
                yield self.text, written, None


def _is_excel_number(value: float) -> bool:
    return abs(value) < (10**_DIGITS if isinstance(value, int) else 1e307)


def _is_excel_time(value: object) -> bool:
    """Excel has no time zones or negative spans, and its calendar is wrong early in 1900."""
    if isinstance(value, datetime.timedelta):
        return value.days >= 0
    return getattr(value, "tzinfo", None) is None and getattr(value, "year", 2000) > 1900
