"""`affinitas predict`: new rows into the clusters of a saved model."""

from dataclasses import replace
from typing import Any

import numpy as np

from affinitas import tables
from affinitas.saved import Model, load_model

from . import summary
from .dataset import announce_encoding
from .options import Reading
from .outputs import Outputs
from .screen import Screen


def run(
    reading: Reading,
    *,
    model: str,
    output: str | None,
    text: str | None,
    triplets: bool,
    n_jobs: int,
    quiet: bool,
) -> int:
    screen = Screen(quiet=quiet)
    outputs = Outputs([reading.file, model], screen, table=output)
    with screen.busy("Reading"):
        saved = load_model(model)
        content, table = _read(reading, saved, triplets)
    announce_encoding(table, screen)
    outputs.expect(table)
    if text is not None:
        if table is None or not saved.takes_text:
            raise ValueError("--text needs a table and a model of texts")
        saved = replace(saved, text_column=table.find(text))
    with screen.busy("Assigning"):
        labels, similarity = saved.assign_file(content, reading.missing, n_jobs)
    outputs.rows(
        tables.with_clusters(
            table,
            cluster=labels,
            exemplar_row=saved.exemplar_rows[labels],
            is_exemplar=np.zeros(len(labels), bool),
            similarity=similarity,
            canonical=saved.points[labels] if saved.metric.takes == "strings" else None,
        )
    )
    sizes = np.bincount(labels[labels >= 0], minlength=len(saved.exemplars))
    summary.show_assigned(sizes, len(labels), table.notes if table else (), screen)
    return outputs.finish()


def _read(reading: Reading, saved: Model, triplets: bool) -> tuple[Any, tables.Table | None]:
    """The new points, and the table that has a row for each."""
    if not triplets:
        content = tables.read(reading.file, reading.options)
        return content, content if isinstance(content, tables.Table) else None
    if saved.metric.takes != "pairs" or not saved.columns:
        raise ValueError("--triplets needs a model made from triplets or from a labelled matrix")
    return tables.read_new_triplets(reading.file, saved.columns, reading.options)
