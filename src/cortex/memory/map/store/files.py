"""Keeps the map on disk. Columns only grow, and a manifest that is replaced last has their lengths and checksums."""

import json
import math
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from cortex.folders import make_private
from cortex.inference import DIMENSIONS
from cortex.memory.lock import LOCK
from cortex.memory.map.store.checksums import Prefix, check, known_sound, note_sound, stamp_of
from cortex.memory.map.store.features import Sheet
from cortex.memory.map.store.knn_graph import Frame, Web
from cortex.memory.map.store.snapshot import Chart, Gists
from cortex.memory.search.map_manifest import has_broken_seal, mapped, sealed, stamp
from cortex.memory.search.mapped_files import holds_files
from cortex.memory.tape import Tape

_COLUMNS: dict[str, tuple[str, tuple[int, ...]]] = {
    "keys": ("<i8", ()),
    "vectors": ("i1", (DIMENSIONS,)),
    "marks": ("<u4", (LOCK.sheet.marks,)),
    "opens": ("?", ()),
    "asides": ("<u2", (3,)),
    "codes": ("u1", (DIMENSIONS // 8,)),
    "cells": ("<i4", ()),
    "neighbours": ("<i4", (LOCK.web.neighbours,)),
    "nearness": ("<f2", (LOCK.web.neighbours,)),
    "areas": ("<i4", ()),
    "pins": ("<u8", ()),
    "recent_pins": ("<u8", ()),
    "retired": ("<i8", ()),
    "sizes": ("<i8", (2,)),
    "centre": ("<f4", ()),
    "anchors": ("<f4", (DIMENSIONS,)),
}
_GISTS = "gists.json"
_UNREADABLE = (OSError, ValueError, LookupError, TypeError)


class Store:
    """Anyone may read. Only the holder of the consolidation lock may write."""

    def __init__(self, index_folder: Path, tape: Tape) -> None:
        self._index, self._folder, self._tape = index_folder, index_folder / "map", tape
        self._sums: dict[str, int] = {}
        """Each file's CRC-32, which an addition carries on without reading the file again."""

    def chart(self) -> Chart | None:
        for _ in range(2):  # a consolidation may finish, and clear away the old files, between two of these reads
            if state := mapped(self._index, self._tape):
                try:
                    written = tuple(map(stamp_of, _files(self._folder, state)))
                    return _load(self._folder, json.dumps(state), written)
                except _UNREADABLE:
                    continue
        return None

    def is_sound(self) -> bool:
        """Reads every byte, so it also finds what a failing disk has changed behind the file system's back."""
        if any(has_broken_seal(self._index, name) for name in ("chart", "sheet")):
            return False
        for _ in range(2):  # as in `chart`
            with suppress(*_UNREADABLE):
                chart, sheet = (mapped(self._index, self._tape, name) for name in ("chart", "sheet"))
                wanted = {(file, _prefix(file, chart)) for file in _files(self._folder, chart)} if chart else set()
                if sheet:
                    wanted |= {(file, _prefix(file, sheet)) for file in map(self._folder.joinpath, Sheet._fields)}
                for file, prefix in wanted:
                    check(file, prefix, afresh=True)
                return True
        return False

    def sheet(self) -> tuple[Sheet, int]:
        """The rows read so far, and the size of the tape that they cover. If they cannot be used, all is cleared."""
        if state := mapped(self._index, self._tape, "sheet"):
            try:
                for file in map(self._folder.joinpath, Sheet._fields):
                    check(file, _prefix(file, state))
                self._sums = state["sums"]
                return _sheet(self._folder, state["rows"]), state["size"]
            except _UNREADABLE:
                pass
        shutil.rmtree(self._folder, ignore_errors=True)
        make_private(self._folder)
        self._sums = dict.fromkeys(Sheet._fields, 0)
        return _sheet(self._folder, 0), 0

    def extend_sheet(self, start: int, parts: list[Sheet], size: int) -> int:
        """Returns how many rows there now are."""
        for name in Sheet._fields if parts else ():
            self._write(self._folder, {name: np.concatenate([getattr(part, name) for part in parts])}, start)
        rows = start + sum(len(part.keys) for part in parts)
        self._commit("sheet", size, rows=rows)
        return rows

    def begin_web(self, frame: Frame) -> str:
        """A folder for all that depends on a frame. Readers go on using the old one until `save`."""
        name = f"web-{os.urandom(6).hex()}"
        self._write(make_private(self._folder / name), frame._asdict())
        return name

    def extend_web(self, name: str, start: int, web: Web) -> Web:
        self._write(self._folder / name, web._asdict(), start)
        return Web(*(_read(self._folder / name, each, start + len(web.cells)) for each in Web._fields))

    def web_in_use(self) -> str:
        state = mapped(self._index, self._tape) or {}
        self._sums = state["sums"] | self._sums
        return str(state["web"])

    def save(self, chart: Chart, web: str, start: int) -> None:
        """Commit a chart whose rows before `start` are on disk already."""
        folder, top = self._folder / web, f"top-{os.urandom(6).hex()}"
        self._write(folder, {"areas": chart.areas[start:]} | ({} if start else {"pins": chart.pins[0]}), start)
        latest = {"retired": chart.retired, "recent_pins": chart.pins[1], "sizes": np.array([*chart.sizes.items()])}
        self._write(make_private(folder / top), latest)
        _write_synced(folder / top / _GISTS, gists := bytes(chart.gists))
        self._sums[_GISTS] = crc32(gists)
        self._commit("chart", chart.size, rows=len(chart.areas), version=chart.version, web=web, top=top)
        for old in {*self._folder.glob("web-*"), *folder.glob("top-*")} - {folder, folder / top}:
            shutil.rmtree(old, ignore_errors=True)

    def _write(self, folder: Path, columns: Mapping[str, NDArray[Any]], start: int = 0) -> None:
        for name, rows in columns.items():
            file, content = folder / name, np.ascontiguousarray(rows, _COLUMNS[name][0]).data
            kept = Prefix(start * _row_bytes(name), self._sums[name] if start else 0)
            sound = [each for each in known_sound(file) if each.length <= kept.length]
            _write_synced(file, content, kept.length)
            self._sums[name] = crc32(content, kept.checksum)
            if kept in sound or not start:
                note_sound(file, stamp_of(file), [*sound, Prefix(kept.length + content.nbytes, self._sums[name])])

    def _commit(self, name: str, size: int, **state: Any) -> None:
        draft = self._folder / f"{name}.new"
        draft.unlink(missing_ok=True)
        _write_synced(draft, json.dumps(sealed(stamp(self._tape, size) | state | {"sums": self._sums})).encode())
        draft.replace(draft.with_suffix(".json"))


@holds_files
@lru_cache(maxsize=2)
def _load(folder: Path, manifest: str, written: tuple[object, ...]) -> Chart:
    """Files that were `written` since they were last checked are checked again."""
    state = json.loads(manifest)
    for file in _files(folder, state):
        check(file, _prefix(file, state))
    rows, web = state["rows"], folder / state["web"]
    top = web / state["top"]
    return Chart(
        sheet=_sheet(folder, rows),
        frame=Frame(*(_read(web, name) for name in Frame._fields)),
        web=Web(*(_read(web, name, rows) for name in Web._fields)),
        retired=_read(top, "retired"),
        areas=_read(web, "areas", rows),
        version=state["version"],
        size=state["size"],
        pins=(_read(web, "pins"), _read(top, "recent_pins")),
        gists=Gists((top / _GISTS).read_bytes()),
        sizes=dict(_read(top, "sizes").tolist()),
    )


def _sheet(folder: Path, rows: int) -> Sheet:
    return Sheet(*(_read(folder, name, rows) for name in Sheet._fields))


def _read(folder: Path, name: str, rows: int | None = None) -> Any:
    """A column, mapped and not loaded, so that a question pays only for the rows that it touches."""
    kind, shape = _COLUMNS[name]
    if rows is None:
        rows = (folder / name).stat().st_size // _row_bytes(name)
    return np.asarray(
        np.memmap(folder / name, kind, "r", shape=(rows, *shape)) if rows else np.empty((0, *shape), kind)
    )


def _files(folder: Path, state: Mapping[str, Any]) -> list[Path]:
    web = folder / state["web"]
    places = {
        folder: Sheet._fields,
        web: (*Frame._fields, *Web._fields, "areas", "pins"),
        web / state["top"]: ("retired", "recent_pins", _GISTS, "sizes"),
    }
    return [place / name for place, names in places.items() for name in names]


def _prefix(file: Path, state: Mapping[str, Any]) -> Prefix:
    """As much of a file as a manifest covers."""
    grows = file.name in (*Sheet._fields, *Web._fields, "areas")
    return Prefix(state["rows"] * _row_bytes(file.name) if grows else file.stat().st_size, state["sums"][file.name])


def _row_bytes(name: str) -> int:
    kind, shape = _COLUMNS[name]
    return np.dtype(kind).itemsize * math.prod(shape)


def _write_synced(file: Path, content: bytes | memoryview, offset: int = 0) -> None:
    """It never shortens a file, which a reader may have mapped."""
    file.touch(mode=0o600)
    with file.open("r+b") as stream:
        stream.seek(offset)
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
