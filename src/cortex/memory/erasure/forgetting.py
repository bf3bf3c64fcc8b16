"""One erasure from start to end: plan it, ask, bury it in one transaction, and sweep up after it."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import PurePath

from cortex import progress
from cortex.errors import InputError
from cortex.memory.erasure.fingerprints import fingerprints_of
from cortex.memory.erasure.needle import Needle
from cortex.memory.erasure.plan import Forgotten, Plan, make_plan
from cortex.memory.erasure.sweeping import Stage, Sweeper
from cortex.memory.tape import Tape, Writer, bury, make_room_for_erasure, path_in, plain_errors, timestamp, write_lock

Confirm = Callable[[Forgotten], bool]

_KEEP_FINGERPRINT = """INSERT INTO fingerprints VALUES (?, ?, ?, ?, ?)
                       ON CONFLICT DO UPDATE SET role = max(role, excluded.role)"""


def forget(sweeper: Sweeper, names: Sequence[str], containing: str | None, confirm: Confirm | None) -> Forgotten:
    needle = None if containing is None else Needle(containing)
    if not (names or needle) or (needle and not needle.text):
        raise InputError("Name a record, a file or a note to erase, or give the text that it contains.")
    with sweeper.tape.snapshot() as frozen:  # no lock is held while the user thinks it over
        state, plan = (frozen.size(), frozen.erasures()), make_plan(frozen, names, needle)
        account = plan.account(frozen, needle)
    if confirm and not confirm(account):
        return account
    with write_lock(sweeper.tape.folder, sweeper.wait_seconds, "map"), _alone(sweeper) as tape:
        if state != (tape.size(), tape.erasures()) and plan != (plan := make_plan(tape, names, needle)):
            account = plan.account(tape, needle)
            if confirm and not confirm(account):
                return account
        if needle:
            sweeper.clear_questions(needle)
        number = _commit(tape, plan, needle) if plan.versions else None
        sweeper.finish(sweeper.wait_seconds)
    files = [replace(each, excerpts=[]) for each in account.files]  # a result may well end up in a log
    return replace(account, files=files, done=True, erasure=number)


def allow(sweeper: Sweeper, erasures: Collection[int] | None) -> list[int]:
    """Destroy these erasures' fingerprints, or those of all. Returns the erasures that had any."""
    with _alone(sweeper) as tape:
        count = tape.erasures()
        if unknown := [each for each in erasures or () if each not in range(1, count + 1)]:
            raise InputError(f"There is no erasure {unknown[0]}: this memory has had {count}.")
        lifted = []
        with _transaction(tape):
            for number in range(1, count + 1) if erasures is None else sorted(set(erasures)):
                if tape.rows("DELETE FROM fingerprints WHERE erasure = :it RETURNING 1", it=number):
                    lifted.append(number)
                    sql = "UPDATE erasures SET finished = min(finished, :stage) WHERE erasure = :it"
                    tape.rows(sql, stage=int(Stage.CLEARED), it=number)
            if lifted:  # or a file that was sifted would pass for unchanged
                tape.rows("DELETE FROM stamps WHERE path IN (SELECT path FROM versions WHERE has_unread)")
        sweeper.finish(sweeper.wait_seconds)
    return lifted


@contextmanager
def _alone(sweeper: Sweeper) -> Iterator[Tape]:
    folder = sweeper.tape.folder
    with write_lock(folder, sweeper.wait_seconds), closing(Tape(folder)) as tape, plain_errors(tape.file):
        yield tape


@contextmanager
def _transaction(tape: Tape) -> Iterator[None]:
    tape.connection.execute("PRAGMA secure_delete = ON")
    if not tape.connection.in_transaction:
        tape.connection.execute("BEGIN IMMEDIATE")
    with tape.connection:
        yield


def _commit(tape: Tape, plan: Plan, needle: Needle | None) -> int:
    """What is left of a trimmed record is appended in the same transaction, so that no kill can lose it."""
    sql, writer = tape.connection, Writer(tape) if plan.trimmed else None
    with progress.task("Erasing"), _transaction(tape):
        make_room_for_erasure(sql)
        number = tape.erasures() + 1
        sql.execute("INSERT INTO erasures VALUES (?, ?, ?)", (number, timestamp(datetime.now(UTC)), int(Stage.BURIED)))
        for fingerprint, entry, role, among in fingerprints_of(tape, plan, needle):
            sql.execute(_KEEP_FINGERPRINT, (fingerprint, entry, number, int(role), among))
        stand_ins, remains = plan.stand_ins(tape), {entry: [*plan.remaining(tape, entry)] for entry in plan.trimmed}
        bury(tape, plan.records, stand_ins)
        if writer:
            for entry, documents in remains.items():
                writer.append(stand_ins[entry], "".join(each.text for each in documents).encode(), documents)
            writer.flush()
        sql.executemany("DELETE FROM stamps WHERE path = ?", ((key,) for key in _stamps(tape, plan)))
    return number


def _stamps(tape: Tape, plan: Plan) -> set[str]:
    """Of the files, which give their sizes, and of the folders that held nothing else, which give their names."""
    versions = plan.versions.values()
    folders = {(each.scope, str(folder)) for each in versions if each.under for folder in PurePath(each.path).parents}
    sql = "SELECT 1 FROM versions WHERE path >= :inside AND path < :inside || char(1114111) LIMIT 1"
    emptied = (each for each in folders if not tape.rows(sql, inside=each[1].rstrip(os.sep) + os.sep))
    return {each.key for each in versions} | {path_in(*each) for each in emptied}
