"""Distances in every form that users have, and telling them from similarities."""

import numpy as np
import pytest
from naive import TEXTBOOK, blobs, same_partition, stored
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

import affinitas
from affinitas import AffinityPropagation

X, TRUTH = blobs(90), np.arange(90) % 3
D = cdist(X, X)


def zeroed(S):
    return S * (1 - np.eye(len(S)))


def families(n, rng):
    """Matrices of distances, among points with and without groups."""
    group = np.arange(n) % (n // 3)
    clouds = {
        "blobs": blobs(n, seed=rng),
        "uniform": rng.random((n, 2)),
        "noise": rng.normal(size=(n, 20)),
        "heavy tails": rng.standard_cauchy((n, 3)),
        "many groups": rng.normal(size=(n, 50)) + rng.normal(0, 4, (n, 50))[group],
    }
    matrices = {name: cdist(cloud, cloud) for name, cloud in clouds.items()}
    return matrices | {
        "squared": matrices["blobs"] ** 2,
        "one-way": matrices["blobs"] * rng.uniform(0.8, 1.2, (n, n)),
        "cosine": cdist(clouds["noise"], clouds["noise"], "cosine"),
        "blocks": 1.0 * (group[:, None] != group),
    }


def is_refused(matrix, **options):
    try:
        AffinityPropagation(
            affinity="precomputed", n_clusters=len(matrix.diagonal()), **options
        ).fit(matrix)
    except ValueError as error:
        return "distances=True" in str(error)
    return False


@pytest.mark.parametrize("n", [30, 120, 600])
def test_distances_are_refused_and_their_similarities_are_not(n):
    for name, matrix in families(n, np.random.default_rng(n)).items():
        assert is_refused(matrix), name
        assert is_refused(matrix + 3e-16 * np.eye(n)), name
        assert not is_refused(matrix, distances=False), name
        for similar in (1 - matrix / matrix.max(), np.exp(-matrix / np.median(matrix)), -matrix):
            assert not is_refused(similar), name
            assert not is_refused(zeroed(similar)), name


def test_counts_and_products_of_any_size_are_similarities():
    rng = np.random.default_rng(0)
    for rows in (
        1.0 * (rng.random((200, 300)) < rng.random((200, 1)) / 3),
        rng.lognormal(size=(200, 1)) * rng.random((200, 10)),
    ):
        assert not is_refused(rows @ rows.T)
        assert not is_refused(zeroed(rows @ rows.T))
    assert not is_refused(zeroed(rng.random((200, 200))))


def test_a_large_diagonal_does_not_hide_distances():
    assert is_refused(D + 1e3 * np.eye(90))


@pytest.mark.parametrize("d", [2, 100])
@pytest.mark.parametrize("kind", ["3", "15", "symmetric", "radius"])
def test_graphs_of_distances_are_refused(kind, d):
    points = np.random.default_rng(0).normal(size=(400, d))
    if kind == "radius":
        graph = radius_neighbors_graph(points, np.quantile(pdist(points), 0.06), mode="distance")
    else:
        graph = kneighbors_graph(points, int(kind) if kind.isdigit() else 10, mode="distance")
    graph = graph.maximum(graph.T) if kind == "symmetric" else graph
    assert is_refused(graph)
    graph.data = 1 / (1 + graph.data)
    assert not is_refused(graph)


def test_a_function_that_gives_distances():
    for function in (cdist, lambda a, b: np.linalg.norm(a - b)):
        with pytest.raises(ValueError, match="function seems to hold distances"):
            AffinityPropagation(affinity=function).fit(X)
        model = AffinityPropagation(affinity=function, distances=True, n_clusters=3).fit(X)
        assert same_partition(model.predict(X), TRUTH)


FORMS = {
    "square": D,
    "condensed": pdist(X),
    "float32": D.astype("f4"),
    "lower": np.tril(D),
    "upper with gaps": np.where(np.tri(90, k=-1), np.nan, D),
    "sparse": stored(D),
    "sparse triangle": sparse.triu(stored(D)),
    "forbidden": np.where(D > 7, np.inf, D),
}


@pytest.mark.parametrize("form", FORMS)
def test_distances_in_any_form_give_the_result_of_their_negatives(form):
    model = AffinityPropagation(affinity="precomputed", distances=True, preference=-20)
    expected = AffinityPropagation(affinity="precomputed", preference=-20).fit(-D)
    np.testing.assert_array_equal(model.fit(FORMS[form]).labels_, expected.labels_)
    assert model.net_similarity_ == pytest.approx(expected.net_similarity_)
    np.testing.assert_array_equal(model.predict(D[:7]), expected.labels_[:7])
    np.testing.assert_allclose(model.transform(D[:7]), D[:7, model.cluster_centers_indices_])


@pytest.mark.parametrize("size", [90, 1500])
def test_unsigned_distances_are_negated_without_wrapping(size):
    whole = np.rint(10 * cdist(blobs(size), blobs(size))).astype(np.uint8)
    found = affinitas.affinity_propagation(whole, distances=True)
    np.testing.assert_array_equal(found[1], affinitas.affinity_propagation(-1.0 * whole)[1])


def test_every_way_to_a_fit_takes_distances():
    options = {"affinity": "precomputed", "distances": True}
    assert affinitas.preference_path(pdist(X), **options).shortlist[0] == 3
    assert affinitas.preference_range(D, **options) == affinitas.preference_range(
        -D, affinity="precomputed"
    )
    model = AffinityPropagation(n_clusters=9, **options).fit(pdist(X))
    assert same_partition(affinitas.exemplar_hierarchy(model, pdist(X)).cut(3)[1], TRUTH)
    np.testing.assert_allclose(model.affinity_matrix_, -D)
    np.testing.assert_array_equal(
        affinitas.message_matrices(D, distances=True, n_iter=5),
        affinitas.message_matrices(-D, n_iter=5),
    )


def test_textbook_mode_only_warns():
    with pytest.warns(UserWarning, match="distances=True"):
        model = AffinityPropagation(affinity="precomputed", preference=100, **TEXTBOOK).fit(D)
    assert len(model.cluster_centers_indices_) == 90


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (pdist(X), {"affinity": "precomputed"}, "condensed distances of 90 points.*distances=True"),
        (pdist(X), {}, "affinity='precomputed' and distances=True"),
        (np.ones(7), {"affinity": "precomputed", "distances": True}, "neither a square"),
        (-D, {"affinity": "precomputed", "distances": True}, "negative numbers"),
        (D, {"distances": True}, "pass affinity='precomputed'"),
        (D, {"distances": "yes"}, "distances must be"),
    ],
)
def test_mistakes_name_the_way_out(data, options, message):
    with pytest.raises(ValueError, match=message):
        AffinityPropagation(**options).fit(data)


def test_a_single_best_count_gets_a_plain_preference():
    model = AffinityPropagation(affinity="precomputed", distances=False, preference="auto")
    assert abs(model.fit(np.ones((6, 6))).preference_) < 10


def test_distances_from_clients_to_sites_are_not_mirrored():
    one_way = sparse.coo_array(([1.0, 2, 3], ([0, 1, 1], [2, 2, 3])), shape=(4, 4))
    model = AffinityPropagation(affinity="precomputed", distances=True, preference=-100)
    assert model.fit(one_way).cluster_centers_indices_.tolist() == [2, 3]


@pytest.mark.parametrize("form", [np.tril, np.triu, squareform])
def test_a_triangle_means_the_same_after_the_fit(form):
    square = squareform(pdist(blobs(30)))
    model = AffinityPropagation(affinity="precomputed", distances=True, n_clusters=3)
    apart = model.fit_transform(form(square))
    np.testing.assert_allclose(apart, square[:, model.cluster_centers_indices_])
    np.testing.assert_array_equal(model.predict(form(square)), model.labels_)


def test_as_many_new_points_as_old_ones_are_no_triangle():
    model = AffinityPropagation(affinity="precomputed", distances=True, n_clusters=2).fit([4.0])
    assert model.predict([[4, 0], [9, 5]]).tolist() == [1, 1]
