"""Arrays of numbers, in the formats of NumPy, SciPy and Matrix Market."""

import io
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from affinitas.runtime import memory

from .market import read_market
from .source import Source
from .table import some

type Array = NDArray[Any] | scipy.sparse.csr_array

# A sparse file claims its shape for nothing, while each row and column costs memory and time.
_MAX_EMPTY_ROWS, _MAX_COLUMNS = 10_000_000, 1 << 27


def read_array(source: Source) -> Array:
    array = read_market(source) if source.format == "mtx" else _load_numpy(source)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or 0 in array.shape:
        raise ValueError(
            f"{source.name} holds {array.dtype} of shape {array.shape}, not rows of real numbers"
        )
    array = array.reshape(-1, 1) if array.ndim == 1 else array
    if not scipy.sparse.issparse(array):
        return array
    rows, columns = array.shape
    if rows - array.nnz > _MAX_EMPTY_ROWS or columns > _MAX_COLUMNS:
        raise ValueError(
            f"{source.name} claims {rows:,} rows of {columns:,} columns for {array.nnz:,} entries; "
            f"leave out the empty ones, as the limits are {_MAX_EMPTY_ROWS:,} empty rows and "
            f"{_MAX_COLUMNS:,} columns"
        )
    return scipy.sparse.csr_array(array)


def _load_numpy(source: Source) -> Any:
    """Of an archive, only the array wanted: the others may be large, or pickled."""
    file = source.file()
    with file.open("rb") if isinstance(file, Path) else nullcontext(file) as stream:
        size = stream.seek(0, io.SEEK_END)
        _check_whole(stream, size, source)
    with _blaming(source):
        loaded = np.load(file, "r" if isinstance(file, Path) else None, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return loaded
    with loaded:
        names = loaded.files
        if {"format", "shape", "data"} <= set(names):
            _check_members(loaded.zip, names, source)
            with _blaming(source):
                matrix = scipy.sparse.load_npz(source.file())
                if hasattr(matrix, "check_format"):
                    matrix.check_format()  # compiled code trusts the indices
            return matrix
        wanted = source.options.array or (names[0] if len(names) == 1 else None)
        if wanted not in names:
            raise ValueError(f"{source.name} holds the arrays {some(names)}; name one with --array")
        _check_members(loaded.zip, [str(wanted)], source)
        with _blaming(source):
            return np.asarray(loaded[wanted])  # a member that is no array comes as bytes


def _check_members(archive: zipfile.ZipFile, names: list[str], source: Source) -> None:
    members = [m for m in archive.infolist() if m.filename.removesuffix(".npy") in names]
    size = sum(member.file_size for member in members)
    memory.require(size, f"The numbers in {source.name}", "An .npy file is read from the disk.")
    for member in members:
        with _blaming(source):
            stream = archive.open(member)
        with stream:
            _check_whole(stream, member.file_size, source)


def _check_whole(stream: IO[bytes], size: int, source: Source) -> None:
    """NumPy allocates what an `.npy` header claims before it reads. Leaves the stream rewound."""
    npy = np.lib.format
    stream.seek(0)
    if stream.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX:
        with _blaming(source):
            is_first_version = stream.read(2) == b"\1\0"
            read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            shape, _, kind = read(stream)
        if not kind.hasobject and math.prod(shape) * kind.itemsize > size - stream.tell():
            raise ValueError(
                f"{source.name} is cut short: it claims {kind} of shape {shape} in {size:,} bytes"
            )
    stream.seek(0)


@contextmanager
def _blaming(source: Source) -> Iterator[None]:
    try:
        yield
    except (
        ValueError,
        KeyError,
        TypeError,
        OverflowError,
        RuntimeError,
        TokenError,
    ) as error:
        raise ValueError(f"{source.name} is not an array of numbers saved by NumPy") from error
