import json

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from affinitas import tables

VECTORS = np.arange(64).reshape(4, 16)


def table_of(**columns):
    return tables.Table(pa.table(columns), "in")


@pytest.mark.parametrize("listing", [pa.list_, pa.large_list, lambda kind: pa.list_(kind, 16)])
@pytest.mark.parametrize(
    ("stored", "read"), [("i1", "f4"), ("u8", "f8"), ("f2", "f4"), ("f4", "f4"), ("f8", "f8")]
)
def test_lists_of_any_kind_with_a_gap(listing, stored, read):
    a, b, c, d = VECTORS.astype(stored)
    kind = listing(pa.from_numpy_dtype(a.dtype))
    table = table_of(v=pa.chunked_array([pa.array([d, a, None], kind)[1:], pa.array([b, c], kind)]))
    assert tables.find_embeddings(table) == ["v"]
    values, rows = tables.read_embedding(table, "V", "skip")
    assert_array_equal(values, VECTORS[:3].astype(read), strict=True)
    assert values.flags.c_contiguous
    assert rows.tolist() == [0, 2, 3]
    assert table.text("v")[0].as_py().endswith(", …]")


def test_what_is_no_embedding():
    table = table_of(
        short=list(VECTORS[:, :15]),
        ragged=[*VECTORS[:3], np.arange(17)],
        words=[["a"] * 16] * 4,
        flags=[[True] * 16] * 4,
        number=range(4),
        tensor=pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS),
    )
    assert tables.find_embeddings(table) == ["tensor"]
    assert_array_equal(tables.read_embedding(table, "short", "error")[0], VECTORS[:, :15])
    with pytest.raises(ValueError, match="17 numbers in row 4 and 16 in others"):
        tables.read_embedding(table, "ragged", "skip")
    with pytest.raises(ValueError, match="'words' does not hold a list of numbers"):
        tables.read_embedding(table, "words", "error")


def test_the_numbers_are_not_copied():
    flat = VECTORS.astype("f4").ravel()
    table = table_of(v=pa.FixedSizeListArray.from_arrays(flat, 16))
    assert np.shares_memory(tables.read_embedding(table, "v", "error")[0], flat)


@pytest.mark.parametrize("gap", [None, [], [np.nan] * 16, [1] * 15 + [None]])
def test_a_gap_in_json_is_named_or_skipped(table, gap):
    lists = [[1] * 16, gap, [0, 0.5] * 8]
    read = table("\n".join(json.dumps({"v": v}) for v in lists), "in.jsonl")
    assert tables.find_embeddings(read) == ["v"]
    for missing in ("error", "impute"):
        with pytest.raises(ValueError, match=r"in row 2, .* --skip-missing"):
            tables.read_embedding(read, "v", missing)
    values, rows = tables.read_embedding(read, "v", "skip")
    assert (values.tolist(), rows.tolist()) == (lists[::2], [0, 2])


def test_infinity_is_never_skipped():
    with pytest.raises(ValueError, match=r"row 3 .* finite"):
        tables.read_embedding(table_of(v=[None, [1.0], [np.inf]]), "v", "skip")


def test_an_embedding_is_shown_in_brief_and_written_whole(tmp_path):
    table = table_of(x=[1.5, 2, 7, 3], v=list(VECTORS))
    assert table.text("v")[0].as_py() == "[0, 1, 2, …]"
    assert tables.prepare(table).left_out.keys() == {"v"}
    for name in ("out.csv", "out.jsonl", "out.xlsx"):
        tables.write_table(table, tmp_path / name)
        cell = tables.read(tmp_path / name).cells["v"][3].as_py()
        assert json.loads(str(cell)) == VECTORS[3].tolist()
