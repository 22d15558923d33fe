import numpy as np
import pytest
from numpy.testing import assert_array_equal

from affinitas import tables


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("0,-1.5\n-inf,3\n", None),
        ("  0   -1.5\n-inf  3 \n", None),
        ("0;-1,5\n-Inf;3\n", None),
        ("a,b\n0,-1.5\n-inf,3\n", ["a", "b"]),
        ("a,0,-1.5\nb,-inf,3\n", ["a", "b"]),
        (",a,b\na,0,-1.5\nb,-inf,3\n", ["a", "b"]),
        ("a b\na 0 -1.5\nb -inf 3\n", ["a", "b"]),
        ("id,b,a\na,-1.5,0\nb,3,-inf\n", ["a", "b"]),
        (",17,5\n17,0,-1.5\n5,-inf,3\n", ["17", "5"]),
        ("Closeness,,\n,,\n,a,b\na,0,-1.5\nb,-inf,3\n", ["a", "b"]),
        ("sep=;\n;a;b\na;0;-1,5\nb;-inf;3\n", ["a", "b"]),
        ("```\n0,-1.5\n-inf,3\n```\n", None),
        ("0,1\n0,-1.5\n-inf,3\n", ["0", "1"]),
    ],
)
def test_matrix_with_and_without_labels(save, text, labels):
    matrix, points = tables.read_matrix(save(text, "in.txt"))
    assert_array_equal(matrix, [[0, -1.5], [-np.inf, 3]])
    assert (points and points.text("id").to_pylist()) == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5,2\n3,4\n5,6\n", "not square"),
        (",a,b\na,0,1\nb,1,0\nc,2,2\n", "3 rows of 2 values"),
        ("1,2\n,4\n", "write -inf"),
        ("1,2\n3,x\n", "'x'"),
    ],
)
def test_bad_matrices(save, text, message):
    with pytest.raises(ValueError, match=message):
        tables.read_matrix(save(text))


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("1 0 -2.5\n0 1 0\n2 0 -1\n", ["0", "1", "2"]),
        ("i,k,s\n2,1.0,-2.5\n1,2.0,0\n10,1.0,-1\n2,1.0,-2.5\n", ["1", "2", "10"]),
        ("similarity,k,i\n-2.5,0,1\n0,1,0\n-1,0,2\n", ["0", "1", "2"]),
        ("New York\tBern\t0\nBern\tNew York\t-2.5\nNA\tNew York\t-1\n", ["New York", "Bern", "NA"]),
    ],
)
def test_triplets_keep_zeros_under_any_ids(save, text, ids):
    matrix, points = tables.read_triplets(save(text, "in.txt"))
    assert points.text("id").to_pylist() == ids
    assert dict(matrix.todok().items()) == {(0, 1): 0, (1, 0): -2.5, (2, 0): -1}


@pytest.mark.parametrize(
    ("text", "message"),
    [("1 2 -1\n2 1 -1\n1 2 -3\n", "rows 1 and 3"), ("1 2\n2 1\n", "three columns")],
)
def test_bad_triplets(save, text, message):
    with pytest.raises(ValueError, match=message):
        tables.read_triplets(save(text))


@pytest.mark.parametrize("name", ["in.mtx", "in.dat"])
def test_matrix_market_keeps_symmetry_and_zeros(save, name):
    text = "%%MatrixMarket matrix coordinate real symmetric\n% note\n3 3 2\n2 1 -1.5\n3 1 0\n"
    matrix, _ = tables.read_matrix(save(text, name))
    assert dict(matrix.todok().items()) == {(1, 0): -1.5, (0, 1): -1.5, (2, 0): 0, (0, 2): 0}


SQUARE = [[0, 1.5, 2, 4], [1.5, 0, 3, 5], [2, 3, 0, 6], [4, 5, 6, 0]]
NAMES = list("abcd")


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("\t4\na\nb\t1.5\nc\t2\t3\nd\t4\t5\t6\n", NAMES),
        ("  4\na\nb   1.5\nc   2 3\nd   4 5\n    6\n", NAMES),
        ("4\na 0 1.5 2 4\nb 1.5 0 3 5\nc 2 3 0 6\nd 4 5 6 0\n", NAMES),
        ("4\na 0 1.5\n 2 4\nb 1.5 0\n 3 5\nc 2 3\n 0 6\nd 4 5\n 6 0\n", NAMES),
        (
            "4\nE. coli 0 1.5 2 4\nb 7 1.5 0 3 5\nc 2 3 0 6\n9 4 5 6 0\n",
            ["E. coli", "b 7", "c", "9"],
        ),
        ("4\na 1.5 2 4\nb 3 5\nc 6\nd\n", NAMES),
        ("a,0\nb,1.5,0\nc,2,3,0\nd,4,5,6,0\n", NAMES),
        ("Distances\na,0\nb,1.5,0\nc,2,3,0\nd,4,5,6,0\n", NAMES),
        ("a\nb,1.5\nc,2,3\nd,4,5,6\n", NAMES),
        (",a,b,c,d\na,0,,,\nb,1.5,0,,\nc,2,3,0,\nd,4,5,6,0\n", NAMES),
        (";a;b;c;d\na;;;;\nb;1,5;;;\nc;2;3;;\nd;4;5;6;\n", NAMES),
        ("id,a,b,c,d\na,0,1.5,2,4\nb,,0,3,5\nc,,,0,6\nd,,,,0\n", NAMES),
        (",b,c,d\na,1.5,2,4\nb,,3,5\nc,,,6\n", NAMES),
        (",a,b,c,d\na,-,NA,NA,NA\nb,1.5,-,NA,NA\nc,2,3,-,NA\nd,4,5,6,-\n", NAMES),
        ("    a b c\nb 1.5\nc 2.0 3\nd 4.0 5 6\n", NAMES),
        ("    1 2 3\n2 1.5\n3 2.0 3\n4 4.0 5 6\n", list("1234")),
        ("0\n1.5 0\n2 3 0\n4 5 6 0\n", None),
        ("0 1.5 2 4\n0 3 5\n0 6\n0\n", None),
        ("1.5 2 4\n3 5\n6\n", None),
    ],
)
def test_triangles_and_phylip_give_the_square(save, text, labels):
    matrix, points = tables.read_matrix(save(text, "in.txt"))
    assert_array_equal(matrix, SQUARE)
    assert (points and points.text("id").to_pylist()) == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4\na\nb 1\nc 2\nd 4 5 6\n", "line 4 has 2 cells"),
        ("5\na\nb 1\nc 2 3\nd 4 5 6\n", "count 5, but has 4 rows"),
        ("a\nb,1\nc,x,3\nd,4,5,6\n", "line 3 holds 'x'"),
    ],
)
def test_bad_triangles(save, text, message):
    with pytest.raises(ValueError, match=message):
        tables.read_matrix(save(text))


@pytest.mark.parametrize(
    ("text", "mirrored"),
    [
        ("a b 1\nb c 2\n", True),
        ("a a 9\na b 1\nb c 2\n", True),
        ("a b 1\nb a 3\nb c 2\n", False),
        ("a c 1\nb c 2\nc c 9\n", False),
    ],
)
def test_pairs_that_are_listed_once_hold_both_ways(save, text, mirrored):
    plain = tables.read_triplets(save(text, "in.txt")).matrix.toarray()
    matrix, points = tables.read_triplets(save(text, "in.txt"), mirror=True)
    assert_array_equal(matrix.toarray(), np.maximum(plain, plain.T) if mirrored else plain)
    assert any("both ways" in note for note in points.notes) == mirrored


@pytest.mark.parametrize(
    "text",
    [
        "a\tb\t0.5\t0\t9/10\nb\tc\t0.25\t1e-9\t8/10\n",
        ",from,to,km\n7,a,b,0.5\n9,b,c,0.25\n",
        "from,to,hits,distance\na,b,3,0.5\nb,c,4,0.25\n",
    ],
)
def test_pairs_among_other_columns(save, text):
    matrix, _ = tables.read_triplets(save(text))
    assert dict(matrix.todok().items()) == {(0, 1): 0.5, (1, 2): 0.25}


@pytest.mark.parametrize("header", ["To,From", "target,source", "k,i"])
def test_a_header_tells_which_way_pairs_lead_and_accents_have_one_form(save, header):
    matrix, points = tables.read_triplets(save(f"{header},s\nZoë,Al,1\nZoe\u0308,Bo,2\n"))
    assert points.text("id").to_pylist() == ["Al", "Zoë", "Bo"]
    assert matrix.toarray()[:, 1].tolist() == [1, 0, 2]
