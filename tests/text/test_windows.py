from hypothesis import given
from hypothesis import strategies as st

from affinitas.text.windows import cut


def tokens(texts):
    """Uneven, as real ones are: a word is one token, and each Chinese character is two more."""
    return [len(text.split()) + 2 * text.count("字") for text in texts]


@given(st.text("ab 字\n", max_size=400), st.integers(3, 40))
def test_every_piece_fits_and_nothing_is_lost(text, room):
    pieces = [piece for _, piece, _ in cut([text], tokens, room)]
    assert max(tokens(pieces)) <= room
    assert sorted("".join("".join(pieces).split())) == sorted("".join(text.split()))
    assert pieces == [p for row, p, _ in cut(["a " * 99, text], tokens, room) if row == 1]


def test_cuts_fall_between_words():
    pieces = [piece for _, piece, _ in cut(["seven words " * 501], tokens, 100)]
    assert {word for piece in pieces for word in piece.split()} == {"seven", "words"}
    assert min(tokens(pieces)) > 75
