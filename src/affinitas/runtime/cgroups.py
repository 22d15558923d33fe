"""The limits that Linux control groups put on this process, as containers and job schedulers do.

A limit on any ancestor binds too, and is shared with all the groups below that ancestor.
"""

import math
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")
#: In `mountinfo`: the group that is mounted, the folder, the version, and the controllers.
_MOUNT = re.compile(r"^(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) \S* (\S+)$", re.MULTILINE)


def free_memory() -> Iterator[int]:
    """The bytes left under each memory limit. Cached files count as free: the kernel drops them."""
    for group in _groups("memory"):
        stats = dict(line.split(maxsplit=1) for line in _read(group / "memory.stat").splitlines())
        if used := _read(group / "memory.current"):
            # Past `high` a process is not killed, but is throttled almost to a halt.
            limits, prefix = [_read(group / "memory.max"), _read(group / "memory.high")], ""
        else:  # version 1, whose statistics also tell of the ancestors that a container hides
            used, prefix = _read(group / "memory.usage_in_bytes"), "total_"
            limits = [_read(group / "memory.limit_in_bytes")]
            limits.append(stats.get("hierarchical_memory_limit", ""))
        cached = sum(int(stats.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
        yield from (int(limit) - int(used or 0) + cached for limit in limits if limit.isdigit())


def core_quotas() -> Iterator[int]:
    """How many cores each quota of processor time can keep busy, rounded up."""
    for group in _groups("cpu"):
        quota, period = _read(group / "cpu.max").split() or (
            _read(group / "cpu.cfs_quota_us"),
            _read(group / "cpu.cfs_period_us"),
        )
        if quota.isdigit() and period.isdigit():  # no quota reads "max", or -1 in version 1
            yield math.ceil(int(quota) / int(period))


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of its ancestors, as far up as they are mounted."""
    own = {}
    for line in _read(_PROCESS / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for root, folder, kind, options in _MOUNT.findall(_read(_PROCESS / "mountinfo")):
        if kind in own and (kind == "cgroup2" or controller in options.split(",")):
            root, folder = _unescape(root), _unescape(folder)
            # A group outside the root of the process's cgroup namespace has ".." in its path.
            if own[kind].is_relative_to(root) and ".." not in own[kind].relative_to(root).parts:
                group = own[kind].relative_to(root)
                yield from (Path(folder, ancestor) for ancestor in (group, *group.parents))


def _unescape(path: str) -> str:
    """The list of mounts writes spaces and backslashes in octal."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)


def _read(path: Path) -> str:
    """Empty if there is no such file, as on other systems or where a controller is off."""
    try:
        return path.read_text(errors="surrogateescape").strip()
    except OSError:
        return ""
