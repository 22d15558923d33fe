"""A model's answers for the rows of a Dask collection, as lazy Dask arrays."""

from collections.abc import Sequence
from typing import Any

import dask.array
import numpy as np

from affinitas.distributed import blocks
from affinitas.distributed.blocks import later, opaque
from affinitas.distributed.tasks import on_one_thread
from affinitas.model import Model
from affinitas.runtime.arrays import Floats, Indices


def assign(data: Any, model: Model, device: Any) -> tuple[Any, Any]:
    """Each row's cluster, and its similarity to that exemplar."""
    return assign_blocks(blocks.split(data), _lengths(data), model, device)


def assign_blocks(
    parts: list[Any], lengths: Sequence[float], model: Model, device: Any
) -> tuple[Any, Any]:
    shared = opaque(model)
    found = [later(_assign, part, shared, device) for part in parts]
    return (
        blocks.joined([each[0] for each in found], lengths, np.intp),
        blocks.joined([each[1] for each in found], lengths, np.float64),
    )


def distances(data: Any, model: Model) -> Any:
    shared = opaque(model)
    found = [later(_distances, part, shared) for part in blocks.split(data)]
    return blocks.joined(found, _lengths(data), np.float64, len(model.exemplars))


def _lengths(data: Any) -> Sequence[float]:
    known = isinstance(data, dask.array.Array)
    return list(data.chunks[0]) if known else [np.nan] * data.npartitions


@on_one_thread
def _assign(block: Any, model: Model, device: Any) -> tuple[Indices, Floats]:
    if not block.shape[0]:
        return np.empty(0, np.intp), np.empty(0)
    return model.assign(model.metric.validate(block), device)


@on_one_thread
def _distances(block: Any, model: Model) -> Floats:
    if not block.shape[0]:
        return np.empty((0, len(model.exemplars)))
    return model.distances(model.metric.validate(block))
