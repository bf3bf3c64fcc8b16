"""A tape that stays open for long, and may meanwhile have a backup put in its place."""

from pathlib import Path

from cortex.errors import StorageError
from cortex.memory.tape import database
from cortex.memory.tape.storage import ENCRYPTED
from cortex.memory.tape.store import Tape


class LiveTape(Tape):
    """It reads the file that is at its path now, as each writer does.

    Every read begins by asking for the tape's size or its erasures, so those two look at the file.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.file_stamp, self._is_closed = self._stamp(), False

    def close(self) -> None:
        self._is_closed = True
        super().close()

    def follow(self) -> None:
        """Connect afresh if the file has changed. SQLite notices only the changes that it made itself."""
        if self._is_closed or self._stamp() == self.file_stamp:
            return
        with self._turn:
            stamp = self._stamp()
            if stamp[0] != self.file_stamp[0] and self.folder.match(ENCRYPTED.as_posix()):
                raise StorageError(
                    f"The encrypted memory at {self.folder.parents[1]} has been replaced since it was unlocked. "
                    "Open it again, or restart its server."
                )
            if stamp != self.file_stamp:
                self.connection.close()  # first, so that SQLite drops its shared memory, which describes the old file
                self.connection, self.file_stamp = database.connect(self.file), stamp

    def size(self) -> int:
        self.follow()
        return super().size()

    def has_tombstones(self) -> bool:
        self.follow()
        return super().has_tombstones()

    def _stamp(self) -> tuple[int, ...]:
        try:
            facts = self.file.stat()
        except FileNotFoundError:
            raise StorageError(f"The tape at {self.file} has been moved or deleted since it was opened.") from None
        return facts.st_ino, facts.st_size, facts.st_mtime_ns
