"""How much text is read. A small compressed file can hold more than any memory."""

import io
import re
from itertools import islice
from typing import Protocol

from affinitas.runtime.memory import require

MAX_BYTES = 16 * 10**9
MAX_LINE_BYTES = 10**9  # Arrow holds no cell of 2 GB
MAX_COLUMNS = 10**6  # the widest real tables, of genes or words, have a tenth of this
_BLOCK = 1 << 24
_COPIES = 4  # held at once: the bytes, the decoded text, its UTF-8 and the cells
_BYTES_PER_LINE = 40  # the least that a row takes while its numbers are parsed
_BYTES_PER_CELL = 12  # its offset in a column, and its number
_WORTH_COUNTING = 10**8  # characters
_NUMBER_START = re.compile(r"(?<![^\s,;|])[-+.]?\d")
_REMEDY = "Take fewer rows, or save a folder of Parquet files, which can be clustered in parts."


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def read_within_limits(stream: Readable, name: str) -> bytes:
    data = io.BytesIO()
    while block := stream.read(_BLOCK):
        data.write(block)
        check_size(data.tell(), name, held=data.tell())
    return data.getvalue()


def check_size(size: int, name: str, held: int = 0) -> None:
    """Raise unless this many bytes can be parsed, given that `held` of them are in memory."""
    if size > MAX_BYTES:
        raise ValueError(f"{name} holds more than {MAX_BYTES / 1e9:g} GB, the limit. {_REMEDY}")
    require(_COPIES * size - held, f"Reading {size / 1e9:.2f} GB of {name}", _REMEDY)


def check_lines(data: bytes, name: str) -> None:
    """Raise for a line that is too long, or for more lines than memory holds as rows."""
    start = 0
    while len(data) - start > MAX_LINE_BYTES:
        stop = start + MAX_LINE_BYTES + 1
        if not (start := max(data.rfind(end, start, stop) for end in (b"\n", b"\r")) + 1):
            raise ValueError(
                f"{name} has a line of more than {MAX_LINE_BYTES / 1e9:g} GB, the limit; "
                "give each row a line of its own"
            )
    count = data.count(b"\n") or data.count(b"\r")
    require(_BYTES_PER_LINE * count, f"Reading the {count:,} lines of {name}", _REMEDY)


def check_cells(text: str, delimiter: str, name: str) -> None:
    if len(text) > _WORTH_COUNTING:
        count = text.count(delimiter)
        require(_BYTES_PER_CELL * count, f"Reading about {count:,} cells of {name}", _REMEDY)


def check_width(line: str, name: str, delimiter: str | None = None) -> None:
    """Raise before a line is split into too many cells. Without a delimiter, numbers count."""
    if len(line) < MAX_COLUMNS:
        return
    if delimiter:
        count = line.count(delimiter) + 1
    else:
        count = sum(1 for _ in islice(_NUMBER_START.finditer(line), MAX_COLUMNS + 1))
    if count > MAX_COLUMNS:
        raise ValueError(
            f"{name} has a line of more than {MAX_COLUMNS:,} cells, the limit; "
            "give each row a line of its own, or save the numbers as .npy"
        )
