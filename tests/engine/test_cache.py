"""Compiled kernels on disk, and the private parts of numba that the decorators lean on."""

import errno
import importlib
import inspect
import os
import pkgutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numba
import numpy as np
import pytest
from llvmlite.binding import ExecutionEngine
from numba.core import caching

import affinitas
from affinitas.runtime import fingerprint, threads
from affinitas.runtime.cache import _LATE_SYMBOLS, KernelCache
from affinitas.runtime.jit import kernel

SOURCES = {
    "__init__": "",
    "numbers": "STEP = 1\nOFFSET = 10\nUNREAD = 0\n",
    "shapes": "from typing import NamedTuple\nclass Pair(NamedTuple):\n    a: int\n    b: int\n",
    "helpers": (
        "from affinitas.runtime.jit import inline\n"
        "from .numbers import STEP\n"
        "@inline\ndef following(x, times=1):\n    return x + STEP * times\n"
    ),
    "kernels": (
        "from affinitas.runtime.jit import kernel\n"
        "from . import numbers\nfrom .helpers import following\n"
        "@kernel\ndef advance(x):\n    return following(x) + numbers.OFFSET\n"
        "@kernel\ndef first(pair):\n    return pair.a\n"
        "@kernel\ndef item(array, index):\n    return array[index]\n"
    ),
}


class Package:
    """A small package of kernels. Each `start` imports it afresh, as a new process would."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name, source in SOURCES.items():
            (folder / f"{name}.py").write_text(source)

    def edit(self, module, old, new):
        path = self.folder / f"{module}.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def start(self, module="kernels"):
        for name in [name for name in sys.modules if name.startswith(self.folder.name)]:
            del sys.modules[name]
        return importlib.import_module(f"{self.folder.name}.{module}")

    def advance(self, x=0):
        """The kernel's answer, and whether it came from the cache."""
        advance = self.start().advance
        return advance(x), bool(advance.stats.cache_hits)

    @property
    def entries(self):
        return sorted(self.folder.glob("__pycache__/*"))


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    return Package(tmp_path / f"package_{tmp_path.name}")


@pytest.mark.parametrize(
    ("module", "old", "new", "expected"),
    [
        ("helpers", "x + STEP", "x - STEP", (9, False)),
        ("helpers", "times=1", "times=3", (13, False)),
        ("numbers", "STEP = 1", "STEP = 2", (12, False)),
        ("numbers", "OFFSET = 10", "OFFSET = 20", (21, False)),
        ("numbers", "UNREAD = 0", "UNREAD = 5", (11, True)),
        ("kernels", "@kernel\ndef advance", "# A comment\n\n@kernel\ndef advance", (11, True)),
    ],
)
def test_an_edit_recompiles_only_what_it_changes(package, module, old, new, expected):
    assert package.advance() == (11, False)
    package.edit(module, old, new)
    assert package.advance() == expected
    assert package.advance() == (expected[0], True)
    assert len(package.entries) == 1


def test_a_new_process_runs_cached_code_without_setting_up_the_compiler(package):
    package.advance()
    program = (
        f"import sys; sys.path.append({str(package.folder.parent)!r})\n"
        f"from {package.folder.name}.kernels import advance\n"
        "print(advance(0), 'numba.np.arraymath' in sys.modules, advance(0.5))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": ""}
    found = subprocess.check_output([sys.executable, "-c", program], text=True, env=environment)
    assert found == "11 False 11.5\n"


def test_reordered_fields_of_an_argument(package):
    def first():
        kernels = package.start()
        shapes = importlib.import_module(".shapes", package.folder.name)
        return kernels.first(shapes.Pair(a=1, b=2))

    assert first() == 1
    package.edit("shapes", "a: int\n    b: int", "b: int\n    a: int")
    assert first() == 1


@pytest.mark.parametrize("name", ["cache._VERSIONS", "fingerprint._SIMD"])
def test_new_libraries_or_vector_operations_change_the_seal(name, monkeypatch):
    from affinitas.solve.messages.sweep import iterate

    before = iterate._cache._seal(Path("entry"), b"")
    monkeypatch.setattr(f"affinitas.runtime.{name}", "other")
    assert iterate._cache._seal(Path("entry"), b"") != before


def test_a_process_from_before_an_upgrade_does_not_spoil_the_cache(package):
    running = package.start()
    package.edit("helpers", "x + STEP", "x - STEP")
    assert running.advance(0) == 11
    assert package.advance() == (9, False)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: bytes(len(content)),
        lambda content: content[:2000] + bytes([content[2000] ^ 1]) + content[2001:],
    ],
    ids=["empty", "truncated", "zeros", "one bit"],
)
def test_a_damaged_entry_is_compiled_again(package, damage):
    package.advance()
    [entry] = package.entries
    entry.write_bytes(damage(entry.read_bytes()))
    assert [package.advance(), package.advance()] == [(11, False), (11, True)]


def test_an_entry_serves_only_its_own_signature(package):
    package.advance(0), package.advance(0.5)
    one, other = package.entries
    contents = one.read_bytes(), other.read_bytes()
    one.write_bytes(contents[1]), other.write_bytes(contents[0])
    assert [package.advance(0), package.advance(0.5)] == [(11, False), (11.5, False)]


def test_a_run_that_saves_in_the_middle_of_another_one(package, monkeypatch):
    slow, fast = package.start(), package.start()
    replace = Path.replace

    def overtaken(scratch, path):
        monkeypatch.setattr(Path, "replace", replace)
        assert fast.advance(0.5) == 11.5
        replace(scratch, path)

    monkeypatch.setattr(Path, "replace", overtaken)
    assert slow.advance(0) == 11
    assert [package.advance(0), package.advance(0.5)] == [(11, True), (11.5, True)]


def test_a_full_disk_costs_only_the_cache(package, monkeypatch):
    def write_bytes(path, content):
        path.write_text("part")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    assert package.advance() == (11, False)
    assert package.entries == []


def test_kernels_run_where_no_cache_can_be_written(package, monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert [package.advance(), package.advance()] == [(11, False)] * 2


def test_only_unused_entries_are_deleted(package):
    package.advance()
    [used] = package.entries
    unused = [used.with_name(name) for name in ("gone-1.nbc", "old.py314.nbi")]
    foreign = used.with_name("kernels.pyc")
    for path in used, foreign, *unused:
        path.touch()
        os.utime(path, (0, 0))
    package.advance(0), package.advance(0.5)
    assert [path.exists() for path in (used, foreign, *unused)] == [True, True, False, False]


def test_code_that_checks_bounds_is_kept_apart(package, monkeypatch):
    view = np.arange(9)[:3]
    for checked in None, 1, None, 1:
        monkeypatch.setattr(numba.config, "BOUNDSCHECK", checked)
        item = package.start().item
        if checked:
            with pytest.raises(IndexError):
                item(view, 5)
        else:
            assert item(view, 5) == 5
    assert item.stats.cache_hits


def test_ctrl_c_inside_llvm_is_not_lost_and_breaks_nothing(package, monkeypatch):
    find, interrupted = ExecutionEngine._find_module_ptr, threading.Event()

    def in_a_callback(engine, pointer):
        monkeypatch.setattr(ExecutionEngine, "_find_module_ptr", find)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        interrupted.wait(10)
        return find(engine, pointer)

    advance = package.start().advance
    monkeypatch.setattr(ExecutionEngine, "_find_module_ptr", in_a_callback)
    with pytest.raises(KeyboardInterrupt):
        advance(0)
    interrupted.set()
    assert advance(0) == 11
    assert package.advance() == (11, True)


def test_threads_that_need_one_kernel_compile_it_once(package):
    advance = package.start().advance
    with threads.limit(3):
        assert threads.run(advance, range(3)) == [11, 12, 13]
    assert advance.stats.cache_misses.total() == 1


def test_every_kernel_has_a_digest_of_its_own():
    kernels = {
        value
        for found in pkgutil.walk_packages(affinitas.__path__, "affinitas.")
        if "runtime.jit import"
        in Path(found.module_finder.find_spec(found.name).origin).read_text()
        for value in vars(importlib.import_module(found.name)).values()
        if numba.extending.is_jitted(value)
    }
    assert len({fingerprint.digest(each) for each in kernels}) == len(kernels) > 20


def test_only_simd_extends_numba():
    """No name leads to an overload, so one elsewhere would be missing from the digests."""
    extending = {
        path.name
        for path in Path(affinitas.__file__).parent.rglob("*.py")
        if "numba.extending" in path.read_text()
    }
    assert extending == {"simd.py", "fingerprint.py"}


def test_numba_still_leaves_out_reference_counting():
    def total(array):
        return array[1:][0]

    compiled = kernel(total)
    compiled._cache = caching.NullCache()  # code from a cache cannot be inspected
    assert compiled(np.arange(3)) == 1
    [signature], plain = compiled.signatures, numba.njit(total)
    plain(np.arange(3))
    assert "NRT_" in plain.inspect_llvm(signature)
    assert "NRT_" not in compiled.inspect_llvm(signature), "numba ignores _nrt=False: see jit.py"


def test_numba_still_has_the_private_parts_that_we_use():
    dispatcher, store = numba.njit(lambda: 0), caching.CompileResultCacheImpl
    advice = "numba has changed: see runtime/jit.py and runtime/cache.py"
    assert isinstance(getattr(dispatcher, "_cache", None), caching.NullCache), advice
    assert hasattr(dispatcher, "_compile_for_args"), advice
    assert {"locator", "reduce", "rebuild", "check_cachable"} <= set(dir(store)), advice
    for name in "load_overload", "save_overload":
        ours, theirs = (inspect.signature(getattr(c, name)) for c in (KernelCache, caching.Cache))
        assert len(ours.parameters) == len(theirs.parameters), advice


def test_numbas_compiler_still_defines_only_the_symbols_that_we_know():
    program = (
        "import llvmlite.binding as llvm; from numba.core.registry import cpu_target\n"
        "context, add = cpu_target.target_context, llvm.add_symbol\n"
        "llvm.add_symbol = lambda name, address: (print(name), add(name, address))\n"
        "context.refresh()"
    )
    names = subprocess.check_output([sys.executable, "-c", program]).split()
    unknown = [name for name in names if not any(part in name for part in _LATE_SYMBOLS)]
    assert names
    assert not unknown, "cached code may need these: see runtime/cache.py"
