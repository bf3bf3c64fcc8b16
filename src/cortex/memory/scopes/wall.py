"""A tape that holds some scopes' entries and no trace of any other. It is derived, so it can be deleted at any time."""

import hmac
import json
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, suppress
from hashlib import sha256
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from cortex import progress
from cortex.errors import StorageError
from cortex.folders import make_private
from cortex.memory.scopes.names import Scopes
from cortex.memory.scopes.withheld import Withheld
from cortex.memory.tape import (
    TAPE_FILE,
    Block,
    Item,
    Tape,
    VersionEntry,
    entries_in,
    read_entries,
    replaying,
    write_lock,
)

_COPIES = 4


class _Bookmark(NamedTuple):
    """The state of the real tape that a wall was copied from. No caller behind the wall ever sees it."""

    size: int
    root: str
    erasures: int
    copied: int | None = None
    """The size of the wall's tape, once the copy is complete."""
    withheld: str = ""


class Edition(NamedTuple):
    """A wall must be opened anew unless all but its size is as it was."""

    inode: int
    erasures: int
    withheld: str
    size: int


class Wall:
    """Laid out as a memory, in a folder under the real one's indexes."""

    def __init__(self, source: Tape, index: Path, scopes: Scopes, wait_seconds: float) -> None:
        self._source, self._scopes, self._wait_seconds = source, scopes, wait_seconds
        self._name = " ".join(scopes).encode()
        self.folder = index / "walls" / sha256(self._name).hexdigest()[:24]
        self._bookmark_file, self._tape_file = self.folder / "source.json", self.folder / "tape" / TAPE_FILE
        self._checked: tuple[object, Edition] | None = None
        self.has_grown = False
        """Set whenever entries are copied."""

    def catch_up(self) -> Edition:
        """Take in what the real tape has gained."""
        for _ in range(_COPIES):
            state = self._source.size(), self._source.erasures(), self.inode(), self._source.file_stamp
            if self._checked and self._checked[0] == state:
                return self._checked[1]
            with self._locked():
                made = self._copy()
                inode = self.inode()
                # An erasure may have overtaken the copy, and left it holding erased text or deleted a part of it.
                if inode is not None and made.copied is not None and self._bookmark_in(self._source) == made:
                    edition = Edition(inode, made.erasures, made.withheld, made.copied)
                    self._checked = (made.size, made.erasures, inode, state[-1]), edition
                    return self._checked[1]
        raise StorageError("The scopes' text cannot be gathered. The memory's owner can run `cortex audit`.")

    def inode(self) -> int | None:
        """That of its tape, which an open file keeps to itself even once deleted. None if there is no wall."""
        try:
            self._bookmark_file.stat()  # opening a wall that has just been deleted leaves an empty tape
            return self._tape_file.stat().st_ino
        except FileNotFoundError:
            return None

    def check_source(self) -> None:
        """Raise Damaged unless each of the scopes' entries on the real tape matches its hash."""
        with self._source.snapshot() as source:
            deque(read_entries(source, entries_in(source, self._scopes, 0, source.size())), maxlen=0)

    def is_true_copy(self) -> bool:
        """A wall that was rewritten or rolled back still matches its own hashes, and no witness sees it."""
        with self._locked(), self._source.snapshot() as source, suppress(StorageError):
            if then := self._bookmark_in(source):
                with closing(Tape(self._tape_file.parent)) as own:
                    pairs = zip_longest(self._projected(source, then.size), read_entries(own, range(own.size())))
                    return all(wanted == found for wanted, found in pairs)
        return False

    def discard(self) -> None:
        with self._locked():
            shutil.rmtree(self.folder, ignore_errors=True)

    def _locked(self) -> AbstractContextManager[None]:
        """Beside the real tape, where no erasure deletes it. Its name does not give the scopes away."""
        return write_lock(self._source.folder, self._wait_seconds, f"wall-{sha256(self._key()).hexdigest()[:16]}")

    def _key(self) -> bytes:
        """A key of its own: two trees signed with one key would look like a rewritten tape."""
        return hmac.digest(self._source.signing_key(), b"cortex wall " + self._name, "sha256")

    def _projected(self, source: Tape, size: int, skipping: int = 0) -> Iterator[Item]:
        """The scopes' entries, renumbered from 0. Their root depends on them alone, and outlasts any erasure."""
        wanted = entries_in(source, self._scopes, 0, size)
        numbers = {old: new for new, old in enumerate(wanted)}
        withheld = Withheld(source, self._scopes)
        for item in read_entries(source, wanted[skipping:], without_originals=withheld.entries):
            if not isinstance(item, Block) and item.entry in withheld.entries:
                item = withheld.stand_in(item, numbers)
            if isinstance(item, VersionEntry):
                places = [(numbers[record], line) for record, line in item.places]
                yield item._replace(entry=numbers[item.entry], places=places)
            else:
                yield item if isinstance(item, Block) else item._replace(entry=numbers[item.entry])

    def _copy(self) -> _Bookmark:
        with self._source.snapshot() as source:
            size = source.size()
            withheld, then = Withheld(source, self._scopes).digest, self._bookmark_in(source)
            now = _Bookmark(size, source.root(size).hex(), source.erasures(), withheld=withheld)
            if then is None:
                shutil.rmtree(self.folder, ignore_errors=True)
            copied = then.copied if then else None
            if not then or copied is None or entries_in(source, self._scopes, then.size, size):
                self._save(now)  # first, so that even half a copy says which tape it came from
                with (
                    progress.task("Gathering the scopes' text"),
                    replaying(self._tape_file.parent, self._wait_seconds, self._key()) as replay,
                ):
                    for item in self._projected(source, size, skipping=replay.size):
                        replay.append(item)
                self.has_grown, copied = True, replay.size
            if then != (done := now._replace(copied=copied)):
                self._save(done)
            return done

    def _bookmark_in(self, source: Tape) -> _Bookmark | None:
        """None unless the wall is a copy of the beginning of this very tape, less all that is erased or withheld."""
        with suppress(OSError, StorageError, ValueError, TypeError):
            found = _Bookmark(*json.loads(self._bookmark_file.read_bytes()))
            is_same = 0 <= found.size <= source.size() and found.root == source.root(found.size).hex()
            left_out = source.erasures(), Withheld(source, self._scopes).digest
            if is_same and (found.erasures, found.withheld) == left_out and self._tape_file.exists():
                with closing(Tape(self._tape_file.parent)) as own:
                    return found if found.copied in (None, own.size()) else None
        return None

    def _save(self, bookmark: _Bookmark) -> None:
        draft = make_private(self.folder) / "source.new"
        draft.write_text(json.dumps(bookmark), encoding="ascii")
        draft.replace(self._bookmark_file)
