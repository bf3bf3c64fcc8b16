"""Marks: the lines and sentences by which a text is known again after it has been moved, re-cut or re-wrapped.

They never overlap word by word, or their fingerprints would let a guesser spell out a text from its first words.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import NamedTuple
from zlib import crc32

from cortex.memory.erasure.needle import Needle, folded, simplified, words_of
from cortex.memory.lock import LOCK
from cortex.memory.tape import RECORD_BYTES, RECORD_PARAGRAPHS, Damaged, Placement, Record, Tape

_TUNED = LOCK.erasure
# It opens with a set of characters, which is searched for several times faster than a choice of patterns.
_BREAK = re.compile(r"""[.!?。！？\n](?:(?<=\n)(?P<line>[^\S\n]*+(?!\n))|(?<=[.!?])["')]*+\s++|(?<![.!?])\s*+)""")
# Besides a space, a few characters end a word, for the sake of base64, hexadecimal, Chinese and Japanese.
_WORD = re.compile(r"[^\sqQ7,，、的の]*+(?:\s++|.|\Z)")
_WORDS_IN_A_CUT = 16
_CONTEXT = 3 * _TUNED.long_characters

Span = tuple[int, int]


class Mark(NamedTuple):
    start: int
    end: int
    text: str


def marks_in(text: str) -> Iterator[tuple[int, int, str]]:
    """Each phrase, a short one with either neighbour, and each sentence that takes several lines.

    They come as plain tuples, since all text that is added after an erasure passes through here.
    """
    short, long = _TUNED.short_characters, _TUNED.long_characters
    before, count = (0, 0, ""), 0
    sentence_start, lines = 0, 0
    for start, end, words, stops in _phrases(text):
        if len(words) >= short:
            yield start, end, words
        elif count:
            yield start, end, f"{before[2]}\n>{words}"
        if count and len(before[2]) < short:
            yield before[0], before[1], f"{before[2]}\n<{words}"
        before, count, lines = (start, end, words), count + 1, lines + 1
        if stops:
            if lines > 1 and end - sentence_start <= long:
                yield sentence_start, end, folded(text[sentence_start:end])
            sentence_start, lines = end, 0
    if count == 1 and len(before[2]) < short:
        yield before


def bare_marks_in(text: str) -> Iterator[tuple[int, int, str]]:
    """Each phrase by its words alone, however short: the same under another bullet and between other lines."""
    return ((start, end, f"\n={words}") for start, end, phrase, _ in _phrases(text) if (words := words_of(phrase)))


def phrases_in(text: str) -> set[str]:
    return {words for _, _, words, _ in _phrases(text)}


def marks_of(tape: Tape, record: Record, place: Placement) -> list[Mark]:
    """A record's marks as they are within its whole document, where a sentence may run on into the next record."""
    before, after = (_running_on(tape, record, place, step) for step in (-1, 1))
    low, high = len(before), len(before) + len(record.text)
    return [
        Mark(max(start, low) - low, min(end, high) - low, text)
        for start, end, text in marks_in(before + record.text + after)
        if start < high and end > low and record.text[max(start - low, 0) : end - low].strip()
    ]


def phrases_holding(tape: Tape, record: Record, place: Placement, needle: Needle) -> list[Span]:
    """The lines and sentences of a record that hold any of the needle, which may run on into the next record."""
    before, after = (_running_on(tape, record, place, step) for step in (-1, 1))
    text, low = before + record.text + after, len(before)
    phrases = list(_phrases(text))
    spelt = [simplified(words) + " " * text[end - 1].isspace() for _, end, words, _ in phrases]
    ends, spans = list(accumulate(map(len, spelt))), list[Span]()
    for found in needle.spans("".join(spelt)):
        first, last = phrases[bisect_right(ends, found[0])], phrases[bisect_left(ends, found[1])]
        start, end = max(first[0] - low, 0), min(last[1] - low, len(record.text))
        if start < end:
            spans.append((spans.pop()[0] if spans and start <= spans[-1][1] else start, end))
    return spans


def may_run_on(record: Record) -> bool:
    """Is it so full that its document may go on in the next record?"""
    return len(record.paragraphs) == RECORD_PARAGRAPHS or sum(map(len, record.pieces[1:])) > RECORD_BYTES * 7 // 8


def _running_on(tape: Tape, record: Record, place: Placement, step: int) -> str:
    """The text of the record before (step -1) or after (step 1), if that is part of the same document."""
    if record.label.extracted and step > 0 and not may_run_on(record):
        return ""
    for beside in tape.placements(place.version, place.position + step, place.position + step + 1):
        try:
            other = tape.record(beside.record)
        except Damaged:
            break
        if other.label == record.label and (step > 0 or not record.label.extracted or may_run_on(other)):
            return other.text[:_CONTEXT] if step > 0 else other.text[-_CONTEXT:]
    return ""


def _phrases(text: str) -> Iterator[tuple[int, int, str, bool]]:
    """What lies between line breaks and sentences' ends, folded, with whether a sentence ends there."""
    start, long = 0, _TUNED.long_characters
    for end, stops in chain(((each.end(), not each.lastindex) for each in _BREAK.finditer(text)), [(len(text), True)]):
        for cut in _cuts(text, start, end) if end - start > long else ():
            if cut < end and (words := folded(text[start:cut])):
                yield start, cut, words, False
                start = cut
        if words := folded(text[start:end]):
            yield start, end, words, stops
        start = end


def _cuts(text: str, start: int, end: int) -> Iterator[int]:
    """After words that are chosen by their own letters, so that the cuts fall alike wherever the stretch begins."""
    for word in _WORD.finditer(text, start, end):
        if crc32(word[0].strip().casefold().encode()) % _WORDS_IN_A_CUT == 1:
            yield word.end()
