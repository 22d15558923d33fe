"""What makes a column of lists an embedding, and how a person is shown one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .spelling import as_text, is_list, join

_LEAST_WIDTH = 16  # shorter lists are more often boxes, colours or scores by month
_SHOWN = 3


def as_vectors(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The column as plain lists, if it holds lists of numbers."""
    if isinstance(column.type, pa.BaseExtensionType):  # such as Arrow's tensors
        column = pa.chunked_array([c.storage for c in column.chunks], column.type.storage_type)
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
    numeric = is_list(column.type) and any(is_kind(column.type.value_type) for is_kind in kinds)
    return column if numeric else None


def vector_lengths(vectors: pa.ChunkedArray) -> NDArray[np.int64]:
    """Zero where there is no list."""
    return np.asarray(pc.list_value_length(vectors).fill_null(0), np.int64)


def embedding_width(column: pa.ChunkedArray) -> int | None:
    if (vectors := as_vectors(column)) is None:
        return None
    lengths = vector_lengths(vectors)
    width = int(lengths.max(initial=0))
    return width if width >= _LEAST_WIDTH and np.isin(lengths, (0, width)).all() else None


def abridge(embedding: pa.ChunkedArray) -> pa.ChunkedArray:
    """The first few numbers of each list, as text."""
    vectors = as_vectors(embedding)
    starts = as_text(pc.list_slice(vectors, 0, _SHOWN, return_fixed_size_list=False))
    return pc.if_else(vector_lengths(vectors) > 0, join(pc.utf8_rtrim(starts, "]"), ", …]"), "")
