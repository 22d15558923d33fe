"""Which columns are features: by their values, and by their names only where the values agree."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from affinitas import tables
from affinitas.tables import folder as folders

ROWS = 120


def draw(low, high, rows=ROWS):
    return np.random.default_rng(0).integers(low, high + 1, rows)


def distinct(low, high, rows=ROWS):
    return low + np.random.default_rng(0).permutation(high - low + 1)[:rows]


CASES = [
    ("Lp", np.arange(501, 501 + ROWS), "id"),
    ("Lp", distinct(1, ROWS), "id"),
    ("Lp", np.sort(distinct(1, 140)), "id"),
    ("kod", [f"{n:05}" for n in draw(1, 20_000)], "id"),
    ("obszar", [f"{n:06}.01" for n in draw(100, 90_000)], "id"),
    ("konto", draw(10**10, 9 * 10**10), "id"),
    ("Unnamed: 0", draw(0, 30), "id"),
    ("__index_level_0__", distinct(0, 5000), "id"),
    ("OBJECTID", distinct(0, 5000), "id"),
    ("FID", distinct(0, 5000), "id"),
    ("GEOID10", draw(1001, 56_045), "id"),
    ("tract", draw(100, 990_000), "id"),
    ("tract", draw(100, 9900) + 0.02, "id"),
    ("store_id", draw(0, 4), "id"),
    ("id", np.arange(ROWS) // 40, "id"),
    ("zip", draw(10_001, 10_020), "id"),
    ("key", distinct(0, 5000), "id"),
    ("phone", draw(2_000_000, 9_999_999), "id"),
    ("Rok", draw(2010, 2013), "calendar year"),
    ("ปี", draw(1960, 2023, 400), "calendar year"),
    ("mwaka", 1952 + 5 * draw(0, 11), "calendar year"),
    ("Baujahr", draw(1850, 2020), "calendar year"),
    ("cluster", draw(0, 3), "output of an earlier run"),
    *((word, draw(0, 9), None) for word in ("key", "code", "phone", "zip", "index", "row", "no")),
    ("id", draw(0, 3), None),
    ("code", draw(3, 40), None),
    ("lines of code", distinct(600, 90_000), None),
    ("sqft", draw(1900, 2050), None),
    ("sqft", draw(1900, 2050, 3000), None),
    ("column_2", draw(1900, 2050), None),
    ("salary", distinct(30_000, 99_999), None),
    ("population", distinct(1_000_000, 9_999_999), None),
    ("budget", draw(100, 999) * 10**6, None),
    ("paid", distinct(1, 5000), None),
    ("rent per year", draw(1000, 2200), None),
    ("rank", distinct(1, ROWS), None),
    ("cluster", draw(0, 9) / 7, None),
]


@pytest.mark.parametrize(("name", "cells", "why"), CASES, ids=[case[0] for case in CASES])
def test_a_table_and_its_parts_agree(tmp_path, monkeypatch, name, cells, why):
    monkeypatch.setattr(folders, "_PART_CELLS", 20)
    columns = pa.table({"x": np.sin(np.arange(len(cells))), name: cells})
    pq.write_table(columns, tmp_path / "0.parquet", row_group_size=len(cells) // 5)
    for parts in (tables.read(tmp_path), tables.Folder(str(tmp_path))):
        assert tables.learn(parts)[1].get(name) == why


@pytest.mark.parametrize(
    ("header", "left_out"),
    [
        (",x,y", {"column_1": "id"}),
        ("x,y", {"column_1": "id"}),
        ("x,,y", {}),
        ("column_1,column_2,column_3", {}),
    ],
)
def test_an_empty_first_name_marks_an_index(table, header, left_out):
    assert tables.prepare(table(f"{header}\n36,1.5,2\n5,2.5,7\n20,3,1\n")).left_out == left_out


def test_ignored_columns(table):
    read = table("x,Y,z\n1,5,2\n4,oops,7\n2,3,1\n")
    preparation, left_out = tables.learn(read, ignore=["y"])
    assert (preparation.columns, left_out) == (("x", "z"), {"Y": "ignored"})
    with pytest.raises(ValueError, match="no column 'w'"):
        tables.learn(read, ignore=["w"])


@pytest.mark.parametrize("columns", [None, ["colour"]])
def test_categories_get_advice_that_works(table, columns):
    with pytest.raises(ValueError, match=r"a column of 0 and 1.*--text") as caught:
        tables.prepare(table("colour,size\nred,big\nblue,small\nred,small\n"), columns)
    assert "--columns" not in str(caught.value)


def test_true_and_false_are_numbers_when_named(table):
    typed = table('{"x": 1, "ok": true}\n{"x": 5, "ok": false}\n{"x": 2}\n', "in.jsonl")
    for read in (typed, table("x,ok\n1,True\n5, FALSE\n2,\n")):
        np.testing.assert_array_equal(tables.strict_numbers(read, "ok"), [1, 0, np.nan])
        assert tables.prepare(read).left_out == {"ok": "not numeric"}
        assert tables.prepare(read, ["ok"], missing="skip").values.tolist() == [[1], [-1]]
    with pytest.raises(ValueError, match="'true'"):
        tables.strict_numbers(table("x\n2.5\ntrue\n7\n"), "x")
