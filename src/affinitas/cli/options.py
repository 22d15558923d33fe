"""The options that several commands share, in groups, and the values that they give."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import click

from affinitas import metrics
lazy from affinitas import tables

# `dataclass` would load a lazy module that an annotation names, but leaves an alias alone.
type _Missing = tables.Missing
type _ReadOptions = tables.ReadOptions

# Spelled out because the module that defines them is slow to import; a test compares the lists.
FORMATS = ("csv", "tsv", "excel", "parquet", "jsonl", "lines", "spaced", "npy", "npz", "mtx")


def _together[F: Callable[..., Any]](*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def take[Group: (_ReadOptions, Choice, Engine)](group: type[Group], given: dict[str, Any]) -> Group:
    """Remove one group's values from a command's."""
    return group(**{field.name: given.pop(field.name) for field in fields(group)})


def at_most_one(options: dict[str, Any]) -> None:
    given = [name for name, value in options.items() if value is not None and value is not False]
    if len(given) > 1:
        raise click.UsageError(f"{given[0]} and {given[1]} cannot be used together")


@dataclass(frozen=True)
class Reading:
    """The input, and the answers to what it may leave open."""

    file: str
    missing: _Missing
    options: _ReadOptions

    @classmethod
    def take(cls, given: dict[str, Any]) -> Reading:
        impute, skip = given.pop("impute"), given.pop("skip_missing")
        at_most_one({"--impute": impute, "--skip-missing": skip})
        missing: _Missing = "impute" if impute else "skip" if skip else "error"
        return cls(given.pop("file"), missing, take(tables.ReadOptions, given))


reading = _together(
    click.argument("file"),
    click.option("--impute", is_flag=True, help="Fill in missing values with medians."),
    click.option("--skip-missing", is_flag=True, help="Give rows with gaps no cluster."),
    click.option(
        "--format",
        type=click.Choice(FORMATS),
        metavar="NAME",
        help=f"If the extension does not tell: {', '.join(FORMATS)}.",
    ),
    click.option("--header/--no-header", default=None, help="Whether row one names the columns."),
    click.option("--decimal", type=click.Choice(".,"), help="The decimal mark."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--array", metavar="NAME", help="The array of an .npz file."),
    click.option("--encoding", metavar="NAME", help="The encoding of a text file."),
)


@dataclass(frozen=True)
class Choice:
    """What to cluster, and how to compare it."""

    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    text: str | None = None
    affinity: str | None = None
    distances: bool | None = None
    triplets: bool = False
    directed: bool = False
    model: str | None = None
    weight: str | None = None
    candidates: str | None = None
    fixed: str | None = None
    standardize: bool = True

    def __post_init__(self) -> None:
        at_most_one({"--columns": self.columns or None, "--text": self.text})
        at_most_one({"--ignore": self.ignore or None, "--columns": self.columns or None})
        at_most_one({"--ignore": self.ignore or None, "--text": self.text})
        said = {None: "--triplets", True: "--distances", False: "--similarities"}[self.distances]
        if self.affinity != "precomputed":
            at_most_one({said: self.reads_pairs, f"--affinity {self.affinity}": self.affinity})
        if self.directed and not self.triplets:
            raise click.UsageError("--directed describes --triplets")

    @property
    def reads_pairs(self) -> bool:
        """Whether the input is a matrix or a list of pairs, rather than points."""
        return self.triplets or self.distances is not None or self.affinity == "precomputed"


triplets = click.option("--triplets", is_flag=True, help="FILE lists pairs as `i k similarity`.")
choice = _together(
    click.option(
        "--columns",
        multiple=True,
        metavar="A,B,...",
        help="The columns to cluster. Default: the numeric ones, less ids, dates and constants.",
    ),
    click.option(
        "--ignore", multiple=True, metavar="A,B,...", help="Columns to leave out of the default."
    ),
    click.option("--text", metavar="COLUMN", help="Cluster the texts or names in this column."),
    click.option(
        "--affinity",
        type=click.Choice(metrics.NAMES, case_sensitive=False),
        metavar="NAME",
        help=f"How to compare rows: {', '.join(metrics.NAMES)} (FILE is a matrix of similarities). "
        "Default: euclidean, or cosine for texts.",
    ),
    click.option(
        "--distances/--similarities",
        default=None,
        help="FILE is a matrix, or with --triplets a list, in which higher means farther or "
        "closer. Default: similarities, unless they look like distances.",
    ),
    triplets,
    click.option("--directed", is_flag=True, help="Never take a pair `i k` to hold for `k i` too."),
    click.option("--model", metavar="NAME", help="A sentence-transformers model for the texts."),
    click.option("--weight", metavar="COLUMN", help="How much each row counts."),
    click.option("--candidates", metavar="COLUMN", help="Yes or no: may the row be an exemplar?"),
    click.option("--fixed", metavar="COLUMN", help="Yes or no: must the row be an exemplar?"),
    click.option(
        "--no-standardize",
        "standardize",
        flag_value=False,
        default=True,
        help="Keep the columns in their own units.",
    ),
)


@dataclass(frozen=True)
class Engine:
    """The parameters common to the estimator and the preference path."""

    n_jobs: int = -1
    device: str | None = None
    random_state: int | None = None


jobs = click.option(
    "-j",
    "--jobs",
    "n_jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Threads. Default: all cores.",
    callback=lambda _context, _option, value: value or -1,
)
engine = _together(
    jobs,
    click.option(
        "--device",
        metavar="NAME",
        help="Where to compute, such as cuda. Default: cpu, but any GPU for --model.",
    ),
    click.option(
        "--seed",
        "random_state",
        type=click.IntRange(0, 2**32 - 1),
        metavar="N",
        help="Seeds the search. Default: a fixed seed.",
    ),
)
quiet = click.option("-q", "--quiet", is_flag=True, help="Show no progress and no summary.")
output = click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write to .csv, .tsv, .jsonl, .xlsx or .parquet instead of standard output.",
)
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Work on this Dask cluster. FILE and -o are then folders of Parquet files.",
)


def check_distributed(reading: Reading, output: str | None, unfit: dict[str, Any]) -> None:
    """Refuse what `--scheduler` cannot do. `unfit` has the command's own options of that kind."""
    told = reading.options
    unfit = unfit | {
        f"--format {told.format}": told.format not in (None, "parquet"),
        "--header" if told.header else "--no-header": told.header is not None,
        **{f"--{name}": getattr(told, name) for name in ("sheet", "array", "encoding")},
    }
    for option, value in unfit.items():
        at_most_one({option: value, "--scheduler": True})
    if output in (None, "-"):
        raise click.UsageError("--scheduler needs -o FOLDER, where the workers write the rows")


def preference(text: str) -> dict[str, Any]:
    """The estimator's parameter for a name, a number, or a percentile of the similarities."""
    if text in ("auto", "median", "min", "max"):
        return {"preference": text}
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if text.endswith("%") and 0 <= number <= 100:
        return {"preference_quantile": number / 100}
    if not text.endswith("%") and math.isfinite(number):
        return {"preference": number}
    raise click.UsageError(
        f"--preference takes a number, a percentile such as 10%, auto, median, min or max, "
        f"not {text!r}"
    )
