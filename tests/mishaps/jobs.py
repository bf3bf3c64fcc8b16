"""The writes that mishaps cut short. Each says what must hold afterwards, given what it had acknowledged."""

import shutil
from contextlib import suppress

from cortex import Memory
from cortex.errors import CortexError, InputError
from cortex.memory.lock import LOCK

from .rig import apart, as_data, codeword, essay, require, sources_of, timed


class Job:
    def __init__(self, library):
        self.library = library
        self.start = library.copy(library.folder / type(self).__name__)
        apart(self._opened, self.start, self.prepare)
        folder = self.copy()
        self.seconds = timed(lambda: apart(self.run, folder, lambda done: None))
        self.expected = apart(self._opened, folder, self._finish)

    def copy(self, into=None):
        folder = (into or self.library.folder) / "trial"
        shutil.rmtree(folder, ignore_errors=True)
        return shutil.copytree(self.start, folder)

    def run(self, folder, acknowledge):
        self._opened(folder, self.work, acknowledge)

    def recover(self, folder, acknowledged):
        """What was acknowledged is there, nothing is half done, and doing it again ends as if nothing had happened."""
        with Memory(folder) as memory:
            self.check(memory, acknowledged)
            require(self._finish(memory) == self.expected, "doing it again ends differently")
            audit = memory.audit()
            require(audit.ok and not audit.rebuilt, f"the last audit finds {audit.damaged or audit.rebuilt}")

    def prepare(self, memory):
        pass

    def _finish(self, memory):
        self.work(memory, lambda done: None)
        memory.consolidate()
        status, timeline = memory.status(), memory.timeline()
        found = sorted((hit.source, hit.line, hit.text) for hit in memory.search("budget", 1000))
        return status.files, status.records, found, memory.map().passages, timeline.dated, len(timeline.arc) > 0

    def _opened(self, folder, work, *arguments):
        with Memory(folder) as memory:
            return work(memory, *arguments)


class Add(Job):
    """Three folders, each taken in several commits."""

    def __init__(self, library):
        names = {f"new{n}": [f"page{n}-{m}.md" for m in range(8)] for n in range(3)}
        self.batches = {
            into: {library.write(name, essay(name), into): codeword(name) for name in batch}
            for into, batch in names.items()
        }
        super().__init__(library)

    def work(self, memory, acknowledge):
        LOCK.ingest.commit_bytes = 8000
        for name in self.batches:
            memory.add(self.library.folder / name)
            acknowledge(name)

    def check(self, memory, acknowledged):
        served = dict(self.library.served)
        for name, batch in self.batches.items():
            for source, word in batch.items():
                with suppress(InputError):  # a file may be absent, but not partly there
                    if name in acknowledged or memory.original(source):
                        served[source] = word
        self.library.require_whole(memory, served)


class Consolidate(Job):
    """So much has been added that the map is divided anew."""

    def prepare(self, memory):
        LOCK.tower.joined_bytes = 0
        for number in range(30):
            memory.add_bytes(essay(f"more{number}").encode(), f"more{number}.md")
        (memory.folder / "addressed").write_text(memory.show("@1.1.1.2").text)

    def work(self, memory, acknowledge):
        acknowledge(memory.consolidate().version)

    def check(self, memory, acknowledged):
        self.library.require_whole(memory)
        require(memory.show("@1.1.1.2").text == (memory.folder / "addressed").read_text(), "an address has moved")
        require(all(memory.show(f"@{version}.1") for version in acknowledged), "the new map is lost")


class Forget(Job):
    """A file with an earlier version, then another."""

    def __init__(self, library):
        edited, plain = library.names[0], library.names[3]
        self.words = {f"files/{edited}": [codeword(edited, 1), codeword(edited)], f"files/{plain}": [codeword(plain)]}
        super().__init__(library)

    def work(self, memory, acknowledge):
        for source, words in self.words.items():
            if sources_of(memory, words[0]):
                memory.forget(source)
            acknowledge(source)

    def check(self, memory, acknowledged):
        served = dict(self.library.served)
        for source, words in self.words.items():
            if source in acknowledged or not sources_of(memory, words[0]):
                del served[source]
                earlier = as_data(memory.search(words[-1], as_of=self.library.before_edits))
                require(words[-1] not in repr(earlier), f"an earlier version of {source} is still served")
                require(not (left := _holders(memory.folder, words)), f"{source} is still in {left}")
        self.library.require_whole(memory, served)


class Export(Job):
    def work(self, memory, acknowledge):
        (file := memory.folder / "whole.cortex").unlink(missing_ok=True)
        memory.export(file)
        acknowledge(file.name)

    def check(self, memory, acknowledged):
        self.library.require_whole(memory)
        if acknowledged or (memory.folder / "whole.cortex").exists():
            try:
                Memory.import_from(memory.folder / "whole.cortex", memory.folder / "imported")
            except CortexError as error:
                require(False, f"a broken export was left: {error}")
            with Memory(memory.folder / "imported") as imported:
                self.library.require_whole(imported)


def _holders(folder, words):
    """The files that have any of these words, plainly or in a zstd frame."""
    import zstandard

    def texts(content):
        yield content
        for frame in content.split(zstandard.FRAME_HEADER)[1:]:
            with suppress(zstandard.ZstdError):
                yield zstandard.ZstdDecompressor().decompressobj().decompress(zstandard.FRAME_HEADER + frame)

    files = (file for file in folder.rglob("*") if file.is_file())
    return [f.name for f in files if any(word.encode() in text for text in texts(f.read_bytes()) for word in words)]
