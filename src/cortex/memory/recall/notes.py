"""Turns what a seat wrote into a closed note. What is nearly right is mended, and the rest is dropped."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from cortex.memory.fences import Span
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.recall import prompts, reader
from cortex.memory.recall.findings import Finding
from cortex.memory.recall.outcome import Outcome
from cortex.verify import find_span

if TYPE_CHECKING:
    from cortex.memory.recall.inquiry import Inquiry

Note = tuple[Finding | None, list[str]]
"""What closed, if anything, and why the rest did not."""


def close_quoted(inquiry: Inquiry, question: str, seat: Sequence[Passage], reply: str) -> Note:
    """A bare answer. Its quote is any sentence before the seat that has those words."""
    from cortex.memory.recall.closing import close_answers

    answer = reply.strip().removeprefix("Answer:").strip(" \n\"'“”.,;:")
    if not answer or answer.lower() == prompts.UNKNOWN:
        return None, []
    places = (
        _sentences(answer, [passage])
        or ([] if answer.lower() not in ("yes", "no") else [Span(passage, passage.start, passage.end).stripped()])
        for passage in seat
    )
    quotes = list(islice((span for spans in places for span in spans), LOCK.choir.places))
    for claim in close_answers(question, [(answer, [quote]) for quote in quotes], inquiry.models):
        if claim:
            return _finding(Outcome([claim])), []
    return None, [f"“{answer[:80]}” is not what the text says in answer."]


def close_reasoned(inquiry: Inquiry, question: str, seat: Sequence[Passage], reply: str) -> Note:
    raise NotImplementedError


def _sentences(words: str, seat: Sequence[Passage]) -> list[Span]:
    """The whole sentences around these words, where each passage first has them."""
    found = ((passage, find_span(words, passage.text)) for passage in seat)
    return [reader.whole_sentences(Span(each, each.start + at[0], each.start + at[1])) for each, at in found if at]


def _finding(said: Outcome) -> Finding:
    first, *others = said.claims
    quote = first.quotes[-1]
    at = find_span(first.text, quote.text) if first.closure == "verbatim" else None
    claim = Span(quote.passage, quote.start + at[0], quote.start + at[1]) if at else quote
    is_plain = at and not others and len(first.quotes) == 1
    return Finding(claim, quote, confidence=1.0, standing=0.0, said=None if is_plain else said)
