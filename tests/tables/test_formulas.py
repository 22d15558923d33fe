"""Text stays text when a spreadsheet opens our CSV."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from affinitas import tables

FORMULAS = [
    *("=1+1", "=A1", " =1", "\t=1", "\r\n=1", "＝1+1", '=HYPERLINK("http://example.org")'),
    *("+1+1", "-2+3", "-A1", "+$B$2&C3", "-(1+2)*3", '+"a"&"b"', "+1-555-0100", "--5"),
    *("@SUM(A1:A9)", "+sum (1)", "-1+LOG10(5)", "- x\nSUM(1)", "+Sheet2!A1", "-app|'x'!_"),
]
TEXTS = [
    *("+44 20 7946", "+44 (0)20 7946", "+1 (555) 010-9999", "+442079460000"),
    *("-5", "-1.5e-3", "+3%", "-1,234.50", "-", "--", "=", "-5 °C", "--verbose"),
    *("- a bullet", "- a bullet (or two)", "@handle", "@abc123", "@ann thanks!", "a=b", "'=1"),
]


def written(table, path):
    count = tables.write_table(table, path)
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ",")), count


@pytest.mark.parametrize("output", ["csv", "tsv"])
@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "xlsx"])
def test_typed_text_is_guarded_where_it_could_be_a_formula(tmp_path, suffix, output):
    cells = FORMULAS + TEXTS
    source = tables.Table(pa.table({"=name": cells, "x": [-1.5] * len(cells)}), "made")
    path = tmp_path / f"in.{suffix}"
    assert tables.write_table(source, path) == 0
    rows, count = written(tables.read(path), tmp_path / f"out.{output}")
    assert rows[0] == ["'=name", "x"]
    assert rows[1:] == [[cell, "-1.5"] for cell in [f"'{f}" for f in FORMULAS] + TEXTS]
    assert count == len(FORMULAS) + 1


def test_every_type_that_holds_text_is_guarded(tmp_path):
    kinds = pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary(pa.int8(), pa.string())
    columns = {f"c{n}": pa.array(["=1", None], kind) for n, kind in enumerate(kinds)}
    (folder := tmp_path / "in/key=%3D1").mkdir(parents=True)
    pq.write_table(pa.table(columns), folder / "0.parquet")
    rows, count = written(tables.read(folder.parent), tmp_path / "out.csv")
    assert (rows[1], count) == (["'=1"] * 5, 6)


@pytest.mark.parametrize("name", ["in.csv", "in.txt"])
def test_plain_text_stays_as_written(table, tmp_path, name):
    rows, count = written(table("=a\n=1+1\n=2+2\n", name), tmp_path / "out.csv")
    assert (rows[-2:], count) == ([["=1+1"], ["=2+2"]], 0)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("in.csv", "t\n=1\nb\n", ["=1", "'=2"]),
        ("in.jsonl", "\n".join(json.dumps({"t": t}) for t in ("=1", "b")), ["'=1", "'=2"]),
    ],
)
def test_canonical_follows_its_cell_and_a_models_is_guarded(table, tmp_path, name, text, expected):
    result = dict.fromkeys(["cluster", "exemplar_row", "is_exemplar", "similarity"], (0, 0))
    rows = tables.with_clusters(table(text, name), **result, canonical=["=1", "=2"])
    assert [row[-1] for row in written(rows, tmp_path / "out.csv")[0][1:]] == expected
