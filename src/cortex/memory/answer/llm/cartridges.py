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

_HELD = 4  # openings of prompts, which also stay in memory
_SMALLEST_FILE = 65_536  # what a mark counts for, so that marks too are bounded


class Cartridges:
    """A file is named by the model, the compression and the tokens, so it is never stale. An empty one is a mark."""

    def __init__(self, folder: Path, decoder: Decoder, compression: TurboQuantSettings, most_bytes: int) -> None:
        self._folder, self._decoder, self._compression, self._most_bytes = folder, decoder, compression, most_bytes
        self._held = OrderedDict[Path, Sequence]()

    def resume(self, opening: list[int], region: list[int] | None) -> tuple[Sequence, int]:
        """A sequence for a prompt that begins with `opening`, or further with `region`, and how much needed no prefill.

        Either is saved the second time that it is read.
        """
        if region and (sequence := self._load(region)):
            return sequence, len(region)
        file = self._file(opening)
        sequence = self._held.pop(file, None) or self._load(opening)
        reused = len(sequence or ())
        if sequence is None:
            sequence = self._decoder.start(self._compression)
            sequence.append(opening, outputs=0)
            if self._read_before(opening):
                self._save(sequence)
        self._held[file], sequence = sequence, sequence.fork()
        while len(self._held) > _HELD:
            self._held.popitem(last=False)
        if region and len(region) > len(opening) and self._read_before(region):
            sequence.append(region[len(opening) :], outputs=0)
            self._save(sequence)
        return sequence, reused

    def _file(self, tokens: list[int]) -> Path:
        name = f"{self._decoder.fingerprint} {self._decoder.rope} {self._compression.model_dump_json()} {tokens}"
        return self._folder / f"{sha256(name.encode()).hexdigest()[:32]}.safetensors"

    def _load(self, tokens: list[int]) -> Sequence | None:
        with suppress(StorageError, OSError):  # missing, a mark, or damaged
            sequence = self._decoder.load(file := self._file(tokens))
            os.utime(file)
            return sequence if sequence.tokens == tokens else None
        return None

    def _read_before(self, tokens: list[int]) -> bool:
        """Leave a mark, and say whether there was one."""
        file = self._file(tokens)
        if self._most_bytes and not file.exists():
            with suppress(OSError):
                make_private(self._folder)
                file.touch()
                self._trim()
            return False
        return bool(self._most_bytes)

    def _save(self, sequence: Sequence) -> None:
        with suppress(StorageError, OSError):  # a full disk costs only speed
            sequence.save(self._file(sequence.tokens))
            self._trim()

    def _trim(self) -> None:
        """Keep those last used, as far as they fit."""
        files, room = [(file.stat(), file) for file in self._folder.glob("*.safetensors")], self._most_bytes
        for facts, file in sorted(files, key=lambda each: -each[0].st_mtime_ns):
            if (size := max(facts.st_size, _SMALLEST_FILE)) > room:
                file.unlink(missing_ok=True)
            else:
                room -= size
