"""The claim fence: a claim gets out if the evidence has its words, a rule derives it, or the oracle finds it there."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from cortex import verify
from cortex.errors import InputError
from cortex.memory.fences import connections, register
from cortex.memory.fences.derived import Basis, derivation
from cortex.memory.fences.oracle import Oracle, parts_for, windows
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.text.sentences import sentence_spans
from cortex.memory.text.words import PREPOSITIONS, is_statement, stems

Closure = Literal["verbatim", "derived", "oracle"]

_MID_PHRASE = re.compile(rf"(?:\b(?:{'|'.join(PREPOSITIONS)})(?: the| an?)?|\w['’]s)\s+\Z")


class Fence:
    """With `oracle`, a pinned local model judges paraphrases. Without it, no model takes part."""

    def __init__(self, oracle: bool = False, *, models_folder: Path | None = None) -> None:
        self._oracle = Oracle(Models(models_folder)) if oracle else None

    def close(self, claim: str, evidence: Iterable[str]) -> Closure | None:
        """How a claim is borne out by these texts, or None if it is not."""
        texts = list(evidence) if isinstance(evidence, Iterable) and not isinstance(evidence, str) else None
        if texts is None or not all(isinstance(each, str) for each in (claim, *texts)):
            raise InputError("The claim is a text, and the evidence is a list of texts, even when there is one.")
        if any(asserted(claim, text) for text in texts):
            return "verbatim"
        if len(claim) > LOCK.claims.most_characters:
            return None
        if any((basis := derivation(claim, group)) and rests_on_facts(basis, group) for group in _groups(texts)):
            return "derived"
        return self._in_order(claim, texts) or ("oracle" if self._is_paraphrase(claim, texts) else None)

    def _is_paraphrase(self, claim: str, texts: Sequence[str]) -> bool:
        if (oracle := self._oracle) is None:
            return False
        parts = (part for text in texts for part in parts_for(claim, text))
        return any(
            not oracle.objection(claim, part)
            and not verify.oracle_objection(claim, [verify.Evidence(part)])
            and oracle.stances([(part, claim)])[0].supports
            for part in parts
        )

    def _in_order(self, claim: str, texts: Sequence[str]) -> Closure | None:
        """ "A after B" closes if each of the two does, on sentences whose dates are in that order."""
        if not (events := connections.two_events(claim)):
            return None
        wanted = stems(claim)
        near = ((text, a, b) for text in texts for a, b in sentence_spans(text) if wanted & stems(text[a:b]))
        spans = ((text, register.in_full(text, a, b)) for text, a, b in near)
        dated = [text[a:b] for text, (a, b) in spans if verify.dates_in(verify.Evidence(text[a:b]))]
        later, earlier = (
            [each for each in dated if asserted(event, each) or self._is_paraphrase(event, [each])] for event in events
        )
        if not connections.dated_in_order(events, later, earlier):
            return None
        return "derived" if asserted(events[0], later[0]) and asserted(events[1], earlier[0]) else "oracle"


def _groups(texts: list[str]) -> Iterable[list[str]]:
    """What a rule may draw its terms from: all the texts if they are short, or else one window at a time."""
    if sum(map(len, texts)) <= 2 * LOCK.oracle.window_characters:
        return [texts]
    return ([text[start:end]] for text in texts for start, end in windows(text))


def asserted(claim: str, text: str) -> tuple[int, int] | None:
    """The first place where a text has a claim's very words and means them as the claim does."""
    at = 0
    while found := verify.find_span(claim, text[at:]):
        start, at = at + found[0], at + found[1]
        # "The brother of Ada is a doctor" has the words of "Ada is a doctor".
        beheaded = _MID_PHRASE.search(text, max(start - 20, 0), start) and is_statement(claim)
        if not beheaded and not register.cut_frame(text, start, at):
            return start, at
    return None


def rests_on_facts(basis: Basis, texts: Sequence[str]) -> bool:
    """A sum of a guess and a denied figure is no fact."""
    return all(not words or asserted(words, texts[number]) for number, words in basis["terms"])


def widen(text: str, start: int, end: int) -> tuple[int, int]:
    """Grow a span until neither end cuts a word or a number."""
    while verify.splits_a_word(text, start):
        start -= 1
    while verify.splits_a_word(text, end):
        end += 1
    return start, end
