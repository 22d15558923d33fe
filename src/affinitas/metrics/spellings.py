"""Strings under an edit distance."""

from collections.abc import Callable
from typing import Any, ClassVar
from unicodedata import normalize

import numpy as np
from rapidfuzz import distance, process
from sklearn.utils import check_array

from affinitas.metrics.base import Metric
from affinitas.metrics.checking import check_objects, one_column
from affinitas.runtime.arrays import Array, Floats, Indices
from affinitas.search.base import PointSource, Similarity, exact_scores
from affinitas.search.selection import Scores

#: By default, spellings join across this many edits at most, or from this Jaro-Winkler similarity
#: on. Laxer values merged different products in lists of titles.
_MOST_EDITS, _LEAST_JARO_WINKLER = 3, 0.9


class _Spellings(Metric):
    takes = "strings"
    counts_edits: ClassVar[bool]

    def validate(self, data: Any, check: Callable[..., Any] = check_array) -> Array:
        items = check_objects(one_column(data))
        for i, item in enumerate(items):
            if not isinstance(item, str):
                raise ValueError(
                    f"{self.name!r} takes a list of strings, but item {i} is {item!r}."
                )
        return items

    def among(self, data: Any) -> Similarity:
        texts = _composed(data)
        return _Strings(texts, texts, self.counts_edits)


class Levenshtein(_Spellings):
    counts_edits = True

    def merging_preference(self, data: Any) -> float:
        """Fewer edits, too, than half the letters of a typical string."""
        return -float(min(_MOST_EDITS, (np.median(list(map(len, data))) - 1) // 2)) - 0.5


class JaroWinkler(_Spellings):
    counts_edits = False

    def distance(self, similarity: Floats) -> Floats:
        return 1 - similarity

    def merging_preference(self, data: Any) -> float:
        return _LEAST_JARO_WINKLER


def _composed(texts: Array) -> Array:
    """An accented letter as one character, however it was typed."""
    return np.fromiter((normalize("NFC", text) for text in texts), object, len(texts))


class _Strings(PointSource):
    """Minus the Levenshtein distance if `edits`, or else the Jaro-Winkler similarity."""

    peaks_at_self = variants = True

    def __init__(self, queries: Array, targets: Array, edits: bool):
        super().__init__(queries, targets, _composed)
        self.edits = edits

    def _settings(self) -> tuple[Any, ...]:
        return (self.edits,)

    def _compare(self, function: Any, queries: Array, targets: Array, kind: type) -> Any:
        scorer = distance.Levenshtein.distance if self.edits else distance.JaroWinkler.similarity
        found = function(queries.tolist(), targets.tolist(), scorer=scorer, dtype=kind)
        return np.subtract(0, found, out=found) if self.edits else found

    def values(self, rows: Indices, columns: Indices) -> Floats:
        pairs = self.queries[rows], self.targets[columns]
        found: Floats = self._compare(process.cpdist, *pairs, np.float64)
        return found

    def scores(self, rows: Indices, first: int = 0) -> Scores:
        blocks, kind = (
            (self.queries[rows], self.targets[first:]),
            np.float32 if self.edits else float,
        )
        return exact_scores(self._compare(process.cdist, *blocks, kind))

    def block_rows(self) -> int:
        # rapidfuzz converts every target anew on each call, and compares many queries at once.
        return int(np.clip((1 << 25) // max(1, self.shape[1]), 32, 512))

    def twins(self) -> Indices:
        first: dict[str, int] = {}
        return np.array([first.setdefault(text, i) for i, text in enumerate(self.queries)])
