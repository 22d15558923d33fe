"""What Parquet, JSON and workbooks hold comes out as it went in."""

import csv
import datetime
import io
import json
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from affinitas import tables

END_OF_TIME = datetime.datetime(9999, 12, 31, 23, 59, 59, 999_999)
LAST_TICK = "294247-01-10 04:00:54.775807"
MONEY = pa.decimal128(38, 18)
SPELLINGS = {
    "sentinel": (pa.array([END_OF_TIME]), "9999-12-31 23:59:59.999999"),
    "far": (pa.array([2**63 - 1], pa.timestamp("us")), LAST_TICK),
    "far zoned": (pa.array([2**63 - 1], pa.timestamp("us", "Asia/Tokyo")), f"{LAST_TICK}Z"),
    "five digits": (pa.array([3_000_000], pa.date32()), "10183-09-21"),
    "far day": (pa.array([2**31 - 1], pa.date32()), "5881580-07-11"),
    "before 1": (pa.array([-800_000], pa.date32()), "-0221-09-04"),
    "nanoseconds": (pa.array([1], pa.timestamp("ns")), "1970-01-01 00:00:00.000000001"),
    "long span": (pa.array([3600 * 10**12], pa.duration("s")), "1000000000000:00:00"),
    "short span": (pa.array([-1500], pa.duration("ms")), "-0:00:01.500000"),
    "tiny": (pa.array([Decimal("-1e-10")], pa.decimal128(12, 10)), "-0.0000000001"),
    "uuid": (pa.array([b"a" * 16], pa.uuid()), str(uuid.UUID(bytes=b"a" * 16))),
    "bytes": (pa.array([b"\xff\x00"]), "ff00"),
    "text as bytes": (pa.array(["é".encode()]), "é"),
    "view": (pa.array(['a "b"\n'], pa.string_view()), 'a "b"\n'),
    "category": (pa.array(["a"]).dictionary_encode(), "a"),
}


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def through_parquet(folder, columns, **how):
    pq.write_table(pa.table(columns), folder / "in.parquet", **how)
    return tables.read(folder / "in.parquet")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
@pytest.mark.parametrize(("value", "spelled"), SPELLINGS.values(), ids=SPELLINGS)
def test_values_survive_alone_and_nested(tmp_path, suffix, value, spelled):
    cells = pa.concat_arrays([value, pa.nulls(1, value.type)])
    inside = pa.StructArray.from_arrays([pa.ListArray.from_arrays([0, 2, 2], cells)], ["v"])
    table = through_parquet(tmp_path, {"x": [1.5, 4], "alone": cells, "inside": inside})
    assert tables.prepare(table, ["x"]).values.tolist() == [[-1], [1]]
    tables.write_table(table, out := tmp_path / f"out.{suffix}")
    back = tables.read(out)
    if suffix == "jsonl":
        spelled = spelled.replace("Z", "+00:00")
    if suffix == "xlsx" and pa.types.is_decimal(value.type):
        assert back.cells["alone"][0].as_py() == float(spelled)
    else:
        assert back.text("alone").to_pylist() == [spelled, ""]
    nested = list(map(json.loads, back.text("inside").to_pylist()))
    assert nested == [{"v": [spelled.replace("Z", "+00:00"), None]}, {"v": []}]


@pytest.mark.parametrize("in_folder", [False, True])
def test_int96_keeps_far_dates_and_nanoseconds(tmp_path, in_folder):
    far = [END_OF_TIME, datetime.datetime(1, 1, 1)]
    fine = pa.array([-1, 1_234_567_891], pa.timestamp("ns"))
    columns = {"far": far, "listed": [far, []], "fine": fine, "held": [{"t": t} for t in fine]}
    table = through_parquet(tmp_path, columns, use_deprecated_int96_timestamps=True)
    if in_folder:
        table = tables.read(tmp_path)
        assert tables.Folder(str(tmp_path)).parts[0].read().cells["far"].to_pylist() == far
    assert table.cells == pa.table(columns).cast(table.cells.schema)
    assert table.cells["fine"].chunk(0) == fine
    assert table.cells["far"].to_pylist() == far


def test_padded_decimals_are_written_in_full_and_stay_numbers(tmp_path, capsys):
    table = through_parquet(tmp_path, {"d": pa.array([Decimal(0), Decimal("1.5")], MONEY)})
    tables.write_table(table)
    assert capsys.readouterr().out == "d\n0.000000000000000000\n1.500000000000000000\n"
    tables.write_table(table, tmp_path / "out.xlsx")
    assert tables.read(tmp_path / "out.xlsx").cells["d"].to_pylist() == [0, 1.5]


def test_nested_values_are_strict_json(tmp_path, capsys):
    pairs = pa.map_(pa.int8(), pa.float64())
    columns = {
        "list": pa.array([[1.1, np.nan, 2, -np.inf], None], pa.list_(pa.float32())),
        "object": [{"a": np.inf, 'b"': [True]}, None],
        "map": pa.array([[(1, np.nan), (2, 1e300)], []], pairs),
        "plain": [np.nan, -np.inf],
    }
    expected = [[1.1, None, 2.0, None], {"a": None, 'b"': [True]}, [[1, None], [2, 1e300]]]
    tables.write_table(table := through_parquet(tmp_path, columns), tmp_path / "out.jsonl")
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    rows = [list(json.loads(line, parse_constant=refuse).values()) for line in lines]
    assert repr(rows) == repr([[*expected, None], [None, None, [], "-inf"]])
    tables.write_table(table)
    _, first, second = csv.reader(io.StringIO(capsys.readouterr().out))
    assert [json.loads(cell, parse_constant=refuse) for cell in first[:3]] == expected
    assert second[:3] == ["", "", "[]"]


def test_a_mixed_json_list_has_no_nan(table):
    assert table('{"v": [NaN, "a"]}', "in.jsonl").text("v").to_pylist() == ['[null, "a"]']


def test_objects_keyed_by_data_stay_their_own_size(table):
    lines = (json.dumps({"counts": {f"word{n}": 1}}) for n in range(1100))
    assert table("\n".join(lines), "in.jsonl").text("counts")[7].as_py() == '{"word7": 1}'


def test_rows_are_written_in_order_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("affinitas.tables.table._BATCH_BYTES", 64)
    pairs = pa.array([[(str(n), n)] * (n % 3) for n in range(99)], pa.map_(pa.string(), pa.int8()))
    table = through_parquet(tmp_path, {"n": range(99), "pairs": pairs}, row_group_size=40)
    tables.write_table(table, tmp_path / "out.jsonl")
    rows = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert rows == [{"n": n, "pairs": [[str(n), n]] * (n % 3)} for n in range(99)]


@pytest.mark.parametrize("name", ["in.parquet", "in.xlsx"])
def test_standard_input(tmp_path, monkeypatch, name):
    cells = pa.table({"t": ["a", "b"], "x": [1.5, 2]})
    tables.write_table(tables.Table(cells, "made"), tmp_path / name)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO((tmp_path / name).read_bytes())))
    assert tables.read("-").cells == cells


def test_half_an_emoji_does_not_cost_the_file(table):
    assert table('{"t": "cut \\ud83d"}', "in.jsonl").text("t").to_pylist() == ["cut \ufffd"]


def test_deep_nesting_stays_as_written(table):
    deep = "[" * 600 + "]" * 600
    assert table(f'{{"v": {deep}}}', "in.jsonl").text("v").to_pylist() == [deep]


def test_a_damaged_page_names_its_file(tmp_path):
    through_parquet(tmp_path, {"x": [1.5]})
    with (tmp_path / "in.parquet").open("r+b") as file:
        file.write(b"PAR1" + b"\xff" * 20)
    with pytest.raises(ValueError, match=r"in\.parquet is damaged"):
        tables.read(tmp_path / "in.parquet")
