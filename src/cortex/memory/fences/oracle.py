"""The oracle: a pinned entailment model, which judges a paraphrase once rules have found nothing against it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cortex.memory.fences import connections, register
from cortex.memory.fences.figures import missing_number
from cortex.memory.fences.names import as_named_in, missing_name
from cortex.memory.fences.places import misplaced
from cortex.memory.fences.wording import stems
from cortex.memory.ingest import sentence_spans
from cortex.memory.lock import LOCK

if TYPE_CHECKING:
    from cortex.inference import EntailmentModel

_TUNED = LOCK.oracle
_PIECE = re.compile(rf"\S.{{0,{_TUNED.window_characters // 4}}}(?!\S)|\S{{1,{_TUNED.window_characters}}}", re.DOTALL)


class Stance(NamedTuple):
    """How likely a text is to bear a statement out, and to contradict it. The rest is that it does neither."""

    entailment: float
    contradiction: float

    @property
    def supports(self) -> bool:
        return bool(self.entailment >= _TUNED.entailment and self.contradiction <= _TUNED.contradiction)


def locate(pin: dict[str, str], folder: Path | None) -> tuple[str, str | None]:
    """What to load a pinned model by: its place in a folder of the user's, or its name and revision."""
    return (str(folder.expanduser() / pin["name"]), None) if folder else (pin["name"], pin["revision"])


def judgement(pin: dict[str, str], folder: Path | None, score: float) -> dict[str, Any]:
    """What a certificate records of a model's judgement. Nothing shows which revision a folder holds."""
    return {"model": pin["name"], "revision": "a local copy" if folder else pin["revision"], "score": round(score, 4)}


class Oracle:
    """The model is loaded when it is first needed."""

    def __init__(self, folder: Path | None = None, device: str | None = None) -> None:
        self._folder, self._device = folder, device

    @cached_property
    def _model(self) -> EntailmentModel:
        from cortex.inference import EntailmentModel

        return EntailmentModel.load(*locate(_TUNED.model, self._folder), self._device)

    def stances(self, pairs: Sequence[tuple[str, str]]) -> list[Stance]:
        """The model's word alone on each (text, statement). In a long text, the window that takes most of a side."""
        rows = self._model.judge([(text, as_named_in(text, statement)) for text, statement in pairs]) if pairs else []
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
        return judgement(_TUNED.model, self._folder, score)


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
