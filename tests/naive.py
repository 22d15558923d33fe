"""Slow, dense and obvious versions of what the library does, and inputs to try them on."""

import numpy as np
from scipy import optimize, sparse
from scipy.spatial.distance import cdist

TEXTBOOK = dict(polish=False, method="exact", damping=0.9, max_iter=1000, convergence_iter=50)  # noqa: C408
KINDS = ("features", "ties", "duplicates", "asymmetric", "sparse")


def neg_sq(X, Y=None):
    return -cdist(X, X if Y is None else Y, "sqeuclidean")


def blobs(n, k=3, d=2, spread=0.4, seed=0):
    """Point i belongs to blob i % k; the blobs' centres are at least 5 apart."""
    rng = np.random.default_rng(seed)
    side = int(np.ceil(np.sqrt(k)))
    centres = np.zeros((k, d))
    centres[:, :2] = 6 * np.column_stack(np.divmod(np.arange(k), side)) + rng.random((k, 2))
    return centres[np.arange(n) % k] + spread * rng.normal(size=(n, d))


def random_matrix(kind, n, rng):
    if kind == "asymmetric":
        S = -rng.random((n, n))
        np.fill_diagonal(S, 0)
        return S
    X = rng.normal(size=(n, 2))
    if kind == "ties":
        X = rng.integers(6, size=(n, 3)).astype(float)
    if kind == "duplicates":
        X = X[rng.integers(n // 2 + 1, size=n)]
    S = neg_sq(X)
    if kind == "sparse":
        S[(rng.random((n, n)) < rng.uniform(0.4, 0.95)) & ~np.eye(n, dtype=bool)] = -np.inf
    return S


def stored(S):
    """The finite entries as a sparse matrix, zeros included."""
    rows, columns = np.nonzero(np.isfinite(S))
    return sparse.csr_array((S[rows, columns], (rows, columns)), shape=S.shape)


def with_preference(S, preference):
    S = np.array(S, dtype=float)
    np.fill_diagonal(S, preference)
    return S


def messages(S, preference, damping):
    """Yield the responsibilities and availabilities after each of Frey and Dueck's iterations.

    Infinite messages are settled first: a barred point's column is dropped, a point with one choice
    forces that exemplar, and neither it nor the exemplar has anything more to say.
    """
    S = with_preference(S, preference)
    n, barred = len(S), np.isneginf(np.diag(S))
    S[:, barred] = -np.inf
    single = np.isfinite(S).sum(axis=1) == 1
    forced = np.isin(np.arange(n), S[single].argmax(axis=1))
    speaking = np.flatnonzero(~single & ~forced)
    R, A = np.zeros((n, n)), np.zeros((n, n))
    while True:
        for i in speaking:
            rivals = np.where(np.eye(n, dtype=bool), -np.inf, A[i] + S[i]).max(axis=1)
            R[i] = damping * R[i] + (1 - damping) * (S[i] - rivals)
        for k in np.flatnonzero(~barred):
            support = np.maximum(R[:, k], 0)
            support[k] = 0
            total = np.inf if forced[k] else R[k, k] + support.sum()
            fresh = np.minimum(0, total - support)
            fresh[k] = support.sum()
            A[:, k] = damping * A[:, k] + (1 - damping) * fresh
        yield R[speaking][:, ~barred], A[speaking][:, ~barred], np.ix_(speaking, ~barred)


def net_similarity(S, preference, exemplars, weight=None):
    """The objective of a set of exemplars. Weights need similarities that peak at zero."""
    values = S[:, exemplars].max(axis=1)
    if weight is not None:  # a weightless point still needs an exemplar
        np.multiply(values, weight, out=values, where=values > -np.inf)
    values[exemplars] = np.broadcast_to(preference, len(S))[exemplars]
    return values.sum()


def optimum(S, preference, n_clusters=None):
    """The best net similarity, by integer programming."""
    S = with_preference(S, preference)
    n = len(S)
    rows, columns = np.nonzero(np.isfinite(S) & np.isfinite(np.diag(S)))
    pairs, own = np.arange(len(rows)), np.zeros(n, int)
    own[rows[rows == columns]] = pairs[rows == columns]
    ones = np.ones(len(pairs))
    one_each = sparse.csr_array((ones, (rows, pairs)), shape=(n, len(pairs)))
    only_open = sparse.eye_array(len(pairs)) - sparse.csr_array(
        (ones, (pairs, own[columns])), shape=(len(pairs),) * 2
    )
    rules = [optimize.LinearConstraint(one_each, 1, 1), optimize.LinearConstraint(only_open, ub=0)]
    if n_clusters:
        rules.append(optimize.LinearConstraint(1.0 * (rows == columns), n_clusters, n_clusters))
    found = optimize.milp(
        -S[rows, columns],
        constraints=rules,
        integrality=rows == columns,
        bounds=(0, 1),
        options={"mip_rel_gap": 0},
    )
    return S[rows, columns][found.x > 1e-6] @ found.x[found.x > 1e-6] if found.success else None


def best_neighbour(S, preference, exemplars, weight=None):
    """The best net similarity one add, drop or swap away."""
    chosen, others = list(exemplars), np.setdiff1d(np.arange(len(S)), exemplars)
    kept = [chosen] + [chosen[:j] + chosen[j + 1 :] for j in range(len(chosen))]
    sets = [each for each in kept[1:] if each] + [[*each, k] for each in kept for k in others]
    return max(net_similarity(S, preference, each, weight) for each in sets)


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))
