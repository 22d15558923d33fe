"""Threads, forks and interrupts."""

import _thread
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from naive import TEXTBOOK, blobs

from affinitas import AffinityPropagation
from affinitas.runtime import threads


def fingerprint(d=2, **options):
    model = AffinityPropagation(**options).fit(blobs(2500, 12, d, spread=1.5))
    return model.labels_.tolist(), model.net_similarity_, model.history_["drift"].tolist()


@pytest.mark.parametrize("d", [2, 20])
@pytest.mark.parametrize("options", [{}, TEXTBOOK, {"n_clusters": 5, "certify": True}], ids=str)
def test_any_number_of_threads_gives_the_same_bits(d, options):
    one, two, many = (fingerprint(d, n_jobs=jobs, **options) for jobs in (1, 2, 7))
    assert one == two == many


def test_fits_from_several_python_threads():
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fingerprint, [20] * 3)) == [fingerprint(20)] * 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fit_in_a_forked_child():
    expected = fingerprint(20)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fingerprint, [20]).get(120) == expected


def test_ctrl_c_stops_an_endless_fit():
    expected = fingerprint()
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        fingerprint(**TEXTBOOK | {"max_iter": 10**9, "convergence_iter": 10**9})
    assert fingerprint() == expected


def test_a_helper_gives_up_when_the_caller_does():
    started, stopped = threading.Event(), threading.Event()

    def item(_):
        if threading.current_thread() is threading.main_thread():
            started.wait(10)
            raise KeyboardInterrupt
        started.set()
        try:
            while not stopped.wait(0.001):
                threads.checkpoint()
        finally:
            stopped.set()

    with threads.limit(2), pytest.raises(KeyboardInterrupt):
        threads.run(item, range(2))
    assert stopped.wait(10)


def test_no_number_of_jobs_follows_joblib():
    with threads.limit(None):
        assert threads.count() == 1
    with joblib.parallel_config(n_jobs=3), threads.limit(None):
        assert threads.count() == 3
