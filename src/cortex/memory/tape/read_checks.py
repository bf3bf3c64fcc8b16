"""Checks what a reader is about to trust. SQLite does not notice a changed byte, and `audit` comes too late."""

from contextlib import suppress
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
        self.tables = self.is_small
        if self.is_small:
            _check_structure(tape, "1")  # all of it, up to the first finding


_vouched = WeakKeyDictionary[Tape, _Vouched]()


def vouched_size(tape: Tape) -> int:
    vouched = _of(tape)
    if (size := tape.size()) != vouched.size:
        size = vouched.size = sound_end(tape)
    return size


def vouch_for_tables(tape: Tape) -> None:
    """Check the tables that say what is served. A total, or an absence, has no digest that would show their damage."""
    if not (vouched := _of(tape)).tables and tape.size() <= _TUNED.checked_entries:
        _check_structure(tape, "versions", "placements", "records")
        vouched.tables = True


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
    if entry in (vouched := _of(tape)).versions:
        return tape.version(entry)
    version = _sound_version(tape, entry, vouched.is_small)
    if len(vouched.versions) >= _REMEMBERED_VERSIONS:
        vouched.versions.clear()
    vouched.versions.add(entry)
    return version


def _of(tape: Tape) -> _Vouched:
    if tape not in _vouched:
        _vouched[tape] = _Vouched(tape)
    return _vouched[tape]


def _check_structure(tape: Tape, *parts: str) -> None:
    if any(tape.rows(f"PRAGMA integrity_check({part})") != [("ok",)] for part in parts) or tape.rows(_MISFILED):
        raise damaged("The tape's table of contents")


def _check_peak(tape: Tape, last: int, height: int) -> None:
    if not height:  # a tape ends with a version
        _sound_version(tape, last, is_small=False)
        return
    below = (tape.node(merkle.node_number(leaf, height - 1)) for leaf in (last - (1 << height - 1), last))
    if node_hash(*below) != tape.node(number := merkle.node_number(last, height)):
        raise damaged(f"Node {number} of the hash tree")


def _sound_version(tape: Tape, entry: int, is_small: bool) -> Version:
    columns = "SELECT path, added_at, sha256, gone, has_unread FROM versions WHERE entry = :entry"
    beyond = "SELECT 1 FROM placements WHERE version = :entry AND position >= :most LIMIT 1"
    for _ in range(2):  # an erasure may commit between these reads
        with suppress(StorageError, *MALFORMED):
            version = tape.version(entry)
            if is_small or not tape.rows(beyond, entry=entry, most=_TUNED.hashed_records):
                checked_entry(tape, entry)
            if tape.rows(columns, entry=entry) == [version.search_keys()]:
                return version
    raise damaged(f"Entry {entry}, a file's description,")
