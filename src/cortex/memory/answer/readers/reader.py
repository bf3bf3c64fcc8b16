"""The reader: marks the words of a passage that answer a question, or the sentences that decide it."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from cortex.memory.answer.readers.excerpts import Excerpt
from cortex.memory.fences import widen
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.text.sentences import sentence_spans

if TYPE_CHECKING:
    from cortex.inference import SpanLogits

_TUNED = LOCK.reader
_ANNOUNCES = re.compile(r"\A#{1,6} |(?:^|\n)[-=~^*]{3,}\Z|\?\Z")  # a heading or a question decides nothing
_LOOSE_ENDS = " \t\r\n,;:"


class Mark(NamedTuple):
    span: Span
    margin: float
    """How much likelier the reader finds this answer than none at all, as a difference of logits."""


def mark_answers(excerpts: Sequence[Excerpt], models: Models) -> list[Mark]:
    """The best span in each excerpt.

    A reader doubts that "the client" is the Acme of the line above. If it marks the same words when the name is left
    out of the question, the surer of its two readings counts.
    """
    asked = [
        (excerpt, question) for excerpt in excerpts for question in dict.fromkeys((excerpt.question, excerpt.nameless))
    ]
    readings = models.reader.read([(question, excerpt.preface + excerpt.prose.text) for excerpt, question in asked])
    marks: dict[Passage, Mark] = {}
    for (excerpt, _), windows in zip(asked, readings, strict=True):
        mark = _mark(excerpt, windows)
        first = marks.setdefault(excerpt.passage, mark)
        if mark.span == first.span and mark.margin > first.margin:
            marks[excerpt.passage] = mark
    return list(marks.values())


def _mark(excerpt: Excerpt, windows: list[SpanLogits]) -> Mark:
    margin, start, end = max(best_span(window, len(excerpt.preface)) for window in windows)
    origins = [origin for origin in excerpt.prose.origins[start:end] if origin is not None]
    if not origins:
        return Mark(Span(excerpt.passage, excerpt.passage.start, excerpt.passage.start), -math.inf)
    return Mark(_tidied(Span(excerpt.passage, origins[0], origins[-1] + 1)), margin)


def best_span(window: SpanLogits, skip: int) -> tuple[float, int, int]:
    import numpy as np

    first = int(np.searchsorted(window.offsets[:, 0], skip))
    starts, ends, offsets = window.start[first:], window.end[first:], window.offsets[first:] - skip
    if not len(starts):
        return -np.inf, 0, 0
    padded = np.concatenate([ends, np.full(_TUNED.longest_tokens - 1, -np.inf)])
    scores = starts[:, None] + np.lib.stride_tricks.sliding_window_view(padded, _TUNED.longest_tokens)
    start, extra = np.unravel_index(scores.argmax(), scores.shape)
    return float(scores.max()) - window.null, int(offsets[start, 0]), int(offsets[start + extra, 1])


def _tidied(span: Span) -> Span:
    text = span.passage.record.text
    start = span.end - len(span.text.lstrip(_LOOSE_ENDS))
    return Span(span.passage, *widen(text, start, start + len(span.text.strip(_LOOSE_ENDS))))


def sentences_of(passage: Passage) -> list[Span]:
    """The whole sentences that a passage has any part of."""
    text, reach = passage.record.text, LOCK.passages.most_characters
    # A sentence can run over a passage's edge only where that is not a blank line.
    low = max(text.rfind("\n\n", 0, passage.start), passage.start - reach, 0)
    bounds = ((low + start, low + end) for start, end in sentence_spans(text[low : passage.end + reach]))
    return [Span(passage, start, end) for start, end in bounds if start < passage.end and end > passage.start]


def whole_sentences(span: Span) -> Span:
    around = [each for each in sentences_of(span.passage) if each.start < span.end and each.end > span.start]
    start, end = min(each.start for each in [span, *around]), max(each.end for each in [span, *around])
    return Span(span.passage, *widen(span.passage.record.text, start, end))


def deciding_sentences(excerpt: Excerpt, models: Models, around: Span | None = None) -> Span:
    """The shortest run of sentences that answers about as well as any: one that holds `around`, if that is given."""
    sentences = sentences_of(excerpt.passage)
    sentences = [each for each in sentences if not _ANNOUNCES.search(each.text)] or sentences
    if around is None:
        scores = models.reranker.score([(excerpt.question, excerpt.preface + each.text) for each in sentences])
        around = sentences[int(scores.argmax())]
    core = whole_sentences(around)
    before = [each for each in sentences if each.end <= core.start][-1:]
    after = [each for each in sentences if each.start >= core.end][: _TUNED.following_sentences]
    runs = [Span(core.passage, first.start, last.end) for first in (core, *before) for last in (core, *after)]
    runs = [run for run in runs if not run.text.endswith(":")] or runs  # it would stop just before the point
    runs = [run for run in runs if run.end - run.start <= _TUNED.longest_quote_characters] or [core]
    scores = models.reranker.score([(excerpt.question, excerpt.preface + run.text) for run in runs])
    good = [run for run, score in zip(runs, scores, strict=True) if score >= scores.max() - _TUNED.slack]
    return whole_sentences(min(good, key=lambda run: run.end - run.start))
