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
