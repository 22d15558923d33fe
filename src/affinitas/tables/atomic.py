"""Files and folders that appear whole or not at all, and never in place of an input."""

import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .source import StrPath

WRITE, _ENTER = stat.S_IWGRP | stat.S_IWOTH, stat.S_IXGRP | stat.S_IXOTH  # for other users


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

    A `folder` is yielded empty, and can replace only an empty one. Its name is a secret instead:
    any user who is told it can add files, and nobody else can find it.
    """
    check_writable(path, inputs, folder=folder)
    target = Path(os.path.realpath(path))
    # A folder beside the target: one file system for the rename, and the umask for the file.
    with tempfile.TemporaryDirectory(prefix=".affinitas-", dir=target.parent) as beside:
        scratch = Path(beside, secrets.token_hex(16) if folder else Path(path).name)
        with ExitStack() as loans:
            if folder:
                scratch.mkdir()
                loans.enter_context(allowing(Path(beside), _ENTER))
                loans.enter_context(allowing(scratch, _ENTER | WRITE))
            yield scratch
        for written in scratch.iterdir() if folder else [scratch]:
            # Another user's file can only be read, and Windows syncs only what can be written.
            with written.open("r+b" if os.access(written, os.W_OK) else "rb") as file:
                os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
            if folder:
                target.rmdir()  # which fails if it has been filled since the check
        scratch.replace(target)


@contextmanager
def allowing(path: Path, permissions: int) -> Iterator[None]:
    """Add to a file's mode for a while."""
    mode = stat.S_IMODE(path.stat().st_mode)
    path.chmod(mode | permissions)
    try:
        yield
    finally:
        path.chmod(mode)
