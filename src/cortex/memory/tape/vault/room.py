"""A private folder in RAM, which lasts while any process is in it and is removed even if they are all killed."""

import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from cortex.errors import StorageError
from cortex.folders import make_private
from cortex.memory.tape import sqlite
from cortex.memory.tape.storage import connectors
from cortex.memory.tape.vault import sweeper
from cortex.memory.tape.vault.sweeper import Hold, sweep, turn_at
from cortex.settings import Settings

_SHARED_MEMORY = Path("/dev/shm")
_ADVICE = "Set memory.ram_folder to a folder on a RAM disk."
# Standard input ends when this process does, however it ends. A waiting shell costs less than a waiting Python.
_WAIT_THEN_RUN = ("/bin/sh", "-c", 'read -r _; exec "$@"', "cortex-sweeper")


class Room:
    """Processes that give the same name share a room."""

    def __init__(self, settings: Settings, name: str) -> None:
        rooms = rooms_in_ram(settings)
        self.folder = rooms / name
        with turn_at(rooms):
            sweep(rooms)  # whatever was killed together with its sweeper
            self._hold = Hold(make_private(self.folder))
            self._hold.share()
        self._sweeper = subprocess.Popen(
            [*_WAIT_THEN_RUN, sys.executable, "-I", "-S", sweeper.__file__, rooms, str(self._hold.descriptor)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[self._hold.descriptor],
            cwd="/",
            env={name: value for name, value in os.environ.items() if not name.startswith("CORTEX_")},
            start_new_session=True,  # so that a signal to this process's group spares it
        )
        connectors[self.folder] = _connect

    def require(self, size: int) -> None:
        if size > (free := shutil.disk_usage(self.folder).free):
            raise StorageError(
                f"This memory's indexes need {size / 1e6:,.1f} MB in RAM, and {self.folder.parents[1]} has "
                f"{free / 1e6:,.1f} MB free. Make it larger, or set memory.ram_folder to a larger RAM disk."
            )

    def close(self) -> None:
        connectors.pop(self.folder, None)
        self._hold.close()
        with suppress(FileNotFoundError), turn_at(self.folder.parent):
            sweep(self.folder.parent)
        with self._sweeper:
            self._sweeper.kill()


def rooms_in_ram(settings: Settings) -> Path:
    """This user's own folder in RAM. There is no falling back on a disk."""
    named = settings.memory.ram_folder
    place = (named or _SHARED_MEMORY).expanduser().resolve()
    # Only Linux says what is behind a folder. Elsewhere, naming one is the user's word for it.
    if not (place.is_dir() and (_is_in_ram(place) if sys.platform == "linux" else named)):
        raise StorageError(f"An encrypted memory keeps its indexes in RAM, and {place} is no folder in RAM. {_ADVICE}")
    rooms = place / f"cortex-{os.geteuid()}"
    rooms.mkdir(mode=0o700, exist_ok=True)
    facts = rooms.lstat()
    if facts.st_uid != os.geteuid() or not stat.S_ISDIR(facts.st_mode) or facts.st_mode & 0o077:
        raise StorageError(f"{rooms} is not a folder that only you can open. Remove it, or set memory.ram_folder.")
    return rooms


def _is_in_ram(folder: Path) -> bool:
    device = folder.stat().st_dev
    number = f"{os.major(device)}:{os.minor(device)}"
    mounts = (line.split() for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines())
    return any(mount[2] == number and mount[mount.index("-") + 1] == "tmpfs" for mount in mounts)


def _connect(file: Path | str, **options: Any) -> sqlite3.Connection:
    connection = sqlite.connect(file, **options)
    connection.execute("PRAGMA temp_store = MEMORY")  # or a large sort would spill to the disk
    return connection
