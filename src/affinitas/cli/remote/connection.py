"""The user's cluster, and one line for each way in which it can fail us."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

lazy import dask
lazy import distributed

from affinitas.cli.messages import complain
from affinitas.runtime import extras
from affinitas.tables.folder import Part
lazy from affinitas.distributed.blocks import opaque

TIMEOUT = 5.0  # seconds


@contextmanager
def connect(address: str) -> Iterator[None]:
    """Make this the scheduler on which Dask computes."""
    extras.require("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address, timeout=TIMEOUT)
    except OSError, ValueError, RuntimeError:
        raise ConnectionError(
            f"no Dask scheduler answers at {address}; an address looks like tcp://HOST:8786"
        ) from None
    try:
        with client:
            # A lambda travels by value, so it runs even where the package is absent.
            equipped = client.run(lambda: find_spec("affinitas") is not None)
            if not equipped:  # an adaptive cluster starts workers once there is work
                complain(f"warning: {address} has no workers; waiting for one")
            if not all(equipped.values()):
                raise ImportError(f"install affinitas on the scheduler and workers of {address}")
            yield
    except distributed.KilledWorker:
        raise MemoryError("Workers died repeatedly on one task; they may need more.") from None
    except CancelledError, distributed.comm.CommClosedError:
        raise ConnectionError(
            f"lost the scheduler at {address}, or it cancelled the work"
        ) from None


def run(function: Callable[[Part], Any], parts: Sequence[Part]) -> list[Any]:
    """Map on the workers. Of several mistakes, the one in the earliest part is raised."""
    task = dask.delayed(partial(_attempt, function), pure=False)
    results = list(dask.compute(*(task(opaque(part)) for part in parts)))
    for result in results:
        if isinstance(result, Exception):
            raise result
    return results


def _attempt(function: Callable[[Part], Any], part: Part) -> Any:
    """A mistake in the input is no failure of the worker, whose log it should not fill."""
    try:
        return function(part)
    except FileNotFoundError as error:
        return OSError(f"the workers must see the folders at the same paths as here: {error}")
    except PermissionError as error:
        return OSError(
            "the user that the workers run as must be allowed to read the input, and to enter the "
            f"folders above the output: {error}"
        )
    except (ValueError, OSError, MemoryError) as error:
        return error
