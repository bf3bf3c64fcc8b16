"""Shelves: the folders and the file that a passage lies in, as terms of the index."""

import os
from functools import lru_cache
from hashlib import blake2s

from cortex.memory.tape import Version


def shelves_of(version: Version) -> str:
    """From the folder around what the user added, down to the file, with spaces between."""
    return _shelves(version.path, version.under)


@lru_cache(maxsize=64)
def _shelves(path: str, under: str) -> str:
    return " ".join([*folders_from(folder_of(path), len(folder_of(under or path))), shelf(path)])


def folder_of(path: str) -> str:
    """Notes lie together as if in one folder, and so do streams."""
    return path[:4] if path.startswith(("note", "stre")) else path.rpartition(os.sep)[0]


@lru_cache(maxsize=1024)
def folders_from(folder: str, shortest: int = 0) -> tuple[str, ...]:
    """A folder's shelf, after those of the folders around it whose paths are at least so long."""
    parent = folder_of(folder)
    return *(folders_from(parent, shortest) if len(folder) > len(parent) >= shortest else ()), shelf(folder)


def shelf(path: str) -> str:
    """Short, and of one length, whatever the path."""
    return blake2s(path.encode(), digest_size=6).hexdigest()
