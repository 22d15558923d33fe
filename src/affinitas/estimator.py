"""The scikit-learn estimator: it validates, asks the solver, and keeps the answer."""

import sys
import warnings
from functools import partial
from operator import is_
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from affinitas import inputs, metrics
from affinitas.choose.count import scan
from affinitas.metrics.base import Metric, PointSet
from affinitas.model import Model, total_similarity
from affinitas.problem.copies import MergedPoints
from affinitas.progress import progress_bar
from affinitas.runtime import memory, threads
from affinitas.runtime.arrays import Floats, Indices
from affinitas.runtime.progress import Progress
from affinitas.search.placement import on_device
from affinitas.solve.plan import make_plan
from affinitas.solve.solution import Method, Settings, Solution
lazy from affinitas.distributed import blocks, fitting, predicting, tasks

#: Up to this many points, a fit keeps what it needs to build `affinity_matrix_` later.
MATRIX_POINTS = 32_768
_FEW_CELLS = 1 << 16
_KEPT = ("_model", "_training")


class AffinityPropagation(
    AutoRequestMixin,  # type: ignore[misc]
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """Cluster points around exemplars chosen from among them.

    Maximises the net similarity: the exemplars' preferences plus every other point's similarity
    to its exemplar. A replacement for `sklearn.cluster.AffinityPropagation`, whose result it
    gives with `polish=False`, `method="exact"` and numbers for `damping`, `max_iter` and
    `convergence_iter`.

    Parameters
    ----------
    preference : None, "median", "min", "max", "auto", float or array of shape (n_samples,)
        What an exemplar adds to the net similarity; higher gives more clusters. None is the
        median similarity, and "auto" looks for the natural number of clusters. `-inf` bars a
        point from being an exemplar.
    preference_quantile : float in [0, 1], optional
        Use this quantile of the similarities as the preference.
    n_clusters : int, optional
        Find exactly this many exemplars. A preference then counts only if each point has its own.
    affinity : str or callable, default="euclidean"
        "euclidean" (minus the squared distance), "l2", "manhattan", "chebyshev", "cosine",
        "correlation", "haversine", "minimax", "levenshtein", "jaro_winkler", "precomputed", or a
        function `f(point, exemplar)` of two points or, much faster, of two blocks of points.
    distances : bool, optional
        True if the precomputed matrix or the function gives distances, whose negatives are then
        the similarities. The matrix may then also be condensed or triangular. By default, numbers
        that look like distances are refused; False takes them as similarities without a look.
    damping : "auto" or float in [0.5, 1), default="auto"
        The share of each message kept from one iteration to the next.
    max_iter : int, optional
        The most iterations; by default chosen to suit the damping.
    convergence_iter : int, optional
        Stop once the exemplars have stood for this many iterations. By default, stop when the
        messages and the objective have settled.
    polish : bool, default=True
        Go on to add, drop and swap exemplars until no move helps.
    certify : bool, default=False
        Also prove how far the result can be from the best possible.
    method : "auto", "exact" or "approximate", default="auto"
        "exact" passes every message. "approximate" works on representatives or on approximate
        neighbours. "auto" chooses from the data and the parameters.
    n_neighbors : int, optional
        Let each point link only to this many of its most similar candidates.
    n_jobs : int or None, default=-1
        Threads to use; -1 is all cores. The result does not depend on it.
    device : "cpu", "cuda", "cuda:N" or torch.device, default="cpu"
        Where to compare dense vectors. The result does not depend on it.
    copy : bool, default=True
        Keep a copy of the features for `affinity_matrix_`, rather than a reference. The input is
        never changed, and no copy of a precomputed matrix is kept.
    verbose : bool, default=False
        Show the plan and a progress bar on standard error.
    random_state : None, int or RandomState
        Seeds sampling and the search. None is a fixed seed.

    Attributes
    ----------
    cluster_centers_indices_ : ndarray of shape (n_clusters,)
        The exemplars' rows, ascending.
    cluster_centers_ : array of shape (n_clusters, n_features)
        The exemplars themselves, unless `affinity="precomputed"`.
    labels_ : ndarray of shape (n_samples,)
        Each point's position in `cluster_centers_indices_`.
    net_similarity_ : float
        The objective. With `n_clusters` and no preference for each point, exemplars count at the
        median self-similarity.
    preference_ : float or ndarray of shape (n_samples,)
        The preference used; with `n_clusters`, one that gives about that many clusters.
    n_iter_ : int
    converged_ : bool
        Whether the messages settled, or the search ended with no move left to make.
    stop_reason_ : "local_optimum", "settled", "budget" or "max_iter"
        No add, drop or swap helps; the messages settled, and no search was asked for; the search
        was limited to save time or memory; or the messages ran out of iterations.
    plan_ : str
        The stages that ran, in plain words.
    method_ : "exact" or "approximate"
    history_ : dict of arrays, with one item for each iteration
        "n_clusters", "changed", "net_similarity", "drift", "damping" and "active_pairs". The
        net similarity is the messages' own estimate, of whatever problem they ran on.
    shortlist_, stands_out_ : list of int, bool
        With `preference="auto"`: the counts worth a look, and whether the first is natural.
    upper_bound_, optimality_gap_ : float
        With `certify`: a net similarity that no clustering exceeds, and the share of this
        clustering's cost that the best one could save.
    affinity_matrix_ : ndarray of shape (n_samples, n_samples)
        Built on request, for up to 32,768 points.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> X = [[1, 2], [1, 4], [1, 0], [4, 2], [4, 4], [4, 0]]
    >>> AffinityPropagation().fit(X).labels_
    array([0, 0, 0, 1, 1, 1])
    """

    def __init__(
        self,
        *,
        preference: Any = None,
        preference_quantile: float | None = None,
        n_clusters: int | None = None,
        affinity: metrics.Affinity = "euclidean",
        distances: bool | None = None,
        damping: float | str = "auto",
        max_iter: int | None = None,
        convergence_iter: int | None = None,
        polish: bool = True,
        certify: bool = False,
        method: Method = "auto",
        n_neighbors: int | None = None,
        n_jobs: int | None = -1,
        device: Any = "cpu",
        copy: bool = True,
        verbose: bool = False,
        random_state: Any = None,
    ):
        self.preference = preference
        self.preference_quantile = preference_quantile
        self.n_clusters = n_clusters
        self.affinity = affinity
        self.distances = distances
        self.damping = damping
        self.max_iter = max_iter
        self.convergence_iter = convergence_iter
        self.polish = polish
        self.certify = certify
        self.method = method
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs
        self.device = device
        self.copy = copy
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        takes = self.affinity in metrics.NAMES and metrics.resolve(self.affinity).takes
        tags.input_tags.pairwise, tags.input_tags.string = takes == "pairs", takes == "strings"
        tags.input_tags.sparse = takes != "strings"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "labels_" in vars(self) or "cluster_centers_" in vars(self)

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        candidates: Any = None,
        fixed: Any = None,
    ) -> Self:
        """Find the exemplars.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features), or list
            The points. With `affinity="precomputed"`, `X[i, k]` is how well `k` represents `i`,
            and `-inf` or an absent entry of a sparse matrix forbids the pair. A Dask array or
            DataFrame is clustered where it lies, and `labels_` is then a Dask array.
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            A weight of 3 counts like three copies of the row.
        candidates : boolean array of shape (n_samples,), optional
            The points that may be exemplars.
        fixed : boolean array of shape (n_samples,), or row numbers, optional
            The points that must be, whether or not they are candidates. `n_clusters` counts them.
        """
        inputs.check_parameters(**vars(self))
        for name in [name for name in vars(self) if name.endswith("_") or name in _KEPT]:
            delattr(self, name)
        with threads.limit(self.n_jobs), progress_bar(bool(self.verbose)) as progress:
            fit = self._fit_distributed if inputs.is_distributed(X) else self._fit_here
            metric, settings = (
                metrics.resolve(self.affinity, self.distances),
                self._settings(progress),
            )
            fit(X, metric, (sample_weight, candidates, fixed), settings)
        if self.stop_reason_ == "max_iter":
            warnings.warn(self._advice(), ConvergenceWarning, stacklevel=2)
        return self

    def _fit_here(self, X: Any, metric: Metric, roles: tuple[Any, ...], settings: Settings) -> None:
        points = inputs.check_points(X, metric, self._validate, textbook=settings.textbook)
        merged, n_clusters = self._merge(points, roles, settings), inputs.plain(self.n_clusters)
        preference = self._choose_preference(merged, settings)
        plan = make_plan(merged.problem(preference, n_clusters), settings)
        self._announce(str(plan))
        solution = plan.run()
        exemplars, labels = merged.expand(solution.owner, preference, n_clusters)
        self._keep_result(solution, exemplars, labels, solution.net_similarity, settings)
        self._keep_model(points.metric, None if metric.takes == "pairs" else points.data[exemplars])
        if len(points) <= MATRIX_POINTS:
            copies = self.copy and metric.takes != "pairs"
            self._training = points.metric, points.data.copy() if copies else points.data

    def _fit_distributed(
        self, X: Any, metric: Metric, roles: tuple[Any, ...], settings: Settings
    ) -> None:
        needs_all_rows = {
            f"affinity={self.affinity!r}": not metric.serves_partitions,
            "one preference for each point": inputs.per_point(self.preference),
            "method='exact'": self.method == "exact",
            "certify": self.certify,
            "n_neighbors": self.n_neighbors,
        }
        for option in (option for option, given in needs_all_rows.items() if given):
            raise ValueError(f"{option} needs the data in one process; pass X.compute() instead.")
        X, space = self._check_columns(X, reset=True), tasks.Space(metric, self.device)
        parts = fitting.Partitions(X, roles, space, settings.seed)
        self._choose_preference(parts.sample, settings)
        self._announce(parts.describe(settings))
        found = parts.solve(self.preference_, inputs.plain(self.n_clusters), settings)
        self._keep_result(found.coarse, found.exemplars.row, found.labels, found.net, settings)
        self._keep_model(metric, found.exemplars.data)

    def _settings(self, progress: Progress) -> Settings:
        return Settings(
            damping=None if self.damping == "auto" else float(self.damping),
            max_iter=inputs.plain(self.max_iter),
            convergence_iter=inputs.plain(self.convergence_iter),
            polish=self.polish,
            certify=self.certify,
            method=self.method,
            seed=inputs.seed_from(self.random_state),
            progress=progress,
        )

    def _validate(self, X: Any, **rules: Any) -> Any:
        """scikit-learn's validation, which on a few plain points would outlast the fit."""
        plain = (
            type(X) is np.ndarray and X.ndim == 2 and X.dtype == float and 0 < X.size <= _FEW_CELLS
        )
        return X if plain and np.isfinite(X).all() else validate_data(self, X, **rules)

    def _check_columns(self, X: Any, *, reset: bool) -> Any:
        """A Dask collection whose columns are known, and as in the fit."""
        X, no_rows = blocks.with_known_width(X)
        validate_data(self, no_rows, reset=reset, ensure_min_samples=0)
        return X

    @property
    def _has_numeric_preference(self) -> bool:
        """Whether the user's numbers count. One for all points means nothing beside a count."""
        given = not isinstance(self.preference, str | None)
        return given and (not self.n_clusters or inputs.per_point(self.preference))

    def _merge(self, points: PointSet, given: tuple[Any, ...], settings: Settings) -> MergedPoints:
        if points.data.ndim == 2:
            self.n_features_in_ = points.data.shape[1]
        weight, candidates, fixed = given
        roles = inputs.check_roles(len(points), weight, candidates, fixed, self.preference)
        # A number is in the units of the weights; all else is relative to their mean.
        unit = 1.0 if self._has_numeric_preference else float(roles.weight.mean())
        source, n_neighbors = on_device(points.source, self.device), inputs.plain(self.n_neighbors)
        merges = not settings.textbook
        if self.n_clusters and self._has_numeric_preference:
            # To make up a count, a second copy of a cheap point may beat any other point.
            prices = inputs.check_preference(self.preference, len(points))[roles.allowed]
            merges &= prices.min() == prices.max()
        return MergedPoints(source, roles, n_neighbors, merge=merges, unit=unit)

    def _choose_preference(self, merged: MergedPoints, settings: Settings) -> Any:
        """Set `preference_`, and return it for the merged points' unit of weight."""
        named, own = "median" if self.preference is None else self.preference, None
        if self._has_numeric_preference:
            values = inputs.check_preference(named, len(merged.weight))
            preference = values if inputs.per_point(named) else float(values[0])
        elif self.n_clusters:
            preference = merged.neutral
        elif named == "auto":
            found = scan(merged, settings)
            preference = float(found.preference[found.shortlist[0]])
            self.shortlist_ = [len(found.exemplars[row]) for row in found.shortlist]
            self.stands_out_ = found.stands_out
        else:
            level = self.preference_quantile
            level = inputs.QUANTILES[named] if level is None else level
            preference = merged.quantile(level, settings.seed)
        weighted = merged.unit != 1 and not self.n_clusters
        if weighted and not np.allclose(merged.diagonal, merged.neutral, atol=0):
            own = merged.diagonal[merged.group]
        self.preference_: Any = merged.absolute(preference, own)
        return preference

    def _announce(self, plan: str) -> None:
        self.plan_ = plan
        if self.verbose:
            print(f"Plan: {plan}", file=sys.stderr)

    def _keep_result(
        self,
        solution: Solution,
        exemplars: Indices,
        labels: Indices,
        net: float,
        settings: Settings,
    ) -> None:
        problem, (history, stop, exact) = solution.problem, solution.messages
        self.cluster_centers_indices_, self.labels_, self.net_similarity_ = exemplars, labels, net
        self.history_ = {name: history[name] for name in history.dtype.names or ()}
        counts = problem.n_clusters or history["n_clusters"]
        self.history_["net_similarity"] = problem.in_user_terms(history["net_similarity"], counts)
        self.n_iter_, self.method_ = len(history), "exact" if exact else "approximate"
        self.stop_reason_ = solution.stop_reason(settings)
        self.converged_ = stop == "settled" or self.stop_reason_ == "local_optimum"
        if hasattr(self, "shortlist_"):
            # On a narrow plateau the full fit may settle on a count next to the scan's.
            count = len(exemplars)
            self.shortlist_ = [count, *(k for k in self.shortlist_[1:] if k != count)]
        if self.n_clusters:
            self.preference_ = (
                self.preference_ + problem.shared_cost - solution.price / problem.unit
            )
        if self.certify:
            self.upper_bound_, self.optimality_gap_ = solution.certificate()

    def _keep_model(self, metric: Metric, points: Any) -> None:
        exemplars, width = self.cluster_centers_indices_, getattr(self, "n_features_in_", None)
        columns = tuple(getattr(self, "feature_names_in_", ())) or None
        self._model = Model(metric, exemplars, exemplars, points, width, columns)
        if points is not None:
            self.cluster_centers_ = points.copy()

    def _advice(self) -> str:
        damping = self.history_["damping"][-1]
        calmer = f"raise damping above {damping:g} or " if self.damping != "auto" else ""
        return (
            f"Affinity Propagation did not converge in {self.n_iter_} iterations; the result is "
            f"the best clustering that could be made from there. To converge, {calmer}raise "
            "max_iter, or leave damping, max_iter and convergence_iter at their defaults."
        )

    def as_model(self) -> Model:
        """What `save_model` writes: the fitted metric, and the exemplars in `cluster_centers_`."""
        check_is_fitted(self)
        model, centres = vars(self).get("_model"), vars(self).get("cluster_centers_")
        if model is not None and (model.points is None or _are_equal(centres, model.points)):
            return model  # type: ignore[no-any-return]
        # The user has set the centres, which then are no rows of the training data.
        metric = model.metric if model else metrics.resolve(self.affinity, self.distances)
        points = PointSet(metric, metric.validate(centres)) if model else metric.fit(centres)
        numbers, data = np.arange(len(points)), points.data
        width, columns = data.shape[1] if data.ndim == 2 else None, model and model.columns
        if model and width != model.width:
            raise ValueError(f"cluster_centers_ has {width} columns, but X had {model.width}.")
        return Model(points.metric, numbers, numbers, data, width, columns)

    def _new_points(self, X: Any) -> tuple[Model, Any]:
        model = self.as_model()
        if inputs.is_distributed(X) and model.metric.serves_partitions:
            return model, self._check_columns(X, reset=False)
        points = model.metric.validate(X, partial(validate_data, self, reset=False))
        if model.width is not None:
            model.check_width(points.shape[-1])
        return model, points

    def nearest_exemplar(self, X: Any) -> tuple[Indices, Floats]:
        """The cluster of each row, as from `predict`, and its similarity to that exemplar."""
        model, points = self._new_points(X)
        if inputs.is_distributed(points):
            return predicting.assign(points, model, self.device)
        with threads.limit(self.n_jobs):
            return model.assign(points, self.device)

    def transform(self, X: Any) -> Floats:
        """The distance from each row to each exemplar.

        That is the plain distance under "euclidean", one minus a cosine, correlation or
        Jaro-Winkler similarity, and otherwise minus the similarity.
        """
        model, points = self._new_points(X)
        if inputs.is_distributed(points):
            return predicting.distances(points, model)  # type: ignore[no-any-return]
        with threads.limit(self.n_jobs):
            return model.distances(points)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The weighted sum of each row's similarity to its exemplar; for "euclidean", minus the
        inertia. As with `KMeans`, more clusters nearly always score higher."""
        return total_similarity(np.asarray(self.nearest_exemplar(X)[1]), sample_weight)

    @property
    def _n_features_out(self) -> int:
        return len(self.as_model().exemplars)

    def predict(self, X: Any) -> Indices:
        """The cluster of each row's most similar exemplar, or -1 if it may link to none.

        With `affinity="precomputed"`, `X` has shape (n_new, n_training).
        """
        return self.nearest_exemplar(X)[0]

    def __getattr__(self, name: str) -> Any:
        # Not a property, because notebook displays read every property.
        if name != "affinity_matrix_" or "labels_" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        size = len(self.labels_)
        if "_training" not in vars(self):
            raise AttributeError(
                f"affinity_matrix_ is only offered for up to {MATRIX_POINTS:,} points in one "
                "process. nearest_exemplar gives each point's similarity to its exemplar."
            )
        metric, X = self._training
        if metric.takes == "pairs" and not metric.distances:
            return X if sparse.issparse(X) else np.asarray(X)
        memory.require(8 * size**2, "affinity_matrix_", "Use nearest_exemplar instead.")
        with threads.limit(self.n_jobs):
            return metric.among(X).dense()


def _are_equal(a: Any, b: Any) -> bool:
    if type(a) is not type(b) or a.shape != b.shape:
        return False
    if sparse.issparse(a):
        return not (a != b).nnz
    return all(map(is_, a, b, strict=True)) if a.dtype == object else np.array_equal(a, b)
