"""Texts as vectors to cluster under `affinity="cosine"`: features, projected and smoothed."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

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


def _shuffled(texts: list[str]) -> list[str]:
    """The distinct texts, in a random order that depends on nothing else."""
    distinct = sorted(set(texts))
    return [distinct[row] for row in np.random.default_rng(0).permutation(len(distinct))]


class TextEncoder(  # type: ignore[call-arg]
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
    auto_wrap_output_keys=None,
):
    """Turn texts into short unit vectors in which a topic is a tight group.

    A text's features are projected on the main axes of the training texts and blended with its
    neighbours among them. The result is deterministic, and ignores the order of the training texts
    and repeats among them. Without a model, a text with no known word or piece becomes zeros.

    Parameters
    ----------
    model : str or path, optional
        The name or folder of a sentence-transformers model. By default the features are TF-IDF,
        which needs no download and serves languages with spaces and without.
    prompt : str, optional
        What the model reads before each text. By default, what it declares or is known to need.
    device : str or torch.device, optional
        Where the model runs. By default, on a GPU if there is one. It is not part of the state.
    """

    _features: Tfidf | Pretrained
    _axes: Array
    _landmarks: Landmarks
    # scikit-learn would take any argument but `X` and `y` for metadata to route.
    __metadata_request__fit: ClassVar = {"texts": UNUSED}
    __metadata_request__transform: ClassVar = {"texts": UNUSED}

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        prompt: str | None = None,
        device: Any = None,
    ):
        self.model = model
        self.prompt = prompt
        self.device = device

    def fit(self, texts: Iterable[str], y: Any = None) -> Self:
        """Learn from the texts. `y` is ignored."""
        self._learn(_shuffled(check_texts(texts)))
        return self

    def fit_transform(self, texts: Iterable[str], y: Any = None) -> Array:
        """Learn from the texts, and return a float32 row of at most 128 numbers for each."""
        texts = check_texts(texts)
        distinct = _shuffled(texts)
        projected = self._learn(distinct)
        return self._encode(texts, distinct, [self._landmarks.smooth(projected)])

    def transform(self, texts: Iterable[str]) -> Array:
        """A row for each text; for a training text, exactly its row from `fit_transform`."""
        check_is_fitted(self)
        texts = check_texts(texts)
        return self._encode(texts, list(dict.fromkeys(texts)), [])

    def state(self) -> dict[str, Array]:
        """All that was learnt, as plain arrays for `numpy.savez`. A model is kept by its name."""
        check_is_fitted(self)
        return {**self._features.state(), "axes": self._axes, **self._landmarks._asdict()}

    @classmethod
    def from_state(cls, state: Mapping[str, Array]) -> Self:
        """The encoder that gave this `state()`."""
        encoder = cls()
        try:
            if "model" in state:
                encoder._features = pretrained = Pretrained.from_state(state)
                encoder.model, encoder.prompt = pretrained.model, pretrained.prompt
            else:
                encoder._features = Tfidf.from_state(state)
            encoder._axes = state["axes"]
            encoder._landmarks = Landmarks(state["places"], state["targets"])
        except KeyError as error:
            raise ValueError(f"The text encoder's state is incomplete: {error}") from error
        axes, (places, targets) = encoder._axes, encoder._landmarks
        fits = axes.ndim == 2 and places.shape == targets.shape == (len(places), axes.shape[1])
        if not fits or not ("model" in state or len(axes) == len(state["idf"])):
            raise ValueError("The arrays of the text encoder's state do not fit together.")
        return encoder

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_landmarks")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags

    @property
    def _n_features_out(self) -> int:
        return int(self._axes.shape[1])

    def _learn(self, distinct: list[str]) -> Array:
        """Fit on the first block of texts, and return its projected rows."""
        sample = distinct[:_SAMPLE]
        # A fit that fails must not leave new features beside old axes.
        self.__dict__.pop("_landmarks", None)
        self._features = self._fit_features(sample)
        features = self._extract(sample)
        size = _dimension(len(sample))
        axes = randomized_svd(normalize(features), size, n_iter=4, random_state=0)[2]
        self._axes = axes.T.astype(np.float16, order="C")
        projected = self._project(features)
        self._landmarks = Landmarks.fit(projected)
        return projected

    def _fit_features(self, sample: list[str]) -> Tfidf | Pretrained:
        if not isinstance(self.model, str | os.PathLike | None):
            raise ValueError(f"model must be a name or a folder, not {type(self.model).__name__}.")
        if not isinstance(self.prompt, str | None) or (self.prompt and not self.model):
            raise ValueError("prompt must be a string, and needs a model.")
        if self.model:
            return Pretrained.fit(os.path.expanduser(self.model), self.prompt, self.device)
        return Tfidf.fit(sample)

    def _extract(self, texts: list[str]) -> Any:
        if isinstance(self._features, Pretrained):
            return self._features.transform(texts, self.device)
        return self._features.transform(texts)

    def _project(self, features: Any) -> Array:
        # A sparse product works row by row, so its rounding does not depend on the batch.
        return np.asarray(normalize(features @ self._axes.astype(np.float32)))

    def _encode(self, texts: list[str], distinct: list[str], done: list[Array]) -> Array:
        """The rows of `texts`, given the rows of the first blocks of `distinct`."""
        blocks = done + [
            self._landmarks.smooth(self._project(self._extract(distinct[part])))
            for part in slices(len(distinct), _SAMPLE)[len(done) :]
        ]
        position = {text: row for row, text in enumerate(distinct)}
        return np.concatenate(blocks)[[position[text] for text in texts]]
