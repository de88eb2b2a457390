"""The cores and the memory that this process may use, which in a container are not the host's."""

import math
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

PROCESS_BYTES = 200_000_000  # what a slot's process takes with its libraries, and no unit
LARGEST_FILE_BYTES = 16 << 30  # here, so that a server can know it and import no numerics
_PROCESS = Path("/proc/self")
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Memory(NamedTuple):
    limit: int  # bytes
    id: str  # the same for all processes that draw on it


def usable_cores(process: Path = _PROCESS) -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    for group in _control_groups("cpu", process):
        quota = _numbers(group, "cpu.max") or _numbers(
            group, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        if len(quota) == 2 and min(quota) > 0:
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits)


def usable_memory(process: Path = _PROCESS) -> Memory:
    host = "".join(_lines(_BOOT_ID)) or socket.gethostname()
    limits = [Memory(_physical_memory(), host)]
    for group in _control_groups("memory", process):
        for limit in _numbers(group, "memory.max") + _numbers(group, "memory.limit_in_bytes"):
            # Every container calls its own group by one path, but the inodes differ.
            limits.append(Memory(limit, f"{host}-{group.stat().st_ino}"))
    return min(limits)


def reset_peak_memory() -> None:
    with suppress(OSError):  # only Linux can
        (_PROCESS / "clear_refs").write_bytes(b"5")


def peak_memory() -> int:
    """The most bytes that this process has held at once."""
    with suppress(OSError, IndexError):  # unlike getrusage, this starts anew at each reset
        return int((_PROCESS / "status").read_bytes().split(b"VmHWM:")[1].split()[0]) * 1024
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def room_for_units(memory: int, slots: int) -> int:
    """What the slots' own processes leave. With many slots, few of them will be in use."""
    return max(memory - slots * PROCESS_BYTES, memory // 2)


def in_gigabytes(size: int) -> str:
    return f"{size / 1e9:,.2f} GB"


def _physical_memory() -> int:
    if hasattr(os, "sysconf"):  # spares most jobs the import below
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    import psutil

    return psutil.virtual_memory().total


def _control_groups(controller: str, process: Path) -> Iterator[Path]:
    """The folders of the process's cgroup and of those above it, in versions 1 and 2."""
    paths = {}
    for line in _lines(process / "cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers:
            paths["cgroup2"] = PurePosixPath(path)
        elif controller in controllers.split(","):
            paths["cgroup"] = PurePosixPath(path)
    for line in _lines(process / "mountinfo"):
        fields = line.split()
        root, mount, version, options = fields[3], Path(fields[4]), fields[-3], fields[-1]
        if version not in paths or (version == "cgroup" and controller not in options.split(",")):
            continue
        # A container may see only its own part of the tree.
        is_visible = paths[version].is_relative_to(root)
        below = paths[version].relative_to(root) if is_visible else PurePosixPath()
        yield from (mount / each for each in (below, *below.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """What these files hold, or nothing where they set no limit."""
    with suppress(ValueError):
        return [
            int(word) for name in names for line in _lines(group / name) for word in line.split()
        ]
    return []


def _lines(path: Path) -> list[str]:
    with suppress(OSError):
        return os.fsdecode(path.read_bytes()).splitlines()
    return []
