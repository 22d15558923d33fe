import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_blobs

from affinitas import AffinityPropagation
from affinitas.plot.fitted import Fitted
from affinitas.plot.layout import layout


def fit(X, **parameters):
    return Fitted(AffinityPropagation(**parameters).fit(X), X)


def purity(points, labels):
    """The share of points whose neighbour on the page is in their own cluster."""
    return np.mean(labels[KDTree(points).query(points, 2)[1][:, 1]] == labels)


def test_two_features_are_the_axes():
    X = pd.DataFrame(make_blobs(60, random_state=0)[0], columns=["age", "income"])
    placed = layout(fit(X, n_clusters=3))
    assert (placed.kind, placed.axes) == ("plane", ("age", "income"))
    np.testing.assert_array_equal(placed.points, X)


def test_a_cluster_on_the_date_line_stays_whole():
    X = np.array([[-17, 179], [-18, 178], [-16, -179], [51, 0], [50, 1], [52, -1], [40, -100]])
    placed = layout(fit(X, affinity="haversine", n_clusters=3))
    np.testing.assert_allclose(placed.points[:, 1], X[:, 0])
    np.testing.assert_allclose(placed.points[:, 0] % 360, X[:, 1] % 360)
    assert np.ptp(placed.points[:3, 0]) == 3
    assert np.ptp(placed.points[3:6, 0]) == 2


def test_components_are_used_only_where_they_keep_clusters_apart():
    few = fit(make_blobs(200, 6, random_state=0)[0], n_clusters=3)
    assert layout(few).kind == "pca"
    digits = fit(load_digits().data[:600], n_clusters=20)
    assert layout(digits).kind == "islands"
    assert purity(layout(digits).points, digits.labels) > 0.99
    assert purity(layout(digits, "pca").points, digits.labels) < 0.7


def test_islands_keep_similar_clusters_close_and_typical_members_central():
    X = make_blobs(3000, centers=300, cluster_std=0.1, random_state=0)[0]
    fitted = fit(X, n_clusters=300)
    placed = layout(fitted, "islands")
    centres = placed.points[fitted.exemplars]
    assert purity(placed.points, fitted.labels) > 0.97
    friend = KDTree(X[fitted.exemplars]).query(X[fitted.exemplars], 2)[1][:, 1]
    apart = cdist(centres, centres)
    assert np.median(apart[np.arange(300), friend]) < 0.15 * np.median(apart)
    members = np.flatnonzero(fitted.labels == np.argmax(fitted.sizes))
    reach = np.linalg.norm(placed.points[members] - centres[np.argmax(fitted.sizes)], axis=1)
    assert (np.diff(reach[np.argsort(-fitted.similarity[members])]) > 0).all()
    beside = KDTree(centres).query(centres, 2)[1][:, 1]
    assert (placed.colours != placed.colours[beside]).all()
    np.testing.assert_array_equal(placed.points, layout(fitted, "islands").points)


def test_thousands_of_islands_in_tight_groups_do_not_pile_up():
    centres = make_blobs(3000, 8, centers=6, cluster_std=0.1, random_state=0)[0]
    model = AffinityPropagation(n_clusters=2).fit(centres[:20])
    model.cluster_centers_indices_, model.labels_ = np.arange(3000) * 9, np.arange(3000).repeat(9)
    points = layout(Fitted(model, centres.repeat(9, axis=0)), "islands").points[::9]
    assert np.mean(KDTree(points).query(points, 2)[0][:, 1] < 5.4) < 0.02  # each has radius 3


def test_a_giant_island_does_not_swallow_small_ones():
    distinct = np.random.default_rng(0).normal(size=(60, 20))
    fitted = fit(distinct.repeat([3000] + [3] * 59, axis=0), n_clusters=60)
    points, giant = layout(fitted, "islands").points, np.argmax(fitted.sizes)
    reach = np.linalg.norm(points - points[fitted.exemplars[giant]], axis=1)
    assert reach[fitted.labels == giant].max() < reach[fitted.labels != giant].min()


def test_a_sample_keeps_every_exemplar_and_small_clusters():
    fitted = fit(make_blobs([3000, 5, 5], cluster_std=0.01, random_state=0)[0], n_clusters=3)
    rows, stands_for = fitted.sample(300)
    assert np.bincount(fitted.labels[rows], stands_for) == pytest.approx(fitted.sizes, rel=0.2)
    assert set(fitted.exemplars) <= set(rows)
    assert sorted(np.bincount(fitted.labels[rows])) == [5, 5, pytest.approx(300, rel=0.2)]


def test_components_need_dense_features():
    fitted = fit(
        sparse.random_array((30, 50), density=0.3, random_state=0, format="csr"), n_clusters=2
    )
    with pytest.raises(ValueError, match="needs dense data"):
        layout(fitted, "pca")
