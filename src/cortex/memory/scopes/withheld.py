"""The past of a file that was in a scope by mistake. The owner keeps it, and that scope's wall gets only its hashes."""

import json
from collections.abc import Collection, Mapping
from hashlib import sha256

from cortex.memory.tape import IN_SCOPE, Entry, RecordEntry, Tape, Tombstone, Version

_PREFIX = "withheld:"
_VERSIONS = """
    SELECT old.entry, last.entry, last.path FROM versions mark
    CROSS JOIN versions last ON last.entry = CAST(substr(mark.path, length(:prefix) + 1) AS INTEGER)
    CROSS JOIN versions old ON old.path = last.path AND old.entry <= last.entry
    WHERE mark.path > :prefix AND mark.path < :prefix || 'a' ORDER BY last.entry"""
_RECORDS_ONLY_IN = """
    WITH chosen AS MATERIALIZED (SELECT value FROM json_each(:versions))
    SELECT DISTINCT record FROM placements p WHERE version IN chosen
    AND NOT EXISTS (SELECT 1 FROM placements WHERE record = p.record AND +version NOT IN chosen)"""


def withholding(retirement: int) -> Version:
    """Once this is on the tape, the file that this entry retired from a scope has no past there."""
    return Version(f"{_PREFIX}{retirement}", "", gone=True)


class Withheld:
    def __init__(self, tape: Tape, scopes: Collection[str]) -> None:
        rows = tape.rows(_VERSIONS, prefix=_PREFIX)
        self._retirements = {entry: last for entry, last, key in rows if key.partition(IN_SCOPE)[2] in scopes}
        versions = json.dumps([*self._retirements])
        records = {record for (record,) in tape.rows(_RECORDS_ONLY_IN, versions=versions)}
        self.entries = records | self._retirements.keys()
        self.digest = sha256(str(sorted(self.entries)).encode()).hexdigest() if self.entries else ""

    def stand_in(self, entry: Entry, numbers: Mapping[int, int]) -> Entry:
        """As if it were erased. Its leaf stays the same, so the wall's earlier certificates still hold."""
        if isinstance(entry, RecordEntry):
            return entry.tombstone()
        if isinstance(entry, Tombstone):
            return entry
        old = Version.decode(entry.header)
        # One key for all of a file's versions, so that each still replaces the one before.
        key = f"{_PREFIX}{numbers[self._retirements[entry.entry]]}"
        return entry.with_stand_in(Version(key, "withheld", scope=old.scope, gone=True, added_at=old.added_at))
