"""Digests of all that decides a kernel's machine code.

numba merges a kernel's helpers into it and freezes the constants that it reads, whichever module
they come from. So a digest follows the names in the code. It is taken from the objects in memory,
since the files may have been upgraded after they were imported.
"""

import hashlib
import pickle
from collections.abc import Iterator
from types import CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any, cast

from numba import types
from numba.extending import is_jitted

from affinitas.runtime import simd


def digest(*values: Any) -> str:
    """Of kernels, numba's types, and constants. Comments and line numbers do not count."""
    return hashlib.sha256(repr(list(_facts(values, []))).encode()).hexdigest()


def _facts(value: Any, seen: list[Any]) -> Iterator[object]:
    if value is None or type(value) in (bool, int, float, str, bytes):
        yield value
    elif isinstance(value, tuple):
        yield len(value), getattr(value, "_fields", None)
        for item in value:
            yield from _facts(item, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable
        yield from _facts(value.co_consts, seen)
    elif isinstance(value, types.BaseTuple):
        yield from _facts((getattr(value, "instance_class", None), value.types), seen)
    elif isinstance(value, types.Type):
        yield str(value)
    elif isinstance(value, type) and hasattr(value, "_fields"):
        yield value.__module__, value.__qualname__, value._fields
        yield from _facts(tuple(cast(Any, value)._field_defaults.items()), seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif getattr(value, "__module__", None) == simd.__name__:
        yield _SIMD, [name for name, known in vars(simd).items() if known is value]
    elif is_jitted(value):
        yield sorted(value.targetoptions.items())
        yield from _facts(value.py_func, seen)
    elif isinstance(value, FunctionType):
        yield from _function_facts(value, seen)
    else:
        yield pickle.dumps(value)


def _function_facts(function: FunctionType, seen: list[Any]) -> Iterator[object]:
    if function in seen:
        yield seen.index(function)
        return
    seen.append(function)
    yield function.__module__, function.__qualname__
    cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
    read = tuple(_values_read(function.__code__, function.__globals__))
    yield from _facts((function.__code__, function.__defaults__, cells, read), seen)


def _values_read(code: CodeType, scope: dict[str, Any]) -> Iterator[Any]:
    """The globals that the code names, and what it names in those that are our own modules."""
    scopes = [scope]
    for names in scopes:
        for value in (names[name] for name in code.co_names if name in names):
            # An attribute may share its name with Python code that no kernel could call.
            if not isinstance(value, FunctionType | LazyImportType):
                yield value
            if _is_ours(value, scope) and not any(vars(value) is other for other in scopes):
                scopes.append(vars(value))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _values_read(inner, scope)


def _is_ours(value: Any, scope: dict[str, Any]) -> bool:
    package = scope["__name__"].partition(".")[0]
    return isinstance(value, ModuleType) and value.__name__.partition(".")[0] == package


#: `simd` extends numba itself, with operators that no name leads to, so all of its code counts.
_SIMD = digest(cast(Any, simd.__spec__).loader.get_code(simd.__name__))
