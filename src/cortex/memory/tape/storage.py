"""Where an open memory's files are, and how its SQLite files are opened. Only an encrypted one loads the vault."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cortex.errors import StorageError
from cortex.memory.tape import sqlite
from cortex.settings import Settings

ENCRYPTED = Path("tape", "encrypted")
PASSPHRASE_VARIABLE = "CORTEX_PASSPHRASE"

connectors: dict[Path, Callable[..., sqlite3.Connection]] = {}
"""The folders that the vault has open in this process, each with the way to open a SQLite file under it."""


class Locked(StorageError):
    """The memory is encrypted, and the passphrase is missing or wrong."""


class Storage:
    """A plain memory's places. An encrypted memory has others, so nothing else may spell these out."""

    encrypted = False
    scratch: Path | None = None
    """The `dir` for a temporary file that holds anything of the memory's."""

    def __init__(self, folder: Path) -> None:
        self.tape, self.index = folder / "tape", folder / "index"

    def drop_copies(self) -> None:
        """Call this once something has been erased from `index`, so that no older copy of it is left."""

    def close(self) -> None:
        """Call this last, when no file under `tape` or `index` is open."""


def open_storage(folder: Path, settings: Settings, passphrase: str | None = None) -> Storage:
    """A new memory is encrypted if there is a passphrase: this one, or one that the environment or settings give."""
    is_new = not (folder / "tape" / "tape.sqlite3").exists()
    if passphrase is not None or is_encrypted(folder) or (is_new and has_passphrase(settings)):
        from cortex.memory.tape.vault import unlock

        return unlock(folder, settings, passphrase)
    return Storage(folder)


def is_memory(folder: Path) -> bool:
    return (folder / "tape" / "tape.sqlite3").exists() or is_encrypted(folder)


def is_encrypted(folder: Path) -> bool:
    return (folder / ENCRYPTED).is_dir()


def has_passphrase(settings: Settings) -> bool:
    return PASSPHRASE_VARIABLE in os.environ or settings.memory.passphrase_file is not None


def sync(path: Path) -> None:
    """Make a file's content, or the names in a folder, survive a power cut."""
    with suppress(PermissionError):  # Windows opens no folders
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def open_sqlite(file: Path, *, read_only: bool = False, **options: Any) -> sqlite3.Connection:
    """Open any SQLite file of a memory, in autocommit mode. An encrypted memory leaves no plain text on a disk."""
    options["isolation_level"] = None
    connect: Callable[..., sqlite3.Connection] = sqlite.connect
    if connectors:
        connect = next(filter(None, map(connectors.get, file.parents)), connect)
    return connect(f"{file.as_uri()}?mode=ro", uri=True, **options) if read_only else connect(file, **options)
