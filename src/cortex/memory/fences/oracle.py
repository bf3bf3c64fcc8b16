"""The oracle: a pinned entailment model, which judges a paraphrase once rules have found nothing against it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from cortex.memory.fences import connections, register
from cortex.memory.fences.names import as_named_in, missing_name
from cortex.memory.fences.swaps import misplaced
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.text.numbers import missing_number
from cortex.memory.text.sentences import sentence_spans
from cortex.memory.text.words import stems

if TYPE_CHECKING:
    from cortex.inference import EntailmentModel

_TUNED = LOCK.oracle
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")  # the model takes 2,000 and 2000 for different numbers
_PIECE = re.compile(rf"\S.{{0,{_TUNED.window_characters // 4}}}(?!\S)|\S{{1,{_TUNED.window_characters}}}", re.DOTALL)


class Stance(NamedTuple):
    """How likely a text is to bear a statement out, and to contradict it. The rest is that it does neither."""

    entailment: float
    contradiction: float

    @property
    def supports(self) -> bool:
        return bool(self.entailment >= _TUNED.entailment and self.contradiction <= _TUNED.contradiction)


class Oracle:
    def __init__(self, models: Models) -> None:
        self._models = models

    @property
    def _model(self) -> EntailmentModel:
        return self._models.entailment

    def stances(self, pairs: Sequence[tuple[str, str]]) -> list[Stance]:
        """The model's word alone on each (text, statement). In a long text, the window that takes most of a side."""
        plain = [(_THOUSANDS.sub("", text), _THOUSANDS.sub("", as_named_in(text, said))) for text, said in pairs]
        rows = self._model.judge(plain) if pairs else []
        decided = (each[each[:, 1].argmin()] for each in rows)
        return [Stance(float(entailment), float(contradiction)) for entailment, _, contradiction in decided]

    def objection(self, claim: str, evidence: str) -> str | None:
        """Why no judgement can close this claim, in words that say what to mend."""
        if not stems(claim) or not stems(evidence):
            return "There are no words to judge."
        if number := missing_number(claim, evidence):
            return f'The text does not have the number "{number}".'
        if name := missing_name(claim, evidence, self._model.is_common):
            return f'The text does not name "{name}".'
        if swap := misplaced(claim, evidence):
            return 'The claim has "{}" where the text has "{}".'.format(*swap)
        if register.adds_denial(claim, evidence):
            return "The claim denies something, and the text does not."
        if frame := register.dropped_frame(claim, evidence):
            return register.complaint(frame, evidence)
        if link := connections.unstated(claim, evidence):
            word = claim[link.place.start : link.place.stop]
            return f'The text does not connect these things as "{word}" does. Claim each of them alone.'
        return None

    def basis(self, score: float) -> dict[str, Any]:
        return self._models.basis(_TUNED.model, score)


def windows(text: str) -> Iterator[tuple[int, int]]:
    """Runs of whole sentences that overlap by half and cover the text. Rules and the model see the same one."""
    sentences, reached = _pieces(text), 0
    for number, (start, _) in enumerate(sentences):
        if start < reached:
            continue
        last = number
        while last + 1 < len(sentences) and sentences[last + 1][1] - start <= _TUNED.window_characters:
            last += 1
        end = sentences[last][1]
        yield register.in_full(text, start, end)
        if last + 1 == len(sentences):
            return
        reached = min((start + end) // 2, sentences[last][0])


def _pieces(text: str) -> list[tuple[int, int]]:
    """Sentences. One that is longer than a window is cut between words."""
    pieces: list[tuple[int, int]] = []
    for start, end in sentence_spans(text):
        is_long = end - start > _TUNED.window_characters
        pieces += [each.span() for each in _PIECE.finditer(text, start, end)] if is_long else [(start, end)]
    return pieces


def parts_for(claim: str, text: str) -> Iterator[str]:
    """A short text whole. Of a long one, each window or sentence that has enough of the claim's words.

    The model can miss one sentence among many on other matters, so one that has most of them is also shown alone.
    """
    if len(text) <= _TUNED.window_characters:
        yield text
        return
    wanted = stems(claim)
    for spans, share in (_pieces(text), _TUNED.alone), (windows(text), _TUNED.least_shared):
        for start, end in spans:
            if len(wanted & stems(text[start:end])) >= share * len(wanted):
                yield text[slice(*register.in_full(text, start, end))]
