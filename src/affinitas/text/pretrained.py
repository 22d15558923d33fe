"""Features from a sentence-transformers model."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse
lazy from sentence_transformers import SentenceTransformer

from affinitas.runtime import extras
from affinitas.runtime.arrays import Array

#: A batch holds about this many tokens.
_BATCH_TOKENS = 256


@lru_cache(maxsize=1)
def _load(name: str) -> Any:
    extras.require("sentence_transformers", "embeddings", "A text model")
    try:
        model = SentenceTransformer(name)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"Cannot load the text model {name!r}: {cause}") from error
    if not callable(getattr(model, "tokenizer", None)):
        raise ValueError(f"The text model {name!r} is not a transformer, as all-MiniLM-L6-v2 is.")
    return model


class Pretrained:
    """A model by its name or folder, loaded on first use."""

    def __init__(self, name: str):
        self._name = name

    def transform(self, texts: list[str]) -> Any:
        """The embeddings, each the same to the last bit whatever the other texts are.

        Rounding depends on a batch's shape, so a text's own length fixes that shape: a batch holds
        texts of one length, and a short batch is filled up with repeats.
        """
        model, texts = _load(self._name), [text.strip() for text in texts]
        tokens = model.tokenizer(texts, truncation=True, max_length=model.max_seq_length)
        lengths = np.array([len(ids) for ids in tokens["input_ids"]])
        rows: dict[int, Array] = {}
        for length in np.unique(lengths):
            group, size = np.flatnonzero(lengths == length), max(1, _BATCH_TOKENS // int(length))
            filled = [texts[row] for row in np.resize(group, len(group) + -len(group) % size)]
            encoded = model.encode(filled, batch_size=size, show_progress_bar=False)
            rows.update(zip(group, encoded, strict=False))
        return sparse.csr_array(np.array([rows[row] for row in range(len(texts))], np.float32))

    def state(self) -> dict[str, Array]:
        return {"model": np.array(self._name)}
