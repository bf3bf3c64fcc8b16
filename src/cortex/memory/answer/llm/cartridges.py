"""Cartridges: the compressed KV caches of text that is read often, which a local model attends to with no prefill."""

import os
from collections import OrderedDict
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from cortex.errors import StorageError
from cortex.folders import make_private
from cortex.inference import Decoder, Sequence
from cortex.settings import TurboQuantSettings

_HELD = 6  # openings of prompts, which also stay in memory
_SMALLEST_FILE = 65_536  # what a mark counts for, so that marks too are bounded


class Cartridges:
    """A file is named by the model, the compression and the tokens, so it is never stale. An empty one is a mark."""

    def __init__(
        self, folder: Path, openings: Path, decoder: Decoder, compression: TurboQuantSettings, most_bytes: int
    ) -> None:
        """An opening holds none of the user's text, so all memories share the folder of `openings`."""
        self._openings = openings
        self._folder, self._decoder, self._compression, self._most_bytes = folder, decoder, compression, most_bytes
        self._held = OrderedDict[Path, Sequence]()

    def resume(self, opening: list[int], region: list[int] | None) -> tuple[Sequence, int]:
        """A sequence for a prompt that begins with `opening`, or further with `region`, and how much needed no prefill.

        An opening is saved at once, and a region the second time that it is read.
        """
        if region and (sequence := self._load(self._folder, region)):
            return sequence, len(region)
        file = self._file(self._openings, opening)
        sequence = self._held.pop(file, None) or self._load(self._openings, opening)
        reused = len(sequence or ())
        if sequence is None:
            sequence = self._decoder.start(self._compression)
            sequence.append(opening, outputs=0)
            self._save(self._openings, sequence)
        self._held[file], sequence = sequence, sequence.fork()
        while len(self._held) > _HELD:
            self._held.popitem(last=False)
        if region and len(region) > len(opening) and self._read_before(region):
            sequence.append(region[len(opening) :], outputs=0)
            self._save(self._folder, sequence)
        return sequence, reused

    def _file(self, folder: Path, tokens: list[int]) -> Path:
        name = f"{self._decoder.fingerprint} {self._decoder.rope} {self._compression.model_dump_json()} {tokens}"
        return folder / f"{sha256(name.encode()).hexdigest()[:32]}.safetensors"

    def _load(self, folder: Path, tokens: list[int]) -> Sequence | None:
        with suppress(StorageError, OSError):  # missing, a mark, or damaged
            sequence = self._decoder.load(file := self._file(folder, tokens))
            os.utime(file)
            return sequence if sequence.tokens == tokens else None
        return None

    def _read_before(self, tokens: list[int]) -> bool:
        """Leave a mark, and say whether there was one."""
        file = self._file(self._folder, tokens)
        if self._most_bytes and not file.exists():
            with suppress(OSError):
                make_private(self._folder)
                file.touch()
                self._trim(self._folder)
            return False
        return bool(self._most_bytes)

    def _save(self, folder: Path, sequence: Sequence) -> None:
        with suppress(StorageError, OSError):  # a full disk costs only speed
            if self._most_bytes:
                sequence.save(self._file(make_private(folder), sequence.tokens))
                self._trim(folder)

    def _trim(self, folder: Path) -> None:
        """Keep those last used, as far as they fit."""
        files, room = [(file.stat(), file) for file in folder.glob("*.safetensors")], self._most_bytes
        for facts, file in sorted(files, key=lambda each: -each[0].st_mtime_ns):
            if (size := max(facts.st_size, _SMALLEST_FILE)) > room:
                file.unlink(missing_ok=True)
            else:
                room -= size
