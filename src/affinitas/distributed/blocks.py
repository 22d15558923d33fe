"""Between Dask collections and lists of delayed blocks of rows."""

from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array
import numpy as np


def later(function: Callable[..., Any], *arguments: Any) -> Any:
    return dask.delayed(function)(*arguments)


def settled(*columns: Any) -> list[Any]:
    """The same values, with those that are Dask DataFrames or Series computed once, together.

    After a shuffle or a merge, each computation may give a partition's rows in another order.
    """
    frames = {j: each for j, each in enumerate(columns) if hasattr(type(each), "divisions")}
    (frames,) = dask.persist(frames)
    return [frames.get(j, each) for j, each in enumerate(columns)]


def split(data: Any) -> list[Any]:
    if isinstance(data, dask.array.Array):
        return list(data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed().ravel())
    return list(data.to_delayed())


def joined(blocks: Sequence[Any], lengths: Sequence[float], kind: type) -> Any:
    """A one-dimensional Dask array. A length that is not known is NaN."""
    pieces = zip(blocks, lengths, strict=True)
    return dask.array.concatenate([dask.array.from_delayed(b, (n,), kind) for b, n in pieces])


def lengths(data: Any) -> list[int]:
    if isinstance(data, dask.array.Array) and not np.isnan(data.shape[0]):
        return list(data.chunks[0])
    return list(dask.compute(*(later(len, block) for block in split(data))))


def aligned(name: str, values: Any, wanted: list[int]) -> list[Any]:
    """One value for each row, in blocks of the wanted lengths. A lone value serves every row."""
    if dask.is_dask_collection(values):
        pieces = [later(np.asarray, block, float) for block in split(values)]
        values = joined(pieces, lengths(values), float)
    elif np.ndim(values) == 0:
        return [values] * len(wanted)
    values = dask.array.asarray(values)
    if values.shape != (sum(wanted),):
        raise ValueError(f"{name} must hold one value for each of the {sum(wanted)} points.")
    return split(values.rechunk((tuple(wanted),)))


def opaque(value: Any) -> Any:
    """An argument that Dask puts in the graph once, and passes on without taking it apart."""
    return dask.delayed([value], traverse=False)[0]
