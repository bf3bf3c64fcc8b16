"""Memory: the one public object. It checks arguments, takes the right lock and calls the layers below."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self, TypeVar

from cortex import progress
from cortex.errors import InputError
from cortex.folders import make_private, user_folder
from cortex.memory import arguments, erasure, tape
from cortex.memory.arguments import Moment, Pathish
from cortex.memory.erasure import Forgotten
from cortex.memory.fences import public_key
from cortex.memory.ingest import Added, Intake, is_at_home, locate, path_key, read_fresh, resolved, stamp_home
from cortex.memory.lock import LOCK
from cortex.memory.map.incremental import join_if_small
from cortex.memory.map.views import Connections, Consolidated, Map
from cortex.memory.models import Models
from cortex.memory.repair import mend
from cortex.memory.results import Answer, Hit, Quote
from cortex.memory.scopes import add_paths, count_by_scope, scope_for_writing, scope_set
from cortex.memory.search import (
    Corpus,
    IndexDamaged,
    LexicalIndex,
    Scores,
    find_version,
    following,
    mapped,
    mapped_files,
    search,
    show,
)
from cortex.memory.tape import Audit, Busy, Document, Label, Tape, Unseen, Version, View
from cortex.memory.tape.storage import Storage, open_storage
from cortex.memory.witness import Witnesses
from cortex.settings import Settings, load_settings

if TYPE_CHECKING:
    from cortex.backends import Backend
    from cortex.memory.answer.budget import Budget
    from cortex.memory.answer.stem import Stem
    from cortex.memory.backup import Copied, Restored
    from cortex.memory.chronicle.timeline import Timeline
    from cortex.memory.results import Calibration

T = TypeVar("T")


@dataclass(frozen=True)
class Status:
    folder: str
    files: int
    records: int
    text_bytes: int
    retired_records: int
    disk_bytes: int
    unseen: list[Unseen]
    entries: int
    root: str
    key: str
    encrypted: bool
    scopes: dict[str, int]
    """How many files and notes each scope has."""


class Memory:
    """A folder that holds a tape and its indexes. Any number of threads and processes may have it open."""

    scopes: tuple[str, ...] | None = None
    """The scopes that this caller is limited to."""

    def __new__(
        cls,
        path: Pathish | None = None,
        *,
        settings: Settings | None = None,
        scopes: Iterable[str] | None = None,
        **options: Any,
    ) -> "Memory":
        if cls is Memory and (scopes is not None or (settings or load_settings()).memory.scopes is not None):
            from cortex.memory.scoped import ScopedMemory

            return object.__new__(ScopedMemory)
        return object.__new__(cls)

    def __init__(
        self,
        path: Pathish | None = None,
        *,
        settings: Settings | None = None,
        passphrase: str | None = None,
        scopes: Iterable[str] | None = None,
    ) -> None:
        """A new memory is encrypted if it has a `passphrase`. With `scopes`, it is as if it held nothing else."""
        self._settings = settings or load_settings()
        if scopes is not None or self._settings.memory.scopes is not None:  # `__new__` has passed over a subclass
            raise InputError(f"{type(self).__name__} cannot be limited to scopes. Use Memory itself.")
        self.folder = arguments.folder(path, self._settings)
        if not Memory.exists(self.folder):
            _claim(self.folder)
        with ExitStack() as on_failure:
            storage = on_failure.enter_context(closing(open_storage(self.folder, self._settings, passphrase)))
            self._open(storage, Models(self._settings.memory.models_folder, self._settings.gpu.device))
            on_failure.pop_all()

    def _open(self, storage: Storage, models: Models) -> None:
        self._storage, self._models = storage, models
        tape.ensure_checksums(storage.tape, self._settings.memory.writer_wait_seconds)
        self._tape = tape.LiveTape(storage.tape)
        self._sweeper = erasure.Sweeper(self._tape, storage, self._settings.memory.writer_wait_seconds)
        self._sweeper.resume()
        self._index = LexicalIndex(storage.index / "lexical")

    @staticmethod
    def exists(path: Pathish) -> bool:
        return tape.is_memory(resolved(path))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._tape.close()
        mapped_files.unmap_all()
        self._storage.close()

    @property
    def scratch(self) -> Path | None:
        """The `dir` for a temporary file that holds this memory's text: in RAM if it is encrypted."""
        return self._storage.scratch

    def within(self, scopes: Iterable[str]) -> "Memory":
        """This memory as a caller limited to `scopes` has it. It can be used until this one is closed."""
        from cortex.memory.scoped import ScopedMemory

        return ScopedMemory.of(self, scope_set(scopes))

    @property
    def witnesses(self) -> Witnesses:
        """The places that keep signed checkpoints of the tape."""
        return Witnesses(self.folder, self._tape)

    @cached_property
    def _stem(self) -> "Stem":
        from cortex.memory.answer.stem import Stem  # adding and searching start sooner without it

        return Stem(self._storage.index, self._models, self._settings)

    # Writing

    def add(self, *paths: Pathish, scope: str | None = None) -> Added:
        """Put files and folders on the tape. Call it again to take in their changes."""
        ours = [user_folder("cache"), user_folder("data") / "focus"]  # that holds a token, and readings of a body
        ours += filter(None, [self._settings.memory.passphrase_file])
        places = locate(paths)

        def add(intake: Intake) -> None:
            stamp_home(intake, self.folder)
            add_paths(intake, places, exclude=ours)

        return self._write(add, self._scope(scope))

    def add_bytes(self, content: bytes, name: str | None = None, *, scope: str | None = None) -> Added:
        """Add a file's contents from elsewhere than the disk. The name's ending gives its format."""
        if not isinstance(content, bytes):
            raise InputError("add_bytes takes bytes. For a string, use remember.")
        name = name and arguments.text(name, "name")
        return self._write(lambda intake: intake.add_stream(content, name), self._scope(scope))

    def remember(
        self,
        text: str,
        *,
        title: str | None = None,
        author: str | None = None,
        time: str | date | None = None,
        model_written: bool = False,
        scope: str | None = None,
    ) -> Added:
        """Add a note, dated now unless it has a `time`. Whatever a model stores must set `model_written`."""
        when = arguments.iso_time(time or datetime.now(UTC).astimezone())
        label = Label(
            title=title and arguments.text(title, "title"),
            author=author and arguments.text(author, "author"),
            time=when,
            time_origin="given" if time else "when remembered",
            model_written=model_written,
        )
        note = Document(arguments.text(text, "note"), label, line=1)
        return self._write(lambda intake: intake.add_note(note), self._scope(scope))

    def retire(self, path: Pathish) -> Added:
        """Stop serving a file, a folder or a note, by its path or as quotes name it. It stays on the tape."""
        return self._write(lambda intake: intake.retire(os.fspath(path)))

    def forget(
        self, *names: Pathish, containing: str | None = None, confirm: Callable[[Forgotten], bool] | None = None
    ) -> Forgotten:
        """Erase records, files, folders or notes, or whatever is `containing` a text. This cannot be undone.

        `confirm` is shown what will go, and nothing is erased unless it returns True.
        """
        named = [arguments.text(os.fspath(name) if isinstance(name, os.PathLike) else name, "name") for name in names]
        containing = None if containing is None else arguments.text(containing, "text to erase")
        if (forgotten := erasure.forget(self._sweeper, named, containing, confirm)).done:
            vars(self).pop("_stem", None)  # its reasoner holds what it has read
            self._corpus(None, None)  # builds the search index again
        return forgotten

    def allow(self, *erasures: int) -> list[int]:
        """Let `add` take in again what these erasures took, or what all did. Returns those that had kept it out."""
        return erasure.allow(self._sweeper, erasures or None)

    def consolidate(self, model: "str | Backend | None" = None) -> Consolidated:
        """Bring the map and the timeline up to date. It can be stopped at any moment, and goes on from there.

        With a `model`, that also writes a gist for each community. Only lines that close against the text are kept.
        """
        from cortex.memory.chronicle import store as chronicle
        from cortex.memory.map.consolidate import conclude
        from cortex.memory.map.store import update

        writer = (self._stem.gist_writer(model), model if isinstance(model, str) else model.name) if model else None
        with self._consolidating(self._settings.memory.writer_wait_seconds):
            updated = self._read(update, None)
        self._read(chronicle.update, None)
        return self._read(lambda corpus: conclude(corpus, updated, writer), None)

    def _scope(self, scope: str | None) -> str:
        return scope_for_writing(scope, self.scopes)

    def _write(self, work: Callable[[Intake], None], scope: str = "", wait_seconds: float | None = None) -> Added:
        self._tape.follow()  # or a new memory would be made where this one has been moved away
        self._sweeper.resume()
        with (
            tape.writing(self._tape.folder, wait_seconds or self._settings.memory.writer_wait_seconds) as writer,
            following(self._index, writer.tape) as follower,
        ):
            writer.on_record = follower.take
            intake = Intake(writer, self._settings.memory, after_commit=partial(follower.follow, taken=True))
            intake.scope = scope
            with erasure.sifting(intake, writer.tape):
                work(intake)
            added = intake.finish()
        self.witnesses.after_write()
        self._join_map()
        return added

    def _take_in(self, versions: Collection[Version]) -> bool:
        """Unless this is a backup or another copy, which reading must leave as it is."""
        if not (is_at_home(self._tape, self.folder) or self.folder == arguments.folder(None, self._settings)):
            return False

        def refresh(intake: Intake) -> None:
            for version in versions:
                # Not if another write has retired, moved or erased it meanwhile.
                if intake.tape.latest(version.key, intake.tape.size()) is not None:
                    intake.refresh(version)

        with progress.unwatched():
            self._write(refresh, wait_seconds=LOCK.freshness.wait_seconds)
        return True

    def _join_map(self) -> None:
        if mapped(self._storage.index, self._tape):
            with suppress(Busy), self._consolidating(wait_seconds=0):
                self._read(join_if_small, None)

    def _consolidating(self, wait_seconds: float) -> AbstractContextManager[None]:
        """The map has a lock of its own, so adding goes on while it is built."""
        return tape.write_lock(self._tape.folder, wait_seconds, "map")

    # Reading

    def search(self, query: str, k: int = 10, rerank: bool = False, *, as_of: Moment | None = None) -> list[Hit]:
        """The `k` passages that best match. Reranking is slower and better."""
        query, k = arguments.question(query), arguments.hit_count(k)
        return self._read(lambda corpus: search(corpus, query, k, self._models if rerank else None), as_of)

    def ask(
        self,
        question: str,
        *paths: Pathish,
        model: "str | Backend | None" = None,
        budget: "int | str | Budget | None" = None,
        history: Sequence[Mapping[str, str]] = (),
        as_of: Moment | None = None,
    ) -> Answer:
        """Answer with quotes and a certificate, or refuse. With `paths`, add them and answer from them alone.

        `model` reads in place of the default language model, and "none" leaves the span reader alone. `budget` is a
        number of tokens, a time such as "30s", or "all". `history` has the earlier turns, as `role` and `content`.
        """
        question, turns = arguments.question(question), arguments.history(history)
        if paths:
            self.add(*paths)
        elif as_of is None and (model not in (None, "none") or (budget and getattr(budget, "is_set", True))):
            # Such reading is paid for, so the likely files are taken in first and it need not be repeated.
            self._read(lambda corpus: search(corpus, question, LOCK.freshness.likely_hits, None), None)
        only = [path_key(path) for path in locate(paths)] if paths else None
        return self._read(lambda corpus: self._stem.answer(corpus, question, turns, model, budget), as_of, only)

    def check(self, claim: str, *, model: "str | Backend | None" = None, as_of: Moment | None = None) -> Answer:
        """Is this statement borne out by the text? The answer is the statement with its quotes, or a refusal."""
        claim = arguments.question(claim, "statement")
        return self._read(lambda corpus: self._stem.check(corpus, claim, model), as_of)

    def certify(
        self, question: str, claims: Sequence[Mapping[str, Any]], connections: Sequence[Mapping[str, Any]] = ()
    ) -> Answer:
        """Put another reasoner's claims, each with a `text` and `quotes`, through the fences. Certify what closes."""
        question = arguments.question(question)
        return self._read(lambda corpus: self._stem.certify(corpus, question, claims, connections), None)

    def calibrate(self, model: "str | Backend") -> "Calibration":
        """Measure how much text a model can use at once. Later questions to it size their reads by the result."""
        return self._stem.calibrate(model)

    def timeline(self, topic: str | None = None, *, limit: int = 50) -> "Timeline":
        """How the whole memory, or one topic, changed over time."""
        from cortex.memory.chronicle.timeline import timeline

        topic, limit = topic and arguments.question(topic), arguments.hit_count(limit, "limit")
        return self._read(lambda corpus: timeline(corpus, topic, limit), None)

    def map(self, topic: str | None = None, *, limit: int = 60, depth: int = 1) -> Map:
        """What is in the memory: its regions, what is at an address such as "@1.4", or what is there about a topic.

        With a `depth` of 2, each region comes with its communities. It consolidates first if it needs to.
        """
        from cortex.memory.map.browse import draw

        topic, limit = _optional(topic), arguments.hit_count(limit, "limit")
        if depth not in (1, 2):
            raise InputError("depth is 1 for regions, or 2 for regions with their communities.")
        return self._on_map(lambda corpus: draw(corpus, topic, limit, depth))

    def connections(self, a: str | None = None, b: str | None = None, *, limit: int = 20) -> Connections:
        """The quoted path between two things. With one or none, surprises: near in meaning, far in structure."""
        from cortex.memory.map.relations import connections

        (a, b), limit = (_optional(a), _optional(b)), arguments.hit_count(limit, "limit")
        return self._on_map(lambda corpus: connections(corpus, a or b, a and b, limit))

    def show(self, reference: str, *, as_of: Moment | None = None) -> Quote:
        """A record by its id, a passage by its address, or the text around `SOURCE:LINE` or `SOURCE#PAGE`."""
        reference = arguments.text(reference, "reference")
        return self._fresh(lambda: show(self._view(as_of), reference), as_of)

    def original(self, source: Pathish, *, as_of: Moment | None = None) -> bytes:
        """A file exactly as it was added, named by its path or as quotes name it."""
        name = os.fspath(source)
        return self._sweeper.settled(lambda: b"".join(self._tape.original(find_version(self._view(as_of), name))))

    def status(self) -> Status:
        view = View(self._tape)
        files = (file for part in ("tape", "index") for file in (self.folder / part).rglob("*"))
        return Status(
            folder=str(self.folder),
            **self._tape.holdings(view.size)._asdict(),
            disk_bytes=sum(map(_size_of, files)),
            unseen=view.unseen(),
            entries=view.size,
            root=self._tape.root(view.size).hex(),
            key=public_key(self._tape),
            encrypted=self._storage.encrypted,
            scopes=count_by_scope(self._tape),
        )

    def audit(self) -> Audit:
        """Re-hash everything on the tape, and name what is damaged. An index that is damaged is made again."""
        if not (audit := tape.audit_and_renew(self._tape)).ok:
            return audit
        wait = self._settings.memory.writer_wait_seconds
        locks = partial(tape.write_lock, self._tape.folder, wait), partial(self._consolidating, wait)
        return replace(audit, rebuilt=[*audit.rebuilt, *mend(self._index, partial(self._corpus, None, None), *locks)])

    def export(self, file: Pathish | BinaryIO, *, signing_key: bool = False, decrypt: bool = False) -> "Copied":
        """Write the whole memory as JSON Lines, to a new file or a stream. An encrypted one needs `decrypt`."""
        from cortex.memory import backup

        backup.check_plain_text_is_meant(self._storage, decrypt)
        self._sweeper.await_clearing()
        return backup.export(self._tape, file, signing_key)

    def export_files(self, folder: Pathish, *, as_of: Moment | None = None, decrypt: bool = False) -> "Restored":
        """Write each served file and note into a new or empty folder, exactly as it was added."""
        from cortex.memory import backup

        backup.check_plain_text_is_meant(self._storage, decrypt)
        return backup.restore_files(self._tape, self._view(as_of).size, resolved(folder))

    def backup(self, folder: Pathish) -> "Copied":
        """Copy the memory as it is at one moment into a new or empty folder, whatever is being written meanwhile."""
        from cortex.memory import backup

        return backup.back_up(self.folder, self._tape, resolved(folder))

    @classmethod
    def import_from(
        cls,
        file: Pathish | BinaryIO,
        path: Pathish | None = None,
        *,
        settings: Settings | None = None,
        passphrase: str | None = None,
    ) -> "Memory":
        """Make a new memory from an export, once every hash in that has been checked."""
        from cortex.memory import backup

        settings = settings or load_settings()
        backup.import_memory(file, arguments.folder(path, settings), settings, passphrase)
        return Memory(path, settings=settings, passphrase=passphrase)

    def consistency_proof(self, certificate: dict[str, Any]) -> dict[str, Any]:
        """Proof that today's tape begins with the tape of an earlier certificate. It names today's root."""
        size, then = self._tape.size(), certificate.get("tape")
        old_size, old_root = (then.get("size"), then.get("root")) if isinstance(then, dict) else (None, None)
        if not (isinstance(old_size, int) and 0 < old_size <= size and self._tape.root(old_size).hex() == old_root):
            raise InputError("This memory's tape does not begin with that certificate's.")
        return tape.prove_growth(self._tape, old_size, size)

    def _view(self, as_of: Moment | None, paths: list[str] | None = None) -> View:
        return View(self._tape, None if as_of is None else tape.size_at(self._tape, arguments.moment(as_of)), paths)

    def _read(self, work: Callable[[Corpus], T], as_of: Moment | None, paths: list[str] | None = None) -> T:
        return self._fresh(partial(self._sweeper.settled, partial(self._read_once, work, as_of, paths)), as_of)

    def _fresh(self, read: Callable[[], T], as_of: Moment | None) -> T:
        return read_fresh(read, self._stamped_tape, self._take_in) if as_of is None else read()

    @property
    def _stamped_tape(self) -> Tape:
        """The one that knows the files on the disk."""
        return self._tape

    def _read_once(self, work: Callable[[Corpus], T], as_of: Moment | None, paths: list[str] | None) -> T:
        try:
            return work(self._corpus(as_of, paths))
        except IndexDamaged:
            progress.note("The search index is damaged. Rebuilding it from the tape.")
            with tape.write_lock(self._tape.folder, self._settings.memory.writer_wait_seconds):
                self._index.discard()
            return work(self._corpus(as_of, paths))

    def _on_map(self, work: Callable[[Corpus], T]) -> T:
        from cortex.memory.map.store import is_current, update

        if not self._read(is_current, None):
            with self._consolidating(self._settings.memory.writer_wait_seconds):
                self._read(update, None)
        return self._read(work, None)

    def _corpus(self, as_of: Moment | None, paths: list[str] | None) -> Corpus:
        searcher, indexed = self._index.current(self._tape)
        while indexed < self._tape.size():
            # A writer at work will bring the index up to date itself. Wait for it only if there is none to use.
            with suppress(Busy):
                self._catch_up(wait_seconds=0 if searcher else 0.2)
            searcher, indexed = self._index.current(self._tape)
            if searcher:
                break
        view, learning = self._view(as_of, paths), self._settings.memory.learning
        models = self._settings.memory.models_folder
        return Corpus(view, searcher, indexed, self._storage.index, learning, _near_on_map, models)

    def _catch_up(self, wait_seconds: float) -> None:
        with (
            tape.write_lock(self._tape.folder, wait_seconds),
            progress.task("Indexing the tape"),
            following(self._index, self._tape),
        ):
            pass


def _near_on_map(corpus: Corpus, query: str, count: int) -> Scores:
    from cortex.memory.map.store import near  # a search that words can answer never loads numpy

    return near(corpus, query, count)


def _optional(words: str | None) -> str | None:
    return None if words is None else arguments.question(words)


def _claim(folder: Path) -> None:
    """Make room for a new memory. It deletes and rebuilds `index` at will, so that must not be the user's."""
    if folder.is_file():
        raise InputError(f"{folder} is a file, and a memory is a folder.")
    # Another process may be making the same memory just now.
    theirs = [file for file in (folder / "tape").glob("*") if not file.name.startswith(("tape.", "create.", "write."))]
    if (theirs or (folder / "index").exists()) and not Memory.exists(folder):
        raise InputError(f"{folder} is not a memory, and has a tape or index folder of its own. Choose another place.")
    if not any(make_private(folder).iterdir()):
        folder.chmod(0o700)


def _size_of(file: Path) -> int:
    with suppress(FileNotFoundError):  # a writer may be merging the index
        return file.stat().st_size if file.is_file() else 0
    return 0
