"""The commands and their help. Each imports its work only when it runs."""

from typing import Any

import click

from affinitas import __version__, metrics

from . import options
from .options import Choice, Engine, Reading, take
lazy from . import remote
lazy from .cluster import run as run_cluster
lazy from .demo import run as run_demo
lazy from .explore import run as run_explore
lazy from .predict import run as run_predict


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="%(prog)s %(version)s")
def affinitas() -> None:
    """Find the groups in a table or in texts, and one real example of each."""


@affinitas.command()
@options.output
@click.option("-k", "--n-clusters", type=click.IntRange(1), metavar="N", help="How many clusters.")
@click.option(
    "--preference",
    metavar="VALUE",
    help="Higher gives more clusters: a number, a percentile of the similarities such as 10%, "
    "median, min or max. Default: auto, the most natural count; for spellings, up to three edits.",
)
@options.choice
@click.option("--plot", metavar="FILE", help="Save a picture: .png, .svg, .pdf or .jpg.")
@click.option("--report", metavar="FILE", help="Save an HTML report that works offline.")
@click.option("--save-model", metavar="FILE", help="Save a model for `affinitas predict`.")
@click.option("--certify", is_flag=True, help="Prove how near the best possible the result is.")
@options.reading
@click.option(
    "--method",
    type=click.Choice(["auto", "exact", "approximate"]),
    default="auto",
    metavar="NAME",
    help="exact or approximate. Default: auto, chosen from the data.",
)
@options.scheduler
@options.engine
@options.quiet
def cluster(
    n_clusters: int | None, preference: str | None, scheduler: str | None, **given: Any
) -> int:
    """Cluster the rows of FILE.

    The rows go to standard output with the columns cluster, exemplar_row, is_exemplar and
    similarity added, and a summary goes to standard error. FILE may be - for standard input.
    """
    options.at_most_one({"-k": n_clusters, "--preference": preference})
    reading, choice = Reading.take(given), take(Choice, given)
    parameters = {
        "n_clusters": n_clusters,
        **({} if preference is None else options.preference(preference)),
        **{name: value for name in ("certify", "method") if (value := given.pop(name))},
        **vars(take(Engine, given)),
    }
    if scheduler is not None:
        vectors = metrics.resolve(choice.affinity or "euclidean").serves_partitions
        unfit = {
            **{f"--{name}": getattr(choice, name) for name in ("text", "model", "triplets")},
            **{f"--{name}": given.pop(name) for name in ("plot", "report")},
            "--distances" if choice.distances else "--similarities": choice.distances is not None,
            f"--affinity {choice.affinity}": not vectors,
            "--method exact": parameters.get("method") == "exact",
            "--certify": parameters.get("certify"),
        }
        options.check_distributed(reading, given["output"], unfit)
        return remote.cluster(scheduler, reading, choice, parameters, **given)
    return run_cluster(reading, choice, parameters, **given)


@affinitas.command()
@options.output
@options.choice
@click.option("--plot", metavar="FILE", help="Save a picture of the path.")
@options.reading
@options.engine
@options.quiet
def explore(**given: Any) -> int:
    """Show which numbers of clusters suit FILE.

    Lists the clusterings from the fewest clusters to the most, and marks the shortlist.
    """
    groups = Reading.take(given), take(Choice, given), take(Engine, given)
    return run_explore(*groups, **given)


@affinitas.command()
@click.argument("model")
@options.output
@click.option("--text", metavar="COLUMN", help="The column of texts, if its name has changed.")
@options.triplets
@options.reading
@options.scheduler
@options.jobs
@options.quiet
def predict(scheduler: str | None, **given: Any) -> int:
    """Give the rows of FILE the clusters of a saved MODEL.

    MODEL comes from `affinitas cluster --save-model`. exemplar_row counts the rows of the file
    that it was made from.
    """
    reading = Reading.take(given)
    if scheduler is not None:
        unfit = {f"--{name}": given[name] for name in ("text", "triplets")}
        options.check_distributed(reading, given["output"], unfit)
        return remote.predict(scheduler, reading, given["model"], given["output"], given["quiet"])
    return run_predict(reading, **given)


@affinitas.command()
@click.option(
    "--plot", metavar="FILE", default="affinitas-demo.png", show_default=True, help="The picture."
)
def demo(plot: str) -> int:
    """Cluster handwritten digits and save a picture."""
    return run_demo(plot)
