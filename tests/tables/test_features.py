import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from affinitas import tables

GAPS = "x,y\n1,10\nNA,20\n3,\n8,60\n"


def test_default_choice_gives_a_reason_for_each_column_left_out(table):
    read = table(
        "CustomerID,name,paid,kcal,year,same,w,ok,blank,cluster,similarity\n"
        "7,a,10,2000,2007,5,1,1,,0,0.5\n3,b,25,1950,2009,5,2,0,,1,0.7\n"
    )
    features = tables.prepare(read, weight="W", candidates="ok")
    assert features.preparation.columns == ("paid", "kcal", "similarity")
    assert features.left_out == {
        "CustomerID": "id",
        "name": "not numeric",
        "year": "calendar year",
        "same": "constant",
        "w": "weight",
        "ok": "candidates",
        "blank": "empty",
        "cluster": "output of an earlier run",
    }
    assert_allclose(tables.prepare(read, ["year", "same"]).values, [[-1, 0], [1, 0]])


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1 234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("12,34,567", 1234567),
        ("-$3.50", -3.5),
        ("3,50 €", 3.5),
        ("(2.5)", -2.5),
        ("2.5-", -2.5),
        ("−1e-3", -0.001),
        ("12.5%", 0.125),
        (" +4 ", 4),
        ("(5%)", -0.05),
        ("(5)%", -0.05),
        ("(2,5 %)", -0.025),
        ("5%-", -0.05),
        ("%5", 0.05),
        ("5‰", 0.005),
        ("$ (1,200.50)", -1200.5),
        ("3,50- €", -3.5),
        ("–2.5", -2.5),
    ],
)
def test_spellings_of_numbers(table, cell, value):
    read = table(f"x\tn\n{cell}\ta\n7\tb\n")
    assert tables.prepare(read, standardize=False).values[0, 0] == value


def test_an_ambiguous_mark_asks_and_takes_the_answer(table):
    text = "n;x\na;1.234\nb;17\n"
    with pytest.raises(ValueError, match=r"row 1 .* '1.234'.*--decimal"):
        tables.prepare(table(text))
    for decimal, value in ((".", 1.234), (",", 1234)):
        assert tables.prepare(table(text, decimal=decimal), standardize=False).values[0, 0] == value


def test_a_number_in_a_text_column_raises_no_question(table):
    features = tables.prepare(table("note;x\n1.234;1\nlate;2\nlost;4\n"))
    assert features.left_out == {"note": "not numeric in 2 of 3 rows"}


@pytest.mark.parametrize("cell", ["12 kg", "inf", "\x9b2J"])
def test_a_stray_cell_is_named(table, cell):
    with pytest.raises(ValueError, match="row 2 of column 'x'") as caught:
        tables.prepare(table(f"x,y\n1,2\n{cell},3\n4,9\n"), missing="impute")
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("gap", ["..", "...", "…", ":", "--", "n.d.", "-nan"])
def test_marks_for_a_gap(table, gap):
    assert tables.prepare(table(f"x,y\n1,2\n{gap},3\n4,9\n"), missing="impute").imputed == 1


def test_a_unit_inside_brackets(table):
    assert tables.strict_numbers(table("x\n(2 kg)\n3 kg\n"), "x").tolist() == [-2, 3]


def test_missing_values(table):
    with pytest.raises(ValueError, match=r"'x', 'y' in rows 2, 3; .*--impute.*--skip-missing"):
        tables.prepare(table(GAPS))
    imputed = tables.prepare(table(GAPS), missing="impute", standardize=False)
    assert (imputed.values.tolist(), imputed.imputed) == ([[1, 10], [3, 20], [3, 20], [8, 60]], 2)
    skipped = tables.prepare(table(GAPS), missing="skip")
    assert_array_equal(skipped.rows, [0, 3])
    assert_allclose(skipped.values, [[-1, -1], [1, 1]])


def test_a_preparation_survives_json_and_applies_to_a_new_table(table):
    fitted = tables.prepare(table(GAPS), missing="impute")
    loaded = tables.Preparation.from_json(json.loads(json.dumps(fitted.preparation.to_json())))
    assert loaded == fitted.preparation
    applied = loaded.apply(table("extra,Y,x\nq,20,\n"), "impute")
    assert_array_equal(applied.values, fitted.values[1:2])
    with pytest.raises(ValueError, match="no column 'y'"):
        loaded.apply(table("x\n1\n"))


@pytest.mark.parametrize("damage", [{"scale": [0]}, {"fill": []}, {"centre": [np.nan]}])
def test_a_damaged_preparation_is_refused(damage):
    data = tables.Preparation(("x",), (0.0,), (1.0,), (0.0,)).to_json()
    with pytest.raises(ValueError, match="damaged"):
        tables.Preparation.from_json(data | damage)


def test_coordinates_are_found_ordered_and_left_in_degrees(table):
    read = table("Longitude,n,pickup_lat\n139.5,1,35.5\n-74,2,40\n")
    for columns in (None, ["Longitude", "pickup_lat"]):
        values = tables.prepare(read, columns, coordinates=True).values
        assert_array_equal(values, [[35.5, 139.5], [40, -74]])
    with pytest.raises(ValueError, match="beyond 90"):
        tables.prepare(table("a,b\n139,35\n"), ["a", "b"], coordinates=True)
    with pytest.raises(ValueError, match="--columns"):
        tables.prepare(table("a,b\n1,2\n"), coordinates=True)


def test_weights_and_candidates(table):
    read = table("w,c,bad\n2.5,Yes,-1\n,,2\n1,FALSE,3\n")
    weights, missing = tables.read_weights(read, "w")
    assert (weights.tolist(), missing) == ([2.5, 0, 1], 1)
    assert tables.read_candidates(read, "c").tolist() == [True, False, False]
    with pytest.raises(ValueError, match="not negative"):
        tables.read_weights(read, "bad")
    with pytest.raises(ValueError, match="not yes or no"):
        tables.read_candidates(read, "bad")


def test_one_unit_is_dropped_and_mixed_units_are_not(table):
    cells = "mass;area;mixed\n1,5 kg;3m²;1 kg\nNA;4m²;900 g\n2 kg;5m²;2 kg\n"
    features = tables.prepare(table(cells), standardize=False, missing="skip")
    assert features.values.tolist() == [[1.5, 3], [2, 5]]
    assert features.left_out == {"mixed": "not numeric"}


def test_full_width_digits_inside_a_markdown_fence(tmp_path):
    (path := tmp_path / "in.csv").write_text(
        "```csv\nname,x\na,１２．５\nb,－３\nc,4\n```\n", "utf-8"
    )
    table = tables.read(path)
    assert tables.prepare(table, standardize=False).values.ravel().tolist() == [12.5, -3, 4]
    assert table.notes == ("passed over a Markdown fence around the table",)


def test_a_row_of_units_is_named_as_such(tmp_path):
    (path := tmp_path / "in.csv").write_text("name,x,y\nunit,-,\na,1.5,2\nb,3,4.5\n")
    with pytest.raises(ValueError, match="no number for 'x', 'y' in row 1; if it gives units"):
        tables.prepare(tables.read(path))


@pytest.mark.parametrize("days", [(45304, 45336.5), (20240113, 20240214), (1705104000, 1707868800)])
def test_dates_spelled_as_numbers_are_left_out(table, days):
    rows = "".join(f"{day},{day},{1500 + n}\n" for n, day in enumerate(days))
    features = tables.prepare(table(f"OrderDate,sales to date,yearly_fee\n{rows}"))
    assert features.left_out == {"OrderDate": "date"}
