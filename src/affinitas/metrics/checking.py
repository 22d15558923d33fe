"""Users' data as numbers, strings or objects, or an error that names the way out."""

import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from affinitas.runtime import memory, threads
from affinitas.runtime.arrays import Array, slices

#: The square of a larger number, times the dimension, overflows float64.
_LARGEST = 2e153


def from_tensor(data: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch is None or not torch.is_tensor(data):
        return data
    tensor = data.detach().cpu()
    # NumPy has no bfloat16.
    return (
        tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor
    ).numpy()


def check_numbers(data: Any, name: str, check: Callable[..., Any], **rules: Any) -> Any:
    """A dense or sparse matrix of numbers for the metric of this name."""
    data = from_tensor(data)
    try:
        numbers = check(data, **{"accept_sparse": "csr"} | rules)
        # A DataFrame of mixed types gets through the first check as objects.
        return check_array(numbers, **rules) if numbers.dtype == object else numbers
    except (ValueError, TypeError) as error:
        if (advice := _advice(data, name, str(error))) is None:
            raise
        raise ValueError(advice) from None


def _advice(data: Any, name: str, complaint: str) -> str | None:
    """Our own words, where scikit-learn's would send the user the wrong way."""
    if isinstance(data, str | os.PathLike):
        return f"X is the path or text {str(data)!r:.80}. Read the file first, and pass its data."
    if "contains NaN" in complaint:
        row, column = _first_nan(data)
        return (
            f"X contains NaN, first at row {row}, column {_column_name(data, column)}. Drop such "
            "rows, or fill the gaps first, as sklearn.impute.SimpleImputer does."
        )
    if sparse.issparse(data) or "feature names" in complaint:
        return None
    cells = np.asarray(data, dtype=object)
    if cells.ndim not in (1, 2) or not cells.size:
        return None
    columns = cells.reshape(len(cells), -1).T
    worded = [j for j, column in enumerate(columns) if any(map(_is_word, column))]
    if worded and len(columns) == 1:
        return (
            f"X holds strings, but {name!r} compares numbers. For names or spellings pass "
            "affinity='levenshtein', and for topics use affinitas.text.cluster_texts."
        )
    if worded:
        names = ", ".join(_column_name(data, j) for j in worded[:8])
        return (
            f"{name!r} compares numbers, but X holds text or categories in column"
            f"{'s' * (len(worded) > 1)} {names}. Leave them out, or encode them first, as "
            "sklearn.preprocessing.OneHotEncoder does."
        )
    if "Expected 2D array, got 1D" in complaint and condensed_size(len(cells)) > 2:
        return (
            f"X is a vector of {len(cells):,} numbers. If they are condensed distances, as from "
            "pdist, pass affinity='precomputed' and distances=True. Reshape your data with "
            "X.reshape(-1, 1) if they are one feature, or X.reshape(1, -1) if they are one point."
        )
    return None


def _is_word(cell: object) -> bool:
    if not isinstance(cell, str):
        return False
    try:
        float(cell)
    except ValueError:
        return True
    return False


def _first_nan(data: Any) -> tuple[int, int]:
    if sparse.issparse(data):
        stored = data.tocsr().tocoo()
        place = np.argmax(np.isnan(stored.data))
        return stored.row[place], stored.col[place]
    values = check_array(data, ensure_all_finite=False)
    return divmod(int(np.argmax(np.isnan(values))), int(values.shape[1]))


def _column_name(data: Any, column: int) -> str:
    return repr((column_names(data) or range(column + 1))[column])


def column_names(data: Any) -> list[str]:
    """Of any DataFrame or Arrow table, if some are strings; otherwise none."""
    arrow = hasattr(type(data), "column_names")  # whose `columns` are the cells
    names = list(data.column_names if arrow else getattr(data, "columns", ()))
    return list(map(str, names)) if any(isinstance(name, str) for name in names) else []


def condensed_size(pairs: int) -> int:
    """How many points have this many pairs, or 0 if no number of points does."""
    size = round((2 * pairs + 0.25) ** 0.5 + 0.5)
    return size if size * (size - 1) == 2 * pairs else 0


def check_objects(data: Any) -> Array:
    """Any sequence as an array of its items."""
    if isinstance(data, str | bytes) or not hasattr(data, "__len__"):
        raise ValueError(f"X must be a sequence of points; got a {type(data).__name__}.")
    if not len(data):
        raise ValueError("X is empty: there are no points to cluster.")
    return np.fromiter(np.asarray(data) if hasattr(data, "__array__") else data, object, len(data))


def one_column(data: Any) -> Any:
    """The cells of a series, an Arrow array or a table of one column. Anything else as it is."""
    if not hasattr(data, "__array__"):
        return data
    cells = np.asarray(data, dtype=object)
    return cells[:, 0] if cells.ndim == 2 and cells.shape[1] == 1 else cells


def check_magnitude(data: Any, least: float = 0.0) -> Any:
    """The data, unless it is so large, or smaller than `least`, that float64 cannot square it."""
    values = data.data if sparse.issparse(data) else data
    if values.dtype.itemsize >= 8 and values.dtype.kind == "f" and values.size:
        parts = slices(len(values), (1 << 17) * len(values) // values.size)
        size = max(threads.run(lambda part: max(-values[part].min(), values[part].max()), parts))
        if size > _LARGEST / np.sqrt(data.shape[1]) or 0 < size < least:
            raise ValueError(
                f"The largest feature value is {size:.3g}, and squared distances at that scale do "
                "not fit in float64. Rescale the features."
            )
    return data


def as_dense(data: Any) -> Array:
    if not sparse.issparse(data):
        return np.asarray(data)
    size = 8 * data.shape[0] * data.shape[1]
    memory.require(size, "Making the sparse input dense", "Use 'cosine' or 'euclidean'.")
    return np.asarray(data.toarray())
