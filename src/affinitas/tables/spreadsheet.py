"""Writing a workbook in which Excel shows what the user wrote."""

import datetime
import io
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
lazy import xlsxwriter

from .numbers import is_missing, matches
from .spelling import as_text
from .table import Table
from .vectors import embedding_width

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_NUMBER_CHARACTERS = 27  # the longest float, with the comma and space after it
_DIGITS = 15  # Excel rounds longer whole numbers
_LAST_MOMENT = datetime.datetime(9999, 12, 31, 23, 59, 59)  # later ones round into the year 10000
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
            if 0 < (embedding_width(table.cells[name]) or 0) * _NUMBER_CHARACTERS < _MAX_CHARACTERS:
                continue
            text = as_text(table.cells[name])
            # Excel counts in UTF-16, where an emoji is two characters.
            pairs = pc.count_substring_regex(text, r"[\x{10000}-\x{10ffff}]")
            long = pc.add(pc.utf8_length(text), pairs).to_numpy() > _MAX_CHARACTERS
            table.reject(name, long, f"over Excel's {_MAX_CHARACTERS:,} characters; {instead}")


def write_workbook(table: Table, path: Path) -> None:
    """XlsxWriter's working files go beside `path`, which is to be in a scratch folder."""
    check_fits(table)
    # Zipped in memory: an archive that was abandoned still writes its index when it is freed.
    zipped = io.BytesIO()
    options = {"constant_memory": True, "use_zip64": True, "tmpdir": path.parent}
    book = xlsxwriter.Workbook(zipped, options)
    try:
        _fill(_Sheet(book), table)
        book.close()
    except BaseException as error:
        is_wrapped = isinstance(error, xlsxwriter.exceptions.FileCreateError)
        cause = error.args[0] if is_wrapped else error
        for part in (book, *book.worksheets()):
            for file in (part.fh, getattr(part, "row_data_fh", None)):
                with suppress(OSError):  # or a full disk is reported again, as a traceback
                    file and file.close()
        traceback.clear_frames(cause.__traceback__)  # frees the archive before its buffer
        raise cause from None
    path.write_bytes(zipped.getbuffer())


def _fill(sheet: _Sheet, table: Table) -> None:
    marks, rows = [_mark_of_numbers(table, name) for name in table.names], count(1)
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
    if not (pa.types.is_string(kind) or pa.types.is_large_string(kind)):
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
            unpadded = pc.replace_substring_regex(text, rf"([{mark}][0-9]*?)0+$", r"\1")
            digits = pc.count_substring_regex(unpadded, "[0-9]").to_numpy()
            fits = matches(text, _plain(mark)) & (digits <= _DIGITS)
            for written, is_number in zip(text.to_pylist(), fits.tolist(), strict=True):
                if is_number:
                    whole, _, decimals = written.partition(mark)
                    style = self._style(f"0.{'0' * len(decimals)}" if decimals else "0")
                    yield sheet.write_number, float(f"{whole}.{decimals}"), style
                else:
                    yield self.text, written, None
            return
        for value, written in zip(_values(column), text.to_pylist(), strict=True):
            if isinstance(value, bool):
                yield sheet.write_boolean, value, None
            elif isinstance(value, int | float) and _is_excel_number(value):
                yield sheet.write_number, value, None
            elif (code := _TIME_FORMATS.get(type(value))) and _is_excel_time(value):
                yield sheet.write_datetime, value, self._style(code)
            else:
                yield self.text, written, None


def _values(column: pa.ChunkedArray) -> list[Any]:
    """Numbers and times as Python's own values, with `None` for all that it cannot hold."""
    kind = column.type
    if pa.types.is_dictionary(kind) and pa.types.is_primitive(kind.value_type):
        return _values(column.cast(kind.value_type))
    if not pa.types.is_primitive(kind) or getattr(kind, "tz", None):
        return [None] * len(column)
    if pa.types.is_float32(kind):  # so that 1.1 does not become 1.100000023841858
        column = column.cast(pa.string()).cast(pa.float64())
    elif getattr(kind, "unit", None) == "ns":
        ticks = column.cast(pa.int64())
        exact = pc.equal(pc.multiply(pc.divide(ticks, 1000), 1000), ticks)
        coarser = pa.type_for_alias(str(kind).replace("[ns]", "[us]"))
        column = pc.if_else(exact, column, None).cast(coarser)
    try:
        return list(column.to_pylist())
    except OverflowError:
        return [_value(cell) for cell in column]


def _value(cell: pa.Scalar) -> object:
    with suppress(OverflowError):
        return cell.as_py()
    return None


def _is_excel_number(value: float) -> bool:
    return abs(value) < (10**_DIGITS if isinstance(value, int) else 1e307)


def _is_excel_time(value: object) -> bool:
    """Excel has no negative spans, and its calendar is wrong early in 1900."""
    if isinstance(value, datetime.timedelta):
        return value.days >= 0
    return getattr(value, "year", 2000) > 1900 and not (
        isinstance(value, datetime.datetime) and value > _LAST_MOMENT
    )
