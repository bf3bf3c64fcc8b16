"""Copies a memory's two tapes as they are at one moment. The copy is a memory, encrypted if its source is."""

from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

from cortex import progress
from cortex.errors import InputError, StorageError
from cortex.folders import make_private
from cortex.memory.backup.atomic import new_folder
from cortex.memory.backup.exporting import Copied
from cortex.memory.tape import SideTape, Tape, audit, is_encrypted, open_sqlite, plain_errors, renew_checksums, sync


def back_up(memory: Path, tape: Tape, target: Path) -> Copied:
    if target.is_relative_to(memory):
        raise InputError(f"{target} is inside the memory. A backup belongs elsewhere, best on another disk.")
    with new_folder(target) as draft, _tapes_folder(memory, draft) as tapes:
        erasures = None
        with progress.task("Copying the tape"):
            while erasures != (erasures := tape.erasures()):  # or the side tape's copy could hold what the tape's lacks
                # The side tape first, so that it points to nothing beyond the tape that goes with it.
                for file in filter(Path.exists, [SideTape(tape).file, tape.file]):
                    _copy(file, tapes / file.name)
        with closing(Tape(tapes)) as copy:
            audited = audit(copy)
        if not audited.root:
            raise StorageError("The copy fails its audit, so it was not kept. `cortex audit` checks the memory itself.")
        sync(tapes)
        return Copied(audited.entries, audited.root, sum(file.stat().st_size for file in tapes.iterdir()))


def _tapes_folder(memory: Path, draft: Path) -> AbstractContextManager[Path]:
    if not is_encrypted(memory):
        return nullcontext(make_private(draft / "tape"))
    from cortex.memory.tape.vault import backing_up

    return backing_up(memory, draft)


def _copy(source: Path, target: Path) -> None:
    """One read transaction, which no writer waits for. It copies live rows alone, and no free page."""
    target.unlink(missing_ok=True)
    target.touch(mode=0o600)
    with plain_errors(source), closing(open_sqlite(source, timeout=60, isolation_level=None)) as sql:
        sql.execute("VACUUM INTO ?", [str(target)])
    with plain_errors(target), closing(open_sqlite(target, isolation_level=None)) as sql:
        renew_checksums(sql)  # VACUUM INTO writes most pages before the first, which is what turns checksums on
        sql.execute("PRAGMA journal_mode = WAL")
    sync(target)
