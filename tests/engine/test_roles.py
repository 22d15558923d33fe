"""Points that must be exemplars, and points with a price of their own."""

import naive
import numpy as np
import pytest
from naive import blobs, neg_sq, same_partition

from affinitas import AffinityPropagation, affinity_propagation, preference_path

LAYOUTS = pytest.mark.parametrize("on_rows", [False, True], ids=["on a table", "on rows"])


def fit(S, on_rows, fixed=None, **options):
    options |= {"affinity": "precomputed", "n_neighbors": len(S) if on_rows else None}
    return AffinityPropagation(distances=False, **options).fit(S, fixed=fixed)


def only_themselves(S, points):
    """The matrix in which these points have no choice but to be exemplars."""
    S = S.copy()
    S[points] = -np.inf
    return S


@LAYOUTS
@pytest.mark.parametrize("count", [None, 5])
@pytest.mark.parametrize("kind", ["features", "asymmetric"])
def test_fixed_points_and_own_prices_give_the_optimum(kind, count, on_rows):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        S, fixed = naive.random_matrix(kind, 30, rng), rng.choice(30, seed % 4, replace=False)
        prices = np.median(S) * rng.uniform(0.5, 4, 30)
        best = naive.optimum(only_themselves(S, fixed), prices, count)
        model = fit(S, on_rows, fixed, preference=prices, n_clusters=count, certify=True)
        assert set(fixed) <= set(model.cluster_centers_indices_)
        assert model.net_similarity_ == pytest.approx(best)
        assert naive.net_similarity(S, prices, model.cluster_centers_indices_) == pytest.approx(
            best
        )
        assert model.upper_bound_ >= best - 1e-9


def test_prices_beside_a_count_are_in_the_units_of_the_weights():
    rng = np.random.default_rng(0)
    S, weight = naive.random_matrix("features", 40, rng), rng.uniform(50, 500, 40)
    prices = -rng.uniform(0, 3000, 40)
    model = AffinityPropagation(affinity="precomputed", preference=prices, n_clusters=4)
    model.fit(S, sample_weight=weight)
    assert model.net_similarity_ == pytest.approx(naive.optimum(S * weight[:, None], prices, 4))


def test_one_preference_for_all_is_ignored_beside_a_count():
    a, b = (AffinityPropagation(n_clusters=4, preference=p).fit(blobs(90)) for p in (None, -1e4))
    np.testing.assert_array_equal(a.cluster_centers_indices_, b.cluster_centers_indices_)
    assert a.net_similarity_ == b.net_similarity_


@LAYOUTS
@pytest.mark.parametrize("count", [None, 4])
@pytest.mark.parametrize("huge", [1e6, 1e17, 1e300, -1e17, -1e300])
def test_one_huge_preference_leaves_the_other_choices_alone(huge, count, on_rows):
    S, prices = neg_sq(blobs(60, 4, spread=1)), np.full(60, -20.0)
    prices[7] = huge
    model = fit(S, on_rows, preference=prices, n_clusters=count)
    found = model.cluster_centers_indices_
    assert model.net_similarity_ == pytest.approx(naive.net_similarity(S, prices, found))
    prices[7] = 0 if huge > 0 else -np.inf
    best = naive.optimum(only_themselves(S, [7] * (huge > 0)), prices, count)
    assert (7 in found) == (huge > 0)
    assert naive.net_similarity(S, prices, found) == pytest.approx(best)


@pytest.mark.parametrize("preference", [-1e19, -1e200])
def test_a_huge_cost_with_neighbours_picks_the_medoid(preference):
    X = blobs(120)
    model = AffinityPropagation(preference=preference, n_neighbors=119).fit(X)
    assert model.cluster_centers_indices_.tolist() == [neg_sq(X).sum(axis=0).argmax()]


@pytest.mark.parametrize("size", [90, 1500, 9000])
@pytest.mark.parametrize(
    "options",
    [{}, {"preference": "auto"}, {"n_clusters": 5}, {"polish": False}, {"preference": -1e9}],
    ids=str,
)
def test_a_mask_and_row_numbers_fix_the_same_points(size, options):
    X, rows = blobs(size), [4, 7, 8]
    a, b = (
        AffinityPropagation(**options).fit(X, fixed=fixed, candidates=np.arange(size) > 5)
        for fixed in (rows, np.isin(np.arange(size), rows))
    )
    assert set(rows) <= set(a.cluster_centers_indices_)
    np.testing.assert_array_equal(a.labels_, b.labels_)
    np.testing.assert_array_equal(a.predict(X), a.labels_)


def test_copies_of_one_point_can_all_be_fixed():
    model = AffinityPropagation(n_clusters=3).fit([[0], [0], [0], [9], [9]], fixed=[1, 2])
    assert model.cluster_centers_indices_.tolist() == [1, 2, 3]


def test_the_functions_take_fixed_points():
    X = blobs(120)
    exemplars, labels = affinity_propagation(neg_sq(X), preference=-100, fixed=[5])
    assert 5 in exemplars
    assert same_partition(labels, np.arange(120) % 3)
    path = preference_path(X, fixed=[5, 8])
    assert len(path) > 3
    assert all({5, 8} <= set(path.clustering(count)[0]) for count in path.n_clusters)


@pytest.mark.parametrize(
    ("fixed", "options", "message"),
    [
        ([30], {}, "30"),
        ([True] * 29, {}, "29"),
        ([0.5], {}, "fixed"),
        ([0, 1, 2], {"n_clusters": 2}, "fixed"),
    ],
)
def test_impossible_fixed_points_name_the_cause(fixed, options, message):
    with pytest.raises(ValueError, match=message):
        AffinityPropagation(**options).fit(blobs(30), fixed=fixed)


@pytest.mark.parametrize("count", [None, 1, 2, 5])
def test_a_solution_that_loses_nothing_is_kept(count):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, weight = rng.normal(size=(25, 2)) * 100, np.zeros(25)
        weight[clients := rng.choice(25, count or 1, replace=False)] = 2
        preference = None if count else np.where(weight, 0.0, -105)
        model = AffinityPropagation(n_clusters=count, preference=preference)
        model.fit(X, sample_weight=weight)
        assert (set(model.cluster_centers_indices_), model.net_similarity_) == (set(clients), 0)


def test_a_huge_preference_that_cannot_be_chosen_costs_no_digits():
    model = AffinityPropagation(n_clusters=1, preference=[-10, 1e17, -10], certify=True)
    model.fit([[0], [1], [3]], fixed=[0])
    assert (model.net_similarity_, model.upper_bound_) == (-20, -20)


def test_two_cheap_copies_may_make_up_a_count():
    model = AffinityPropagation(n_clusters=2, preference=[-1, -1, -100]).fit([[0], [0], [1]])
    assert (model.cluster_centers_indices_.tolist(), model.net_similarity_) == ([0, 1], -3)
