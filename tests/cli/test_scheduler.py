"""The commands on a real cluster of worker processes, on loopback."""

import os
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from affinitas.cli.remote import connection
from affinitas.runtime import extras
from affinitas.saved import load_model

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def on():
    how = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **how) as cluster:
        yield f"--scheduler {cluster.scheduler_address}"


def save(frame):
    Path("in").mkdir(exist_ok=True)
    for number in range(4):
        frame[400 * number : 400 * number + 400].to_parquet(f"in/{number}.parquet", index=False)


@pytest.fixture
def frame(run):
    """`in`: four groups with a file each. `level` is constant within each file."""
    rng, group = np.random.default_rng(0), np.arange(1600) // 400
    x, y = (np.array([[0, 0], [9, 0], [0, 9], [9, 9]])[group] + rng.normal(size=(1600, 2))).T
    frame = pd.DataFrame({"n": range(1600), "x": x, "y": 1000 * y, "level": group, "same": 7})
    save(frame)
    return frame


def test_close_to_the_local_command_and_predict_agrees(run, frame, on):
    result = run(f"cluster in {on} -o out --save-model far")
    assert (result.status, result.out) == (0, ""), result.err
    for words in ("4 clusters in 1,600 rows", "x, y, level (standardised)", "n (id); same (const"):
        assert words in result.err
    run("cluster in -o local.parquet --save-model near")
    out, local = pd.read_parquet("out"), pd.read_parquet("local.parquet")
    assert out.dtypes.equals(local.dtypes)
    assert out[[*frame, "cluster"]].equals(local[[*frame, "cluster"]])
    assert out.similarity.sum() == pytest.approx(local.similarity.sum(), rel=0.02)
    assert out.n[out.is_exemplar].tolist() == sorted(set(out.exemplar_row - 1))
    far, near = (load_model(name).preparation for name in ("far", "near"))
    np.testing.assert_allclose(far.centre + far.scale, near.centre + near.scale)

    modes = {path.stat().st_mode for path in Path("out").iterdir()}
    assert modes == {Path("local.parquet").stat().st_mode}

    Path("again").mkdir()
    assert "1,600 rows in 4 of 4 clusters" in run(f"predict far in {on} -o again").err
    assert pd.read_parquet("again").equals(out.assign(is_exemplar=False))


def test_weights_candidates_and_a_file_with_no_complete_row(run, frame, on):
    frame = frame.assign(w=(frame.level < 3) * 2.0, site=(frame.n % 7 == 0) & (frame.level < 3))
    frame.loc[:409, "x"] = np.nan
    save(frame)
    line = f"cluster in {on} -k 2 --weight w --candidates site --columns x,y --affinity l2 -o"
    assert run(line, "out").refused("0.parquet", "missing from 'x' in rows 1, 2", "--impute")
    assert "skipped 410 rows" in run(line, "out", "--skip-missing", "--no-standardize").err
    out = pd.read_parquet("out")
    assert out.cluster.isna().tolist() == frame.x.isna().tolist()
    exemplars = out[out.is_exemplar.eq(True)]
    assert (exemplars.level.tolist(), exemplars.site.all()) == ([1, 2], True)
    served, theirs = out[410:], out.iloc[out.exemplar_row[410:].astype(int) - 1]
    distance = np.linalg.norm(served[["x", "y"]].values - theirs[["x", "y"]].values, axis=1)
    np.testing.assert_allclose(served.similarity, -distance, atol=1e-3)
    assert "filled in 410 missing values" in run(line, "filled", "--impute").err
    assert pd.read_parquet("filled").cluster.notna().all()


def test_a_failure_leaves_nothing_behind(run, frame, on):
    run("cluster in -k 2 -o local.csv --save-model model")
    frame.loc[1500, "x"] = np.inf
    save(frame)
    assert run(f"predict model in {on} -o out").refused("3.parquet: row 301", "finite")
    assert sorted(os.listdir()) == ["in", "local.csv", "model"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("in", "needs -o"),
        ("in -o out --certify", "--certify and --scheduler"),
        ("in -o out --report r.html", "--report and --scheduler"),
        ("in -o out --text x", "--text and --scheduler"),
        ("in -o out --affinity minimax", "--affinity minimax and --scheduler"),
        ("in -o out --no-header", "--no-header and --scheduler"),
        ("in -o in", "would change the input"),
        ("in -o in/out", "would change the input"),
        ("in -o full", "exists already"),
        ("in -o empty --save-model empty/model", "rows alone"),
        ("full/kept.csv -o out", "not a folder of Parquet files"),
        ("empty -o out", "no rows"),
        ("in -o out --columns z", "no column 'z'"),
    ],
)
def test_a_mistake_gets_one_line(run, frame, on, line, words):
    Path("full").mkdir()
    Path("empty").mkdir()
    Path("full/kept.csv").write_text("a\n1\n")
    assert run(f"cluster {line} {on}").refused(words)
    assert sorted(os.listdir()) == ["empty", "full", "in"]


def test_no_scheduler_and_no_dask(run, frame, monkeypatch):
    monkeypatch.setattr(connection, "TIMEOUT", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        line = f"cluster in -o out --scheduler 127.0.0.1:{ours.getsockname()[1]}"
        assert run(line).refused("no Dask scheduler answers")
        monkeypatch.setattr(extras, "find_spec", lambda _: None)
        assert run(line).refused("--scheduler needs distributed", ".[dask]")


def test_a_folder_is_clustered_by_its_embedding(run, frame, on):
    vectors = np.eye(16)[frame.n % 3] + np.random.default_rng(0).normal(0, 0.05, (1600, 16))
    save(frame.assign(vector=vectors.tolist()))
    assert "vector alone" in run(f"cluster in {on} -k 3 -o out --save-model m").err
    run(f"predict m in {on} -o again")
    for folder in ("out", "again"):
        assert pd.read_parquet(folder).groupby(frame.n % 3).cluster.unique().map(len).sum() == 3
