"""From the user's texts to words."""

import re
import unicodedata
from collections.abc import Iterable

#: Kana and Han, which are written without spaces.
UNSPACED = "\u3041-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")


def check_texts(texts: Iterable[str]) -> list[str]:
    """The texts as a list."""
    if isinstance(texts, str):
        raise ValueError("Expected a list of texts, not a single string.")
    return list(texts)


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
