"""One safe line for whatever went wrong."""

import os
import re
import sys
from collections.abc import Collection
from itertools import islice
from typing import IO

import click

from affinitas.runtime.terminal import escape_controls

#: Failures that the user can put right. Any other is a fault of ours, and keeps its traceback.
EXPECTED = (ValueError, OSError, MemoryError, ImportError)
#: The library's parameters as the options that set them.
_OPTIONS = {
    "n_clusters=": "-k ",
    "n_clusters": "-k",
    "distances=True": "--distances",
    "distances=False": "--similarities",
    r"method='(\w+)'": r"--method \1",
}


def printable(text: object) -> str:
    """One line that a terminal shows rather than obeys."""
    return escape_controls(" ".join(str(text).split()))


def complain(message: str) -> None:
    try:
        click.echo(f"affinitas: {printable(message)}", err=True)
    except BrokenPipeError:
        abandon(sys.stderr)


def abandon(stream: IO[str]) -> None:
    """Carry on without a stream that nobody reads any more. Python flushes it again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def explain(error: Exception) -> str:
    """An error in the command line's own words."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"out of memory. {error}"
    message = str(error) or repr(error)
    for words, option in _OPTIONS.items():
        message = re.sub(rf"\b{words}", option, message)
    return message


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listing(items: Collection[object], limit: int) -> str:
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, islice(items, limit))) + rest
