"""Finds out whether later text has made a statement, or an answer, false."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cortex.errors import ModelError
from cortex.memory.answer.choir import Choir
from cortex.memory.answer.confidence import Finding
from cortex.memory.answer.evidence.candidates import Candidates
from cortex.memory.answer.evidence.gather import as_prompt, refers_to
from cortex.memory.answer.evidence.later import later_texts
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.llm import prompts
from cortex.memory.fences import ClosedClaim, Oracle, stems
from cortex.memory.fences.support import Place, Premise, places_in, premises_for, quotes_of
from cortex.memory.lock import LOCK
from cortex.memory.outcome import Outcome
from cortex.memory.search.excerpts import Excerpt
from cortex.memory.text.numbers import numbers
from cortex.memory.text.questions import Shape, shape_of
from cortex.memory.text.statements import as_assertion, as_statement


def verdict_on(statement: str, excerpts: Sequence[Excerpt], choir: Choir) -> str | None:
    """True, False or Unknown. None if there is no model."""
    if not choir.is_present():
        return None
    [reply] = choir.reply([prompts.checking(statement, as_prompt(excerpts))])
    said = re.match(r"(?i)\W*(true|false)\b", reply.text)
    is_sure = min(reply.probabilities, default=1) >= LOCK.checking.sure
    return said[1].title() if said and is_sure else prompts.UNKNOWN


class Overruling(NamedTuple):
    source: str
    lines: Premise | None
    """Those that contradict the statement. With none, it is only in doubt."""


def overruling(
    statement: str, place: Place, candidates: Candidates, inquiry: Inquiry, subject: str | None = None
) -> Overruling | None:
    """The later text is judged alone. Beside the place that bears the statement out, a small model overlooks it."""
    later = list(filter(None, map(_without_questions, later_texts(candidates, place))))
    try:
        premises = premises_for(statement, later, Oracle(inquiry.models)) if later else []
    except ModelError:  # a plain look-up must not fail for want of the network
        return Overruling(later[0].passage.source, None)
    against = [premise for premise in premises if _contradicts(premise, place, stems(subject or statement))]
    lines = min(against, key=lambda premise: len(premise.places), default=None)
    # The oracle cannot follow 'In section 1, "£30" is replaced by "£38"', which repeats the old figure.
    figures = {str(number.value) for number in numbers(statement)}
    amending = [each for each in places_in(later) if refers_to(each.excerpt, place.excerpt) and figures & each.words]
    if not (found := lines.places if lines else amending):
        return None
    verdict = verdict_on(statement, later, inquiry.choir)
    return Overruling(found[0].excerpt.passage.source, lines) if verdict in ("False", None) else None


def _contradicts(premise: Premise, place: Place, subject: set[str]) -> bool:
    """The oracle takes any change of subject for a contradiction, and another row is another thing."""
    is_on_it = all(subject & each.words and not each.line.is_row for each in premise.places)
    is_amendment = refers_to(premise.places[0].excerpt, place.excerpt)
    bar: float = LOCK.oracle.assent if is_amendment else LOCK.revisions.contradiction
    return is_on_it and premise.stance.contradiction > bar


def undone(question: str, best: Finding, candidates: Candidates, inquiry: Inquiry) -> Outcome | None:
    """Later text may undo an answer and give no other. Then a yes becomes a no, and a few words become a guess."""
    answer, place = best.answer, best.answer.places[0]
    if is_yes := answer.form == "verdict" and answer.claims[0].text == "Yes":
        statement = as_assertion(question) or question
    elif answer.form == "words" and shape_of(question) is Shape.FACT:
        statement = as_statement(question, answer.claims[-1].text)
    else:
        return None
    if not (later := overruling(statement, place, candidates, inquiry, question)):
        return None
    if not (is_yes and later.lines):
        why = f"Not sure: {later.source} may have changed this."
        return Outcome.unsure(answer.claims[0]._replace(text=answer.text), None, why)
    places, _, stance = later.lines
    no = ClosedClaim("No", "oracle", quotes_of(places), Oracle(inquiry.models).basis(stance.contradiction))
    old = ClosedClaim(place.line.span.text, "verbatim", [place.line.span])
    text = " ".join(["No.", *(each.line.text.removeprefix("- ") for each in places)])
    return Outcome([no, old], text=text, confidence=best.confidence * stance.contradiction, replaced=[old])


def _without_questions(excerpt: Excerpt) -> Excerpt | None:
    lines = tuple(line for line in excerpt.lines if not line.text.endswith("?"))
    return replace(excerpt, lines=lines) if lines else None
