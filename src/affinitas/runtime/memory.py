"""Refusing work that would exhaust memory. What is free never changes a result."""

lazy import resource

lazy import psutil

from affinitas.runtime import cgroups

#: Requests below this are not worth a look at the system.
_SMALL = 64 << 20


def available() -> int:
    """Bytes that this process can still take, within container and address-space limits."""
    free = [int(psutil.virtual_memory().available), *cgroups.free_memory()]
    if psutil.LINUX and 0 < (space := resource.getrlimit(resource.RLIMIT_AS)[0]) < 1 << 62:
        free.append(space - psutil.Process().memory_info().vms)
    return max(0, min(free))


def require(size: float, what: str, remedy: str) -> None:
    """Raise `MemoryError` unless `size` more bytes fit with room to spare."""
    if size > _SMALL and size > 0.8 * (free := available()):
        raise MemoryError(
            f"{what} would need {size / 1e9:.2f} GB, and {free / 1e9:.2f} GB is free. {remedy}"
        )
