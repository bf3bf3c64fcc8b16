"""Locks on folders, and the removal of every room that nobody holds.

It is also a program, which outlives a killed process to clear up after it. So it imports nothing of Cortex's.
"""

import fcntl
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path


class Hold:
    """A lock on a folder, which the operating system releases when its holder dies."""

    def __init__(self, folder: Path) -> None:
        self.descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)

    def share(self) -> None:
        fcntl.flock(self.descriptor, fcntl.LOCK_SH)

    def take(self) -> bool:
        """Hold it alone, if nobody else holds it."""
        try:
            fcntl.flock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def close(self) -> None:
        fcntl.flock(self.descriptor, fcntl.LOCK_UN)  # a child process may have the descriptor too
        os.close(self.descriptor)


@contextmanager
def turn_at(folder: Path) -> Iterator[None]:
    """One thread of one process at a time."""
    with closing(Hold(folder)) as hold:
        fcntl.flock(hold.descriptor, fcntl.LOCK_EX)
        yield


def sweep(rooms: Path) -> None:
    """The caller has the turn at `rooms`."""
    for room in rooms.iterdir():
        with suppress(OSError), closing(Hold(room)) as hold:
            if hold.take():
                shutil.rmtree(room)


if __name__ == "__main__":
    fcntl.flock(int(sys.argv[2]), fcntl.LOCK_UN)  # the dead parent's hold, which the kernel may not have got to yet
    with turn_at(Path(sys.argv[1])):
        sweep(Path(sys.argv[1]))
