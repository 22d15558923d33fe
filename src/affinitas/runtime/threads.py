"""A thread pool for serial `nogil` kernels.

numba's own parallel layers die in a forked child or under two Python threads; this survives both.
Callers cut work into blocks that depend on the data alone, so the thread count never shows in a
result.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any

from joblib import cpu_count, effective_n_jobs
from threadpoolctl import ThreadpoolController

from affinitas.runtime import cgroups

_jobs: ContextVar[int] = ContextVar("jobs", default=-1)
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


@cache
def _cores() -> int:
    """joblib knows the affinity mask, but of the quotas only that of the outermost cgroup."""
    return min([int(cpu_count()), *cgroups.core_quotas()])


@contextmanager
def limit(n_jobs: int | None) -> Iterator[None]:
    """Use `n_jobs` threads inside the block: -1 is every core, -2 all but one, None joblib's."""
    token = _jobs.set(n_jobs or effective_n_jobs(None))
    try:
        yield
    finally:
        _jobs.reset(token)


def count() -> int:
    """How many threads the current caller may use."""
    jobs = _jobs.get()
    return jobs if jobs > 0 else max(1, _cores() + 1 + jobs)


def checkpoint() -> None:
    """Between the steps of a long item: give up if its caller has, say on Ctrl-C."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(256, thread_name_prefix="affinitas")


def run_sheltered[R](function: Callable[..., R], *arguments: Any) -> R:
    """Call `function` where no signal can interrupt it. Ctrl-C ends only the wait for it."""
    checkpoint()
    if threading.current_thread() is not threading.main_thread():
        return function(*arguments)
    return _pool().submit(function, *arguments).result()


def run[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order. The caller works too, and so answers Ctrl-C."""
    helpers = min(count(), len(items)) - 1 if len(items) > 1 else 0
    if helpers <= 0:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = list(reversed(range(len(items))))

    def work() -> None:
        try:
            with limit(1):
                while True:
                    try:
                        index = waiting.pop()
                    except IndexError:
                        return
                    results[index] = function(items[index])
        finally:
            waiting.clear()

    def assist() -> None:
        with _abandoned.set(abandoned), serial_blas.in_this_thread():
            work()

    abandoned = threading.Event()
    futures = [_pool().submit(assist) for _ in range(helpers)]
    try:
        work()
        started = [future for future in futures if not future.cancel()]
        wait(started)
    finally:
        abandoned.set()
    for future in started:
        future.result()
    return results


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs matrix products on the pool."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limits = _controller().limit(limits=1, user_api="blas")
            self._users += 1

    def in_this_thread(self) -> AbstractContextManager[Any]:
        """BLAS that is built on OpenMP keeps a limit for each thread."""
        return (
            _controller().select(user_api="openmp").limit(limits=1)
            if self._users
            else nullcontext()
        )

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limits.restore_original_limits()


_controller = cache(ThreadpoolController)
serial_blas = _SerialBlas()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=serial_blas.reset)
