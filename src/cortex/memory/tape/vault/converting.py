"""Turns a plain memory into an encrypted one and back.

An encrypted memory has a stub where a plain one has its tape, so one rename decides which of the two it is. A marker
stands in the encrypted folder while both forms exist, and `settle` removes the form that the rename did not choose.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock

from cortex import progress
from cortex.errors import InputError, StorageError
from cortex.folders import make_private
from cortex.memory.tape import database, sqlite
from cortex.memory.tape.storage import ENCRYPTED, PASSPHRASE_VARIABLE, Locked, connectors, is_encrypted, sync
from cortex.memory.tape.store import TAPE_FILE
from cortex.memory.tape.vault import cipher
from cortex.memory.tape.vault.files import blank, remove, shred, write_whole
from cortex.memory.tape.vault.keys import KEY_FILE, Key, checked
from cortex.memory.tape.vault.mirror import SEALED, Mirror
from cortex.memory.tape.vault.room import rooms_in_ram
from cortex.memory.tape.vault.sweeper import Hold, turn_at
from cortex.settings import Settings

_TAPE = Path("tape", TAPE_FILE)
_DRAFT = Path("tape", "tape.draft")
_OURS = (_TAPE, _TAPE.parent, ENCRYPTED, SEALED.parent, Path(".witnessed"))
_MARKER = ENCRYPTED / "converting"
# A release that knows nothing of encryption finds a tape of a far later format, and asks to be upgraded.
_STUB = f"PRAGMA page_size = 512; PRAGMA application_id = {int.from_bytes(b'CRTX')}; PRAGMA user_version = 1000"
_STUB_BYTES = 512
_IN_USE = "The memory at {} is open elsewhere. Close it there, or stop its server, and try again."


def encrypt(folder: Path, settings: Settings, passphrase: str) -> None:
    passphrase, key = checked(passphrase), Key()
    rooms_in_ram(settings)  # or the memory could not be opened afterwards
    with turn(folder):
        if is_encrypted(folder):
            raise InputError(
                f"The memory at {folder} is encrypted already. `cortex passphrase` changes its passphrase."
            )
        database.connect(folder / _TAPE).close()  # refuses a later format
        # SQLCipher is a second SQLite, and cannot see the locks of this process's other connections, or the checksums.
        for file in _parts(folder / "tape"):
            with database.plain_errors(file), closing(_alone(folder, sqlite.connect(file))) as plain:
                sqlite.check_pages(plain)
        with _converting(folder, folder / _TAPE, None) as tape, closing(Mirror(folder, key)) as mirror:
            key.save(folder, passphrase)
            _copy_tapes(tape, folder / "tape", None, folder / ENCRYPTED / TAPE_FILE, key)
            mirror.save(folder / "index")
            write_stub(folder)
        for other in {*folder.iterdir(), *(folder / "tape").iterdir()}:
            if other.suffix != ".lock" and other.relative_to(folder) not in _OURS:
                progress.note(f"{other} is no part of the memory, and was not encrypted.")


def decrypt(folder: Path, passphrase: str) -> None:
    with turn(folder):
        key = key_of(folder, passphrase)
        with closing(Hold(folder / ENCRYPTED)) as presence:
            if not presence.take():
                raise StorageError(_IN_USE.format(folder))
        with _converting(folder, folder / ENCRYPTED / TAPE_FILE, key) as tape:
            _copy_tapes(tape, folder / ENCRYPTED, key, folder / _DRAFT, None)
            Mirror(folder, key).restore(folder / "index")
            _commit(folder)


def change_passphrase(folder: Path, passphrase: str, new: str) -> None:
    new = checked(new, "The new passphrase")
    with turn(folder):
        key_of(folder, passphrase).save(folder, new)


def create(folder: Path, settings: Settings, passphrase: str) -> Key | None:
    """Make an empty encrypted memory, unless another process has just made a plain one. The caller has the turn."""
    rooms_in_ram(settings)
    with FileLock(folder / "tape" / "create.lock", mode=0o600):
        if (folder / _TAPE).exists():
            return None
        try:
            _mark(folder)
            (key := Key()).save(folder, passphrase)
            connectors[folder / ENCRYPTED] = partial(cipher.connect, key)
            database.connect(folder / ENCRYPTED / TAPE_FILE).close()
            write_stub(folder)
        finally:
            connectors.pop(folder / ENCRYPTED, None)
            apply_penalties(folder)
    return key


@contextmanager
def backing_up(folder: Path, target: Path) -> Iterator[Path]:
    """Give a new folder the key of a memory that is open. Yields the place for its tapes, which are then encrypted."""
    tapes = make_private(target / ENCRYPTED)
    write_whole(target / KEY_FILE, (folder / KEY_FILE).read_bytes())
    connectors[tapes] = connectors[folder / ENCRYPTED]
    try:
        yield tapes
    finally:
        del connectors[tapes]
    write_stub(target)


def key_of(folder: Path, passphrase: str | None) -> Key:
    if not is_encrypted(folder):
        raise InputError(f"The memory at {folder} is not encrypted. `cortex encrypt` encrypts it.")
    if passphrase is None:
        raise Locked(
            f"The memory at {folder} is encrypted, and no passphrase was given. "
            f"Put it in {PASSPHRASE_VARIABLE}, or in a file that the setting memory.passphrase_file names."
        )
    key = Key.load(folder, checked(passphrase))
    if not (tape := folder / ENCRYPTED / TAPE_FILE).exists():
        raise StorageError(f"The encrypted tape, {tape}, is missing. Restore it from a backup.")
    return key


@contextmanager
def turn(folder: Path) -> Iterator[None]:
    """Opening, sealing and converting take turns, and each finds the memory in one form."""
    with turn_at(make_private(folder / "tape")):
        apply_penalties(folder)
        yield


def apply_penalties(folder: Path) -> None:
    """End a conversion, whether it was done, failed or was killed. This too can be killed at any point."""
    encrypted, tape = folder / ENCRYPTED, folder / _TAPE
    if not (encrypted.is_dir() and ((folder / _MARKER).exists() or not any(encrypted.iterdir()))):
        return
    for draft in tape.parent.glob(f"{_DRAFT.name}*"):
        shred(draft)
    if tape.exists() and tape.stat().st_size == _STUB_BYTES:
        twins = (f"{file.name}{end}" for file in _parts(encrypted) for end in ("", "-wal", "-shm", "-journal"))
        for plain in {*map(tape.with_name, twins), *(folder / "index").glob("*")} - {tape, folder / SEALED}:
            shred(plain)
        sync(tape.parent)
        (folder / _MARKER).unlink(missing_ok=True)
    else:
        for part in {folder / SEALED, *encrypted.iterdir()} - {folder / _MARKER}:
            remove(part)
        remove(encrypted)


def write_stub(folder: Path) -> None:
    (folder / _DRAFT).touch(mode=0o600)
    with closing(sqlite3.connect(folder / _DRAFT)) as stub:
        stub.executescript(_STUB)
    _commit(folder)


def _commit(folder: Path) -> None:
    sync(folder / ENCRYPTED)
    sync(folder / "tape")
    (folder / _DRAFT).replace(folder / _TAPE)
    sync(folder / "tape")


def _mark(folder: Path) -> None:
    make_private(folder / ENCRYPTED)
    (folder / _MARKER).touch(mode=0o600)
    sync(folder / ENCRYPTED)


@contextmanager
def _converting(folder: Path, file: Path, key: Key | None) -> Iterator[sqlite3.Connection]:
    """Yields the old tape, which nobody else can open meanwhile."""
    try:
        with (
            progress.task("Decrypting" if key else "Encrypting"),
            file.open("r+b") as stream,
            closing(_alone(folder, cipher.connect(key, file, isolation_level=None))) as tape,
        ):
            _mark(folder)
            yield tape
            blank(stream, names=0)  # the plain tape, once replaced: a process that waits for it must not find it whole
    except sqlite.SQL_ERRORS as error:
        raise StorageError(f"The memory at {folder} cannot be copied, and stays as it was: {error}.") from error
    finally:
        apply_penalties(folder)


def _alone(folder: Path, connection: sqlite3.Connection) -> sqlite3.Connection:
    """Lock a tape against every other connection, even an idle one, and empty its write-ahead log."""
    try:
        connection.executescript(
            "PRAGMA busy_timeout = 500; PRAGMA main.locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;"
            "PRAGMA wal_checkpoint(TRUNCATE)"
        )
    except sqlite.SQL_ERRORS as error:
        connection.close()
        if sqlite.error_code(error) == sqlite3.SQLITE_BUSY:
            raise StorageError(_IN_USE.format(folder)) from None
        raise
    return connection


def _copy_tapes(tape: sqlite3.Connection, source: Path, key: Key | None, target: Path, new_key: Key | None) -> None:
    """Copy the tape to `target`, and what lies beside the one to beside the other."""
    cipher.copy(tape, target, new_key)
    for file in _parts(source):
        if file.name != TAPE_FILE:
            with closing(cipher.connect(key, file, isolation_level=None)) as side:
                cipher.copy(side, target.with_name(file.name), new_key)


def _parts(tapes: Path) -> list[Path]:
    return sorted(tapes.glob("*.sqlite3"))
