"""The user's rows with their clusters, in the format that the extension names."""

import gzip
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path
lazy from compression import zstd

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from affinitas.runtime.terminal import escape_controls

from .atomic import atomic_write, check_writable
from .formulas import guard_formulas
from .parquet import write_parquet
from .records import json_lines
from .source import StrPath, format_of
from .spelling import as_text, join
from .spreadsheet import check_fits, write_workbook
from .table import OUTPUT_COLUMNS, Table

_THREADS = 4  # that spell rows; more would wait for the disk


def with_clusters(
    table: Table | None,
    *,
    cluster: ArrayLike,
    exemplar_row: ArrayLike,
    is_exemplar: ArrayLike,
    similarity: ArrayLike,
    canonical: ArrayLike | None = None,
    rows: ArrayLike | None = None,
) -> Table:
    """Append the output columns, under a numbered suffix if one of their names is taken.

    The arrays have one entry for each of `rows`, the positions that were clustered (by default,
    all). `exemplar_row` is a position too, and is written counting from 1. Skipped rows and
    those with a negative `cluster` get empty cells. With no table, they follow row numbers.
    """
    labels = np.asarray(cluster)
    positions = np.arange(len(labels)) if rows is None else np.asarray(rows)
    if table is None:
        table = Table(pa.table({"row": np.arange(1, len(labels) + 1)}), "the result")
    entry = np.full(len(table), -1)
    entry[positions] = np.where(labels < 0, -1, np.arange(len(labels)))
    picks = pa.array(entry, mask=entry < 0)

    similarity = np.add(similarity, 0.0)  # never -0
    arrays = (labels, np.asarray(exemplar_row) + 1, np.asarray(is_exemplar, bool), similarity)
    columns = dict(zip(OUTPUT_COLUMNS, arrays, strict=True))
    if canonical is not None:
        columns["canonical"] = canonical
    taken = {name.strip().casefold() for name in table.names}
    suffixes = chain([""], (f"_{number}" for number in count(2)))
    suffix = next(s for s in suffixes if taken.isdisjoint(name + s for name in columns))
    cells = table.cells
    for name, values in columns.items():
        cells = cells.append_column(name + suffix, pa.array(np.asarray(values)).take(picks))
    copies = () if canonical is None else (f"canonical{suffix}",)
    return replace(table, cells=cells, copies=table.copies + copies)


def check_destination(
    path: StrPath | None, inputs: Iterable[StrPath] = (), table: Table | None = None
) -> None:
    """Raise before long work starts if `write_table` would refuse."""
    if (file := _file(path)) is not None:
        kind = _output_format(file)
        check_writable(file, inputs)
        if kind == "excel" and table is not None:
            check_fits(table)


def write_table(table: Table, path: StrPath | None = None, inputs: Iterable[StrPath] = ()) -> int:
    """Write to a file, or as CSV to standard output if `path` is `None` or `-`.

    Returns how many cells of a CSV or TSV file got an apostrophe, to keep them from being formulas.
    """
    file = _file(path)
    kind = "csv" if file is None else _output_format(file)
    table, guarded = guard_formulas(table) if kind in ("csv", "tsv") else (table, 0)
    if file is None:
        _print(_blocks(table, kind))
        return guarded
    with atomic_write(file, inputs) as scratch:
        if kind == "excel":
            write_workbook(table, scratch)
        elif kind == "parquet":
            write_parquet(table, scratch)
        else:
            with _create(scratch) as stream:
                stream.writelines(_blocks(table, kind))
    return guarded


def _create(path: Path) -> io.BufferedIOBase:
    match path.suffix.lower():
        case ".gz":
            return gzip.open(path, "wb", 6)
        case ".zst":
            return zstd.open(path, "wb")
    return path.open("wb")


def _file(path: StrPath | None) -> Path | None:
    return None if path is None or os.fspath(path) == "-" else Path(path)


def _output_format(path: Path) -> str:
    kind, suffix = format_of(path), path.suffix.lower()
    if kind and (kind in ("csv", "tsv", "jsonl") or suffix in (".xlsx", ".parquet", ".pq")):
        return kind
    raise ValueError(
        f"cannot write {path}: end the name in .csv, .tsv or .jsonl (with or without .gz or "
        ".zst), .xlsx or .parquet"
    )


def _blocks(table: Table, kind: str) -> Iterator[bytes]:
    """The lines of a text format, as UTF-8 in blocks."""
    spell: Callable[[pa.Table], pa.ChunkedArray] = json_lines
    batches = table.batches()
    if kind != "jsonl":
        spell = partial(_delimited, delimiter="\t" if kind == "tsv" else ",")
        batches = chain([pa.table([[name] for name in table.names], names=table.names)], batches)

    def encode(batch: pa.Table) -> bytes:
        return b"\n".join([*spell(batch).cast(pa.large_binary()).to_pylist(), b""])

    with ThreadPoolExecutor(min(_THREADS, pa.cpu_count())) as pool:
        yield from pool.map(encode, batches, buffersize=_THREADS)


def _delimited(rows: pa.Table, delimiter: str) -> pa.ChunkedArray:
    """Arrow's own writer would put quotes around every cell of text."""
    return join(*(_quote(column, delimiter) for column in rows.columns), between=delimiter)


def _quote(column: pa.ChunkedArray, delimiter: str) -> pa.ChunkedArray:
    text = as_text(column)
    if pa.types.is_primitive(column.type):
        return text
    needed = pc.match_substring_regex(text, rf'["\r\n{delimiter}]')
    if not pc.any(needed).as_py():
        return text
    quoted = join('"', pc.replace_substring(text, '"', '""'), '"')
    return pc.if_else(needed, quoted, text)


def _print(blocks: Iterable[bytes]) -> None:
    if sys.stdout.isatty():
        sys.stdout.writelines(escape_controls(block.decode()) for block in blocks)
    else:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(blocks)
    sys.stdout.flush()
