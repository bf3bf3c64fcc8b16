"""Checks an answer to "which is larger, this or that?" against the figures in the text."""

import re
from collections.abc import Sequence

from cortex import verify
from cortex.memory.fences import stems
from cortex.memory.fences.derived import evidence_of
from cortex.memory.fences.premises import sentences_of
from cortex.memory.ingest import Span

_CONTEST = re.compile(
    r"(?i:wh(?:o|ich|at))\b[^,:]*?\b(?:(?P<more>higher|taller|larger|bigger|longer|heavier|more expensive|costs? more)"
    r"|lower|shorter|smaller|lighter|cheaper|costs? less)\b[^,:]*[,:] (?P<one>.+?),? or (?P<other>.+?)\W*"
)


def is_outdone(question: str, answer: str, quotes: Sequence[Span]) -> bool:
    """The reader will mark either of the two. Where each has one figure, in one unit, those decide."""
    if not (contest := _CONTEST.fullmatch(question.strip())):
        return False
    options = sorted((stems(contest["one"]), stems(contest["other"])), key=lambda each: -len(each & stems(answer)))
    sentences = dict.fromkeys(each for quote in quotes for each in sentences_of(quote.passage))
    figures = [
        [
            amount
            for each in sentences
            if option <= stems(each.text) and not rival <= stems(each.text)
            for amount in verify.amounts_in(evidence_of(each))
        ]
        for option, rival in (options, options[::-1])
    ]
    if any(len(each) != 1 for each in figures):
        return False
    (ours,), (theirs,) = figures
    return any(ours.measure) and ours.measure == theirs.measure and (ours.value > theirs.value) != bool(contest["more"])
