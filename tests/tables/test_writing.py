import csv
import gc
import io
import json
import os
import tempfile
import zipfile
from compression import zstd
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import example, given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from affinitas import tables

CELLS = st.text('ab01 ,;|\t"\n\r=é北.-', max_size=6) | st.sampled_from(["NA", "0001", "1.50"])


def clustered(table, rows=None):
    zeros = np.zeros(len(table) if rows is None else len(rows), dtype=int)
    first = np.arange(len(zeros)) == 0
    return tables.with_clusters(
        table,
        cluster=zeros,
        exemplar_row=zeros,
        is_exemplar=first,
        similarity=zeros - 0.5,
        rows=rows,
    )


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "jsonl", "parquet", "xlsx"])
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(rows=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5))
@example(rows=[("<r><t>x</t></r>", "_x0041_"), ("{=1+1}", "12345678901234567890")])
def test_cells_survive_a_round_trip(tmp_path_factory, suffix, rows):
    folder = tmp_path_factory.getbasetemp()
    rows = [("head", "er"), *rows]  # keeps the columns textual in a workbook
    with (folder / "trip.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("n", "a", "b"), *((n, *row) for n, row in enumerate(rows))])
    tables.write_table(clustered(tables.read(folder / "trip.csv")), folder / f"out.{suffix}")
    back = tables.read(folder / f"out.{suffix}")
    assert list(zip(*(back.text(name).to_pylist() for name in "ab"), strict=True)) == rows


def test_standard_output_keeps_cells_and_skipped_rows(table, capsys):
    tables.write_table(clustered(table('id,land\n0001,NA\n0002,"a,b"\n0003,\n'), [0, 2]))
    assert capsys.readouterr().out == (
        "id,land,cluster,exemplar_row,is_exemplar,similarity\n"
        '0001,NA,0,1,true,-0.5\n0002,"a,b",,,,\n0003,,0,1,false,-0.5\n'
    )


def test_a_terminal_gets_no_control_codes(table, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stdout", terminal)
    tables.write_table(table('{"t": "\\u001b[2J\\u202e", "x": 1}', "in.jsonl"))
    assert terminal.getvalue() == "t,x\n\\x1b[2J\\u202e,1\n"


def test_a_second_run_overwrites_nothing_and_ignores_the_first(table):
    twice = clustered(clustered(table("x,Similarity\n1,5\n2,9\n"), [1]))
    assert twice.names[2::4] == ("cluster_2", "cluster_3")
    assert tables.prepare(twice).preparation.columns == ("x", "Similarity")


def test_an_array_gets_numbered_rows(tmp_path):
    result = tables.with_clusters(
        None, cluster=[0, -1], exemplar_row=[0, -1], is_exemplar=[1, 0], similarity=[np.nan, 0]
    )
    tables.write_table(result, tmp_path / "out.jsonl")
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    assert [list(json.loads(line).values()) for line in lines] == [
        [1, 0, 1, True, None],
        [2, None, None, None, None],
    ]


def test_a_workbook_has_numbers_and_no_formulas_or_links(table, tmp_path):
    path = tmp_path / "out.xlsx"
    tables.write_table(table("=h,x,id\n=1+1,1.50,0001\nhttps://example.org,2,0002\n"), path)
    with zipfile.ZipFile(path) as book:
        sheet = book.read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet
    assert tables.read(path).cells.to_pylist()[0] == {"=h": "=1+1", "x": 1.5, "id": "0001"}


@pytest.mark.parametrize("text", ["a" * 40_000, "😀" * 17_000], ids=["letters", "emoji"])
def test_a_text_that_excel_would_cut_is_refused(table, tmp_path, text):
    with pytest.raises(ValueError, match="32,767"):
        tables.check_destination(tmp_path / "out.xlsx", table=table(f"t,x\n{text},1\n"))


def test_typed_numbers_stay_numbers_in_a_workbook(tmp_path):
    cells = {
        "single": pa.array([1.1, 2.2], pa.float32()),
        "money": [Decimal("1.25"), Decimal("2.50")],
        "gappy": ["1.5", "n/a"],
        "code": ["12", "7"],
    }
    tables.write_table(tables.Table(pa.table(cells), "typed"), path := tmp_path / "out.xlsx")
    sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
    assert sheet.to_python()[1] == [1.1, 1.25, 1.5, "12"]


def test_empty_json_objects_can_be_written_as_parquet(table, tmp_path):
    tables.write_table(table('{"x": 1, "meta": {}}', "in.jsonl"), tmp_path / "out.parquet")
    assert tables.read(tmp_path / "out.parquet").text("meta").to_pylist() == ["{}"]


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_never_over_the_input(save, link):
    source = target = save("x\n1\n")
    if link:
        link(source, target := source.with_name("link.csv"))
    with pytest.raises(ValueError, match="would change the input"):
        tables.write_table(tables.read(source), target, [source])


def test_destinations_are_checked_early(tmp_path):
    with pytest.raises(ValueError, match="would change the input"):
        tables.check_destination(tmp_path / "out.parquet", [tmp_path])
    with pytest.raises(FileNotFoundError, match="folder"):
        tables.check_destination(tmp_path / "absent" / "out.csv")
    with pytest.raises(ValueError, match="end the name in"):
        tables.check_destination(tmp_path / "out.xls")


def test_a_failed_write_leaves_the_old_file_and_no_litter(save):
    path = save("old")

    def fail():
        with tables.atomic_write(path) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_zstandard_output(table, tmp_path, suffix):
    rows = table("x,t\n1,é\n")
    tables.write_table(rows, plain := tmp_path / f"out.{suffix}")
    tables.write_table(rows, packed := tmp_path / f"out.{suffix}.zst")
    assert zstd.decompress(packed.read_bytes()) == plain.read_bytes()


def test_a_workbook_that_needs_zip64(table, tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1000)
    tables.write_table(table("x,t\n1,a\n"), tmp_path / "out.xlsx")
    assert tables.read(tmp_path / "out.xlsx").cells.to_pylist() == [{"x": 1, "t": "a"}]


@pytest.fixture
def no_scraps(tmp_path, monkeypatch):
    """A folder that is also the temporary one, and has to end up empty with nothing to report."""
    unraisable = []
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("sys.unraisablehook", unraisable.append)
    yield tmp_path
    gc.collect()
    assert (list(tmp_path.iterdir()), unraisable) == ([], [])


@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit])
@pytest.mark.parametrize(
    "step", [(xlsxwriter.worksheet.Worksheet, "write_number"), (zipfile.ZipFile, "write")]
)
def test_an_interrupted_workbook_leaves_nothing(no_scraps, monkeypatch, stop, step):
    def interrupt(*_):
        raise stop

    monkeypatch.setattr(*step, interrupt)
    with pytest.raises(stop):
        tables.write_table(tables.Table(pa.table({"x": [1]}), "made"), no_scraps / "out.xlsx")


@pytest.mark.parametrize("rows", [1, 150, 5000])
def test_a_workbook_on_a_full_disk_leaves_nothing(no_scraps, rows):
    resource = pytest.importorskip("resource")
    table = tables.Table(pa.table({"x": range(rows)}), "made")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            tables.write_table(table, no_scraps / "out.xlsx")
        gc.collect()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
