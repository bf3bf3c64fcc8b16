"""The tape's two kinds of entry, a record of text and a version of a file, and how each is hashed."""

import json
import os
import struct
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import accumulate
from json.encoder import encode_basestring
from operator import add, itemgetter
from typing import NamedTuple

from pydantic_core import from_json

from cortex.memory.tape.document import Label, Unread
from cortex.verify import leaf_hash

SALT_BYTES = 16
GENESIS = bytes(32)  # what the first entry chains to
ERASED = "part of it was erased with `cortex forget`"
"""The cause, among a version's unread parts, that marks a file of which no original is kept."""
NOT_STORED = "so the original is not stored"
"""In the cause of an unread part, it keeps the whole file's bytes off the tape."""
IN_SCOPE = os.sep + "\x1f"

_LABEL_KEYS = sorted((f'"{name}":', place) for place, name in enumerate([*Label._fields, "kind"]))
_PLACE = struct.Struct("<QQ")
_sorted_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode


def salted_hashes(salts: bytes, pieces: Iterable[bytes]) -> list[bytes]:
    """Each piece has a salt of its own, so a hash in a proof gives no way to test guesses at a hidden piece."""
    each_salt = struct.unpack(f"{SALT_BYTES}s" * (len(salts) // SALT_BYTES), salts)
    return list(map(leaf_hash, map(add, each_salt, pieces)))  # a million pieces: the loops stay in C


@lru_cache(maxsize=64)
def encode_label(label: Label) -> bytes:
    """Canonical JSON. It is spelt out here, since the general encoder takes three times as long, for every row."""
    values = (*label, "record")
    members = [
        key + (encode_basestring(value) if isinstance(value, str) else "true" if value is True else str(value))
        for key, place in _LABEL_KEYS
        if (value := values[place])
    ]
    return f"{{{','.join(members)}}}".encode()


@lru_cache(maxsize=64)
def decode_label(encoded: bytes) -> Label:
    fields = json.loads(encoded)
    del fields["kind"]
    return Label(**fields)


def serialise(pieces: Sequence[bytes]) -> bytes:
    """A record as it is stored: how many pieces, the length of each, then the pieces."""
    return b"".join([struct.pack(f"<{len(pieces) + 1}I", len(pieces), *map(len, pieces)), *pieces])


def deserialise(stored: bytes) -> list[bytes]:
    [count] = struct.unpack_from("<I", stored)
    ends = list(accumulate(struct.unpack_from(f"<{count}I", stored, 4), initial=4 + 4 * count))
    return list(map(stored.__getitem__, map(slice, ends, ends[1:])))


def scoped_digest(scope: str, stored: bytes) -> bytes:
    """Finds what is already on the tape, and catches damage whenever it is read. Scopes share nothing."""
    return sha256(scope.encode() + b"\0" + stored).digest()[:16]


def path_in(scope: str, path: str) -> str:
    """What the tape files a version under. A scope's copy lies "inside" the path, so a path covers them all."""
    return f"{path}{IN_SCOPE}{scope}" if scope else path


class Record:
    """Up to 16 KB of one document's text. It is stored once, however many files hold it."""

    __slots__ = ("entry", "label", "paragraphs", "pieces", "salts", "text")

    def __init__(self, entry: int, label: Label, pieces: list[bytes], salts: bytes) -> None:
        self.entry = entry
        self.label = label
        self.pieces = pieces
        """What is hashed: the encoded label, then each paragraph."""
        self.salts = salts
        self.paragraphs = list(map(bytes.decode, pieces[1:]))
        self.text = "".join(self.paragraphs)

    @property
    def id(self) -> str:
        return self.label.id or f"r{self.entry}"


class StoredRecord(Record):
    """A record as it is read back. Most are read for one passage, so paragraphs are parted only when asked for."""

    __slots__ = ("_stored",)

    def __init__(self, entry: int, stored: bytes, salts: bytes) -> None:
        count, label_bytes = struct.unpack_from("<II", stored)
        text_start = 4 + 4 * count + label_bytes
        self.entry, self.salts, self._stored = entry, salts, stored
        self.label = decode_label(stored[text_start - label_bytes : text_start])
        self.text = stored[text_start:].decode()

    def __getattr__(self, name: str) -> object:
        if name == "pieces":
            self.pieces = deserialise(self._stored)
        elif name == "paragraphs":
            self.paragraphs = list(map(bytes.decode, self.pieces[1:]))
        return object.__getattribute__(self, name)


class Version(NamedTuple):
    """One state of one file. It is served until the tape holds a later version with the same path."""

    path: str
    """What identifies it: an absolute path, or a key for text that came from no file. Never disclosed."""
    source: str
    """The name that quotes show, relative to what the user added."""
    under: str = ""
    """The file or folder that the user named when this was added or retired."""
    scope: str = ""
    sha256: str | None = None
    """Of the original bytes, if they were read."""
    size: int = 0
    blocks: tuple[str, ...] = ()
    """The stored blocks of the original. There are none when its records, joined, are the original."""
    unread: tuple[Unread, ...] = ()
    gone: bool = False
    added_at: str = ""
    """When it reached the tape, in UTC."""

    @property
    def key(self) -> str:
        """A later version with the same key replaces this one. So no scope can replace another's file."""
        return path_in(self.scope, self.path)

    @property
    def is_partly_erased(self) -> bool:
        return any(each.cause == ERASED for each in self.unread)

    @property
    def lacks_original(self) -> str | None:
        """The cause, if its original is not kept."""
        return next((each.cause for each in self.unread if each.cause == ERASED or NOT_STORED in each.cause), None)

    def search_keys(self) -> tuple[str, str, bytes | None, bool, bool]:
        """What the versions table repeats from the header, in order to be searched."""
        return self.key, self.added_at, bytes.fromhex(self.sha256 or "") or None, self.gone, bool(self.unread)

    def encode(self) -> bytes:
        unread = [[each.cause, each.part] for each in self.unread]
        fields = {"kind": "version", **self._asdict(), "unread": unread}
        return _sorted_json(fields).encode()

    @classmethod
    def decode(cls, header: bytes) -> "Version":
        path, source, under, scope, digest, size, blocks, unread, gone, added_at = _version_fields(from_json(header))
        unread = tuple([Unread(*each) for each in unread])
        return cls(path, source, under, scope, digest, size, tuple(blocks), unread, gone, added_at)


_version_fields = itemgetter(*Version._fields)


class Placement(NamedTuple):
    """Where a record stands in a version of a file."""

    version: int
    position: int
    record: int
    line: int | None


def pack_places(places: Iterable[tuple[int, int | None]]) -> bytes:
    return b"".join([_PLACE.pack(record, line or 0) for record, line in places])


def unpack_places(packed: bytes) -> list[tuple[int, int | None]]:
    return [(record, line or None) for record, line in _PLACE.iter_unpack(packed)]
