"""JSON objects as rows: one to a line, or all in one array."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from .source import Source, lines
from .spelling import as_json, json_objects
from .table import Table, as_column

_MAX_ABSENT = 100_000_000  # cells for keys that a record lacks, which cost what real ones do


def read_records(source: Source) -> Table:
    records = []
    for place, record in _parse(source.text(), source.name):
        if not isinstance(record, dict):
            raise ValueError(f"{source.name}: {place} is not a JSON object")
        records.append(record)
    names = dict.fromkeys(name for record in records for name in record)
    if len(names) * len(records) - sum(map(len, records)) > _MAX_ABSENT:
        raise ValueError(
            f"{source.name} has {len(names):,} different keys in {len(records):,} records, and "
            "each key is a column; give the records the same keys"
        )
    columns = {name: as_column([record.get(name) for record in records]) for name in names}
    return Table(pa.table(columns), source.name, is_typed=True)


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


def json_lines(rows: pa.Table) -> pa.ChunkedArray:
    return json_objects({name: as_json(rows[name]) for name in rows.column_names})
