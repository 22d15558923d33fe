"""`affinitas explore`: the preference path and its shortlist."""

import math

import pyarrow as pa
lazy from matplotlib.axes import Axes

from affinitas import tables
from affinitas.path import PreferencePath, preference_path
lazy from affinitas import plot

from . import dataset, summary
from .options import Choice, Engine, Reading
from .outputs import Outputs
from .screen import Screen

_STYLES = {
    "n_clusters": "d",
    "preference": ".5g",
    "net_similarity": ".6g",
    "silhouette": ".3f",
    "plateau_width": ".2f",
}


def run(
    reading: Reading,
    choice: Choice,
    engine: Engine,
    *,
    output: str | None,
    plot: str | None,
    quiet: bool,
) -> int:
    screen = Screen(quiet=quiet)
    outputs = Outputs([reading.file], screen, table=output, picture=plot)
    data = dataset.encode(dataset.load(reading, choice, screen), choice, engine.device, screen)
    path = preference_path(
        data.points,
        verbose=screen.live,
        **data.roles,
        **vars(engine),
    )
    ranks = {count: rank for rank, count in enumerate(path.shortlist, 1)}
    places = [ranks.get(count) for count in path.n_clusters]
    if output is None:
        outputs.write("-", lambda _: _show(path, places))
    else:
        columns = {name: pa.array(path.table[name], from_pandas=True) for name in _STYLES}
        outputs.rows(tables.Table(pa.table({**columns, "shortlist": places}), "the path"))
    verdict = summary.shortlist(path.shortlist, path.stands_out)
    screen.facts(data.describe() | {"Shortlist": verdict})
    outputs.picture(lambda ax: _draw(path, ax))
    return outputs.finish()


def _show(path: PreferencePath, places: list[int | None]) -> None:
    numbers = {
        name: ["" if math.isnan(value) else format(value, style) for value in path.table[name]]
        for name, style in _STYLES.items()
    }
    Screen(stderr=False).table(
        "The preference path", {**numbers, "shortlist": [str(p or "") for p in places]}, {}
    )


def _draw(path: PreferencePath, ax: Axes) -> None:
    plot.path(path, ax=ax)
