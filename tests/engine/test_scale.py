"""Approximate neighbours, huge-input routes and memory maps."""

import numpy as np
import pytest
from naive import blobs
from scipy import sparse
from sources import problem_of, source_of

from affinitas import AffinityPropagation
from affinitas.search import neighbours
from affinitas.solve import forecast, limits
from affinitas.solve.local.search import LocalSearch, polish
from affinitas.solve.rows import Rows


def small_groups(affinity):
    rng = np.random.default_rng(0)
    if affinity == "levenshtein":
        stems = rng.choice(list("abcdefghij"), (500, 9))[np.arange(3000) % 500]
        return ["".join(word) for word in np.where(rng.random(stems.shape) < 0.15, "z", stems)]
    X = rng.normal(size=(500, 60))[np.arange(3000) % 500] + rng.normal(size=(3000, 60)) / 2
    return sparse.csr_array(X * (X > 1)) if affinity == "cosine" else X


@pytest.mark.parametrize("affinity", ["euclidean", "cosine", "levenshtein"])
@pytest.mark.parametrize("options", [{}, {"n_clusters": 400}], ids=str)
def test_approximate_neighbours_are_close_to_exact(affinity, options, monkeypatch):
    X, weight = small_groups(affinity), np.random.default_rng(0).uniform(0.5, 2, 3000)
    model = AffinityPropagation(affinity=affinity, **options)
    exact = model.fit(X, sample_weight=weight).net_similarity_
    monkeypatch.setattr(neighbours, "HUGE", 3000 // 2)
    labels = model.set_params(certify=True).fit_predict(X, sample_weight=weight)
    assert model.method_ == "approximate"
    assert model.upper_bound_ >= exact - 1e-6
    assert model.net_similarity_ >= exact - 0.01 * ((affinity == "cosine") * weight.sum() - exact)
    np.testing.assert_array_equal(model.predict(X), labels)
    np.testing.assert_array_equal(
        model.set_params(n_jobs=1).fit_predict(X, sample_weight=weight), labels
    )


@pytest.mark.parametrize("d", [2, 16])
def test_the_route_for_millions_on_a_memory_map(d, tmp_path, monkeypatch):
    np.save(tmp_path / "X.npy", blobs(12_000, 9, d, spread=1).astype("f4"))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    thorough = AffinityPropagation(preference=-900).fit(X)
    monkeypatch.setattr(limits, "PAIRS", 400_000)
    monkeypatch.setattr(forecast, "_SAMPLE", 2000)
    model = AffinityPropagation(preference=-900).fit(X)
    assert model.net_similarity_ == pytest.approx(thorough.net_similarity_, rel=0.01)
    np.testing.assert_array_equal(model.predict(np.tile(X, (6, 1))), np.tile(model.labels_, 6))


def test_thousands_of_surplus_exemplars_are_dropped_where_they_are_least_missed():
    x = (np.arange(18_000)[:, None] * 100.0 + [0, 1]).reshape(-1, 1)
    problem = problem_of(source_of("euclidean", x), np.zeros(36_000), 18_000)
    rows = Rows(problem)
    rows.fill(8)
    search = polish(LocalSearch(problem, rows, np.ones(36_000, bool)))
    assert (search.is_exemplar.reshape(-1, 2).sum(axis=1) == 1).all()
