"""CSV, TSV and their relatives."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .layout import SAMPLE_ROWS, Layout, assemble, filled, find_layout
from .source import Source, lines
from .table import Table

# In order of precedence: a comma is the likeliest to occur inside cells.
_DELIMITERS = "\t;|,"
ONE_COLUMN = "\x1f"

csv.field_size_limit(2**31 - 1)  # a cell may hold a whole document


def find_delimiter(text: str) -> str:
    """The delimiter that splits the most rows, if it splits at least half."""
    head = "".join(islice((line for line in lines(text) if line.strip()), 4 * SAMPLE_ROWS))
    # A quoted cell hides its delimiters and line breaks, whichever the delimiter is.
    rows = list(lines(re.sub(r'(?<![^\t;|,\r\n])"[^"]*(?:""[^"]*)*"', "x", head)))
    best = max(_DELIMITERS, key=lambda mark: sum(mark in row for row in rows))
    if best == "," and "," not in rows[0]:
        decimals = (re.fullmatch(r"\s*[-+]?\d+(,\d+)?\s*", row) for row in rows[1:])
        if all(decimals):
            return ONE_COLUMN
    return best if 2 * sum(best in row for row in rows) >= len(rows) else ONE_COLUMN


def read_delimited(text: str, delimiter: str, source: Source) -> Table:
    data = pa.array([text], pa.large_string())
    # Tab-separated and one-column files often have no quoting, and then a quote is a character.
    quoted = delimiter in ",;|" or _is_well_quoted(data, delimiter)
    # Typed by hand, as in `1, "Lee, Ann"`: the quotes count although a space comes first.
    padded = f'{delimiter} "' in text and all(
        line.count(delimiter) == line.count(f"{delimiter} ")
        for line in islice(lines(text), SAMPLE_ROWS)
    )

    def records() -> Iterator[tuple[list[str], int]]:
        """Each non-empty row, with the number of the line where it ends."""
        quote = '"' if quoted else None
        reader = csv.reader(
            lines(text), delimiter=delimiter, quotechar=quote, skipinitialspace=padded, strict=True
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
    above = islice(lines(text), sample[layout.start - 1][1] if layout.start else 0)
    body = data.buffers()[2][len("".join(above).encode()) :]
    # Arrow is fast, but it refuses ragged rows and lets an unmatched quote swallow later ones.
    safe = not quoted or '"' not in text or _is_well_quoted(data, delimiter)
    columns = _parse_regular(body, delimiter, quoted, layout.width) if safe and not padded else None
    columns = columns or _parse_ragged(records(), layout, source)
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


def _parse_ragged(
    records: Iterator[tuple[list[str], int]], layout: Layout, source: Source
) -> list[pa.ChunkedArray]:
    """Pad short rows. A long one has an unquoted delimiter, which shifts its cells."""
    width = layout.width

    def rows() -> Iterator[list[str]]:
        for row, line in islice(records, layout.start, None):
            if filled(row[width:]):
                raise ValueError(
                    f"{source.name}: line {line} has {len(row)} cells where others have {width}; "
                    "put quotes around a cell that contains the delimiter, or pass --format lines"
                )
            yield row + [""] * (width - len(row))

    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    remaining = rows()
    while batch := list(islice(remaining, 1 << 14)):
        for chunk, cells in zip(chunks, zip(*batch, strict=False), strict=False):
            chunk.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(chunk, pa.string()) for chunk in chunks]
