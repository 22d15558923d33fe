"""The user's rows with their clusters, in the format that the extension names."""

import gzip
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from .atomic import atomic_write, check_writable
from .parquet import write_parquet
from .records import json_lines
from .source import StrPath, format_of
from .spreadsheet import check_fits, write_workbook
from .table import OUTPUT_COLUMNS, Table, as_text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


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
    return replace(table, cells=cells)


def check_destination(
    path: StrPath | None, inputs: Iterable[StrPath] = (), table: Table | None = None
) -> None:
    """Raise before long work starts if `write_table` would refuse."""
    if (file := _file(path)) is not None:
        kind = _output_format(file)
        check_writable(file, inputs)
        if kind == "excel" and table is not None:
            check_fits(table)


def write_table(table: Table, path: StrPath | None = None, inputs: Iterable[StrPath] = ()) -> None:
    """Write to a file, or as CSV to standard output if `path` is `None` or `-`."""
    if (file := _file(path)) is None:
        _print(_delimited(table, ","))
        return
    kind = _output_format(file)
    with atomic_write(file, inputs) as scratch:
        if kind == "excel":
            write_workbook(table, scratch)
        elif kind == "parquet":
            write_parquet(table, scratch)
        else:
            delimiter = "\t" if kind == "tsv" else ","
            blocks = json_lines(table) if kind == "jsonl" else _delimited(table, delimiter)
            zipped = file.suffix.lower() == ".gz"
            with gzip.open(scratch, "wb", 6) if zipped else scratch.open("wb") as stream:
                stream.writelines(blocks)


def _file(path: StrPath | None) -> Path | None:
    return None if path is None or os.fspath(path) == "-" else Path(path)


def _output_format(path: Path) -> str:
    kind, suffix = format_of(path), path.suffix.lower()
    if kind and (kind in ("csv", "tsv", "jsonl") or suffix in (".xlsx", ".parquet", ".pq")):
        return kind
    raise ValueError(
        f"cannot write {path}: end the name in .csv, .tsv or .jsonl (with or without .gz), "
        ".xlsx or .parquet"
    )


def _delimited(table: Table, delimiter: str) -> Iterator[bytes]:
    """UTF-8 in blocks. Arrow's own writer would put quotes around every cell of text."""
    header = pa.table({name: [name] for name in table.names})
    for batch in chain([header], table.batches()):
        cells = [_quote(column, delimiter) for column in batch.columns]
        rows = pc.binary_join_element_wise(*cells, delimiter).to_pylist()
        yield ("\n".join(rows) + "\n").encode()


def _quote(column: pa.ChunkedArray, delimiter: str) -> pa.ChunkedArray:
    text = as_text(column)
    if pa.types.is_primitive(column.type):
        return text
    needed = pc.match_substring_regex(text, rf'["\r\n{delimiter}]')
    if not pc.any(needed).as_py():
        return text
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(needed, quoted, text)


def _print(blocks: Iterable[bytes]) -> None:
    if sys.stdout.isatty():  # a terminal would obey control codes in the user's text
        sys.stdout.writelines(_CONTROL.sub(lambda m: repr(m[0])[1:-1], b.decode()) for b in blocks)
    else:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(blocks)
    sys.stdout.flush()
