import base64
import gzip
import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score

from affinitas import AffinityPropagation
from affinitas.report import facts, write_report, writing

X, TRUTH = make_blobs([50, 30, 20], random_state=1)


@pytest.fixture(scope="module")
def model():
    return AffinityPropagation(n_clusters=3, certify=True).fit(X)


@pytest.fixture
def content(model, tmp_path):
    def written(model=model, X=X, **options):
        write_report(tmp_path / "report.html", model, X, **options)
        packed = re.search('id="content".*?>(.*?)<', (tmp_path / "report.html").read_text("utf-8"))
        return json.loads(gzip.decompress(base64.b64decode(packed[1])))

    return written


def test_traits_are_weighted_means_in_the_users_units(model, content):
    height, weights = 100 * X[:, 0] + 5000, np.arange(100.0)
    features = {"flat": np.full(100, 0.1), "gaps": np.full(100, np.nan), "height": height}
    columns = pd.DataFrame({"kind": np.array(["a", "b", "c"])[TRUTH], "id": range(100)})
    clusters = content(features=features, sample_weight=weights, columns=columns)["clusters"]
    for label, cluster in enumerate(clusters):
        inside = model.labels_ == label
        (trait,), (value,) = cluster["numeric"], cluster["categorical"]
        assert trait["mean"] == pytest.approx(np.average(height[inside], weights=weights[inside]))
        assert trait["overall"] == pytest.approx(np.average(height, weights=weights))
        assert (value["value"], value["share"]) == (columns.kind[inside].iloc[0], 1)
        assert cluster["weight"] == weights[inside].sum()


def test_quality_and_settings(model, content):
    found = content(settings={"Scaling": "none"})
    assert found["silhouette"] == pytest.approx(silhouette_score(X, model.labels_), abs=1e-4)
    assert "Optimality gap" in dict(found["quality"])
    assert dict(found["settings"]).items() >= {"Scaling": "none", "n_clusters": "3"}.items()


def test_axes_are_in_the_users_units_if_the_map_is_of_their_features(content):
    found = content(features={"age": 3 * X[:, 0] + 50, "pay": 1000 * X[:, 1]})["map"]
    assert found["axes"] == ["age", "pay"]
    assert found["low"] == pytest.approx(X.min(axis=0) * [3, 1000] + [50, 0])
    assert content(features={"age": X[:, 1], "pay": X[:, 0]})["map"]["axes"] is None


def test_a_compressed_axis_has_ticks_in_the_users_units(content):
    pay = np.random.default_rng(0).lognormal(10, 3, 300)
    data = np.column_stack([(pay - pay.mean()) / pay.std(), np.arange(300) / 100])
    model = AffinityPropagation(n_clusters=5).fit(data)
    found = content(model, data, features={"pay": pay, "age": data[:, 1]})
    numbers = np.frombuffer(base64.b64decode(found["rows"]["number"])).astype(int)
    x = np.frombuffer(base64.b64decode(found["map"]["x"]), "<f4")
    across, up = found["map"]["ticks"]
    assert len(across) >= 4
    assert up is None
    for value, place in across:
        np.testing.assert_array_equal(x < place, pay[numbers - 1] < value)


def test_a_sample_speaks_for_all_rows(content, monkeypatch):
    monkeypatch.setattr(writing, "_ROWS", 600)
    monkeypatch.setattr(facts, "_SILHOUETTE_POINTS", 600)
    bulk = make_blobs(6000, centers=3, cluster_std=0.1, random_state=0)[0]
    data = np.vstack([bulk, 100 * np.arange(1, 201).reshape(100, 2)])
    model = AffinityPropagation(n_clusters=103).fit(data)
    kind = np.where(model.labels_ == model.labels_[0], "a", "b")
    found = content(model, data, columns={"kind": kind})
    assert found["silhouette"] == pytest.approx(silhouette_score(data, model.labels_), abs=0.02)
    (value,) = found["clusters"][model.labels_[0]]["categorical"]
    assert value["overall"] == pytest.approx(np.mean(kind == "a"), abs=0.04)
    numbers = np.frombuffer(base64.b64decode(found["rows"]["number"]))
    assert set(np.argsort(model.nearest_exemplar(data)[1])[:20] + 1) <= set(numbers)


def test_large_numbers_keep_their_digits(content):
    found = content(features={"amount": np.full(100, 123456789.0)})
    assert found["rows"]["columns"][0][1][0] == "123456789"


def test_what_is_left_out_is_said(model, content, monkeypatch):
    monkeypatch.setattr(writing, "_ROWS", 40)
    found = content(columns={f"c{j}": ["x"] * 100 for j in range(35)})
    numbers = np.frombuffer(base64.b64decode(found["rows"]["number"]))
    listed = np.array([cluster["listed"] for cluster in found["clusters"]])
    np.testing.assert_array_equal(
        numbers[listed.cumsum() - listed], model.cluster_centers_indices_ + 1
    )
    assert sorted(cluster["size"] for cluster in found["clusters"]) == [20, 30, 50]
    assert f"a sample of {len(numbers)} rows" in found["notes"][0]
    assert "30 of 35 columns" in found["notes"][1]


def test_the_file_is_reproducible_and_never_replaces_an_input(model, tmp_path):
    first, second = tmp_path / "a.html", tmp_path / "b.html"
    for path in (first, second):
        write_report(path, model, X)
    with pytest.raises(ValueError, match="would change the input"):
        write_report(first, model, X, title="Other", inputs=[first])
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"city": ["a"]}}, "Column 'city' must hold one value for each of the 100"),
        ({"features": {"age": ["old"] * 100}}, "Column 'age' must be numeric"),
        ({"row_numbers": [1, 2]}, "row_numbers must hold"),
        ({"terms": [["a"]]}, "terms must hold a list for each of 3 clusters"),
        ({"sample_weight": -np.ones(100)}, "negative"),
    ],
)
def test_mistakes_are_named_and_leave_no_file(content, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        content(**options)
    assert not list(tmp_path.iterdir())
