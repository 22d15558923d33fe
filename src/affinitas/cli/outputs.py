"""The files that a command writes: checked before the work, and independent of one another."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from affinitas import tables

from .messages import abandon, complain, count, explain
from .screen import Screen

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_CLOSED_PIPE = 141  # as the shell reports for other programs


class Outputs:
    def __init__(
        self,
        inputs: Sequence[str],
        screen: Screen,
        *,
        table: str | None = None,
        picture: str | None = None,
        folder: str | None = None,
        others: Sequence[str | None] = (),
    ) -> None:
        self.inputs, self._screen, self._table, self._picture = inputs, screen, table, picture
        #: The exit status so far.
        self.status = 0
        tables.check_destination(table, inputs)
        if picture is not None and Path(picture).suffix.lower() not in _PICTURES:
            raise ValueError(f"cannot write {picture}: end the name in {', '.join(_PICTURES)}")
        if "-" in others:
            raise ValueError("only the rows can go to standard output; name a file")
        taken = set()
        for path in (table, picture, folder, *others):
            if path is not None and path != "-":
                tables.check_writable(path, inputs, folder=path == folder)
                if os.path.realpath(path) in taken:
                    raise ValueError(f"{path} is named for two outputs; choose another name")
                taken.add(os.path.realpath(path))
        if folder and os.path.realpath(folder) in map(os.path.dirname, taken):
            raise ValueError(f"{folder} is for the rows alone; put other outputs elsewhere")
        self._written: list[str] = []

    def expect(self, table: tables.Table | None) -> None:
        """Raise now if these rows will not fit their format."""
        tables.check_destination(self._table, self.inputs, table)

    def write(self, path: str | None, writer: Callable[[str], object]) -> None:
        """Write one file, if it was asked for. No failure costs the user the other files."""
        if path is None:
            return
        try:
            # A spinner would garble rows on their way to the same terminal.
            with (Screen(quiet=True) if path == "-" else self._screen).busy("Writing"):
                writer(path)
        except BrokenPipeError:
            abandon(sys.stdout)
            complain("standard output was closed before the last row")
            self.status = self.status or _CLOSED_PIPE
        except Exception as error:
            complain(f"could not write {'the rows' if path == '-' else path}: {explain(error)}")
            self.status = 1
        else:
            self._written += [path] * (path != "-")

    def rows(self, table: tables.Table) -> None:
        guarded = 0

        def save(path: str) -> None:
            nonlocal guarded
            guarded = tables.write_table(table, path, self.inputs)

        self.write(self._table or "-", save)
        if guarded:  # even under --quiet, since these cells differ from the input's
            complain(
                f"put an apostrophe before {count(guarded, 'cell')} of text that a spreadsheet "
                "would take for a formula; .xlsx, .parquet and .jsonl need none"
            )

    def picture(self, draw: Callable[[Axes], object]) -> None:
        def save(path: str) -> None:
            figure = Figure(figsize=(9, 6.5), dpi=150, layout="constrained")
            draw(figure.add_subplot())
            with tables.atomic_write(path, self.inputs) as scratch:
                figure.savefig(scratch, bbox_inches="tight")

        self.write(self._picture, save)

    def finish(self) -> int:
        if self._written:
            self._screen.say(f"Wrote {', '.join(self._written)}")
        return self.status
