"""Settings for a process that runs one command and nothing else, and how a signal ends it."""

import _thread
import atexit
import gc
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import Any

from .messages import complain

#: The signals that ask a program to stop, and what the user is told.
_STOPS = {"SIGINT": "interrupted", "SIGTERM": "terminated", "SIGHUP": "hung up"}
#: Launchers pass on a signal that we got too. So soon after, a repeat would only cut tidying short.
_TIDYING_SECONDS = 2.0


def run(command: Callable[[], int]) -> int:
    """The command's exit status. On a signal it unwinds, and the process ends here."""
    # Searching scikit-learn and numba for garbage, as they load and again at exit, would take a
    # third of a small run.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)
    # A text model's own bars would garble ours, and ignore --quiet.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    sys.unraisablehook = _report_unraisable
    before = {n: signal.getsignal(n) for n in signal.Signals if n.name in _STOPS}
    _Stop.armed = True
    try:
        for number, handler in before.items():
            if handler != signal.SIG_IGN:  # as `nohup` asks
                signal.signal(number, _Stop.handle)
        return command()
    finally:
        # Whatever is on its way out: a library may have turned the stop into an error of its own.
        _Stop.armed = False
        if _Stop.number:
            _leave(signal.Signals(_Stop.number))
        for number, handler in before.items():
            signal.signal(number, handler)


def is_stopping() -> bool:
    return bool(_Stop.number)


class _Stop(BaseException):
    """Raised in the main thread on a signal, so that `with` blocks remove their scratch files."""

    armed = False
    number = 0
    quiet_until = 0.0

    @classmethod
    def handle(cls, number: int, _: object) -> None:
        if cls.armed and time.monotonic() >= cls.quiet_until:
            cls.number, cls.quiet_until = number, time.monotonic() + _TIDYING_SECONDS
            raise cls

    def __del__(self) -> None:
        """Dropped on the way, as in a finaliser or a bare `except`: signal again."""
        if _Stop.armed:
            _Stop.quiet_until = 0.0
            # From another thread, or the handler would run at once, inside this finaliser.
            _thread.start_new_thread(os.kill, (os.getpid(), self.number))


def _report_unraisable(unraisable: Any) -> None:
    if unraisable.exc_type is not _Stop:
        sys.__unraisablehook__(unraisable)


def _leave(number: signal.Signals) -> None:
    """Exit without waiting for the threads, which may be deep in a kernel or in the compiler."""
    try:
        atexit._run_exitfuncs()
        if number == signal.SIGINT and sys.stderr.isatty():
            print(file=sys.stderr)  # ends the terminal's "^C"
        complain(_STOPS[number.name])
    finally:
        os._exit(128 + number)


def _skip_last_collection() -> None:
    # Libraries built with nanobind, as one of PyTorch's is, list what is left uncollected as leaks.
    if not any(metaclass.__module__ == "nanobind" for metaclass in type.__subclasses__(type)):
        gc.freeze()
