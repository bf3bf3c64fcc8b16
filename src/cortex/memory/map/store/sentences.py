"""Picks the sentences that can stand alone and say what some passages are about."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from cortex.memory.fences import widen
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.map.store.arrays import Floats
from cortex.memory.map.store.embedding import Lexicon
from cortex.memory.text.sentences import sentence_spans

_LONGEST = 320  # characters
_SHORTEST = 50  # bytes, so that a script of few, dense characters is not marked down
_LEANS_BACK = re.compile(
    r"(?:It|Its|They|Their|He|She|His|Her|That|These|Those|Such|But|And|Also|However|Thus|So|Then|Otherwise|Instead"
    r"|Therefore|Here|If|See|Note|For example|In addition|This(?! (?:module|document|chapter|section|page|guide)))\b"
)
_DEFINES = re.compile(r"\b(?:is an?|was an?|are the|provides|describes|implements|defines|documents|explains)\b")
_NOT_PROSE = re.compile(r"[^\w\s,.;:'’\"“”()`*\-，。、]|\d|_")
_CODE = re.compile(r">>>|^\.\. |[{}|]|==|--{2}|\w@\w|\S {4}\S|(?i:copyright|spdx)")


def sentences_of(passage: Passage) -> Iterator[Span]:
    """Its sentences, cut short where one is too long to be a line."""
    for start, end in sentence_spans(passage.text):
        if end - start > _LONGEST:
            space = passage.text.rfind(" ", start + _LONGEST // 2, start + _LONGEST)
            end = space if space > 0 else min(end, widen(passage.text, start, start + _LONGEST)[1])
        span = Span(passage, passage.start + start, passage.start + end).stripped()
        if any(map(str.isalnum, span.text)):
            yield span


def readability(sentence: str) -> float:
    """From 1 for a whole statement in prose, down towards 0 for code, a table's row or a fragment."""
    worth = min(1.0, len(sentence.encode()) / _SHORTEST) * max(
        0.1, 1 - 4 * len(_NOT_PROSE.findall(sentence)) / len(sentence)
    )
    worth *= 1 if sentence.rstrip("\"”')").endswith((".", "。")) else 0.8 if sentence.endswith("!") else 0.5
    worth *= 0.6 if sentence[0].islower() or sentence[:2] in ("- ", "* ") else 1
    worth *= 0.6 if sentence.count("`") > 8 or len(sentence) > _LONGEST * 0.8 else 1
    return worth * (0.3 if _CODE.search(sentence) else 1)


def telling(lexicon: Lexicon, passages: Iterable[Passage], direction: Floats) -> list[tuple[Span, Floats]]:
    """The sentences of some passages, each with its vector. First are those that best introduce a direction."""
    spans = [span for passage in passages for span in sentences_of(passage)]
    vectors = lexicon.embed(span.text for span in spans)
    scores = (0.1 + (vectors @ direction).clip(0)) * np.array(list(map(_introduces, spans)))
    return [(spans[place], vectors[place]) for place in np.argsort(-scores, kind="stable").tolist()]


def _introduces(span: Span) -> float:
    text, passage = span.text, span.passage
    worth = readability(text) * (0.65 if _LEANS_BACK.match(text) else 1) * (1.15 if _DEFINES.search(text) else 1)
    worth *= 0.1 if text.startswith(("#", ">")) else 1  # a heading says nothing, and quoted mail is another's
    is_early = passage.placement.position == 0 and passage.ordinal < 3 and not passage.label.extracted
    return float(worth * (1.3 if is_early else 1) * LOCK.search.model_written**passage.label.model_written)
