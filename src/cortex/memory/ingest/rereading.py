"""Decides what becomes of a file that was read before, by an earlier reader or with OCR out of reach."""

from collections.abc import Iterable
from hashlib import sha256

from cortex.memory.ingest import formats
from cortex.memory.tape import Document, Record, Unread, Version

Contents = Iterable[Document | Unread]


def reads_better(version: Version, stored: Iterable[Record], contents: Contents) -> bool:
    """Whether today's readers find something else in a version's file, and lose nothing by a passing failure."""
    unread: list[Unread] = []

    def texts() -> Iterable[str]:
        for found in contents:
            if isinstance(found, Document):
                yield found.text
            elif found.cause not in (formats.TRASHED, formats.NO_TEXT):
                unread.append(found)

    size, digest = _measured(texts())
    if version.size and version._replace(unread=tuple(unread)).lacks_original:
        return True
    stored_size, stored_digest = _measured(record.text for record in stored)
    if size < stored_size and (may_read_more(unread) or not size):
        return False
    return digest != stored_digest or (bool(unread) != bool(version.unread) and not version.lacks_original)


def may_read_more(contents: Contents) -> bool:
    return any(isinstance(found, Unread) and found.cause.endswith(formats.TRIED_AGAIN) for found in contents)


def picture_key(version: Version) -> str:
    """Of the stamp of a picture that has no text, and so no version."""
    return _hashed("picture", version)


def reader_key(version: Version) -> str:
    """Of the stamp that says which readers last read a file. Unlike the file's own, it outlasts an erasure."""
    return _hashed("reader", version)


def _hashed(kind: str, version: Version) -> str:
    """An erasure would miss a name that was kept in a key."""
    return f"{kind}:{sha256(version.key.encode(errors='replace')).hexdigest()}"


def _measured(texts: Iterable[str]) -> tuple[int, bytes]:
    size, digest = 0, sha256()
    for text in texts:
        size += len(text)
        digest.update(text.encode())
    return size, digest.digest()
