"""Texts as vectors to cluster under `affinity="cosine"`."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils.extmath import randomized_svd

from affinitas.runtime.arrays import Array
from affinitas.text.tokens import check_texts, words


def _tokens(text: str) -> list[str]:
    return words(text) or [" "]


class TextEncoder:
    """Turn texts into vectors, with TF-IDF or with a sentence-transformers model."""

    def __init__(self, model: str | None = None):
        self.model = model
        self._state: dict[str, Array] = {"model": np.array(model or "")}

    def fit_transform(self, texts: Iterable[str]) -> Array:
        texts = check_texts(texts)
        if not self.model:
            tfidf = TfidfVectorizer(analyzer=_tokens, max_features=20_000)
            axes = randomized_svd(tfidf.fit_transform(texts), 100, random_state=0)[2]
            self._state["axes"] = (axes * tfidf.idf_).T.astype(np.float32)
            self._state["terms"] = tfidf.get_feature_names_out().astype(str)
        return self.transform(texts)

    def transform(self, texts: Iterable[str]) -> Array:
        texts = check_texts(texts)
        if self.model:
            from sentence_transformers import SentenceTransformer

            return np.asarray(SentenceTransformer(self.model).encode(texts))
        terms: Any = self._state["terms"].tolist()
        counts = TfidfVectorizer(analyzer=_tokens, vocabulary=terms, use_idf=False)
        return np.asarray(counts.fit_transform(texts) @ self._state["axes"], np.float32)

    def state(self) -> dict[str, Array]:
        return self._state

    @classmethod
    def from_state(cls, state: Mapping[str, Array]) -> Self:
        encoder = cls(str(state["model"]) or None)
        encoder._state = dict(state)
        return encoder
