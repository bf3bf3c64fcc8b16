"""Keeps apart documents that differ only in whom they concern.

Ask for one tenant's rent and any reader will take it from another's lease. So of look-alike documents, and of the
parts of a document that repeats itself, only those that have the question's names are evidence.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice

from cortex.memory.answer.evidence.names import Name, names_in
from cortex.memory.answer.evidence.sections import sections
from cortex.memory.answer.evidence.sources import same_form
from cortex.memory.fences.premises import sentences_of, speaker_of
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.search import Corpus, Scores, runs_on, same_document, with_context
from cortex.memory.text.analyzer import content_terms, terms
from cortex.memory.text.markup import row_name
from cortex.memory.text.names import find_speaker

_TUNED = LOCK.parties
_OWN = re.compile(r"\b(?:I|[Mm]y)\b")
_VOCATIVE = re.compile(r"\b[A-Z]\w+[,!]|, [A-Z]\w+[.?]")


class Parties:
    def __init__(self, corpus: Corpus, question: str, matches: Sequence[Passage]) -> None:
        self._corpus, self._question, self._matches = corpus, question, matches
        self.names, self._asked = names_in(question, matches), set(content_terms(question))
        self._spells = cache(lambda name, passage: name.is_in(with_context(passage, passage.text)))
        self._mentions: dict[tuple[Name, int, int], list[Passage]] = {}
        self._parts: list[tuple[Passage, list[Passage] | None]] = []

    def mention(self, name: Name, passage: Passage) -> Passage | None:
        """Where a passage's document has a name."""
        if self._spells(name, passage):
            return passage
        key = name, passage.placement.version, passage.placement.position // _TUNED.mentions
        if key not in self._mentions:
            having = self._corpus.having(name.terms, passage, _TUNED.records, _TUNED.mentions)
            self._mentions[key] = [other for other in having if self._spells(name, other)]
        mentions = self._mentions[key]
        if own := next((other for other in mentions if same_document(other, passage)), None):
            return own
        # An article or a conversation may be spread over rows. Rows that look alike are a table of different things.
        related = [other for other in mentions if runs_on(other, passage) and _is_prose(other)]
        return related[0] if related and not any(same_form(other, passage) for other in related) else None

    def naming(self, name: Name, passage: Passage) -> list[Span]:
        """The sentence in which it does, if any."""
        mention = self.mention(name, passage)
        return [sentence for sentence in (sentences_of(mention) if mention else ()) if name.is_in(sentence.text)][:1]

    def is_about(self, name: Name, passage: Passage) -> bool:
        """Does its document have the name at either end, as a preamble or a signature block has the parties?"""
        mention = self.mention(name, passage)
        if not (mention and same_document(mention, passage)):
            return False
        reach = LOCK.surroundings.end_passages
        ends = (len(list(islice(self._corpus.beside(mention, step), reach))) < reach for step in (-1, 1))
        return self._own_parts(passage) is not None or any(ends)

    def are_named_in(self, row: str) -> bool:
        return any(name.is_in(row_name(row)) for name in self.names)

    def other_parties(self, quotes: Sequence[Span]) -> list[str]:
        """The names that these lack, where other parties have documents of the same form, or another is speaking."""
        first, missing = quotes[0].passage, self.missing_from(quote.passage for quote in quotes)
        twins = [
            other for other in self._matches if missing and same_form(first, other) and not same_document(first, other)
        ]
        # A word that only the text spells with a capital may be no name at all.
        lacking = [
            name
            for name in missing
            if twins and (name.spelling in self._question or any(self.mention(name, twin) for twin in twins))
        ]
        return [name.spelling for name in lacking or self._only_addressed(quotes[0])]

    def unknown(self) -> list[str]:
        """Names, as the question spells them, that are nowhere in the text."""
        named = (
            name for name in self.names if name.spelling in self._question and not self._corpus.frequency(name.joined)
        )
        return [name.spelling for name in named if not any(map(self._corpus.frequency, name.terms))]

    def _only_addressed(self, quote: Span) -> list[Name]:
        """Ann's "Hi Bob, I got a dog" says nothing of Bob's pets. Her "I met Bob" is about him."""
        speaker, around = speaker_of(quote), (islice(self._corpus.beside(quote.passage, step), 1) for step in (-1, 1))
        if not speaker or not _OWN.search(quote.text) or any(name.is_in(speaker) for name in self.names):
            return []
        voices = [speaker_of(Span(other, other.start, other.end)) for side in around for other in side]
        spoken_of = _VOCATIVE.sub(" ", quote.text)
        return [name for name in self.names if any(map(name.is_in, voices)) and not name.is_in(spoken_of)]

    def missing_from(self, passages: Iterable[Passage]) -> list[Name]:
        quoted = list(passages)
        return [name for name in self.names if not any(self.mention(name, passage) for passage in quoted)]

    def select(self, found: Scores) -> Scores:
        """Leave out each passage that has a look-alike with more of the names."""
        if not self.names:
            return found
        versions = {passage.placement.version for passage in found}
        # A page that many contracts share is stored once, and belongs to each of them.
        found = {
            max([passage, *self._corpus.copies(passage, versions)], key=self._count): score
            for passage, score in found.items()
        }
        held = {passage: self._held(passage) for passage in found}
        pairs = [(one, other) for one in found for other in found if held[other] > held[one] and same_form(one, other)]
        # In "major vs minor" only one word may look like a name, and the other's row is wanted as well.
        asked = {passage: self._asked.intersection(terms(passage.text)) for passage in found}
        outdone = {one for one, other in pairs if not same_document(one, other) or asked[one] <= asked[other]}
        foreign = {one for one, other in pairs if not same_document(one, other)}
        kept = {
            passage: score
            for passage, score in found.items()
            if passage not in outdone and not any(same_document(passage, other) for other in foreign)
        }
        for passage in list(kept):
            kept |= dict.fromkeys(self._own_parts(passage) or (), kept[passage])
        return kept

    def concerns(self, span: Span) -> bool:
        """False for another party's part of a document that repeats itself."""
        parts = self._own_parts(span.passage)
        entry = span.passage.record.entry
        return parts is None or any(
            part.record.entry == entry and part.start < span.end and span.start < part.end for part in parts
        )

    def _count(self, passage: Passage) -> int:
        return len(self._held(passage))

    def _held(self, passage: Passage) -> set[tuple[Name, bool]]:
        """Each name counts again if it stands whole, so that Maple Cafe outranks Maple Cafe East."""
        mentions = {name: mention for name in self.names if (mention := self.mention(name, passage))}
        whole = {(name, True) for name, at in mentions.items() if name.is_whole_in(with_context(at, at.text))}
        return {(name, False) for name in mentions} | whole

    def _own_parts(self, passage: Passage) -> list[Passage] | None:
        if len(self.names) != 1 or (passage.label.thread and not passage.label.part):  # a message is one party's
            return None
        for other, parts in self._parts:
            if same_document(passage, other):
                return parts
        mention = self.mention(self.names[0], passage)
        parts = sections(self._corpus, self.names[0], mention, self._matches) if mention else None
        self._parts.append((passage, parts))
        return parts


def _is_prose(row: Passage) -> bool:
    label = row.label
    return bool(label.title or label.thread or label.author or find_speaker(row.text))
