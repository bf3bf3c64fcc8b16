"""Checks the map's files. A large one is read through once a day, and whenever it has been touched."""

import json
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple

from cortex.memory.lock import LOCK
from cortex.memory.search.checksums import crc32_of

_NOTE_BYTES = 512
_REMEMBERED = 4  # a file grows, and the sheet's manifest may know more of it than the chart's


class Prefix(NamedTuple):
    """So many first bytes of a file, and their CRC-32."""

    length: int
    checksum: int


def check(file: Path, prefix: Prefix, afresh: bool = False) -> None:
    """Raises ValueError if the file does not begin so."""
    stamp, sound = stamp_of(file), known_sound(file)
    if prefix in sound and not afresh:
        return
    if crc32_of(file, prefix.length) != prefix.checksum:
        _note_of(file).unlink(missing_ok=True)
        raise ValueError(f"{file} is damaged")
    if prefix not in sound:
        note_sound(file, stamp, [*sound, prefix])


def stamp_of(file: Path) -> tuple[int, ...]:
    """It changes with any write, and each day, since a failing disk changes no time."""
    facts = file.stat()
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, date.today().toordinal()


def known_sound(file: Path) -> list[Prefix]:
    with suppress(OSError, ValueError, TypeError):
        stamp, prefixes = json.loads(_note_of(file).read_bytes())
        if tuple(stamp) == stamp_of(file):
            return list(map(Prefix._make, prefixes))
    return []


def note_sound(file: Path, stamp: tuple[int, ...], prefixes: list[Prefix]) -> None:
    """Anyone may, with no lock: a note that is lost, torn or out of date only has the file read again."""
    if prefixes[-1].length > LOCK.large.checked_bytes:
        with suppress(OSError):
            _note_of(file).touch(mode=0o600)
            with _note_of(file).open("r+b") as stream:  # shortening a file has ext4 wait for the disk
                stream.write(json.dumps([stamp, prefixes[-_REMEMBERED:]]).encode().ljust(_NOTE_BYTES))


def _note_of(file: Path) -> Path:
    return file.with_suffix(".checked")
