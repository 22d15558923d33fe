"""From a path to a table or an array, whatever the format."""

from collections.abc import Callable
from dataclasses import replace

from .arrays import Array, read_array
from .parquet import read_parquet
from .plain import read_csv, read_grid, read_lines
from .records import read_records
from .source import ReadOptions, Source, StrPath, blaming_damage
from .table import Table
from .workbook import read_workbook

_READERS: dict[str, Callable[[Source], Table | Array]] = {
    "csv": read_csv,
    "tsv": read_csv,
    "excel": read_workbook,
    "parquet": read_parquet,
    "jsonl": read_records,
    "lines": read_lines,
    "spaced": read_grid,
    "npy": read_array,
    "npz": read_array,
    "mtx": read_array,
}


def read(path: StrPath, options: ReadOptions | None = None) -> Table | Array:
    """Read a file, a folder of Parquet files, or `-` for standard input.

    `.npy`, `.npz` and `.mtx` files give a two-dimensional array, and every other format a table.
    """
    return load(Source(path, options))


def load(source: Source, *, spaced: bool = False) -> Table | Array:
    """With `spaced`, plain text is a grid whose cells may be separated by spaces."""
    with blaming_damage(source.name):
        grid = spaced and source.format in ("csv", "tsv", "lines")
        content = read_grid(source) if grid else _READERS[source.format](source)
    if isinstance(content, Table):
        if not len(content):
            raise ValueError(f"{source.name} has no rows")
        return replace(
            content,
            decimal=source.options.decimal,
            notes=tuple(source.notes),
            guessed_encoding=source.guessed_encoding,
        )
    return content
