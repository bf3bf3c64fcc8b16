"""Puts another reasoner's claims and connections through the fences, and says what to mend in those that fail."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from cortex import verify
from cortex.memory.answer.evidence.parties import Parties
from cortex.memory.answer.submissions.gate import Gate, name_stems
from cortex.memory.answer.submissions.schema import SubmittedClaim, SubmittedConnection, SubmittedQuote, validated
from cortex.memory.fences import ClosedClaim, ClosedConnection, asserted, derived, is_statement, states, stems
from cortex.memory.fences.premises import merged, premise, whole
from cortex.memory.fences.statements import judge_statement
from cortex.memory.fences.verdicts import Verdict, paraphrased, refused
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.outcome import Outcome
from cortex.memory.results import Refusal
from cortex.memory.search import Corpus, retrieve
from cortex.memory.text.analyzer import content_terms
from cortex.memory.text.questions import Shape, is_yes_or_no, shape_of
from cortex.memory.text.whitespace import collapse_whitespace, run_together

# A model that copies text often straightens these. One character for one keeps offsets true.
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")
_WRAPPING = re.compile(r'\A(?:["… ]|\.{3})+|(?:["… ]|\.{3}){1,4}\Z')  # not a full stop, which would end it elsewhere
_ASKS = re.compile(r"\b(?:what|which|who|whom|whose|when|where|how|why)\b", re.IGNORECASE)


class _Unfound(Exception):
    """A quote is not on the tape."""


def submitted(corpus: Corpus, question: str, claims: object, connections: object, models: Models) -> Outcome:
    said, tied = validated(claims, connections)
    hearing = _Hearing(corpus, question, models)
    ends = {end for tie in tied for end in (tie["first"], tie["second"])}
    verdicts = [hearing.claim(claim, leads=n == 0, is_end=n in ends) for n, claim in enumerate(said)]
    closed = {n: each.claim for n, each in enumerate(verdicts) if each.claim and not each.reason}
    reasons = [
        f"Claim {n} ({_short(said[n]['text'])}): {each.reason}" for n, each in enumerate(verdicts) if each.reason
    ]
    links = []
    for number, tie in enumerate(tied):
        if isinstance(link := hearing.connection(tie, closed), str):
            reasons.append(f"Connection {number} ({tie['kind']}): {link}")
        else:
            links.append(link)

    # A short answer stands alone. Otherwise the text is the statements, and no mere end of a connection.
    answers = [claim for claim in closed.values() if claim in hearing.answers]
    told = [claim for claim in closed.values() if claim in answers or _is_sentence(claim.text, claim.quotes)]
    told = told[:1] if 0 in closed and closed[0] in answers else told
    return Outcome(
        list(closed.values()) if told else [],
        links if told else [],
        None if told else Refusal("not_closed", " ".join(reasons) or "No claim is a statement or an answer."),
        read=hearing.read,
        dropped=len(reasons),
        reasons=reasons,
        text=_text(told, list(closed.values()), links) if told else None,
    )


def _text(told: Sequence[ClosedClaim], closed: Sequence[ClosedClaim], links: Sequence[ClosedConnection]) -> str:
    """An effect is told with its cause, in the words of the connection that closed."""
    causes = {link.first: link for link in links if link.kind == "because" and closed[link.first] in told}
    inside = {link.second for link in causes.values()} - causes.keys()
    return run_together(causes.get(n, each).text for n, each in enumerate(closed) if each in told and n not in inside)


class _Hearing:
    def __init__(self, corpus: Corpus, question: str, models: Models) -> None:
        self._corpus, self._question, self._models = corpus, question, models
        self._gate = Gate(question, models)
        self.read: dict[Passage, float] = {}
        self.answers: list[ClosedClaim | None] = []

    def claim(self, claim: SubmittedClaim, leads: bool, is_end: bool) -> Verdict:
        text, rule = claim["text"].strip(), claim.get("rule")
        try:
            spans = self._located(claim["quotes"])
        except _Unfound as problem:
            return refused(str(problem))
        if leads and (name := self._missing_party(spans)):
            return refused(f"Its quotes are from a document that does not mention {name}, and others like it do.")
        if _is_sentence(text, spans) or (not leads and (is_end or rule)):
            verdict = judge_statement(text, spans, self._models, rule)
            is_beside = leads and verdict.claim and not self.addresses(verdict.claim, spans)
            return refused("The text says so, but it does not answer the question.") if is_beside else verdict
        verdict = self._gate.judge(text, spans, rule)
        self.answers.append(verdict.claim)
        return verdict

    def connection(self, tie: SubmittedConnection, closed: dict[int, ClosedClaim]) -> ClosedConnection | str:
        """Closed, or why not. It names its claims by their places among those that closed."""
        if not {tie["first"], tie["second"]} <= closed.keys():
            return "One of its claims did not close."
        claims, (first, second) = list(closed.values()), map(list(closed).index, (tie["first"], tie["second"]))
        if tie["kind"] == "because":
            try:
                spans = self._located(tie.get("quotes", [])) or [*claims[first].quotes, *claims[second].quotes]
            except _Unfound as problem:
                return str(problem)
            causes = (self._cause(claims, first, second, span) for span in merged(map(whole, spans)))
            return next(
                filter(None, causes), "No quote says that the second caused the first. Quote the words that do."
            )
        if tie["kind"] not in ("after", "before"):
            return derived.both_mention(claims, first, second) or "No name is in the quotes of both claims."
        if not (link := derived.in_time(claims, first, second)):
            return "Each claim's first quote needs one date, and the two must not overlap."
        return link if link.kind == tie["kind"] else f"The dates say otherwise: {link.text}."

    def _cause(self, claims: Sequence[ClosedClaim], effect: int, cause: int, span: Span) -> ClosedConnection | None:
        if (link := derived.because(claims, effect, cause, span)) and asserted(link.text, span.text):
            return link
        if not states(
            premise([span], ""), "because", claims[effect].text, claims[cause].text
        ) or not verify.gives_a_cause(span.text):
            return None
        text = verify.because(claims[effect].text, claims[cause].text)
        judged = paraphrased(text, text, [span], self._models).claim
        return judged and ClosedConnection("because", effect, cause, text, "oracle", judged.quotes, judged.basis)

    def addresses(self, claim: ClosedClaim, spans: Sequence[Span]) -> bool:
        """A true sentence may be about something else. Only a request such as "tell me more" takes any."""
        is_fact = shape_of(self._question) is Shape.FACT
        if not (_ASKS.search(self._question) or is_yes_or_no(self._question)):
            return True
        if all(self._gate.only_follows(whole(quote)) for quote in claim.quotes):
            return False
        asked, ours = stems(self._question), stems(claim.text if is_fact else premise(merged(map(whole, spans)), ""))
        if asked <= ours:
            return True
        [marking] = self._gate.marker.mark([spans])
        if marking.margin > LOCK.gate.margin - LOCK.gate.assisted and ours & stems(marking.words) - asked:
            return True
        # Having the question's names is not enough, and nor are its words where the reader finds the answer elsewhere.
        plain = asked - name_stems(self._question)
        takes_it_up = all(2 * len(words & ours) >= len(words) for words in (asked, plain))
        if is_fact:
            return takes_it_up and marking.margin < LOCK.gate.sure_margin
        return takes_it_up or bool(
            self._models.reranker.score([(self._question, premise(spans, ""))])[0] > LOCK.gate.least_relevance
        )

    @cached_property
    def _parties(self) -> Parties:
        return Parties(
            self._corpus, self._question, list(islice(retrieve(self._corpus, self._question), LOCK.evidence.passages))
        )

    def _missing_party(self, spans: Sequence[Span]) -> str | None:
        """One tenant's rent is not in another's lease, however well the sentence fits the question."""
        return (
            next((name.spelling for name in self._parties.anothers([span.passage for span in spans])), None)
            if spans
            else None
        )

    def _located(self, quotes: Sequence[str | SubmittedQuote]) -> list[Span]:
        spans = [
            self._locate(*((each, None) if isinstance(each, str) else (each["text"], each.get("record_id"))))
            for each in quotes
        ]
        self.read |= dict.fromkeys((span.passage for span in spans), 0.0)
        return list(dict.fromkeys(spans))

    def _locate(self, quote: str, record_id: str | None) -> Span:
        words = quote.translate(_TYPOGRAPHY).strip()
        for passages in self._candidates(quote, record_id):
            for passage in passages:
                text = passage.record.text.translate(_TYPOGRAPHY)
                near = max(passage.start - len(words), 0) if record_id is None else 0
                if found := _first(words, text, near) or _first(_WRAPPING.sub("", words), text, near):
                    home = next(each for each in self._corpus.passages(passage.record.entry) if found[0] < each.end)
                    return Span(home, *found)
        where = f"the record {_short(record_id)}" if record_id else "the memory"
        raise _Unfound(
            f"The quote {_short(quote)} is not in {where}. Copy it exactly, with nothing left out of its middle."
        )

    def _candidates(self, quote: str, record_id: str | None) -> Iterator[list[Passage]]:
        corpus = self._corpus
        if record_id is not None:
            yield [each for record in corpus.view.tape.records_named(record_id) for each in corpus.passages(record)[:1]]
            return
        # Of several texts with the same words, the question picks one.
        weights = dict.fromkeys(content_terms(self._question), 0.2) | dict.fromkeys(content_terms(quote), 1.0)
        for limit in LOCK.submissions.candidates:
            yield list(corpus.bm25(weights, limit))


def _first(words: str, text: str, near: int) -> tuple[int, int] | None:
    """The first place from `near` on. The search starts with a line, so that it cuts no word."""
    start = text.rfind("\n", 0, near) + 1
    found = verify.find_span(words, text[start:])
    return found and (start + found[0], start + found[1])


def _is_sentence(text: str, spans: Sequence[Span]) -> bool:
    """A statement, and not a few words in answer."""
    words = text.rstrip(".!").split()
    is_all_of_one = any(words == whole(span).text.rstrip(".!").split() for span in spans)
    return len(words) > 2 and (is_all_of_one or (is_statement(text) and (text.endswith(".") or len(stems(text)) > 1)))


def _short(text: str) -> str:
    words = collapse_whitespace(text)
    return f'"{words[:60]}{"…" * (len(words) > 60)}"'
