import re
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest

from affinitas import AffinityPropagation, __version__, tables
from affinitas.cli import options
from affinitas.saved import load_model


def test_the_listed_choices_are_the_librarys():
    assert set(options.FORMATS) == set(tables.FORMATS)


def test_version(run):
    assert run("--version") == (0, f"affinitas {__version__}\n", "")


def test_demo(run):
    result = run("demo")
    assert int(re.search(r"(\d+)% of the images", result.out)[1]) > 70
    assert Path("affinitas-demo.png").read_bytes().startswith(b"\x89PNG")


def test_explore(run, customers):
    result = run("explore in.csv --plot path.svg")
    assert re.search(r"(?m)^ +3 .* 1$", result.out)
    assert "3 stands out" in result.err
    assert Path("path.svg").exists()
    path = run("explore in.csv -o -")
    best = path.column("preference")[path.column("shortlist").index("1")]
    assert run(f"cluster in.csv --preference {best}").err.startswith("3 clusters")


def test_predict_finds_and_scales_the_columns(run, customers):
    Path("in.csv").write_text(
        Path("in.csv").read_text("utf-8").replace("\n", "\n0,a,b,,,\n", 1), "utf-8"
    )
    fitted = run("cluster in.csv --skip-missing --save-model model")
    again = run("predict model in.csv --skip-missing")
    for name in ("cluster", "exemplar_row", "similarity"):
        assert again.column(name) == fitted.column(name)

    expected = [int(fitted.column("cluster")[row]) for row in (3, 1)]
    Path("new.csv").write_text("Spend;note;Age\n1500,5;x;70\n900;y;25\n")
    np.save("new.npy", [[70, 1500.5], [25, 900]])
    for name in ("new.csv", "new.npy"):
        assert run(f"predict model {name}").column("cluster") == list(map(str, expected))
    model = load_model("model")
    frame = pd.DataFrame({"spend": [1500.5, 900, None], "note": ["x", 1, None], "age": [70, 25, 3]})
    assert list(model.predict(frame, missing="skip")) == [*expected, -1]
    assert list(model.predict([[70, 1500.5], [25, 900]])) == expected

    Path("new.csv").write_text("age,other\n1,2\n")
    assert run("predict model new.csv").refused("no column 'spend'")
    assert run("predict model in.csv -o model.csv").refused("--impute")
    assert run("predict in.csv model").refused("not an affinitas model")


def test_predict_texts(run, tickets):
    fitted = run("cluster tickets.csv --text body -k 2 --save-model model").column("cluster")
    assert run("predict model tickets.csv").column("cluster") == fitted
    Path("new.txt").write_text("I forgot my password\npayment declined\n")
    Path("new.csv").write_text("n,message\n1,I forgot my password\n2,payment declined\n")
    for line in ("new.txt", "new.csv --text message"):
        assert run(f"predict model {line}").column("cluster") == [fitted[1], fitted[0]]


def test_predict_spellings(run):
    Path("in.txt").write_text("receive\nrecive\nreceeve\nzoo\n")
    Path("new.txt").write_text("zo\nrecieve\n")
    run("cluster in.txt --affinity levenshtein --save-model model")
    assert run("predict model new.txt").column("canonical") == ["zoo", "receive"]


@pytest.mark.parametrize("new", ["-9,-8,-1\n-1,-2,-7\n", ",c,a,b\nx,-1,-9,-8\ny,-7,-1,-2\n"])
def test_predict_from_similarities(run, new):
    Path("in.csv").write_text(",a,b,c\na,0,-1,-9\nb,-2,0,-9\nc,-9,-9,0\n")
    Path("new.csv").write_text(new)
    run("cluster in.csv --affinity precomputed -k 2 --save-model model")
    assert run("predict model new.csv").column("exemplar_row") == ["3", "2"]


def test_predict_from_triplets(run, customers):
    Path("pairs.txt").write_text("a b -1\nc b -1\nx y -1\nz y -1\n")
    Path("new.txt").write_text("p y 0\np b -3\nq b -2\nq p -1\nr a -1\n")
    run("cluster pairs.txt --triplets --preference -5 --save-model model")
    result = run("predict model new.txt --triplets")
    assert result.column("id") == ["p", "q", "r"]
    assert result.column("exemplar_row") == ["5", "2", ""]
    run("cluster in.csv -k 3 --save-model model")
    assert run("predict model new.txt --triplets").refused("made from triplets")


def test_a_time_that_includes_compiling_says_so(run, customers, monkeypatch):
    run("cluster in.csv -k 3")
    assert "compile" not in run("cluster in.csv -k 3").err
    fit = AffinityPropagation.fit

    def compile_and_fit(*arguments, **keywords):
        numba.njit(lambda: 0)()
        return fit(*arguments, **keywords)

    monkeypatch.setattr(AffinityPropagation, "fit", compile_and_fit)
    assert "s to compile on first use" in run("cluster in.csv -k 3").err
