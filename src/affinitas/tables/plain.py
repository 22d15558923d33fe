"""What plain text holds: a delimited table, a table with spaces, or one text a line."""

import csv
import re
from itertools import batched, dropwhile

import pyarrow as pa

from .delimited import ONE_COLUMN, find_delimiter, read_delimited, string_chunks
from .layout import SAMPLE_ROWS, TITLE_LINES, classify_cells, filled, usual_width
from .limits import check_width
from .numbers import is_missing, is_number
from .source import Source, first_lines, format_of, lines
from .spaced import (
    Spacing,
    find_spacing,
    has_delimiting_comma,
    is_table,
    read_spaced,
    split_at_tabs,
)
from .table import Table

_ARFF = re.compile(r"(?i)(?:\s*+%[^\r\n]*+)*+\s*+@relation\s")
_COMMENTS = re.compile(r"(?:#(?=[#\s])[^\n]*+\n(?=#[#\s]))++")
_NUMBER = r"[-+]?\d[\d.eE+-]*"
# Numbers in one cell, but not a phone number or 1 234: decimals, small ones, or after a wide gap.
_PACKED = re.compile(
    rf"(?=.*\.)(?!\d{{1,3}}( \d{{3}})+\.\d+$){_NUMBER}( +{_NUMBER})+|[1-9]?\d( [1-9]?\d)+"
    rf"|.*\S  +{_NUMBER}( .*)?"
)
_BATCH_LINES = 1 << 14


def read_csv(source: Source) -> Table:
    text = source.text()
    body = _without_preamble(text, source)
    delimiter = find_delimiter(body)
    if not source.options.format and (spacing := _detect_spacing(body, delimiter, source)):
        return read_spaced(body, spacing, source)
    return read_delimited(text if delimiter == ONE_COLUMN else body, delimiter, source)


def read_grid(source: Source) -> Table:
    """A table for certain, whose cells may be separated by spaces."""
    body = _without_preamble(source.text(), source)
    delimiter = ONE_COLUMN if source.options.format == "spaced" else find_delimiter(body)
    if delimiter == ONE_COLUMN and (head := _sample(body, source)):
        return read_spaced(body, find_spacing(head), source)
    if spacing := _detect_spacing(body, delimiter, source):
        return read_spaced(body, spacing, source)
    return read_delimited(body, delimiter, source)


def read_lines(source: Source) -> Table:
    text = source.text()
    if not source.options.format:
        # Excel saves tab-separated tables as .txt, and NumPy and R save numbers so.
        body = _without_preamble(text, source)
        head, delimiter = _sample(body, source), find_delimiter(body)
        if spacing := _detect_spacing(body, delimiter, source):
            return read_spaced(body, spacing, source)
        if head and all("\t" in line.lstrip() for line in head):
            return read_delimited(body, "\t", source)
        if _is_delimited_table(head, delimiter):
            return read_delimited(body, delimiter, source)
    texts = (line.rstrip("\r\n") for line in lines(text) if line.strip())
    batches = batched(texts, _BATCH_LINES, strict=False)
    chunks = [chunk for batch in batches for chunk in string_chunks(batch)]
    cells = pa.table({"text": pa.chunked_array(chunks, pa.string())})
    return Table(cells[bool(source.options.header) :], source.name, has_header=False)


def _without_preamble(text: str, source: Source) -> str:
    """With the comments on top blanked, except the last, which may be the header."""
    if _ARFF.match(text):
        raise ValueError(
            f"{source.name} is in ARFF, which is not read; save it as CSV, as Weka's Explorer can"
        )
    if not (comments := _COMMENTS.match(text)):
        return text
    return "\n" * comments[0].count("\n") + text[comments.end() :]


def _sample(text: str, source: Source) -> list[str]:
    head = first_lines(text, SAMPLE_ROWS)
    for line in head:
        check_width(line, source.name)
    return head


def _detect_spacing(text: str, delimiter: str, source: Source) -> Spacing | None:
    """How spaces part the cells, if they do so better than the delimiter."""
    head = _sample(text, source)
    if not head or delimiter in ";|":
        return None
    if delimiter == "\t":
        return _detect_loose_tabs(text, head)
    if delimiter == "," and any(map(has_delimiting_comma, head)):
        return None
    if len(head[0].split()) == 1 and _is_one_column(head[1:], source):
        return None
    spacing = find_spacing(head)
    return spacing if is_table(spacing, head) else None


def _is_one_column(below: list[str], source: Source) -> bool:
    """Whether the lines below a lone name are its values, such as phone numbers or 12 500,75."""
    if any(re.search(r"[.,]\d", line) for line in below):
        return bool(is_number(pa.array(below)).all())
    return bool(source.path and format_of(source.path) == "csv")


def _detect_loose_tabs(text: str, head: list[str]) -> Spacing | None:
    """Two tabs are an empty cell, unless only taking them as one makes the lines even."""
    rows = [line.split("\t") for line in head]
    packed = sum(any(_PACKED.fullmatch(cell.strip()) for cell in row) for row in rows)
    if 2 * packed > len(rows):
        spacing = find_spacing(head)
        named = not spacing.top or (spacing.header and all(spacing.header))
        if named and is_table(spacing, head):
            return spacing
    # The first line with two tabs in a row may be far down.
    if (doubled := text.find("\t\t")) > 0 and (start := text.rfind("\n", 0, doubled) + 1):
        head = head + first_lines(text, 1, start)
    spacing = find_spacing(head, [split_at_tabs])
    rows = [line.split("\t") for line in head[max(spacing.top - bool(spacing.header), 0) :]]
    uneven = len({len(row) for row in rows[bool(spacing.header and not spacing.header[0]) :]}) > 1
    widest = all(filled(row) <= spacing.width for row in rows)
    even = not spacing.misfits and (spacing.header or not spacing.top)
    return spacing if uneven and widest and even and spacing.width > 1 else None


def _is_delimited_table(head: list[str], delimiter: str) -> bool:
    """Whether the lines hold only numbers, or split evenly with columns of numbers."""
    cells = pa.array(re.findall(r"[^,;|\t]+", ",".join(head[1:])), pa.string())
    if len(cells) and (is_number(cells) | is_missing(cells)).all():
        return True
    split = list(csv.reader(head, delimiter=delimiter))
    width = usual_width(split) if split else 0
    below_title = list(dropwhile(lambda row: len(row) != width, split))
    rows = [row for row in below_title if len(row) == width]
    if width < 2 or len(rows) < 3 or len(split) - len(below_title) > TITLE_LINES:
        return False
    number, missing = classify_cells(rows, width)
    blank = number | missing
    numeric = blank[1:].all(axis=0) & number.any(axis=0)
    # "High St, 12" is an address, so a lone column of numbers needs a name above it.
    certain = (numeric & ~blank[0]).any() or (delimiter == "\t" and numeric.any())
    certain |= numeric.sum() > 1 and not any(f"{delimiter} " in line for line in head)
    return 5 * len(rows) >= 4 * len(below_title) and bool(certain or 2 * numeric.sum() > width)
