"""The fence on connections. Two true facts do not make it true that one caused the other, or came after it."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal, NamedTuple

from cortex import verify
from cortex.memory.fences.register import cut_frame
from cortex.memory.lock import LOCK
from cortex.memory.text.sentences import sentence_spans
from cortex.memory.text.words import stems

Relation = Literal["because", "after", "with"]

# `back`: the cause or the earlier event follows the connective. `on`: the effect or the later event does.
_PATTERNS: dict[Relation, str] = {
    "because": r"""
        (?P<back> because|(?:due|owing|thanks)\ to|on\ account\ of|as\ a\ (?:result|consequence)\ of|so\ that
          |in\ (?:response|order)\ to|(?:caused|triggered|prompted|provoked|driven|motivated)\ by
          |(?:result|stemm?)(?:s|ed|ing)?\ from
          |since(?=\ (?:[\w']+\ ){1,3}(?:is|was|are|were|had|has|\w+ed)\b)|(?<=,\ )since(?!\ \d|\ then)
          |(?<=,\ )as(?=\ (?:s?he|it|they|we|i|there|the\ \w+\ (?:is|was|had|were))\b) )
      | (?P<on> (?:(?<=,\ )|(?<=and\ )|(?<=\.\ )|\A)so(?!\ (?:far|much|many|on|that)\b)|therefore|thus|hence
          |consequently|as\ a\ (?:result|consequence)|in\ consequence|for\ (?:this|that)\ reason|explains\ why
          |(?:which|that|this)(?:\ is|\ was|['’]s)\ why|(?:led|leads|leading)\ to|result(?:s|ed|ing)\ in|causes
          |(?:caus|trigger|prompt|provok|forc)(?:ed|ing) )""",
    "after": r"""
        (?P<on> before|prior\ to|(?:and|,)\ then|(?-i:Then)|afterwards?|after\ (?:that|which|this)|later|until
          |subsequently|followed\ by )
      | (?P<back> (?<!named\ )(?<!look\ )(?<!looks\ )(?<!looked\ )after
          |(?<!the\ )following|upon|once(?=\ (?-i:[A-Z])) )""",
    # These tie two things together too loosely to check how. One sentence must at least have them both.
    "with": r"""
        (?P<back> when|while|since|during|amid|despite|although|even\ though|in\ spite\ of|given\ that
          |in\ (?:protest|return|exchange|light|reaction)|as\ soon\ as|now\ that|as(?=\ (?-i:[A-Z])\w+\ \w+ed\b) )""",
}
_CONNECTIVES = {name: re.compile(rf"\b(?:{words})\b", re.VERBOSE | re.IGNORECASE) for name, words in _PATTERNS.items()}
_MEASURED = re.compile(r"\b(?:just|right|soon|shortly|long|immediately|only|(?:minute|hour|day|week|month|year)s?) \Z")
_POINTS_BACK = re.compile(r"\W*(?:of )?(?:this|that|it)\b\W*$", re.IGNORECASE)


class Link(NamedTuple):
    """`result` because of, or after, `source`."""

    relation: Relation
    result: str
    source: str
    place: range

    def joins(self, result: set[str], source: set[str]) -> bool:
        """Are these the words of its two ends, this way round? Only those that tell the ends apart count."""
        ours, ends = (result - source, source - result), (stems(self.result), stems(self.source))
        shared = [len(a & b) for a, b in zip(ours, ends, strict=True)]
        covered = all(
            count >= max(1, LOCK.connections.covered * len(end)) for count, end in zip(shared, ours, strict=True)
        )
        return covered and sum(shared) > len(ours[0] & ends[1]) + len(ours[1] & ends[0])


def links(text: str, relation: Relation) -> Iterator[Link]:
    """The connections of one kind that a text states."""
    previous = ""
    for start, end in sentence_spans(text):
        for found in _CONNECTIVES[relation].finditer(text, start, end):
            before, after = text[start : found.start()], text[found.end() : end]
            opens = not stems(before.rpartition(": ")[2])
            if opens and "," in after.lstrip(", ") and (found["back"] or found[0].lower() in ("before", "prior to")):
                after, _, before = after.partition(",")  # "Because it rained, we left."
                after = previous if _POINTS_BACK.match(after) else after
            elif opens:
                before = previous  # "It rained. So we left." and "We left. That was because it rained."
            ends = (before, after) if found["back"] else (after, before)
            yield Link(relation, *ends, range(*found.span()))
        previous = text[start:end]


def states(evidence: str, relation: Relation, result: str, source: str, guarded_as: str = "") -> Link | None:
    """Where a text asserts that `result` is because of, or after, `source`."""
    ends = [stems(end) & stems(evidence) for end in (result, source)]  # the rest is paraphrase, for the oracle
    asserted = (
        link
        for link in links(evidence, relation)
        if link.joins(*ends) and not cut_frame(evidence, link.place.start, link.place.stop, guarded_as)
    )
    return next(asserted, None)


def unstated(claim: str, evidence: str) -> Link | None:
    """A connection that the claim makes between two things, and the evidence does not."""
    made = (link for relation in _CONNECTIVES for link in links(claim, relation))
    between_events = (link for link in made if _is_an_event(link.source) and _is_an_event(link.result))
    return next((link for link in between_events if not _is_stated(link, claim, evidence)), None)


def _is_stated(link: Link, claim: str, evidence: str) -> bool:
    if link.relation != "with":
        relations: set[Relation] = {link.relation, "because"}  # what was caused came after its cause
        return any(states(evidence, relation, link.result, link.source, claim) for relation in relations)
    ours, theirs = stems(link.result), stems(link.source)
    sentences = [stems(evidence[start:end]) for start, end in sentence_spans(evidence)]
    first, second = ({n for n, words in enumerate(sentences) if words & end} for end in (ours - theirs, theirs - ours))
    return bool(first & second or not first or not second)


def _is_an_event(end: str) -> bool:
    """ "After 1921" only bounds a date, which the check of numbers sees to."""
    return not all(word.isdigit() for word in stems(end))


def two_events(claim: str) -> tuple[str, str] | None:
    """The later and the earlier event of a claim that says only "A after B" or "B before A"."""
    found = list(links(claim, "after"))
    if len(found) != 1 or len(sentence_spans(claim)) != 1:
        return None
    [link] = found
    ends = link.result.strip(" ,."), link.source.strip(" ,.")
    is_plain = claim[link.place.start : link.place.stop].lower() in ("after", "before")
    is_measured = _MEASURED.search(claim, 0, link.place.start)  # "two days after" says more than the order
    return ends if is_plain and not is_measured and all(map(_is_an_event, ends)) else None


def dated_in_order(events: tuple[str, str], later: Sequence[str], earlier: Sequence[str]) -> bool:
    """Is every one of the first texts dated after every one of the second?"""
    try:
        dates = (
            [verify.event_date(verify.Statement(event, [verify.Evidence(text)], None)) for text in texts]
            for event, texts in zip(events, (later, earlier), strict=True)
        )
        return {verify.in_order(*pair)[0] for pair in product(*dates)} == {"after"}
    except verify.Invalid:
        return False
