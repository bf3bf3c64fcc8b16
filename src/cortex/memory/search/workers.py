"""Spreads the long stages of a consolidation over the cores. Results always come in the order of their tasks."""

from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from cortex.machine import usable_cpus
from cortex.memory.lock import LOCK
from cortex.memory.search.corpus import Corpus
from cortex.memory.search.lexical import LexicalIndex
from cortex.memory.tape import Tape, View, is_encrypted
from cortex.parallel import Result, Task, Worker, WorkerEndedError, in_threads

_TUNED = LOCK.workers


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
    idle = SimpleQueue[Worker]()
    reader = type(read), tape.folder, corpus.folder, corpus.models_folder, bool(corpus.searcher)

    def send(task: Task) -> tuple[Task, list[Result] | None]:
        worker = idle.get()
        try:
            return task, worker.call(_read_in_worker, reader, task)
        except WorkerEndedError:
            return task, None
        finally:
            idle.put(worker)

    with closing(in_threads(send, iter(tasks), count)) as done, ExitStack() as workers:
        for _ in range(count):
            idle.put(workers.enter_context(closing(Worker())))
        for task, results in done:
            yield from read(task) if results is None else results


def _read_in_worker(reader: tuple[Any, ...], task: object) -> list[Any]:
    return list(_opened(*reader)(task))


@cache
def _opened(reader: type, tape_folder: Path, folder: Path, models_folder: Path | None, is_indexed: bool) -> Any:
    tape = Tape(tape_folder)
    searcher, indexed = LexicalIndex(folder / "lexical").current(tape)
    if is_indexed and not searcher:
        raise LookupError("Without the index that its parent has, a worker would weigh words wrongly.")
    return reader(Corpus(View(tape), searcher, indexed, folder, models_folder=models_folder))
