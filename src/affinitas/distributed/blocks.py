"""Between Dask collections and lists of delayed blocks of rows."""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import uuid4

import dask
import dask.array
import numpy as np
from dask.highlevelgraph import HighLevelGraph


def later(function: Callable[..., Any], *arguments: Any) -> Any:
    return dask.delayed(function)(*arguments)


def settled(*columns: Any) -> list[Any]:
    """The same values, with those that are Dask DataFrames or Series computed once, together.

    After a shuffle or a merge, each computation may give a partition's rows in another order.
    """
    frames = {j: each for j, each in enumerate(columns) if hasattr(type(each), "divisions")}
    (frames,) = dask.persist(frames)
    return [frames.get(j, each) for j, each in enumerate(columns)]


def with_known_width(data: Any) -> tuple[Any, Any]:
    """The same rows, and their columns without any row."""
    if data.ndim != 2:
        raise ValueError(f"X must have two dimensions; got {data.ndim}.")
    if not isinstance(data, dask.array.Array):
        return data, data._meta
    if np.isnan(data.shape[1]):
        data = data.copy().compute_chunk_sizes()
    return data, np.empty((0, data.shape[1]))


def split(data: Any) -> list[Any]:
    if isinstance(data, dask.array.Array):
        return list(data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed().ravel())
    return list(data.to_delayed())


def joined(blocks: Sequence[Any], lengths: Sequence[float], kind: type, *width: int) -> Any:
    """A Dask array with a chunk for each block, even an empty one. NaN is an unknown length."""
    name, rest = f"affinitas-{uuid4().hex}", (0,) * len(width)
    layer = {(name, j, *rest): block.key for j, block in enumerate(blocks)}
    graph = HighLevelGraph.from_collections(name, layer, blocks)
    return dask.array.Array(graph, name, (tuple(lengths), *((w,) for w in width)), kind)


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
