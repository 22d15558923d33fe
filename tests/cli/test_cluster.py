import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from affinitas import AffinityPropagation, tables
from affinitas.metrics.coordinates import Euclidean


def takes_turns(labels, groups):
    return len(set(labels[:groups])) == groups and labels[groups:] == labels[:-groups]


def test_a_table_needs_no_option(run, customers):
    result = run("cluster in.csv")
    assert [line.split(",")[:6] for line in result.out.splitlines()] == customers
    assert takes_turns(result.column("cluster"), 3)
    assert result.err.startswith("3 clusters in 60 rows (euclidean, exact method")
    for fact in ("age, spend (standardised)", "id (id)", "year (calendar year)", "3 stands out"):
        assert fact in result.err

    X = np.array([row[3:5] for row in customers[1:]], float)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    owner = np.array(result.column("exemplar_row"), int) - 1
    similarity = np.array(result.column("similarity"), float)
    assert similarity == pytest.approx(-((X - X[owner]) ** 2).sum(axis=1))
    assert [flag == "true" for flag in result.column("is_exemplar")] == list(owner == range(60))
    exemplars, farthest = result.err.split("Farthest")
    assert all(customers[row + 1][4] in exemplars for row in owner)
    assert farthest.splitlines()[2].split()[0] == str(similarity.argmin() + 1)


@pytest.mark.parametrize(
    ("name", "encoding", "change"),
    [
        ("de.csv", "cp1252", lambda text: text.replace(",", ";").replace(".", ",")),
        ("BOM.CSV", "utf-8-sig", str),
        ("wide.txt", "utf-16", lambda text: text.replace(",", "\t")),
        ("gbk.csv", "gbk", lambda text: text.replace("Zoë", "北京客户")),
        ("title.csv", "utf-8", lambda text: "Customers\n\n" + text.replace("\n", "\n\n")),
        ("bare.csv", "utf-8", lambda text: text.partition("\n")[2]),
    ],
)
def test_the_way_a_table_is_saved_changes_nothing(run, customers, name, encoding, change):
    Path(name).write_text(change(Path("in.csv").read_text("utf-8")), encoding)
    assert run(f"cluster {name}").column("similarity") == run("cluster in.csv").column("similarity")


@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet", "out.jsonl.gz"])
def test_output_can_be_clustered_again(run, customers, name):
    assert run(f"cluster in.csv -q -o {name}") == (0, "", "")
    again = run(f"cluster {name}")
    assert again.column("cluster_2") == again.column("cluster")
    assert again.column("id")[0] == "0001"


def test_skipped_rows_keep_weights_and_candidates_in_step(run):
    Path("in.csv").write_text("x,w,ok\n,1,y\n0,1,y\n1,,y\n2,50,y\n20,9,n\n21,1,y\n22,1,y\n")
    line = "cluster in.csv -k 2 --weight w --candidates ok"
    assert run(line).refused("'x' in row 1", "--impute", "--skip-missing")
    result = run(line, "--skip-missing")
    assert result.column("exemplar_row") == ["", "4", "4", "4", "6", "6", "6"]
    assert "1 missing weight counted as zero" in result.err
    assert "skipped 1 row" in result.err
    assert "" not in run(line, "--impute").column("cluster")


def test_columns_can_be_chosen_and_left_unscaled(run):
    Path("in.csv").write_text('"a, b",c,d\n0,0,5\n1,2,7\n2,4,1\n')
    result = run("cluster in.csv -k 1 --no-standardize --columns c --columns", "a, b")
    assert result.column("similarity") == ["-5", "0", "-5"]


def test_places_are_compared_in_kilometres(run):
    Path("in.csv").write_text(
        "city,lng,lat\nSuva,179.5,0\nApia,-179.5,0\nNiue,-178.5,0\nRome,12,42\n"
    )
    result = run("cluster in.csv --affinity haversine -k 2")
    assert result.column("exemplar_row") == ["2", "2", "2", "4"]
    assert float(result.column("similarity")[0]) == pytest.approx(-111.195, abs=1e-3)
    assert "Apia" in result.err
    assert re.search(r"Single-point clusters +row 4", result.err)


def test_texts(run, tickets):
    result = run("cluster tickets.csv --text body -k 2")
    *labels, blank = result.column("cluster")
    assert takes_turns(labels, 2)
    assert blank == ""
    assert "terms" in result.err


@pytest.mark.parametrize("affinity", ["levenshtein", "jaro_winkler"])
def test_spellings_get_a_canonical_form(run, affinity):
    Path("in.txt").write_text("receive\nrecive\n receeve \nseparate\nseperate\nsepparate\nzoo\n")
    result = run(f"cluster in.txt --affinity {affinity}")
    assert result.column("canonical") == ["receive"] * 3 + ["separate"] * 3 + ["zoo"]
    assert result.column("text")[2] == " receeve "


def test_short_names_must_be_closer(run):
    Path("in.txt").write_text("ann\nann\nanne\nbob\n")
    assert run("cluster in.txt --affinity levenshtein").column("canonical") == ["ann"] * 3 + ["bob"]


@pytest.mark.parametrize(
    ("option", "parameters"),
    [
        ("--preference -3", {"preference": -3}),
        ("--preference median --method exact --seed 4 -j 1", {"random_state": 4}),
        ("--preference 10%", {"preference_quantile": 0.1}),
        ("-k 7 --affinity manhattan", {"n_clusters": 7, "affinity": "manhattan"}),
    ],
)
def test_arrays_are_clustered_as_in_python(run, option, parameters):
    X = np.random.default_rng(0).normal(size=(50, 2)) * (1, 9)
    np.savez("in.npz", X=X, y=np.zeros(50))
    labels = AffinityPropagation(**parameters).fit(X).labels_
    assert run(f"cluster in.npz --array X {option}").column("cluster") == list(map(str, labels))


def test_precomputed_similarities_in_every_form(run):
    x = np.array([0, 1, 2, 10, 11, 12])
    S = -np.abs(x[:, None] - x)
    pd.DataFrame(S, list("abcdef"), list("abcdef")).to_csv("matrix.csv")
    sparse.save_npz("graph.npz", sparse.csr_array(S))
    Path("pairs.txt").write_text("".join(f"{i} {k} {S[i, k]}\n" for i, k in np.argwhere(S)))
    for line in (
        "matrix.csv --affinity precomputed",
        "graph.npz --affinity precomputed",
        "pairs.txt --triplets",
    ):
        result = run(f"cluster {line} --preference -5 --certify")
        assert result.column("exemplar_row") == list("222555")
        assert result.column("similarity") == ["-1", "0", "-1"] * 2
        assert "proven the best possible" in result.err


def test_the_summary_stays_short(run):
    np.savetxt("in.txt", np.random.default_rng(0).normal(size=(700, 40)))
    lines = run("cluster in.txt -k 500").err.splitlines()
    assert len(lines) < 36
    assert max(map(len, lines)) <= 120
    assert any("485 smaller clusters" in line for line in lines)


def test_text_is_never_markup_or_an_escape(run):
    name = "[/b]\x1b[2J\u202e:smile:"
    Path("in.csv").write_text(f"{name},x{name}\n{name},1\nb{name},2\nc{name},4\n", "utf-8")
    for line in ("cluster in.csv -k 1", "cluster in.csv --columns other"):
        assert r"[/b]\x1b[2J\u202e:smile:" in run(line).err
    assert not {"\x1b", "\u202e"} & set(run("cluster in.csv -k 1 --text", name).err)


def test_picture_and_report(run, customers):
    assert run("cluster in.csv -q -o out.csv --plot out.svg --report out.html") == (0, "", "")
    assert "spend" in Path("out.svg").read_text("utf-8")
    assert "Clusters in in.csv" in Path("out.html").read_text("utf-8")


def test_a_failing_picture_costs_nothing_else(run, customers, monkeypatch):
    monkeypatch.setattr("affinitas.plot.clusters", lambda *_, **__: 1 / 0)
    result = run("cluster in.csv -o out.csv --plot out.png --report out.html --save-model model")
    assert result.status == 1
    assert "could not write out.png: division by zero" in result.err
    assert {path.name for path in Path().iterdir()} == {"in.csv", "out.csv", "out.html", "model"}
    assert len(tables.read("out.csv")) == 60


def test_gaps_in_an_array_are_handled_as_in_a_table(run):
    np.save("in.npy", np.array([[0, 0], [1, np.nan], [2, 0], [3, 0]], ">f4"))
    assert run("cluster in.npy -k 1").refused("'column_2' in row 2", "--impute")
    assert run("cluster in.npy -k 1 --skip-missing").column("similarity") == ["-4", "", "0", "-1"]
    assert "" not in run("cluster in.npy -k 1 --impute").column("cluster")


def test_names_that_only_begin_alike_stay_apart(run):
    names = ["Martinez", "Martinez", "Martines", "Marshall", "Marston"]
    Path("in.txt").write_text("\n".join(names))
    canonical = run("cluster in.txt --affinity jaro_winkler").column("canonical")
    assert canonical == ["Martinez"] * 3 + names[3:]


def test_fixed_rows_are_exemplars_and_the_plan_is_stated(run):
    rows = (f"{i % 3 * 50 + i / 7},{'yes' if i in (0, 3) else 'no'}" for i in range(30))
    Path("in.csv").write_text("\n".join(["x,open", *rows]))
    result = run("cluster in.csv --fixed open --n-clusters 4")
    assert [result.column("is_exemplar")[i] for i in (0, 3)] == ["true", "true"]
    for fact in ("4 clusters", "2 exemplars fixed", "pass messages"):
        assert fact in result.err


@pytest.mark.parametrize("options", ["", "--report out.html"])
def test_the_similarity_among_all_rows_is_built_once(run, customers, monkeypatch, options):
    sizes, among = [], Euclidean.among
    monkeypatch.setattr(Euclidean, "among", lambda m, X: sizes.append(len(X)) or among(m, X))
    assert run(f"cluster in.csv {options}").status == 0
    assert sizes.count(60) == 1


def test_directed_distances_link_only_the_listed_pairs(run):
    Path("in.txt").write_text("a b 1\na c 1.1\nb c 9\n")
    for option, exemplar in (("", "a"), ("--directed", "c")):
        result = run(f"cluster in.txt --triplets --distances -k 1 {option}")
        assert set(result.column("exemplar_row")) == {str("abc".index(exemplar) + 1)}
