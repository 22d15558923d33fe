"""The two commands. Both end with the workers assigning and writing the rows."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from affinitas import tables
from affinitas.cli import clustering, summary
from affinitas.cli.options import Choice, Reading
from affinitas.cli.outputs import Outputs
from affinitas.cli.screen import Screen
from affinitas.runtime.arrays import Indices
from affinitas.saved import Model, load_model
from affinitas.saved import save_model as save
from affinitas.tables.atomic import WRITE, allowing
from affinitas.tables.folder import Part
from affinitas.tables.parquet import write_parquet

from . import connection
from .points import FolderPoints


def cluster(
    address: str,
    reading: Reading,
    choice: Choice,
    parameters: dict[str, Any],
    *,
    output: str,
    save_model: str | None,
    quiet: bool,
) -> int:
    screen = Screen(quiet=quiet)
    outputs = Outputs([reading.file], screen, folder=output, others=[save_model])
    folder = tables.Folder(reading.file, reading.options.decimal, connection.run)
    with connection.connect(address):
        with screen.busy("Reading"):
            points = FolderPoints(folder, choice, reading.missing)
        result = clustering.fit(points.data, **parameters, verbose=screen.live)
        model = replace(
            result.model.as_model(),
            exemplar_rows=points.rows(result.exemplars),
            preparation=points.data.preparation,
            embedding_column=points.data.embedding_column,
        )
        outputs.write(save_model, lambda path: save(path, model, inputs=outputs.inputs))
        summary.show_fit(result, points.size, screen)
        sizes: list[Indices] = []
        outputs.write(output, lambda path: sizes.append(_write(folder, model, reading, path, True)))
    if sizes:
        summary.show_sizes(sizes[0], model.exemplar_rows, screen)
    return outputs.finish()


def predict(address: str, reading: Reading, model: str, output: str, quiet: bool) -> int:
    screen = Screen(quiet=quiet)
    outputs = Outputs([reading.file, model], screen, folder=output)
    saved = load_model(model)
    if saved.takes_text or not saved.metric.serves_partitions:
        kind = "texts" if saved.takes_text else f"--affinity {saved.affinity}"
        raise ValueError(f"{model} is a model of {kind}, which cannot be used with --scheduler")
    folder = tables.Folder(reading.file, reading.options.decimal, connection.run)
    with connection.connect(address), screen.busy("Assigning"):
        folder.check_notation(
            saved.preparation.columns if saved.preparation else saved.columns or ()
        )
        sizes = _write(folder, saved, reading, output, False)
    summary.show_assigned(sizes, folder.rows, (), screen)
    screen.say(f"Wrote {output}")
    return outputs.finish()


def _write(
    folder: tables.Folder, model: Model, reading: Reading, path: str, fitted: bool
) -> Indices:
    """Write every row with its cluster, and count each cluster's rows."""
    with tables.atomic_write(path, [reading.file], folder=True) as scratch, ExitStack() as loans:
        # Made here, so that they are this user's own whoever the workers run as.
        files = [_file_of(part, scratch) for part in folder.parts]
        for file in files:
            file.touch()
            loans.enter_context(allowing(file, WRITE))
        task = partial(_write_part, model, reading.missing, fitted, scratch)
        sizes: Indices = np.sum(list(folder.run(task, folder.parts)), axis=0)
        for file in files:
            with file.open("rb") as written:  # a network file system caches sizes until now
                if not written.read(1):
                    raise OSError(
                        f"what the workers wrote to {path} is not all to be seen from here"
                    )
    return sizes


def _file_of(part: Part, scratch: Path) -> Path:
    """Names of one length, so that their order is that of the rows."""
    return scratch / f"part-{part.number:08}.parquet"


def _write_part(
    model: Model, missing: tables.Missing, fitted: bool, scratch: Path, part: Part
) -> Indices:
    """`fitted` says that the model was made from this folder, so its exemplars are here."""
    table = part.read()
    labels, similarity = model.assign_file(table, missing, 1)
    is_exemplar, places = np.zeros(len(table), bool), model.exemplar_rows - part.offset
    if fitted:
        here = np.flatnonzero((places >= 0) & (places < len(table)))
        labels[places[here]], is_exemplar[places[here]] = here, True
    rows = tables.with_clusters(
        table,
        cluster=labels,
        exemplar_row=model.exemplar_rows[labels],
        is_exemplar=is_exemplar,
        similarity=similarity,
    )
    write_parquet(rows, _file_of(part, scratch))
    return np.bincount(labels[labels >= 0], minlength=len(places))
