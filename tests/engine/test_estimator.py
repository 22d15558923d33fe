"""The estimator as a scikit-learn citizen: inputs, errors and attributes."""

import pickle
import tracemalloc
from unittest.mock import Mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from naive import TEXTBOOK, blobs, neg_sq, same_partition, stored
from scipy import sparse
from sklearn import cluster
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

from affinitas import AffinityPropagation, affinity_propagation, estimator
from affinitas.metrics.coordinates import Euclidean
from affinitas.runtime import memory

X = np.round(blobs(120) * 10 + 40)
S = neg_sq(X)


@parametrize_with_checks([AffinityPropagation(preference=-30)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_has_all_that_scikit_learns_has():
    frame = pd.DataFrame(X, columns=["a", "b"])
    theirs, ours = (
        cluster.AffinityPropagation(damping=0.9).fit(frame),
        AffinityPropagation().fit(frame),
    )
    assert [name for name in vars(theirs) if not hasattr(ours, name)] == []
    np.testing.assert_array_equal(ours.affinity_matrix_, S)
    assert len(affinity_propagation(S, copy=False, verbose=False, return_n_iter=True)) == 3
    assert {len(column) for column in ours.history_.values()} == {ours.n_iter_}


def test_pipelines_and_grid_search():
    pipeline = make_pipeline(StandardScaler(), AffinityPropagation())
    grid = {"affinitypropagation__preference": [-0.01, -10]}
    search = GridSearchCV(pipeline, grid, scoring="adjusted_rand_score", cv=2)
    assert search.fit(X, np.arange(120) % 3).best_score_ == 1


@pytest.mark.parametrize("options", [{}, TEXTBOOK])
@pytest.mark.parametrize(
    "kind", ["u1", "i8", "f2", "f4", ">f8", "F", "csr", "coo", "frame", "list"]
)
def test_features_of_any_kind(kind, options):
    makers = {"F": np.asfortranarray, "csr": sparse.csr_matrix, "coo": sparse.coo_array}
    makers |= {"frame": pd.DataFrame, "list": np.ndarray.tolist}
    data = makers.get(kind, lambda X: X.astype(kind))(X)
    expected = AffinityPropagation(**options).fit(X)
    np.testing.assert_array_equal(
        AffinityPropagation(**options).fit_predict(data), expected.labels_
    )


@pytest.mark.parametrize("kind", ["i4", "u2", "f4", "F", "mapped", "sparse"])
def test_matrices_of_any_kind_are_left_untouched(kind, tmp_path):
    shifted = S - S.min() + 1
    np.save(tmp_path / "S.npy", shifted)
    makers = {"F": np.asfortranarray, "sparse": stored}
    makers["mapped"] = lambda _: np.load(tmp_path / "S.npy", mmap_mode="r")
    data = makers.get(kind, lambda S: S.astype(kind))(shifted)
    model = AffinityPropagation(affinity="precomputed", copy=False).fit(data)
    assert same_partition(model.labels_, np.arange(120) % 3)
    assert model.preference_ == np.median(shifted)
    np.testing.assert_array_equal(model.predict(data[:9]), model.labels_[:9])
    assert (data != shifted).sum() == 0


@pytest.mark.parametrize("kind", ["f8", "i2"])
def test_a_matrix_is_never_copied_whole(kind):
    matrix = neg_sq(blobs(4000, 200, spread=0.5) * 2).astype(kind)
    model = AffinityPropagation(affinity="precomputed", preference=-40, n_jobs=1).fit(matrix)
    tracemalloc.start()
    model.fit(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < matrix.size * 2


def test_only_asking_by_name_builds_the_affinity_matrix(monkeypatch):
    model = AffinityPropagation().fit(X)
    monkeypatch.setattr(Euclidean, "among", Mock(side_effect=Euclidean("euclidean").among))
    assert "AffinityPropagation" in repr(model)
    assert "AffinityPropagation" in model._repr_html_()
    assert not hasattr(clone(model), "labels_")
    copied = pickle.loads(pickle.dumps(model))
    assert not Euclidean.among.called
    np.testing.assert_allclose(copied.affinity_matrix_, neg_sq(X), atol=1e-9)
    assert Euclidean.among.call_count == 1
    np.testing.assert_array_equal(copied.predict(X), model.labels_)
    monkeypatch.setattr(estimator, "MATRIX_POINTS", 100)
    with pytest.raises(AttributeError, match="up to 100 points"):
        _ = model.fit(X).affinity_matrix_


def broken(array, index, value):
    array = np.array(array)
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (broken(X, (3, 1), np.nan), {}, "NaN"),
        (np.empty((0, 2)), {}, "0 sample"),
        (X * 1e200, {}, "Rescale"),
        (S[:, :5], {"affinity": "precomputed"}, "square"),
        (broken(S, (70, 90), np.nan), {"affinity": "precomputed"}, "row 70, column 90 is NaN"),
        (broken(S, (7, 9), np.inf), {"affinity": "precomputed", "preference": -9}, "infinity"),
        (sparse.csr_array(broken(S, (7, 9), np.nan)), {"affinity": "precomputed"}, "row 7"),
        (X, {"preference": [1, 2]}, "each of the 120"),
        (X, {"preference": np.nan}, "NaN"),
        (X, {"preference": -np.inf}, "no point may be"),
        (X, {"preference": "mean"}, "preference must be"),
        (X, {"preference": -1, "preference_quantile": 0.5}, "not both"),
        (X, {"damping": 1}, r"damping must be .*\[0.5, 1\)"),
        (X, {"max_iter": 0}, "max_iter must be"),
        (X, {"affinity": "euclid"}, "affinity must be"),
        (X, {"n_clusters": 121}, "more than the"),
        (X, {"affinity": "levenshtein"}, "list of strings"),
        (X * 3, {"affinity": "haversine"}, "latitude"),
        (X, {"affinity": lambda a, b: np.nan}, "NaN"),
    ],
)
def test_bad_input_names_its_cause(data, options, message):
    with pytest.raises(ValueError, match=message):
        AffinityPropagation(**options).fit(data)


def test_nan_is_found_where_no_search_looks():
    matrix = broken(neg_sq(blobs(1500)), (700, 1400), np.nan)
    model = AffinityPropagation(
        affinity="precomputed", method="approximate", polish=False, preference=-900
    )
    with pytest.raises(ValueError, match="row 700, column 1400"):
        model.fit(matrix)


def test_rows_that_would_exhaust_memory_stop_the_run(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 70e6)
    with pytest.raises(MemoryError, match="method='approximate'"):
        AffinityPropagation(preference=-1e6, **TEXTBOOK).fit(blobs(3000))


def test_verbose_shows_progress_on_standard_error(capsys):
    AffinityPropagation(verbose=True).fit(X)
    printed = capsys.readouterr()
    assert (printed.out, "Clustered" in printed.err) == ("", True)


def test_a_failed_fit_is_not_fitted():
    model = AffinityPropagation(n_clusters=99)
    with pytest.raises(ValueError, match="distinct"):
        model.fit(np.eye(5))
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


def test_the_padding_of_sparse_blocks_links_nothing():
    graph = sparse.csr_array(([-1.0, -1.0], ([0, 2], [2, 0])), shape=(4, 4))
    model = AffinityPropagation(affinity="precomputed", preference=-5)
    assert same_partition(model.fit_predict(graph.tobsr((2, 2))), [0, 1, 0, 2])


def test_too_many_sparse_columns_are_refused():
    with pytest.raises(ValueError, match="columns; got 8,589,934,592"):
        AffinityPropagation().fit(sparse.csr_array(([1.0], [2**32], [0, 1, 1]), shape=(2, 2**33)))


def test_an_accent_is_the_same_however_it_is_typed():
    model = AffinityPropagation(affinity="levenshtein", preference=-0.5)
    assert model.fit_predict(["caf\xe9", "cafe\u0301", "cafe"]).tolist() == [0, 0, 1]
    assert model.predict(["cafe\u0301"]).tolist() == [0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (["ab", "cd"], "affinity='levenshtein'.*cluster_texts"),
        (pd.DataFrame({"name": ["ab", "cd"]}), "affinity='levenshtein'"),
        (pd.DataFrame({"a": [1, 2], "kind": pd.Categorical(["x", "y"])}), "column 'kind'"),
        (pl.DataFrame({"a": [1, 2], "kind": ["x", "y"]}), "column 'kind'.*OneHotEncoder"),
        (pd.DataFrame({"a": [1, 2], "b": [3, None]}), "NaN, first at row 1, column 'b'.*Imputer"),
        (sparse.csr_array(broken(X, (5, 1), np.nan)), "row 5, column 1"),
        ("s3://bucket/points.csv", "Read the file first"),
    ],
)
def test_data_that_is_not_numbers_is_sent_the_right_way(data, message):
    with pytest.raises(ValueError, match=message):
        AffinityPropagation().fit(data)


@pytest.mark.parametrize(
    "wrap",
    [
        pl.Series,
        pa.array,
        lambda names: pl.DataFrame({"name": names}),
        lambda names: pd.DataFrame({"name": names}),
        lambda names: pa.table({"name": names}),
        lambda names: pa.chunked_array([names[:1], names[1:]]),
    ],
)
def test_names_in_any_column(wrap):
    model = AffinityPropagation(affinity="levenshtein", n_clusters=2)
    assert model.fit_predict(wrap(["anna", "ana", "robert", "robrt"])).tolist() == [0, 0, 1, 1]
    assert model.predict(wrap(["rbert", "anne"])).tolist() == [1, 0]


def test_weights_are_routed_as_to_kmeans():
    weight = np.arange(120) % 3 == 0
    with sklearn.config_context(enable_metadata_routing=True, enable_metadata_auto_requests=True):
        pipeline = make_pipeline(StandardScaler(), AffinityPropagation(n_clusters=2))
        exemplars = pipeline.fit(X, sample_weight=weight)[-1].cluster_centers_indices_
    assert weight[exemplars].all()


def test_transform_and_score_are_those_of_kmeans_at_the_same_centres():
    model, weight = AffinityPropagation(n_clusters=3).fit(X), np.arange(120.0)
    means = cluster.KMeans(3).fit(X)
    means.cluster_centers_ = model.cluster_centers_
    np.testing.assert_allclose(model.transform(X + 0.5), means.transform(X + 0.5))
    assert model.score(X, sample_weight=weight) == pytest.approx(
        means.score(X, sample_weight=weight)
    )
    search = GridSearchCV(AffinityPropagation(), {"n_clusters": [1, 3]}).fit(X)
    assert search.best_params_ == {"n_clusters": 3}
    frame = model.set_output(transform="pandas").transform(X)
    assert list(frame) == [f"affinitypropagation{j}" for j in range(3)]


@pytest.mark.parametrize("wrap", [np.array, sparse.csr_array])
def test_predict_follows_centres_that_the_user_sets(wrap):
    centres = [[0.0, 0.0], [70.0, 70.0]]
    expected = neg_sq(X, centres).argmax(axis=1)
    for model in (AffinityPropagation().fit(X), AffinityPropagation()):
        model.cluster_centers_ = wrap(centres)
        np.testing.assert_array_equal(model.predict(X), expected)
    model = AffinityPropagation(n_clusters=2).fit(X)
    model.cluster_centers_[:] = centres
    np.testing.assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("affinity", ["euclidean", "minimax"])
def test_a_fitted_model_ignores_later_changes_to_its_data_and_parameters(affinity):
    data = X.copy()
    model = AffinityPropagation(affinity=affinity, n_clusters=3).fit(data)
    data[:] = data[::-1] + 9
    np.testing.assert_array_equal(model.set_params(affinity="cosine").predict(X), model.labels_)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_a_function_of_two_points_is_never_taken_for_one_of_blocks(width):
    points = np.random.default_rng(0).normal(size=(30, width))
    model = AffinityPropagation(affinity=np.dot).fit(points)
    np.testing.assert_allclose(model.affinity_matrix_, points @ points.T)
