"""Files and folders that appear whole or not at all, and never in place of an input."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .source import StrPath


def check_writable(path: StrPath, inputs: Iterable[StrPath] = (), *, folder: bool = False) -> None:
    """Raise now if `atomic_write` would refuse. Among the inputs, `-` is standard input."""
    target = Path(os.path.realpath(path))
    # Comparing files rather than names sees through links and case-blind file systems.
    affected = [place.stat() for place in (target, *target.parents) if place.exists()]
    for source in inputs:
        try:
            status = os.fstat(0) if os.fspath(source) == "-" else os.stat(source)
        except OSError:
            continue
        if any(os.path.samestat(status, other) for other in affected):
            raise ValueError(f"writing {path} would change the input; choose another name")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    if folder and target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FileExistsError(f"cannot write {path}: it exists already; name a new or empty folder")
    if not folder and target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is a folder or a device, not a file")
    if not all(os.access(place, os.W_OK) for place in (target, target.parent) if place.exists()):
        raise PermissionError(f"cannot write {path}: permission denied")


@contextmanager
def atomic_write(
    path: StrPath, inputs: Iterable[StrPath] = (), *, folder: bool = False
) -> Iterator[Path]:
    """Yield a scratch path with the same name, which replaces `path` if the block succeeds.

    A `folder` is yielded empty, and can replace only an empty one.
    """
    check_writable(path, inputs, folder=folder)
    target = Path(os.path.realpath(path))
    # A folder beside the target: one file system for the rename, and the umask for the file.
    with tempfile.TemporaryDirectory(prefix=".affinitas-", dir=target.parent) as beside:
        scratch = Path(beside, target.name if folder else Path(path).name)
        if folder:
            scratch.mkdir()
        yield scratch
        for written in scratch.iterdir() if folder else [scratch]:
            with written.open("r+b") as file:
                os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
            if folder:
                target.rmdir()  # which fails if it has been filled since the check
        scratch.replace(target)
