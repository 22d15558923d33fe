"""Compression, limits and addresses."""

import gzip
import io
from compression import zstd
from pathlib import Path

import numpy as np
import pytest

from affinitas import tables
from affinitas.runtime import memory
from affinitas.tables import limits
from affinitas.tables.source import format_of

packers = pytest.mark.parametrize(
    ("pack", "suffix"), [(gzip.compress, "gz"), (zstd.compress, "zst")]
)


@packers
def test_packed_files_of_many_members(table, monkeypatch, pack, suffix):
    data = pack(b"x,y\n") + pack(b"1,2\n") * 300
    assert len(table(data, f"in.csv.{suffix.upper()}")) == 300
    assert format_of(Path(f"a.b.TSV.{suffix}")) == "tsv"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert len(tables.read("-")) == 300
    with pytest.raises(ValueError, match="damaged"):
        table(data[:-3], f"in.csv.{suffix}")


@packers
def test_packed_arrays(table, pack, suffix):
    np.save(buffer := io.BytesIO(), np.eye(2))
    np.testing.assert_array_equal(table(pack(buffer.getvalue()), f"in.npy.{suffix}"), np.eye(2))


@packers
def test_unpacking_stops_at_the_limit(table, monkeypatch, pack, suffix):
    monkeypatch.setattr(limits, "MAX_BYTES", 10**6)
    with pytest.raises(ValueError, match=r"more than 0\.001 GB"):  # before it meets the damage
        table(pack(b"1\n" * 10**7) + b"damage", f"in.csv.{suffix}")


@pytest.mark.parametrize("line", [b"1\n", b"a" * 999 + b"\n"], ids=["short", "long"])
def test_text_that_will_not_fit(table, monkeypatch, line):
    monkeypatch.setattr(memory, "available", lambda: 10**8)
    size = 10**7 if len(line) < 10 else 4 * 10**7
    with pytest.raises(MemoryError, match="Parquet"):
        table(zstd.compress(line * (size // len(line))), "in.txt.zst")


def test_the_longest_line(table, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 100)
    assert len(table(("a" * 100 + "\r") * 5, "in.txt")) == 5
    with pytest.raises(ValueError, match="a line of more than"):
        table("b\n" + "a" * 101 + "\nc\n", "in.txt")


@pytest.mark.parametrize("gap", [",", " "])
def test_the_widest_line(table, monkeypatch, gap):
    monkeypatch.setattr(limits, "MAX_COLUMNS", 10)
    assert len(table((gap.join(["1.5"] * 10) + "\n") * 3).names) == 10
    with pytest.raises(ValueError, match="more than 10 cells"):
        table((gap.join(["1.5"] * 11) + "\n") * 3)


@pytest.mark.parametrize("path", ["s3://bucket/in.parquet", Path("gs://bucket/folder")])
def test_an_address_is_refused_by_name(path):
    with pytest.raises(ValueError, match=r"only local files .* (s3|gs):// .*copy"):
        tables.read(path)
