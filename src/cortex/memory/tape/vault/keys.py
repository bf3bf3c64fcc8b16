"""A memory's random key, and the file that keeps it under a passphrase. A new passphrase rewrites only that file."""

import hmac
import json
import os
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from cortex.errors import InputError, StorageError
from cortex.memory.lock import LOCK
from cortex.memory.tape.storage import ENCRYPTED, PASSPHRASE_VARIABLE, Locked, sync
from cortex.memory.tape.vault.files import write_whole
from cortex.settings import Settings

KEY_FILE = ENCRYPTED / "key.jsonl"
_FORMAT = 1
_NONCE_BYTES = 12
_MOST_PASSPHRASE_BYTES = 4096
_MOST_COSTS = {"memory_cost": 4 << 20, "iterations": 64, "lanes": 64}  # so that a key file cannot hang its reader


class Key:
    """Each use has a key of its own, derived from this one."""

    def __init__(self, secret: bytes | None = None) -> None:
        self._secret = secret or os.urandom(32)

    def derive(self, use: str) -> bytes:
        return hmac.digest(self._secret, use.encode(), "sha256")

    @classmethod
    def load(cls, folder: Path, passphrase: str) -> "Key":
        record = _read(folder / KEY_FILE)
        try:
            return cls(unseal(_stretch(passphrase, record), bytes.fromhex(record["key"]), "key"))
        except InvalidTag:
            raise Locked(f"That is not the passphrase of the memory at {folder}.") from None

    def save(self, folder: Path, passphrase: str) -> None:
        tuned = LOCK.vault
        costs = {"memory_cost": tuned.kdf_kibibytes, "iterations": tuned.kdf_passes, "lanes": tuned.kdf_lanes}
        record = {"format": _FORMAT, "argon2id": costs, "salt": os.urandom(16).hex()}
        record["key"] = seal(_stretch(passphrase, record), self._secret, "key").hex()
        line = json.dumps(record | {"crc32": _checksum(record)}) + "\n"
        write_whole(folder / KEY_FILE, f"{line}\n{line}".encode())  # twice, or one bad byte would lose the whole memory
        sync(folder / ENCRYPTED)


def seal(cipher: AESGCM, content: bytes, name: str) -> bytes:
    """It unseals only under the same `name`, so nothing can stand in for something else."""
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + cipher.encrypt(nonce, content, name.encode())


def unseal(cipher: AESGCM, sealed: bytes, name: str) -> bytes:
    if len(sealed) < _NONCE_BYTES:
        raise InvalidTag
    return cipher.decrypt(sealed[:_NONCE_BYTES], memoryview(sealed)[_NONCE_BYTES:], name.encode())


def find_passphrase(settings: Settings, given: str | None = None) -> str | None:
    """The one given, or else the environment's, or else the one in the file that the settings name."""
    if given is not None:
        return checked(given)
    if PASSPHRASE_VARIABLE in os.environ:
        return checked(os.environ[PASSPHRASE_VARIABLE], PASSPHRASE_VARIABLE)
    file = settings.memory.passphrase_file
    return None if file is None else read_passphrase(file)


def read_passphrase(file: Path) -> str:
    """Any bytes will do. A byte-order mark and a last line break are an editor's, and are left out."""
    try:
        with file.expanduser().open("rb") as stream:
            content = stream.read(2 * _MOST_PASSPHRASE_BYTES)
    except OSError as error:
        raise Locked(f"The passphrase file {file} cannot be read: {error.strerror}.") from None
    return checked(content.decode("utf-8-sig", "surrogateescape").rstrip("\r\n"), f"The passphrase in {file}")


def checked(passphrase: object, name: str = "The passphrase") -> str:
    if not isinstance(passphrase, str):
        raise InputError(f"{name} must be a string.")
    if not passphrase:
        raise InputError(f"{name} is empty.")
    if len(_encoded(passphrase)) > _MOST_PASSPHRASE_BYTES:
        raise InputError(f"{name} is longer than {_MOST_PASSPHRASE_BYTES} bytes.")
    return passphrase


def _encoded(passphrase: str) -> bytes:
    """Keyboards differ in how they spell an é."""
    return unicodedata.normalize("NFC", passphrase).encode("utf-8", "surrogatepass")


def _stretch(passphrase: str, record: dict[str, Any]) -> AESGCM:
    argon2id = Argon2id(salt=bytes.fromhex(record["salt"]), length=32, **record["argon2id"])
    return AESGCM(argon2id.derive(_encoded(passphrase)))


def _read(file: Path) -> dict[str, Any]:
    """The first whole copy. The checksum tells damage from a wrong passphrase."""
    with suppress(FileNotFoundError):
        for line in file.read_bytes().splitlines():
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                record: dict[str, Any] = json.loads(line)
                if record.pop("crc32") != _checksum(record):
                    continue
                if record["format"] > _FORMAT:
                    raise StorageError(f"{file} is from a later release. Upgrade Cortex.")
                if all(0 < record["argon2id"][cost] <= most for cost, most in _MOST_COSTS.items()):
                    return record
    raise StorageError(f"The memory's key, {file}, is missing or damaged. Restore that file from a backup.")


def _checksum(record: dict[str, Any]) -> int:
    return crc32(json.dumps(record, sort_keys=True).encode())
