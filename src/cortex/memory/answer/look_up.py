"""A look-up: gathers evidence, has the cheapest reader that can settle the question read it, and decides."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from cortex.memory.answer import signals
from cortex.memory.answer.confidence import Finding
from cortex.memory.answer.counting.residuum import residuum
from cortex.memory.answer.decide import decide, revised, revises, rivals_of
from cortex.memory.answer.evidence.candidates import Candidates
from cortex.memory.answer.evidence.gather import challengers, fitting, gather
from cortex.memory.answer.evidence.later import later_texts
from cortex.memory.answer.evidence.reading_order import region_of, skim_on
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.outdated import undone
from cortex.memory.answer.readers.language_model import LanguageModelReader
from cortex.memory.answer.readers.protocol import Proposal, Reader
from cortex.memory.answer.readers.sentences import SentenceReader
from cortex.memory.answer.readers.span import SpanReader
from cortex.memory.fences import Oracle, stems
from cortex.memory.fences.answers import AnswerFence, ClosedAnswer
from cortex.memory.lock import LOCK
from cortex.memory.outcome import Outcome
from cortex.memory.results import Refusal
from cortex.memory.search.excerpts import Excerpt
from cortex.memory.text.numbers import missing_number
from cortex.memory.text.questions import Shape, in_latin_script, is_yes_or_no, shape_of, timeless

_TUNED = LOCK.evidence


def look_up(inquiry: Inquiry, question: str) -> Outcome:
    if question not in inquiry.outcomes:
        inquiry.outcomes[question] = LookUp(inquiry, question).outcome()
    return inquiry.outcomes[question]


class LookUp:
    def __init__(self, inquiry: Inquiry, question: str) -> None:
        self._inquiry, self.question = inquiry, question
        self.candidates = Candidates(inquiry.corpus, inquiry.models, inquiry.meter, timeless(question))
        self._spans, self._oracle = SpanReader(inquiry.models), Oracle(inquiry.models)
        self.shown: list[Excerpt] = []
        self.findings: list[Finding] = []
        """What the last reader to be asked has found."""
        self.dropped: list[str] = []
        self._is_settled_at_once = self._is_model_reading = self._is_model_unsure = False

    def outcome(self) -> Outcome:
        ranked = self.candidates.rank(_TUNED.first_characters)
        self._read_quickly(ranked)
        self._is_settled_at_once = self._is_settled(ranked)
        self._is_model_reading = not self._is_settled_at_once and self._inquiry.choir.is_present()
        if self._is_model_reading:
            self._read_closely()
            self._is_model_unsure = not self._is_sure()
        if self._inquiry.meter.budget.is_set:
            self._read_on()
        if not self._is_sure():
            self._read_sentences()
        decided = self._decide() or Outcome(refusal=self._why_nothing())
        read, found = self.candidates.by_passage(), self.candidates.found
        return replace(
            decided,
            read=read,
            missed=residuum(read, found),
            nearest=read or found,
            reasons=self.dropped,
            dropped=len(self.dropped),
        )

    def _read_quickly(self, ranked: Sequence[Excerpt]) -> None:
        self.shown = gather(self.candidates, ranked, _TUNED.span_characters)
        if shape_of(self.question) is not Shape.VERDICT:
            self.findings = self._read(self._spans, self.shown)

    def _is_settled(self, ranked: Sequence[Excerpt]) -> bool:
        """The span reader takes one excerpt at a time, so it cannot tell whether another overrules it."""
        best = self._best()
        if best and best.confidence >= LOCK.confidence.settling and shape_of(self.question) is Shape.FACT:
            later = later_texts(self.candidates, best.answer.places[0])
            return not (later or challengers(self.candidates, best.excerpt, ranked) or rivals_of(best, self.findings))
        return False

    def _read_closely(self) -> None:
        """The model reads the best excerpts and, if it is unsure of them, the next best."""
        choir, candidates = self._inquiry.choir, self.candidates
        if self._inquiry.meter.is_over:
            return
        candidates.search_by_meaning()
        ranked = candidates.rank(_TUNED.deep_characters)
        self.shown = gather(candidates, ranked, choir.room)
        self.findings = self._read(LanguageModelReader(choir), self.shown)
        if asking := [found.excerpt for found in self.findings if found.answer.text.endswith("?")]:
            # "Could we make it £5,000?" changes nothing, so what the other excerpts say comes first.
            others = self._read(LanguageModelReader(choir), [each for each in self.shown if each not in asking])
            self.findings = [found for found in others if found.is_sure] or self.findings
        floor = max(map(candidates.score, ranked), default=0) - _TUNED.later_within
        rest = [excerpt for excerpt in ranked if excerpt not in self.shown and candidates.score(excerpt) > floor]
        if not self._is_sure() and not self._inquiry.meter.is_over:
            further = fitting(rest, choir.room)
            self.findings += self._read(LanguageModelReader(choir), further)
            self.shown += further

    def _revision(self, best: Finding) -> Finding | None:
        """The answer by later text alone. Shown both, a small model gives the one that has the question's words."""
        (excerpt, line), words = best.answer.places[0], best.answer.claims[-1].text
        is_changeable = best.answer.form in ("words", "sentences") and shape_of(self.question) is Shape.FACT
        self.candidates.weigh(later := later_texts(self.candidates, best.answer.places[0]) if is_changeable else [])
        # With its answer blanked, the line still says whom or what the question is about.
        subject = f"[{excerpt.document}]\n{line.text.replace(words, '...')}\n\n" * (words in line.text != words)
        reader = LanguageModelReader(self._inquiry.choir, background=subject)
        later = [excerpt for excerpt in later if excerpt in self.candidates.relevance]
        return next((found for found in self._findings(reader, later) if revises(found, best)), None) if later else None

    def _read_sentences(self) -> None:
        """Whole sentences stand in where no few words would do, or where a model's own words did not close."""
        if self._is_model_unsure and is_yes_or_no(self.question):  # the oracle alone would be no surer
            return
        has_failed = bool(self.dropped) and not self.findings
        if has_failed or (shape_of(self.question) is not Shape.FACT and not self._is_model_unsure):
            self.findings += self._read(SentenceReader(self._inquiry.models), self.shown)

    def _is_sure(self) -> bool:
        return any(finding.is_sure for finding in self.findings)

    def _read_on(self) -> None:
        """Spend the budget. The reranker skims, and the readers take what it likes best."""
        inquiry, candidates = self._inquiry, self.candidates
        leads = skim_on(inquiry, self.question, candidates.found)
        candidates.weigh(candidates.propose(candidates.parties.select(dict.fromkeys(leads, _TUNED.proposed))))
        ranked = candidates.rank(0)
        if not inquiry.choir.is_present():
            return self._read_quickly(ranked)
        unshown = (excerpt.passage for excerpt in ranked if excerpt not in self.shown)
        for passage in islice(unshown, LOCK.choir.seats):
            if self._is_sure() or inquiry.meter.is_over:
                break
            region = candidates.propose(dict.fromkeys(region_of(inquiry.corpus, passage, inquiry.choir.room), 0.0))
            candidates.weigh(region)
            seat = [excerpt for excerpt in region if excerpt in candidates.relevance]
            self.findings += self._read(LanguageModelReader(inquiry.choir, recurs=True), seat)
            self.shown += seat
        return None

    def _read(self, reader: Reader, excerpts: Sequence[Excerpt]) -> list[Finding]:
        return list(self._findings(reader, excerpts)) if excerpts else []

    def _findings(self, reader: Reader, excerpts: Sequence[Excerpt]) -> Iterator[Finding]:
        question, fence = self.question, AnswerFence(self.question, excerpts, self._oracle)
        for proposal in reader.read(question, excerpts):
            if isinstance(answer := fence.close(proposal.text, proposal.line), str):
                # A model that was made to answer against its own judgement has claimed nothing.
                self.dropped += [answer] * (proposal.is_written and proposal.signals.get("declining", 0) <= 0)
                continue
            marked = self._spans.read(question, excerpts)
            answer = _tightened(answer, proposal, marked, fence) if shape_of(question) is Shape.FACT else answer
            self.dropped += [f"The text does not say “{item[:80]}”." for item in answer.left_out]
            found = {
                **signals.of_evidence(answer, self.candidates, excerpts),
                **signals.of_span_reader(question, answer, marked),
                **(signals.of_oracle(question, answer, self._oracle) if proposal.is_written else {}),
                **proposal.signals,
                "after_model": self._is_model_unsure,
            }
            yield Finding(answer, proposal.source, found)

    def _best(self) -> Finding | None:
        return max(self.findings, key=lambda finding: (finding.is_sure, finding.confidence), default=None)

    def _decide(self) -> Outcome | None:
        def changes_with_order() -> bool:
            """Does the model give another answer when the same excerpts come in the opposite order?"""
            again = self._read(LanguageModelReader(self._inquiry.choir), self.shown[::-1])
            return bool(best and rivals_of(best, again))

        best = self._best()
        outcome = best and decide(best, self._read(self._spans, self.shown), self.candidates, changes_with_order)
        if not best or not outcome or outcome.refusal or self._is_settled_at_once:
            return outcome
        if self._is_model_reading and (later := self._revision(best)):
            return revised(outcome, later)
        return outcome if outcome.replaced else undone(self.question, best, self.candidates, self._inquiry) or outcome

    def _why_nothing(self) -> Refusal:
        if self.dropped and all(finding.reader == "sentences" for finding in self.findings):
            return Refusal("not_closed", "An answer was proposed, but the text does not bear it out.")
        if self._inquiry.meter.ran_out:
            return Refusal("budget_exhausted", "The budget ran out before an answer was found.")
        if not self.candidates.found and not self.shown:
            return Refusal("no_evidence", "No passage has any of the question's words.")
        if not in_latin_script(self.question) and not self._inquiry.choir.is_present():
            return Refusal("no_evidence", "The span reader understands only English. Search works in any language.")
        return Refusal("no_evidence", "No answer was found in the passages that come closest.")


def _tightened(answer: ClosedAnswer, said: Proposal, marked: Sequence[Proposal], fence: AnswerFence) -> ClosedAnswer:
    """A model's sentence gives way to the few words in it that the span reader is sure of."""
    is_sentence = answer.form in ("sentences", "paraphrase") or answer.text == answer.places[0].line.text
    lines = [place.line for place in answer.places]
    for words in marked if is_sentence and len(lines) <= 2 else ():
        is_said = stems(words.text) <= stems(said.text) and not missing_number(said.text, words.text)
        if is_said and words.line in lines and words.signals["margin"] > LOCK.reader.sure:
            closed = fence.close(words.text, words.line)
            return answer if isinstance(closed, str) else closed
    return answer
