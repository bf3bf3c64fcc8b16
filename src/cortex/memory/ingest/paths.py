"""Turns what the user typed into the paths that the tape knows."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from cortex.errors import InputError
from cortex.memory.tape import IN_SCOPE, Tape


def resolved(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path) or not os.fspath(path):
        raise InputError(f"{path!r} is not a path.")
    # pathlib's own versions of these raise for an unknown ~user and for a loop of links.
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111


def locate(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Resolve what the user named, refusing all of it if any is missing."""
    named = {resolved(path): path for path in paths}
    if not named:
        raise InputError("Name at least one file or folder.")
    for path, typed in named.items():
        if not path.exists():
            raise InputError(f"{typed} does not exist. Nothing was added or retired.")
        if not (path.is_file() or path.is_dir()):
            raise InputError(f"{typed} is neither a file nor a folder. To add a stream, pipe it to `cortex add -`.")
    return list(named)


def served_by_name(
    tape: Tape, name: str, size: int, scopes: Collection[str] | None = None, every_copy: bool = False
) -> dict[str, int]:
    """The one served version that quotes call `name`, by its key, or none. Or else `every_copy` of it in `scopes`."""
    served = in_scopes(tape.served_as(path_key(name), size), scopes)
    if len({key.partition(IN_SCOPE)[0] for key in served} if every_copy else served) > 1:
        some = ", ".join(key.replace(IN_SCOPE, " in scope ") for key in sorted(served)[:5])
        other_way = ", or give --scope" if any(IN_SCOPE in key for key in served) else ""
        raise InputError(f"{len(served)} files are called {name}. Choose one{other_way}: {some}.")
    return served


def in_scopes(served: dict[str, int], scopes: Collection[str] | None) -> dict[str, int]:
    """Of some versions by their keys, those in these scopes. None stands for all."""
    return {key: entry for key, entry in served.items() if scopes is None or key.partition(IN_SCOPE)[2] in scopes}


def on_disk(key: str) -> Path:
    """The path that `path_key` spelt."""
    if "\\x" not in key or os.sep == "\\" or os.path.lexists(key):
        return Path(key)
    return Path(os.fsdecode(re.sub(rb"\\x([0-9a-f]{2})", lambda byte: bytes([int(byte[1], 16)]), key.encode())))


def path_key(path: Path | str) -> str:
    """A path as valid Unicode, whatever bytes its name is made of, and never like the key of a file in a scope."""
    if not (spelt := os.fspath(path)).isascii():
        spelt = os.fsencode(spelt).decode(errors="backslashreplace")
    return spelt.replace("\x1f", r"\x1f")
