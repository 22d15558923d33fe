"""Parquet files and folders of them."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from affinitas.runtime import memory

from .layout import unique
from .source import Source, blaming_damage
from .table import Table

MAX_ROWS = 100_000_000  # in one process
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_SAMPLE_ROWS = 4096  # of each row group, to see how far its repeated texts expand
_SUSPECT_BYTES = 1 << 27  # a smaller group that could expand past this is measured in full
_REMEDY = "Use fewer rows or columns, or pass --scheduler and smaller row groups."


class ParquetFile(NamedTuple):
    place: Path | io.BytesIO
    keys: dict[str, str | None]  # from the names of the folders above it, such as `day=3`

    @contextmanager
    def open(self, int96: str = "us", **how: Any) -> Iterator[Any]:
        """In nanoseconds, the INT96 times of Spark and Hive wrap round outside 1677 to 2262."""
        try:
            with pyarrow.parquet.ParquetFile(
                self.place, coerce_int96_timestamp_unit=int96, **how
            ) as file:
                yield file
        except pa.ArrowMemoryError:  # which would pass for damage
            raise MemoryError(f"The rows do not fit. {_REMEDY}") from None
        except OSError as error:  # Arrow's word for damage too, but then with no number
            if error.errno:
                raise
            raise pa.ArrowInvalid(str(error)) from error

    def schema(self, int96: str = "us") -> pa.Schema:
        with self.open(int96) as file:
            schema = file.schema_arrow
        return pa.schema(zip(unique(schema.names), schema.types, strict=True))

    def row_counts(self) -> list[int]:
        with self.open() as file:
            return [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]

    def read(
        self, schema: pa.Schema, groups: Sequence[int] | None = None, int96: str = "us", **how: Any
    ) -> pa.Table:
        """These row groups, with the columns of the whole folder."""
        with self.open(int96) as file:
            cells = file.read(**how) if groups is None else file.read_row_groups(groups, **how)
        own = dict(zip(unique(cells.column_names), cells.columns, strict=True))
        for field in schema:
            if field.name not in own:
                key = self.keys.get(field.name)
                value = pa.scalar(None, field.type) if key is None else pa.scalar(key)
                own[field.name] = pa.repeat(value.cast(field.type), len(cells))
        return pa.table([own[field.name].cast(field.type) for field in schema], schema=schema)

    def measure(self, name: str, groups: Sequence[int] | None = None) -> float:
        """Roughly the bytes that `read` takes, which the size of the file does not tell."""
        with self.open() as file:
            footer = file.metadata
        leaves = [footer.schema.column(n) for n in range(footer.num_columns)]
        texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
        size = 0.0
        with self.open(metadata=footer, read_dictionary=texts, pre_buffer=False) as coded:
            for number in range(footer.num_row_groups) if groups is None else groups:
                group = footer.row_group(number)
                for position, leaf in enumerate(leaves):
                    chunk = group.column(position)
                    width = max(leaf.length, 4 if leaf.physical_type in ("FLOAT", "INT32") else 8)
                    size += max(chunk.total_uncompressed_size, chunk.num_values * width)
                require_room(size, name)  # before any page is unpacked
                if texts and group.num_rows:
                    size += _measure_repeats(coded, number, texts)
        return size


def open_parquet(path: Path) -> list[ParquetFile]:
    """A folder's files, in the order in which a person would count them."""
    if not path.is_dir():
        return [ParquetFile(path, {})]
    if (path / "_delta_log").is_dir():  # whose files include the rows that were since replaced
        raise ValueError(f"{path} is a Delta Lake table, which is not read; export it as Parquet")
    return list(_walk(path, {}))


def common_schema(files: Sequence[ParquetFile], int96: str = "us") -> pa.Schema:
    """The columns of all the files, then the keys that are only in the names of folders."""
    schemas = [pa.schema([])]
    for file in files:
        with blaming_damage(str(file.place)) if len(files) > 1 else nullcontext():
            schemas.append(file.schema(int96))
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    for name in dict.fromkeys(name for file in files for name in file.keys):
        if name not in schema.names:
            keys = [key for file in files if (key := file.keys.get(name)) is not None]
            whole = all(map(_PLAIN_INTEGER.fullmatch, keys))
            schema = schema.append(pa.field(name, pa.int64() if whole else pa.string()))
    return schema


def require_room(size: float, name: str) -> None:
    memory.require(size, f"The rows of {name}", _REMEDY)


def read_parquet(source: Source) -> Table:
    place = source.file()
    files = open_parquet(place) if isinstance(place, Path) else [ParquetFile(place, {})]
    schema = common_schema(files)
    if (rows := sum(sum(file.row_counts()) for file in files)) > MAX_ROWS:
        raise ValueError(
            f"{source.name} has {rows:,} rows, and one process takes {MAX_ROWS:,}; pass --scheduler"
        )
    require_room(sum(file.measure(source.name) for file in files), source.name)
    cells = pa.concat_tables([file.read(schema) for file in files] or [schema.empty_table()])
    return Table(_with_nanoseconds(cells, files), source.name, is_typed=True)


def write_parquet(table: Table, path: Path) -> None:
    # pandas' metadata describes the columns of the input, not these.
    pyarrow.parquet.write_table(table.cells.replace_schema_metadata(), path)


def _with_nanoseconds(cells: pa.Table, files: Sequence[ParquetFile]) -> pa.Table:
    """Read each column of INT96 times again to the nanosecond, unless it has far dates."""
    for position, field in enumerate(common_schema(files, "ns")):
        if field.type != cells.field(position).type:
            with suppress(pa.ArrowInvalid):
                cells.column(position).cast(field.type)
                alone = pa.schema([field])
                parts = [file.read(alone, int96="ns", columns=alone.names) for file in files]
                cells = cells.set_column(position, field, pa.concat_tables(parts)[0])
    return cells


def _walk(folder: Path, keys: dict[str, str | None]) -> Iterator[ParquetFile]:
    for entry in sorted(folder.iterdir(), key=_counting_order):
        name, equals, value = map(unquote, entry.name.partition("="))
        if name.startswith(".") or (name.startswith("_") and not equals):  # such as _SUCCESS
            continue
        if entry.is_dir():
            key = {name: None if value == _NULL_KEY else value} if equals else {}
            yield from _walk(entry, keys | key)
        else:
            yield ParquetFile(entry, keys)


def _counting_order(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", path.name)
    return [int(piece) if n % 2 else piece for n, piece in enumerate(pieces)], path.name


def _measure_repeats(coded: Any, number: int, texts: list[str]) -> float:
    """What a row group's texts take beyond their dictionaries, once each has its own copy."""
    group = coded.metadata.row_group(number)
    sample = next(coded.iter_batches(_SAMPLE_ROWS, [number], texts))
    longest = max((n.max(initial=0) for n, _ in _text_lengths(sample.columns)), default=0)
    if int(longest) * group.num_rows > _SUSPECT_BYTES > group.total_byte_size:
        sample = next(coded.iter_batches(group.num_rows, [number], texts))
    repeats = sum(max(0, n[uses].sum() - n.sum()) for n, uses in _text_lengths(sample.columns))
    return float(repeats) * int(group.num_rows) / len(sample)


def _text_lengths(columns: Iterable[pa.Array]) -> Iterator[tuple[Any, Any]]:
    """For each dictionary at any depth, the lengths of its texts and the uses of them."""
    for values in columns:
        if pa.types.is_dictionary(values.type):
            lengths = pc.binary_length(values.dictionary).cast(pa.int64())
            yield lengths.to_numpy(), values.indices.drop_null().to_numpy()
        elif pa.types.is_struct(values.type):
            yield from _text_lengths(values.flatten())
        elif pa.types.is_nested(values.type):
            yield from _text_lengths([values.values])
