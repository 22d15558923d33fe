"""Parquet files and folders of them."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from .layout import unique
from .source import Source
from .table import Table


def open_parquet(path: Path) -> tuple[list[Any], pa.Schema]:
    """A folder's files, in order, and the columns of them all."""
    # Arrow would take the first file's columns for all, and drop those that others add.
    folder = pyarrow.parquet.ParquetDataset(path)
    files = folder.fragments
    schemas = [folder.schema, *(file.physical_schema for file in files)]
    return files, pa.unify_schemas(schemas, promote_options="permissive")


def read_parquet(source: Source) -> Table:
    file = source.file()
    if isinstance(file, Path) and file.is_dir():
        files, schema = open_parquet(file)
        parts = [part.to_table(schema=schema) for part in files] or [schema.empty_table()]
        return Table(pa.concat_tables(parts), source.name)
    cells = pyarrow.parquet.ParquetFile(file).read()
    return Table(cells.rename_columns(unique(cells.column_names)), source.name)


def write_parquet(table: Table, path: Path) -> None:
    # pandas' metadata describes the columns of the input, not these.
    pyarrow.parquet.write_table(table.cells.replace_schema_metadata(), path)
