"""Writes that survive a power cut, and removals that leave as little as a file system allows."""

import os
import shutil
from pathlib import Path
from typing import BinaryIO

from cortex.memory.tape.storage import sync

_ZEROS = bytes(1 << 20)


def write_whole(file: Path, content: bytes) -> None:
    """The file has its old content or the new. The name is lasting once its folder is synced."""
    draft = file.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_bytes(content)
    sync(draft)
    draft.replace(file)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def shred(path: Path) -> None:
    for file in (path, *path.rglob("*")):
        if file.is_file() and not file.is_symlink():
            with file.open("r+b") as stream:
                blank(stream, names=1)
    remove(path)


def blank(stream: BinaryIO, names: int) -> None:
    """Overwrite a file, unless it has more `names` than ours: a hard link is somebody's backup."""
    facts = os.fstat(stream.fileno())
    if facts.st_nlink <= names:
        for done in range(0, facts.st_size, len(_ZEROS)):
            stream.write(_ZEROS[: facts.st_size - done])
        stream.flush()
        os.fsync(stream.fileno())
