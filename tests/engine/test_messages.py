"""Textbook mode: the messages of the equations, and scikit-learn's results."""

import warnings

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sources import problem_of, source_of

from affinitas import AffinityPropagation, affinity_propagation, message_matrices
from affinitas.search.matrix import Matrix
from affinitas.solve.messages.state import Messages
from affinitas.solve.rows import Rows


def assert_messages_match(data, S, preference, damping, iterations):
    problem = problem_of(source_of("precomputed", data), preference)
    rows = Rows(problem, messages=True)
    rows.fill(8)
    ours, oracle = Messages(rows, preference), naive.messages(S, preference, damping)
    for _ in range(iterations):
        ours.advance(1, damping)
        R, A, where = next(oracle)
        np.testing.assert_allclose(ours.matrices()[0][where], R, rtol=1e-7, atol=1e-7)
        np.testing.assert_allclose(ours.matrices()[1][where], A, rtol=1e-7, atol=1e-7)


@given(
    kind=st.sampled_from(naive.KINDS),
    n=st.integers(2, 45),
    damping=st.sampled_from([0.5, 0.7, 0.9]),
    preferences=st.sampled_from(["one", "each", "barred"]),
    seed=st.integers(0, 10_000),
)
def test_messages_equal_the_oracle_after_every_iteration(kind, n, damping, preferences, seed):
    rng = np.random.default_rng(seed)
    S = naive.random_matrix(kind, n, rng)
    preference = np.full(n, -rng.exponential(5))
    if preferences != "one":
        preference = rng.normal(-4, 4, n)
    if preferences == "barred":
        barred = rng.random(n) < 0.6
        barred &= np.isfinite(S[:, ~barred]).any(axis=1)
        preference[barred] = -np.inf
    data = naive.stored(S) if kind == "sparse" and seed % 2 else S
    assert_messages_match(data, S, preference, damping, 25)


def test_messages_stay_exact_over_a_long_run():
    S = naive.neg_sq(naive.blobs(40, spread=1.0))
    assert_messages_match(S, S, np.full(40, -8.0), 0.5, 150)


def test_message_matrices_name_the_exemplars():
    S = naive.neg_sq(naive.blobs(45))
    R, A = message_matrices(S, damping=0.7, n_iter=100)
    exemplars, _ = affinity_propagation(S, **naive.TEXTBOOK)
    np.testing.assert_array_equal(np.flatnonzero(np.diag(R + A) > 0), exemplars)
    with pytest.raises(ValueError, match="at most 5,000"):
        message_matrices(np.broadcast_to(-1.0, (5001, 5001)))


@pytest.mark.parametrize("damping", [0.5, 0.7, 0.9])
def test_exemplars_labels_and_iterations_equal_scikit_learns(damping):
    compared = 0
    for seed in range(24):
        rng = np.random.default_rng(seed)
        n, d = rng.integers(20, 320), rng.choice([2, 3, 10, 40])
        X = naive.blobs(n, rng.integers(2, 6), d, spread=1.5, seed=seed)
        shared = {"damping": damping, "max_iter": 200, "convergence_iter": 15}
        if seed % 3 == 0:
            X, shared["affinity"] = naive.neg_sq(X) - rng.random((n, n)), "precomputed"
        if seed % 4 == 0:
            shared["preference"] = -rng.uniform(50, 300, n)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            a, b = (cluster.AffinityPropagation(**shared, random_state=s).fit(X) for s in (0, 1))
        agree = a.n_iter_ == b.n_iter_ and np.array_equal(
            a.cluster_centers_indices_, b.cluster_centers_indices_
        )
        if a.n_iter_ < 200 and agree and np.bincount(a.labels_).min() != 2:
            ours = AffinityPropagation(**shared, polish=False, method="exact").fit(X)
            np.testing.assert_array_equal(ours.cluster_centers_indices_, a.cluster_centers_indices_)
            np.testing.assert_array_equal(ours.labels_, a.labels_)
            assert ours.n_iter_ == a.n_iter_
            compared += 1
    assert compared >= 12


def textbook(X, damping, max_iter, convergence_iter, **more):
    numbers = {"damping": damping, "max_iter": max_iter, "convergence_iter": convergence_iter}
    model = AffinityPropagation(polish=False, method="exact", **numbers, **more)
    return model.fit(X).cluster_centers_indices_.tolist()


def test_tutorial_examples():
    centres = [[1, 1], [-1, -1], [1, -1]]
    X = make_blobs(150, centers=centres, cluster_std=0.5, random_state=0)[0]
    plain = -np.sqrt(-naive.neg_sq(X))
    assert textbook(X, 0.5, 500, 30, preference=-50) == [93, 95, 133]
    assert len(textbook(X, 0.5, 500, 30, preference=plain.min())) == 9
    assert len(textbook(X, 0.5, 500, 30, preference=np.median(plain))) == 13
    X = make_blobs(300, centers=4, cluster_std=0.8, random_state=42)[0]
    assert textbook(X, 0.7, 200, 15) == [138, 180, 237, 247]


@pytest.mark.parametrize(("preference", "count"), [(-1, 5), (-3, 1)])
def test_equal_similarities_give_scikit_learns_answer(preference, count):
    model = AffinityPropagation(preference=preference, **naive.TEXTBOOK).fit(np.eye(5))
    assert (len(model.cluster_centers_indices_), model.n_iter_) == (count, 0)


@pytest.mark.parametrize("max_iter", [1, 4])
def test_an_unconverged_run_warns_and_labels_every_point(max_iter):
    S = naive.random_matrix("sparse", 60, np.random.default_rng(1))
    model = AffinityPropagation(affinity="precomputed", preference=-100, **naive.TEXTBOOK)
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        model.set_params(max_iter=max_iter).fit(S)
    assert not model.converged_
    assert np.isfinite(S[np.arange(60), model.cluster_centers_indices_[model.labels_]]).all()


def test_a_row_whose_last_allowed_pair_is_its_own_knows_that_it_is_complete():
    S = np.full((40, 40), -np.inf)
    S[np.arange(40), np.arange(40) ^ 1] = -1
    np.fill_diagonal(S, -50)
    rows = Rows(problem_of(Matrix(S), np.full(40, -5.0)))
    rows.fill(8)
    assert (rows.pool.limit == -np.inf).all()
