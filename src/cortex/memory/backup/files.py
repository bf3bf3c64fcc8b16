"""Gives the files that a memory serves back as files. Their names come from the tape, and may be hostile."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath

from cortex import progress
from cortex.errors import InputError
from cortex.memory.backup.atomic import new_folder
from cortex.memory.ingest import EXPORT_MARK
from cortex.memory.tape import Damaged, Tape, Unseen, Version

_NAME_BYTES, _PATH_BYTES = 240, 900  # with room to spare under any common system's limits
_UNSAFE = re.compile(r'[\x00-\x1f<>:"\\|?*]|[. ]$' if os.name == "nt" else r"[\x00-\x1f]")
_REMAINS = ".remaining.txt"
_WHY_MARKED = "Cortex exported these files. `cortex add` skips them unless you name this folder or delete this file.\n"


@dataclass
class Restored:
    files: int = 0
    bytes: int = 0
    renamed: dict[str, str] = field(default_factory=dict)
    """Where a name was taken or unsafe: what quotes call the file, by the name that it was given."""
    missing: list[Unseen] = field(default_factory=list)
    """Files of which no original could be written, and why."""


def restore_files(tape: Tape, size: int, target: Path) -> Restored:
    restored = Restored()
    with new_folder(target) as draft, tape.snapshot() as frozen:
        entries, names = sorted(frozen.served(size).values()), _Names(draft)
        names.create(EXPORT_MARK).write_text(_WHY_MARKED, encoding="ascii")
        room = shutil.disk_usage(draft).free
        with progress.task("Writing files", len(entries)) as advance:
            for entry in entries:
                advance(1)
                try:
                    version = frozen.version(entry)
                except Damaged as error:
                    restored.missing.append(Unseen(f"entry {entry}", str(error)))
                    continue
                if restored.bytes + version.size > room:
                    raise InputError(f"The files do not fit on the disk of {target}. Nothing was written.")
                _restore(frozen, entry, version, names, restored)
    return restored


def _restore(tape: Tape, entry: int, version: Version, names: "_Names", restored: Restored) -> None:
    if not version.sha256 or (version.lacks_original and not tape.records_in(entry)):
        restored.missing.append(Unseen(version.source, version.unread[0].cause if version.unread else "never read"))
        return
    is_note = version.path.startswith("note-")
    wanted = version.source.replace("/", "_") + ".txt" if is_note else version.source
    file = names.create(wanted + _REMAINS * bool(version.lacks_original))
    name = file.relative_to(names.folder).as_posix()
    try:
        with file.open("wb") as stream:
            pieces = _remains(tape, entry) if version.lacks_original else tape.original(entry)
            written = sum(map(stream.write, pieces))
    except Damaged as error:
        file.unlink()
        restored.missing.append(Unseen(version.source, str(error)))
        return
    restored.files, restored.bytes = restored.files + 1, restored.bytes + written
    if version.lacks_original:
        cause = "was erased" if version.is_partly_erased else version.lacks_original
        restored.missing.append(Unseen(version.source, f"part of it {cause}. The rest of its text is in {name}"))
    elif name != wanted:
        restored.renamed[name] = version.source


def _remains(tape: Tape, entry: int) -> Iterator[bytes]:
    for place in tape.placements(entry):
        record = tape.record(place.record)
        yield (record.text + "\n\n" * record.label.extracted).encode()


class _Names:
    """Creates each file anew inside a folder that holds no links. The file system says which names are the same."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._folders: dict[tuple[Path, str], Path] = {}
        self._taken = Counter[tuple[Path, str]]()

    def create(self, source: str) -> Path:
        *parts, name = [_safe(part) for part in source.split("/") if part not in ("", ".")] or ["unnamed"]
        folder = self.folder
        for part in parts:
            if len(os.fsencode(folder)) - len(os.fsencode(self.folder)) + 2 * _NAME_BYTES > _PATH_BYTES:
                break
            if (folder, part) not in self._folders:
                self._folders[folder, part] = self._new(folder, part, partial(Path.mkdir, mode=0o700))
            folder = self._folders[folder, part]
        return self._new(folder, name, partial(Path.touch, mode=0o600, exist_ok=False))

    def _new(self, folder: Path, name: str, make: Callable[[Path], None]) -> Path:
        stem, ending = os.path.splitext(name)  # noqa: PTH122
        while True:
            self._taken[folder, name] += 1
            count = self._taken[folder, name]
            with suppress(FileExistsError):
                make(path := folder / (name if count == 1 else f"{stem} ({count}){ending}"))
                return path


def _safe(name: str) -> str:
    name = _UNSAFE.sub("_", name)
    if name == ".." or (os.name == "nt" and PureWindowsPath(name).is_reserved()):
        name = f"_{name}"
    encoded = name.encode()
    return (
        name if len(encoded) <= _NAME_BYTES else (encoded[: _NAME_BYTES - 20] + encoded[-20:]).decode(errors="ignore")
    )
