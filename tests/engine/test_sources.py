"""Every source against its dense matrix."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive import neg_sq, stored
from rapidfuzz.distance import JaroWinkler, Levenshtein
from scipy import sparse
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import cdist, squareform
from sklearn.metrics.pairwise import haversine_distances
from sources import source_of

from affinitas import AffinityPropagation
from affinitas.search import quantile


def leaning(A, B):
    return -cdist(A, B) + A[:, :1] * B[:, 1] / 10


def example(name, n, rng):
    """An affinity, its data, and the matrix that it stands for."""
    name, _, shape = name.partition(" ")
    X = rng.normal(size=(n, {"": 3, "wide": 21, "long": 90, "sparse": 50}[shape]))
    if shape == "sparse":
        X[:, 1:] *= rng.random((n, 49)) < 0.15
    data = sparse.csr_array(X) if shape == "sparse" else X
    if name in ("levenshtein", "jaro_winkler"):
        words = np.array(["".join(rng.choice(list("abcé"), rng.integers(9))) for _ in X], object)
        score = (
            JaroWinkler.similarity if name[0] == "j" else lambda a, b: -Levenshtein.distance(a, b)
        )
        return name, words, np.array([[score(a, b) for b in words] for a in words], float)
    if name == "haversine":
        X = rng.uniform([-90, -180], [90, 180], (n, 2))
        return name, X, -6371.0088 * haversine_distances(np.radians(X))
    if name == "minimax":
        return name, X, -squareform(cophenet(linkage(X, "single"))) - cdist(X, X) / 1000
    if name == "callable":
        return leaning, X, leaning(X, X)
    if name in ("precomputed", "graph"):
        S = np.where((rng.random((n, n)) < 0.3) & ~np.eye(n, dtype=bool), -np.inf, leaning(X, X))
        return "precomputed", stored(S) if name == "graph" else S, S
    scipy_name = {"euclidean": "sqeuclidean", "l2": "euclidean", "manhattan": "cityblock"}
    scipy_name["chebyshev"] = "chebyshev"
    return name, data, (name not in scipy_name) - cdist(X, X, scipy_name.get(name, name))


NAMES = [
    *(
        f"{name} {shape}".strip()
        for name in ("euclidean", "l2", "manhattan", "chebyshev", "cosine")
        for shape in ("", "wide", "sparse")
    ),
    *(
        "euclidean long",
        "correlation wide",
        "correlation sparse",
        "haversine",
        "minimax",
        "minimax wide",
        "minimax long",
    ),
    *("levenshtein", "jaro_winkler", "callable", "precomputed", "graph"),
]


@pytest.fixture(params=NAMES, scope="module")
def case(request):
    return example(request.param, 330, np.random.default_rng(0))


def test_values_candidates_and_quantiles(case):
    affinity, data, S = case
    source, rows = source_of(affinity, data), np.arange(0, len(S), 3)
    np.testing.assert_allclose(source.dense(), S, atol=1e-7)
    S = source.dense()
    for count in (1, 7, 100, len(S)):
        columns, values = source.nearest(rows, count)
        np.testing.assert_allclose(values, -np.sort(-S[rows])[:, :count], atol=1e-12)
        finite = np.isfinite(values)
        np.testing.assert_allclose(S[rows[:, None], columns][finite], values[finite], atol=1e-12)
    for level in (0, 0.1, 0.5, 1):
        found = quantile.quantile(source, level, np.ones(len(S)), 0)
        assert found == pytest.approx(np.quantile(S[np.isfinite(S)], level), abs=1e-9)


@pytest.mark.parametrize("options", [{}, {"n_clusters": 6}, {"n_neighbors": 20}], ids=str)
def test_weighted_certified_fits_are_consistent(case, options):
    affinity, data, S = case
    weight = np.random.default_rng(1).integers(0, 4, len(S))
    model = AffinityPropagation(affinity=affinity, certify=True, **options)
    exemplars = model.fit(data, sample_weight=weight).cluster_centers_indices_
    members = np.setdiff1d(np.arange(len(S)), exemplars)
    chosen = S[np.arange(len(S)), exemplars[model.labels_]]
    np.testing.assert_allclose(chosen[members], S[members][:, exemplars].max(axis=1), atol=1e-7)
    np.testing.assert_array_equal(model.predict(data)[members], model.labels_[members])
    assert len(exemplars) == options.get("n_clusters", len(exemplars))
    assert model.upper_bound_ >= model.net_similarity_
    assert 0 <= model.optimality_gap_ < 0.15
    if "n_clusters" not in options and np.ptp(np.diag(S)) < 1e-9:
        surplus = model.preference_ - np.diag(S)[exemplars]
        assert model.net_similarity_ == pytest.approx(chosen @ weight + surplus.sum())


@given(
    n=st.integers(1, 400),
    d=st.sampled_from([1, 2, 7, 8, 30]),
    trouble=st.sampled_from(["ties", "offset", "outliers", "islands", "sorted", "scales"]),
    count=st.integers(1, 120),
    seed=st.integers(0, 1000),
)
def test_candidates_come_in_exact_order_on_awkward_features(n, d, trouble, count, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    X = {
        "ties": X.round(),
        "offset": X + 1e9,
        "outliers": X * np.where(rng.random((n, 1)) < 0.03, 1e30, 1),
        "islands": X + 1e7 * rng.integers(2, size=(n, 1)),
        "sorted": np.sort(X, axis=0),
        "scales": X * 10.0 ** rng.integers(-30, 30, (n, 1)),
    }[trouble]
    source = source_of("euclidean", X)
    S = source.dense()
    np.testing.assert_allclose(S, neg_sq(X), rtol=1e-12)
    expected = np.argsort(-S, axis=1, kind="stable")[:, :count]
    np.testing.assert_array_equal(source.nearest(np.arange(n), min(count, n))[0], expected)
    assert quantile.quantile(source, 0.5, np.ones(n), seed) == pytest.approx(
        np.median(S), rel=1e-12
    )


@pytest.mark.parametrize("affinity", ["euclidean", "manhattan"])
def test_tree_and_product_agree_to_the_bit(affinity):
    X = np.random.default_rng(0).normal(size=(50_000, 9))
    by_tree, by_product = source_of(affinity, X), source_of(affinity, X)
    assert not by_tree.exhaustive
    by_product.exhaustive = True
    np.testing.assert_array_equal(
        *(each.nearest(np.arange(50), 40) for each in (by_tree, by_product))
    )


@pytest.mark.parametrize("n", [30, 260])
def test_a_mass_counts_like_copies(n):
    rng = np.random.default_rng(n)
    X, copies = rng.normal(size=(n, 2)), rng.integers(0, 4, n)
    S = neg_sq(np.repeat(X, copies, axis=0))
    for level in (0, 0.3, 0.5, 1):
        found = quantile.quantile(source_of("euclidean", X), level, copies * 1.0, 0)
        assert found == pytest.approx(np.quantile(S, level))


@pytest.mark.parametrize("level", [0, 0.5, 1])
def test_sampled_quantiles_are_close(level, monkeypatch):
    monkeypatch.setattr(quantile, "EXACT_POINTS", 100)
    X = np.random.default_rng(0).normal(size=(1500, 2))
    found = quantile.quantile(source_of("euclidean", X), level, np.ones(len(X)), 0)
    assert found == pytest.approx(np.quantile(neg_sq(X), level), rel=0.01)


@pytest.mark.parametrize("wrap", [np.array, sparse.csr_array])
def test_zero_rows_resemble_only_each_other_under_cosine(wrap):
    X = np.zeros((4, 40))
    X[0, 0], X[1, :2] = 1e200, 3
    S = source_of("cosine", wrap(X)).dense()
    np.testing.assert_allclose(S[2], [0, 0, 1, 1], atol=1e-12)
    assert S[0, 1] == pytest.approx(0.5**0.5)


def test_a_function_of_two_points_takes_any_objects():
    sets = [{1, 2, 3}, {1, 2}, {2, 3}, {7, 8, 9}, {7, 8}, {8, 9}]
    model = AffinityPropagation(affinity=lambda a, b: len(a & b) / len(a | b), preference=0.1)
    assert model.fit(sets).cluster_centers_.tolist() == [{1, 2, 3}, {7, 8, 9}]
    assert model.predict([{9}, {1}]).tolist() == [1, 0]


def test_minimax_attaches_new_points_through_their_nearest_neighbour():
    line = np.column_stack([np.arange(40.0), np.zeros(40)])
    X = np.vstack([line, [[0, 5], [0, 6], [0, 7]]])
    model = AffinityPropagation(affinity="minimax", n_clusters=2).fit(X)
    assert model.predict([[0, 1.5], [0.5, 4.5]]).tolist() == [0, 1]


@pytest.mark.parametrize("affinity", ["euclidean", "manhattan"])
@pytest.mark.parametrize("shape", [(8, 1), (13, 10), (61, 11), (70, 16), (203, 45)], ids=str)
@pytest.mark.parametrize("kind", ["f4", "f8"])
def test_a_table_holds_the_same_bits_as_single_pairs(affinity, shape, kind):
    X = np.random.default_rng(0).normal(size=shape).astype(kind)
    singly = source_of(affinity, X).values(*np.divmod(np.arange(len(X) ** 2), len(X)))
    np.testing.assert_array_equal(source_of(affinity, X).dense().ravel(), singly)
    for columns in ([3], [2, 2, 5], np.arange(len(X))[::-1] // 2):
        best, values = source_of(affinity, X).select(None, np.array(columns)).assign()
        offers = singly.reshape(len(X), -1)[:, columns]
        np.testing.assert_array_equal(best, offers.argmax(axis=1))
        np.testing.assert_array_equal(values, offers.max(axis=1))


@given(seed=st.integers(0, 1000), axes=st.sampled_from([1, 2, 5, 40]), coarse=st.booleans())
def test_minimax_finds_the_best_columns_without_comparing_all(seed, axes, coarse):
    rng = np.random.default_rng(seed)
    X, new = np.split(rng.standard_t(2, (330, axes)).round(0 if coarse else 9), [300])
    source = source_of("minimax", X)
    path = squareform(cophenet(linkage(X, "single")))
    np.testing.assert_allclose(source.dense(), -path - 0.001 * cdist(X, X))
    kept = np.flatnonzero(rng.random(300) < 0.8)
    for each in (source, source.select(None, kept), source.select(None, kept).extend(new)):
        S, count = each.dense(), int(rng.integers(1, 150))
        columns, values = each.nearest(np.arange(len(S)), count)
        np.testing.assert_array_equal(columns, np.argsort(-S, kind="stable")[:, :count])
        np.testing.assert_array_equal(values, np.take_along_axis(S, columns, axis=1))
