"""From texts to clusters in one call."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from affinitas import inputs, metrics
from affinitas.estimator import AffinityPropagation
from affinitas.runtime.arrays import Indices
from affinitas.text.encoder import TextEncoder
from affinitas.text.terms import distinctive_terms
from affinitas.text.tokens import check_texts

_GRANULARITY = ("n_clusters", "preference", "preference_quantile")
_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class TextClusters:
    """The result of `cluster_texts`. Printing it lists the largest clusters.

    Attributes
    ----------
    texts : list of str
    labels : ndarray of shape (n_texts,)
        Each text's cluster.
    exemplars : ndarray of shape (n_clusters,)
        For each cluster, the position in `texts` of the text that represents it.
    terms : list of list of str
        For each cluster, the words that set it apart.
    encoder : TextEncoder
    estimator : AffinityPropagation
    """

    texts: list[str]
    labels: Indices
    exemplars: Indices
    terms: list[list[str]]
    encoder: TextEncoder
    estimator: AffinityPropagation

    def predict(self, texts: Iterable[str]) -> Indices:
        """The cluster of each text's most similar exemplar."""
        return self.estimator.predict(self.encoder.transform(texts))

    def __repr__(self) -> str:
        sizes = np.bincount(self.labels)
        lines = [f"{len(self.texts):,} texts in {len(sizes):,} clusters", "cluster    size"]
        for cluster in np.argsort(-sizes, kind="stable")[:_SHOWN]:
            exemplar, terms = self.texts[self.exemplars[cluster]], ", ".join(self.terms[cluster])
            lines.append(f"{cluster:7}{sizes[cluster]:8}  {exemplar[:70]!r}  [{terms}]")
        if len(sizes) > _SHOWN:
            lines.append(f"and {len(sizes) - _SHOWN:,} more")
        return "\n".join(lines)


def cluster_texts(
    texts: Iterable[str],
    *,
    model: str | None = None,
    sample_weight: Any = None,
    candidates: Any = None,
    fixed: Any = None,
    **estimator_parameters: Any,
) -> TextClusters:
    """Group texts by topic, each group around one of its own texts.

    Parameters
    ----------
    texts : iterable of str
    model : str, optional
        The name or folder of a sentence-transformers model. By default nothing is downloaded.
    sample_weight, candidates, fixed : optional
        As in `AffinityPropagation.fit`.
    **estimator_parameters
        Passed to `AffinityPropagation`. The affinity is "cosine", and the preference is "auto"
        unless `n_clusters`, `preference` or `preference_quantile` is given. A `device` serves the
        text model too.
    """
    texts = check_texts(texts)
    if all(estimator_parameters.get(name) is None for name in _GRANULARITY):
        estimator_parameters["preference"] = "auto"
    estimator = AffinityPropagation(**{"affinity": "cosine", **estimator_parameters})
    # Encoding can take minutes, so mistakes are found first.
    inputs.check_parameters(**estimator.get_params())
    inputs.check_roles(len(texts), sample_weight, candidates, fixed)
    if metrics.resolve(estimator.affinity).takes == "strings":
        raise ValueError(
            f"cluster_texts compares topics, not spellings. For {estimator.affinity!r}, fit "
            "AffinityPropagation on the strings and call canonical_forms."
        )
    encoder = TextEncoder(model, device=estimator_parameters.get("device"))
    labels = estimator.fit(
        encoder.fit_transform(texts), None, sample_weight, candidates, fixed
    ).labels_
    terms = distinctive_terms(texts, labels)
    return TextClusters(
        texts, labels, estimator.cluster_centers_indices_, terms, encoder, estimator
    )
