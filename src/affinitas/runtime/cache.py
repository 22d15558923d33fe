"""Compiled kernels on disk. An entry that is stale, damaged or out of reach is only a miss.

numba's own cache watches one source file, and pairs an index with numbered data files, which two
processes can mismatch. Here each variant of a kernel is one file, replaced whole, that starts with
a seal: a digest of its content and of all that it was compiled from.
"""

import hashlib
import pickle
import sys
import time
import uuid
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize

from affinitas.runtime.fingerprint import digest

_VERSIONS = (sys.hexversion, numba.__version__, llvmlite.__version__, np.__version__)
#: The settings of numba that change the code it makes, beside those that name the processor.
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")
#: Setting up numba's compiler takes a fifth of a second. Of what compiled code may link to, it
#: defines only the symbols for reference counting and for hashing strings.
_LATE_SYMBOLS = (b"NRT_", b"_nrt_", b"hashsecret")
_SEAL_BYTES = hashlib.sha256().digest_size
#: Entries unused for this long are deleted. A monthly job keeps its own.
_KEPT_SECONDS = 60 * 86_400


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """What a numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, dispatcher: Any):
        self._dispatcher = dispatcher

    @cached_property
    def _store(self) -> Any:
        """numba's choice of folder and its form for compiled code; None if no folder will do."""
        try:
            return caching.CompileResultCacheImpl(self._dispatcher.py_func)
        except RuntimeError:
            return None

    @property
    def cache_path(self) -> str | None:
        return self._store and self._store.locator.get_cache_path()  # type: ignore[no-any-return]

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self._store is None:
            return None
        path = self._path(signature, context.codegen())
        try:
            content = path.read_bytes()
        except OSError:
            return None
        seal, payload = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
        if seal != self._seal(path, payload):
            return None
        with suppress(OSError):
            path.touch()
        if any(symbol in payload for symbol in _LATE_SYMBOLS):
            context.refresh()
        return self._store.rebuild(context, pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._store is None or not self._store.check_cachable(compiled):
            return
        path = self._path(signature, compiled.codegen)
        payload = serialize.dumps(self._store.reduce(compiled))
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            _delete_unused(path.parent)
            _replace(path, self._seal(path, payload) + payload)

    def _path(self, signature: Any, codegen: Any) -> Path:
        """Variants that are in use side by side have a file each. A new release takes it over."""
        function = self._dispatcher.py_func
        settings = repr([getattr(numba.config, name) for name in _SETTINGS])
        python = sys.implementation.cache_tag, getattr(sys, "abiflags", "")
        variant = digest(function.__module__, signature, codegen.magic_tuple(), settings, python)
        return Path(self._store.locator.get_cache_path(), f"{function.__name__}-{variant[:20]}.nbc")

    def _seal(self, path: Path, payload: bytes) -> bytes:
        origin = digest(path.name, _VERSIONS, self._dispatcher)
        return hashlib.sha256(origin.encode() + payload).digest()


def _replace(path: Path, content: bytes) -> None:
    scratch = path.with_name(f"{uuid.uuid4().hex}.nbc")
    try:
        scratch.write_bytes(content)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _delete_unused(folder: Path) -> None:
    """numba gives each folder of sources its own cache folder, so all such files are ours."""
    for entry in folder.glob("*.nb[ci]"):
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                entry.unlink()
