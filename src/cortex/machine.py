"""How many processors and how much memory this process may use."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_ROOT = Path("/")
_SLOWEST_SHARE = 0.6  # of the fastest core's capacity. ARM's middle cores are above it, and its little ones below


def usable_cpus() -> int:
    """Those that the process may run on, or fewer under a container's CPU quota."""
    return min([len(_allowed_cpus()), *_cpu_quotas()])


def performance_cpus() -> int:
    """The same, less the efficiency cores: where work is shared evenly, the slowest core sets the pace."""
    if sys.platform == "darwin":
        count = sysctl("hw.perflevel0.logicalcpu")
    elif sys.platform == "win32":
        count = count_fastest_cpu_sets(_windows_cpu_sets())
    else:
        count = len(_fastest_on_linux(_allowed_cpus()))
    return min(count, usable_cpus()) or usable_cpus()


def memory_bytes() -> int:
    """The machine's memory, or a container's limit if that is less."""
    import psutil

    files = (group / name for group in _cgroups("memory") for name in ("memory.max", "memory.limit_in_bytes"))
    return min([int(psutil.virtual_memory().total), *(int(text) for text in map(_read, files) if text.isdecimal())])


def sysctl(name: str) -> int:
    """One of macOS's 32-bit settings, or 0 if it has none of that name."""
    value, size = ctypes.c_int32(), ctypes.c_size_t(4)
    ctypes.CDLL(None).sysctlbyname(name.encode(), ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t())
    return value.value


def count_fastest_cpu_sets(records: bytes) -> int:
    """From Windows' SYSTEM_CPU_SET_INFORMATION records. Each starts with its size, and byte 18 is its class."""
    classes = []
    while size := int.from_bytes(records[:4], "little"):
        classes.append(records[18])
        records = records[size:]
    return classes.count(max(classes, default=0))


def _windows_cpu_sets() -> bytes:
    if sys.platform == "win32":
        with suppress(AttributeError):  # before Windows 10
            ask, length = ctypes.windll.kernel32.GetSystemCpuSetInformation, ctypes.c_ulong()
            ask(None, 0, ctypes.byref(length), None, 0)
            records = ctypes.create_string_buffer(length.value)
            if ask(records, length, ctypes.byref(length), None, 0):
                return records.raw
    return b""


def _allowed_cpus() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def _fastest_on_linux(allowed: set[int]) -> set[int]:
    if listed := _read(_ROOT / "sys/devices/cpu_core/cpus"):  # Intel's hybrid processors, as in "0-7,16"
        spans = (span.split("-") for span in listed.split(","))
        return allowed & {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}
    capacities = {cpu: int(_read(_ROOT / f"sys/devices/system/cpu/cpu{cpu}/cpu_capacity") or 0) for cpu in allowed}
    least = _SLOWEST_SHARE * max(capacities.values())
    return {cpu for cpu, capacity in capacities.items() if capacity >= least}


def _cpu_quotas() -> Iterator[int]:
    """Rounded down: threads that outrun a quota are all paused until its next period."""
    for group in _cgroups("cpu"):
        limit = _read(group / "cpu.max").split() or [_read(group / f"cpu.cfs_{x}_us") for x in ("quota", "period")]
        if all(number.isdecimal() for number in limit):  # no limit is "max" or -1
            yield max(int(limit[0]) // int(limit[1]), 1)


def _cgroups(controller: str) -> Iterator[Path]:
    """The process's control group and those above it, of either version. A container has its own at the top."""
    for line in _read(_ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount, group = _ROOT / "sys/fs/cgroup" / (controllers and controller), PurePosixPath(path.lstrip("/"))
            yield from (mount / level for level in (group, *group.parents))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
