"""Answers that no span of the text is: a yes or a no, a date or a figure worked out, the earlier of two things."""

import re
from collections.abc import Sequence

from cortex import verify
from cortex.memory.answer.submissions.comparisons import is_outdone
from cortex.memory.answer.submissions.span_check import Marker
from cortex.memory.fences import ClosedClaim, cut_frame, missing_number, stems
from cortex.memory.fences.contradiction import opposes
from cortex.memory.fences.derived import derive, evidence_of
from cortex.memory.fences.oracle import Oracle
from cortex.memory.fences.premises import premise, written_on
from cortex.memory.fences.verdicts import Verdict, derived, judged, paraphrased, refused
from cortex.memory.ingest import Span
from cortex.memory.lock import LOCK
from cortex.memory.models import Models

# Two numbers have a sum and a difference whatever was asked, so the question must call for the rule.
_CALLS_FOR = {
    "days": r"how (?:many days|long)",
    "sum": r"total|sum|altogether|in all|combined|together|plus|both",
    "difference": r"differen\w+|(?:more|less|fewer|\w{3,}er)\b.* than|much (?:more|less|\w{3,}er)|left|remain\w*"
    r"|minus|gap"
    r"|how (?:many|much)\b.*\b(?:between|(?:in|de)creas\w+|r[io]se|f[ae]ll|gr[eo]w|drop\w*|go (?:up|down)|chang\w+)",
    "product": r"times|each|per|total|in all|a (?:year|month|week)",
    "quotient": r"each|per|average|ratio|divided|split",
    "count": r"how (?:many|often)\b.*\b(?:passages?|times|mention\w*|records?|messages?|notes?)",
    "compare": r"more|less|fewer|\w{3,}er|compare",
    "order": r"before|after|first|earlier|later",
}
_WHEN = re.compile(r"\bwhen\b|\b(?:what|which) (?:date|day|week|month|year|time)\b", re.IGNORECASE)
_CHOICE = re.compile(
    r"(?i:wh(?:o|ich|at))\b[^,:]*?\b(?:(?P<early>first|earlier|older)|later|last|more recent(?:ly)?|younger|newer)\b"
    r"[^,:]*[,:] (?P<one>.+?),? or (?P<other>.+?)\W*"
)


def yes_or_no(answer: str, assertion: str, quotes: Sequence[Span], models: Models) -> Verdict:
    if answer == "Yes":
        return paraphrased(answer, assertion, quotes, models)
    if stance := opposes(assertion, premise(quotes, assertion), Oracle(models)):
        return judged(answer, quotes, Oracle(models).basis(stance.contradiction))
    return refused("The quotes do not say that it is not so.")


def reckoned(question: str, answer: str, quotes: Sequence[Span], rule: str | None, marker: Marker) -> Verdict | None:
    """None if it is not this kind of answer."""
    if rule in (None, "order") and (choice := _CHOICE.fullmatch(question.strip())):
        return _chosen(choice, answer, quotes)
    if is_outdone(question, answer, quotes):
        return refused("The figures in the text put the two the other way round.")
    is_quoted = any(verify.find_span(answer, quote.text) for quote in quotes)
    if (
        rule in (None, "date")
        and not (is_quoted and rule is None)
        and _WHEN.search(question)
        and (verdict := _dated(question, answer, quotes, marker))
    ):
        return verdict
    called = [name for name, words in _CALLS_FOR.items() if re.search(rf"\b(?:{words})\b", question, re.IGNORECASE)]
    if rule in ("written", "said"):  # each says only when a record was written, in so many words
        return (
            derived(answer, quotes, rule)
            if rule == "said" or _WHEN.search(question)
            else refused("No date was asked for.")
        )
    if rule:
        return (
            derived(answer, quotes, rule)
            if rule in called
            else refused(f'The question does not ask for this "{rule}".')
        )
    # Words of a quote are the reader's to judge, but the gap between $900 and $1,800 is one of the two only by chance.
    tried = (name for name in called if name not in ("product", "quotient") and (name == "difference" or not is_quoted))
    verdicts = (derived(answer, quotes, name) for name in tried)
    return next((verdict for verdict in verdicts if verdict.claim), None)


def _dated(question: str, answer: str, quotes: Sequence[Span], marker: Marker) -> Verdict | None:
    """ "Yesterday" must be what the reader marks, and the answer the day that this was."""
    for number, quote in enumerate(quotes):
        for date in verify.dates_in(evidence_of(quote)):
            claim = derive("date", quotes, [(number, date.words)])
            if not claim or not _spells(answer, claim.text, date.words, quote):
                continue
            [marking] = marker.mark([[quote]])
            margin = marking.margin_of(date.words)
            if margin < max(LOCK.gate.date_margin, marking.margin - LOCK.gate.second):
                return refused("An independent reader does not find that this is the date of what was asked about.")
            if cut_frame(quote.text, *(verify.find_span(date.words, quote.text) or (0, 0)), question):
                return refused("The text does not give that date as a fact.")
            return Verdict(claim._replace(text=answer) if verify.agrees(answer, claim.text) else claim)
    return None


def _spells(answer: str, date: str, words: str, quote: Span) -> bool:
    """Is the answer that date, or its words told from the record's day: "the Friday before 15 July 2023"?"""
    answer = answer.rstrip(".")
    if verify.agrees(answer, date) or stems(answer) == stems(date):
        return True
    direction = {"before"} if re.search(r"(?i)last|past|ago|yesterday", words) else {"after"}
    told = stems(re.sub(r"(?i)\b(?:last|next|this|past|coming|ago|from now)\b", "", words) + f" {written_on(quote)}")
    return {word[:3] for word in stems(answer)} == {
        word[:3] for word in told | stems(*direction)
    } and not missing_number(answer, f"{words} {written_on(quote)}")


def _chosen(choice: re.Match[str], answer: str, quotes: Sequence[Span]) -> Verdict:
    """The reader cannot compare, so each of the two needs a quote of its own with one date."""
    options = sorted((choice["one"], choice["other"]), key=lambda option: -len(stems(option) & stems(answer)))
    about = [[quote for quote in quotes if stems(option) <= stems(premise([quote], ""))] for option in options]
    years = [{year for quote in each for year in _dates(quote)} for each in about]
    if stems(answer) - stems(options[0]) or any(len(each) != 1 for each in years):
        return refused("To compare two things, name one of them, and quote a single date for each.")
    (ours,), (theirs,) = years
    if not (ours.last < theirs.first if choice["early"] else theirs.last < ours.first):
        return refused("The quoted dates do not put them in that order.")
    claim = next((answer for quote in quotes if verify.find_span(answer, quote.text)), None)
    return Verdict(ClosedClaim(claim, "verbatim", quotes)) if claim else refused("No quote has that name.")


def _dates(quote: Span) -> list[verify.Period]:
    stated = [date.period for date in verify.dates_in(evidence_of(quote))]
    periods = stated or map(verify.written_on, re.findall(r"\b(?:1\d|20)\d\d\b", quote.text))
    return [period for period in periods if period]
