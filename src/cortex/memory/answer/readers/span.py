"""The span reader: an encoder that marks the answer in each excerpt, or finds none. It takes a tenth of a second."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cortex.memory.answer.readers.protocol import Proposal
from cortex.memory.fences import widen
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.search.excerpts import Excerpt
from cortex.memory.text.questions import in_latin_script, timeless

if TYPE_CHECKING:
    from cortex.inference import SpanLogits

_TUNED = LOCK.reader


class SpanReader:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._read: dict[Excerpt, Proposal | None] = {}

    def read(self, question: str, excerpts: Sequence[Excerpt]) -> list[Proposal]:
        """The best words of each excerpt. Its `margin` is how much likelier they are than no answer, in logits."""
        if not in_latin_script(question):
            return []
        unread = [excerpt for excerpt in excerpts if excerpt not in self._read]
        readings = (
            self._models.reader.read([(_as_asked_of(excerpt, question), excerpt.in_context) for excerpt in unread])
            if unread
            else []
        )
        self._read |= zip(unread, map(_marked, unread, readings), strict=True)
        return [proposal for excerpt in excerpts if (proposal := self._read[excerpt])]


def _as_asked_of(excerpt: Excerpt, question: str) -> str:
    """A clause says "the Tenant" where the question has the name, so the role takes the name's place."""
    for name in excerpt.about:
        defined = (
            re.search(rf"(?i){re.escape(name)}[^()]{{0,20}}\((?:the )?[\"“](\w+)", span.text)
            for span in excerpt.mentions
        )
        role = next((found[1] for found in defined if found), "party")
        question = re.sub(rf"(?i)(?:the )?{re.escape(name)}", f"the {role}", question)
    return timeless(question).rstrip("? ") + "?"  # as all were that it learnt from


def _marked(excerpt: Excerpt, windows: list[SpanLogits]) -> Proposal | None:
    text, at = excerpt.text, 0
    margin, start, end = max(best_span(window, len(excerpt.in_context) - len(text)) for window in windows)
    for line in excerpt.lines:
        at = text.index(line.text, at) + len(line.text)
        if start < at:
            words = text[slice(*widen(text, start, min(end, at)))].strip(" ,;:")
            # It cannot tell a mail's sender from its recipient, and a question states nothing.
            is_statement = not line.text.startswith("From: ") and not line.text.endswith("?")
            return (
                Proposal(words, "span", {"margin": margin}, line)
                if is_statement and any(map(str.isalnum, words))
                else None
            )
    return None


def best_span(window: SpanLogits, skip: int) -> tuple[float, int, int]:
    """The margin and the characters of the likeliest answer, counted from `skip`."""
    import numpy as np

    first = int(np.searchsorted(window.offsets[:, 0], skip))
    starts, ends, offsets = window.start[first:], window.end[first:], window.offsets[first:] - skip
    if not len(starts):
        return -np.inf, 0, 0
    padded = np.concatenate([ends, np.full(_TUNED.longest_tokens - 1, -np.inf)])
    scores = starts[:, None] + np.lib.stride_tricks.sliding_window_view(padded, _TUNED.longest_tokens)
    start, extra = np.unravel_index(scores.argmax(), scores.shape)
    return float(scores.max()) - window.null, int(offsets[start, 0]), int(offsets[start + extra, 1])
