"""The locate primitive: from search, through the reader and any model's seats, to closed claims or a refusal."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from cortex import progress
from cortex.memory.answer.budget import tokens_in
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.readers import disagreement
from cortex.memory.answer.readers.disagreement import Side
from cortex.memory.answer.readers.excerpts import Excerpt, excerpt_of
from cortex.memory.answer.readers.findings import Finding, draft, is_a_label, judge, shortlisted, skim
from cortex.memory.answer.readers.question import in_latin_script
from cortex.memory.answer.readers.schedule import packed, schedule
from cortex.memory.answer.readers.sources import agree, same_form
from cortex.memory.answer.readers.speakers import is_anothers, speakers_named
from cortex.memory.answer.readers.subjects import Subjects
from cortex.memory.answer.submissions.comparisons import is_outdone
from cortex.memory.chronicle.store import voice_of
from cortex.memory.fences import ClosedClaim, with_its_frames, with_its_register
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.outcome import Outcome
from cortex.memory.results import Refusal
from cortex.memory.search import Scores, best_first, retrieve
from cortex.memory.text.whitespace import collapse_whitespace
from cortex.verify import find_span

if TYPE_CHECKING:
    from cortex.memory.answer.choir.choir import Hearing


def look_up(inquiry: Inquiry, question: str) -> Outcome:
    return reading_of(inquiry, question).outcome()


def reading_of(inquiry: Inquiry, question: str, convened: bool = True) -> "Reading":
    reading = inquiry.readings[question] = inquiry.readings.get(question) or Reading(inquiry, question)
    if convened:
        reading.convene()
    return reading


class Reading:
    """One question's look-up. It has an outcome from the start, and reading deeper only adds to what that weighs."""

    def __init__(self, inquiry: Inquiry, question: str) -> None:
        self._inquiry, self._question = inquiry, question
        self._found = retrieve(inquiry.corpus, question)
        self._subjects = Subjects(inquiry.corpus, question, self._found)
        self._excerpts: list[Excerpt] = []
        self._searched: Scores = {}
        self.relevance: Scores = {}
        self._drafts: list[Finding] = []
        self._skimmed: Scores = {}
        self._hearing: Hearing | None = None
        self._read(self._subjects)

    def convene(self, alone: bool = False) -> None:
        """Seat the question's model, if it has one: the whole Choir, or the first seat `alone`."""
        if self._inquiry.choir and not self._hearing:
            self._hearing = self._inquiry.choir.hearing(self._inquiry, self._question, self._concerns)
            ranked = shortlisted(self._searched, self.relevance, LOCK.choir.least_relevance)
            self._hearing.open(ranked, [each for each in self._found if each not in ranked], alone)

    def deepen(self) -> None:
        """Read on, as far as the budget goes."""
        corpus, meter, hearing = self._inquiry.corpus, self._inquiry.meter, self._hearing
        unread = (each for each in schedule(corpus, self._question, self._found) if not (hearing and hearing.saw(each)))
        leads: Scores = {}
        with progress.task("Reading", int(min(tokens_in(corpus.characters()), meter.budget.tokens))) as advance:
            advance(meter.tokens)
            for batch in packed(unread, hearing.wave_tokens if hearing else LOCK.dial.batch_tokens):
                before, batch = meter.tokens, [] if meter.is_over else meter.afford(batch)
                if hearing:
                    hearing.hear(batch)
                else:
                    with meter.timing(batch):
                        leads |= skim(
                            self._question, [each for each in batch if each not in self.relevance], self._models
                        )
                    leads = dict(islice(best_first(leads).items(), LOCK.dial.leads))
                advance(meter.tokens - before)
                if meter.ran_out:
                    break
        self._skimmed = leads
        promising = {each: self._found.get(each, 0.0) for each in leads if leads[each] > LOCK.answers.least_relevance}
        if promising:
            self._read(Subjects(corpus, self._question, promising))

    def outcome(self, slack: float = 0.0) -> Outcome:
        """With `slack`, the reader may be that much less sure than usual."""
        closed = [each for each in self._drafts if find_span(each.claim.text, each.quote.text)]
        dropped = sum(each.confidence > 0 for each in self._drafts if each not in closed)
        closed = [replace(each, confidence=each.confidence + slack, standing=each.standing + slack) for each in closed]
        findings = self._hearing.reduce(closed) if self._hearing else closed
        findings = [each for each in findings if not self._is_misread(each)]
        reasons = self._hearing.reasons if self._hearing else []
        sides = disagreement.sides(self._question, findings)
        refusal = self._conflict(sides) if sides else self._why_nothing(dropped + len(reasons))
        best = sides[0][0] if sides and not refusal else None
        leading = best.said if best else None
        return replace(
            leading or Outcome(text=with_its_frames(self._question, best.text, best.quote.text) if best else None),
            claims=[*leading.claims, *map(self._claim, sides[1:])] if leading else list(map(self._claim, sides)),
            refusal=refusal,
            read=self.relevance,
            dropped=dropped + len(reasons),
            reasons=reasons,
            nearest=best_first(self._skimmed | self.relevance) or self._found,
        )

    def every_answer(self) -> Outcome:
        """Each different answer in what was read, for a question that has many."""
        passages = [each for each in self._excerpts if self.relevance[each.passage] > LOCK.answers.least_relevance]
        drafts = [
            finding
            for each in passages
            for finding in draft(
                self._question, [each], self._searched, {each.passage: self.relevance[each.passage]}, self._models
            )
        ]
        sides: list[Side] = []
        for finding in sorted(self._hearing.reduce(drafts) if self._hearing else drafts, key=lambda f: -f.standing):
            if finding.confidence > 0 and (finding.said or find_span(finding.text, finding.quote.text)):
                side = next((each for each in sides if agree(each[0].text, finding.text)), None)
                side.append(finding) if side else sides.append([finding])
        claims, single = list(map(self._claim, sides)), self.outcome()
        text = "; ".join(collapse_whitespace(claim.text) for claim in claims)
        return replace(single, claims=claims, connections=(), refusal=None, text=text) if claims else single

    @property
    def _models(self) -> Models:
        return self._inquiry.models

    def _read(self, subjects: Subjects) -> None:
        corpus, meter = self._inquiry.corpus, self._inquiry.meter
        passages = meter.afford(each for each in subjects.passages if each not in self.relevance)
        if not passages or not in_latin_script(self._question):
            return
        excerpts = [excerpt_of(passage, self._question, subjects) for passage in passages]
        self._models.reranker  # noqa: B018 - loading it is no part of the price of reading
        with meter.timing(() if self._inquiry.choir else passages):
            self.relevance |= judge(excerpts, corpus, self._models, nameless=self._subjects.is_form)
        self._excerpts += excerpts
        self._searched |= subjects.passages
        drafts = draft(self._question, self._excerpts, self._searched, self.relevance, self._models)
        named = speakers_named(
            corpus, self._question, [each.passage for each in drafts if voice_of(each.passage.record)]
        )
        self._drafts = [each for each in drafts if not is_anothers(each.quote, named)]

    def _is_misread(self, finding: Finding) -> bool:
        is_few_words = finding.claim != finding.quote
        return is_a_label(self._question, finding) or (
            is_few_words and is_outdone(self._question, finding.text, finding.quotes)
        )

    def _claim(self, side: Side) -> ClosedClaim:
        """Words that the text hedges, denies or gives as somebody's view are said only with their whole sentence."""
        if side[0].said:
            return side[0].said.claims[0]
        text = with_its_register(self._question, side[0].text, side[0].quote.text)
        quotes = dict.fromkeys(each.quote for each in side if find_span(text, each.quote.text))
        return ClosedClaim(text, "verbatim", list(quotes))

    def _concerns(self, passages: Sequence[Passage]) -> bool:
        """Are these, between them, about those whom the question names? A model, too, will take another's rent."""
        subjects, corpus = self._subjects, self._inquiry.corpus
        if len(set(passages)) > 1:
            return all(any(subjects.mention(name, each) for each in passages) for name in subjects.names)
        first = {passages[0]: 2.0}
        return (
            passages[0] in subjects.passages
            or passages[0] in Subjects(corpus, self._question, first | self._found | first).passages
        )

    def _conflict(self, sides: Sequence[Side]) -> Refusal | None:
        if not disagreement.settled(sides):
            return Refusal("conflict", "These passages disagree, and their dates do not say which is current.")
        # If that word is a name, these are other parties' papers, not newer and older versions of one.
        best, *others = (side[0].passage for side in sides)
        if self._subjects.has_unknown_word and any(same_form(best, other) for other in others):
            return Refusal(
                "conflict", "These near-identical passages disagree, and the question does not pick one out."
            )
        return None

    def _why_nothing(self, dropped: int) -> Refusal:
        subjects, meter = self._subjects, self._inquiry.meter
        if dropped:
            return Refusal("not_closed", "An answer was proposed, but the text does not bear it out.")
        if not self._found:
            return Refusal("no_evidence", "No passage has any of the question's words.")
        if not in_latin_script(self._question):
            return Refusal("no_evidence", "The reader understands only English, though search works in any language.")
        if not subjects.passages and (missing := subjects.missing_from(next(iter(self._found)))):
            names = " and ".join(name.spelling for name in missing)
            return Refusal("no_evidence", f"The documents that come closest do not mention {names}.")
        if meter.ran_out:
            return Refusal("budget_exhausted", "The budget ran out before an answer was found.")
        return Refusal("no_evidence", "The passages that come closest do not answer it.")
