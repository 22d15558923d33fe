"""A look inside a zipped workbook before calamine opens it.

calamine gives every cell between a sheet's corners a place in memory and its own copy of any
shared text, and ends the process if they do not fit.
"""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from affinitas.runtime import memory

from .source import Source

_TAG = rb"<(?:\w+:)?"
_CELL = re.compile(_TAG + rb"c[\s>]")
_PLACED_CELL = re.compile(rb"(" + _TAG + rb'c\s(?:[^<>]*?\s)?r=")([A-Z]{1,3})(\d{1,7})"')
_SHARED_CELL = re.compile(rb't="s"[^<>]{0,200}>\s*' + _TAG + rb"v>(\d{1,10})")
_SHARED_TEXT = re.compile(_TAG + rb"si[\s/>]")
_CORNER = re.compile(_TAG + rb'dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,7})"\s*/>')
_BLOCK = 1 << 24
_COPIES = 3  # of each text: calamine's, Python's and Arrow's
_CELL_BYTES = 120  # peak memory for each cell of a sheet of numbers
_SMALL_AREA = 1 << 20  # so many places cost nothing, however empty


def prepare_workbook(source: Source) -> Path | io.BytesIO:
    """Refuse a workbook that will not fit in memory, and close up sheets that are mostly void."""
    if not zipfile.is_zipfile(source.file()):
        return source.file()
    with _open(source) as book:
        parts = [part for part in book.infolist() if part.filename.endswith((".xml", ".bin"))]
        _require(_COPIES * max((part.file_size for part in parts), default=0), source)
        shared = [part for part in parts if part.filename.lower().endswith("sharedstrings.xml")]
        lengths = [len(text) for part in shared for text in _SHARED_TEXT.split(book.read(part))[1:]]
        sheets = [part for part in parts if "worksheets/" in part.filename]
        _require(max((_measure(book, sheet, lengths) for sheet in sheets), default=0), source)
        if not (void := [sheet for sheet in sheets if _is_mostly_void(book, sheet)]):
            return source.file()
        with zipfile.ZipFile(
            closed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as copy:
            for part in book.infolist():
                data = book.read(part)
                copy.writestr(part.filename, _close_up(data) if part in void else data)
    closed.seek(0)
    return closed


@contextmanager
def _open(source: Source) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(source.file()) as book:
            yield book
    except RuntimeError as error:  # a password, or an unknown compression
        raise zipfile.BadZipFile(error) from error


def _require(size: int, source: Source) -> None:
    memory.require(size, f"The cells of {source.name}", "Save the sheet as .csv or .parquet.")


def _measure(book: zipfile.ZipFile, sheet: zipfile.ZipInfo, lengths: list[int]) -> int:
    """Roughly the bytes that a sheet's values take, given the lengths of the shared texts."""
    size = 0
    with book.open(sheet) as stream:
        while block := stream.read(_BLOCK):
            size += _CELL_BYTES * block.count(b"v>") // 2
            uses = Counter(_SHARED_CELL.findall(block) if lengths else ())
            size += _COPIES * sum(
                count * lengths[int(text)]
                for text, count in uses.items()
                if int(text) < len(lengths)
            )
    return size


def _is_mostly_void(book: zipfile.ZipFile, sheet: zipfile.ZipInfo) -> bool:
    """Whether the sheet spans more places than it has bytes, as one with a stray cell does."""
    with book.open(sheet) as stream:
        if not (corner := _CORNER.search(stream.read(1 << 13))):
            return False
    return _column_number(corner[1]) * int(corner[2]) > max(sheet.file_size, _SMALL_AREA)


def _close_up(sheet: bytes) -> bytes:
    """Number the rows and columns afresh, without those that have no cell."""
    columns, rows, placed = set(), set(), 0
    for cell in _PLACED_CELL.finditer(sheet):
        columns.add(cell[2])
        rows.add(cell[3])
        placed += 1
    if placed < sum(1 for _ in _CELL.finditer(sheet)):  # the others follow a neighbour
        return sheet
    letters = {old: _letters(n) for n, old in enumerate(sorted(columns, key=_column_number), 1)}
    numbers = {old: b'%d"' % n for n, old in enumerate(sorted(rows, key=int), 1)}
    return _PLACED_CELL.sub(lambda cell: cell[1] + letters[cell[2]] + numbers[cell[3]], sheet)


def _column_number(letters: bytes) -> int:
    return 26 * _column_number(letters[:-1]) + letters[-1] - ord("A") + 1 if letters else 0


def _letters(number: int) -> bytes:
    return _letters((number - 1) // 26) + bytes([ord("A") + (number - 1) % 26]) if number else b""
