"""What plain text holds: a delimited table, a grid of numbers and spaces, or one text a line."""

import csv
import re
from itertools import dropwhile, islice

import pyarrow as pa

from .delimited import ONE_COLUMN, find_delimiter, read_delimited
from .layout import SAMPLE_ROWS
from .numbers import is_missing, is_number
from .source import Source, lines
from .table import Table

_TITLE_LINES = 5


def read_csv(source: Source) -> Table:
    text = source.text()
    delimiter = find_delimiter(text)
    if delimiter == ONE_COLUMN and not source.options.format:
        # NumPy separates by spaces whatever the extension. Phone numbers have no decimals.
        below = _head(text)[1:]
        if any(re.search(r"\.\d\S* +\S", line) for line in below) and _are_numbers(below):
            return _read_spaced(text, source)
    return read_delimited(text, delimiter, source)


def read_grid(source: Source) -> Table:
    """A table whose cells may be separated by spaces."""
    return _read_spaced(source.text(), source)


def read_lines(source: Source) -> Table:
    text = source.text()
    if not source.options.format:
        # Excel saves tab-separated tables as .txt, and NumPy and R save numbers so.
        head = _head(text)
        if all("\t" in line.lstrip() for line in head):
            return read_delimited(text, "\t", source)
        if _are_numbers(head[1:]) or _has_numeric_column(head):
            return _read_spaced(text, source)
    texts = [line.rstrip("\r\n") for line in lines(text) if line.strip()]
    cells = pa.table({"text": pa.array(texts[bool(source.options.header) :], pa.string())})
    return Table(cells, source.name, has_header=False)


def _read_spaced(text: str, source: Source) -> Table:
    delimiter = find_delimiter(text)
    if delimiter == ONE_COLUMN:
        text = re.sub(r"(?m)^ +|\A# ", "", text)  # NumPy starts a header with "# "
        text, delimiter = re.sub(r" +", "\t", text), "\t"
    return read_delimited(text, delimiter, source)


def _head(text: str) -> list[str]:
    return [line.rstrip("\r\n") for line in islice(filter(str.strip, lines(text)), SAMPLE_ROWS)]


def _are_numbers(rows: list[str]) -> bool:
    cells = pa.array(re.findall(r"[^ ,;|]+", " ".join(rows)), pa.string())
    return bool(len(cells) and (is_number(cells) | is_missing(cells)).all())


def _has_numeric_column(head: list[str]) -> bool:
    """Whether the lines, below any title, split evenly, with a name above a column of numbers."""
    split = list(csv.reader(head, delimiter=find_delimiter("\n".join(head))))
    width = len(split[-1])
    rows = list(dropwhile(lambda row: len(row) != width, split))
    if len(rows) < max(3, len(split) - _TITLE_LINES) or {*map(len, rows)} != {width} or width < 2:
        return False
    cells = pa.array([cell for row in rows for cell in row], pa.string())
    number, missing = (test(cells).reshape(-1, width) for test in (is_number, is_missing))
    blank = number | missing
    return bool((~blank[0] & blank[1:].all(axis=0) & number.any(axis=0)).any())
