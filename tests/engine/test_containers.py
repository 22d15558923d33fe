"""Memory and processor limits, on made-up trees of control groups."""

import pytest

from affinitas.runtime import cgroups, memory, threads

MB = 1 << 20


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Lays out a process's groups, their mounts as (root, folder, kind, options), and files."""
    monkeypatch.setattr(cgroups, "_PROCESS", tmp_path)
    monkeypatch.setattr(threads, "cpu_count", lambda: 64)
    monkeypatch.setattr(threads, "_cores", threads._cores.__wrapped__)
    top = tmp_path / "control groups"

    def build(groups, mounts, files):
        (tmp_path / "cgroup").write_text(groups)
        lines = ["22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw"]
        for root, folder, kind, options in mounts:
            place = str(top / folder).replace(" ", "\\040")
            lines.append(f"30 22 0:26 {root} {place} rw,nosuid shared:4 - {kind} cgroup {options}")
        (tmp_path / "mountinfo").write_text("\n".join(lines) + "\n")
        for name, content in files.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(f"{content}\n")

    return build


UNIFIED = [("/", "", "cgroup2", "rw,nsdelegate")]


def group(path, limit, used, stat="anon 1"):
    files = {"max": limit, "high": "max", "current": used * MB, "stat": stat}
    return {f"{path}memory.{name}": content for name, content in files.items()}


def test_a_container_sees_its_own_group_as_the_root(machine):
    stat = f"file {70 * MB}\nshmem {20 * MB}\ninactive_file {30 * MB}\nactive_file {20 * MB}"
    machine("0::/\n", UNIFIED, group("", 200 * MB, 100, stat) | {"cpu.max": "150000 100000"})
    assert (memory.available(), threads.count()) == (150 * MB, 2)
    with pytest.raises(MemoryError, match=r"0\.16 GB is free"):
        memory.require(140 * MB, "This", "")


@pytest.mark.parametrize(("own", "free"), [("max", 50), (100 * MB, 50), (30 * MB, 20)])
def test_the_tightest_ancestor_binds(machine, own, free):
    files = group("jobs/", 300 * MB, 250) | group("jobs/a:b/", "max", 10)
    files |= group("jobs/a:b/step/", own, 10) | group("jobs/other/", MB, 0)
    files |= {"jobs/cpu.max": "300000 100000", "jobs/a:b/step/cpu.max": "max 100000"}
    machine("0::/jobs/a:b/step\n", UNIFIED, files)
    assert (memory.available(), threads.count()) == (free * MB, 3)


def test_a_throttle_counts_and_a_breached_limit_leaves_nothing(machine):
    machine("0::/a\n", UNIFIED, group("a/", "max", 10) | {"a/memory.high": 40 * MB})
    assert memory.available() == 30 * MB
    machine("0::/a\n", UNIFIED, group("a/", 5 * MB, 10) | {"a/cpu.max": "1000 100000"})
    assert (memory.available(), threads.count()) == (0, 1)


@pytest.mark.parametrize(("hidden", "free"), [(2**63 - 4096, 70), (60 * MB, 30)])
def test_version_1_mounted_from_a_containers_group(machine, hidden, free):
    machine(
        "4:memory:/docker/abc/job\n3:cpuset:/\n2:cpu,cpuacct:/docker/abc/job\n0::/\n",
        [
            ("/docker/abc", "memory", "cgroup", "rw,memory"),
            ("/docker/abc", "cpu,cpuacct", "cgroup", "rw,cpu,cpuacct"),
            ("/", "unified", "cgroup2", "rw"),
        ],
        {
            "memory/job/memory.limit_in_bytes": 100 * MB,
            "memory/job/memory.usage_in_bytes": 40 * MB,
            "memory/job/memory.stat": f"inactive_file 0\ntotal_inactive_file {10 * MB}\n"
            f"hierarchical_memory_limit {hidden}",
            "cpu,cpuacct/cpu.cfs_quota_us": 400000,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
            "cpu,cpuacct/job/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/job/cpu.cfs_period_us": 100000,
        },
    )
    assert (memory.available(), threads.count()) == (free * MB, 4)


@pytest.mark.parametrize("own", ["0::/../elsewhere\n", ""])
def test_the_limits_of_other_groups_do_not_bind(machine, own):
    machine(own, UNIFIED, group("", MB, 0) | {"cpu.max": "100000 100000"})
    assert (list(cgroups.free_memory()), threads.count()) == ([], 64)


def test_a_system_without_control_groups(machine):
    assert (list(cgroups.free_memory()), threads.count()) == ([], 64)
