"""Cutting long texts into pieces that a model can read whole."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

_SPACE = re.compile(r"\s")
#: A cut moves at most this share of a piece to fall between words.
_LEEWAY = 0.1


def cut(
    texts: list[str], count_tokens: Callable[[list[str]], list[int]], room: int
) -> Iterator[tuple[int, str, int]]:
    """Each piece's text number, the piece, and its tokens, of which there are at most `room`.

    A text that fits is one piece. The pieces of a text, and their order, depend on it alone.
    """
    waiting = list(enumerate(texts))
    while waiting:
        tried, waiting = waiting, []
        counts = count_tokens([text for _, text in tried])
        for (row, text), tokens in zip(tried, counts, strict=True):
            if tokens <= room or len(text) <= 1:
                yield row, text, tokens
            else:
                # Tokens are spread unevenly, so aim below the limit, and count each piece again.
                parts = min(len(text), 1 + int(tokens / (room * (1 - _LEEWAY))))
                waiting += [(row, piece) for piece in _split(text, parts) if piece]


def _split(text: str, parts: int) -> list[str]:
    """About equal parts, cut at a space where the script has them."""
    reach = int(_LEEWAY * len(text) / parts)
    cuts = [0]
    for part in range(1, parts):
        even = part * len(text) // parts
        cuts.append(space.start() if (space := _SPACE.search(text, even, even + reach)) else even)
    return [text[first:last].strip() for first, last in pairwise([*cuts, len(text)])]
