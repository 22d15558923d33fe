"""The decorators that compile kernels.

Kernels never allocate: callers hand them their scratch space. That lets them run without
reference counting, whose atomic updates would otherwise make threads fight over cache lines.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba
from numba.core import event

from affinitas.runtime import threads
from affinitas.runtime.cache import KernelCache

if numba.config.DISABLE_JIT:
    raise RuntimeError("affinitas has no uncompiled form: unset NUMBA_DISABLE_JIT.")


_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use, cached on disk wherever a cache folder can be written."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(dispatcher)
    # Raised inside the compiler, Ctrl-C would be lost in LLVM's callbacks or leave it half set up.
    dispatcher._compile_for_args = partial(threads.run_sheltered, dispatcher._compile_for_args)
    return cast(F, dispatcher)


def helper[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call, without the slow-to-build Python entry."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline[F: Callable[..., Any]](function: F) -> F:
    """A helper that is always merged into its caller."""
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Tells a person at a terminal why the first fit waits."""

    shown = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.shown and module.startswith("affinitas."):
            self.shown = True
            if sys.stderr is not None and sys.stderr.isatty():
                print("affinitas: compiling for this machine, once only...", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Nothing to say: the work simply goes on."""


event.register("numba:compile", _CompileNotice())
