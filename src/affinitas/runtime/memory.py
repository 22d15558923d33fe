"""Refusing work that would exhaust memory. What is free never changes a result."""

from pathlib import Path

lazy import psutil

#: Requests below this are not worth a look at the system.
_SMALL = 64 << 20
#: A container's limit, use and statistics, and the statistic that counts reclaimable file pages.
_CGROUPS = (
    (Path("/sys/fs/cgroup"), "memory.max", "memory.current", "inactive_file"),
    (
        Path("/sys/fs/cgroup/memory"),
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
    ),
)


def available() -> int:
    """Bytes that this process can still take, within container and address-space limits."""
    free = [int(psutil.virtual_memory().available)]
    for folder, limit, used, reclaimable in _CGROUPS:
        try:
            stats = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            room = int((folder / limit).read_text()) - int((folder / used).read_text())
            free.append(room + int(stats.get(reclaimable, 0)))
        except OSError, ValueError:  # no such controller, or its limit reads "max"
            continue
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (space := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
            free.append(space - process.memory_info().vms)
    return min(free)


def require(size: float, what: str, remedy: str) -> None:
    """Raise `MemoryError` unless `size` more bytes fit with room to spare."""
    if size > _SMALL and size > 0.8 * (free := available()):
        raise MemoryError(
            f"{what} would need {size / 1e9:.2f} GB, and {free / 1e9:.2f} GB is free. {remedy}"
        )
