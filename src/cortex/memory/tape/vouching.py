"""Checks what a reader is about to trust. SQLite does not notice a changed byte, and `audit` comes too late."""

from weakref import WeakKeyDictionary

from cortex.errors import StorageError
from cortex.memory.lock import LOCK
from cortex.memory.tape import merkle
from cortex.memory.tape.entries import Version
from cortex.memory.tape.store import Tape, damaged
from cortex.memory.tape.stream import MALFORMED, checked_entry
from cortex.verify import node_hash

_TUNED = LOCK.vouching
_REMEMBERED_VERSIONS = 50_000
_ENDS = "SELECT (SELECT ifnull(max(entry) + 1, 0) FROM versions), (SELECT ifnull(max(node) + 1, 0) FROM tree)"
_MISFILED = """
    SELECT entry FROM (SELECT *, CAST(header AS TEXT) AS json FROM versions) WHERE json_valid(json)
    AND (gone IS NOT json_extract(json, '$.gone') OR added_at IS NOT json_extract(json, '$.added_at'))"""


class _Vouched:
    """What one connection has checked already."""

    def __init__(self, tape: Tape) -> None:
        self.is_small = tape.file.stat().st_size <= _TUNED.whole_bytes
        self.size = -1
        self.versions: set[int] = set()
        if self.is_small and (tape.rows("PRAGMA integrity_check(1)") != [("ok",)] or tape.rows(_MISFILED)):
            raise damaged("The tape's table of contents")


_vouched = WeakKeyDictionary[Tape, _Vouched]()


def vouched_size(tape: Tape) -> int:
    vouched = _of(tape)
    if (size := tape.size()) != vouched.size:
        size = vouched.size = sound_end(tape)
    return size


def sound_end(tape: Tape) -> int:
    """The tape's size, once its end and the nodes that make its root are seen to be sound. Appending builds on them."""
    [(size, nodes)] = tape.rows(_ENDS)  # in one statement, as a writer may commit at any moment
    if nodes != merkle.node_number(size):
        raise damaged("The end of the tape")
    for height in range(size.bit_length()):
        if size >> height & 1:
            _check_peak(tape, (size >> height << height) - 1, height)
    return int(size)


def vouched_version(tape: Tape, entry: int) -> Version:
    """A file's description, checked against its leaf, which covers the lines of its records too."""
    vouched, version = _of(tape), tape.version(entry)
    if entry not in vouched.versions:
        if not _is_sound(tape, entry, version, vouched.is_small):
            raise damaged(f"Entry {entry}, a file's description,")
        if len(vouched.versions) >= _REMEMBERED_VERSIONS:
            vouched.versions.clear()
        vouched.versions.add(entry)
    return version


def _of(tape: Tape) -> _Vouched:
    if tape not in _vouched:
        _vouched[tape] = _Vouched(tape)
    return _vouched[tape]


def _check_peak(tape: Tape, last: int, height: int) -> None:
    if not height:  # a tape ends with a version
        if not _is_sound(tape, last, tape.version(last), is_small=False):
            raise damaged("The end of the tape")
        return
    below = (tape.node(merkle.node_number(leaf, height - 1)) for leaf in (last - (1 << height - 1), last))
    if node_hash(*below) != tape.node(number := merkle.node_number(last, height)):
        raise damaged(f"Node {number} of the hash tree")


def _is_sound(tape: Tape, entry: int, version: Version, is_small: bool) -> bool:
    columns = "SELECT path, added_at, sha256, gone, has_unread FROM versions WHERE entry = :entry"
    beyond = "SELECT 1 FROM placements WHERE version = :entry AND position >= :most LIMIT 1"
    try:
        if is_small or not tape.rows(beyond, entry=entry, most=_TUNED.hashed_records):
            checked_entry(tape, entry)
        return tape.rows(columns, entry=entry) == [version.search_keys()]
    except (StorageError, *MALFORMED):
        return False
