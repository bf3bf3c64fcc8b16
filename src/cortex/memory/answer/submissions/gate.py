"""Judges another reasoner's short answer. It passes the same fence as a reader's, and nothing is mended.

"Bob" is in "Alice paid Bob" whoever paid, so the span reader and the oracle, asked afresh, must also vouch for it.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from cortex import verify
from cortex.memory.answer.readers.span import SpanReader
from cortex.memory.fences import ClosedClaim, Oracle, complaint, cut_frame, stems, unstated
from cortex.memory.fences.answers import AnswerFence, ClosedAnswer
from cortex.memory.fences.calculations import called_for
from cortex.memory.fences.premises import merged, speaker_of, whole
from cortex.memory.fences.statements import derived, judged
from cortex.memory.fences.support import as_premise, places_in
from cortex.memory.ingest import Span
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.search import Corpus
from cortex.memory.search.excerpts import Excerpt, Excerpts
from cortex.memory.text.names import find_names
from cortex.memory.text.questions import Shape, is_yes_or_no, shape_of
from cortex.memory.text.statements import as_statement

_UNMARKED = "An independent reader does not find that the quotes give this in answer to the question."
_ASKS = re.compile(r"\b(?:what|which|who|whom|whose|when|where|how|why)\b", re.IGNORECASE)


class Gate:
    def __init__(self, corpus: Corpus, question: str, models: Models) -> None:
        self._question, self._excerpts = question, Excerpts(corpus)
        self._reader, self._oracle = SpanReader(models), Oracle(models)

    def judge(self, answer: str, spans: Sequence[Span], rule: str | None = None) -> ClosedClaim | str:
        """The answer as it closes on its quotes, or why it does not."""
        quotes = merged(map(whole, spans))
        if not quotes or not 0 < len(answer) <= LOCK.claims.most_characters:
            return "It has no quote." if answer and not quotes else "It is empty, or too long for an answer."
        called = called_for(self._question)
        if rule and rule != "date":
            return derived(answer, quotes, rule) if rule in called else f'The question does not ask for this "{rule}".'
        unasked = (derived(answer, quotes, name) for name in called if name in ("days", "sum", "difference", "order"))
        if claim := next((claim for claim in unasked if isinstance(claim, ClosedClaim)), None):
            return claim
        around = self._around(quotes)
        quoted = [
            replace(excerpt, lines=tuple(line for line in excerpt.lines if _is_in(line.span, quotes)))
            for excerpt in around
        ]
        closed = AnswerFence(self._question, quoted, self._oracle).close(answer)
        if (
            isinstance(closed, str) and not is_yes_or_no(self._question) and around
        ):  # it may be the reasoner's own words
            closed = ClosedAnswer(answer, [ClosedClaim(answer, "oracle", quotes)], places_in(quoted), "paraphrase")
        return closed if isinstance(closed, str) else self._unmended(answer, closed, around, quotes)

    def addresses(self, claim: ClosedClaim, spans: Sequence[Span]) -> bool:
        """A true sentence may be about something else. Only a request such as "tell me more" takes any."""
        question, around = self._question, self._around(spans)
        if not (_ASKS.search(question) or is_yes_or_no(question)):
            return True
        if re.match(r"(?i)why\b", question) and not stems(question) <= stems(claim.text) and not speaker_of(spans[0]):
            return not unstated(as_statement(question, claim.text), as_premise(places_in(around)))
        quoted = [place for place in places_in(around) if _is_in(place.line.span, spans)]
        asked, ours = stems(question), stems(claim.text if shape_of(question) is Shape.FACT else as_premise(quoted))
        marked = [proposal for proposal in self._reader.read(question, around) if proposal.signals["margin"] > 0]
        if marked and shape_of(question) is Shape.FACT:
            return asked <= ours or any(stems(proposal.text) - asked & ours for proposal in marked)
        # Having the question's names is not enough.
        plain = asked - stems(" ".join(find_names(question)))
        return all(2 * len(words & ours) >= len(words) for words in (asked, plain))

    def _around(self, quotes: Sequence[Span]) -> list[Excerpt]:
        found = dict.fromkeys(excerpt for quote in quotes for excerpt in self._excerpts.of(quote.passage))
        return [excerpt for excerpt in found if any(_is_in(line.span, quotes) for line in excerpt.lines)]

    def _unmended(
        self, answer: str, closed: ClosedAnswer, around: list[Excerpt], quotes: list[Span]
    ) -> ClosedClaim | str:
        claim, line = closed.claims[0], closed.places[0].line.span.text
        if closed.form in ("verdict", "file"):
            return claim
        if closed.left_out:
            return f"The quotes do not give these items: {'; '.join(closed.left_out)}."
        if (found := verify.find_span(answer, line)) and (frame := cut_frame(line, *found, self._question)):
            return complaint(frame, line)
        if claim.basis and claim.closure == "derived":
            [(_, words), *others] = claim.basis["terms"]
            if others or not words or not (closed.form == "words" or verify.agrees(answer, claim.text)):
                return "No rule that the question calls for gives this."
            return _UNMARKED if self._entailment(words, around) is None else claim
        own, others = as_premise(closed.places), [quote.text for quote in quotes if not _is_in(quote, claim.quotes)]
        names = find_names(" ".join([self._question, *others]))
        if closed.form == "words" and others and names and stems(own).isdisjoint(stems(" ".join(names))):
            return "Its passage shares no name with the question or with the other quotes."
        items = [item.text for item in closed.claims] if closed.form == "list" else [answer]
        scores = [score for item in items if (score := self._entailment(item, around, len(items) > 1)) is not None]
        if len(scores) < len(items):
            return _UNMARKED
        if closed.form == "words":
            return claim._replace(
                quotes=[*(quote for quote in quotes if not _is_in(quote, claim.quotes)), *claim.quotes]
            )
        objection = self._oracle.objection(answer, as_premise(closed.places))
        is_entailed = closed.form == "list" or min(scores) >= LOCK.oracle.entailment
        return (
            objection
            or (_UNMARKED if not is_entailed else "")
            or judged(answer, quotes, self._oracle.basis(min(scores)))
        )

    def _entailment(self, words: str, around: Sequence[Excerpt], is_item: bool = False) -> float | None:
        """The oracle's probability that the text gives this answer, if the oracle and the span reader vouch for it."""
        statement, premise = as_statement(self._question, words), as_premise(places_in(around))
        is_talk = any(speaker_of(excerpt.lines[0].span) for excerpt in around)  # it gives reasons with no "because"
        if unstated(statement, premise) and not is_talk:
            return None
        [stance], news = (
            self._oracle.stances([(premise, statement)]),
            stems(words) - stems(self._question) or stems(words),
        )
        marked = sorted(self._reader.read(self._question, around), key=lambda proposal: -proposal.signals["margin"])
        ours = [proposal for proposal in marked if news & stems(proposal.text)]
        if is_item:  # the reader marks only one item of a list in each excerpt
            return stance.entailment if ours or stance.entailment > LOCK.oracle.assent else None
        if not ours or (marked[0] is not ours[0] and marked[0].signals["margin"] > 0):
            return None
        is_sure = ours[0].signals["margin"] > 0 and stance.contradiction < LOCK.oracle.assent and not around[1:]
        return stance.entailment if is_sure or stance.entailment > LOCK.oracle.assent else None


def _is_in(span: Span, quotes: Sequence[Span]) -> bool:
    record = span.passage.record.entry
    return any(
        quote.passage.record.entry == record and quote.start < span.end and span.start < quote.end for quote in quotes
    )
