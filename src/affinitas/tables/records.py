"""JSON objects as rows: one to a line, or all in one array."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from .source import Source, lines
from .table import Table, as_column, as_values


def read_records(source: Source) -> Table:
    records = []
    for place, record in _parse(source.text(), source.name):
        if not isinstance(record, dict):
            raise ValueError(f"{source.name}: {place} is not a JSON object")
        records.append(record)
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: as_column([record.get(name) for record in records]) for name in names}
    return Table(pa.table(columns), source.name)


def _parse(text: str, name: str) -> Iterator[tuple[str, Any]]:
    """Each record, with its place for a message."""
    if re.match(r"\s*\[", text):
        yield from ((f"item {n}", item) for n, item in enumerate(_decode(text, name, 1), 1))
    else:
        for n, line in enumerate(lines(text), 1):
            if line := line.strip():
                yield f"line {n}", _decode(line, name, n)


def _decode(text: str, name: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line += error.lineno - 1
        raise ValueError(f"{name}: line {line} is not JSON: {error.msg}") from None
    except RecursionError:
        raise ValueError(f"{name}: line {line} is nested too deeply") from None


def json_lines(table: Table) -> Iterator[bytes]:
    """UTF-8 in blocks."""
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    for batch in table.batches():
        rows = zip(*map(_json_values, batch.columns), strict=True)
        yield "".join(f"{encode(dict(zip(table.names, r, strict=True)))}\n" for r in rows).encode()


def _json_values(column: pa.ChunkedArray) -> list[Any]:
    """JSON has no NaN or infinity."""
    values = as_values(column)
    if not pa.types.is_floating(column.type):
        return values
    return [None if v is None or math.isnan(v) else str(v) if math.isinf(v) else v for v in values]
