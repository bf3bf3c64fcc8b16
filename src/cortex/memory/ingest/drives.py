"""Tells a file that was deleted from one whose drive is not mounted."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cortex.memory.ingest.paths import path_key
from cortex.memory.tape import Writer, path_in

_MOUNTED = " mounted"


def stamp_folders(writer: Writer, scope: str, files: Iterable[str]) -> None:
    """Note what each folder above these files is, so that an empty stand-in for it will be known."""
    folders = map(Path, {file.rpartition(os.sep)[0] + os.sep for file in files})
    for folder in {above for each in folders for above in (each, *each.parents)}:
        with suppress(OSError):
            if writer.stamp(key := path_in(scope, path_key(folder))) != (identity := _identity(folder)):
                writer.set_stamp(key, identity)


def was_removed(writer: Writer, scope: str, path: str) -> bool:
    """Is a file really gone, and not just out of reach?"""
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        with suppress(OSError):
            return not _on_unmounted_drive(writer, scope, Path(path))
    except OSError:
        pass
    return False


def _on_unmounted_drive(writer: Writer, scope: str, file: Path) -> bool:
    """Unmounting takes the mount point away, or leaves an empty folder that is not the one that held the file."""
    for folder in file.parents:
        before = writer.stamp(path_in(scope, path_key(folder)))
        if folder.is_dir():
            return before not in (None, _identity(folder)) and not any(folder.iterdir())
        if before and before.endswith(_MOUNTED):
            break
    return True


def _identity(folder: Path) -> str:
    # Not the device number, which can change at every boot.
    return str(folder.stat().st_ino) + _MOUNTED * os.path.ismount(folder)
