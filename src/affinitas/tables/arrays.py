"""Arrays of numbers, in the formats of NumPy, SciPy and Matrix Market."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
lazy from scipy.io import mmread

from .source import Source
from .table import some

type Array = NDArray[Any] | scipy.sparse.csr_array


def read_array(source: Source) -> Array:
    array = _load_market(source) if source.format == "mtx" else _load_numpy(source)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or 0 in array.shape:
        raise ValueError(
            f"{source.name} holds {array.dtype} of shape {array.shape}, not rows of real numbers"
        )
    array = array.reshape(-1, 1) if array.ndim == 1 else array
    return scipy.sparse.csr_array(array) if scipy.sparse.issparse(array) else array


def _load_market(source: Source) -> Any:
    try:
        return mmread(source.file(), spmatrix=False)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{source.name} is not a Matrix Market file: {error}") from error


def _load_numpy(source: Source) -> Any:
    """Of an archive, only the array wanted: the others may be large, or pickled."""
    file = source.file()
    with _blaming(source):
        loaded = np.load(file, "r" if isinstance(file, Path) else None, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return loaded
    with loaded:
        names = loaded.files
        if {"format", "shape", "data"} <= set(names):
            with _blaming(source):
                matrix = scipy.sparse.load_npz(source.file())
                if hasattr(matrix, "check_format"):
                    matrix.check_format()  # compiled code trusts the indices
            return matrix
        wanted = source.options.array or (names[0] if len(names) == 1 else None)
        if wanted not in names:
            raise ValueError(f"{source.name} holds the arrays {some(names)}; name one with --array")
        with _blaming(source):
            return np.asarray(loaded[wanted])  # a member that is no array comes as bytes


@contextmanager
def _blaming(source: Source) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, NotImplementedError) as error:
        raise ValueError(f"{source.name} is not an array of numbers saved by NumPy") from error
