"""A table in parts is judged as a whole."""

import numpy as np
import pandas as pd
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
