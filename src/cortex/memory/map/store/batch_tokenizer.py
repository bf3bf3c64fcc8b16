"""Finds the words of many texts at once, as arrays. Only a word that was never met before becomes a string."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cortex.memory.map.store.arrays import Ints
from cortex.memory.text import analyzer

LONGEST_WORD = 24  # characters: the rest of a hash, say, adds nothing
_WORD = re.compile(r"[^\W_]+")
_IS_IN_A_WORD = bytes(byte > 127 or chr(byte).isalnum() for byte in range(256))
_STEP = 8  # bytes of a word that are read as one integer
_MASKS = np.array([256**length - 1 for length in range(_STEP + 1)], np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Spelt(NamedTuple):
    """Every word of some texts, in order."""

    content: bytes
    starts: Ints
    ends: Ints
    counts: Ints
    """How many each text has."""

    def spellings(self, places: Ints) -> list[str]:
        spans = zip(self.starts[places].tolist(), self.ends[places].tolist(), strict=True)
        return [self.content[start:end].decode()[:LONGEST_WORD] for start, end in spans]

    def digests(self) -> Ints:
        """64 bits for each word. Those of up to eight bytes are their own spelling, and the longer are hashed."""
        windows = np.ndarray(len(self.content) - _STEP + 1, "<u8", self.content, strides=(1,))
        lengths = self.ends - self.starts
        digests: Ints = windows[self.starts] & _MASKS[np.minimum(lengths, _STEP)]
        longer = np.flatnonzero(lengths > _STEP)
        for done in range(_STEP, 4 * LONGEST_WORD, _STEP):
            if not len(longer := longer[lengths[longer] > done]):
                break
            mixed = digests[longer] * _ODD
            more = windows[self.starts[longer] + done] & _MASKS[np.minimum(lengths[longer] - done, _STEP)]
            digests[longer] = (mixed ^ mixed >> np.uint64(32)) * _ODD + more
        return digests


def spell(texts: Iterable[str]) -> Spelt:
    # Outside ASCII it takes the pattern to tell a letter. What that leaves above 127 is then part of a word.
    encoded = [(text if text.isascii() else " ".join(_WORD.findall(analyzer.spaced(text)))).encode() for text in texts]
    content = b" ".join([b"", *encoded, bytes(_STEP)])
    inside = np.frombuffer(content.translate(_IS_IN_A_WORD), np.bool_)
    starts, ends = (np.flatnonzero(inside[1:] != inside[:-1]) + 1).reshape(-1, 2).T.copy()
    limits = np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)) + 1)
    return Spelt(content, starts, ends, np.diff(starts.searchsorted(limits), prepend=0))
