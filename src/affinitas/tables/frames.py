"""Tables from what Python programs hold: any DataFrame, or columns of values."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from .table import Table


def from_frame(frame: Any, source: str) -> Table:
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return Table(pa.table(frame), source)
    return from_columns({str(name): frame[name] for name in frame.columns}, source)


def from_columns(columns: Mapping[str, Any], source: str) -> Table:
    return Table(pa.table({name: _column(values) for name, values in columns.items()}), source)


def _column(values: Any) -> pa.Array:
    if hasattr(values, "to_arrow"):
        return values.to_arrow()
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException:  # mixed types, which are read as a CSV file's cells would be
        return pa.array(map(str, values), pa.string())
