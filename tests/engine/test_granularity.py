"""Counts, coarsening, the preference path and the hierarchy."""

import naive
import numpy as np
import pytest
from naive import blobs, neg_sq, same_partition
from scipy.cluster import hierarchy
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import silhouette_score

from affinitas import AffinityPropagation, exemplar_hierarchy, preference_path, preference_range


def count(X, **options):
    return len(AffinityPropagation(**options).fit(X).cluster_centers_indices_)


@pytest.mark.parametrize("k", [1, 2, 17, 300, 500])
@pytest.mark.parametrize("options", [{}, {"polish": False}, {"method": "exact"}], ids=str)
def test_exactly_k_among_the_candidates(k, options):
    rng = np.random.default_rng(k)
    X, allowed = rng.normal(size=(2000, 2)), np.arange(2000) % 4 == 0
    model = AffinityPropagation(n_clusters=k, **options)
    model.fit(X, sample_weight=rng.pareto(2, 2000), candidates=allowed)
    assert len(model.cluster_centers_indices_) == k
    assert allowed[model.cluster_centers_indices_].all()
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_the_reported_preference_gives_about_k():
    X = np.random.default_rng(0).random((1500, 2))
    assert 27 <= count(X, preference=AffinityPropagation(n_clusters=30).fit(X).preference_) <= 33


@pytest.mark.parametrize("affinity", ["euclidean", "l2", "cosine", "precomputed"])
@pytest.mark.parametrize("options", [{"n_clusters": 7}, {"preference": "min"}], ids=str)
def test_coarsening_is_close_to_exact(affinity, options):
    X = np.vstack([blobs(2500, 5, 9, spread=2), np.full((2, 9), 30)])
    X = neg_sq(X) if affinity == "precomputed" else X
    exact, coarse = (
        AffinityPropagation(affinity=affinity, method=method, certify=True, **options).fit(X)
        for method in ("exact", "approximate")
    )
    assert (exact.method_, coarse.method_) == (
        "exact",
        "approximate" if len(coarse.cluster_centers_indices_) < 60 else coarse.method_,
    )
    cost = 2502 * (affinity == "cosine") - exact.net_similarity_
    assert coarse.net_similarity_ >= exact.net_similarity_ - 0.01 * cost
    assert coarse.upper_bound_ >= exact.net_similarity_ - 1e-9 * cost


@pytest.mark.parametrize(("k", "d"), [(2, 2), (7, 3), (25, 2), (12, 25)])
def test_auto_finds_the_number_of_blobs(k, d):
    model = AffinityPropagation(preference="auto").fit(blobs(60 * k, k, d, spread=0.6))
    assert same_partition(model.labels_, np.arange(60 * k) % k)
    assert (model.shortlist_[0], model.stands_out_) == (k, True)


def test_auto_on_the_tutorial_examples():
    three = make_blobs(150, centers=[[1, 1], [-1, -1], [1, -1]], cluster_std=0.5, random_state=0)
    four = make_blobs(300, centers=4, cluster_std=0.8, random_state=42)
    assert [count(X, preference="auto") for X, _ in (three, four)] == [3, 4]


@pytest.mark.parametrize("d", [2, 20])
def test_nothing_stands_out_in_noise(d):
    path = preference_path(np.random.default_rng(0).normal(size=(1500, d)))
    assert not path.stands_out
    assert 5 < path.shortlist[0] < 60
    assert "No granularity stands out" in repr(path)


def test_auto_groups_spellings():
    rng = np.random.default_rng(0)
    stems = rng.choice(list("abcdefghijklmnop"), (80, 10))[np.arange(400) % 80]
    stems[np.arange(400), rng.integers(10, size=400)] = "z"
    model = AffinityPropagation(affinity="levenshtein", preference="auto")
    assert same_partition(model.fit_predict(["".join(word) for word in stems]), np.arange(400) % 80)


def test_minimax_follows_shapes():
    moons = make_moons(400, noise=0.05, random_state=0)
    for X, y in (moons, make_circles(400, noise=0.03, factor=0.5, random_state=0)):
        labels = AffinityPropagation(affinity="minimax", preference="auto").fit_predict(X)
        assert same_partition(labels, y)


def test_every_row_of_the_path_describes_its_clustering():
    X = blobs(500, 6, spread=1)
    path, S = preference_path(X), neg_sq(X)
    assert (np.diff(path.n_clusters) > 0).all()
    assert (np.diff(path.preference) > 0).all()
    assert path.n_clusters[0] == 1
    for preference, k, net, silhouette, _ in list(zip(*path.table.values(), strict=True))[1::4]:
        exemplars, labels = path.clustering(k)
        assert net == pytest.approx(naive.net_similarity(S, preference, exemplars))
        assert silhouette == pytest.approx(silhouette_score(X, labels), abs=1e-3)
        fitted = AffinityPropagation(preference=preference).fit(X)
        assert net == pytest.approx(fitted.net_similarity_, rel=0.03)


@pytest.mark.parametrize("kind", naive.KINDS)
@pytest.mark.parametrize("n", [1, 2, 3, 12, 150])
def test_the_path_copes_with_any_matrix(kind, n):
    S = naive.random_matrix(kind, n, np.random.default_rng(n))
    path = preference_path(S, affinity="precomputed")
    assert np.isfinite(path.net_similarity).all()
    assert path.shortlist[0] in path.n_clusters


@pytest.mark.parametrize("X", [blobs(80), blobs(60, 4, 10, 2), np.repeat(blobs(20), 2, axis=0)])
def test_the_range_brackets_all_counts(X):
    low, high = preference_range(X)
    assert count(X, preference=low * 1.001) == 1 < count(X, preference=low * 0.999)
    assert count(X, preference=high - 1e-9) < len(X) == count(X, preference=high + 1e-9)


def test_with_single_points_the_hierarchy_is_wards():
    X = blobs(40, spread=2)
    tree = exemplar_hierarchy(AffinityPropagation(preference=1).fit(X), X)
    np.testing.assert_allclose(tree.linkage, hierarchy.linkage(X, "ward"), rtol=1e-3)


@pytest.mark.parametrize("affinity", ["euclidean", "manhattan", "precomputed"])
def test_cutting_the_hierarchy(affinity):
    X = blobs(400, 4)
    data = neg_sq(X) if affinity == "precomputed" else X
    model = AffinityPropagation(affinity=affinity, n_clusters=30).fit(data)
    tree = exemplar_hierarchy(model, data)
    assert hierarchy.is_valid_linkage(tree.linkage)
    assert hierarchy.is_monotonic(tree.linkage)
    exemplars, labels = tree.cut(4)
    assert same_partition(labels, np.arange(400) % 4)
    assert same_partition(labels, hierarchy.fcluster(tree.linkage, 4, "maxclust")[model.labels_])
    best = AffinityPropagation(affinity=affinity, n_clusters=4).fit(data).cluster_centers_indices_
    assert neg_sq(X[exemplars], X[best]).max(axis=1).min() > -0.1
    np.testing.assert_array_equal(labels[exemplars], np.arange(4))
    np.testing.assert_array_equal(tree.cut(height=0)[0], model.cluster_centers_indices_)
