"""The Tape: the lossless, append-only record of everything added, and the only state that matters."""

from cortex.memory.tape.audit import Audit, Damage, audit
from cortex.memory.tape.checksums import audit_and_renew, ensure_checksums
from cortex.memory.tape.clock import size_at
from cortex.memory.tape.database import make_room_for_erasure, plain_errors
from cortex.memory.tape.document import Document, Label, Unread
from cortex.memory.tape.entries import (
    ERASED,
    IN_SCOPE,
    NOT_STORED,
    SALT_BYTES,
    Placement,
    Record,
    Version,
    decode_label,
    path_in,
)
from cortex.memory.tape.live import LiveTape
from cortex.memory.tape.paragraphs import RECORD_BYTES, RECORD_PARAGRAPHS
from cortex.memory.tape.proofs import prove_growth, prove_span
from cortex.memory.tape.replay import Replay, replaying
from cortex.memory.tape.side import Partition, SideTape
from cortex.memory.tape.sqlite import SQL_ERRORS, check_pages, renew_checksums
from cortex.memory.tape.storage import (
    Locked,
    Storage,
    has_passphrase,
    is_encrypted,
    is_memory,
    open_sqlite,
    open_storage,
    sync,
)
from cortex.memory.tape.store import TAPE_FILE, Damaged, Erased, Tape, timestamp
from cortex.memory.tape.stream import (
    MALFORMED,
    Block,
    Entry,
    Item,
    RecordEntry,
    Tombstone,
    VersionEntry,
    entries_in,
    read_entries,
)
from cortex.memory.tape.tombstones import bury
from cortex.memory.tape.view import Unseen, View, is_inside, served_under, unseen_in
from cortex.memory.tape.writer import Busy, Writer, write_lock, writing

__all__ = [
    "ERASED",
    "IN_SCOPE",
    "MALFORMED",
    "NOT_STORED",
    "RECORD_BYTES",
    "RECORD_PARAGRAPHS",
    "SALT_BYTES",
    "SQL_ERRORS",
    "TAPE_FILE",
    "Audit",
    "Block",
    "Busy",
    "Damage",
    "Damaged",
    "Document",
    "Entry",
    "Erased",
    "Item",
    "Label",
    "LiveTape",
    "Locked",
    "Partition",
    "Placement",
    "Record",
    "RecordEntry",
    "Replay",
    "SideTape",
    "Storage",
    "Tape",
    "Tombstone",
    "Unread",
    "Unseen",
    "Version",
    "VersionEntry",
    "View",
    "Writer",
    "audit",
    "audit_and_renew",
    "bury",
    "check_pages",
    "decode_label",
    "ensure_checksums",
    "entries_in",
    "has_passphrase",
    "is_encrypted",
    "is_inside",
    "is_memory",
    "make_room_for_erasure",
    "open_sqlite",
    "open_storage",
    "path_in",
    "plain_errors",
    "prove_growth",
    "prove_span",
    "read_entries",
    "renew_checksums",
    "replaying",
    "served_under",
    "size_at",
    "sync",
    "timestamp",
    "unseen_in",
    "write_lock",
    "writing",
]
