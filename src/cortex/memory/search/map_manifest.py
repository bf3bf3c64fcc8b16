"""Says how much of the tape is on the map, without loading any of the map."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from cortex.memory.lock import LOCK
from cortex.memory.tape import Tape, Unseen

# Raise this when the map's files or the way passages are read into them change: the map is then rebuilt.
_LAYOUT = f"3 {vars(LOCK.passages)} {vars(LOCK.embedding)} {vars(LOCK.sheet)} {LOCK.web.neighbours}"
DAMAGED_MAP = Unseen("the map", "damaged, so nothing is matched by meaning until `cortex consolidate`")
OUTDATED_MAP = Unseen("the map", "made by another version, so nothing is matched by meaning until `cortex consolidate`")


def mapped(folder: Path, tape: Tape, name: str = "chart") -> dict[str, Any] | None:
    """One of the map's manifests, if it is whole and belongs to this tape."""
    try:
        state: dict[str, Any] = json.loads((folder / "map" / f"{name}.json").read_bytes())
        if state != sealed(state):
            return None
        return state if state["size"] <= tape.size() and stamp(tape, state["size"]).items() <= state.items() else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def has_broken_seal(folder: Path, name: str = "chart") -> bool:
    """Is one of the map's manifests there, and not as it was written?"""
    try:
        state = json.loads((folder / "map" / f"{name}.json").read_bytes())
        return bool(state != sealed(state))
    except (OSError, ValueError, TypeError) as error:
        return not isinstance(error, FileNotFoundError)


def is_outdated(folder: Path) -> bool:
    """Is there a whole map, in a layout that cannot be used?"""
    with suppress(OSError, ValueError, LookupError, TypeError):
        state = json.loads((folder / "map" / "chart.json").read_bytes())
        return bool(state == sealed(state) and state["layout"] != _LAYOUT)
    return False


def sealed(state: dict[str, Any]) -> dict[str, Any]:
    """A manifest with the checksum of all else in it."""
    return state | {"seal": crc32(json.dumps(state | {"seal": 0}).encode())}


def stamp(tape: Tape, size: int) -> dict[str, Any]:
    return {"layout": _LAYOUT, "size": size, "root": tape.root(size).hex()}
