"""`affinitas predict`: new rows into the clusters of a saved model."""

from dataclasses import replace

import numpy as np

from affinitas import tables
from affinitas.saved import load_model

from .dataset import read_options
from .messages import count
from .options import EDIT_DISTANCES, Reading
from .outputs import Outputs
from .screen import Screen


def run(
    reading: Reading, *, model: str, output: str | None, text: str | None, n_jobs: int, quiet: bool
) -> int:
    screen = Screen(quiet=quiet)
    outputs = Outputs([reading.file, model], screen, table=output)
    with screen.busy("Reading"):
        saved = load_model(model)
        content = tables.read(reading.file, read_options(reading))
    table = content if isinstance(content, tables.Table) else None
    outputs.expect(table)
    if text is not None:
        if table is None or not saved.takes_text:
            raise ValueError("--text needs a table and a model of texts")
        saved = replace(saved, text_column=table.find(text))
    with screen.busy("Assigning"):
        labels, similarity = saved.nearest_exemplar(content, missing=reading.missing, n_jobs=n_jobs)
    outputs.rows(
        tables.with_clusters(
            table,
            cluster=labels,
            exemplar_row=saved.exemplar_rows[labels],
            is_exemplar=np.zeros(len(labels), bool),
            similarity=similarity + 0.0,  # never -0
            canonical=saved.points[labels] if saved.affinity in EDIT_DISTANCES else None,
        )
    )
    placed = labels[labels >= 0]
    clusters = f"{len(np.unique(placed)):,} of {count(len(saved.exemplars), 'cluster')}"
    screen.say(f"{count(len(placed), 'row')} in {clusters}", "bold")
    notes = list(table.notes if table else ())
    if skipped := len(labels) - len(placed):
        notes.append(f"{count(skipped, 'row')} got no cluster")
    screen.facts({"Notes": "; ".join(notes)})
    return outputs.finish()
