import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
)

from affinitas import AffinityPropagation
from affinitas.saved import load_model, save_model
from affinitas.tables import Preparation
from affinitas.text import TextEncoder, cluster_texts

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-60, 60, (2, 80, 3))
WIDE = sparse.random_array((60, 50), density=0.3, format="csr", random_state=0)
WORDS = ["receive", "recive", "receeve", "zoë", "zoo\0", "separate", "seperate"]
SIMILARITIES = -RNG.random((50, 30))
CASES = [
    *[
        (name, X, NEW)
        for name in ("euclidean", "l2", "manhattan", "cosine", "correlation", "minimax")
    ],
    *[(name, WIDE[:40], WIDE[40:]) for name in ("euclidean", "cosine")],
    ("minimax", sparse.csr_array(X), NEW),
    *[(name, WORDS, ["zo", "seprate", "recieve"]) for name in ("levenshtein", "jaro_winkler")],
    ("euclidean", np.abs(X).astype(np.uint8), NEW),
    ("haversine", X[:, :2], NEW[:, :2]),
    ("precomputed", SIMILARITIES[:30], SIMILARITIES[30:]),
]


@pytest.fixture
def path(tmp_path):
    save_model(tmp_path / "model", AffinityPropagation(n_clusters=3).fit(X))
    return tmp_path / "model"


def rewrite(path, header=(), **arrays):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["model.json"] = json.dumps(json.loads(members["model.json"]) | dict(header))
    for name, array in arrays.items():
        np.save(content := io.BytesIO(), array)
        members[f"{name}.npy"] = content.getvalue()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(("affinity", "train", "new"), CASES, ids=[case[0] for case in CASES])
def test_a_loaded_model_predicts_as_the_estimator(path, affinity, train, new):
    estimator = AffinityPropagation(affinity=affinity, n_clusters=3).fit(train)
    save_model(path, estimator, train if affinity == "minimax" else None)
    model = load_model(path)
    (labels, similarity), expected = model.nearest_exemplar(new), estimator.nearest_exemplar(new)
    assert list(labels) == list(expected[0])
    assert similarity == pytest.approx(expected[1])
    save_model(path.with_name("copy"), model)
    assert path.with_name("copy").read_bytes() == path.read_bytes()


def test_columns_are_found_by_name(path):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    estimator = AffinityPropagation(n_clusters=3).fit(frame)
    save_model(path, estimator)
    model = load_model(path)
    for same in (frame[["c", "a", "b"]].assign(note="x"), pd.DataFrame(X), X):
        assert list(model.predict(same)) == list(estimator.labels_)
    with pytest.raises(ValueError, match="no column 'c'"):
        model.predict(frame[["a", "b"]])
    with pytest.raises(ValueError, match="takes 3 numbers a row; got 2"):
        model.predict(X[:, :2])
    with pytest.raises(ValueError, match="no medians"):
        model.predict(frame.assign(a=np.nan), missing="impute")


def test_incomplete_rows_can_be_skipped_even_if_no_row_is_left(path):
    model, gaps = load_model(path), np.vstack([[1, np.nan, 3], X[0]])
    assert list(model.predict(gaps, missing="skip")) == [-1, *model.predict(X[:1])]
    assert list(model.predict(pd.DataFrame(gaps[:1]), missing="skip")) == [-1]


def test_a_model_with_medians_also_skips_the_only_row(path):
    preparation = Preparation(("a", "b", "c"), (0.0,) * 3, (1.0,) * 3, (0.0,) * 3)
    model = replace(load_model(path), preparation=preparation)
    assert list(model.predict([[1, np.nan, 3]], missing="skip")) == [-1]


def test_columns_of_true_and_false_are_numbers(path):
    frame = pd.get_dummies(pd.DataFrame({"size": X[:, 0] / 60, "kind": list("abcd") * 20}))
    estimator = AffinityPropagation(n_clusters=4).fit(frame)
    save_model(path, estimator)
    assert list(load_model(path).predict(frame)) == list(estimator.labels_)


@pytest.mark.parametrize("part", ["axes", "idf", "places", "targets"])
def test_an_encoder_that_does_not_fit_is_refused(path, part):
    found = cluster_texts(["red car", "blue car", "green apple"], n_clusters=2)
    save_model(path, found)
    rewrite(path, **{f"encoder/{part}": found.encoder.state()[part][1:]})
    with pytest.raises(ValueError, match="damaged"):
        load_model(path)


def test_texts(path):
    texts = [f"{topic} {end}" for topic in ("card declined", "忘记密码") for end in "abcd"]
    found = cluster_texts(texts, n_clusters=2)
    save_model(path, found)
    for same in (texts, pd.Series(texts), pd.DataFrame({"any": texts})):
        assert list(load_model(path).predict(same)) == list(found.labels)


def test_what_cannot_be_saved_leaves_the_file_alone(path):
    before = path.read_bytes()
    minimax = AffinityPropagation(affinity="minimax").fit(X)
    custom = AffinityPropagation(affinity=lambda a, b: -abs(a - b)).fit([1, 2, 9])
    for arguments, error, words in [
        ((minimax,), ValueError, "training points"),
        ((minimax, NEW), ValueError, "training points"),
        ((custom,), ValueError, "function"),
        ((AffinityPropagation(),), NotFittedError, "not fitted"),
        (({},), TypeError, "got dict"),
    ]:
        with pytest.raises(error, match=words):
            save_model(path, *arguments)
    assert path.read_bytes() == before


def test_a_newer_file_asks_for_an_upgrade(path):
    rewrite(path, {"version": 3, "affinity": "unheard of"})
    with pytest.raises(ValueError, match=r"format 3.*upgrade"):
        load_model(path)


@pytest.mark.parametrize(
    "change",
    [
        {"header": {"format": "other"}},
        {"header": {"affinity": "other"}},
        {"header": {"width": 4}},
        {"header": {"columns": ["a"]}},
        {"header": {"affinity": "minimax"}},
        {"points": np.full((3, 3), np.nan)},
        {"points": np.array([print], object)},
        {"exemplars": np.arange(2)},
    ],
)
def test_parts_that_do_not_fit_are_refused(path, change):
    rewrite(path, **change)
    with pytest.raises(ValueError, match="damaged"):
        load_model(path)


def test_damage_is_refused_or_harmless(path):
    sound, points = path.read_bytes(), load_model(path).points
    refused = 0
    for place in range(0, len(sound), 3):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 4]) + sound[place + 1 :])
        try:
            assert (load_model(path).points == points).all()
        except ValueError as error:
            refused += "damaged" in str(error)
    assert refused > len(sound) / 6
    for content in (b"", sound[:-30], b"x,y\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            load_model(path)


@pytest.mark.parametrize(
    ("name", "new", "labels", "similarity"),
    [
        ("table", pd.DataFrame({"b": [50, None], "a": [9, 1]}), [1, 0], [0, -0.7714]),
        ("sparse", 2 * np.eye(40)[[39, 0]], [1, 0], [1, 1]),
        ("minimax", [[-2], [7]], [0, 1], [-2.003, -3.004]),
        ("precomputed", [[0, -5, -1], [0, -2, -3]], [1, 0], [-1, -2]),
        ("spellings", ["zo", "recieve"], [1, 0], [-1, -2]),
        ("texts", ["forgot my password", "card declined"], [1, 0], [0.9997, 0.9997]),
    ],
)
def test_version_1_files_still_open(name, new, labels, similarity):
    """These files are never written again: every later release must read them as they are."""
    model = load_model(Path(__file__).parent / "fixtures" / "saved" / f"{name}.v1")
    found = model.nearest_exemplar(new, missing="impute")
    assert list(found[0]) == labels
    assert found[1] == pytest.approx(similarity, abs=1e-3)


def test_an_arrow_table_or_a_polars_frame_is_read_by_name(path):
    columns = dict(zip("abc", X.T, strict=True))
    for wrap in (pa.table, pl.DataFrame):
        estimator = AffinityPropagation(n_clusters=3).fit(wrap(columns))
        save_model(path, estimator)
        for read in (pa.table, pa.record_batch, pl.DataFrame):
            turned = read({name: columns[name] for name in "cab"})
            assert list(load_model(path).predict(turned)) == list(estimator.labels_)


def test_parameters_set_after_the_fit_are_not_saved(path):
    estimator = AffinityPropagation(n_clusters=5).fit(X)
    save_model(path, estimator.set_params(affinity="cosine"))
    assert list(load_model(path).predict(X)) == list(estimator.labels_)


def test_distances_are_saved_with_the_model(path):
    estimator = AffinityPropagation(affinity="precomputed", distances=True, n_clusters=3)
    save_model(path, estimator.fit(cdist(X, X)))
    expected = cdist(NEW, X[estimator.cluster_centers_indices_]).argmin(axis=1)
    assert list(load_model(path).predict(cdist(NEW, X))) == list(expected)


@pytest.mark.parametrize(
    "scalers",
    [
        [StandardScaler()],
        [StandardScaler(with_mean=False), "passthrough"],
        [RobustScaler(), MaxAbsScaler(clip=True)],
        [MinMaxScaler((-1, 3), clip=True)],
    ],
    ids=str,
)
def test_a_pipeline_is_saved_with_its_scalers(path, scalers):
    train, new = (
        pd.DataFrame(each * [1, 90, 0.01] + 7, columns=list("abc")) for each in (X, 2 * NEW)
    )
    pipeline = make_pipeline(*scalers, AffinityPropagation(n_clusters=6)).fit(train)
    save_model(path, pipeline)
    model = load_model(path)
    assert list(model.predict(new[list("cab")])) == list(pipeline.predict(new))
    np.testing.assert_allclose(model.transform(new.to_numpy()), pipeline.transform(new))
    assert model.score(new) == pytest.approx(pipeline.score(new))


def test_a_pipeline_keeps_sparse_rows_sparse(path):
    pipeline = make_pipeline(MaxAbsScaler(), AffinityPropagation(n_clusters=4)).fit(WIDE * 30)
    save_model(path, pipeline)
    assert list(load_model(path).predict(WIDE * 30)) == list(pipeline[-1].labels_)


def test_a_step_that_cannot_be_saved_is_named(path):
    with pytest.raises(ValueError, match="PCA cannot be saved"):
        save_model(path, make_pipeline(PCA(2), AffinityPropagation()).fit(X))


def test_a_loaded_model_is_a_step_that_fitting_leaves_alone(path):
    model = load_model(path)
    pipeline = clone(make_pipeline(FunctionTransformer(np.negative), model)).fit(NEW)
    assert list(pipeline.predict(-X)) == list(model.predict(X))
    frame = model.set_output(transform="pandas").transform(X)
    assert list(frame)[:2] == ["affinitypropagation0", "affinitypropagation1"]


def test_python_users_hear_of_python_options(path):
    gaps = pd.DataFrame([[1, np.nan, 3], [1, 2, 3]], columns=list("abc"))
    preparation = Preparation(("a", "b", "c"), (0.0,) * 3, (1.0,) * 3, (0.0,) * 3)
    for model in (load_model(path), replace(load_model(path), preparation=preparation)):
        with pytest.raises(ValueError, match="missing='skip'") as caught:
            model.predict(gaps)
        assert "--" not in str(caught.value)


def test_an_array_that_claims_more_than_it_holds_is_refused(path):
    with zipfile.ZipFile(path, "a") as archive, archive.open("huge.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(ValueError, match="damaged"):
        load_model(path)


def test_a_file_that_unpacks_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr("affinitas.saved.archive._UNPACKED", 10**6)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros.npy", bytes(2 * 10**6))
    with pytest.raises(ValueError, match="over the limit"):
        load_model(path)


def test_a_pipeline_is_saved_with_its_text_encoder(path):
    texts = [f"{topic} {end}" for topic in ("card declined", "reset password") for end in "abcd"]
    steps = TextEncoder(), AffinityPropagation(affinity="cosine", n_clusters=2)
    pipeline = make_pipeline(*steps).fit(pl.DataFrame({"text": texts}))
    save_model(path, pipeline)
    assert list(load_model(path).predict(pa.array(texts))) == [0] * 4 + [1] * 4
