"""A memory's witnesses. Their list is kept outside the memory, so whoever replaces that folder cannot change it."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path

from filelock import FileLock

from cortex import progress
from cortex.errors import InputError, StorageError
from cortex.folders import make_private, user_folder
from cortex.memory.lock import LOCK
from cortex.memory.tape.audit import audit
from cortex.memory.tape.store import Tape
from cortex.memory.witness.checking import WitnessCheck, testimony
from cortex.memory.witness.checkpoints import Checkpoint
from cortex.memory.witness.places import Witness, WitnessError, write_whole

Place = str | os.PathLike[str]

_MARK = ".witnessed"  # in the memory, so that one which is moved does not lose its witnesses in silence
_next_try: dict[Witness, float] = {}


@dataclass(frozen=True)
class Witnessed:
    entries: int
    root: str
    key: str
    places: list[str]


class Witnesses:
    def __init__(self, memory: Path, tape: Tape) -> None:
        self._memory, self._tape = memory, tape
        self._home = user_folder("data") / "witnesses" / _short_hash(os.fsencode(memory))
        self._list = self._home / "places.json"

    def __iter__(self) -> Iterator[Witness]:
        try:
            return iter([Witness(**each) for each in json.loads(self._list.read_bytes())])
        except FileNotFoundError:
            return iter([])
        except (ValueError, TypeError):
            raise StorageError(f"{self._list} is damaged. Delete it, and add each witness again.") from None

    def add(self, place: Place, *, certificate: Place | None = None, receipts: Place | None = None) -> Witnessed:
        """Send a checkpoint to a folder or to an authority's address, now and after every write.

        An authority needs its root `certificate`. It keeps nothing, so its timestamps go in the folder `receipts`.
        """
        witness = self._named(place, certificate, receipts)
        if Path(witness.folder).is_relative_to(self._memory):
            raise InputError("A witness inside the memory would be rewritten with it. Choose a place elsewhere.")
        with self._changing() as listed:
            if other := next((each for each in listed if each.folder == witness.folder and each != witness), None):
                raise InputError(f"{witness.folder} is in use for the witness {other.place}. Remove that first.")
            witness.prepare()
            if (files := witness.files()) and (objections := testimony(witness, files, self._tape).objections):
                raise InputError(f"{witness.folder} holds checkpoints that this tape fails. {objections[0].message}")
            witnessed = self._send([witness])
            listed += [witness] * (witness not in listed)
        return witnessed

    def remove(self, place: Place) -> None:
        """Send no more checkpoints there. Those that it has are left."""
        names = os.fspath(place), str(_folder(place))
        with self._changing() as listed:
            kept = [each for each in listed if not each.is_called(*names)]
            if kept == listed and (listed or not (self._memory / _MARK).exists()):
                raise InputError(f"{names[0]} is no witness of this memory. `cortex witness list` names them.")
            listed[:] = kept

    def checkpoint(self) -> Witnessed:
        """Send a checkpoint to every witness now. Raises if any did not take it."""
        return self._send(self._all())

    def check(self, place: Place | None = None, *, certificate: Place | None = None) -> WitnessCheck:
        """Is the tape what its witnesses saw, with nothing but additions? `place` is any folder of checkpoints."""
        if certificate and not place:
            raise InputError("A certificate goes with a folder of checkpoints. Name that too.")
        witnesses = self._all() if place is None else [self._known(place, certificate)]
        testimonies = [testimony(witness, witness.files(), self._tape) for witness in witnesses]
        audited = audit(self._tape)
        ok = audited.ok and not any(each.objections for each in testimonies)
        # Not the audit's count, which leaves out the descriptions of files.
        erased = self._tape.value("SELECT count(*) FROM tombstones") if self._tape.has_tombstones() else 0
        return WitnessCheck(ok, audited, testimonies, erased)

    def after_write(self) -> None:
        """Never raises, as the write is on the disk already. The next checkpoint covers whatever this one misses."""
        try:
            if not (listed := list(self)) and (self._memory / _MARK).exists():
                progress.note("This memory had a witness at another path or for another user. See `cortex witness`.")
            if due := [each for each in listed if time.monotonic() >= _next_try.get(each, 0)]:
                self._send(due)
        except (StorageError, OSError) as error:
            progress.note(f"{error} The write is safe. `cortex witness now` tries again.")

    def _send(self, witnesses: list[Witness]) -> Witnessed:
        checkpoint, failures = Checkpoint.of(self._tape), []
        for witness in witnesses:
            try:
                witness.keep(checkpoint)
                _next_try.pop(witness, None)
            except WitnessError as error:
                failures.append(str(error))
                if witness.authority:  # or each of a server's writes would wait for the time-out
                    _next_try[witness] = time.monotonic() + LOCK.witness.retry_seconds
        if failures:
            raise WitnessError(" ".join(failures))
        return Witnessed(checkpoint.size, checkpoint.root, checkpoint.key, [each.place for each in witnesses])

    def _all(self) -> list[Witness]:
        if not (listed := list(self)):
            raise InputError("This memory has no witness. `cortex witness add PLACE` gives it one.")
        return listed

    def _known(self, place: Place, certificate: Place | None) -> Witness:
        names = os.fspath(place), str(_folder(place))
        if not certificate and (listed := [each for each in self if each.is_called(*names)]):
            return listed[0]
        if _is_address(place):
            raise InputError("An authority keeps nothing. Name the folder that holds its timestamps.")
        return Witness(names[1], roots=_roots(certificate) if certificate else None)

    def _named(self, place: Place, certificate: Place | None, receipts: Place | None) -> Witness:
        if not _is_address(place):
            if certificate or receipts:
                raise InputError("Only an authority takes a certificate and receipts. Its address begins with http.")
            return Witness(str(_folder(place)))
        if not certificate:
            raise InputError("Give the authority's root certificate too, as --certificate FILE.")
        folder = _folder(receipts) if receipts else make_private(self._home) / _short_hash(os.fsencode(place))
        return Witness(str(folder), os.fspath(place), _roots(certificate))

    @contextmanager
    def _changing(self) -> Iterator[list[Witness]]:
        with FileLock(make_private(self._home) / "places.lock", mode=0o600):
            yield (listed := list(self))
            write_whole(self._list, json.dumps([asdict(each) for each in listed], indent=2).encode())
            if listed:
                (self._memory / _MARK).touch()
            else:
                (self._memory / _MARK).unlink(missing_ok=True)


def _is_address(place: Place) -> bool:
    return os.fspath(place).lower().startswith(("http://", "https://"))


def _folder(place: Place) -> Path:
    name = os.fspath(place)
    if not name.strip() or "\0" in name or ("://" in name and not _is_address(name)):
        raise InputError(f"{name!r} is neither a folder nor an address that begins with http:// or https://.")
    return Path(os.path.realpath(os.path.expanduser(name)))  # noqa: PTH111


def _roots(certificate: Place) -> str:
    from cortex.memory.witness.authority import as_pem

    try:
        return as_pem(_folder(certificate).read_bytes())
    except OSError as error:
        raise InputError(f"The certificate {os.fspath(certificate)} cannot be read: {error.strerror}.") from None
    except ValueError:
        raise InputError(f"{os.fspath(certificate)} holds no X.509 certificate, in PEM or DER.") from None


def _short_hash(content: bytes) -> str:
    return sha256(content).hexdigest()[:24]
