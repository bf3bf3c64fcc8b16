"""Closes an answer that no line has, but that a rule gives: a calculation, or the day that "yesterday" was."""

import re
from collections.abc import Iterator, Sequence
from itertools import permutations, product

from cortex import verify
from cortex.memory.fences.certificate import ClosedClaim
from cortex.memory.fences.derived import derive, evidence_of
from cortex.memory.fences.support import Place
from cortex.memory.lock import LOCK
from cortex.memory.text.names import find_speaker
from cortex.memory.text.words import stems

Derivation = tuple[ClosedClaim, list[Place]]

_AMOUNT = r"[^\s(]*\d[^\s)]*(?: [^\W\d]+)?"
_CALCULATION = re.compile(rf"(?:^|\(|= )({_AMOUNT}) ([-−+×*/÷]) ({_AMOUNT})(?:$|\)| ?=)")
_RULES = dict(zip("-−+×*/÷", "difference difference sum product product quotient quotient".split(), strict=True))
# Two numbers have a sum and a difference whatever was asked, so the question must call for the rule.
_CALLS_FOR = {
    "days": r"how (?:many days|long)",
    "sum": r"total|sum|altogether|in all|combined|together|plus|both",
    "difference": r"differen\w+|than|much (?:more|less|\w{3,}er)|left|remain\w*|minus|gap"
    r"|how (?:many|much)\b.*\b(?:between|(?:in|de)creas\w+|r[io]se|f[ae]ll|gr[eo]w|drop\w*|go (?:up|down)|chang\w+)",
    "product": r"times|each|per|total|in all|a (?:year|month|week)",
    "quotient": r"each|per|average|ratio|divided|split",
    "count": r"how (?:many|often)\b.*\b(?:passages?|times|mention\w*|records?|messages?|notes?)",
    "compare": r"more|less|fewer|\w{3,}er|compare",
    "order": r"before|after|first|earlier|later",
    "written": r"when|date|day",
    "said": r"\w+",
}


def called_for(question: str) -> list[str]:
    return [rule for rule, words in _CALLS_FOR.items() if re.search(rf"(?i)\b(?:{words})\b", question)]


def derivations(question: str, answer: str, places: Sequence[Place]) -> Iterator[Derivation]:
    """`places` are the lines that it may rest on, the likeliest first."""
    answer = answer.rstrip(".")
    yield from _dates(question, answer, places)
    if any(map(str.isdigit, answer)):
        yield from _calculations(question, answer, places)


def resolved(claim: ClosedClaim, asks_when: bool) -> ClosedClaim | None:
    """ "7 May 2023" for "yesterday", or for a message's "just". A date that the text spells out is left as it is."""
    quote, said = claim.quotes[0], claim.text
    dates = verify.dates_in(evidence_of(quote))
    if asks_when and not dates and re.search(r"\bjust\b", said):
        return derive("written", [quote], [(0, "")])
    is_talk = quote.passage.label.extracted and find_speaker(quote.passage.text)
    for date in dates:
        is_all = verify.find_span(date.words, said) and len(said.split()) <= len(date.words.split()) + 1
        needs_its_day = date.reading == "relative" or (date.reading == "yearless" and is_talk)
        if needs_its_day and (is_all or (verify.find_span(said, date.words) and not said.isdigit())):
            return derive("date", [quote], [(0, date.words)])
    return None


def _calculations(question: str, answer: str, places: Sequence[Place]) -> Iterator[Derivation]:
    """One that the reader wrote out is done again. A bare result must be of a rule that the question calls for."""
    amounts = [(place, amount) for place in places for amount in _amounts(place.line.span.text)]
    if written := _CALCULATION.search(answer):
        values = ([amount.value for amount in _amounts(written[side])][:1] for side in (1, 3))
        first, second = ([term for term in amounts if [term[1].value] == value] for value in values)
        trials = product([_RULES[written[2]]], product(first, second))
    else:
        pairs = permutations(amounts[: LOCK.derivations.most_terms], 2)
        trials = product(
            sorted({"difference", "sum"} & set(called_for(question))), [(one, other) for one, other in pairs]
        )
    for rule, pair in trials:
        terms = sorted(pair, key=lambda term: -term[1].value) if rule == "difference" else pair
        used = list(dict.fromkeys(place for place, _ in terms))
        claim = derive(
            rule, [place.line.span for place in used], [(used.index(at), amount.words) for at, amount in terms]
        )
        if claim and (written or any(verify.agrees(amount.words, claim.text) for amount in _amounts(answer)[:1])):
            yield claim, used


def _amounts(text: str) -> list[verify.Amount]:
    return verify.amounts_in(verify.Evidence(text))


def _dates(question: str, answer: str, places: Sequence[Place]) -> Iterator[Derivation]:
    """A date that a line means. If the answer is only the day that a line was written, the line's own date is given."""
    dates = [date for date in verify.dates_in(verify.Evidence(answer)) if date.period]
    days, dated = {date.period for date in dates}, stems(" ".join(date.words for date in dates))
    is_the_answer = len(dated) >= len(stems(answer) - stems(question) - dated)  # and no citation beside it
    for place in places if len(days) == 1 and is_the_answer else ():
        quote, span = evidence_of(place.line.span), place.line.span
        meant = sorted(
            (date for date in verify.dates_in(quote) if date.period), key=lambda date: date.period not in days
        )
        is_meant = verify.written_on(quote.time) in days or (meant and meant[0].period in days)
        rule, words = ("date", meant[0].words) if meant else ("written", "")
        if is_meant and (claim := derive(rule, [span], [(0, words)])):
            yield claim, [place]
