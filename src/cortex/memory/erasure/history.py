"""Follows a record through the other versions of its file, where it may have been edited or cut differently."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

from cortex.memory.erasure.choosing import keys_holding, keys_under, versions_of
from cortex.memory.erasure.marks import marks_in, may_run_on, phrases_in
from cortex.memory.lock import LOCK
from cortex.memory.tape import IN_SCOPE, Damaged, Record, Tape

_TUNED = LOCK.erasure
_WORD = re.compile(r"\w+")
_SAME_BYTES = """SELECT DISTINCT other.path FROM versions this JOIN versions other USING (sha256)
                 WHERE this.path = :key AND EXISTS (SELECT 1 FROM placements WHERE version = this.entry)"""
_READ_BEFORE = """SELECT DISTINCT this.entry, other.entry FROM versions this JOIN versions other USING (path, sha256)
                  WHERE other.entry < this.entry AND this.entry IN (
                  SELECT version FROM placements WHERE record IN (SELECT value FROM json_each(:records)))"""
_RETIRED = """SELECT DISTINCT record FROM placements WHERE version IN (SELECT entry FROM versions v WHERE EXISTS (
              SELECT 1 FROM versions later WHERE later.path = v.path AND later.entry > v.entry))"""


def with_former_names(tape: Tape, keys: Collection[str]) -> set[str]:
    """These files, and those that had the same bytes and are gone: the same files before they were renamed."""
    found, waiting, size = set(keys), list(keys), tape.size()
    while waiting:
        for (twin,) in tape.rows(_SAME_BYTES, key=waiting.pop()):
            if twin not in found and tape.latest(twin, size) is None:
                found.add(twin)
                waiting.append(twin)
    return found


def records_under(tape: Tape, keys: Collection[str]) -> set[int]:
    return {record for key in keys for version in versions_of(tape, key) for record in tape.records_in(version)}


def beside(tape: Tape, records: Collection[int]) -> set[int]:
    """The other records of the versions that hold these."""
    sql = """SELECT DISTINCT record FROM placements WHERE version IN (
             SELECT version FROM placements WHERE record IN (SELECT value FROM json_each(:records)))"""
    return {record for (record,) in tape.rows(sql, records=str([*records]))}.difference(records)


def served_beside(tape: Tape, records: Collection[int]) -> set[int]:
    """The other records that their files now serve."""
    newest = (tape.latest(key, tape.size()) for key in keys_holding(tape, records))
    return {record for entry in newest if entry is not None for record in tape.records_in(entry)}.difference(records)


def readable(tape: Tape, records: Collection[int]) -> Iterator[Record]:
    for number in sorted(records):
        with suppress(Damaged):  # damage elsewhere must not stand in the way of an erasure
            yield tape.record(number)


def earlier_readings(tape: Tape, chosen: set[int]) -> set[int]:
    """What earlier readers made of the same rows or pages of the same bytes. They may have spelt it quite otherwise."""

    def places(version: int) -> dict[int, tuple[object, ...]]:
        lines = {place.record: place.line for place in tape.placements(version)}
        return {each.entry: (lines[each.entry], each.label.page, each.label.part) for each in readable(tape, lines)}

    found, size = set[int](), tape.size()
    for version, earlier in tape.rows(_READ_BEFORE, records=str([*chosen])):
        erased = {place for record, place in places(version).items() if record in chosen}
        found.update(record for record, place in places(earlier).items() if place in erased)
    return {record for record in found if not tape.serving(record, size)}


def other_forms(tape: Tape, chosen: set[int]) -> set[int]:
    """The records that hold the chosen ones' own text: what none of the records beside them has.

    So a signature that ends every mail of an mbox leads to no other mail.
    """
    if not chosen:
        return set()
    keys = with_former_names(tape, keys_holding(tape, chosen))
    # Each scope has records of its own for the same file.
    keys = {twin for key in keys for twin in keys_under(tape, key.partition(IN_SCOPE)[0])}
    neighbours, size = beside(tape, chosen), tape.size()
    in_same_file = records_under(tape, keys) - chosen - neighbours
    # A file that was renamed and edited at once has left no other trace than its text.
    retired = {record for (record,) in tape.rows(_RETIRED)} - chosen - neighbours - in_same_file
    elsewhere = {record for record in retired if not tape.serving(record, size)}
    if not (in_same_file or elsewhere):
        return set()
    own = _Own(tape, chosen, neighbours)
    found = {
        record.entry
        for record in readable(tape, in_same_file)
        if own.is_partly_in(record, bool(tape.serving(record.entry, size)))
    }
    return found | {record.entry for record in readable(tape, elsewhere) if own.is_most_of(record)}


class _Own:
    """What only the chosen records say, as traits that each lead to the records that have them."""

    def __init__(self, tape: Tape, chosen: set[int], neighbours: set[int]) -> None:
        self._owners = defaultdict[str, list[int]](list)
        self._ids: set[str | None] = set()
        for record in readable(tape, chosen):
            self._ids.add(record.label.id)
            for trait in _traits(record):
                self._owners[trait].append(record.entry)
        for record in readable(tape, neighbours):
            self._ids.discard(record.label.id)
            for trait in _traits(record):
                self._owners.pop(trait, None)
        self._words = Counter(each for trait, owners in self._owners.items() if trait[0] == " " for each in owners)

    def is_partly_in(self, record: Record, is_served: bool) -> bool:
        if record.label.id and record.label.id in self._ids:
            return True
        shared = _traits(record) & self._owners.keys()
        # A field of a row can be the same by chance, and a sentence hardly.
        least = 2 * _TUNED.short_characters if _is_row(record) else 0
        if any(trait[0] != " " and len(trait) > least for trait in shared):
            return True
        if record.label.id and self._ids - {None}:
            return False
        words = Counter(each for trait in shared if trait[0] == " " for each in self._owners[trait])
        most = max((count / self._words[each] for each, count in words.items()), default=0)
        # A name and a figure, of which the figure was edited, are half the same. So is a new row with that figure.
        return bool(most > _TUNED.same_share or (most == _TUNED.same_share and not is_served))

    def is_most_of(self, record: Record) -> bool:
        shared = sum(len(phrase) for phrase in phrases_in(record.text) if phrase in self._owners)
        return bool(shared > max(_TUNED.same_share * len(record.text), _TUNED.short_characters))


def _is_row(record: Record) -> bool:
    """Is it a whole small document, such as a row, a mail or a turn, and no stretch of a longer text?"""
    return record.label.extracted and not record.label.page and not may_run_on(record)


def _traits(record: Record) -> set[str]:
    """Its phrases and sentences, and for a row its words, each after a space."""
    words = _WORD.findall(record.text.casefold()) if _is_row(record) else ()
    sentences = (words for _, _, words in marks_in(record.text) if "\n" not in words)
    return {*phrases_in(record.text), *sentences, *(f" {word}" for word in words)}
