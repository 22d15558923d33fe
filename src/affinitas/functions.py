"""Affinity Propagation as plain functions of a similarity matrix."""

from typing import Any

from affinitas import inputs, metrics
from affinitas.estimator import AffinityPropagation
from affinitas.problem.copies import MergedPoints
from affinitas.runtime.arrays import Floats
from affinitas.runtime.simd import LANES
from affinitas.solve.messages.state import Messages
from affinitas.solve.rows import build_rows

#: `message_matrices` builds several n x n arrays, so it takes no more points than this.
MESSAGE_POINTS = 5_000


def affinity_propagation(
    S: Any,
    *,
    return_n_iter: bool = False,
    sample_weight: Any = None,
    candidates: Any = None,
    fixed: Any = None,
    **parameters: Any,
) -> tuple[Any, ...]:
    """Cluster from a matrix of similarities, like `sklearn.cluster.affinity_propagation`.

    Takes the keyword parameters of `AffinityPropagation` and its `fit`, except `affinity`. Returns
    the exemplars' indices and the labels, and with `return_n_iter` the number of iterations.
    """
    model = AffinityPropagation(affinity="precomputed", **parameters)
    model.fit(S, sample_weight=sample_weight, candidates=candidates, fixed=fixed)
    found = model.cluster_centers_indices_, model.labels_
    return (*found, model.n_iter_) if return_n_iter else found


def message_matrices(
    S: Any,
    *,
    preference: Any = None,
    damping: float = 0.5,
    n_iter: int = 200,
    distances: bool | None = None,
) -> tuple[Floats, Floats]:
    """The responsibilities and availabilities after exactly `n_iter` iterations.

    For teaching and diagnosis, on up to 5,000 points. `S`, `preference` and `distances` are as for
    `affinity_propagation`. Exemplars are the points where the two diagonals sum to more than zero.
    Forbidden pairs have responsibility `-inf`, as does all of a barred point's column; a point
    with only one choice, or that is someone's only choice, gives that choice `+inf`.
    """
    inputs.check_parameters(preference=preference, damping=damping, max_iter=n_iter or 0)
    points = inputs.check_points(S, metrics.resolve("precomputed", distances), textbook=True)
    size = len(points)
    if size > MESSAGE_POINTS:
        raise ValueError(f"message_matrices takes at most {MESSAGE_POINTS:,} points; got {size:,}.")
    if damping == "auto" or (isinstance(preference, str) and preference == "auto"):  # type: ignore[comparison-overlap]
        raise ValueError("message_matrices does not take 'auto'; give a number.")
    merged = MergedPoints(
        points.source, inputs.check_roles(size, preference=preference), merge=False
    )
    if preference is None or isinstance(preference, str):
        preference = merged.quantile(inputs.QUANTILES[preference or "median"], 0)
    problem = merged.problem(inputs.check_preference(preference, size))
    messages = Messages(build_rows(problem, LANES, messages=True), problem.preference)
    messages.advance(n_iter, damping)
    return messages.matrices()
