"""Remembers recent sequences, so that a prompt which begins like one of them is not read again."""

import threading
from collections import deque
from collections.abc import Callable

from cortex import progress
from cortex.inference.decoder import PASS_ROWS, Decoder, Sequence
from cortex.settings import TurboQuantSettings

_PER_TURN = 3  # a turn leaves its reply, its prompt, and what that prompt began with
_CONVERSATIONS = 16
_BYTES = 2**29  # in all, unless one turn takes more
_ENDING = 128  # tokens at the end of a prompt, such as a question after a document, that may well change


class PrefixCache:
    def __init__(self, decoder: Decoder, compression: TurboQuantSettings) -> None:
        self._decoder, self._compression = decoder, compression
        self._recent = deque[Sequence](maxlen=_PER_TURN * _CONVERSATIONS)
        self._lock = threading.Lock()

    @staticmethod
    def common_length(one: list[int], other: list[int]) -> int:
        """How many tokens two lists begin with in common."""
        pairs = enumerate(zip(one, other, strict=False))
        return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))

    def remember(self, sequence: Sequence) -> None:
        with self._lock:
            for twin in [each for each in self._recent if each.tokens == sequence.tokens]:
                self._recent.remove(twin)
            self._recent.append(sequence.fork())
            while len(self._recent) > _PER_TURN and sum(each.cache.nbytes for each in self._recent) > _BYTES:
                self._recent.popleft()

    def resume(self, prompt: list[int]) -> Sequence:
        """A sequence with as much of the prompt as is at hand, short of its last token."""
        best = self._decoder.start(self._compression)
        with self._lock:
            for sequence in self._recent:
                shared = min(self.common_length(sequence.tokens, prompt), len(prompt) - 1)
                if shared > len(best) and sequence.cache.can_cut(shared):
                    best = sequence.fork()
                    best.roll_back(shared)
        return best

    def read_ahead(self, sequence: Sequence, rest: list[int], check: Callable[[], None] = lambda: None) -> list[int]:
        """Feed the rest of a prompt up to its ending, and remember the sequence there. Gives what is left.

        `check` is called before each pass, and may raise to give up.
        """
        if len(rest) > _ENDING:
            with progress.task("Reading the prompt", len(rest) - _ENDING) as advance:
                while len(rest) > _ENDING:
                    check()
                    count = min(sequence.cache.room, PASS_ROWS, len(rest) - _ENDING)
                    sequence.append(rest[:count], outputs=0)
                    rest = rest[count:]
                    advance(count)
        if len(sequence):
            self.remember(sequence)
        return rest
