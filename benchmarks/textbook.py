"""Textbook mode beside scikit-learn and naffprop: time, peak memory, and whether answers agree."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from common import (
    NUMBERS,
    TEXTBOOK,
    apart,
    arguments,
    fit,
    header,
    load,
    product_pass,
    row,
    seconds,
    similarities,
    timed,
    warm,
)

#: The least speed-up over the faster peer.
TARGETS = {"faces": 30, "s1": 100, "s3": 100, "a3": 100, "mnist_5k": 300, "pendigits": 150}


def one_fit(library, folder, name):
    S = similarities(load(folder, name))
    options = {"affinity": "precomputed", "preference": float(np.median(S[:: 1 + len(S) // 4000]))}
    if library == "affinitas":
        from affinitas import AffinityPropagation

        took, model = warm(lambda: AffinityPropagation(**options, **TEXTBOOK).fit(S), 2)
    else:
        module = __import__(library, fromlist=["AffinityPropagation"])
        took, model = timed(
            lambda: module.AffinityPropagation(**options, **NUMBERS, random_state=0).fit(S)
        )
    return took, list(model.cluster_centers_indices_), model.n_iter_


def from_features(folder, name):
    """What features, and then the default median, add to a fit, in passes of `X @ X.T`."""
    from affinitas import AffinityPropagation

    arrays = load(folder, name)
    X, S = arrays["X"], similarities(arrays)
    whole, model = warm(lambda: AffinityPropagation(**TEXTBOOK).fit(X), 2)
    given = {"preference": model.preference_, **TEXTBOOK}
    features = warm(lambda: AffinityPropagation(**given).fit(X), 2)[0]
    matrix = warm(lambda: AffinityPropagation(affinity="precomputed", **given).fit(S), 2)[0]
    one = product_pass(X)
    return (
        seconds(whole),
        seconds(one),
        f"{(features - matrix) / one:.1f}",
        f"{(whole - features) / one:.1f}",
    )


def sweep_rate(folder, name):
    """Iterations 100 to 300 alone, beside two threads that update as many bytes in order.

    An active pair's column and similarity are read, and one message is read and written.
    """
    S = similarities(load(folder, name))
    options = {"affinity": "precomputed", "preference": float(np.median(S[:: 1 + len(S) // 4000]))}
    options |= TEXTBOOK | {"convergence_iter": 1000}
    (short, _), (long, model) = (
        warm(lambda last=last: fit(S, **options | {"max_iter": last}), 2) for last in (100, 300)
    )
    each, pairs = (long - short) / 200, model.history_["active_pairs"][100:].mean()
    halves = np.ones((2, 2, int(20 * pairs / 32)))

    def stream(half):
        for _ in range(200):
            np.add(half[0], half[1], out=half[0])

    with ThreadPoolExecutor(2) as pool:
        streamed = warm(lambda: list(pool.map(stream, halves)))[0] / 200
    rates = 28 * pairs / each, 1.5 * halves.nbytes / streamed
    return seconds(each), f"{pairs / len(S):.0f}", *(f"{rate / 1e9:.0f} GB/s" for rate in rates)


def main():
    options = arguments(__doc__)
    small = ["noise_20", "noise_100"]
    names = options.cases or small + (list(TARGETS) if options.data else ["digits", "blobs_2d"])
    header(
        "input",
        "affinitas",
        "scikit-learn",
        "naffprop",
        "speed-up",
        "target",
        "same exemplars, iterations",
    )
    agreed = True
    for name in names:
        runs = [
            apart(one_fit, each, options.data, name)
            for each in ("affinitas", "sklearn.cluster", "naffprop")
        ]
        (ours, *answer), (theirs, *reference), (other, *_) = (result for result, _ in runs)
        shared = len(set(answer[0]) & set(reference[0]))
        # Either member of a two-point cluster serves equally; scikit-learn's noise picks one.
        agreed &= len(answer[0]) == len(reference[0]) and shared >= 0.9 * len(reference[0])
        row(
            name,
            *(f"{seconds(result[0])}, {peak:,.0f} MB" for result, peak in runs),
            f"{min(theirs, other) / ours:.3g}×",
            f"{TARGETS.get(name, 1)}×",
            f"{shared} of {len(reference[0])}, {answer[1]} and {reference[1]}",
        )
    header("features", "whole fit", "one `X @ X.T`", "passes added by features", "by the median")
    for name in names:
        if name not in small and "X" in load(options.data, name):
            row(name, *apart(from_features, options.data, name)[0])
    header("sweep", "one iteration", "active pairs a row", "moved", "by a plain `a += b`")
    for name in names:
        if name not in small:
            row(name, *apart(sweep_rate, options.data, name)[0])
    sys.exit(None if agreed else "The answers differ from scikit-learn's.")


if __name__ == "__main__":
    main()
