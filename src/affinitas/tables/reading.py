"""From a path to a table or an array, whatever the format."""

import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from gzip import BadGzipFile
from io import BytesIO
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import scipy.sparse
from numpy.typing import NDArray
from python_calamine import CalamineError

from .delimited import ONE_COLUMN, find_delimiter, lines, read_delimited
from .layout import SAMPLE_ROWS, unique
from .numbers import is_missing, is_number
from .source import ReadOptions, Source, StrPath
from .table import Table, as_column, some
from .workbook import read_workbook

Array: TypeAlias = NDArray[Any] | scipy.sparse.csr_array

_FENCED = re.compile(r"(?s)(?P<above>\s*)```\w* *(?P<inside>\r?\n.*\n)```\s*")
_DAMAGE = (
    *(BadGzipFile, EOFError, UnicodeError, zipfile.BadZipFile, zlib.error),
    *(CalamineError, pa.ArrowException),
)


def read(path: StrPath, options: ReadOptions | None = None) -> Table | Array:
    """Read a file, a folder of Parquet files, or `-` for standard input.

    `.npy` and `.npz` files give a two-dimensional array, and every other format a table.
    """
    return load(Source(path, options))


def load(source: Source, *, spaced: bool = False) -> Table | Array:
    """With `spaced`, plain text is a grid whose cells may be separated by spaces."""
    with blaming_damage(source.name):
        grid = spaced and source.format in ("csv", "tsv", "lines")
        content = _read_spaced(source) if grid else _READERS[source.format](source)
    if isinstance(content, Table):
        if not len(content):
            raise ValueError(f"{source.name} has no rows")
        return replace(content, decimal=source.options.decimal, notes=tuple(source.notes))
    return content


@contextmanager
def blaming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{name} is damaged or in another format: {cause!r}") from error


def open_parquet(path: Path) -> tuple[list[Any], pa.Schema]:
    """A folder's files, in order, and the columns of them all."""
    # Arrow would take the first file's columns for all, and drop those that others add.
    folder = pyarrow.parquet.ParquetDataset(path)
    files = folder.fragments
    schemas = [folder.schema, *(file.physical_schema for file in files)]
    return files, pa.unify_schemas(schemas, promote_options="permissive")


def _read_csv(source: Source) -> Table:
    text = source.text()
    if fenced := _FENCED.fullmatch(text):
        # The line ends stay, so that messages give the file's line numbers.
        text = fenced["above"] + fenced["inside"]
        source.notes.append("passed over a Markdown fence around the table")
    return read_delimited(text, find_delimiter(text), source)


def _read_spaced(source: Source) -> Table:
    text = source.text()
    delimiter = find_delimiter(text)
    if delimiter == ONE_COLUMN:
        text, delimiter = re.sub(r"(?m)^ +", "", text), "\t"
        text = re.sub(r" +", delimiter, text)
    return read_delimited(text, delimiter, source)


def _read_lines(source: Source) -> Table:
    text = source.text()
    texts = [line.rstrip("\r\n") for line in lines(text) if line.strip()]
    if not source.options.format:
        # Excel saves tab-separated tables as .txt, and NumPy and R save numbers so.
        if all("\t" in line.lstrip() for line in texts[:SAMPLE_ROWS]):
            return read_delimited(text, "\t", source)
        cells = pa.array(re.findall(r"[^ ,;|]+", " ".join(texts[1:SAMPLE_ROWS])), pa.string())
        if len(cells) and (is_number(cells) | is_missing(cells)).all():
            return _read_spaced(source)
    cells = pa.table({"text": pa.array(texts[bool(source.options.header) :], pa.string())})
    return Table(cells, source.name, has_header=False)


def _read_json_lines(source: Source) -> Table:
    records = []
    for number, line in enumerate(lines(source.text()), 1):
        if line.strip():
            try:
                record = json.loads(line)
            except json.JSONDecodeError as error:
                raise ValueError(f"{source.name}: line {number} is not JSON: {error.msg}") from None
            if not isinstance(record, dict):
                raise ValueError(f"{source.name}: line {number} is not a JSON object")
            records.append(record)
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: as_column([record.get(name) for record in records]) for name in names}
    return Table(pa.table(columns), source.name)


def _read_parquet(source: Source) -> Table:
    file = source.file()
    if isinstance(file, Path) and file.is_dir():
        files, schema = open_parquet(file)
        parts = [part.to_table(schema=schema) for part in files] or [schema.empty_table()]
        return Table(pa.concat_tables(parts), source.name)
    cells = pyarrow.parquet.ParquetFile(file).read()
    return Table(cells.rename_columns(unique(cells.column_names)), source.name)


def _read_array(source: Source) -> Array:
    try:
        arrays = _load_arrays(source.file())
    except (ValueError, KeyError) as error:
        raise ValueError(f"{source.name} is not an array of numbers saved by NumPy") from error
    wanted = source.options.array or (next(iter(arrays)) if len(arrays) == 1 else None)
    if wanted not in arrays:
        raise ValueError(f"{source.name} holds the arrays {some(arrays)}; name one with --array")
    array = arrays[wanted]
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or 0 in array.shape:
        raise ValueError(
            f"{source.name} holds {array.dtype} of shape {array.shape}, not rows of real numbers"
        )
    array = array.reshape(-1, 1) if array.ndim == 1 else array
    return scipy.sparse.csr_array(array) if scipy.sparse.issparse(array) else array


def _load_arrays(file: Path | BytesIO) -> dict[str, Array]:
    loaded = np.load(file, mmap_mode="r" if isinstance(file, Path) else None, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return {"": loaded}
    with loaded:
        if not {"format", "shape", "data"} <= set(loaded):
            return dict(loaded)
    matrix = scipy.sparse.load_npz(file if isinstance(file, Path) else BytesIO(file.getvalue()))
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # compiled code trusts the indices
    return {"": matrix}


_READERS: dict[str, Callable[[Source], Table | Array]] = {
    "csv": _read_csv,
    "tsv": _read_csv,
    "excel": read_workbook,
    "parquet": _read_parquet,
    "jsonl": _read_json_lines,
    "lines": _read_lines,
    "npy": _read_array,
    "npz": _read_array,
}
