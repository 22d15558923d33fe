"""Features from a sentence-transformers model."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy import sparse

from affinitas.runtime.arrays import Array, slices
from affinitas.text import windows
from affinitas.text.loading import load
from affinitas.text.prompts import choose_prompt

#: A batch holds about this many tokens.
_BATCH_TOKENS = 256
#: Texts are counted this many at a time, since their tokens take far more memory than they do.
_COUNTED = 256
#: Its embedding tells whether a name still leads to the model that it led to in the fit.
_PROBE = "Seven ships left the harbour at dawn."
#: Relative to that embedding's length: above the rounding of half precision on another device.
_PROBE_TOLERANCE = 0.05


@lru_cache(maxsize=1)
def _probe(model: Any) -> Array:
    return np.asarray(model.encode(_PROBE, prompt="", show_progress_bar=False), np.float32)


@dataclass(frozen=True, eq=False)
class Pretrained:
    """A model, loaded on first use, and how it reads. The defaults are those of saved format 1."""

    model: str
    #: The absolute path, if `model` was a folder.
    folder: str | None = None
    #: None leaves it to the model's default.
    prompt: str | None = None
    #: Whether a text longer than the model's window is read in pieces, or only as far as fits.
    whole: bool = False
    probe: Array | None = None

    @classmethod
    def fit(cls, name: str, prompt: str | None, device: Any) -> Self:
        folder = os.path.abspath(name) if os.path.isdir(name) else None
        model = load(folder or name, device)
        prompt = choose_prompt(model, folder or name) if prompt is None else prompt
        return cls(name, folder, prompt, whole=True, probe=_probe(model))

    def transform(self, texts: list[str], device: Any) -> Any:
        """The embeddings. That of a long text is the mean of its pieces', weighted by length."""
        model, texts = self._load(device), [text.strip() for text in texts]
        if not self.whole:
            return sparse.csr_array(self._embed(model, texts))
        [added] = self._count_tokens(model, [""])
        if added >= model.max_seq_length:
            raise ValueError(f"The prompt leaves no room in {model.max_seq_length} tokens.")
        cut = windows.cut(
            texts,
            lambda pieces: [count - added for count in self._count_tokens(model, pieces)],
            model.max_seq_length - added,
        )
        rows, pieces, tokens = zip(*cut, strict=True)
        weights = np.maximum(tokens, 1)
        shares = (weights / np.bincount(rows, weights)[list(rows)]).astype(np.float32)
        # A sparse product works row by row, so its rounding does not depend on the other texts.
        means = sparse.csr_array((shares, (rows, np.arange(len(rows)))))
        return sparse.csr_array(means @ self._embed(model, list(pieces)))

    def state(self) -> dict[str, Array]:
        return {name: np.array(value) for name, value in vars(self).items() if value is not None}

    @classmethod
    def from_state(cls, state: Mapping[str, Array]) -> Self:
        names = {name: str(state[name]) for name in ("model", "folder", "prompt") if name in state}
        return cls(**names, whole=bool(state.get("whole")), probe=state.get("probe"))

    def _load(self, device: Any) -> Any:
        model = load(self._source(), device)
        if (probe := self.probe) is not None:
            found, allowed = _probe(model), _PROBE_TOLERANCE * np.linalg.norm(probe)
            if found.shape != probe.shape or np.linalg.norm(found - probe) > allowed:
                raise ValueError(
                    f"{self._source()!r} is no longer the text model that the clusters were made "
                    "with. Put that model back, or cluster again."
                )
        return model

    def _source(self) -> str:
        """A folder is where it was, or has moved with its project. It is never sought online."""
        if self.folder is None:
            return self.model
        places = list(dict.fromkeys([self.folder, os.path.abspath(self.model)]))
        if found := next(filter(os.path.isdir, places), None):
            return found
        raise FileNotFoundError(
            f"The text model's folder is missing. Put it at {' or '.join(places)}."
        )

    def _count_tokens(self, model: Any, texts: list[str]) -> list[int]:
        """With the prompt and the marks at either end, and whether or not they fit."""
        prompted = [(self.prompt or "") + text for text in texts]
        blocks = (model.tokenizer(prompted[p], verbose=False) for p in slices(len(texts), _COUNTED))
        return [len(ids) for block in blocks for ids in block["input_ids"]]

    def _embed(self, model: Any, texts: list[str]) -> Array:
        """Each row is the same to the last bit whatever the other texts are.

        Rounding depends on a batch's shape, so a text's own length fixes that shape: a batch holds
        texts of one length, and a short batch is filled up with repeats.
        """
        lengths = np.array([min(n, model.max_seq_length) for n in self._count_tokens(model, texts)])
        rows: dict[int, Array] = {}
        for length in np.unique(lengths):
            group, size = np.flatnonzero(lengths == length), max(1, _BATCH_TOKENS // int(length))
            filled = [texts[row] for row in np.resize(group, len(group) + -len(group) % size)]
            encoded = model.encode(
                filled, prompt=self.prompt, batch_size=size, show_progress_bar=False
            )
            rows.update(zip(group, encoded, strict=False))
        return np.array([rows[row] for row in range(len(texts))], np.float32)
