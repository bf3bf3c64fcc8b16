"""Cuts stretches out of a text and keeps the rest of it, at an erasure and whenever its file is added again."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from cortex.memory.erasure.history import readable
from cortex.memory.erasure.marks import Span, phrases_holding
from cortex.memory.erasure.needle import Needle
from cortex.memory.lock import LOCK
from cortex.memory.tape import RECORD_BYTES, Document, Label, Record, Tape


def is_row(label: Label, line: int | None) -> bool:
    """A row, a mail or a turn is about one thing, so it goes whole. A note, a page or a chapter is not."""
    return label.extracted and not label.page and line is not None


def cuts_in(tape: Tape, records: Collection[int], needle: Needle) -> dict[int, list[Span]]:
    """Of these records, those that can lose the needle and keep something, with what they lose."""
    cuts, size = {}, tape.size()
    for record in readable(tape, records):
        place = tape.last_placement(record.entry, size)
        if not is_row(record.label, place.line) and (spans := phrases_holding(tape, record, place, needle)):
            rest = [each.text for each in without(Document(record.text, record.label), spans)]
            if rest and not any(map(needle.is_in, rest)):
                cuts[record.entry] = spans
    return cuts


def without(document: Document, gaps: Iterable[Span]) -> Iterator[Document]:
    """What lies between the gaps, each part with its own line."""
    text, line, start = document.text, document.line, 0
    for end, resume in [*gaps, (len(text), len(text))]:
        if text[start:end].strip():
            yield replace(document, text=text[start:end], line=line)
        if line and not document.label.extracted:
            line += text.count("\n", start, resume)
        start = resume


class Survivors:
    """The records that an erasure left. A gap may reach into them: a sentence runs over its edge, or a line recurs."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._forwards = sorted(record.text for record in records)
        self._backwards = sorted(text[::-1] for text in self._forwards)

    def spare(self, text: str, start: int, end: int) -> Iterator[Span]:
        """The parts of a gap that are none of theirs."""
        context = LOCK.erasure.short_characters
        if not self._forwards:
            yield start, end
            return
        # One that begins before the gap ends in it, which is the same search in the mirror.
        reach = min(end - start, RECORD_BYTES)
        mirror = text[max(start - context, 0) : start + reach][::-1]
        start += next((reach - at for at in range(reach) if _fit(self._backwards, mirror[at:]) >= reach - at), 0)
        at = max(start, end - RECORD_BYTES)
        while at < end:
            length = _fit(self._forwards, text[at : end + context])
            # A short record must not be found in the end of an erased word.
            if length >= context or (length and not text[at - 1 : at].isalnum()):
                if start < at:
                    yield start, at
                start = at = at + length
            else:
                at += 1
        if start < end:
            yield start, end


def _fit(records: list[str], text: str) -> int:
    """How far a text agrees with one of the sorted records, if that is to the end of either and no mere chance."""
    place = bisect_left(records, text)
    if place < len(records) and records[place].startswith(text):
        return len(text) if len(text) > LOCK.erasure.short_characters or records[place] == text else 0
    return len(records[place - 1]) if place and text.startswith(records[place - 1]) else 0
