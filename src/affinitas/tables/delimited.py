"""CSV, TSV and their relatives."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import batched, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .layout import (
    FIGURE,
    FOOTNOTE,
    SAMPLE_ROWS,
    TOTAL,
    Layout,
    Rows,
    assemble,
    classify_cells,
    filled,
    find_layout,
    find_numeric_columns,
)
from .limits import check_cells, check_width
from .source import Source, first_lines, lines
from .table import Table

# In order of precedence: a comma is the likeliest to occur inside cells.
_DELIMITERS = "\t;|,"
ONE_COLUMN = "\x1f"
_BATCH_CELLS = 1 << 20

csv.field_size_limit(2**31 - 1)  # a cell may hold a whole document


def find_delimiter(text: str) -> str:
    """The delimiter that splits the most rows, if it splits at least half."""
    head = "\n".join(first_lines(text, 4 * SAMPLE_ROWS))
    # A quoted cell hides its delimiters and line breaks, whichever the delimiter is.
    rows = list(lines(re.sub(r'(?<![^ \t;|,\r\n])"[^"]*(?:""[^"]*)*"', "x", head)))
    if not rows:
        return ONE_COLUMN
    best = max(_DELIMITERS, key=lambda mark: sum(mark in row for row in rows))
    if best == "," and "," not in rows[0]:
        decimals = (re.fullmatch(r"\s*[-+]?\d+(\s\d{3})*(,\d+)?\s*", row) for row in rows[1:])
        if all(decimals):
            return ONE_COLUMN
    return best if 2 * sum(best in row for row in rows) >= len(rows) else ONE_COLUMN


def read_delimited(text: str, delimiter: str, source: Source) -> Table:
    encoded = pa.py_buffer(text.encode())  # which `pa.array` would copy once more
    data = pa.LargeStringArray.from_buffers(1, pa.array([0, len(encoded)]).buffers()[1], encoded)
    # Tab-separated and one-column files often have no quoting, and then a quote is a character.
    quoted = delimiter in ",;|" or _is_well_quoted(data, delimiter)
    # Typed by hand, as in `1, "Lee, Ann"`: the quotes count although a space comes first.
    padded = f'{delimiter} "' in text and all(
        line.count(delimiter) == line.count(f"{delimiter} ")
        for line in islice(lines(text), SAMPLE_ROWS)
    )

    def checked_lines() -> Iterator[str]:
        for line in lines(text):
            check_width(line, source.name, delimiter)
            yield line

    def records() -> Iterator[tuple[list[str], int]]:
        """Each non-empty row, with the number of the line where it ends."""
        quote = '"' if quoted else None
        reader = csv.reader(
            checked_lines(),
            delimiter=delimiter,
            quotechar=quote,
            skipinitialspace=padded,
            strict=True,
        )
        done = 0
        try:
            for row in reader:
                done = reader.line_num
                if filled(row):
                    yield row, done
        except csv.Error:
            raise ValueError(f"{source.name}: line {done + 1} has an unmatched quote") from None

    sample = list(islice(records(), SAMPLE_ROWS))
    layout = find_layout([row for row, _ in sample], source)
    check_cells(text, delimiter, source.name)
    above = islice(lines(text), sample[layout.start - 1][1] if layout.start else 0)
    body = encoded[len("".join(above).encode()) :]
    # Arrow is fast, but it refuses ragged rows and lets an unmatched quote swallow later ones.
    safe = delimiter not in ",;|" or '"' not in text or _is_well_quoted(data, delimiter)
    columns = _parse_regular(body, delimiter, quoted, layout.width) if safe and not padded else None
    if not columns:
        below = [row for row, _ in sample[layout.start :]]
        rows = _even_rows(islice(records(), layout.start, None), below, layout, delimiter, source)
        columns = _gather_columns(rows, layout.width)
    return assemble(columns, layout, source, delimiter)


def _is_well_quoted(data: pa.Array, delimiter: str) -> bool:
    end = rf"{delimiter}\r\n"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{end}][^{end}]*|)'
    return bool(pc.match_substring_regex(data, rf"^{cell}(?:[{end}]{cell})*$")[0].as_py())


def _parse_regular(
    body: pa.Buffer, delimiter: str, quoted: bool, width: int
) -> list[pa.ChunkedArray]:
    """The columns, or none if the rows differ in length."""
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, quote_char=quoted and '"', newlines_in_values=quoted
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return []
    return list(table.columns)


def _even_rows(
    records: Iterator[tuple[list[str], int]],
    sample: Rows,
    layout: Layout,
    delimiter: str,
    source: Source,
) -> Iterator[list[str]]:
    """Rows of one width. A line with more or fewer cells is refused if they may have shifted."""
    width = layout.width
    numeric = find_numeric_columns(*classify_cells(sample, width)).tolist()
    last_numeric = max((n for n, kind in enumerate(numeric) if kind), default=-1)
    trimmed = sum(1 < len(row) < width for row in sample) > 1  # the writer omits empty ends

    def is_in_place(row: list[str], is_first: bool) -> bool:
        """Whether a short row can only lack its last cells."""
        if len(row) == last_numeric + 1:  # it lacks only texts, and none has moved up
            return bool(FIGURE.match(row[-1])) or not row[-1].strip()
        if len(row) > last_numeric and trimmed:
            return True
        figures = any(map(FIGURE.match, row))
        return bool(TOTAL.match(row[0])) or (not figures and (len(row) == 1 or is_first))

    is_first = source.options.header is False  # such a row may be a title, or a matrix's labels
    for row, line in records:
        if len(row) != width and FOOTNOTE.match(row[0]):
            row = [delimiter.join(row).rstrip(delimiter)]
        elif filled(row[width:]) or (len(row) < width and not is_in_place(row, is_first)):
            remedy = "give it every cell, with nothing between two delimiters for a missing value"
            if len(row) > width:
                remedy = "put quotes around a cell that contains the delimiter"
            raise ragged_line(source, line, len(row), width, remedy)
        is_first &= len(row) < width
        yield row[:width] + [""] * (width - len(row))


def ragged_line(source: Source, line: int, cells: int, width: int, remedy: str) -> ValueError:
    return ValueError(
        f"{source.name}: line {line} has {cells:,} cell{'s' * (cells != 1)} where others have "
        f"{width:,}; {remedy}, or pass --format lines if each line is a text"
    )


def string_chunks(cells: Sequence[str]) -> list[pa.Array]:
    """One array, or several where the cells pass the 2 GB that one holds."""
    column = pa.array(cells, pa.string())
    return list(column.chunks) if isinstance(column, pa.ChunkedArray) else [column]


def _gather_columns(rows: Iterator[list[str]], width: int) -> list[pa.ChunkedArray]:
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    for batch in batched(rows, max(1, _BATCH_CELLS // width), strict=False):
        for chunk, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            chunk.extend(string_chunks(cells))
    return [pa.chunked_array(chunk, pa.string()) for chunk in chunks]
