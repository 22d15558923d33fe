"""Default fits against the true optimum, and the guarantees that hold without tuning."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive import blobs, neg_sq, same_partition
from sklearn.exceptions import ConvergenceWarning

from affinitas import AffinityPropagation


def fit(X, sample_weight=None, **parameters):
    return AffinityPropagation(**parameters).fit(X, sample_weight=sample_weight)


@pytest.mark.parametrize("kind", naive.KINDS)
@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("on_rows", [False, True])
def test_small_problems_reach_the_optimum_and_the_bound_holds(kind, fixed, on_rows):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        S = naive.random_matrix(kind, rng.integers(6, 41), rng)
        count = int(rng.integers(1, len(np.unique(S, axis=0)) + 1)) if fixed else None
        preference = 0.0 if fixed else np.median(S[np.isfinite(S)]) * rng.choice([0.3, 1, 5]) - 0.01
        options = {"affinity": "precomputed", "preference": preference, "n_clusters": count}
        options["n_neighbors"] = len(S) if on_rows else None
        if (best := naive.optimum(S, preference, count)) is None:
            with pytest.raises(ValueError, match="reach every point"):
                fit(S, **options)
            continue
        model = fit(S, **options)
        assert model.net_similarity_ == pytest.approx(best)
        assert naive.net_similarity(S, preference, model.cluster_centers_indices_) == pytest.approx(
            best
        )
        for polish in (True, False):
            assert fit(S, certify=True, polish=polish, **options).upper_bound_ >= best - 1e-7


@pytest.mark.parametrize("n_neighbors", [None, 90], ids=["on a table", "on rows"])
@given(kind=st.sampled_from(naive.KINDS), seed=st.integers(0, 1000), weighted=st.booleans())
def test_no_single_move_helps_after_polish(n_neighbors, kind, seed, weighted):
    rng = np.random.default_rng(seed)
    S = naive.random_matrix(kind, 90, rng)
    preference = -rng.uniform(1, 30, 90)
    weight = rng.exponential(size=90) * (rng.random(90) < 0.8) if weighted else None
    model = fit(S, weight, affinity="precomputed", preference=preference, n_neighbors=n_neighbors)
    rival = naive.best_neighbour(S, preference, model.cluster_centers_indices_, weight)
    assert rival <= model.net_similarity_ + 1e-8
    assert np.isfinite(S[np.arange(90), model.cluster_centers_indices_[model.labels_]]).all()


@given(seed=st.integers(0, 1000), k=st.integers(1, 12), tails=st.sampled_from([0.3, 1, 30]))
def test_no_swap_helps_a_few_large_clusters(seed, k, tails):
    rng = np.random.default_rng(seed)
    X, allowed = rng.standard_t(tails, (450, 2)), rng.random(450) < 0.7
    weight = rng.exponential(size=450) * (rng.random(450) < 0.9)
    model = AffinityPropagation(n_clusters=k).fit(X, sample_weight=weight, candidates=allowed)
    exemplars, loss = model.cluster_centers_indices_, -neg_sq(X) * weight[:, None]
    assert len(exemplars) == k
    assert allowed[exemplars].all()
    for leaves in range(k):
        rest = loss[:, np.delete(exemplars, leaves)].min(axis=1, initial=np.inf, keepdims=True)
        best_swap = np.minimum(loss[:, allowed], rest).sum(axis=0).min()
        assert best_swap >= -model.net_similarity_ * (1 - 1e-9)


def test_the_gap_is_the_bounds_share_of_the_cost_whatever_the_offset():
    S = neg_sq(np.random.default_rng(0).normal(size=(400, 8)))
    for offset in (0, 1000):
        model = fit(S + offset, affinity="precomputed", certify=True)
        cost = 400 * offset - model.net_similarity_
        assert 0 < model.optimality_gap_ < 0.03
        assert model.optimality_gap_ == pytest.approx(
            (model.upper_bound_ - model.net_similarity_) / cost
        )


@pytest.mark.parametrize(
    ("X", "options", "count"),
    [
        pytest.param(blobs(600, 4, spread=1), {"preference": -900}, 4, id="prone to oscillate"),
        pytest.param(
            np.vstack([blobs(120), [[90, 90]]]),
            {"preference": -300},
            4,
            id="an outlier stands still first",
        ),
        pytest.param(
            np.vstack([blobs(90), [[0, 1e12]]]), {"preference": -30}, 4, id="a very far outlier"
        ),
        pytest.param(
            np.vstack([blobs(90), [[0, 1e12]]]), {"n_clusters": 4}, 4, id="the same with a count"
        ),
        pytest.param(blobs(90), {"preference": -30, "damping": 0.985}, 3, id="heavy damping"),
        pytest.param(blobs(200), {"preference": -1e12}, 1, id="very low preference"),
        pytest.param(blobs(50), {"preference": 2}, 50, id="very high preference"),
        pytest.param(np.array([[0], [2], [50], [52]]), {"preference": -30}, 2, id="mirror pairs"),
        pytest.param(np.repeat([[1], [4], [9]], [40, 3, 3], axis=0), {}, 3, id="mostly identical"),
        pytest.param(np.full((9, 2), 7), {}, 1, id="all identical"),
        pytest.param(np.eye(12), {"preference": -2.5}, 1, id="equidistant"),
        pytest.param([[5.0]], {}, 1, id="one point"),
        pytest.param(blobs(90) * 1e151, {"preference": -3e303}, 3, id="huge"),
        pytest.param(blobs(90) * 1e-153, {"preference": -3e-305}, 3, id="tiny"),
        pytest.param(
            blobs(90, d=12).astype("f4") * 1e25,
            {"preference": -6e51},
            3,
            id="squares overflow float32",
        ),
    ],
)
def test_awkward_inputs_get_the_right_count(X, options, count):
    model = fit(X, **options)
    assert len(model.cluster_centers_indices_) == count
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_given_numbers_are_kept_and_a_run_cut_short_is_rescued():
    X = blobs(150)
    with pytest.warns(ConvergenceWarning, match="did not converge in 2"):
        model = fit(X, preference=-100, damping=0.6, max_iter=2)
    assert model.history_["damping"].tolist() == [0.6, 0.6]
    assert same_partition(model.labels_, np.arange(150) % 3)


def test_oscillation_is_damped_until_the_run_converges():
    matrices = (naive.random_matrix("asymmetric", 30, np.random.default_rng(s)) for s in range(60))
    models = [fit(S, affinity="precomputed", preference=-2, polish=False) for S in matrices]
    assert all(model.converged_ for model in models)
    assert any(np.ptp(model.history_["damping"]) > 0.1 for model in models)


@pytest.mark.parametrize("d", [2, 10])
@pytest.mark.parametrize("n", [300, 2500])
def test_shifting_and_scaling_change_nothing(n, d):
    X = np.round(blobs(n, 5, d, spread=1.5) * 2**20) / 2**20
    expected = fit(X).cluster_centers_indices_
    for moved in (X + 1e9, X * 1e9, X * 1e-9):
        np.testing.assert_array_equal(fit(moved).cluster_centers_indices_, expected)


@pytest.mark.parametrize("precomputed", [False, True])
@pytest.mark.parametrize("preference", [-20, -0.5])
def test_an_integer_weight_is_a_repeated_row(precomputed, preference):
    X, copies = blobs(400, spread=2), np.random.default_rng(0).integers(1, 5, 400)
    wrap = neg_sq if precomputed else np.asarray
    options = {"preference": preference, "affinity": "precomputed" if precomputed else "euclidean"}
    weighted, repeated = (
        fit(wrap(X), copies, **options),
        fit(wrap(np.repeat(X, copies, axis=0)), **options),
    )
    np.testing.assert_array_equal(np.repeat(weighted.labels_, copies), repeated.labels_)
    assert weighted.net_similarity_ == pytest.approx(repeated.net_similarity_)


@pytest.mark.parametrize("preference", [None, "min", "auto"])
def test_the_unit_of_the_weights_does_not_matter(preference):
    X, weight = blobs(300, 6), np.random.default_rng(0).exponential(size=300)
    a, b = (fit(X, weight * unit, preference=preference) for unit in (1e-3, 1e6))
    np.testing.assert_array_equal(a.cluster_centers_indices_, b.cluster_centers_indices_)
    assert b.preference_ == pytest.approx(a.preference_ * 1e9)


@pytest.mark.parametrize("affinity", ["cosine", "precomputed"])
def test_nor_does_it_where_a_point_resembles_itself_by_other_than_zero(affinity):
    X, weight = blobs(80, 4, 5, 1) - 3, np.random.default_rng(0).exponential(size=80)
    X = np.exp(neg_sq(X) / 50) * (1 - np.eye(80) / 2) if affinity == "precomputed" else X
    a, b = (fit(X, weight * unit, affinity=affinity) for unit in (1e-17, 100))
    np.testing.assert_array_equal(a.cluster_centers_indices_, b.cluster_centers_indices_)
    assert b.net_similarity_ == pytest.approx(a.net_similarity_ * 1e19)


def test_rounding_never_keeps_tied_exemplars_swapping():
    for seed in range(100, 200):
        X = np.random.default_rng(seed).normal(size=(20, 2))
        assert len(fit(X, n_clusters=2).cluster_centers_indices_) == 2


def test_ties_go_the_same_way_in_fit_and_predict():
    X = np.array([[0], [3], [2], [3], [1], [0], [3]])
    model = AffinityPropagation(preference=-1.5).fit(X, candidates=[0, 0, 1, 1, 0, 1, 1])
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_rows_that_agree_only_in_being_forbidden_stay_apart():
    assert fit(np.full((3, 3), -np.inf), affinity="precomputed").labels_.tolist() == [0, 1, 2]


def test_a_weightless_row_may_be_the_exemplar():
    model = fit(
        [[-1, 0], [1, 0], [0, 1], [0, -1], [0, 0], [9, 9]], [1, 1, 1, 1, 0, 0], preference=-9
    )
    assert (model.cluster_centers_indices_.tolist(), model.labels_.tolist()) == ([4], [0] * 6)


def test_copies_split_only_when_better_off_alone():
    model = fit([[0], [0], [0], [9], [9]], preference=[-5, 1, 2, -np.inf, -3])
    assert model.cluster_centers_indices_.tolist() == [1, 2, 4]
    assert model.net_similarity_ == 0


@pytest.mark.parametrize("wrap", [np.asarray, naive.stored])
def test_a_point_that_nothing_represents(wrap):
    S = neg_sq(blobs(20))
    S[7] = -np.inf
    model = fit(wrap(S), affinity="precomputed")
    assert 7 in model.cluster_centers_indices_
    assert model.predict(wrap(S))[7] == -1
    with pytest.raises(ValueError, match="Point 7 is barred"):
        fit(wrap(S), affinity="precomputed", preference=np.where(np.arange(20) == 7, -np.inf, -5))


@pytest.mark.parametrize("size", [60, 400])
@pytest.mark.parametrize("lowest", [np.finfo("f4").min, -1e300, np.finfo("f8").min])
def test_the_lowest_float_serves_like_a_forbidden_pair(size, lowest):
    S = neg_sq(blobs(size))
    marked = np.where(S < -30, lowest, S)
    for options in ({"preference": -200}, {"n_clusters": 3}):
        model = fit(marked, affinity="precomputed", **options)
        assert same_partition(model.labels_, np.arange(size) % 3)


@pytest.mark.parametrize("preference", [None, "auto"])
def test_a_preference_from_the_lowest_float_is_refused(preference):
    S = neg_sq(blobs(60))
    with pytest.raises(ValueError, match="use -inf"):
        fit(
            np.nan_to_num(np.where(S < -30, -np.inf, S)),
            affinity="precomputed",
            preference=preference,
        )


def test_auto_leaves_points_together_where_many_pairs_are_forbidden():
    rng = np.random.default_rng(0)
    S = np.where(rng.random((60, 60)) < 0.6 + np.eye(60), neg_sq(rng.normal(size=(60, 2))), -np.inf)
    assert len(fit(S, affinity="precomputed", preference="auto").cluster_centers_indices_) < 30


@pytest.mark.parametrize("preference", [-1e9, -1e14, -1e18, -1e300])
@pytest.mark.parametrize("options", [{}, {"polish": False}, {"certify": True}], ids=str)
def test_exemplars_are_central_however_much_they_cost(preference, options):
    S = neg_sq(blobs(300))
    model = fit(S, affinity="precomputed", preference=preference, **options)
    assert model.cluster_centers_indices_.tolist() == [S.sum(axis=0).argmax()]
    together = np.arange(300) % 3 == np.arange(300)[:, None] % 3
    model = fit(
        np.where(together, S, -np.inf), affinity="precomputed", preference=preference, **options
    )
    sums = (S * together).sum(axis=0).reshape(-1, 3)
    assert set(model.cluster_centers_indices_) == set(3 * sums.argmax(axis=0) + np.arange(3))
