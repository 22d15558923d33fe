import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

from affinitas import AffinityPropagation


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("absent.csv", "absent.csv: No such file"),
        ("in.csv --colour", "No such option"),
        ("in.csv -k 0", "-k"),
        ("in.csv -k 61", "-k 61 is more than"),
        ("in.csv -k 2 --preference 1", "-k and --preference"),
        ("in.csv --preference low", "not 'low'"),
        ("in.csv --preference 101%", "percentile"),
        ("in.csv --impute --skip-missing", "together"),
        ("in.csv --text name --columns age", "together"),
        ("in.csv --triplets --affinity cosine", "together"),
        ("in.csv --columns age,height", "no column 'height'"),
        ("in.csv --affinity levenshtein", "--text"),
        ("in.csv --affinity haversine", "latitude"),
        ("in.csv --affinity precomputed", "not square"),
        ("in.csv --text name --affinity l2", "cosine"),
        ("in.csv --encoding ascii", "--encoding"),
        ("in.npy --weight w", "--weight needs a table"),
    ],
)
def test_a_mistake_gets_one_line(run, customers, line, words):
    np.save("in.npy", np.eye(3))
    assert run(f"cluster {line}").refused(words)


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("-o in.csv", "would change the input"),
        ("--save-model ./in.csv", "would change the input"),
        ("-o out.doc", "end the name in"),
        ("--plot out", "end the name in"),
        ("--report absent/out.html", "folder does not exist"),
        ("--report -", "standard output"),
        ("-o out.csv --save-model ./out.csv", "two outputs"),
    ],
)
def test_destinations_are_checked_before_the_work(run, customers, monkeypatch, option, words):
    monkeypatch.setattr(AffinityPropagation, "fit", pytest.fail)
    assert run(f"cluster in.csv {option}").refused(words)
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt, 130, "interrupted"),
        (MemoryError, 1, "out of memory."),
        (EOFError, 1, "a file ends too soon; is it complete?"),
    ],
)
def test_a_stopped_run_leaves_no_file(run, customers, monkeypatch, error, status, message):
    def stop(*_, **__):
        raise error

    monkeypatch.setattr(AffinityPropagation, "fit", stop)
    result = run("cluster in.csv -o out.csv")
    assert (result.status, result.err.strip()) == (status, f"affinitas: {message}")
    assert not Path("out.csv").exists()


def test_a_missing_extra_names_its_install_command(run, tickets, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert run("cluster tickets.csv --text body --model any").refused("pip install", "[embeddings]")


def test_a_warning_gets_one_line(run):
    pytest.importorskip("torch")
    np.save("in.npy", np.eye(4))
    with warnings.catch_warnings(action="default"):
        result = run("cluster in.npy --affinity manhattan --device cpu:0 -k 2 -q")
    assert (result.status, result.err.count("\n")) == (0, 1)
    assert result.err.startswith("affinitas: warning: This similarity runs on the CPU")


def test_a_closed_pipe_costs_nothing_else(run):
    command = [sys.executable, "-m", "affinitas", "cluster", "-", "-qk1", "--save-model", "model"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        process.stdout.close()
        process.stdin.write(b"x,y\n1,5\n2,3\n4,4\n")
        process.stdin.close()
        assert (
            process.stderr.read() == b"affinitas: standard output was closed before the last row\n"
        )
    assert process.returncode == 141
    assert Path("model").exists()


def loaded_by(*arguments):
    """The modules that a new process loads for this command."""
    script = (
        "import sys; before = set(sys.modules); from affinitas.cli import main; "
        "assert main(sys.argv[1:]) == 0; print('\\n', *set(sys.modules) - before)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    return set(output.splitlines()[-1].split())


def test_help_loads_only_click():
    packages = {name.partition(".")[0] for name in loaded_by("cluster", "--help")}
    assert packages - sys.stdlib_module_names == {"affinitas", "click"}


def test_a_small_run_loads_nothing_that_it_does_not_use(run, customers):
    unused = {"matplotlib", "torch", "dask", "xlsxwriter", "rapidfuzz"}
    unused |= {f"affinitas.{part}" for part in ("text", "plot", "report", "saved", "distributed")}
    assert not unused & loaded_by("cluster", "in.csv", "-k3", "-q")
