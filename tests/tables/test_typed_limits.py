"""Small files that claim or expand to more than they hold."""

import io
import json
import re
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
import xlsxwriter

from affinitas import tables
from affinitas.runtime import memory
from affinitas.tables import parquet, records

ROWS = [["x", "y"], [1.5, 2.5], [3.5, 4.5]]


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 80_000_000)


def workbook(path, cells):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(ROWS):
            sheet.write_row(number, 0, row)
        for place, value in cells.items():
            sheet.write(place, value)
    return path


@pytest.mark.parametrize("shape", [(900_000_000, 3), (3, 900_000_000)])
def test_a_sparse_shape_past_the_limits(save, tmp_path, shape):
    scipy.sparse.save_npz(tmp_path / "in.npz", scipy.sparse.coo_array(([1.0], ([0], [0])), shape))
    header = "%%MatrixMarket matrix coordinate real general\n{} {} 1\n1 1 1\n".format(*shape)
    for path in (tmp_path / "in.npz", save(header, "in.mtx")):
        with pytest.raises(ValueError, match=r"claims .*900,000,000 .* limits"):
            tables.read(path)


def test_a_dense_header_that_claims_more_than_follows(save, tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (900_000_000, 100)}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    with zipfile.ZipFile(tmp_path / "in.npz", "w") as archive:
        archive.writestr("X.npy", stream.getvalue())
    for path in (tmp_path / "in.npz", save(stream.getvalue(), "in.npy")):
        with pytest.raises(ValueError, match=r"cut short: .* \(900000000, 100\)"):
            tables.read(path)


def test_an_archive_that_expands_past_memory(tmp_path, little_memory):
    np.savez_compressed(tmp_path / "in.npz", np.zeros(9_000_000))
    with pytest.raises(MemoryError, match=r"in\.npz would need 0\.07 GB"):
        tables.read(tmp_path / "in.npz")


@pytest.mark.parametrize("kind", ["numbers", "text", "nested text"])
def test_parquet_that_expands_past_memory(tmp_path, little_memory, kind):
    column = pa.DictionaryArray.from_arrays(np.arange(10_000) // 5000, ["", "a" * 20_000])
    if kind == "numbers":
        column = pa.nulls(10_000_000, pa.int64())
    elif kind == "nested text":
        column = pa.StructArray.from_arrays([pa.ListArray.from_arrays([0, 10_000], column)], ["a"])
    pq.write_table(pa.table({"c": column}), tmp_path / "in.parquet", store_schema=False)
    with pytest.raises(MemoryError, match=r"in\.parquet would need"):
        tables.read(tmp_path / "in.parquet")
    with pytest.raises(MemoryError, match=r"in\.parquet would need"):
        tables.Folder(str(tmp_path)).each(len)


def test_more_rows_than_one_process_takes(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_ROWS", 2)
    pq.write_table(pa.table({"x": [1, 2, 3]}), tmp_path / "in.parquet")
    with pytest.raises(ValueError, match=r"has 3 rows.*--scheduler"):
        tables.read(tmp_path)


def test_records_that_share_no_keys(table, monkeypatch):
    monkeypatch.setattr(records, "_MAX_ABSENT", 50)
    with pytest.raises(ValueError, match="9 different keys in 9 records"):
        table("\n".join(json.dumps({f"k{n}": n}) for n in range(9)), "in.jsonl")


def test_a_workbook_that_expands_past_memory(tmp_path, little_memory):
    cells = dict.fromkeys((f"C{n}" for n in range(1, 2000)), "a" * 30_000)
    with pytest.raises(MemoryError, match=r"in\.xlsx would need"):
        tables.read(workbook(tmp_path / "in.xlsx", cells))


@pytest.mark.parametrize("place", ["XFD1048576", "BZ1000000", "F9"])
def test_a_stray_cell_is_passed_over(tmp_path, place):
    table = tables.read(workbook(tmp_path / "in.xlsx", {place: "oops"}))
    assert table.cells.to_pydict() == {"x": [1.5, 3.5], "y": [2.5, 4.5]}
    assert table.notes == ("passed over 'oops' outside the table",)


def test_far_cells_keep_their_rows_and_columns(tmp_path):
    table = tables.read(workbook(tmp_path / "in.xlsx", {"XFD1": "z", "XFD3": 7, "B1048576": 8}))
    assert table.cells.to_pydict() == {
        "x": [1.5, 3.5, None],
        "y": [2.5, 4.5, 8],
        "z": [None, 7, None],
    }


def test_a_stray_cell_that_the_sheet_does_not_declare(tmp_path):
    path = workbook(tmp_path / "in.xlsx", {"XFD1048576": 1})
    with zipfile.ZipFile(path) as book, zipfile.ZipFile(tmp_path / "bare.xlsx", "w") as bare:
        for name in book.namelist():
            bare.writestr(name, re.sub(rb"<dimension[^>]*>", b"", book.read(name)))
    with pytest.raises(ValueError, match="delete any stray cell"):
        tables.read(tmp_path / "bare.xlsx")


def test_text_is_not_held_to_32_bit_offsets(table):
    assert pa.types.is_large_string(table('{"t": "a"}', "in.jsonl").text("t").type)
