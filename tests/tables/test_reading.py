import datetime
import gzip
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
import xlsxwriter
from numpy.testing import assert_array_equal

from affinitas import tables

CLEAN = """id,town,height,mass,year
0001,Besançon,1.5,3750,2007
0002,Orléans,2.25,3800,2009
0003,NA,-0.5,4100,2008
0004,Châteauroux près de la forêt,4.75,2900,2007
"""
NUMBERS = [[1.5, 3750], [2.25, 3800], [-0.5, 4100], [4.75, 2900]]
BODY = CLEAN.partition("\n")[2]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
GROUPED = GERMAN.replace(";3", ";3.").replace(";41", ";4.1").replace(";29", ";2.9")
CHINESE = "城市,人口\n北京是中国的首都,21\n上海是最大的城市,24\n广州在中国的南方,15\n"


def features(table):
    return tables.prepare(table, standardize=False).values


VARIANTS = {
    "clean.csv": CLEAN,
    "UPPER.CSV": CLEAN,
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "tabs.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "pipes.dat": CLEAN.replace(",", "|"),
    "semicolons.csv": GERMAN,
    "semicolons-no-header.csv": GERMAN.partition("\n")[2],
    "grouped.csv": GROUPED,
    "grouped.tsv": GROUPED.replace(";", "\t"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "title.csv": "Towns, by height\n\n" + CLEAN,
    "padded-title.csv": "Towns,,,,\nExported,today,,,\n,,,,\n" + CLEAN,
    "empty-rows.csv": CLEAN.replace("\n", "\n\n,,,,\n"),
    "trailing-commas.csv": CLEAN.replace("\n", ",\n"),
    "no-header.csv": BODY,
    "title-no-header.csv": "Towns\n" + BODY,
    "totals.csv": CLEAN + ",Total,8,14550,\n",
    "totals-and-footnote.csv": CLEAN + ",Total,8,14550,\n\nExported from the census\n",
    "footnotes.csv": CLEAN + "\nSource: the census\nHeights in metres,,,,\n",
    "r.csv": CLEAN.removeprefix("id,"),
    "commas.txt": CLEAN,
    "title.txt": "Towns\n" + CLEAN.replace(",", "\t"),
    "padded.csv": CLEAN.replace(",", ", ").replace("Orléans", '"Orléans, Loiret"'),
    "savetxt.csv": "".join(f"{x:.18e} {y:.18e}\n" for x, y in NUMBERS),
    "array.json": json.dumps([{"x": x, "y": y} for x, y in NUMBERS], indent=1),
    "fenced.jsonl": "```json\n" + "".join(f'{{"x": {x}, "y": {y}}}\n' for x, y in NUMBERS) + "```",
    "zipped.csv.GZ": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_way_of_saving_gives_the_same_numbers(table, name):
    assert_array_equal(features(table(VARIANTS[name], name)), NUMBERS)


@pytest.mark.parametrize(
    ("text", "encoding"), [(CLEAN, "utf-16"), (CLEAN, "cp1252"), (CHINESE, "gbk")]
)
def test_encodings_give_the_same_cells(table, text, encoding):
    assert table(text.encode(encoding)).cells == table(text).cells


@pytest.mark.parametrize(
    ("towns", "encoding"),
    [
        ("München Köln Düsseldorf Gießen Nürnberg Würzburg", "cp1252"),
        ("Świnoujście Łęczna Kołobrzeg Żyrardów Oświęcim Przemyśl", "cp1250"),
        ("Новгород Воронеж Иркутск Саратов Мурманск Калуга", "cp1251"),
        ("Αθήνα Πάτρα Λάρισα Ηράκλειο Βόλος Ιωάννινα", "cp1253"),
        ("Eskişehir Diyarbakır Muğla Şanlıurfa Çanakkale Ağrı", "cp1254"),
        ("القاهرة الرياض بغداد دمشق الدوحة بيروت", "cp1256"),
        ("北京市 上海市 广州市 深圳市 天津市 重庆市", "gb18030"),
        ("臺北市 高雄市 臺中市 新竹縣 花蓮縣 嘉義市", "big5"),
        ("東京都 大阪府 さいたま市 横浜市 つくば市 北海道", "shift_jis"),
        ("서울특별시 부산광역시 인천 대구 대전 경기도", "euc_kr"),
    ],
)
def test_a_legacy_encoding_is_guessed_and_shown(table, towns, encoding):
    text = "town;x\n" + "".join(f"{town};{n},5\n" for n, town in enumerate(towns.split()))
    read = table(text.encode(encoding))
    assert read.text("town").to_pylist() == towns.split()
    assert f"read as {read.guessed_encoding}; if '{towns.split()[0]}" in read.notes[0]
    for certain in (table(text), table(text.encode(encoding), encoding=encoding)):
        assert (certain.cells, certain.guessed_encoding, certain.notes) == (read.cells, None, ())


def test_ascii_is_never_taken_for_an_escaped_encoding(table):
    read = table("a,b\nC++ +AGE-,1\nx~{ab~},2\n")
    assert (read.text("a").to_pylist(), read.guessed_encoding) == (["C++ +AGE-", "x~{ab~}"], None)


def test_an_accent_far_down_the_file_is_read(table):
    text = "name,x\n" + "plain,1\n" * 40_000 + "Zoë,2\n"
    assert tables.read_texts(table(text), "name").texts[-1] == "Zoë"


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("x\n1,5\n2\n3,25\n", {"x": ["1,5", "2", "3,25"]}),
        ("note\none, two\nthree\nfour\n", {"note": ["one, two", "three", "four"]}),
        ('a\tb\n"Hi" he said\t1\n"open\t2\n', {"a": ['"Hi" he said', '"open'], "b": ["1", "2"]}),
        ("a,a,\n1,2,3\n", {"a": ["1"], "a_2": ["2"], "column_3": ["3"]}),
        ("land,2019,2020\nNA,5,6\n", {"land": ["NA"], "2019": ["5"], "2020": ["6"]}),
        ("0,1\n0.5,1.5\n", {"0": ["0.5"], "1": ["1.5"]}),
        (",t\n0,a\n1,b\n", {"column_1": ["0", "1"], "t": ["a", "b"]}),
        ("Where is my card?\nHelp\n", {"column_1": ["Where is my card?", "Help"]}),
        ("n,x\na,1\nb,2\nc,\n", {"n": ["a", "b", "c"], "x": ["1", "2", ""]}),
        ("text\nfine\nNote: call me\n", {"text": ["fine", "Note: call me"]}),
        ("n,x\na,1\nb,2\nTotal,7\n", {"n": ["a", "b", "Total"], "x": ["1", "2", "7"]}),
    ],
)
def test_awkward_layouts_lose_no_cell(table, text, cells):
    assert table(text).cells.to_pydict() == cells


def test_a_first_row_with_gaps_is_not_a_title(table):
    assert len(table("a,,,\nb,1,2,3\nc,4,5,6\nd,7,8,9\n")) == 4


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "a,b\n", "no rows"),
        ("a.csv", 'a,b\n1,"open\n2,x\n', "line 2 has an unmatched quote"),
        ("a.csv", "a,b\n" + "1,x\n" * 60 + '1,"open\n2,x\n', "line 62 has an unmatched quote"),
        ("a.csv", "a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("a.csv", "x,1.5,2.5\n1,2,3\n4,5,6\n", "--header or --no-header"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "damaged"),
        ("a.xlsx", CLEAN, "damaged"),
        ("a.parquet", CLEAN, "damaged"),
        ("a.npy", CLEAN, "not an array"),
        ("a.mtx", CLEAN, "not a Matrix Market file"),
        ("a.jsonl", '{"a": 1}\n{"a": \n', "line 2 is not JSON"),
        ("a.jsonl", "[1]\n", "not a JSON object"),
        ("a.json", '[{"a": 1},\n{"a": }]', "line 2 is not JSON"),
        pytest.param("a.jsonl", '{"a": ' + "[" * 200_000, "line 1 is n", id="deep"),
    ],
)
def test_bad_files_get_one_line_with_the_cause(table, name, content, message):
    with pytest.raises(ValueError, match=message) as caught:
        table(content, name)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "a.npy"])
def test_absent_files(tmp_path, name):
    with pytest.raises(FileNotFoundError):
        tables.read(tmp_path / name)


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    path = tmp_path / "in.XLSX"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Cover").write_column(0, 0, ["About", "Read on"])
        sheet = book.add_worksheet("Data")
        sheet.write(0, 1, "Towns")
        sheet.write_row(2, 1, ["id", "height", "mass"])
        for row, values in enumerate(NUMBERS):
            sheet.write_row(3 + 2 * row, 1, [f"000{row}", *values])
    table = tables.read(path)
    assert_array_equal(features(table), NUMBERS)
    assert tables.read_texts(table, "id").texts[1] == "0001"
    assert "'Data'" in table.notes[0]
    assert tables.read(path, tables.ReadOptions(sheet="Cover")).names == ("About",)


def test_parquet_folder_keeps_columns_that_only_some_files_have(tmp_path):
    pq.write_table(pa.table({"x": [1]}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"x": [2.5], "y": ["b"]}), tmp_path / "1.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert tables.read(tmp_path).cells.to_pydict() == {"x": [1, 2.5], "y": [None, "b"]}


def test_json_lines_with_uneven_records(table):
    records = [{"x": 1, "id": 2**70, "v": "a"}, {"x": 2.5, "v": 3, "tags": ["é"]}]
    read = table("\n\n".join(map(json.dumps, records)), "in.jsonl")
    assert_array_equal(tables.prepare(read, ["x"], standardize=False).values, [[1], [2.5]])
    assert read.text("id").to_pylist() == [str(2**70), ""]
    assert read.text("v").to_pylist() == ["a", "3"]
    assert read.text("tags").to_pylist() == ["", '["é"]']


def test_one_text_per_line(table):
    assert tables.read_texts(table('a, "b"\r\n\nc\u2028d\n', "in.txt")).texts == [
        'a, "b"',
        "c\u2028d",
    ]


@pytest.mark.parametrize("data", [b"x\n1\n2\n", gzip.compress(b'{"x": 1}\n{"x": 2}\n')])
def test_standard_input(monkeypatch, data):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert_array_equal(features(tables.read("-")), [[1], [2]])


def test_arrays(tmp_path):
    array = np.eye(3, dtype=np.float32)
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", points=array)
    scipy.sparse.save_npz(tmp_path / "s.npz", scipy.sparse.coo_matrix(array))
    assert isinstance(tables.read(tmp_path / "a.npy"), np.memmap)
    assert_array_equal(tables.read(tmp_path / "a.npz"), array, strict=True)
    assert_array_equal(tables.read(tmp_path / "s.npz").toarray(), array)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": np.array([{}], dtype=object)}, "not an array of numbers"),
        ({"a": np.ones(2), "b": np.ones(2)}, "'a', 'b'"),
        ({"a": np.ones((2, 2, 2))}, "shape"),
    ],
)
def test_unusable_arrays(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        tables.read(tmp_path / "a.npz")


def test_a_txt_file_of_numbers_is_a_table_and_one_of_codes_is_not(table):
    assert table("x y\n1.5e+00 -2\n nan  4\n", "in.txt").names == ("x", "y")
    assert tables.read_texts(table("12-34\n12-35\n", "in.txt")).texts == ["12-34", "12-35"]


def test_numpys_commented_header_names_the_columns(table):
    assert table("# x y\n1.5 2\n3 4\n", "in.txt").cells.to_pydict()["y"] == ["2", "4"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("in.txt", "Lee, Ann\nRoy, Sam\nHill, Tom\n"),
        ("in.txt", "High St, 12\nMill Lane, 7\nPark Rd, 30\n"),
        ("in.csv", "phone\n030 1234 56\n030 9876 54\n"),
    ],
)
def test_lists_with_commas_or_spaces_stay_lists(table, name, text):
    assert len(table(text, name).names) == 1


def test_a_no_break_space_in_a_text_is_a_space(table):
    assert tables.read_texts(table("Ann\xa0Lee\n", "in.txt")).texts == ["Ann Lee"]


def test_only_the_array_wanted_is_loaded(tmp_path, monkeypatch):
    np.savez(path := tmp_path / "a.npz", X=np.eye(2), names=np.array([{}], object))
    options = tables.ReadOptions(array="X")
    assert_array_equal(tables.read(path, options), np.eye(2))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    assert_array_equal(tables.read("-", options), np.eye(2))


def test_times_in_a_workbook_stay_times(tmp_path):
    stamps = [datetime.datetime(2024, 3, 1, hour) for hour in (0, 6)]
    spans = [datetime.timedelta(hours=hours) for hours in (1.5, 30)]
    cells = pa.table({"at": stamps, "took": spans})
    tables.write_table(tables.Table(cells, "times"), tmp_path / "in.xlsx")
    read = tables.read(tmp_path / "in.xlsx")
    assert read.cells == cells
    assert read.text("at").to_pylist() == ["2024-03-01 00:00:00", "2024-03-01 06:00:00"]
    assert read.text("took").to_pylist() == ["1:30:00", "30:00:00"]
    assert_array_equal(tables.prepare(read).values, [[-1], [1]])


def test_a_guess_is_shown_with_each_kind_of_letter(table):
    text = "town;x\n" + "Besançon;1\n" * 9 + "Orléans;2\nAngoulême;3\nCréteil;4\n"
    assert "'Besançon Orléans Angoulême' looks wrong" in table(text.encode("cp1252")).notes[0]
