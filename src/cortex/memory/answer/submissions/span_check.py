"""Asks the independent reader a question of some quotes, and compares a proposed answer with what it marks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from cortex.memory.answer.readers.span import best_span
from cortex.memory.answer.submissions.hops import chains
from cortex.memory.fences import content_words, is_statement, name_runs, stems, widen
from cortex.memory.fences.premises import merged, premise, whole
from cortex.memory.ingest import Span
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.text.sentences import sentence_spans

if TYPE_CHECKING:
    from cortex.inference import SpanLogits

_TUNED = LOCK.gate


class Marking(NamedTuple):
    question: str
    text: str
    windows: list[SpanLogits]
    margin: float
    """How much likelier the reader finds its best words than no answer at all."""
    words: str

    def overlaps(self, answer: str) -> bool:
        """Do the two share most of their words? What the question itself says counts for nothing."""
        ours, theirs = self._news(answer), self._news(self.words)
        return 2 * len(ours & theirs) >= len(theirs) > 0 and 3 * len(ours & theirs) >= len(ours)

    def agrees_with(self, answer: str) -> bool:
        """Is it the marked words, give or take some detail?"""
        ours, theirs = self._news(answer), self._news(self.words)
        # One name or figure among several, as in "Alice paid Bob", may be the wrong one.
        left_out = [word for word in content_words(self.words) if word.stem in theirs - ours]
        is_particular = any(not self.words[word.start].islower() for word in left_out)
        is_one_thing = (
            len(name_runs(self.words)) < 2 and not is_statement(self.words) and not all(map(str.isdigit, ours))
        )
        return self.overlaps(answer) and (is_one_thing or not is_particular) and len(sentence_spans(answer)) == 1

    def _news(self, text: str) -> set[str]:
        return stems(text) - stems(self.question) or stems(text)

    def margin_of(self, answer: str) -> float:
        """The margin of the answer's own words, at the place where they do best."""
        if self.agrees_with(answer):
            return self.margin
        best = -math.inf
        for start, end in stretches(answer, self.text):
            for window in self.windows:
                inside = ((window.offsets[:, 1] > start) & (window.offsets[:, 0] < end)).nonzero()[0]
                if len(inside):
                    best = max(best, float(window.start[inside[0]] + window.end[inside[-1]]) - window.null)
        return best


class Marker:
    """Reads for one question. No text is read twice, and what is asked for together is read as one batch."""

    def __init__(self, question: str, models: Models) -> None:
        self._question, self._models = question, models
        self._markings: dict[tuple[str, str], Marking] = {}

    def mark(self, groups: Sequence[Sequence[Span]], question: str | None = None) -> list[Marking]:
        """Each group of quotes is read as one text, inside the passages that they come from."""
        asked = question or self._question
        pairs = [(asked, premise(merged(map(_in_its_passage, spans)), asked)) for spans in groups]
        fresh = [pair for pair in dict.fromkeys(pairs) if pair not in self._markings]
        for (_, text), windows in zip(fresh, self._models.reader.read(fresh) if fresh else [], strict=True):
            margin, start, end = max(best_span(window, 0) for window in windows)
            self._markings[asked, text] = Marking(asked, text, windows, margin, text[slice(*widen(text, start, end))])
        return [self._markings[pair] for pair in pairs]

    def hop(self, spans: Sequence[Span]) -> tuple[str, list[str]] | None:
        """A question about a described thing, with the name that the reader finds for it; and the names on the way."""
        for *steps, last in chains(self._question)[: _TUNED.chains]:
            found: list[str] = []
            for step in steps:
                best = max(self.mark([[span] for span in spans], _filled(step, found)), key=lambda each: each.margin)
                if best.margin < _TUNED.hop_margin:
                    break
                found.append(best.words)
            else:
                return _filled(last, found), found
        return None


def _filled(question: str, found: Sequence[str]) -> str:
    for number, words in enumerate(found, 1):
        question = question.replace(f"#{number}", words)
    return question


def _in_its_passage(span: Span) -> Span:
    passage = span.passage
    return whole(Span(passage, min(passage.start, span.start), max(passage.end, span.end)).stripped())


def stretches(answer: str, text: str) -> list[tuple[int, int]]:
    """Where a text has an answer's words in their order, whatever their case and endings, with little between."""
    wanted, words = [word.stem for word in content_words(answer)], content_words(text)
    places = []
    for first in (number for number, word in enumerate(words) if wanted and word.stem == wanted[0]):
        run = iter(words[first : first + len(wanted) + _TUNED.words_between * (len(wanted) > 2)])
        matched = [next((word for word in run if word.stem == stem), None) for stem in wanted]
        if last := matched[-1]:
            places.append(widen(text, words[first].start, last.end))
    return places
