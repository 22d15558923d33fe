"""The command line. Only `click` loads before a command runs, so that `--help` is quick."""

import atexit
import gc
import os
import warnings
from collections.abc import Sequence

import click

from .commands import affinitas
from .messages import EXPECTED, complain, explain

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status."""
    if arguments is None:
        # The process is ours. Searching scikit-learn and numba for garbage, as they load and
        # again at exit, would take a third of a small run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        # A text model's own bars would garble ours, and ignore --quiet.
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")
            return int(affinitas.main(arguments, "affinitas", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        complain(error.format_message())
        return error.exit_code
    except click.Abort:
        complain("interrupted")
        return 130
    except EXPECTED as error:
        complain(explain(error))
        return 1
