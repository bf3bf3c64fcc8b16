"""Puts another reasoner's claims and connections through the fences, and says what to mend in those that fail."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from cortex import verify
from cortex.memory.answer.evidence.parties import Parties
from cortex.memory.answer.submissions.gate import Gate
from cortex.memory.answer.submissions.schema import SubmittedClaim, SubmittedConnection, SubmittedQuote, validated
from cortex.memory.fences import ClosedClaim, ClosedConnection, Oracle, asserted, derived, is_statement, states, stems
from cortex.memory.fences.premises import merged, premise, whole
from cortex.memory.fences.statements import close_statement, paraphrased
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.outcome import Outcome
from cortex.memory.results import Refusal
from cortex.memory.search import Corpus, retrieve
from cortex.memory.text.analyzer import content_terms
from cortex.memory.text.whitespace import collapse_whitespace, run_together

# A model that copies text often straightens these. One character for one keeps offsets true.
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")
_WRAPPING = re.compile(r'\A(?:["… ]|\.{3})+|(?:["… ]|\.{3}){1,4}\Z')  # not a full stop, which would end it elsewhere


class _Unfound(Exception):
    """A quote is not on the tape."""


def submitted(corpus: Corpus, question: str, claims: object, connections: object, models: Models) -> Outcome:
    said, tied = validated(claims, connections)
    review = _Review(corpus, question, models)
    ends = {end for tie in tied for end in (tie["first"], tie["second"])}
    verdicts = [review.claim(claim, leads=n == 0, is_end=n in ends) for n, claim in enumerate(said)]
    closed = {n: verdict for n, verdict in enumerate(verdicts) if isinstance(verdict, ClosedClaim)}
    reasons = [f"Claim {n} ({_short(said[n]['text'])}): {why}" for n, why in enumerate(verdicts) if n not in closed]
    links = []
    for number, tie in enumerate(tied):
        if isinstance(link := review.connection(tie, closed), str):
            reasons.append(f"Connection {number} ({tie['kind']}): {link}")
        else:
            links.append(link)

    # A short answer stands alone. Otherwise the text is the statements, and no mere end of a connection.
    answers = [claim for claim in closed.values() if claim in review.answers]
    told = [claim for claim in closed.values() if claim in answers or _is_sentence(claim.text, claim.quotes)]
    told = told[:1] if 0 in closed and closed[0] in answers else told
    return Outcome(
        list(closed.values()) if told else [],
        links if told else [],
        None if told else Refusal("not_closed", " ".join(reasons) or "No claim is a statement or an answer."),
        read=review.read,
        dropped=len(reasons),
        reasons=reasons,
        text=_text(told, list(closed.values()), links) if told else None,
    )


def _text(told: Sequence[ClosedClaim], closed: Sequence[ClosedClaim], links: Sequence[ClosedConnection]) -> str:
    """An effect is told with its cause, in the words of the connection that closed."""
    causes = {link.first: link for link in links if link.kind == "because" and closed[link.first] in told}
    inside = {link.second for link in causes.values()} - causes.keys()
    return run_together(causes.get(n, each).text for n, each in enumerate(closed) if each in told and n not in inside)


class _Review:
    def __init__(self, corpus: Corpus, question: str, models: Models) -> None:
        self._corpus, self._question, self._oracle = corpus, question, Oracle(models)
        self._gate = Gate(corpus, question, models)
        self.read: dict[Passage, float] = {}
        self.answers: list[ClosedClaim | str] = []

    def claim(self, claim: SubmittedClaim, leads: bool, is_end: bool) -> ClosedClaim | str:
        text, rule = claim["text"].strip(), claim.get("rule")
        try:
            spans = self._located(claim["quotes"])
        except _Unfound as problem:
            return str(problem)
        if leads and spans and (missing := self._parties.other_parties(spans)):
            return f"Its quotes are not about {missing[0]}, but about another party."
        if _is_sentence(text, spans) or (not leads and (is_end or rule)):
            closed = close_statement(text, spans, self._oracle, rule)
            is_beside = leads and isinstance(closed, ClosedClaim) and not self._gate.addresses(closed, spans)
            return "The text says so, but it does not answer the question." if is_beside else closed
        self.answers.append(self._gate.judge(text, spans, rule))
        return self.answers[-1]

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
        judged = paraphrased(text, [span], self._oracle)
        return (
            None
            if isinstance(judged, str)
            else ClosedConnection("because", effect, cause, text, "oracle", judged.quotes, judged.basis)
        )

    @cached_property
    def _parties(self) -> Parties:
        return Parties(
            self._corpus, self._question, list(islice(retrieve(self._corpus, self._question), LOCK.evidence.passages))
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
    is_statement_like = len(words) > 2 and is_statement(text) and (text.endswith(".") or len(stems(text)) > 1)
    return (is_all_of_one and (len(words) > 2 or text.endswith("."))) or is_statement_like


def _short(text: str) -> str:
    words = collapse_whitespace(text)
    return f'"{words[:60]}{"…" * (len(words) > 60)}"'
