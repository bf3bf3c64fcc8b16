"""The fence on connections. Two true facts do not make it true that one caused the other, or came after it."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal, NamedTuple

from cortex import verify
from cortex.memory.fences.register import cut_frame
from cortex.memory.fences.wording import stems
from cortex.memory.ingest import sentence_spans

Relation = Literal["because", "after"]

# `back`: the cause or the earlier event follows the connective. `on`: the effect or the later event does.
_CONNECTIVES: dict[Relation, re.Pattern[str]] = {
    "because": re.compile(
        r"""\b(?: (?P<back> because|due\ to|owing\ to|thanks\ to|on\ account\ of|as\ a\ (?:result|consequence)\ of
                | (?:caused|triggered|prompted|provoked|driven|motivated)\ by|(?:result|stem|stemm)(?:s|ed|ing)?\ from
                | in\ (?:response|order)\ to|so\ that
                |(?:since|(?<=,\ )as)(?=\ (?:he|she|it|they|we|i|there|the\ \w+\ (?:is|was|had|were))\b) )
              | (?P<on> (?:(?<=,\ )|(?<=and\ ))so(?!\ (?:far|much|many|on|that)\b)|therefore|thus|hence|consequently
                |as\ a\ (?:result|consequence)
                | for\ (?:this|that)\ reason|(?:which|that|this)(?:\ is|\ was|['’]s)\ why|(?:led|leads|leading)\ to
                | (?:caus|trigger|prompt|provok|forc)(?:ed|ing)|causes|result(?:s|ed|ing)\ in|in\ consequence
                |explains\ why ) )\b""",
        re.VERBOSE | re.IGNORECASE,
    ),
    "after": re.compile(
        r"""\b(?: (?P<on> before|prior\ to|(?:and|,)\ then|(?-i:Then)|afterwards?|after\ (?:that|which|this)|later
                |subsequently|followed\ by|until )
              | (?P<back> (?<!named\ )(?<!look\ )(?<!looks\ )(?<!looked\ )after|(?<!the\ )following ) )\b""",
        re.VERBOSE | re.IGNORECASE,
    ),
}
_MEASURED = re.compile(r"\b(?:just|right|soon|shortly|long|immediately|only|(?:minute|hour|day|week|month|year)s?) \Z")
_POINTS_BACK = re.compile(r"\W*(?:of )?(?:this|that|it)\b\W*$", re.IGNORECASE)


class Link(NamedTuple):
    """`result` because of, or after, `source`."""

    relation: Relation
    result: str
    source: str
    place: range

    def joins(self, result: str, source: str) -> bool:
        """Are these its two ends, this way round? Only the words that tell them apart count."""
        of_result, of_source = stems(result) - stems(source), stems(source) - stems(result)
        ends = stems(self.result), stems(self.source)
        right, wrong = (len(of_result & a) + len(of_source & b) for a, b in (ends, ends[::-1]))
        return bool(of_result & ends[0] and of_source & ends[1]) and right > wrong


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
    asserted = (
        link
        for link in links(evidence, relation)
        if link.joins(result, source) and not cut_frame(evidence, link.place.start, link.place.stop, guarded_as)
    )
    return next(asserted, None)


def unstated(claim: str, evidence: str) -> Link | None:
    """A connection that the claim makes between two things, and the evidence does not."""
    made = (link for relation in _CONNECTIVES for link in links(claim, relation))
    for link in (each for each in made if _is_an_event(each.source) and _is_an_event(each.result)):
        # What was caused came after its cause.
        relations: set[Relation] = {link.relation, "because"}
        if not any(states(evidence, relation, link.result, link.source, claim) for relation in relations):
            return link
    return None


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
