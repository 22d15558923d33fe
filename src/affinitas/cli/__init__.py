"""The command line. Only `click` loads before a command runs, so that `--help` is quick."""

import warnings
from collections.abc import Sequence

import click

from . import process
from .commands import affinitas
from .messages import EXPECTED, complain, explain

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status. Without arguments, the process is the command's."""
    return process.run(lambda: _run(None)) if arguments is None else _run(arguments)


def _run(arguments: Sequence[str] | None) -> int:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")
            return int(affinitas.main(arguments, "affinitas", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except click.Abort as error:
        # click takes the end of any file for a user who left a prompt.
        if isinstance(error.__cause__, EOFError):
            return _fail(f"a file ends too soon; is it complete? {error.__cause__}", 1)
        return _fail("interrupted", 130)
    except EXPECTED as error:
        return _fail(explain(error), 1)


def _fail(message: str, status: int) -> int:
    # An error that a signal brought about, say in an import that it cut short, is not the cause.
    if not process.is_stopping():
        complain(message)
    return status
