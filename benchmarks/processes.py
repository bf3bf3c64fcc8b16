"""Runs work in a process of its own, so that its start-up and its peak memory can be told apart from the rest."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any


def alone(work: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    """The result, and the peak resident gigabytes of the process with any that it starts, mapped files included."""
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        process, peak = fresh.submit(os.getpid).result(), 0.0
        result = fresh.submit(work, *arguments)
        while not wait([result], timeout=0.2).done:
            peak = max(peak, sum(_gigabytes(each, "VmRSS") for each in [process, *_children(process)]))
        return result.result(), max(peak, _gigabytes(process, "VmHWM"))


def command_seconds(*arguments: object) -> float:
    """One run of `cortex`. An installed package has its bytecode, so it may keep it here too."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command, start = [Path(sys.executable).with_name("cortex"), *map(str, arguments)], time.perf_counter()
    if (done := subprocess.run(command, env=environment, capture_output=True, text=True)).returncode > 1:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start


def _children(process: int) -> list[int]:
    with suppress(OSError):
        return [
            int(each) for file in Path(f"/proc/{process}/task").glob("*/children") for each in file.read_text().split()
        ]
    return []


def _gigabytes(process: int, measure: str) -> float:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{process}/status").read_text().split(f"{measure}:")[1].split()[0]) * 1024 / 1e9
    return 0.0
