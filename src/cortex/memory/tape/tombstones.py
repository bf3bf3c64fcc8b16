"""Takes records and headers off the tape, and leaves the hashes that its root was made from."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping

import zstandard

from cortex.memory.tape import database
from cortex.memory.tape.entries import Version
from cortex.memory.tape.replay import store_tombstone, store_version
from cortex.memory.tape.store import Tape, unpack
from cortex.memory.tape.stream import RecordEntry, VersionEntry, checked_entry

_UNLISTED_BLOCKS = """
    SELECT value FROM json_each(:dropped) EXCEPT SELECT value
    FROM versions, json_each(CAST(header AS TEXT), '$.blocks') WHERE json_valid(CAST(header AS TEXT))"""


def bury(tape: Tape, records: Collection[int], stand_ins: Mapping[int, Version]) -> None:
    """Do it within the caller's transaction. Every version that holds one of the records needs a stand-in.

    Each entry is checked first, since a tombstone made from a damaged one would never match its leaf.
    """
    sql, packs = tape.connection, set()
    database.make_room_for_erasure(sql)
    dropped: set[str] = set()
    for number in records:
        record = checked_entry(tape, number)
        assert isinstance(record, RecordEntry)
        store_tombstone(sql, record.tombstone())
        packs.add(tape.value("SELECT pack FROM records WHERE entry = :it", it=number))
        sql.execute("DELETE FROM records WHERE entry = ?", [number])
    _repack(tape, packs)
    for number, stand_in in stand_ins.items():
        old = checked_entry(tape, number)
        assert isinstance(old, VersionEntry)
        dropped.update(Version.decode(old.header).blocks)
        store_version(tape, old.with_stand_in(stand_in))
    unlisted = tape.rows(_UNLISTED_BLOCKS, dropped=json.dumps([*dropped])) if dropped else []
    sql.executemany("DELETE FROM blocks WHERE digest = ?", [(bytes.fromhex(digest),) for (digest,) in unlisted])
    unpack.cache_clear()


def _repack(tape: Tape, packs: set[int]) -> None:
    """Keep only the records that still have a row."""
    sql, kept = tape.connection, defaultdict[int, list[tuple[int, int, int]]](list)
    query = "SELECT pack, entry, start, length FROM records WHERE pack IN (SELECT value FROM json_each(:packs))"
    for pack, entry, start, length in tape.rows(query, packs=str([*packs])):
        kept[pack].append((entry, start, length))
    for pack in packs:
        old, new = unpack(tape.value("SELECT body FROM packs WHERE pack = :pack", pack=pack)), bytearray()
        for entry, start, length in kept[pack]:
            sql.execute("UPDATE records SET start = ? WHERE entry = ?", (len(new), entry))
            new += old[start : start + length]
        sql.execute("DELETE FROM packs WHERE pack = ?", [pack])
        if new:
            sql.execute("INSERT INTO packs VALUES (?, ?)", (pack, zstandard.compress(bytes(new), 1)))
