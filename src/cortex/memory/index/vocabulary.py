"""Remembers what the analyzer makes of each word. Looking a word up is several times faster than stemming it again."""

import secrets
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from cortex.inference.kernels.compiling import entry_point, kernel
from cortex.memory.index.words import ANALYZER
from cortex.memory.lock import LOCK

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.uint32]

_END_OF_TEXT = 0xFF  # UTF-8 never has this byte
# A word here is whatever lies between the ASCII characters at which the analyzer always splits.
_IN_WORD = np.array(
    [ANALYZER.analyze(f"x{chr(code)}y") != ["x", "y"] for code in range(128)] + [True] * 127 + [False], np.uint8
)
_SPACE = ord(" ")
_WORD_BYTES = 16  # room for each word's spelling, on average


class Vocabulary:
    """Words are numbered from 1 as they are first met. Number 0 stands for the end of a text."""

    def __init__(self) -> None:
        self._seed = secrets.randbits(62) | 1  # so that no file can be written to make its words collide
        self._clear(LOCK.batches.vocabulary)

    def analyse(self, texts: Sequence[str]) -> list[str]:
        """Each text's terms, with a space after each."""
        joined = np.frombuffer(bytes([_END_OF_TEXT]).join([*map(str.encode, texts), b""]), np.uint8)
        spelt = int(self._word_ends[self._count])
        if self._count + len(joined) // 2 >= len(self._word_ends) or spelt + len(joined) > len(self._words):
            self._clear(max(LOCK.batches.vocabulary, len(joined)))
        numbers = np.empty(len(joined), np.uint32)
        table = self._slots, self._words, self._word_ends
        found, count = _number_words(joined, _IN_WORD, self._seed, *table, self._count, numbers)
        self._learn(count)
        numbers, terms = numbers[:found], np.frombuffer(self._terms, np.uint8)
        spelling = np.empty(_spelt_length(numbers, self._term_ends), np.uint8)
        _spell(numbers, terms, self._term_ends, spelling)
        return str(spelling.data, "utf-8").split("\n")[:-1]

    def _learn(self, count: int) -> None:
        new = self._words[self._word_ends[self._count] : self._word_ends[count]].tobytes().decode().split(" ")[:-1]
        terms = [" ".join([*found, ""]).encode() for found in map(ANALYZER.analyze, new)]
        self._term_ends[self._count : count + 1] = list(accumulate(map(len, terms), initial=len(self._terms)))
        self._terms += b"".join(terms)
        self._count = count

    def _clear(self, capacity: int) -> None:
        self._slots = np.zeros(2 << capacity.bit_length(), np.uint32)
        self._words = np.empty(capacity * _WORD_BYTES, np.uint8)
        self._word_ends = np.zeros(capacity + 2, np.uint32)
        self._terms = bytearray(b"\n")
        self._term_ends = np.zeros(capacity + 2, np.uint32)
        self._term_ends[1] = len(self._terms)
        self._count = 1


@entry_point
def _number_words(
    text: Bytes, in_word: Bytes, seed: int, slots: Numbers, words: Bytes, ends: Numbers, count: int, numbers: Numbers
) -> tuple[int, int]:
    """Write each word's number, and enter new words in the table. Returns how many of each there are."""
    at = found = 0
    mask = len(slots) - 1
    while at < len(text):
        if not in_word[text[np.uint64(at)]]:
            numbers[np.uint64(found)] = 0
            found += text[np.uint64(at)] == _END_OF_TEXT
            at += 1
            continue
        start, mixed = at, 0
        while in_word[text[np.uint64(at)]]:  # unsigned indices spare numba's check for negative ones
            mixed = (mixed ^ text[np.uint64(at)]) * seed
            at += 1
        slot = mixed >> 32 & mask
        while slots[slot] and not _is_word(text, start, at, words, ends, slots[slot]):
            slot = slot + 1 & mask
        if not slots[slot]:
            for offset in range(at - start):
                words[ends[count] + offset] = text[start + offset]
            words[ends[count] + at - start] = _SPACE
            ends[count + 1] = ends[count] + at - start + 1
            slots[slot] = count
            count += 1
        numbers[np.uint64(found)] = slots[slot]
        found += 1
    return found, count


@kernel
def _is_word(text: Bytes, start: int, end: int, words: Bytes, ends: Numbers, number: int) -> bool:
    first = np.int64(ends[number])
    if ends[number + 1] - first != end - start + 1:
        return False
    for offset in range(end - start):  # noqa: SIM110
        if words[np.uint64(first + offset)] != text[np.uint64(start + offset)]:
            return False
    return True


@entry_point
def _spelt_length(numbers: Numbers, ends: Numbers) -> int:
    length = 0
    for number in numbers:
        length += np.int64(ends[number + 1]) - np.int64(ends[number])  # type: ignore[assignment]
    return length


@entry_point
def _spell(numbers: Numbers, terms: Bytes, ends: Numbers, spelling: Bytes) -> None:
    at = 0
    for number in numbers:
        for place in range(ends[number], ends[number + 1]):
            spelling[np.uint64(at)] = terms[np.uint64(place)]
            at += 1
