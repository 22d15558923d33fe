"""From the user's texts to words, and to counts of the words' parts."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from affinitas.metrics.checking import one_column

#: Kana and Han, which are written without spaces.
_UNSPACED = "\u3041-\u30fa\u30fc-\u30fe\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
#: Accents, and the Indic and Thai scripts, whose vowel signs `\w` would treat as spaces.
_MARKED = "\u0300-\u036f\u0900-\u0963\u0966-\u0e4e"
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W_{_UNSPACED}]+|[{_MARKED}])+[+#]*|[{_EMOJI}]")
#: Whether one of `words` is a run of Chinese or Japanese, which may hold many real words.
is_unspaced = re.compile(f"[{_UNSPACED}]").match


def check_texts(texts: Iterable[str]) -> list[str]:
    """The texts as a list of at least one string."""
    if isinstance(texts, str):
        raise ValueError("Expected a list of texts, not a single string.")
    kind, texts = type(texts).__name__, one_column(texts)
    if not isinstance(texts, Iterable) or getattr(texts, "ndim", 1) != 1:
        raise ValueError(f"Expected a list or one column of texts, not {kind}.")
    texts = list(texts)
    if not texts:
        raise ValueError("There are no texts.")
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(f"Text {row} is {text!r:.40}, not a string. Use '' if it is missing.")
    return texts


def words(text: str) -> list[str]:
    """The words, without case, width or punctuation."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def grams(word: str, sizes: Iterable[int]) -> list[str]:
    """Every stretch of characters that has one of these sizes."""
    return [word[first : first + size] for size in sizes for first in range(len(word) - size + 1)]


def count_parts(
    texts: list[str], parts: Callable[[str], dict[str, float]], columns: dict[str, int]
) -> Any:
    """A sparse matrix of how much of each part each text has; parts with no column are dropped.

    Each distinct word is taken apart once. A row does not depend on the other texts, even in its
    rounding, because its sums run in the order of its own words.
    """
    seen: dict[str, int] = {}
    used, ends = list[int](), [0]
    for text in texts:
        used += [seen.setdefault(word, len(seen)) for word in words(text)]
        ends.append(len(used))
    usage = sparse.csr_array((np.ones(len(used)), used, ends), shape=(len(texts), len(seen)))

    found, amounts, ends = [], [], [0]
    for word in seen:
        for part, amount in parts(word).items():
            if part in columns:
                found.append(columns[part])
                amounts.append(amount)
        ends.append(len(found))
    return usage @ sparse.csr_array((amounts, found, ends), shape=(len(seen), len(columns)))
