"""The words that set each cluster apart."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from affinitas.text.tokens import check_texts, words


def distinctive_terms(texts: Iterable[str], labels: Any, top: int = 5) -> list[list[str]]:
    """For each cluster, up to `top` words that are common in it and rare outside it."""
    inside = [Counter[str]() for _ in range(max(labels) + 1)]
    overall = Counter[str]()
    for text, label in zip(check_texts(texts), labels, strict=True):
        inside[label].update(words(text))
        overall.update(words(text))
    return [sorted(c, key=lambda w: -(c[w] ** 2) / overall[w])[:top] for c in inside]
