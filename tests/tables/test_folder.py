"""A table in parts is judged as a whole."""

import datetime
import stat

import numpy as np
import pandas as pd
import polars as pl
import pytest

from affinitas import tables
from affinitas.tables import folder as folders
from affinitas.tables import statistics


def test_parts_give_the_columns_and_scaling_of_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_PART_CELLS", 7000)
    monkeypatch.setattr(statistics, "_AT_ONCE", 1000)
    rng, n = np.random.default_rng(0), np.arange(4000)
    columns = {
        "shard": n // 2000,
        "counter": n,
        "restarts": n % 1000,
        "order_no": rng.permutation(n) * 2,
        "part_no": n % 2000 * 5,
        "year": np.where(n < 2000, 2020, 20),
        "late": np.where(n < 2000, np.nan, np.sort(rng.exponential(size=4000))),
        "mixed": np.where(n < 3000, "word", "1.5"),
        "same": 1.5,
    }
    pd.DataFrame(columns).to_parquet(tmp_path, partition_cols=["shard"], row_group_size=1000)
    folder = tables.Folder(str(tmp_path))
    assert [(p.start, p.offset) for p in folder.parts][1:3] == [(1000, 1000), (0, 2000)]
    learned, left_out = tables.learn(folder, missing="impute")
    whole = tables.prepare(tables.read(tmp_path), missing="impute")
    assert left_out == whole.left_out
    assert learned.columns == whole.preparation.columns
    assert learned.columns == ("restarts", "part_no", "year", "late", "shard")
    np.testing.assert_allclose(learned.centre, whole.preparation.centre)
    np.testing.assert_allclose(learned.scale, whole.preparation.scale)
    np.testing.assert_allclose(learned.fill, whole.preparation.fill, rtol=0.005)


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [("1 kg", "2 lb", "different units"), ("1,5", "1.250", "--decimal")],
)
def test_files_must_spell_numbers_alike(tmp_path, first, second, words):
    for name, cell in (("a", first), ("b", second)):
        pd.DataFrame({"mass": [cell]}).to_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(ValueError, match=words):
        tables.Folder(str(tmp_path)).check_notation(["mass"])


def test_a_folder_filled_meanwhile_is_kept(tmp_path):
    (target := tmp_path / "out").mkdir()
    with pytest.raises(OSError, match="empty"), tables.atomic_write(target, folder=True):
        (target / "theirs").touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "theirs"]


def both_ways(path):
    """The folder's columns, which are the same whole and in parts."""
    whole = tables.read(path).cells
    parts = tables.Folder(str(path)).each(lambda part: part.cells.to_pylist())
    assert [row for part in parts for row in part] == whole.to_pylist()
    return whole.to_pydict()


@pytest.mark.parametrize("gap", [[], [None]])
@pytest.mark.parametrize(
    "keys", [[9, 10], ["007", "a/b c"], [False, True], [1.5, 2.0], [datetime.date(2024, 1, 2)]]
)
def test_a_folder_that_polars_partitioned(tmp_path, keys, gap):
    frame = pl.DataFrame({"key": keys + gap}).with_row_index("x")
    frame.write_parquet(tmp_path, partition_by="key")
    found = both_ways(tmp_path)
    assert sorted(zip(found["x"], found["key"], strict=True)) == list(enumerate(keys + gap))


def test_keys_that_are_only_in_folder_names(tmp_path):
    for place in ["store=007/day=9", "store=007/day=10", "store=12/day=__HIVE_DEFAULT_PARTITION__"]:
        (tmp_path / place).mkdir(parents=True)
        pd.DataFrame({"x": [1]}).to_parquet(tmp_path / place / "0.parquet")
    assert both_ways(tmp_path) == {
        "x": [1] * 3,
        "store": ["007", "007", "12"],
        "day": [9, 10, None],
    }


def test_files_are_counted_as_a_person_would(tmp_path):
    for number in range(12):
        pd.DataFrame({"x": [number]}).to_parquet(tmp_path / f"part.{number}.parquet")
    (tmp_path / ".part.0.parquet.crc").write_text("checksum")
    assert both_ways(tmp_path) == {"x": list(range(12))}
    (tmp_path / "part.12.parquet").write_text("half")
    with pytest.raises(ValueError, match=r"part\.12\.parquet is damaged"):
        tables.read(tmp_path)


@pytest.mark.parametrize("private", [False, True])
def test_other_users_can_add_files_but_not_look_for_them(tmp_path, private):
    def mode(path):
        return stat.S_IMODE(path.stat().st_mode)

    (usual := tmp_path / "usual").mkdir(0o700 if private else 0o777)
    target, expected = usual if private else tmp_path / "new", mode(usual)
    with tables.atomic_write(target, folder=True) as scratch:
        assert (mode(scratch.parent), mode(scratch) & 0o333) == (0o711, 0o333)
        assert target.name not in scratch.name
    assert mode(target) == expected


def test_a_delta_lake_table_and_an_address_are_refused(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    for read in (tables.read, tables.Folder):
        with pytest.raises(ValueError, match="Delta Lake"):
            read(str(tmp_path))
        with pytest.raises(ValueError, match="only local files"):
            read("s3://bucket/events")
