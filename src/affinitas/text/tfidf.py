"""Features that need no model: TF-IDF of words and of pieces of words."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any, Self

import numpy as np

from affinitas.runtime.arrays import Array
from affinitas.text.tokens import count_parts, grams, is_unspaced, words

_MOST_FEATURES = 24_000
#: A feature of only one text links nothing, so it counts for less: enough to tell texts apart.
_LONE = 0.3
#: What a gram counts for, beside a whole word.
_GRAM = 0.15


def _features(word: str) -> dict[str, float]:
    """Characters and their pairs for Chinese; elsewhere the word and its 3- and 4-grams.

    The grams join inflections and misspellings. They also make long words outweigh short ones,
    which does the work of a stop list in any language.
    """
    if is_unspaced(word):
        return dict(Counter(grams(word, (1, 2))))
    whole = f"<{word}>"
    return dict.fromkeys(grams(whole, (3, 4)), _GRAM) | {whole: 1.0}


class Tfidf:
    """A vocabulary and each feature's inverse document frequency."""

    def __init__(self, vocabulary: list[str], idf: Array):
        self._columns = {feature: column for column, feature in enumerate(vocabulary)}
        self._idf = idf

    @classmethod
    def fit(cls, texts: list[str]) -> Self:
        features, frequency = cache(_features), Counter[str]()
        for text in texts:
            # Not a set, whose order would break ties differently in each process.
            frequency.update({part: 1 for word in words(text) for part in features(word)}.keys())
        # Texts without a word still need a column to be zero in.
        kept = dict(frequency.most_common(_MOST_FEATURES)) or {"": 1}
        counts = np.array(list(kept.values()))
        idf = 1 + np.log((1 + len(texts)) / (1 + counts))
        return cls(list(kept), np.where(counts > 1, idf, _LONE * idf))

    def transform(self, texts: list[str]) -> Any:
        rows = count_parts(texts, _features, self._columns)
        rows.data = np.sqrt(rows.data) * self._idf[rows.indices]
        return rows.astype(np.float32)

    def state(self) -> dict[str, Array]:
        vocabulary = np.frombuffer("\n".join(self._columns).encode(), np.uint8)
        return {"vocabulary": vocabulary, "idf": self._idf}

    @classmethod
    def from_state(cls, state: Mapping[str, Array]) -> Self:
        return cls(state["vocabulary"].tobytes().decode().split("\n"), state["idf"])
