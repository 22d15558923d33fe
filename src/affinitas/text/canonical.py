"""One spelling for each group of variants."""

from collections.abc import Iterable

from sklearn.utils.validation import check_is_fitted

from affinitas.estimator import AffinityPropagation
from affinitas.text.tokens import check_texts


def canonical_forms(strings: Iterable[str], model: AffinityPropagation) -> dict[str, str]:
    """From each string to its cluster's exemplar, in order of first appearance.

    `model` must have been fitted on these strings, or on their vectors, in this order.
    """
    strings = check_texts(strings)
    check_is_fitted(model, "labels_")
    if len(strings) != len(model.labels_):
        raise ValueError(
            f"Got {len(strings)} strings, but the model was fitted on {len(model.labels_)}."
        )
    exemplars = model.cluster_centers_indices_[model.labels_]
    return {variant: strings[row] for variant, row in zip(strings, exemplars, strict=True)}
