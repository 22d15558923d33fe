"""Strings under an edit distance."""

from typing import Any
from unicodedata import normalize

import numpy as np
from rapidfuzz.distance import JaroWinkler, Levenshtein
from rapidfuzz.process import cdist, cpdist

from affinitas.runtime.arrays import Array, Floats, Indices
from affinitas.similarity.base import Similarity, exact_scores, pick
from affinitas.similarity.selection import Scores


def composed(texts: Array) -> Array:
    """An accented letter as one character, however it was typed."""
    return np.fromiter((normalize("NFC", text) for text in texts), object, len(texts))


class Strings(Similarity):
    """Minus the Levenshtein distance if `edits`, or else the Jaro-Winkler similarity."""

    metric = variants = True

    def __init__(self, queries: Array, targets: Array, edits: bool):
        self.queries, self.targets, self.edits = queries, targets, edits
        self.shape = (len(queries), len(targets))

    def _compare(self, function: Any, queries: Array, targets: Array, kind: type) -> Any:
        scorer = Levenshtein.distance if self.edits else JaroWinkler.similarity
        found = function(queries.tolist(), targets.tolist(), scorer=scorer, dtype=kind)
        return np.subtract(0, found, out=found) if self.edits else found

    def values(self, rows: Indices, columns: Indices) -> Floats:
        found: Floats = self._compare(cpdist, self.queries[rows], self.targets[columns], np.float64)
        return found

    def scores(self, rows: Indices, first: int = 0) -> Scores:
        kind = np.float32 if self.edits else np.float64
        return exact_scores(self._compare(cdist, self.queries[rows], self.targets[first:], kind))

    def block_rows(self) -> int:
        # rapidfuzz converts every target anew on each call, and compares many queries at once.
        return int(np.clip((1 << 25) // max(1, self.shape[1]), 32, 512))

    def select(self, rows: Indices | None, columns: Indices | None) -> Strings:
        return Strings(pick(self.queries, rows), pick(self.targets, columns), self.edits)

    def extend(self, data: Any) -> Strings:
        return Strings(composed(data), self.targets, self.edits)

    def twins(self) -> Indices:
        first: dict[str, int] = {}
        return np.array([first.setdefault(text, i) for i, text in enumerate(self.queries)])
