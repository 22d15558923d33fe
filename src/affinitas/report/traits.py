"""What sets each cluster apart from the whole."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from affinitas.runtime.arrays import Array, Floats, Indices

Trait = dict[str, Any]
#: How many of each kind a cluster lists.
_MOST = 5


def numeric(features: Mapping[str, Array], labels: Indices, weight: Floats) -> list[list[Trait]]:
    """The features whose mean in the cluster is most standard deviations from the overall mean."""
    names, count = list(features), labels.max() + 1
    means, scores = np.zeros((2, count, len(names)))
    overall = np.zeros(len(names))
    for j, column in enumerate(features.values()):
        values = column.astype(np.float64)
        known = np.isfinite(values)
        values, share = np.where(known, values, 0.0), weight * known
        if not share.any():
            continue
        share /= share.sum()
        overall[j] = np.sum(share * values)
        values -= overall[j]
        spread, totals = np.sqrt(np.sum(share * values**2)), np.bincount(labels, share)
        shift = np.bincount(labels, share * values) / np.where(totals, totals, 1)
        means[:, j] = overall[j] + shift
        if spread > 1e-12 * abs(overall[j]):
            scores[:, j] = shift / spread
    best = np.argsort(-np.abs(scores), axis=1, kind="stable")[:, :_MOST]
    return [
        [
            {
                "name": names[j],
                "mean": float(f"{means[c, j]:.7g}"),
                "overall": float(f"{overall[j]:.7g}"),
                "score": round(scores[c, j], 2),
            }
            for j in best[c]
            if abs(scores[c, j]) >= 0.1
        ]
        for c in range(count)
    ]


def categorical(
    columns: Mapping[str, list[str]], labels: Indices, weight: Floats
) -> list[list[Trait]]:
    """The values that are far more common in the cluster than overall."""
    sizes, totals = np.bincount(labels), np.bincount(labels, weight)
    found: list[list[Trait]] = [[] for _ in sizes]
    for name, cells in columns.items():
        values = list(dict.fromkeys(cells))
        if len(values) > min(1000, len(cells) / 4):
            continue
        code = {value: j for j, value in enumerate(values)}
        codes = np.fromiter(map(code.__getitem__, cells), np.intp, len(cells))
        table = sparse.csr_array((weight, (labels, codes))).tocoo()
        share = table.data / np.where(totals, totals, 1)[table.row]
        overall = (np.bincount(codes, weight) / (weight.sum() or 1))[table.col]
        for j in np.flatnonzero((share - overall >= 0.2) & (sizes[table.row] >= 3)):
            found[table.row[j]].append(
                {
                    "name": name,
                    "value": values[table.col[j]],
                    "share": round(share[j], 3),
                    "overall": round(overall[j], 3),
                }
            )
    return [sorted(each, key=lambda t: t["overall"] - t["share"])[:_MOST] for each in found]
