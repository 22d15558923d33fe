"""The progress bar."""

from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich import progress
lazy from rich.console import Console

from affinitas.runtime.progress import Progress, silent


@contextmanager
def progress_bar(shown: bool) -> Iterator[Progress]:
    """One line on standard error that follows the solver's stages."""
    if not shown:
        yield silent
        return
    console = Console(stderr=True)
    columns = progress.TextColumn("{task.description}"), progress.BarColumn()
    with progress.Progress(
        *columns,
        progress.TimeElapsedColumn(),
        console=console,
        redirect_stdout=False,
        transient=console.is_terminal,
    ) as bar:
        task = bar.add_task("Measuring similarities", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total
        )
        bar.update(task, description="Clustered", completed=1, total=1)
