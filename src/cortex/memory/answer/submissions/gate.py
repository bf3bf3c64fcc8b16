"""The gate for short answers. "Bob" is in "Alice paid Bob" whoever paid, so the words being there is not enough:
the reader, which is asked the question afresh, must mark them too, or nearly so with the oracle's assent.
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from cortex import verify
from cortex.memory.answer.submissions import derived as reckoning
from cortex.memory.answer.submissions.span_check import Marker, Marking, stretches
from cortex.memory.fences import ClosedClaim, Spellings, complaint, cut_frame, missing_number, name_runs, stems
from cortex.memory.fences.oracle import Oracle
from cortex.memory.fences.premises import merged, premise, speaker_of, speaks_of_self, whole
from cortex.memory.fences.verdicts import Verdict, judged, refused
from cortex.memory.ingest import Span
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.text.questions import asks_why
from cortex.memory.text.statements import as_assertion, as_statement

_TUNED = LOCK.gate
_YES_OR_NO = re.compile(r"(yes|no)(?:[.!]?|[,.!] .*)", re.IGNORECASE | re.DOTALL)
_ITEMS = re.compile(r"[,;] (?:and )?| and ")
_APART = re.compile(r"[,;.!?&/\n]|\b(?:and|or|plus|with|as well as|like|then)\b")
_UNMARKED = "An independent reader does not find that the quotes give this in answer to the question."
_GREETING = re.compile(r"\b(?:Hey|Hi|Hello|Dear|Thanks|Wow|Yo),? \w+|, \w+[.!?,]|\b\w+, (?=I\b)")


class Gate:
    def __init__(self, question: str, models: Models) -> None:
        self._question, self._models = question, models
        self.marker = Marker(question, models)

    def judge(self, answer: str, spans: Sequence[Span], rule: str | None = None) -> Verdict:
        answer, quotes = answer.strip(), merged(map(whole, spans))
        if not quotes or not 0 < len(answer) <= LOCK.claims.most_characters:
            return refused("It has no quote." if answer and not quotes else "It is empty, or too long for an answer.")
        if (said := _YES_OR_NO.fullmatch(answer)) and (assertion := as_assertion(self._question)):
            return reckoning.yes_or_no(said[1].title(), assertion, quotes, self._models)
        if verdict := reckoning.reckoned(self._question, answer, quotes, rule, self.marker):
            return verdict
        if (verdict := self._quoted(answer, quotes)) and verdict.claim:
            return verdict
        return _best([verdict or self._reworded(answer, quotes), self._listed(answer, quotes)])

    def _quoted(self, answer: str, quotes: Sequence[Span]) -> Verdict | None:
        """None if no quote has the answer's words."""
        verdicts = [self._at(answer, place, quotes) for place in islice(_places(answer, quotes), _TUNED.places)]
        return _best(verdicts) if verdicts else None

    def _at(self, answer: str, place: Span, quotes: Sequence[Span]) -> Verdict:
        sentence = whole(place)
        others = [quote for quote in quotes if quote.passage is not place.passage]
        if not self._is_vouched_for(answer, sentence, quotes):
            return refused(_UNMARKED)
        if not (
            frame := cut_frame(sentence.text, place.start - sentence.start, place.end - sentence.start, self._question)
        ):
            return Verdict(ClosedClaim(place.text, "verbatim", [*others, sentence]))
        mended = (
            None
            if frame.kind in ("denial", "question")
            else ClosedClaim(sentence.text, "verbatim", [*others, sentence])
        )
        return Verdict(mended, complaint(frame, sentence.text))

    def _is_vouched_for(self, answer: str, sentence: Span, quotes: Sequence[Span], within: float = 0) -> bool:
        """The reader's best words, or a close second that the oracle finds entailed."""
        if self._is_anothers(sentence) or self._is_unlinked(sentence, quotes) or self.only_follows(sentence):
            return False
        for marking, bar in self._markings(answer, sentence, quotes):
            margin = marking.margin_of(answer)
            behind = marking.margin - margin
            is_best = marking.agrees_with(answer) or behind < within
            if margin > bar and is_best:
                return True
            if margin > bar - _TUNED.assisted and behind <= within + _TUNED.second:
                statement = as_statement(marking.question, answer)
                if (
                    Oracle(self._models).stances([(premise([sentence], statement), statement)])[0].entailment
                    > LOCK.oracle.assent
                ):
                    return True
        return False

    def _markings(self, answer: str, sentence: Span, quotes: Sequence[Span]) -> Iterator[tuple[Marking, float]]:
        """Readings that can vouch for an answer, each with the margin that it needs."""
        several = len({quote.passage for quote in quotes}) > 1
        # The reader learnt on single paragraphs of Wikipedia, and is less sure of talk and of what takes several.
        bar = _TUNED.loose_margin if several or speaker_of(sentence) else _TUNED.margin
        if several and (hop := self.marker.hop(quotes)):
            question, passed = hop
            if any(stems(answer) <= stems(each) for each in passed):
                return  # it is only a step on the way
            yield self.marker.mark([[sentence]], question)[0], _TUNED.hop_margin
            bar = _TUNED.margin
        yield self.marker.mark([quotes])[0], bar
        if several:
            yield self.marker.mark([[sentence]])[0], _TUNED.alone_margin

    def only_follows(self, sentence: Span) -> bool:
        """Asked why, a reader takes whatever stands next to the effect, whether or not the text joins the two."""
        if not asks_why(self._question) or speaker_of(sentence):  # talk gives its reasons with no such words
            return False
        text = sentence.passage.record.text
        following = whole(Span(sentence.passage, sentence.start, min(sentence.end + 3, len(text)))).text
        has_the_effect = stems(sentence.text) & (stems(self._question) - name_stems(self._question))
        return not (has_the_effect or verify.gives_a_cause(following))

    def _is_unlinked(self, sentence: Span, quotes: Sequence[Span]) -> bool:
        """Of several passages, the answer's must share a name with the question or with another quote."""
        passage = sentence.passage
        others = [premise([quote], "") for quote in quotes if quote.passage is not passage]
        if not others or not name_runs(self._question):
            return False
        own = premise([Span(passage, passage.start, passage.end)], "")
        return all(name_stems(text).isdisjoint(stems(own)) for text in (self._question, *others))

    def _is_anothers(self, sentence: Span) -> bool:
        """Asked what Ada did, "I adopted a dog" does not answer if Bob says it, even to Ada."""
        speaker, asked = speaker_of(sentence), name_runs(self._question)
        if not (speaker and asked and speaks_of_self(sentence)) or any(map(Spellings(speaker).has, asked)):
            return False
        return not all(map(Spellings(_GREETING.sub(" ", sentence.text)).has, asked))

    def _listed(self, answer: str, quotes: Sequence[Span]) -> Verdict | None:
        """Each item must be quoted and vouched for. That they make one answer is the reader's judgement."""
        items = [item for item in _ITEMS.split(answer.rstrip(".")) if stems(item)]
        if not 1 < len(items) <= _TUNED.items:
            return None
        found = {item: self._item(item, quotes) for item in items}
        places = [place for place in found.values() if place]
        if len(places) < 2 or not _stand_together(places):
            return None
        [marking] = self.marker.mark([quotes])
        basis = self._models.basis(LOCK.models.reader, 1 / (1 + math.exp(-marking.margin)))
        verdict = judged(", ".join(place.text for place in places), merged(map(whole, places)), basis)
        unfound = "; ".join(item for item, place in found.items() if not place)
        return verdict._replace(reason=f"The quotes do not give these items: {unfound}.") if unfound else verdict

    def _item(self, item: str, quotes: Sequence[Span]) -> Span | None:
        for place in islice(_places(item, quotes), _TUNED.places):
            is_framed = cut_frame(place.passage.record.text, place.start, place.end, self._question)
            if not is_framed and self._is_vouched_for(item, whole(place), quotes, _TUNED.item_within):
                return place
        return None

    def _reworded(self, answer: str, quotes: Sequence[Span]) -> Verdict:
        """An answer in other words needs both judges: the reader for the place, and the oracle for the sense."""
        [marking], oracle = self.marker.mark([quotes]), Oracle(self._models)
        marked = next(_places(marking.words, quotes), None)
        overlaps = (stems(answer) & stems(marking.words)) - stems(self._question)
        if not (marked and overlaps) or marking.margin < _TUNED.loose_margin or self._is_anothers(whole(marked)):
            return refused(_UNMARKED)
        sentence = whole(marked)
        evidence, statement = premise([sentence], f"{self._question} {answer}"), as_statement(self._question, answer)
        # The question's own names and connectives are no part of what the answer claims.
        if objection := oracle.objection(answer, evidence):
            return refused(objection)
        [stance] = oracle.stances([(evidence, statement)])
        if stance.supports:
            return judged(answer, [sentence], oracle.basis(stance.entailment))
        is_near = marking.overlaps(answer) and stance.contradiction < LOCK.oracle.assent
        mended = self._at(marking.words, marked, quotes).claim if is_near else None
        return Verdict(mended, f'It says more than the text does. Keep to the text\'s words: "{marked.text}".')


def name_stems(text: str) -> set[str]:
    return stems(" ".join(word for run in name_runs(text) for word in run))


def _stand_together(places: Sequence[Span]) -> bool:
    """Items from one sentence must be a list there too. "Alice paid Bob" does not make "Alice, Bob" the payers."""
    ordered = sorted(places, key=lambda each: (each.passage.record.entry, each.start))
    neighbours = ((a, b) for a, b in pairwise(ordered) if a.passage is b.passage and a.end <= b.start)
    return all(_APART.search(a.passage.record.text, a.end, b.start) for a, b in neighbours)


def _best(verdicts: Sequence[Verdict | None]) -> Verdict:
    """One that closes as it was made, or else the fullest that was mended, or else the first refusal."""
    return max(filter(None, verdicts), key=lambda each: (not each.reason, len(each.claim.text) if each.claim else 0))


def _places(answer: str, quotes: Sequence[Span]) -> Iterator[Span]:
    """Where the quotes have an answer: exactly if they do, or else but for case, endings and little words."""
    for quote in quotes:
        exact = verify.find_span(answer, quote.text) or verify.find_span(answer.rstrip("."), quote.text)
        near = [each for each in stretches(answer, quote.text) if not exact or each[0] >= exact[1]]
        for start, end in [exact, *near] if exact else near:
            place = Span(quote.passage, quote.start + start, quote.start + end)
            denials = {bool(re.search(verify.NEGATION, each)) for each in (answer, place.text)}
            if len(denials) == 1 and not missing_number(answer, place.text):
                yield place
