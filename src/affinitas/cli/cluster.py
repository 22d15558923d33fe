"""`affinitas cluster`: load, fit, and hand over the results."""

from dataclasses import replace
from pathlib import Path
from typing import Any

lazy from affinitas import saved
lazy from affinitas.report import write_report

from . import dataset
from .options import Choice, Reading
from .outputs import Outputs
from .screen import Screen
lazy from . import clustering, summary
lazy from .clustering import Clustering


def run(
    reading: Reading,
    choice: Choice,
    parameters: dict[str, Any],
    *,
    output: str | None,
    plot: str | None,
    report: str | None,
    save_model: str | None,
    quiet: bool,
) -> int:
    screen = Screen(quiet=quiet)
    outputs = Outputs(
        [reading.file], screen, table=output, picture=plot, others=[report, save_model]
    )
    data = dataset.load(reading, choice, screen)
    outputs.expect(data.table)
    data = dataset.encode(data, choice, parameters["device"], screen)
    result = clustering.fit(data, **parameters, verbose=screen.live)
    outputs.rows(result.table())
    outputs.write(save_model, lambda path: _save(result, path, reading))
    summary.show(result, screen)
    outputs.picture(result.draw)
    outputs.write(report, lambda path: _report(result, path, reading))
    return outputs.finish()


def _save(result: Clustering, path: str, reading: Reading) -> None:
    data = result.data
    named = data.metric.takes == "pairs" and data.table is not None
    model = replace(
        result.model.as_model(),
        exemplar_rows=data.rows[result.exemplars],
        columns=tuple(data.cells("id")) if named else None,
        preparation=data.preparation,
        text_column=data.text_column,
        embedding_column=data.embedding_column,
        encoder=data.encoder,
    )
    saved.save_model(path, model, inputs=[reading.file])


def _report(result: Clustering, path: str, reading: Reading) -> None:
    data = result.data
    names = [n for n in data.table.names if n != data.embedding_column] if data.table else []
    write_report(
        path,
        result.model,
        data.points,
        title="Clusters" if reading.file == "-" else f"Clusters in {Path(reading.file).name}",
        columns={name: data.cells(name) for name in names} if names else None,
        row_numbers=data.rows + 1,
        features=data.features() or None,
        terms=result.terms,
        names=data.names(),
        sample_weight=data.weight,
        settings=data.describe(),
        inputs=[reading.file],
    )
