"""Checking what users pass, with errors that name the cause."""

import sys
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, check_random_state

from affinitas.runtime.arrays import Array, Flags, Floats, slices
from affinitas.similarity.metrics import METRICS, STRING_METRICS

Affinity = str | Callable[..., Any]
#: The named preferences that are quantiles of the similarities.
QUANTILES = {"min": 0.0, "median": 0.5, "max": 1.0}


def _whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _named(value: Any, *names: str) -> bool:
    return isinstance(value, str) and value in names


def _within(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and low <= float(value) <= high


_COUNT = ("None or an integer of at least 1", lambda v: v is None or (_whole(v) and v >= 1))
_FLAG = ("True or False", lambda v: isinstance(v, bool | np.bool_))
_RULES: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "preference": (
        "None, 'median', 'min', 'max', 'auto', a number, or one number for each point",
        lambda v: not isinstance(v, str) or v in (*QUANTILES, "auto"),
    ),
    "preference_quantile": ("None or in [0, 1]", lambda v: v is None or _within(v, 0, 1)),
    "affinity": (
        f"a function or one of {', '.join(map(repr, METRICS))}",
        lambda v: callable(v) or _named(v, *METRICS),
    ),
    "damping": (
        "'auto' or in the range [0.5, 1)",
        lambda v: _named(v, "auto") or (_within(v, 0.5, 1) and v < 1),
    ),
    "method": (
        "'auto', 'exact' or 'approximate'",
        lambda v: _named(v, "auto", "exact", "approximate"),
    ),
    "n_jobs": ("None or an integer other than 0", lambda v: v is None or (_whole(v) and v != 0)),
    "verbose": ("True, False or an integer", lambda v: isinstance(v, Integral | np.bool_)),
    **dict.fromkeys(("n_clusters", "max_iter", "convergence_iter", "n_neighbors"), _COUNT),
    **dict.fromkeys(("polish", "certify", "copy"), _FLAG),
}


def check_parameters(**parameters: Any) -> None:
    for name, value in parameters.items():
        if name in _RULES and not _RULES[name][1](value):
            raise ValueError(f"{name} must be {_RULES[name][0]}; got {value!r}.")
    if all(parameters.get(name) is not None for name in ("preference", "preference_quantile")):
        raise ValueError("Give preference or preference_quantile, not both.")


def plain(count: Any) -> int | None:
    """A checked count as a Python integer, since small NumPy ones overflow."""
    return None if count is None else int(count)


def seed_from(random_state: Any) -> int:
    """None is reproducible too."""
    if random_state is None:
        return 0
    return int(check_random_state(random_state).randint(2**31))


def is_distributed(data: Any) -> bool:
    """Whether this is a Dask collection."""
    return hasattr(data, "__dask_graph__") and hasattr(data, "to_delayed")


def _from_tensor(data: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch is None or not torch.is_tensor(data):
        return data
    tensor = data.detach().cpu()
    # NumPy has no bfloat16.
    return (
        tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor
    ).numpy()


def check_data(data: Any, affinity: Affinity, check: Callable[..., Any] = check_array) -> Any:
    """Points as their source takes them. `check` validates numeric matrices."""
    data = _from_tensor(data)
    if affinity == "precomputed":
        return check(data, accept_sparse=True, ensure_all_finite=False)
    if affinity in STRING_METRICS:
        return _strings(data, affinity)
    if callable(affinity) and not (sparse.issparse(data) or _is_matrix(data)):
        return _objects(data)
    return check(data, accept_sparse="csr")


def check_points(
    data: Any,
    affinity: Affinity,
    sample_weight: Any = None,
    candidates: Any = None,
    check: Callable[..., Any] = check_array,
) -> tuple[Any, Floats, Flags]:
    """Points to fit, their weights, and which of them may be exemplars."""
    data = check_data(data, affinity, check)
    if affinity == "precomputed":
        _check_square(data)
    size = data.shape[0]
    weight = check_weights(sample_weight, size)
    require_weight(weight.sum())
    return data, weight, check_candidates(candidates, size)


def require_weight(total: float) -> None:
    if not total:
        raise ValueError("Every sample_weight is zero; at least one must be positive.")


def _is_matrix(data: Any) -> bool:
    try:
        array = np.asarray(data)
    except ValueError:  # rows of different lengths
        return False
    return array.ndim == 2 and array.dtype.kind in "biuf"


def _objects(data: Any) -> Array:
    if isinstance(data, str | bytes) or not hasattr(data, "__len__"):
        raise ValueError(f"X must be a sequence of points; got a {type(data).__name__}.")
    if not len(data):
        raise ValueError("X is empty: there are no points to cluster.")
    return np.fromiter(np.asarray(data) if hasattr(data, "ndim") else data, object, len(data))


def _strings(data: Any, affinity: Affinity) -> Array:
    column = getattr(data, "ndim", 1) == 2 and data.shape[1] == 1
    items = _objects(np.asarray(data)[:, 0] if column else data)
    for i, item in enumerate(items):
        if not isinstance(item, str):
            raise ValueError(f"{affinity!r} takes a list of strings, but item {i} is {item!r}.")
    return items


def _check_square(matrix: Any) -> None:
    """Refuse a similarity matrix that is not square, and warn of one that holds distances."""
    size = matrix.shape[0]
    if matrix.shape[1] != size:
        raise ValueError(f"The matrix of similarities must be square; got shape {matrix.shape}.")
    if size < 2 or matrix.diagonal().any():
        return
    if sparse.issparse(matrix):
        stored = matrix.tocoo()
        off_diagonal = stored.data[stored.row != stored.col]
        suspect = 0 < len(off_diagonal) <= stored.nnz - size and off_diagonal.min() > 0
    else:
        # Identical points put a few zeros among distances.
        rows = matrix[:: max(1, size // 8)]
        suspect = np.count_nonzero(rows > 0) >= 0.75 * len(rows) * (size - 1)
        suspect = suspect and all(matrix[part].min() >= 0 for part in slices(size, 256))
    if suspect:
        warnings.warn(
            "This matrix looks like distances: its diagonal is zero and the rest is positive. "
            "Affinity Propagation takes similarities, where higher means closer, so negate it.",
            stacklevel=4,
        )


def _per_point(name: str, values: Any, size: int) -> Floats:
    try:
        array = np.array(_from_tensor(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numeric: {error}.") from None
    if array.shape not in ((), (size,)):
        raise ValueError(
            f"{name} must hold one value for each of the {size} points; got shape {array.shape}."
        )
    array = np.full(size, array)
    if len(broken := np.flatnonzero(~(array < np.inf))):
        kind = "NaN" if np.isnan(array[broken[0]]) else "infinity"
        raise ValueError(f"{name} contains {kind}, first at point {broken[0]}.")
    return array


def per_point(preference: Any) -> bool:
    return bool(np.size(_from_tensor(preference)) > 1)


def check_preference(preference: Any, size: int) -> Floats:
    preference = _from_tensor(preference)
    single = np.shape(preference) == (1,)
    return _per_point("preference", np.ravel(preference)[0] if single else preference, size)


def check_weights(sample_weight: Any, size: int) -> Floats:
    if sample_weight is None:
        return np.ones(size)
    weight = _per_point("sample_weight", sample_weight, size)
    if weight.min() < 0:
        raise ValueError(f"sample_weight is negative at point {np.argmax(weight < 0)}.")
    return weight


def check_candidates(candidates: Any, size: int) -> Flags:
    if candidates is None:
        return np.ones(size, bool)
    flags = _per_point("candidates", candidates, size)
    if not np.isin(flags, (0, 1)).all():
        raise ValueError("candidates must be True or False for each point.")
    return flags.astype(bool)
