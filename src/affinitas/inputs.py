"""Checking what users pass, with errors that name the cause."""

import warnings
from collections.abc import Callable, Set
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_array, check_random_state

from affinitas import metrics
from affinitas.metrics import polarity
from affinitas.metrics.base import Metric, PointSet
from affinitas.metrics.checking import from_tensor
from affinitas.problem.copies import Roles
from affinitas.runtime.arrays import Flags, Floats

#: A distance further below zero than this is no rounding error.
_NEGATIVE = 1e-6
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
        f"a function or one of {', '.join(map(repr, metrics.NAMES))}",
        lambda v: callable(v) or _named(v, *metrics.NAMES),
    ),
    "damping": (
        "'auto' or in the range [0.5, 1)",
        lambda v: _named(v, "auto") or (_within(v, 0.5, 1) and v < 1),
    ),
    "method": (
        "'auto', 'exact' or 'approximate'",
        lambda v: _named(v, "auto", "exact", "approximate"),
    ),
    "distances": ("None, True or False", lambda v: v is None or _FLAG[1](v)),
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


def check_points(
    data: Any, metric: Metric, check: Callable[..., Any] = check_array, *, textbook: bool = False
) -> PointSet:
    """Points to fit. `check` validates numeric matrices, and `textbook` mode only warns."""
    if isinstance(data, PointSet):
        return data
    points = metric.fit(data, check)
    if not metric.is_supplied or (metric.distances is not None and not metric.distances):
        return points
    what = "affinity function" if metric.takes == "objects" else "matrix"
    if metric.distances:
        if len(first := polarity.first_numbers(points.source)) and np.median(first) > _NEGATIVE:
            raise ValueError(
                f"distances=True was given, but the {what} has negative numbers. If higher means "
                "closer, pass distances=False."
            )
    elif polarity.holds_distances(points.source):
        message = (
            f"The {what} seems to hold distances, where higher means farther, but Affinity "
            "Propagation takes similarities. Pass distances=True, or distances=False if higher "
            "does mean closer."
        )
        if not textbook:
            raise ValueError(message)
        warnings.warn(message, stacklevel=4)
    return points


def check_roles(
    size: int,
    sample_weight: Any = None,
    candidates: Any = None,
    fixed: Any = None,
    preference: Any = None,
) -> Roles:
    """A fixed point need not be among the candidates, but a preference may not bar it."""
    weight, fixed = check_weights(sample_weight, size), check_fixed(fixed, size)
    require_weight(weight.sum())
    allowed = check_candidates(candidates, size) | fixed
    if not isinstance(preference, str | None):
        allowed &= check_preference(preference, size) > -np.inf
    if (barred := fixed & ~allowed).any():
        raise ValueError(f"Point {np.argmax(barred)} is fixed, but its preference is -inf.")
    return Roles(weight, allowed, fixed)


def check_fixed(fixed: Any, size: int) -> Flags:
    """From a mask or from indices. Zeros and ones for more than two points are a mask."""
    flags = np.zeros(size, bool)
    if fixed is None:
        return flags
    given = np.atleast_1d(sorted(fixed) if isinstance(fixed, Set) else from_tensor(fixed))
    if given.dtype == bool or (
        given.shape == (size,) and size > 2 and np.isin(given, (0, 1)).all()
    ):
        return check_candidates(given, size, "fixed")
    if given.size and (given.ndim > 1 or given.dtype.kind not in "iu"):
        raise ValueError("fixed must be True or False for each point, or a list of row numbers.")
    if len(outside := given[(given >= size) | (given < -size)]):
        raise ValueError(f"fixed names row {outside[0]}, but the rows are 0 to {size - 1}.")
    flags[given.astype(np.intp)] = True
    return flags


def require_weight(total: float) -> None:
    if not total:
        raise ValueError("Every sample_weight is zero; at least one must be positive.")


def _per_point(name: str, values: Any, size: int) -> Floats:
    try:
        array = np.array(from_tensor(values), dtype=np.float64)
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
    return bool(np.size(from_tensor(preference)) > 1)


def check_preference(preference: Any, size: int) -> Floats:
    preference = from_tensor(preference)
    single = np.shape(preference) == (1,)
    return _per_point("preference", np.ravel(preference)[0] if single else preference, size)


def check_weights(sample_weight: Any, size: int) -> Floats:
    if sample_weight is None:
        return np.ones(size)
    weight = _per_point("sample_weight", sample_weight, size)
    if weight.min() < 0:
        raise ValueError(f"sample_weight is negative at point {np.argmax(weight < 0)}.")
    return weight


def check_candidates(candidates: Any, size: int, name: str = "candidates") -> Flags:
    if candidates is None:
        return np.ones(size, bool)
    flags = _per_point(name, candidates, size)
    if not np.isin(flags, (0, 1)).all():
        raise ValueError(f"{name} must be True or False for each point.")
    return flags.astype(bool)
