"""Remembers what the analyzer makes of each word. Looking a word up is many times faster than stemming it again."""

import secrets
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortex.inference.kernels.compiling import entry_point, kernel
from cortex.memory.lock import LOCK
from cortex.memory.text.analyzer import ANALYZER

Bytes = NDArray[np.uint8]
Eights = NDArray[np.uint64]
"""The same bytes, as the little-endian integer that starts at each of them."""
Numbers = NDArray[np.uint32]

# A word here is whatever lies between the ASCII characters at which the analyzer always splits.
_IN_WORD = np.array([code > 127 or ANALYZER.analyze(f"x{chr(code)}y") != ["x", "y"] for code in range(256)], np.uint8)
_END_OF_TEXT = b" \xff "  # a word that UTF-8 cannot hold
_SLACK = 16  # words are read and written eight bytes at a time, so past their ends
_WORD_BYTES = 16  # room for each word's spelling, on average
_SPACE = ord(" ")
_signed: Any = np.int64  # in a kernel, int() would leave an unsigned number unsigned


class Vocabulary:
    """Words are numbered from 1 as they are first met. When there is no room for more, all are forgotten."""

    _count: int
    _scratch: Numbers

    def __init__(self) -> None:
        self._seed = secrets.randbits(62) | 1  # so that no file can be written to make its words collide
        self._clear(LOCK.batches.vocabulary)

    def analyse(self, texts: Sequence[str]) -> list[str]:
        """Each text's terms, with a space after each."""
        joined = _END_OF_TEXT.join([*map(str.encode, texts), b" " * _SLACK])
        spelt = int(self._word_ends[self._count])
        if self._count + len(joined) // 2 >= len(self._word_ends) or spelt + len(joined) > len(self._words):
            self._clear(max(LOCK.batches.vocabulary, len(joined)))
        numbers, count = self._number(joined)
        new = self._words[self._word_ends[self._count] : self._word_ends[count]].tobytes().decode().split(" ")[:-1]
        self._learn([" ".join([*terms, ""]).encode() for terms in map(ANALYZER.analyze, new)])
        spelling = np.empty(_spelt_length(numbers, self._term_ends) + _SLACK, np.uint8)
        _spell(numbers, _eights(self._terms), self._term_ends, _eights(spelling))
        return str(spelling[:-_SLACK].data, "utf-8").split("\n")[:-1]

    def _number(self, text: bytes) -> tuple[Numbers, int]:
        """The number of each word, and of the next new one."""
        if len(text) > len(self._scratch):
            self._scratch = np.empty(2 * len(text), np.uint32)
        letters = np.frombuffer(text, np.uint8), _eights(text), _IN_WORD
        table = self._seed, self._slots, self._words, _eights(self._words), self._word_ends, self._count
        arguments = *letters, *table, self._scratch
        found, count = _number_words(*arguments)
        return self._scratch[:found], count

    def _learn(self, terms: list[bytes]) -> None:
        end = len(self._terms) - _SLACK
        self._term_ends[self._count : self._count + len(terms) + 1] = list(accumulate(map(len, terms), initial=end))
        self._terms[end:end] = b"".join(terms)
        self._count += len(terms)

    def _clear(self, capacity: int) -> None:
        self._slots = np.zeros(2 << capacity.bit_length(), np.uint32)
        self._words = np.empty(capacity * _WORD_BYTES + _SLACK, np.uint8)
        self._terms = bytearray(_SLACK)
        self._word_ends, self._term_ends = np.zeros((2, capacity + 3), np.uint32)
        self._scratch = np.empty(0, np.uint32)
        self._count = 1
        self._number(_END_OF_TEXT + b" " * _SLACK)
        self._learn([b"\n"])


def _eights(buffer: bytes | bytearray | Bytes) -> Eights:
    return np.ndarray(len(buffer) - 7, "<u8", buffer, strides=(1,))


@entry_point
def _number_words(
    text: Bytes,
    text_eights: Eights,
    in_word: Bytes,
    seed: int,
    slots: Numbers,
    words: Bytes,
    word_eights: Eights,
    ends: Numbers,
    count: int,
    numbers: Numbers,
) -> tuple[int, int]:
    """Write each word's number, and enter new words in the table. Returns how many of each there are."""
    # First where the words start and stop, without a branch: a wrong guess at each would cost most of the time.
    edges, was_inside = 0, 0
    for at in range(len(text)):
        numbers[np.uint64(edges)] = at  # an unsigned index spares numba's check for a negative one
        inside = _signed(in_word[text[at]])
        edges, was_inside = edges + (inside ^ was_inside), inside
    for place in range(edges // 2):
        start, mixed, offset = _signed(numbers[2 * place]), 0, 0
        length = _signed(numbers[2 * place + 1]) - start
        while offset < length:
            mixed = (mixed ^ _first(text_eights, start + offset, length - offset)) * seed
            mixed = (mixed ^ mixed >> 32) * seed
            offset += 8
        slot = mixed >> 32 & len(slots) - 1
        while slots[slot]:
            first = _signed(ends[slots[slot]])
            if ends[slots[slot] + 1] - first == length + 1 and _match(text_eights, start, word_eights, first, length):
                break
            slot = slot + 1 & len(slots) - 1
        if not slots[slot]:
            for letter in range(length):
                words[ends[count] + letter] = text[start + letter]
            words[ends[count] + length] = _SPACE
            ends[count + 1] = ends[count] + length + 1
            slots[slot] = count
            count += 1
        numbers[place] = slots[slot]
    return edges // 2, count


@kernel
def _first(eights: Eights, start: int, length: int) -> int:
    """Up to eight bytes from `start`, as one number."""
    number: int = _signed(eights[np.uint64(start)])
    return number << 8 * max(8 - length, 0)


@kernel
def _match(one: Eights, start: int, other: Eights, other_start: int, length: int) -> bool:
    while _first(one, start, length) == _first(other, other_start, length):
        if length <= 8:
            return True
        start, other_start, length = start + 8, other_start + 8, length - 8
    return False


@entry_point
def _spelt_length(numbers: Numbers, ends: Numbers) -> int:
    length = 0
    for number in numbers:
        length += _signed(ends[number + 1]) - _signed(ends[number])
    return length


@entry_point
def _spell(numbers: Numbers, terms: Eights, ends: Numbers, spelling: Eights) -> None:
    at = 0
    for number in numbers:
        start = _signed(ends[number])
        length = ends[number + 1] - start
        for offset in range(0, length, 16):
            spelling[np.uint64(at + offset)] = terms[np.uint64(start + offset)]
            spelling[np.uint64(at + offset + 8)] = terms[np.uint64(start + offset + 8)]
        at += length
