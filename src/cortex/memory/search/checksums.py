"""Checks the search index's files. tantivy ends each with a CRC-32, and never compares it when it reads."""

import json
import struct
from contextlib import suppress
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any
from zlib import crc32

from cortex.memory.lock import LOCK

_PARTS = ("fast", "fieldnorm", "idx", "pos", "store", "term")
_LEDGER = "checked.json"
_CHUNK_BYTES = 1 << 20
_GARBLED = (ValueError, LookupError, TypeError, AttributeError, struct.error)


def is_sound(folder: Path, commit: bytes, thorough: bool = False) -> bool:
    """Is this `meta.json`, and each file that it lists, as written?

    Raises FileNotFoundError if one is missing, which need not be damage: a merge or an erasure may have taken it.
    Unless `thorough`, it passes over a large index's largest files if they were checked today and not touched since.
    """
    try:
        segments = json.loads(commit)["segments"]
        stamps = {file: _stamp(file) for segment in segments for file in _files(folder, segment)}
        large = [] if thorough else _largest(stamps)
        known = _read_ledger(folder) if large else {}
        due = {file.name: [*stamps[file], date.today().isoformat()] for file in large}
        check = _matches_footer.__wrapped__ if thorough else _matches_footer
        unchecked = (file for file in stamps if file.name not in due or known.get(file.name) != due[file.name])
        if not all(check(file, stamps[file], date.today()) for file in unchecked):
            return False
        if due != known:
            _write_ledger(folder, due)
        return all(_has_its_documents(_files(folder, each)[1], each["max_doc"]) for each in segments)
    except _GARBLED:
        return False


def _files(folder: Path, segment: dict[str, Any]) -> list[Path]:
    deletes = [f"{segment['deletes']['opstamp']}.del"] if segment["deletes"] else []
    return [folder / f"{segment['segment_id'].replace('-', '')}.{part}" for part in (*_PARTS, *deletes)]


def _stamp(file: Path) -> tuple[int, int]:
    facts = file.stat()
    return facts.st_size, facts.st_mtime_ns


def _largest(stamps: dict[Path, tuple[int, int]]) -> list[Path]:
    """Those that are left once the smallest have used up what every opening may read."""
    room = LOCK.large.checked_index_bytes
    return [file for file in sorted(stamps, key=stamps.__getitem__) if (room := room - stamps[file][0]) < 0]


@lru_cache(maxsize=512)
def _matches_footer(file: Path, stamp: tuple[int, int], day: date) -> bool:
    """A file never changes, so a process reads it once a day."""
    length, expected = _footer(file)
    return crc32_of(file, length) == expected


def crc32_of(file: Path, length: int) -> int:
    """Of its first `length` bytes. It reads them, as mapping would leave them all resident."""
    checksum = 0
    with file.open("rb", buffering=0) as stream:
        for done in range(0, length, _CHUNK_BYTES):
            checksum = crc32(stream.read(min(_CHUNK_BYTES, length - done)), checksum)
    return checksum


def _footer(file: Path) -> tuple[int, int]:
    """The length and CRC of the body. After it come JSON, the JSON's length, and a magic number."""
    size = file.stat().st_size
    tail = _read(file, max(size - 256, 0), 256)
    [length] = struct.unpack("<I", tail[-8:-4])
    return size - 8 - length, json.loads(tail[-8 - length : -8])["crc"]


def _has_its_documents(norms: Path, count: int) -> bool:
    """`meta.json` has no CRC. A segment's norms are a byte a document for each field, then a list of those fields."""
    end = _footer(norms)[0] - 4
    start = end - int.from_bytes(_read(norms, end, 4), "little")
    return start == count * (_read(norms, start, 1)[0] & 0x7F)


def _read(file: Path, start: int, count: int) -> bytes:
    with file.open("rb", buffering=0) as stream:
        stream.seek(start)
        return stream.read(count)


def _read_ledger(folder: Path) -> dict[str, object]:
    with suppress(OSError, *_GARBLED):
        return dict(json.loads((folder / _LEDGER).read_bytes()))
    return {}


def _write_ledger(folder: Path, stamps: object) -> None:
    """A torn or missing ledger costs only time."""
    with suppress(OSError):
        (folder / _LEDGER).write_text(json.dumps(stamps))
