"""Turns what a model wrote into closed claims. What is nearly right is mended, and the rest is dropped."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from cortex.errors import InputError
from cortex.memory.answer.choir import prompts
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.llm import Reasoner
from cortex.memory.answer.readers import reader
from cortex.memory.answer.readers.findings import Finding
from cortex.memory.answer.readers.question import is_yes_or_no
from cortex.memory.answer.submissions.certify import submitted
from cortex.memory.answer.submissions.gate import close_answers
from cortex.memory.fences import ClosedClaim, is_statement
from cortex.memory.fences.statements import close_statement
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.outcome import Outcome
from cortex.memory.text.analyzer import content_terms, terms
from cortex.memory.text.whitespace import collapse_whitespace
from cortex.verify import RULES, find_span

Note = tuple[Finding | None, list[str]]
"""What closed, if anything, and why the rest did not."""

_VERDICT = re.compile(
    r"(?i)(?:^|[:{]|\b(?:answer|statement|it|this|that) is)\W*(?:(?P<yes>yes|true)|no|not true|false)\b"
)
_DECLINES = re.compile(
    r"(?i)\W*(?:(?:sorry\W+)?I (?:do not|don['’]t|cannot|can['’]t|could not|couldn['’]t)|unknown\W*$|n/a\W*$"
    r"|(?:the|these) (?:\w+ )?(?:passages?|texts?|context) (?:do|does)(?: not|n['’]t)"
    r"|not (?:stated|mentioned|found)\W*$)"
)


def verdict_in(reply: str) -> bool | None:
    found = _VERDICT.search(_after_thinking(reply))
    return found and bool(found["yes"])


def close_quoted(inquiry: Inquiry, question: str, seat: Sequence[Passage], reply: str) -> Note:
    """A bare answer. Its quote may be any sentence before the seat that has those words."""
    answer = reply.strip().removeprefix("Answer:").strip(" \n\"'“”.,;:")
    if not answer or answer.lower() == prompts.UNKNOWN:
        return None, []
    if set(content_terms(answer)) <= set(content_terms(question)) and " or " not in question:
        return None, [f"“{answer[:80]}” only repeats the question."]
    is_verdict = answer.lower() in ("yes", "no")
    quotes = [Span(each, each.start, each.end).stripped() for each in seat] if is_verdict else _sentences(answer, seat)
    closed = close_answers(question, [(answer, [quote]) for quote in quotes[: LOCK.choir.places]], inquiry.models)
    if claim := next(filter(None, closed), None):
        return _finding(Outcome([claim])), []
    return None, [f"“{answer[:80]}” is not what the text says in answer."]


def close_reasoned(inquiry: Inquiry, question: str, seat: Sequence[Passage], reply: str) -> Note:
    """Claims and connections in JSON, wherever in the reply that stands. A reply with none is taken as bare."""
    reply = _after_thinking(reply)
    if (said := _object_in(reply)) is None:
        answer = _bare_answer(question, reply)
        if len(answer.split()) < 3 or _sentences(answer.rstrip("."), seat):
            return close_quoted(inquiry, question, seat, answer)
        said = {"answer": answer}
    listed = [said] if "answer" in said and "claims" not in said else said.get("claims")
    claims = [_mended(each, seat) for each in _dictionaries(listed)]
    if not claims or not claims[0]["text"]:
        return None, []
    if not said.get("connections") and (as_list := _as_one_list(claims)):
        with suppress(InputError):
            outcome = submitted(inquiry.corpus, question, [as_list], [], inquiry.models, mend=True)
            if outcome.claims:
                return _finding(outcome), list(outcome.reasons)
    ties = [
        {name: tie.get(name) for name in ("kind", "first", "second")} | {"quotes": _quotes(tie, seat)}
        for tie in _dictionaries(said.get("connections"))
    ]
    reasons: list[str] = []
    for connections in (ties, []):  # a malformed connection does not cost the claims
        try:
            outcome = submitted(inquiry.corpus, question, claims, connections, inquiry.models, mend=True)
        except InputError as problem:
            reasons.append(f"The model's reply is malformed: {problem}")
            continue
        # What else it says may be true, but without the first claim it is no answer.
        is_answered = outcome.claims and not any(reason.startswith("Claim 0 ") for reason in outcome.reasons)
        return _finding(outcome) if is_answered else None, [*reasons, *outcome.reasons]
    return None, reasons[-1:]


def summarise(reasoner: Reasoner, passages: Sequence[Passage], models: Models) -> list[ClosedClaim]:
    """A sentence of the model's own for each passage, where the passage bears it out."""
    replies = reasoner.reply([prompts.summarising(passage) for passage in passages])
    lines = [
        (collapse_whitespace(reply), Span(each, each.start, each.end))
        for reply, each in zip(replies, passages, strict=True)
    ]
    return [claim for text, span in lines if text and (claim := close_statement(text, [span.stripped()], models))]


def _after_thinking(reply: str) -> str:
    return reply.rpartition("</think>")[2].strip()


def _bare_answer(question: str, reply: str) -> str:
    """The first line of a reply in prose, without its markup. Empty if it declines."""
    line = re.sub(r"(?i)^(?:the )?answer(?: is)?:? +", "", re.sub(r"\*\*|`", "", reply).strip()).partition("\n")[0]
    if is_yes_or_no(question) and (verdict := re.match(r"(?i)(?:yes|no)\b(?![ ]\w)", line)):
        return verdict[0]
    return "" if _DECLINES.match(line) else line[: LOCK.claims.most_characters]


def _object_in(text: str) -> dict[str, Any] | None:
    for start in islice((at for at, character in enumerate(text) if character == "{"), 8):
        with suppress(ValueError, RecursionError):
            found = json.JSONDecoder(strict=False).raw_decode(text, start)[0]
            if {"claims", "answer", "text"} & found.keys():
                return {"claims": [found]} if "text" in found and "claims" not in found else found
    return None


def _dictionaries(value: object) -> list[dict[str, Any]]:
    items = value if isinstance(value, list) else [value]
    return [{"text": each} if isinstance(each, str) else each for each in items if isinstance(each, dict | str)]


def _as_one_list(claims: list[dict[str, Any]]) -> dict[str, Any] | None:
    """A claim for each item would make the first item the whole answer."""
    if len(claims) < 2 or any(
        "rule" in each or is_statement(each["text"]) or each["text"].lower() in ("yes", "no") for each in claims
    ):
        return None
    quotes = [quote for each in claims for quote in each["quotes"]]
    return {"text": ", ".join(each["text"] for each in claims), "quotes": quotes}


def _mended(claim: dict[str, Any], seat: Sequence[Passage]) -> dict[str, Any]:
    """A claim with no quote is given the sentence that has most of its words. An invented quote stays, and fails."""
    text = next((claim[name] for name in ("text", "answer", "claim") if claim.get(name) is not None), "")
    if isinstance(text, bool):
        text = "yes" if text else "no"
    text = ", ".join(map(str, text)) if isinstance(text, list) else str(text).strip()
    quotes = _quotes(claim, seat) or [_cited(each) for each in _sentences(text, seat)[:1] or _nearest(text, seat)]
    rule = {"rule": claim["rule"]} if claim.get("rule") in list(RULES) else {}
    return {"text": "" if text.lower().rstrip(".") == prompts.UNKNOWN else text, "quotes": quotes, **rule}


def _nearest(text: str, seat: Sequence[Passage]) -> list[Span]:
    wanted = set(content_terms(text.encode(errors="replace").decode()))
    shared = {
        each: len(wanted.intersection(terms(each.text))) for passage in seat for each in reader.sentences_of(passage)
    }
    return [each for each in sorted(shared, key=lambda each: -shared[each])[:1] if shared[each]]


def _quotes(holder: dict[str, Any], seat: Sequence[Passage]) -> list[object]:
    """Each with its record, where the seat was shown it: other records may have the same words."""
    given = holder.get("quotes") or holder.get("quote") or holder.get("evidence") or []
    texts = [
        each.get("text") if isinstance(each, dict) else each for each in (given if isinstance(given, list) else [given])
    ]
    return [
        _cited(found[0]) if (found := _sentences(text, seat)) else text
        for text in texts
        if isinstance(text, str) and text.strip()
    ]


def _cited(span: Span) -> dict[str, str]:
    return {"text": span.text, "record_id": span.passage.record.id}


def _sentences(words: str, seat: Sequence[Passage]) -> list[Span]:
    """The whole sentences around these words, where each passage first has them."""
    found = ((passage, find_span(words, passage.text)) for passage in seat)
    return [reader.whole_sentences(Span(each, each.start + at[0], each.start + at[1])) for each, at in found if at]


def _finding(said: Outcome) -> Finding:
    first, *others = said.claims
    quote = first.quotes[-1]
    at = find_span(first.text, quote.text) if first.closure == "verbatim" else None
    claim = Span(quote.passage, quote.start + at[0], quote.start + at[1]) if at else quote
    is_plain = at and not others and len(first.quotes) == 1
    return Finding(claim, quote, confidence=1.0, standing=0.0, said=None if is_plain else said)
