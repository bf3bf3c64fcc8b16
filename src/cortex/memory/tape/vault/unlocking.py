"""Opens an encrypted memory: its key for each connection, and its indexes in a room that all its processes share."""

import atexit
import os
import threading
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from cortex import progress
from cortex.errors import StorageError
from cortex.folders import make_private
from cortex.memory.lock import LOCK
from cortex.memory.tape.storage import ENCRYPTED, Storage, connectors, is_encrypted
from cortex.memory.tape.store import TAPE_FILE
from cortex.memory.tape.vault import cipher, converting
from cortex.memory.tape.vault.files import remove
from cortex.memory.tape.vault.keys import Key, find_passphrase
from cortex.memory.tape.vault.mirror import Mirror
from cortex.memory.tape.vault.room import Room
from cortex.memory.tape.vault.sweeper import Hold, turn_at
from cortex.settings import Settings

_stays: dict[tuple[int, Path, str], "_Stay"] = {}
_counting = threading.Lock()


def unlock(folder: Path, settings: Settings, given: str | None) -> Storage:
    """Each caller needs the passphrase, even if this process has the memory open already."""
    passphrase, key = find_passphrase(settings, given), None
    with _counting, converting.turn(folder):
        if passphrase and not is_encrypted(folder):
            key = converting.create(folder, settings, passphrase)
        if given is None and not is_encrypted(folder):
            return Storage(folder)
        key = key or converting.key_of(folder, passphrase)
        if not (folder / "tape" / TAPE_FILE).exists():
            converting.write_stub(folder)
        facts = (folder / ENCRYPTED).stat()
        name = f"{facts.st_dev:x}-{facts.st_ino:x}"  # the same by whichever path it is reached
        if (identity := (os.getpid(), folder, name)) not in _stays:
            _stays[identity] = _Stay(folder, key, Room(settings, name))
        return Vault(identity)


class Vault(Storage):
    encrypted = True

    def __init__(self, identity: tuple[int, Path, str]) -> None:
        self._identity, self._stay = identity, _stays[identity]
        self._stay.users.add(self)
        self.tape, self.index, self.scratch = self._stay.tape, self._stay.index, self._stay.scratch
        atexit.register(self.close)

    def drop_copies(self) -> None:
        with turn_at(self.tape.parent):
            self._stay.mirror.drop()

    def close(self) -> None:
        atexit.unregister(self.close)
        with _counting:
            if self in self._stay.users and self._identity[0] == os.getpid():  # a forked child closes nothing of ours
                self._stay.users.remove(self)
                if not self._stay.users:
                    _stays.pop(self._identity).close()


class _Stay:
    """One process's time in a memory. It begins during the memory's turn."""

    def __init__(self, folder: Path, key: Key, room: Room) -> None:
        self.users: set[Vault] = set()
        self.tape, self.index, self.scratch = folder / ENCRYPTED, room.folder / "index", room.folder / "scratch"
        with ExitStack() as held:
            held.enter_context(closing(room))
            self.mirror = held.enter_context(closing(Mirror(folder, key)))
            presence = held.enter_context(closing(Hold(self.tape)))
            if presence.take():
                self._furnish(room)
            elif (
                not self.scratch.exists()
            ):  # with two sets of indexes, what is forgotten in one would stay in the other
                raise StorageError(
                    f"The memory at {folder} is open in a process with another RAM folder: that of another user, "
                    "container or memory.ram_folder. Close it there first."
                )
            presence.share()
            self._held, self._presence = held.pop_all(), presence
        self._connect = connectors[self.tape] = partial(cipher.connect, key)
        self._leaving = threading.Event()
        self._sealer = threading.Thread(target=self._keep_sealing, name="cortex-sealer", daemon=True)
        self._sealer.start()

    def close(self) -> None:
        self._leaving.set()
        self._sealer.join()
        with self._held:
            try:
                self._seal()
            except OSError as error:
                progress.note(f"The text is stored, but the indexes could not be, and will catch up later: {error}")
            if connectors.get(self.tape) is self._connect:
                del connectors[self.tape]

    def _furnish(self, room: Room) -> None:
        remove(self.index)
        remove(self.scratch)
        room.require(self.mirror.size())
        self.mirror.restore(make_private(self.index))
        make_private(self.scratch)

    def _keep_sealing(self) -> None:
        while not self._leaving.wait(LOCK.vault.seal_seconds):
            with suppress(OSError):  # closing tries again, and says so
                self._seal()

    def _seal(self) -> None:
        with suppress(FileNotFoundError), turn_at(self.tape.parent):  # the memory may have been deleted, or replaced
            if os.path.samestat(self.tape.stat(), os.fstat(self._presence.descriptor)) and self.scratch.exists():
                self.mirror.save(self.index)
