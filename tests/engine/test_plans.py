"""Every plan, forced on an input so small that the true optimum is known."""

from dataclasses import is_dataclass
from functools import cache

import naive
import numpy as np
import pytest
from naive import blobs, neg_sq
from sklearn.exceptions import ConvergenceWarning
from sources import problem_of, source_of

from affinitas import AffinityPropagation
from affinitas.choose.silhouette import Silhouettes
from affinitas.search import neighbours
from affinitas.solve import limits, stages
from affinitas.solve.bound import Prices
from affinitas.solve.local.search import LocalSearch, polish
from affinitas.solve.rows import build_rows

SIZE, PREFERENCE, COUNT = 150, -150.0, 6
X = blobs(SIZE, COUNT, 30, spread=0.5) + blobs(SIZE, 1, 30, spread=0.2, seed=1)
WEIGHT = np.random.default_rng(0).uniform(0.5, 2, SIZE)
S = neg_sq(X) * WEIGHT[:, None]

NO_TABLE = {"FEW_POINTS": 0, "TABLE_POINTS": 0}
COARSE = NO_TABLE | {"LARGE_CLUSTER": 12, "LEAST_REPRESENTATIVES": (50, 50), "REPRESENTATIVES": 4}
#: What to change, and the stages that must then run, in order.
PLANS = {
    "rows": (NO_TABLE, "PassMessages SearchRows"),
    "table": ({"FEW_POINTS": SIZE}, "PassMessages SearchTable"),
    "representatives on a table": (
        {"FEW_POINTS": SIZE, "TABLE_CELL": 0, "TABLE_SPARE_POINTS": 0},
        "PassMessages SearchTable SearchTable",
    ),
    "representatives, then all rows": (
        COARSE,
        "PassMessages SearchRows Recentre SearchWithinBudget SearchRows ServeStranded",
    ),
    "representatives, then promising candidates": (
        COARSE | {"PAIRS": 6000, "PROMISING": 8, "PROMISING_IN_ALL": 0},
        "PassMessages SearchRows Recentre SearchWithinBudget SearchRows",
    ),
    "representatives, then a sample": (
        COARSE | {"LEAST_DEPTH": 10**9, "SAMPLE_ROWS": 20},
        "PassMessages SearchRows Recentre SearchSample SearchRows Recentre ServeStranded",
    ),
    "approximate neighbours": (NO_TABLE | {"HUGE": 1}, "PassMessages SearchRows Recentre"),
}
STAGES = [kind for kind in vars(stages).values() if is_dataclass(kind) and "__call__" in vars(kind)]


@cache
def optimum(count, fixed):
    alone = S.copy()
    alone[list(fixed)] = -np.inf
    return naive.optimum(alone, 0.0 if count else PREFERENCE, count)


@pytest.fixture
def ran(monkeypatch):
    """The name of each stage as it starts. Each must return a solution that is no worse."""
    names = []
    for kind in STAGES:

        def watched(stage, found, space, call=kind.__call__):
            names.append(type(stage).__name__)
            after = call(stage, found, space)
            assert after.broken_rules <= found.broken_rules
            assert found.broken_rules or after.value.sum() >= found.value.sum() - 1e-9
            return after

        monkeypatch.setattr(kind, "__call__", watched)
    return names


def force(monkeypatch, changes):
    monkeypatch.setattr(neighbours, "_LEAST_POINTS", 1)
    for name, value in changes.items():
        monkeypatch.setattr(neighbours if name == "HUGE" else limits, name, value)


@pytest.mark.parametrize("fixed", [(), (3, 9)], ids=["", "two fixed"])
@pytest.mark.parametrize("count", [None, COUNT])
@pytest.mark.parametrize("name", PLANS)
def test_every_plan_finds_the_optimum_and_bounds_it(name, count, fixed, ran, monkeypatch):
    changes, expected = PLANS[name]
    force(monkeypatch, changes)
    model = AffinityPropagation(preference=PREFERENCE, n_clusters=count)
    exemplars = model.fit(X, sample_weight=WEIGHT, fixed=list(fixed)).cluster_centers_indices_
    assert " ".join(ran).startswith(expected)
    assert set(fixed) <= set(exemplars)
    best, reached = optimum(count, fixed), model.net_similarity_
    assert reached == pytest.approx(naive.net_similarity(S, 0 if count else PREFERENCE, exemplars))
    assert reached == pytest.approx(best, rel=1e-9 if model.converged_ else 0.01)
    np.testing.assert_array_equal(model.labels_, neg_sq(X, X[exemplars]).argmax(axis=1))

    model.set_params(certify=True).fit(X, sample_weight=WEIGHT, fixed=list(fixed))
    assert "Certify" in ran
    assert model.upper_bound_ >= best - 1e-6 >= model.net_similarity_ - 2e-6
    assert model.optimality_gap_ < 0.02


def test_recentring_alone_reaches_the_medoids(ran, monkeypatch):
    force(monkeypatch, COARSE)
    model = AffinityPropagation(preference=PREFERENCE, polish=False).fit(X, sample_weight=WEIGHT)
    assert ran == ["PassMessages", "MoveToMedoids", "Recentre", "ServeStranded"]
    assert model.net_similarity_ == pytest.approx(optimum(None, ()))


def test_points_that_no_representative_reaches_are_served(ran, monkeypatch):
    force(monkeypatch, COARSE)
    S = neg_sq(np.random.default_rng(0).random((300, 2)))
    S[S < -(0.2**2)] = -np.inf
    model = AffinityPropagation(affinity="precomputed", preference=-20, polish=False)
    model.set_params(method="approximate").fit(S)
    assert ran[-2:] == ["ServeStranded", "SearchRows"]
    assert np.isfinite(S[np.arange(300), model.cluster_centers_indices_[model.labels_]]).all()


def test_why_a_fit_stopped(monkeypatch):
    def stop(**options):
        model = AffinityPropagation(preference=PREFERENCE, **options).fit(X)
        return model.stop_reason_, model.converged_

    assert stop() == ("local_optimum", True)
    assert stop(polish=False, method="exact") == ("settled", True)
    with pytest.warns(ConvergenceWarning):
        assert stop(polish=False, method="exact", max_iter=2) == ("max_iter", False)
    force(monkeypatch, PLANS["representatives, then a sample"][0])
    assert stop()[0] == "budget"


def test_verbose_states_the_plan_that_runs(capsys, monkeypatch):
    force(monkeypatch, COARSE)
    model = AffinityPropagation(preference=PREFERENCE, verbose=True).fit(X)
    assert f"Plan: {model.plan_}\n" in capsys.readouterr().err
    assert " representatives: pass messages" in model.plan_
    assert f"On all {SIZE} distinct points: move exemplars" in model.plan_


def test_a_silhouette_of_more_clusters_than_sixteen_bits_count():
    pairs = 66_000
    x = np.concatenate([np.arange(pairs) * 10.0, np.arange(pairs) * 10.0 + 1])[:, None]
    silhouette = Silhouettes(source_of("manhattan", x), np.ones(2 * pairs), 0)
    assert silhouette(np.tile(np.arange(pairs), 2)) == pytest.approx(1 - 1 / 9.5, abs=1e-3)


def test_the_bounds_prices_are_a_better_start_than_none():
    for seed in range(3):
        source = source_of("l2", np.random.default_rng(seed).random((400, 2)))
        problem = problem_of(source, np.zeros(400), 25)
        plain = polish(LocalSearch(problem, rows := build_rows(problem, 400), np.arange(400) < 25))
        prices, restarted, blind = (
            Prices(plain, plain.marginal_value()),
            plain.emptied(),
            plain.emptied(),
        )
        prices.advance(rows.pool, np.geomspace(0.15, 0.001, 300))
        restarted.seed(prices.offers(), prices.level)
        blind.seed(np.empty(0, np.intp), prices.level)
        assert prices.proven <= restarted.regret < min(blind.regret, 1.005 * prices.proven)
