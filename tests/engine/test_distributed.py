"""Fits on a real cluster of worker processes, on loopback."""

import os

import numpy as np
import pandas as pd
import pytest
from naive import blobs, neg_sq, same_partition
from scipy import sparse

from affinitas import AffinityPropagation

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

X, TRUTH = blobs(12_000, 12, 4, spread=0.6), np.arange(12_000) % 12


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("order", [slice(None), np.argsort(TRUTH)], ids=["mixed", "sorted"])
@pytest.mark.parametrize("options", [{}, {"n_clusters": 12, "affinity": "l2"}], ids=str)
def test_close_to_one_machine(order, options):
    data = da.from_array(X[order], chunks=(1500, 2))
    model = AffinityPropagation(**options).fit(data)
    alone = AffinityPropagation(**{"preference": model.preference_} | options).fit(X[order])
    assert model.net_similarity_ == pytest.approx(alone.net_similarity_, rel=0.02)
    np.testing.assert_array_equal(model.cluster_centers_, X[order][model.cluster_centers_indices_])
    np.testing.assert_array_equal(model.labels_.compute(), model.predict(X[order]))
    np.testing.assert_array_equal(model.predict(data).compute(), model.predict(X[order]))


def test_a_data_frame_with_weights_candidates_and_empty_partitions():
    weight, allowed = np.random.default_rng(0).exponential(size=12_000), np.arange(12_000) % 5 == 0
    frame = pd.DataFrame(X, columns=list("abcd")).assign(w=weight, site=allowed, row=range(12_000))
    frame = dd.from_pandas(frame, npartitions=6).query("row >= 2500")
    model = AffinityPropagation(preference="auto")
    model.fit(frame[list("abcd")], sample_weight=frame.w, candidates=frame.site)
    assert same_partition(model.labels_.compute(), TRUTH[2500:])
    assert allowed[2500:][model.cluster_centers_indices_].all()
    served = neg_sq(X[2500:], model.cluster_centers_).max(axis=1) @ weight[2500:]
    assert model.net_similarity_ == pytest.approx(served + 12 * model.preference_)
    assert model.feature_names_in_.tolist() == list("abcd")
    np.testing.assert_array_equal(
        model.predict(frame[list("abcd")]).compute(), model.labels_.compute()
    )


@pytest.mark.parametrize("options", [{"preference": -1e4}, {"n_clusters": 13}], ids=str)
def test_fixed_rows_stay_exemplars(options):
    data, rows = da.from_array(X, chunks=(1500, 4)), [5, 11_993]  # both of one group
    for fixed in (rows, da.from_array(np.isin(np.arange(12_000), rows), chunks=1500)):
        model = AffinityPropagation(**options).fit(data, fixed=fixed)
        assert set(rows) <= set(model.cluster_centers_indices_)
        assert len(model.cluster_centers_) == 13


def test_weights_stay_with_their_rows_after_a_shuffle():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(w=1.0 * (TRUTH < 3), key=range(12_000))
    frame = dd.from_pandas(frame, npartitions=16)
    # This shuffle orders a partition's rows by when their pieces happen to be written.
    with dask.config.set(scheduler="threads"):
        frame = frame.shuffle("key", shuffle_method="disk")
        model = AffinityPropagation(n_clusters=3).fit(frame[list("abcd")], sample_weight=frame.w)
    assert set(TRUTH[neg_sq(model.cluster_centers_, X).argmax(axis=1)]) == {0, 1, 2}


def test_n_clusters_reaches_every_candidate_and_distinct_row():
    model = AffinityPropagation(n_clusters=200)
    model.fit(da.from_array(X, chunks=1000), sample_weight=2, candidates=np.arange(12_000) < 200)
    assert model.cluster_centers_indices_.tolist() == list(range(200))
    rare = da.from_array(np.vstack([np.zeros((9000, 4)), X[:40]]), chunks=3000)
    assert AffinityPropagation(n_clusters=41).fit(rare).net_similarity_ == 0
    with pytest.raises(ValueError, match=r"the 41 distinct.*n_samples=9040"):
        AffinityPropagation(n_clusters=42).fit(rare)


def test_labels_join_a_frame_with_empty_partitions():
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame = dd.from_pandas(frame.assign(row=range(12_000)), npartitions=6)
    frame = frame.query("2500 <= row < 4000 or 8000 <= row < 9000")[list("abcd")]
    model = AffinityPropagation(n_clusters=12).fit(frame)
    joined = frame.assign(c=model.labels_, p=model.predict(frame)).compute()
    assert same_partition(joined.c, TRUTH[joined.index])
    np.testing.assert_array_equal(joined.c, joined.p)


def test_an_array_whose_width_is_not_yet_known():
    wide = da.from_array(np.column_stack([X, np.zeros(12_000)]), chunks=(4000, 3))
    data = wide[:, wide.std(axis=0) > 0]
    model = AffinityPropagation(n_clusters=12).fit(data)
    assert same_partition(model.predict(data).compute(), TRUTH)
    np.testing.assert_array_equal(model.transform(data).compute(), model.transform(X))
    assert model.score(data) == pytest.approx(model.net_similarity_)


def test_a_bad_row_can_be_found_from_the_message():
    places = np.zeros((3000, 2))
    places[2500, 0] = 95
    with pytest.raises(ValueError, match="starts at row 2,000: Row 500 has latitude 95"):
        AffinityPropagation(affinity="haversine").fit(da.from_array(places, chunks=1000))


def test_what_cannot_be_distributed_is_refused():
    with pytest.raises(ValueError, match="certify needs the data in one process"):
        AffinityPropagation(certify=True).fit(da.from_array(X))
    with pytest.raises(ValueError, match="Sparse data"):
        AffinityPropagation().fit(da.from_array(X).map_blocks(sparse.csr_array))
    with pytest.raises(ValueError, match="NaN"):
        AffinityPropagation().fit(da.from_array(np.where(X > 20, np.nan, X), chunks=4000))


def test_a_worker_that_dies_mid_run_changes_nothing(client, tmp_path):
    marker = tmp_path / "died"

    class DieOnce(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if str(key).startswith("nominate") and finish == "executing":
                try:
                    marker.touch(exist_ok=False)
                except FileExistsError:
                    return
                os._exit(1)

    data = da.from_array(X, chunks=1500)
    expected = AffinityPropagation().fit(data)
    client.register_plugin(DieOnce())
    model = AffinityPropagation().fit(data)
    assert marker.exists()
    np.testing.assert_array_equal(model.labels_.compute(), expected.labels_.compute())
