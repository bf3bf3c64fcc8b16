"""Makes a file or a folder under another name, so that it appears whole or not at all, and overwrites nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cortex.errors import InputError
from cortex.folders import make_private
from cortex.memory.tape import sync

_UNFINISHED = ".cortex-unfinished"


@contextmanager
def new_file(target: Path) -> Iterator[Path]:
    _check_absent(target)
    with _workshop(target.with_name(f".{target.name[:100]}{_UNFINISHED}"), target) as folder:
        (draft := folder / "file").touch(mode=0o600)
        yield draft
        sync(draft)
        _check_absent(target)
        draft.rename(target)
    sync(target.parent)


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """An empty folder will do as the target. It is filled and not replaced, since it may be a disk's mount point."""
    if os.path.lexists(target) and (not target.is_dir() or any(each.name != _UNFINISHED for each in target.iterdir())):
        raise InputError(f"{target} exists and is not an empty folder. Nothing is overwritten: choose another place.")
    place = target / _UNFINISHED if target.is_dir() else target.with_name(f".{target.name[:100]}{_UNFINISHED}")
    with _workshop(place, target) as draft:
        yield draft
        if place.parent != target:
            draft.rename(target)
        else:
            for each in sorted(draft.iterdir(), key=lambda each: each.name == "tape"):  # which makes it a memory
                _check_absent(target / each.name)
                each.rename(target / each.name)
    sync(place.parent)


def _check_absent(target: Path) -> None:
    if os.path.lexists(target):
        raise InputError(f"{target} exists. Nothing is overwritten: choose another name.")


@contextmanager
def _workshop(place: Path, target: Path) -> Iterator[Path]:
    """Its name is always the same, so what a killed run left is cleared by the next."""
    if place.is_symlink():
        raise InputError(f"{place} is a link, and is in the way of making {target}.")
    lock = FileLock(make_private(place) / "lock", mode=0o600)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another process is making {target}.") from None
    try:
        shutil.rmtree(place / "draft", ignore_errors=True)
        (place / "draft").mkdir(mode=0o700)
        yield place / "draft"
    finally:
        shutil.rmtree(place / "draft", ignore_errors=True)
        lock.release()
        shutil.rmtree(place, ignore_errors=True)
