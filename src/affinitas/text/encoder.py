"""Texts as vectors to cluster under `affinity="cosine"`: features, projected and smoothed."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from affinitas.runtime.arrays import Array, slices
from affinitas.text.pretrained import Pretrained
from affinitas.text.smoothing import Landmarks
from affinitas.text.tfidf import Tfidf
from affinitas.text.tokens import check_texts

#: The encoder learns from at most this many texts, and then works on this many at a time.
_SAMPLE = 20_000


def _dimension(n_texts: int) -> int:
    """How many axes to keep. Few texts support few; the rest would be noise."""
    return int(np.clip(1.6 * n_texts**0.5, 10, 128))


class TextEncoder:
    """Turn texts into short unit vectors in which a topic is a tight group.

    A text's features are projected on the main axes of the training texts and blended with its
    neighbours among them. The result is deterministic, and ignores the order of the training texts
    and repeats among them. Without a model, a text with no known word or piece becomes zeros.

    Parameters
    ----------
    model : str or path, optional
        The name or folder of a sentence-transformers model. By default the features are TF-IDF,
        which needs no download and serves languages with spaces and without.
    """

    _features: Tfidf | Pretrained
    _axes: Array
    _landmarks: Landmarks

    def __init__(self, model: str | os.PathLike[str] | None = None):
        self.model = os.fspath(model) if model else None

    def fit_transform(self, texts: Iterable[str]) -> Array:
        """Learn from the texts, and return a float32 row of at most 128 numbers for each."""
        texts = check_texts(texts)
        distinct = sorted(set(texts))
        distinct = [distinct[row] for row in np.random.default_rng(0).permutation(len(distinct))]
        sample = distinct[:_SAMPLE]
        self._features = Pretrained(self.model) if self.model else Tfidf.fit(sample)
        features = self._features.transform(sample)
        size = _dimension(len(sample))
        axes = randomized_svd(normalize(features), size, n_iter=4, random_state=0)[2]
        self._axes = axes.T.astype(np.float16, order="C")
        projected = self._project(features)
        self._landmarks = Landmarks.fit(projected)
        return self._encode(texts, distinct, [self._landmarks.smooth(projected)])

    def transform(self, texts: Iterable[str]) -> Array:
        """A row for each text; for a training text, exactly its row from `fit_transform`."""
        self._check_fitted()
        texts = check_texts(texts)
        return self._encode(texts, list(dict.fromkeys(texts)), [])

    def state(self) -> dict[str, Array]:
        """All that was learnt, as plain arrays for `numpy.savez`. A model is kept by its name."""
        self._check_fitted()
        return {**self._features.state(), "axes": self._axes, **self._landmarks._asdict()}

    @classmethod
    def from_state(cls, state: Mapping[str, Array]) -> Self:
        """The encoder that gave this `state()`."""
        encoder = cls(str(state["model"]) if "model" in state else None)
        try:
            model = encoder.model
            encoder._features = Pretrained(model) if model else Tfidf.from_state(state)
            encoder._axes = state["axes"]
            encoder._landmarks = Landmarks(state["places"], state["targets"])
        except KeyError as error:
            raise ValueError(f"The text encoder's state is incomplete: {error}") from error
        axes, (places, targets) = encoder._axes, encoder._landmarks
        fits = axes.ndim == 2 and places.shape == targets.shape == (len(places), axes.shape[1])
        if not fits or not (model or len(axes) == len(state["idf"])):
            raise ValueError("The arrays of the text encoder's state do not fit together.")
        return encoder

    def _check_fitted(self) -> None:
        if not hasattr(self, "_landmarks"):
            raise NotFittedError("This TextEncoder is not fitted yet. Call fit_transform first.")

    def _project(self, features: Any) -> Array:
        # A sparse product works row by row, so its rounding does not depend on the batch.
        return np.asarray(normalize(features @ self._axes.astype(np.float32)))

    def _encode(self, texts: list[str], distinct: list[str], done: list[Array]) -> Array:
        """The rows of `texts`, given the rows of the first blocks of `distinct`."""
        blocks = done + [
            self._landmarks.smooth(self._project(self._features.transform(distinct[part])))
            for part in slices(len(distinct), _SAMPLE)[len(done) :]
        ]
        position = {text: row for row, text in enumerate(distinct)}
        return np.concatenate(blocks)[[position[text] for text in texts]]
