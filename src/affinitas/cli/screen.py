"""What a person reads while a command runs. All text passes through `printable`."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .messages import abandon, printable

Columns = Mapping[str, Sequence[str]]
_NUMBER = re.compile(r"[-+\d.,e]*")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit here, with files still to be written."""
        self.quiet = True
        abandon(self.file)


class Screen:
    def __init__(self, *, quiet: bool = False, stderr: bool = True) -> None:
        self._console = _Console(stderr=stderr, quiet=quiet)
        if not self._console.is_terminal:
            self._console.width = max(self._console.width, 120)
        self.quiet = quiet
        #: Whether somebody is watching, so that progress is worth showing.
        self.live = self._console.is_terminal and not quiet

    def busy(self, doing: str) -> AbstractContextManager[object]:
        return self._console.status(doing) if self.live else nullcontext()

    def say(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable(text), style), soft_wrap=True)

    def facts(self, facts: Mapping[str, str]) -> None:
        """Headings on the left, and their texts wrapped beside them."""
        indent = max(map(len, facts), default=0) + 2
        for heading, text in facts.items():
            lines = textwrap.wrap(printable(text), max(20, self._console.width - indent))
            for margin, line in zip([heading, *[""] * len(lines)], lines, strict=False):
                self._console.print(
                    Text.assemble((margin.ljust(indent), "dim"), line), soft_wrap=True
                )

    def table(self, title: str, numbers: Columns, words: Columns) -> None:
        """One line for each row. The numbers are shown whole, and the words cut to fit."""
        columns = [
            [printable(cell)[:200] for cell in (name, *cells)]
            for name, cells in (*numbers.items(), *words.items())
        ]
        widths = [max(map(cell_len, column)) for column in columns]
        # Headings and long texts give way before short cells do; then the last columns go.
        least = [max(8, min(20, max(map(cell_len, column[1:])))) for column in columns]
        fixed = len(numbers)
        while sum(widths) + 2 * len(widths) > self._console.width and len(widths) > fixed:
            loosest = max(range(fixed, len(widths)), key=lambda c: widths[c] - least[c])
            if widths[loosest] > least[loosest]:
                widths[loosest] -= 1
            else:
                del widths[-1], columns[-1]
        table = Table(box=None, pad_edge=False, header_style="dim")
        for place, (column, width) in enumerate(zip(columns, widths, strict=True)):
            right = place < fixed or all(_NUMBER.fullmatch(cell) for cell in column[1:])
            table.add_column(
                Text(column[0]), width=width, no_wrap=True, justify="right" if right else "left"
            )
        for row in zip(*(column[1:] for column in columns), strict=True):
            table.add_row(*map(Text, row))
        self._console.print(Text(f"\n{title}", "bold"), table, sep="\n")
