"""Tells a file that was deleted from one whose drive is not mounted, and knows a folder again by its inode."""

import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from cortex.memory.ingest.paths import on_disk
from cortex.memory.tape import IN_SCOPE, Tape, Version, Writer, is_inside, path_in

_MOUNTED = " mounted"


def folders_above(paths: Iterable[str]) -> set[str]:
    parents = map(Path, {path.rpartition(os.sep)[0] + os.sep for path in paths})
    return {str(above) for each in parents for above in (each, *each.parents)}


def stamp_of(tape: Tape, scope: str, path: str) -> str | None:
    return tape.value("SELECT stamp FROM stamps WHERE path = :it", it=path_in(scope, path))  # type: ignore[no-any-return]


def stamp_folders(writer: Writer, files: Collection[Version]) -> None:
    """Note what each folder above these files is, so that it, or an empty stand-in for it, will be known."""
    for scope in {file.scope for file in files}:
        for folder in folders_above(file.path for file in files if file.scope == scope):
            if (identity := _identity(folder)) and stamp_of(writer.tape, scope, folder) != identity:
                writer.set_stamp(path_in(scope, folder), identity)
    writer.flush()


def same_inodes(tape: Tape, folders: Iterable[str], scopes: Collection[str] | None) -> Iterator[tuple[str, str]]:
    """Each of these folders with any path at which its inode was seen."""
    by_identity = {_identity(folder): folder for folder in folders}
    sql = "SELECT path, stamp FROM stamps WHERE stamp IN (SELECT value FROM json_each(:them))"
    for key, identity in tape.rows(sql, them=json.dumps([*by_identity])) if by_identity else ():
        path, _, scope = key.partition(IN_SCOPE)
        if scopes is None or scope in scopes:
            yield by_identity[identity], path


def was_removed(tape: Tape, version: Version) -> bool:
    """Is a file really gone, and not just out of reach?"""
    try:
        on_disk(version.path).lstat()
    except (FileNotFoundError, NotADirectoryError):
        with suppress(OSError):
            return not _on_unmounted_drive(tape, version)
    except OSError:
        pass
    return False


def _on_unmounted_drive(tape: Tape, version: Version) -> bool:
    """Unmounting takes the mount point away, or leaves an empty folder that is not the one that held the file.

    Not every mount can be seen as one, so the folder that was added gets the benefit of the doubt. Those in it do not.
    """
    for folder in map(str, Path(version.path).parents):
        before = stamp_of(tape, version.scope, folder)
        was_mounted = bool(before and before.endswith(_MOUNTED))
        if on_disk(folder).is_dir():
            is_another = before not in (None, _identity(folder)) and not any(on_disk(folder).iterdir())
            return is_another and (was_mounted or is_inside(version.under, folder))
        if was_mounted:
            break
    return True


def _identity(folder: str) -> str | None:
    with suppress(OSError):  # Not the device number, which can change at every boot.
        return str(on_disk(folder).stat().st_ino) + _MOUNTED * os.path.ismount(on_disk(folder))
    return None
