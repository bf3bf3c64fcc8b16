"""The sealed copy of a folder of indexes: chunks under AES-256-GCM, named by a keyed hash, and a list of the files.

Only new chunks are written, and the list is replaced last. So a kill leaves the older copy whole.
"""

import hmac
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from cortex import progress
from cortex.folders import make_private
from cortex.memory.lock import LOCK
from cortex.memory.tape.storage import sync
from cortex.memory.tape.vault.files import remove, write_whole
from cortex.memory.tape.vault.keys import Key, seal, unseal

SEALED = Path("index", "sealed")
_LIST = "files"
_TRANSIENT = (".lock", "-shm", ".checked", "checked.json")  # readers write these, and they say nothing of a new file
_TICK_SECONDS = 0.02  # two writes this close together may leave a file with one time of change


class Stamp(NamedTuple):
    size: int
    changed_ns: int


Listing = dict[str, tuple[Stamp, list[str]]]


class Mirror:
    """The caller has the memory's turn for each call."""

    def __init__(self, memory: Path, key: Key) -> None:
        self.folder = memory / SEALED
        self._cipher, self._naming = AESGCM(key.derive("chunks")), key.derive("names")
        self._databases: dict[int, BinaryIO] = {}

    def size(self) -> int:
        return sum(file.stat().st_size for file in self.folder.glob("*"))

    def restore(self, index: Path) -> None:
        """An index with a damaged chunk is left out, and is then rebuilt from the tape."""
        lost = set()
        for name, (stamp, chunks) in self._listing().items():
            file = index / name
            make_private(file.parent)
            file.touch(mode=0o600)
            try:
                with file.open("wb") as stream:
                    stream.writelines(map(self._read, chunks))
                os.utime(file, ns=(stamp.changed_ns, stamp.changed_ns))
            except InvalidTag:
                lost.add(Path(name).parts[0])
        for part in lost:
            remove(index / part)

    def save(self, index: Path) -> None:
        """Writers go on meanwhile. If one changes anything, the older copy stays until the next call.

        So the copy is always the folder as it stood at one moment: what a kill leaves, and every index survives.
        """
        self._close_deleted()
        before, stamps = self._listing(), self._stamps(index)
        listing = {name: entry for name, entry in before.items() if stamps.get(name) == entry[0]}
        if len(listing) == len(before) == len(stamps):
            return
        newest = max((stamp.changed_ns for stamp in stamps.values()), default=0)
        if time.time_ns() - newest < _TICK_SECONDS * 1e9:
            time.sleep(_TICK_SECONDS)
        make_private(self.folder)
        with suppress(FileNotFoundError):  # a merge took a file away
            for name in stamps.keys() - listing.keys():
                listing[name] = stamps[name], [self._keep(content) for content in self._chunks(index / name)]
            if self._stamps(index) == stamps:
                sync(self.folder)
                self._write(_LIST, json.dumps(listing).encode())
                sync(self.folder)
                before = listing
        wanted = {_LIST}.union(*(chunks for _, chunks in before.values()))
        for file in self.folder.iterdir():
            if file.name not in wanted:
                file.unlink()

    def drop(self) -> None:
        (self.folder / _LIST).unlink(missing_ok=True)
        remove(self.folder)
        self._close_deleted()

    def close(self) -> None:
        while self._databases:
            self._databases.popitem()[1].close()

    def _stamps(self, index: Path) -> dict[str, Stamp]:
        stamps = {}
        for folder, _, names in os.walk(index):
            for file in (Path(folder, name) for name in names if not name.endswith(_TRANSIENT)):
                if file.parent != self.folder:
                    with suppress(FileNotFoundError):
                        facts = file.stat()
                        stamps[file.relative_to(index).as_posix()] = Stamp(facts.st_size, facts.st_mtime_ns)
        return stamps

    def _listing(self) -> Listing:
        if (self.folder / _LIST).exists():
            with suppress(InvalidTag):
                return {name: (Stamp(*at), chunks) for name, (at, chunks) in json.loads(self._read(_LIST)).items()}
        return {}

    def _chunks(self, file: Path) -> Iterator[bytes]:
        if file.suffix != ".sqlite3":
            with file.open("rb") as stream:
                yield from _pieces(stream)
            return
        # Closing a file drops every lock that this process has on it, SQLite's too. So a database stays open.
        if (inode := file.stat().st_ino) not in self._databases:
            self._databases[inode] = file.open("rb")
        yield from _pieces(self._databases[inode])

    def _close_deleted(self) -> None:
        for inode, stream in list(self._databases.items()):
            if not os.fstat(stream.fileno()).st_nlink:
                self._databases.pop(inode).close()

    def _keep(self, content: bytes) -> str:
        name = hmac.digest(self._naming, content, "sha256")[:16].hex()
        if not (self.folder / name).exists():
            self._write(name, content)
        return name

    def _write(self, name: str, content: bytes) -> None:
        write_whole(self.folder / name, seal(self._cipher, content, name))

    def _read(self, name: str) -> bytes:
        file = self.folder / name
        try:
            return unseal(self._cipher, file.read_bytes(), name)
        except (InvalidTag, FileNotFoundError):
            progress.note(f"{file} is missing or damaged. The index that it held will be rebuilt from the tape.")
            file.unlink(missing_ok=True)
            raise InvalidTag from None


def _pieces(stream: BinaryIO) -> Iterator[bytes]:
    done = 0
    while piece := os.pread(stream.fileno(), LOCK.vault.chunk_bytes, done):
        done += len(piece)
        yield piece
