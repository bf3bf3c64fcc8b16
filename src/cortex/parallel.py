"""Threads and worker processes that are safe to start from a library."""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from itertools import islice
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

# multiprocessing would either fork a process that has threads, or run the caller's script again.
_PROGRAM = f"import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); import {__name__} as it; it.serve()"
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_THREAD_LIMIT": "1", "TOKENIZERS_PARALLELISM": "false"}


def in_threads(work: Callable[[Task], Result], tasks: Iterator[Task], threads: int) -> Generator[Result, None, None]:
    """The results in the order of their tasks. Only a few are begun ahead of the one that is being used."""
    pool = ThreadPoolExecutor(threads)

    def begin(count: int) -> list[Future[Result]]:
        return [pool.submit(copy_context().run, work, task) for task in islice(tasks, count)]

    try:
        begun = deque(begin(2 * threads))
        while begun:
            begun.extend(begin(1))
            yield begun.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for them


class WorkerEndedError(Exception):
    """The process was killed, crashed, or met an exception."""


class Worker:
    """A Python process that runs one call at a time."""

    def __init__(self) -> None:
        self._unsent = pickle.dumps(sys.path)
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD,
        )
        self.pid: int = self._process.pid

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        try:
            self._process.stdin.write(self._unsent)
            self._unsent = b""
            pickle.dump((function, arguments), self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            result: Result = pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            raise WorkerEndedError from None
        return result

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:
            self.kill()


def serve() -> None:
    """A worker's whole life. It ends with its input, so it does not outlive a parent that is killed."""
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a native library prints must not be taken for a result
    while True:
        function, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(function(*arguments), results, pickle.HIGHEST_PROTOCOL)
        results.flush()
