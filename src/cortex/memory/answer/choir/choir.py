"""The Choir: seats a model several times, each with other evidence, and counts only the notes that pass the fences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from cortex.memory.answer.choir import notes, prompts
from cortex.memory.answer.choir.calibration import windows_of
from cortex.memory.answer.llm import Prompt, Reasoner
from cortex.memory.answer.plans.plan import Plan, kept_to, parse_plan
from cortex.memory.answer.readers.findings import Finding, written_at
from cortex.memory.answer.readers.schedule import packed, region_of
from cortex.memory.answer.readers.sources import agree, independent_sources
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.map.overview import seat as seat_tower
from cortex.memory.search import Corpus, any_of
from cortex.memory.search.sampling_frame import key_of
from cortex.memory.text.analyzer import content_terms, terms

if TYPE_CHECKING:
    from cortex.memory.answer.inquiry import Inquiry

_TUNED = LOCK.choir
_OBJECTIONS = dict.fromkeys(terms("not no never instead changed moved cancelled corrected wrong actually longer"), 1.0)

Seat = list[Passage]
Concerns = Callable[[Sequence[Passage]], bool]


class Choir:
    """A model as one question uses it. `tower` opens every seat's prompt, and is the same for every question."""

    def __init__(self, reasoner: Reasoner, corpus: Corpus) -> None:
        self.reasoner, self.name, self.windows = reasoner, reasoner.name, windows_of(reasoner)
        seated = seat_tower(corpus, self.windows.tower)
        self.tower = seated.text if seated else ""
        self.fidelity = {seated.level: len(self.tower.split())} if seated else {}

    def propose(self, question: str) -> Plan | None:
        """The model's own plan, if it passes the checks and is one for this question."""
        [reply] = self.reasoner.reply([prompts.planning(question)])
        plan = parse_plan(reply)
        return plan and kept_to(question, plan)

    def hearing(self, inquiry: Inquiry, question: str, concerns: Concerns) -> Hearing:
        return Hearing(self, inquiry, question, concerns)

    def judge(self, statement: str, passages: Sequence[Passage]) -> list[bool | None]:
        """None where its reply is neither a yes nor a no."""
        return list(map(notes.verdict_in, self.reasoner.reply([prompts.judging(statement, each) for each in passages])))


class Hearing:
    """The seats of one look-up."""

    def __init__(self, choir: Choir, inquiry: Inquiry, question: str, concerns: Concerns) -> None:
        self._choir, self._inquiry, self._question, self._concerns = choir, inquiry, question, concerns
        self._tokens = choir.windows.seat
        self._seen = set[int]()
        self._replies: list[str] = []
        self._is_alone = False
        self._notes: list[Finding] = []
        self.reasons: list[str] = []
        """Why each dropped note was dropped."""
        self.wave_tokens = self._tokens * (2 if choir.reasoner.is_local else _TUNED.at_once)

    def saw(self, passage: Passage) -> bool:
        return key_of(passage) in self._seen

    def open(self, ranked: Seat, others: Seat, alone: bool) -> None:
        """Seat the best evidence, the text around the very best, and whatever may speak against it.

        A model that can quote several passages at once is also shown the `others`, which may be further hops.
        """
        offered = ranked if self._choir.reasoner.is_local else ranked + others
        best = self._fill(offered)
        if alone or not best:
            self._is_alone = alone
            self._seat([self._inquiry.meter.afford(best)], recurring=None)
            return
        rest = [each for each in offered if each not in best]
        region = region_of(self._inquiry.corpus, best[0], self._tokens)
        against = self._fill([each for each in self._against(rest) if each not in best])
        second = region if set(region) - set(best) else self._fill([each for each in rest if each not in against])
        seats = [self._inquiry.meter.afford(seat) for seat in (best, against, second)]
        self._seat(seats, recurring=region)

    def hear(self, passages: Seat) -> None:
        self._seat(list(packed(passages, self._tokens)), recurring=None)

    def reduce(self, read: Sequence[Finding]) -> list[Finding]:
        """The reader's findings and the seats' notes. An answer gains by its sources, however many seats saw each."""
        voted = []
        for note in self._notes:
            agreeing = [each for each in [*read, *self._notes] if each.confidence > 0 and agree(each.text, note.text)]
            votes = max(independent_sources(each.quote for each in agreeing), 1)
            weight = _TUNED.local_vote if self._choir.reasoner.is_local else _TUNED.remote_vote
            voted.append(replace(note, standing=note.standing + weight * votes))
        return [*map(self._seconded, read), *voted]

    def _seconded(self, finding: Finding) -> Finding:
        """The reader needs to be surer of words that a seat was shown and did not take up."""
        words = set(content_terms(finding.text))
        if not self.saw(finding.passage) or any(words.intersection(terms(reply)) for reply in self._replies):
            return finding
        doubt = _TUNED.unseconded
        return replace(finding, confidence=finding.confidence - doubt, standing=finding.standing - doubt)

    def _fill(self, passages: Seat) -> Seat:
        return next(packed(passages, self._tokens), [])

    def _against(self, rest: Seat) -> Seat:
        """Passages on the question that deny or change something, then the newest of those that no seat has."""
        corpus, wanted = self._inquiry.corpus, set(content_terms(self._question))
        found = corpus.bm25(dict.fromkeys(wanted, 1.0), _TUNED.objections, within=any_of(_OBJECTIONS))
        on_topic = (each for each in found if 2 * len(wanted.intersection(terms(each.text))) > len(wanted))
        objecting = [each for each in islice(on_topic, _TUNED.objections) if self._concerns([each])]
        return list(dict.fromkeys([*objecting, *sorted(rest, key=written_at, reverse=True)]))

    def _seat(self, seats: list[Seat], recurring: Seat | None) -> None:
        reasoner, seats = self._choir.reasoner, [seat for seat in seats if seat]
        if not seats or self._inquiry.meter.is_over:
            return
        with self._inquiry.meter.timing(each for seat in seats for each in seat):
            replies = reasoner.reply([self._prompt(seat, seat == recurring) for seat in seats])
        close = notes.close_quoted if reasoner.is_local else notes.close_reasoned
        for seat, reply in zip(seats, replies, strict=True):
            is_first = not self._seen
            self._seen.update(map(key_of, seat))
            self._replies.append(reply)
            note, reasons = close(self._inquiry, self._question, seat, reply)
            quoted = [span.passage for span in note.said.claims[0].quotes] if note and note.said else []
            if note and not self._concerns(quoted or [note.passage]):
                reasons = [f"“{note.text}” comes from a text about someone or something else."]
            elif note:
                self._notes.append(replace(note, standing=float(is_first)))
            self.reasons += reasons

    def _prompt(self, seat: Seat, recurs: bool) -> Prompt:
        if self._choir.reasoner.is_local:
            return prompts.quoting(self._question, seat, self._choir.tower, recurs, self._is_alone)
        return prompts.reasoning(self._question, seat, self._choir.tower)
