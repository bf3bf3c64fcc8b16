"""Counting processors and memory, on copies of the files in which Linux describes them."""

import os
import struct
import subprocess
import sys

import pytest

from cortex import machine

V2, V1 = {"proc/self/cgroup": "0::/pod/app\n"}, {"proc/self/cgroup": "3:cpu,cpuacct:/docker/f0\n2:memory:/docker/f0\n"}
PERIOD = {"sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n"}


def capacities(*values):
    return {f"sys/devices/system/cpu/cpu{cpu}/cpu_capacity": f"{value}\n" for cpu, value in enumerate(values)}


@pytest.fixture
def linux(tmp_path, write, monkeypatch):
    def describe(files, allowed=range(8)):
        for name, content in files.items():
            write(name, content)
        monkeypatch.setattr(machine, "_ROOT", tmp_path)
        monkeypatch.setattr(sys, "platform", "linux")
        monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(allowed), raising=False)

    return describe


@pytest.mark.parametrize(
    ("files", "usable", "fast"),
    [
        ({}, 8, 8),
        ({"sys/devices/cpu_core/cpus": "0-2,5\n"}, 8, 4),
        (capacities(*[280] * 4, 870, 870, 870, 1024), 8, 4),
        (capacities(*[1024] * 8), 8, 8),
        (V2 | {"sys/fs/cgroup/pod/app/cpu.max": "max 100000\n"}, 8, 8),
        (V2 | {"sys/fs/cgroup/pod/app/cpu.max": "600000 100000\n", "sys/fs/cgroup/pod/cpu.max": "250000 100000"}, 2, 2),
        (V2 | {"sys/fs/cgroup/cpu.max": "50000 100000\n"}, 1, 1),
        (V2 | {"sys/fs/cgroup/cpu.max": "600000 100000\n", "sys/devices/cpu_core/cpus": "0-3\n"}, 6, 4),
        (V1 | PERIOD | {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "300000\n"}, 3, 3),
        (V1 | PERIOD | {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n"}, 8, 8),
    ],
)
def test_efficiency_cores_and_quotas_are_allowed_for(linux, files, usable, fast):
    linux(files)
    assert (machine.usable_cpus(), machine.performance_cpus()) == (usable, fast)


def test_a_process_that_is_kept_to_efficiency_cores_uses_those(linux):
    linux({"sys/devices/cpu_core/cpus": "0-3\n"}, allowed=[5, 6, 7])
    assert machine.performance_cpus() == 3


@pytest.mark.parametrize(("groups", "name"), [(V2, "pod/memory.max"), (V1, "memory/memory.limit_in_bytes")])
def test_a_containers_memory_limit_counts(linux, groups, name):
    linux(groups | {"sys/fs/cgroup/pod/app/memory.max": "max\n"})
    assert machine.memory_bytes() > 10**8
    linux({f"sys/fs/cgroup/{name}": "123456\n"})
    assert machine.memory_bytes() == 123456


def test_windows_highest_efficiency_class_is_counted():
    records = b"".join(struct.pack("<I14xB13x", 32, kind) for kind in (1, 1, 0, 0, 0, 1))
    assert (machine.count_fastest_cpu_sets(records), machine.count_fastest_cpu_sets(b"")) == (3, 0)


def test_the_kernels_take_that_many_threads_unless_told(monkeypatch):
    script = """from cortex import machine
machine.performance_cpus = lambda: 7
from cortex.inference.kernels.crew import THREADS
print(THREADS)"""
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    assert int(subprocess.check_output([sys.executable, "-c", script])) == 7
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    assert int(subprocess.check_output([sys.executable, "-c", script])) == 3
