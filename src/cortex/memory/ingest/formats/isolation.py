"""Runs native parsers in worker processes: on every core, and where a crash or a runaway costs only one file."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

from cortex.machine import usable_cpus
from cortex.memory.ingest.formats.source import TRIED_AGAIN, UnreadableError, cause_of
from cortex.memory.lock import LOCK
from cortex.parallel import Result, Worker, WorkerEndedError

_TUNED = LOCK.parsers
_idle: list["_Parser"] = []
_held = b""  # in a worker: the file that it was last sent


def processes() -> int:
    return int(min(usable_cpus(), _TUNED.most))


def isolated(kind: str, function: Callable[..., Result], data: bytes, *arguments: object) -> Result:
    """`function(data, *arguments)` in a worker. If it fails, the file is said to be damaged or not of that `kind`."""
    with _places():
        try:
            parser = _idle.pop()
        except IndexError:
            parser = _Parser()
        try:
            result = parser.call(kind, function, data, arguments)
        except BaseException:
            parser.worker.close()
            raise
        _idle.append(parser)
    if isinstance(result, UnreadableError | ImportError):
        raise result
    return result


def close_idle() -> None:
    """They hold the last file that they read, which must not stay in a server's memory."""
    with suppress(IndexError):
        while True:
            _idle.pop().worker.close()


@cache
def _places() -> threading.Semaphore:
    return threading.Semaphore(processes())


class _Parser:
    def __init__(self) -> None:
        try:
            self.worker, self._sent = Worker(), b""
        except OSError as error:  # the file is not at fault
            raise UnreadableError(
                f"needs a parser, which could not be started ({error.strerror}); {TRIED_AGAIN}"
            ) from None
        self._passed_limit: str | None = None

    def call(
        self, kind: str, function: Callable[..., Result], data: bytes, arguments: tuple[object, ...]
    ) -> Result | UnreadableError | ImportError:
        """A file is sent only once for all its pages."""
        unsent, self._sent = None if data is self._sent else data, data
        try:
            with self._limited(_TUNED.memory_bytes + _TUNED.file_copies * len(data)):
                return self.worker.call(_call, kind, function, unsent, arguments)
        except WorkerEndedError:
            raise UnreadableError(self._passed_limit or f"stopped its parser; {TRIED_AGAIN}") from None

    @contextmanager
    def _limited(self, most_bytes: int) -> Iterator[None]:
        """Watched from outside, since resource limits work only on Linux. Processor time does not depend on load."""
        import psutil

        process, done = psutil.Process(self.worker.pid), threading.Event()

        def seconds(family: list[psutil.Process]) -> float:
            return float(sum(sum(member.cpu_times()[:2]) for member in family))

        def watch() -> None:
            with suppress(psutil.Error):
                start = None
                while not (self._passed_limit or done.wait(_TUNED.watch_seconds)):
                    family = [process, *process.children()]  # on Windows, a venv's python.exe starts the real one
                    start = seconds(family) if start is None else start
                    if sum(member.memory_info().rss for member in family) > most_bytes:
                        self._passed_limit = f"takes more than {most_bytes // 10**6:,} MB of memory to read; split it"
                    elif seconds(family) - start > _TUNED.seconds:
                        self._passed_limit = f"takes more than {_TUNED.seconds} seconds to read; split it"
                if self._passed_limit:
                    self.worker.kill()

        (watcher := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
        if self._passed_limit:
            raise WorkerEndedError


def _call(
    kind: str, function: Callable[..., Result], data: bytes | None, arguments: tuple[object, ...]
) -> Result | UnreadableError | ImportError:
    global _held
    _held = _held if data is None else data
    try:
        return function(_held, *arguments)
    except (UnreadableError, ImportError) as error:
        return error
    except BaseException as error:
        return UnreadableError(cause_of(error, kind))
