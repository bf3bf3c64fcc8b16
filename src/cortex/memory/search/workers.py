"""Spreads the long stages of a consolidation over the cores. Results always come in the order of their tasks."""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

from cortex.machine import usable_cpus
from cortex.memory.lock import LOCK
from cortex.memory.search.corpus import Corpus
from cortex.memory.search.lexical import LexicalIndex
from cortex.memory.tape import Tape, View, is_encrypted

Task = TypeVar("Task")
Result = TypeVar("Result")

_TUNED = LOCK.workers
# multiprocessing would either fork a process that has threads, or run the caller's script again.
_PROGRAM = f"import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); import {__name__} as it; it.serve()"
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}


def in_threads(work: Callable[[Task], Result], tasks: Iterator[Task], threads: int) -> Generator[Result, None, None]:
    """Only a few tasks are begun ahead of the result that is being used."""
    pool = ThreadPoolExecutor(threads)
    try:
        begun = deque(pool.submit(work, task) for task in islice(tasks, 2 * threads))
        while begun:
            begun.extend(pool.submit(work, task) for task in islice(tasks, 1))
            yield begun.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for them


def in_processes(
    read: Callable[[Task], Iterable[Result]], corpus: Corpus, start: int, tasks: Iterable[Task]
) -> Generator[Result, None, None]:
    """All that `read` yields for each task. If the tape has enough text after `start`, other processes share the work.

    Each makes its own `type(read)(corpus)`, and writes nothing. A task that one fails is done, or fails, here.
    """
    tape, count = corpus.view.tape, min(usable_cpus(), _TUNED.most)
    is_little = tape.text_bytes(start, corpus.view.size, _TUNED.least_bytes) <= _TUNED.least_bytes
    if is_little or count == 1 or is_encrypted(tape.folder.parent.parent):  # the key stays in this process
        for task in tasks:
            yield from read(task)
        return
    idle = SimpleQueue[_Worker]()

    def send(task: Task) -> tuple[Task, list[Result] | None]:
        worker = idle.get()
        try:
            return task, worker.do(task)
        finally:
            idle.put(worker)

    with closing(in_threads(send, iter(tasks), count)) as done, ExitStack() as workers:
        for _ in range(count):
            idle.put(workers.enter_context(closing(_Worker(type(read), corpus))))
        for task, results in done:
            yield from read(task) if results is None else results


class _Worker:
    def __init__(self, reader: type, corpus: Corpus) -> None:
        folders = corpus.view.tape.folder, corpus.folder, corpus.models_folder
        self._unsent: list[object] = [sys.path, (reader, *folders, bool(corpus.searcher))]
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD,
        )

    def do(self, task: object) -> Any:
        """The results, or None if the process has ended."""
        with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
            messages, self._unsent = [*self._unsent, task], []
            self._process.stdin.write(b"".join(map(pickle.dumps, messages)))
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        return None

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()


def serve() -> None:
    """A worker's whole life. It ends with its input, so it does not outlive a parent that is killed."""
    reader, tape_folder, folder, models_folder, is_indexed = pickle.load(sys.stdin.buffer)
    tape = Tape(tape_folder)
    searcher, indexed = LexicalIndex(folder / "lexical").current(tape)
    read = reader(Corpus(View(tape), searcher, indexed, folder, models_folder=models_folder))
    while searcher or not is_indexed:  # without the index that its parent has, it would weigh words wrongly
        pickle.dump(list(read(pickle.load(sys.stdin.buffer))), sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()
