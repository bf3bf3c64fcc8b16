"""Answers with no language model: from search, through the reader, to the verbatim fence."""

from collections.abc import Sequence

from cortex.memory.fences import ClosedClaim, Fence
from cortex.memory.index import Corpus, Scores, best_first, fire
from cortex.memory.recall import disagreement
from cortex.memory.recall.disagreement import Side
from cortex.memory.recall.excerpts import excerpt_of
from cortex.memory.recall.findings import draft, judge
from cortex.memory.recall.models import Models
from cortex.memory.recall.outcome import Outcome
from cortex.memory.recall.question import in_latin_script
from cortex.memory.recall.results import Refusal
from cortex.memory.recall.sources import same_form
from cortex.memory.recall.subjects import Subjects


def extract(corpus: Corpus, question: str, models: Models) -> Outcome:
    found = fire(corpus, question)
    subjects = Subjects(corpus, question, found)
    excerpts = [excerpt_of(passage, question, subjects) for passage in subjects.passages if in_latin_script(question)]
    read = judge(excerpts, corpus, models, nameless=subjects.is_form)
    drafts = draft(question, excerpts, subjects.passages, read, models)

    closed = [each for each in drafts if Fence().close(each.claim.text, [each.quote.text])]
    sides = disagreement.sides(question, closed)
    claims = [_claim(side) for side in sides]
    dropped = sum(each.confidence > 0 for each in drafts if each not in closed)
    if sides:
        refusal = _conflict(sides, subjects)
    elif dropped:
        refusal = Refusal("not_closed", "The words that the reader marked could not be matched to the text.")
    else:
        refusal = Refusal("no_evidence", _why_nothing(corpus, question, found, subjects))
    return Outcome(claims, refusal=refusal, read=read, dropped=dropped, nearest=best_first(read) or found)


def _claim(side: Side) -> ClosedClaim:
    text = side[0].claim.text
    return ClosedClaim(text, "verbatim", [each.quote for each in side if Fence().close(text, [each.quote.text])])


def _conflict(sides: Sequence[Side], subjects: Subjects) -> Refusal | None:
    if not disagreement.settled(sides):
        return Refusal("conflict", "These passages disagree, and their dates do not say which is current.")
    # If that word is a name, these are other parties' papers, not newer and older versions of one.
    if subjects.has_unknown_word and any(same_form(sides[0][0].passage, side[0].passage) for side in sides[1:]):
        return Refusal("conflict", "These near-identical passages disagree, and the question does not pick one out.")
    return None


def _why_nothing(corpus: Corpus, question: str, found: Scores, subjects: Subjects) -> str:
    if not found:
        return "No passage has any of the question's words." if corpus.characters() else "There is no text to search."
    if not in_latin_script(question):
        return "The reader understands only English, though search works in any language."
    if not subjects.passages and (missing := subjects.missing_from(next(iter(found)))):
        names = " and ".join(name.spelling for name in missing)
        return f"The documents that come closest do not mention {names}."
    return "The passages that come closest do not answer it."
