import csv
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from affinitas.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    def column(self, name):
        return [row[name] for row in csv.DictReader(io.StringIO(self.out))]

    def refused(self, *words):
        """Whether the command failed with one line that has these words, and wrote no rows."""
        assert (self.status != 0, self.out, self.err.count("\n")) == (True, "", 1), self
        return all(word in self.err for word in words)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(line, *more):
        return Run(main([*line.split(), *more]), *capsys.readouterr())

    return run


@pytest.fixture
def customers(run):
    """The rows of `in.csv`: three groups of 20 that take turns, told apart by age and spend."""
    rng = np.random.default_rng(0)
    rows = [["id", "name", "country", "age", "spend", "year"]]
    for i in range(60):
        age, spend = rng.normal([(25, 900), (45, 5000), (70, 1500)][i % 3], (2, 150))
        rows.append(
            [f"{i + 1:04}", f"Zoë {i}", "NA", f"{age:.0f}", f"{spend:.2f}", str(2020 + i % 2)]
        )
    Path("in.csv").write_text("".join(",".join(row) + "\n" for row in rows), "utf-8")
    return rows


@pytest.fixture
def tickets(run):
    """`tickets.csv`: two topics that take turns, and last a row with no text."""
    endings = ["today", "again", "since Monday", "this week", "please help", "now"]
    topics = ["my card payment was declined", "forgot password cannot log in"]
    lines = [f"{n},{topic} {end}" for n, end in enumerate(endings) for topic in topics]
    Path("tickets.csv").write_text("\n".join(["n,body", *lines, "9, "]))
