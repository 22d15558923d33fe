"""Default and certified fits beside textbook mode and the peers, at two preferences."""

import naffprop
import numpy as np
from common import (
    GENERATED,
    NUMBERS,
    PEER_POINTS,
    TEXTBOOK,
    arguments,
    header,
    load,
    row,
    seconds,
    similarities,
    timed,
    warm,
)
from scipy import sparse
from sklearn import cluster

from affinitas import AffinityPropagation


def peers_best(arrays, preference):
    """The higher net similarity of scikit-learn and naffprop, both at their defaults."""
    S, nets = similarities(arrays), []
    for library in (cluster, naffprop):
        model = library.AffinityPropagation(
            affinity="precomputed", preference=preference, random_state=0
        ).fit(S)
        if len(exemplars := model.cluster_centers_indices_):
            served = S[np.arange(len(S)), exemplars[model.labels_]]
            served[exemplars] = preference
            nets.append(served.sum())
    return max(nets, default=-np.inf)


def main():
    options = arguments(__doc__, peers="also run the peers on sets of up to this many points")
    names = options.cases or (
        sorted(path.stem for path in options.data.glob("*/*.npz")) if options.data else GENERATED
    )
    header(
        "input",
        "points",
        "preference",
        "clusters",
        "default",
        "textbook",
        "certified",
        "gain on textbook",
        "on peers",
        "gap",
    )
    gaps = []
    for name in names:
        arrays = dict(load(options.data, name))
        if "D" in arrays:
            arrays["S"] = -arrays["D"].astype(float)
        if not arrays.keys() & {"X", "S", "s"}:  # another kind of problem
            continue
        X = arrays.get("X", arrays.get("S"))
        X = sparse.csr_array((arrays["s"], (arrays["row"], arrays["col"]))) if X is None else X
        if (size := X.shape[0]) > 20_000:
            continue
        affinity = "euclidean" if "X" in arrays else "precomputed"
        median = AffinityPropagation(affinity=affinity).fit(X).preference_
        for factor in (1, 20):

            def fit(X=X, affinity=affinity, preference=median * factor, **more):
                return AffinityPropagation(affinity=affinity, preference=preference, **more).fit(X)

            default, model = warm(fit, 0.2)
            proving, proof = timed(lambda: fit(certify=True), 0.2)
            plain, textbook = timed(lambda: fit(**TEXTBOOK), 0.2)
            net = model.net_similarity_
            runs_peers = size <= min(options.peers, PEER_POINTS) and not sparse.issparse(X)
            gaps.append(proof.optimality_gap_)
            row(
                name if model.converged_ else f"{name} (unconverged)",
                size,
                f"{factor} × median",
                len(model.cluster_centers_indices_),
                *map(seconds, (default, plain, proving)),
                f"{textbook.net_similarity_ / net - 1:+.3%}",
                f"{peers_best(arrays, median * factor) / net - 1:+.3%}" if runs_peers else "",
                f"{gaps[-1]:.3%}",
            )
    print(
        f"\nMedian certified gap: {np.median(gaps):.3%} (target 0.3%). Textbook mode is {NUMBERS}."
    )


if __name__ == "__main__":
    main()
