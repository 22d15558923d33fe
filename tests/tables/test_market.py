"""Matrix Market files as programs and people write them."""

import pytest

SPARSE = "%%MatrixMarket matrix coordinate real general\n"
DENSE = "%%MatrixMarket matrix array real general\n"
CLEAN = f"{SPARSE}% made up\n2 2 2\n1 1 150\n2 2 -0.5\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.rstrip() + end for end in ("", " ", "\t", "\r", "\n\n ", "\n% end")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", " \n", "\n\n")),
        *(CLEAN.replace("150", number) for number in ("+150", "1.5D+02", "1.5E2")),
        CLEAN.replace("real", "integer").replace("150", "1.5e+02"),
        f"\ufeff\n{CLEAN}",
        CLEAN.encode("utf-16"),
    ],
)
def test_spellings_of_one_matrix(table, text):
    assert table(text, "in.mtx").toarray().tolist() == [[150, 0], [0, -0.5]]


def test_patterns_and_triangles(table):
    pattern = SPARSE.replace("real general", "pattern symmetric") + "2 2 1\n2 1 "
    assert table(pattern, "in.mtx").toarray().tolist() == [[0, 1], [1, 0]]
    triangle = DENSE.replace("general", "symmetric") + "2 2\n1\n2\n3\n"
    assert table(triangle, "in.mtx").tolist() == [[1, 2], [2, 3]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("150", "1,5"), "line 4 holds '1 1 1,5'"),
        (CLEAN.replace("150", "1 5"), "line 4"),
        (CLEAN.rstrip() + "x", "line 5"),
        (CLEAN.replace("150", "150\0"), "line 4|not text"),
        (CLEAN.replace("2 2 -", "3 2 -"), "out of bounds"),
        (CLEAN.replace("real", "complex"), "real numbers"),
        (f"{DENSE}0 2\n1\n", "cannot be 0 by 2"),
        (f"{DENSE}90000 90000\n1\n", "holds 1 entries where its header claims 8,100,000,000"),
        (f"{SPARSE}9 9 900000000\n1 1 1\n", "claims 900,000,000"),
        (DENSE.replace("general", "symmetric") + "3 3\n1\n2\n", "claims 6"),
        (DENSE.replace("general", "symmetric") + "3 1\n1\n2\n3\n", "cannot be 3 by 1"),
        (SPARSE.replace("general", "symmetric") + "2 2 2\n1 2 1\n2 1 1\n", "a pair twice"),
    ],
)
def test_a_wrong_file_is_named(table, text, words):
    with pytest.raises(ValueError, match=words):
        table(text, "in.mtx")
