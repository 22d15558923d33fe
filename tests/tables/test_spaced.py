"""Tables split by spaces or runs of tabs, and the texts that look like them."""

import io

import pandas as pd
import pytest

from affinitas import tables

NAMES = ["wren", "kite", "rook", "swift", "heron", "crane"]
LONG_NAMES = ["Blue Tit", "Kite", "Hornet 4 Drive", "Swift", "Great Grey Shrike", "Crane"]
VALUES = [[1.5, 20], [2.25, 8], [-0.5, 310], [4.75, 29], [3.5, 7], [10.5, 44]]


def write(pattern, header="", names=NAMES):
    return header + "".join(
        pattern.format(n=name, x=x, y=y) + "\n" for name, (x, y) in zip(names, VALUES, strict=True)
    )


def values(table):
    return tables.prepare(table, standardize=False).values.tolist()


TABLES = {
    "r": write('"{n}" {x} {y}', '"x" "y"\n'),
    "r with awkward names": write('"{n}, \\"old\\" one" {x} {y}', '"x" "y"\n'),
    "r with decimal commas": write('"{n}" {x} {y}', '"x" "y"\n').replace(".", ","),
    "r without quotes": write("{n} {x} {y}", "x y\n"),
    "single spaces": write("{n} {x} {y} bird"),
    "header": write("{n} {x} {y}", "name x y\n"),
    "header with a hash": write("{n} {x} {y}", "#name x y\n"),
    "title": write("{n} {x} {y}", "Birds of the north, as of 2020\n\nname x y\n"),
    "title one word short": write("{x} {y}", "Birds\n"),
    "count of rows": write("{n} {x} {y}", "6\n"),
    "many comments": write("{x} {y}", "# first, a long preamble\n" * 80 + "# x y\n"),
    "names with commas": write("{n}, Ann    {x}  {y}", "name  x  y\n"),
    "a hash for a name": write("{n} {x} {y}").replace("rook", "#"),
    "comments": write("{x} {y}", "# made by a script\n# on day 3\n# x y\n") + "# end\n",
    "footnote": write("{n} {x} {y}", "name x y\n") + "Source: a count in 2020\n",
    "aligned": write("{n:8}{x:6}{y:6}"),
    "aligned long names": write("{n:20}{x:6}{y:6}", "Common name   Wing span  Mass\n", LONG_NAMES),
    "aligned to the longest name": write("{n:17} {x:<5} {y:3}", "    x   y\n", LONG_NAMES),
    "underlined": write("{n:8}{x:6}{y:6}", "name     x     y\n-----  ---  ----\n"),
    "long names": write("{n} {x} {y}", "name x y\n", LONG_NAMES),
    "long names last": write("{x} {y} {n}", "", LONG_NAMES),
    "spaces then a tab": write('{x}   {y}\t"{n} bird"'),
    "spaces then a bare name": write("{x}   {y}\t{n}", "", LONG_NAMES),
    "a tab then spaces": write("{n}\t{x} {y}"),
    "tabs on most lines": write("{x}\t{y}").replace("\t8", " 8"),
    "doubled tab": write("{x}\t{y}").replace("\t8", "\t\t8"),
    "doubled tab on top": write("{x}\t{y}").replace("\t20", "\t\t20"),
    "aligned with tabs": write("{n}\t{x}\t{y}", "name\t\tx\ty\n", LONG_NAMES).replace(
        "e\t", "e\t\t"
    ),
    "trailing spaces": write(" {n} {x} {y}  \r", "name x y\r\n"),
}


@pytest.mark.parametrize("file", ["in.txt", "in.data", "in.csv", "in.tsv"])
@pytest.mark.parametrize("kind", TABLES)
def test_spaces_part_cells_under_any_extension(table, kind, file):
    assert values(table(TABLES[kind], file)) == VALUES


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TABLES["r"].encode())))
    assert values(tables.read("-")) == VALUES


@pytest.mark.parametrize(
    ("kind", "names", "first"),
    [
        ("r", ("column_1", "x", "y"), NAMES),
        ("r with awkward names", ("column_1", "x", "y"), [f'{n}, "old" one' for n in NAMES]),
        ("aligned long names", ("Common name", "Wing span", "Mass"), LONG_NAMES),
        ("aligned to the longest name", ("column_1", "x", "y"), LONG_NAMES),
        ("names with commas", ("name", "x", "y"), [f"{n}, Ann" for n in NAMES]),
        ("long names", ("name", "x", "y"), LONG_NAMES),
        ("underlined", ("name", "x", "y"), NAMES),
    ],
)
def test_names_stay_whole(table, kind, names, first):
    read = table(TABLES[kind], "in.txt")
    assert (read.names, read.text(names[0]).to_pylist()) == (names, first)


@pytest.mark.parametrize(
    ("text", "width"),
    [
        ("wren 3 15 small\nkite 12 4 large\nrook 7 9 large\n", 4),
        ("A11 6 A34 A43 1169 A65 4 A93 67\nA12 48 A32 A43 951 A61 2 A92 22\n", 9),
        ('"kind" "home"\n"1" "wren" "hedge row"\n"2" "kite" NA\n', 3),
        ("name town age\nAnn Bern 31\nSam Oslo 45\nTom Graz 28\n", 3),
        ("wren 1.5\nkite NA\nrook 2.5\n", 2),
    ],
)
def test_tables_with_few_decimals(table, text, width):
    assert len(table(text, "in.txt").names) == width


@pytest.mark.parametrize("file", ["in.txt", "in.dat"])
@pytest.mark.parametrize(
    "text",
    [
        "12 High Street\n221 Baker Street\n7 Mill Lane\n",
        "Street address\n12 High Street\n221 Baker Street\n7 Mill Lane\n",
        "12 Oak St Salem OR 97301\n7 Elm Ave Austin TX 73301\n305 Bay Rd San Jose CA 95101\n",
        "Hauptstraße 12 10115 Berlin\nRingweg 7 80331 München\nAm Markt 3 20095 Hamburg\n",
        "Apollo 11\nRoute 66\nCatch 22\n",
        "iPhone 13 Pro 128\nPixel 8 Pro 256\nGalaxy 23 Ultra 512\n",
        "Paid 12.50 to Ann\nPaid 3.20 to Sam\nPaid 7.00 to Tom\n",
        "Order 12 shipped with 3 items\nOrder 7 shipped with 14 items\n",
        "1.  Buy milk\n2.  Call the bank\n3.  Sleep\n",
        "It rained.  We left.\nIt was late.  Nobody came.\n",
        "I paid 5 for it\nWhere is my card\nRoom 12 is cold\nIt costs 3.50 now\n",
        "+44 20 7946 0958\n+33 14 2685 3000\n+49 30 1234 5678\n",
        "030 1234 56\n030 9876 54\n040 5555 12\n",
        "5 May 2020\n17 June 2021\n1 July 1999\n",
        "Ann Lee\nSam Roy\nTom Hill\n",
        '"Be brief"\n"Say less"\n"Stop now"\n',
        "0.5 cup brown sugar\n1.5 tsp salt\n2 large eggs\n",
    ],
)
def test_sentences_names_and_addresses_stay_texts(table, text, file):
    assert len(table(text, file).names) == 1


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("x\ty\tz\n1\t\t3\n4\t5\t6\n", ["1", "", "3"]),
        ("Title\n\tx\ty\na\t\t3\nb\t5\t6\nc\t7\t8\n", ["a", "", "3"]),
        ("at\tn\n1.5 2.5\t3\n4.5 5.5\t6\n", ["1.5 2.5", "3"]),
        ("Route 66\t1 234.5\nApollo 11\t2 500.5\n", ["Route 66", "1 234.5"]),
        ("name,x\nRoute 66,5\nApollo 11,3\n", ["Route 66", "5"]),
    ],
)
def test_delimited_cells_keep_their_gaps_and_spaces(table, text, cells):
    assert list(table(text, "in.tsv").cells.to_pylist()[0].values()) == cells


@pytest.mark.parametrize("mark", ".,")
def test_one_column_with_spaces_between_thousands(table, mark):
    assert values(table(f"sum\n1 234{mark}5\n12 500{mark}25\n", "in.dat")) == [[1234.5], [12500.25]]


def test_a_doubled_tab_far_down(table):
    assert values(table("1.5\t2\n" * 500 + "3.5\t\t4\n", "in.txt"))[-1] == [3.5, 4]


@pytest.mark.parametrize("file", ["in.txt", "in.csv"])
@pytest.mark.parametrize("gap", [" ", "   ", "\t", ",", ";"])
@pytest.mark.parametrize("line", [1, 4, 90])
@pytest.mark.parametrize("wrong", ["kite 2.5 8", "kite 2.5 7 8 9"])
def test_a_line_with_too_few_or_too_many_cells_is_named(table, file, gap, line, wrong):
    rows = [f"{NAMES[n % 6]} {n}.5 {n % 7} {n % 11}" for n in range(100)]
    rows[line - 1] = wrong
    with pytest.raises(ValueError, match=f"line {line} has {len(wrong.split())} cells"):
        table("\n".join(rows).replace(" ", gap), file)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a,b,c\n1,2\n3,4,5\n", 2),
        ("n,x,y,kind\na,1,2,p\nb,3,q\nc,5,6,r\n", 3),
        ("n,x,kind,home\na,1,p,u\nb,3,v\nc,5,r,w\n", 3),
        ("x y z\n1\n2.5 3 1\n2.5 4 1\n3.5 1 1\n", 2),
        ("x y\n\n1 2\n3\n5 6\n", 4),
        ("x\ty\tz\n1\t\t3\n4\t\t5\t6\n7\t8\t9\n", 3),
    ],
)
def test_cells_that_may_have_shifted(table, text, line):
    with pytest.raises(ValueError, match=f"line {line} has"):
        table(text)


def test_a_row_may_omit_the_texts_at_its_end(table):
    read = table("x,y,note\n1,2\n3,5,late\nSource: a count, 2020\n")
    assert read.cells.to_pydict() == {"x": ["1", "3"], "y": ["2", "5"], "note": ["", "late"]}


def test_the_format_settles_it(table):
    assert table("Apollo 11\nRoute 66\n", "in.txt", format="spaced").cells.num_columns == 2
    assert table(TABLES["r"], "in.txt", format="lines").names == ("text",)


@pytest.mark.parametrize("file", ["in.arff", "in.txt"])
def test_arff_is_named(table, file):
    with pytest.raises(ValueError, match="ARFF, which is not read"):
        table("% birds\n\n@RELATION birds\n@attribute x real\n@data\n1\n2\n", file)


@pytest.mark.parametrize("index", ["name", "full name"])
def test_a_printed_frame_with_a_named_index(table, index):
    frame = pd.DataFrame({index: ["Ann", "Bo", "Cy"], "x": [1.5, 2, 3], "y": [4, 50, 6]})
    read = table(frame.set_index(index).to_string(), "frame.txt")
    assert (list(read.names), read.notes) == ([index, "x", "y"], ())
    assert read.text("y").to_pylist() == ["4", "50", "6"]
