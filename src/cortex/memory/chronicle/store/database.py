"""Keeps the Chronicle in SQLite: which records were folded, their statements, and what each was judged to be."""

import json
import sqlite3
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from hashlib import blake2b
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from cortex.memory.chronicle.store.fold import CARRIED, RANKS, Kind, Step, Told, fold, judge
from cortex.memory.chronicle.store.parties import Party
from cortex.memory.chronicle.store.sections import DAY, Section, moment_of
from cortex.memory.chronicle.store.statements import Statement
from cortex.memory.lock import LOCK
from cortex.memory.search.corpus import Corpus
from cortex.memory.tape import SQL_ERRORS, check_pages, open_sqlite

# An undated record has one section, at moment 0. `statements` is ordered so that a subject's thread is one range.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE progress (recipe TEXT, size INTEGER, root BLOB);
CREATE TABLE sections (
    record INTEGER, start INTEGER, end INTEGER, moment INTEGER, time TEXT,
    PRIMARY KEY (record, start)) WITHOUT ROWID;
CREATE INDEX sections_in_time ON sections (moment);
CREATE TABLE days (day INTEGER PRIMARY KEY, sections INTEGER);
CREATE TRIGGER counted AFTER INSERT ON sections BEGIN
    INSERT INTO days VALUES (new.moment / {DAY}, 1) ON CONFLICT DO UPDATE SET sections = sections + 1; END;
CREATE TRIGGER uncounted AFTER DELETE ON sections BEGIN
    UPDATE days SET sections = sections - 1 WHERE day = old.moment / {DAY}; END;
CREATE TABLE statements (
    subject INTEGER, moment INTEGER, record INTEGER, position INTEGER, start INTEGER, end INTEGER,
    name TEXT, slot TEXT, value TEXT, cue TEXT, negated INTEGER, weight INTEGER, party TEXT, is_guess INTEGER,
    kind TEXT, rank INTEGER, prior TEXT,
    PRIMARY KEY (subject, moment, record, position)) WITHOUT ROWID;
CREATE INDEX statements_by_record ON statements (record);
CREATE INDEX statements_by_rank ON statements (rank, moment) WHERE kind NOT NULL;
CREATE TABLE unsettled (
    subject INTEGER, moment INTEGER, record INTEGER, position INTEGER,
    PRIMARY KEY (subject, moment, record, position)) WITHOUT ROWID;
CREATE TABLE edits (path TEXT PRIMARY KEY, version INTEGER);
CREATE INDEX edits_in_order ON edits (version);
COMMIT;
"""
_STATEMENTS = """SELECT moment, record, position, start, end, name, slot, value, cue, negated, weight, party, is_guess,
                        kind, rank, prior FROM statements"""
_TOLD = f"{_STATEMENTS} WHERE subject = ?"
_SHORT_LOG_BYTES = 2 << 20

Place = tuple[int, int, int]
"""A moment, a record and a position in it."""
Extent = tuple[int, int, int]
"""A record, and a start and an end in it."""


class StoredDelta(NamedTuple):
    kind: Kind
    rank: int
    name: str
    extent: Extent
    prior: Extent | None


class Rows(NamedTuple):
    """What one record adds. Each statement is judged as if it were alone."""

    record: int
    sections: list[tuple[Any, ...]]
    statements: list[tuple[Any, ...]]

    @classmethod
    def of(cls, record: int, sections: Sequence[Section], told: Iterable[Told]) -> "Rows":
        dated = [(record, start, end, moment_of(time), time) for start, end, time, _ in sections]
        return cls(record, dated or [(record, 0, 0, 0, "")], list(map(_row, told)))


def file_of(corpus: Corpus) -> Path:
    return corpus.folder / "chronicle" / "chronicle.sqlite3"


def records_about(corpus: Corpus, subject: str, limit: int) -> list[int]:
    """The newest records with a delta about the subject with this key, as far as they are folded. It never waits."""
    sql = "SELECT record FROM statements WHERE subject = ? AND kind NOT NULL ORDER BY moment DESC LIMIT ?"
    try:
        with closing(_reading(file_of(corpus))) as connection:
            return [int(record) for (record,) in connection.execute(sql, (_number(subject), limit))]
    except SQL_ERRORS:  # there is none yet, or it is damaged
        return []


class Chronicle:
    """Changes become lasting, and visible to readers, at `commit`."""

    def __init__(self, file: Path) -> None:
        is_new = not file.exists()
        file.touch(mode=0o600)
        self._file, self._sql = file, open_sqlite(file, timeout=60)
        self._thinned: set[int] = set()
        self._sections: list[tuple[Any, ...]] = []
        self._statements: list[tuple[Any, ...]] = []
        self._unsettled: dict[int, list[Place]] = defaultdict(list)
        try:
            self._sql.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -65536;" + _SCHEMA * is_new)
            self._sql.execute("BEGIN")
        except SQL_ERRORS:
            self.close()
            raise

    def close(self) -> None:
        """A short log is left for the next update, as merging it would take a third of a small update's time.

        SQLite merges the log, and waits for the disk, when the last connection closes, unless that one cannot write.
        """
        with ExitStack() as last, closing(self._sql), suppress(*SQL_ERRORS, OSError):
            if Path(f"{self._file}-wal").stat().st_size < _SHORT_LOG_BYTES:
                last.enter_context(closing(_reading(self._file))).execute("PRAGMA user_version")

    def check(self) -> None:
        """Raises if any of it is damaged. It reads all of it."""
        check_pages(self._sql)

    # Writing

    def progress(self) -> tuple[str, int, bytes] | None:
        """The rules that it was made with, and the size and root of the tape as far as that is wholly folded."""
        return self._sql.execute("SELECT * FROM progress").fetchone()  # type: ignore[no-any-return]

    def folded(self, records: Collection[int]) -> set[int]:
        """Those of these records that have been committed."""
        sql = "SELECT record FROM sections WHERE record IN (SELECT value FROM json_each(?))"
        stored = self._sql.execute(sql, [json.dumps(list(records))])
        return {record for (record,) in stored}

    def add(self, rows: Rows) -> None:
        self._sections += rows.sections
        self._statements += rows.statements
        for row in rows.statements:
            self._unsettled[row[0]].append(row[1:4])

    def remove(self, record: int) -> None:
        sql = "SELECT subject, moment, position FROM statements WHERE record = ?"
        for subject, moment, position in self._sql.execute(sql, [record]):
            self._unsettled[subject].append((moment, record, position))
            self._thinned.add(subject)
        for table in ("statements", "sections"):
            self._sql.execute(f"DELETE FROM {table} WHERE record = ?", [record])

    def note_edit(self, path: str, version: int | None) -> None:
        """That a file is served in an edited version, or with None, that it is not served."""
        self._sql.execute("DELETE FROM edits WHERE path = ?", [path])
        if version is not None:
            self._sql.execute("INSERT INTO edits VALUES (?, ?)", [path, version])

    def commit(self, recipe: str, size: int, root: bytes, is_last: bool = True) -> None:
        """Threads are judged again only at an update's last commit, so that a long one goes through each just once."""
        self._sql.executemany("INSERT INTO sections VALUES (?, ?, ?, ?, ?)", self._sections)
        self._sql.executemany(f"INSERT INTO statements VALUES (?{', ?' * 16})", sorted(self._statements))
        # A statement that is alone in its thread was judged rightly as it came, unless others have just left.
        sql = """SELECT given.value FROM json_each(?) given
                 WHERE (SELECT 1 FROM statements WHERE subject = given.value LIMIT 1 OFFSET 1)"""
        threads = {subject for (subject,) in self._sql.execute(sql, [json.dumps(sorted(self._unsettled))])}
        for subject in sorted(threads | self._thinned):
            places = ((subject, *place) for place in self._unsettled[subject])
            self._sql.executemany("INSERT OR IGNORE INTO unsettled VALUES (?, ?, ?, ?)", places)
        for batch in (self._sections, self._statements, self._unsettled, self._thinned):
            batch.clear()
        while is_last and self._settle_some():
            self._commit()
        self._sql.execute("DELETE FROM progress")
        self._sql.execute("INSERT INTO progress VALUES (?, ?, ?)", [recipe, size, root])
        self._commit()

    def _commit(self) -> None:
        self._sql.execute("COMMIT")
        self._sql.execute("BEGIN")

    def _settle_some(self) -> bool:
        """Returns whether more may be left."""
        rows = self._sql.execute(f"SELECT * FROM unsettled ORDER BY 1, 2, 3, 4 LIMIT {LOCK.large.settled}").fetchall()
        for subject, places in groupby(rows, itemgetter(0)):
            self._refold(subject, deque(place[1:] for place in places))
        if rows:
            self._sql.execute(
                "DELETE FROM unsettled WHERE (subject, moment, record, position) <= (?, ?, ?, ?)", rows[-1]
            )
        return bool(len(rows) == LOCK.large.settled)

    def _refold(self, subject: int, places: deque[Place]) -> None:
        """Judge afresh from each place that gained or lost a statement, until the carried state has forgotten it."""
        earlier = "AND (moment, record, position) < (?, ?, ?) ORDER BY moment DESC, record DESC, position DESC LIMIT ?"
        later = "AND (moment, record, position) >= (?, ?, ?) ORDER BY moment, record, position"
        verdicts = []
        while places:
            start, left = places.popleft(), CARRIED + 1
            before = self._sql.execute(f"{_TOLD} {earlier}", [subject, *start, CARRIED]).fetchall()
            with closing(self._sql.execute(f"{_TOLD} {later}", [subject, *start])) as rows:
                for step in fold(map(_told, rows), map(_told, reversed(before))):
                    verdicts.append((*_verdict(step), subject, *step.told[:3]))
                    while places and places[0] <= step.told[:3]:
                        places.popleft()
                        left = CARRIED + 1
                    if not (left := left - 1):
                        break
        sql = """UPDATE statements SET (kind, rank, prior) = (?1, ?2, ?3)
                 WHERE (subject, moment, record, position) = (?4, ?5, ?6, ?7)
                 AND (kind, rank, prior) IS NOT (?1, ?2, ?3)"""
        self._sql.executemany(sql, verdicts)

    # Reading. Days are counted as moments are, and day 0 holds what has no date.

    def days(self) -> dict[int, int]:
        return dict(self._sql.execute("SELECT * FROM days WHERE sections > 0 ORDER BY day"))

    def deltas(self, days: range, limit: int) -> list[StoredDelta]:
        """The most telling ones of these days."""
        sql = f"""{_STATEMENTS} INDEXED BY statements_by_rank
                  WHERE kind NOT NULL AND rank = ? AND moment >= ? * {DAY} AND moment < ? * {DAY} LIMIT ?"""
        rows: list[Any] = []
        for rank in reversed(RANKS):
            rows += self._sql.execute(sql, [rank, days.start, days.stop, limit - len(rows)])
        return [
            StoredDelta(kind, rank, name, (record, start, end), prior and json.loads(prior))
            for _, record, _, start, end, name, *_, kind, rank, prior in rows
        ]

    def sections_on(self, day: int, limit: int, latest: bool = False) -> list[tuple[int, Section]]:
        sql = f"""SELECT record, start, end, time FROM sections
                  WHERE moment >= ?1 * {DAY} AND moment < (?1 + 1) * {DAY} ORDER BY moment {"DESC" * latest} LIMIT ?2"""
        return [(row[0], Section(*row[1:])) for row in self._sql.execute(sql, [day, limit])]

    def is_edited(self, version: int) -> bool:
        return bool(self._sql.execute("SELECT 1 FROM edits WHERE version = ?", [version]).fetchone())

    def edited(self, limit: int) -> list[int]:
        """The served versions that replaced another, newest first."""
        return [row[0] for row in self._sql.execute("SELECT version FROM edits ORDER BY version DESC LIMIT ?", [limit])]


def _reading(file: Path) -> sqlite3.Connection:
    return open_sqlite(file, read_only=True, timeout=0)


def _number(subject: str) -> int:
    return int.from_bytes(blake2b(subject.encode(), digest_size=8).digest(), signed=True)


def _row(told: Told) -> tuple[Any, ...]:
    return _number(told.statement.subject), *_fields(told), *_verdict(judge(told))


def _fields(told: Told) -> tuple[Any, ...]:
    said, (party, is_guess) = told.statement, told.statement.party
    stated = said.name, said.slot, said.value, said.cue, int(said.negated), said.weight
    return *told[:3], said.start, said.end, *stated, party, int(is_guess)


def _told(row: Sequence[Any]) -> Told:
    moment, record, position, start, end, name, slot, value, cue, negated, weight, *party = row[:-3]
    statement = Statement("", name, slot, value, cue, negated, weight, "", Party(*party), start, end)
    return Told(moment, record, position, statement)


def _extent(told: Told) -> Extent:
    return told.record, told.statement.start, told.statement.end


def _verdict(step: Step) -> tuple[Kind | None, int, str | None]:
    kind, rank = step.kind, step.rank
    prior = str(list(_extent(step.prior))) if kind and step.prior else None
    return kind, rank, prior
